/** Draws the cards in view, with one draw call for each shape. The scenery draws its own bodies. */

import {
  Color,
  DynamicDrawUsage,
  InstancedMesh,
  Matrix4,
  MeshStandardMaterial,
  type Scene,
  SRGBColorSpace,
} from "three";
import type { Media } from "../matrix/connection";
import { type Form, SHAPES, type Shape } from "../world/form";
import type { Hand } from "../world/hand";
import { movesWith, type Thing } from "../world/replica";
import type { Solids } from "../world/solids";
import { Outline } from "./outline";
import { Props } from "./props";
import type { Stage } from "./stage";

const DEFAULT_COLOR = "#cccccc";
const FIRST_CAPACITY = 64;

export class CardMeshes {
  private readonly material = new MeshStandardMaterial({ roughness: 0.55 });
  private readonly batches = new Map<Shape, InstancedMesh>();
  private readonly colors = new WeakMap<Form, Color>();
  private readonly scene: Scene;
  private readonly props: Props;
  private readonly outline: Outline;

  /** Until the first `update`, one of everything is in the scene, for its shaders' sake. */
  constructor(media: Media, stage: Stage, solids: Solids) {
    this.scene = stage.scene;
    this.props = new Props(media, stage);
    this.outline = new Outline(stage.scene, solids);
    solids.models = this.props.shelf;
    this.batchFor("box", 1).count = 1;
  }

  /** For the snapshot. */
  get report() {
    return this.props.report;
  }

  update(things: Iterable<Thing>, hand: Hand): void {
    const byShape = new Map([...this.batches.keys()].map((shape) => [shape, [] as Thing[]]));
    const shown = [...things].filter(({ form }) => !form.hidden);
    for (const thing of shown) {
      const { shape, model, flat } = thing.form;
      if (!shape || model || flat) continue;
      if (!byShape.has(shape)) byShape.set(shape, []);
      byShape.get(shape)?.push(thing);
    }
    for (const [shape, members] of byShape) {
      this.fill(this.batchFor(shape, members.length), members, hand);
    }
    this.props.update(shown, hand);
    const { aimed } = hand;
    this.outline.update(hand, aimed ? shown.filter((thing) => movesWith(thing, aimed)) : []);
  }

  private fill(batch: InstancedMesh, things: Thing[], hand: Hand): void {
    const matrix = new Matrix4();
    things.forEach((thing, index) => {
      matrix.compose(hand.drawnPosition(thing), thing.track.rotation, thing.form.scale);
      batch.setMatrixAt(index, matrix);
      batch.setColorAt(index, this.colorOf(thing.form));
    });
    batch.count = things.length;
    batch.visible = things.length > 0;
    batch.instanceMatrix.needsUpdate = true;
    if (batch.instanceColor) batch.instanceColor.needsUpdate = true;
  }

  private batchFor(shape: Shape, count: number): InstancedMesh {
    const old = this.batches.get(shape);
    if (old && old.instanceMatrix.count >= count) return old;
    old?.removeFromParent().dispose();
    const batch = new InstancedMesh(
      SHAPES[shape],
      this.material,
      Math.max(FIRST_CAPACITY, 2 * count),
    );
    batch.instanceMatrix.setUsage(DynamicDrawUsage);
    batch.setColorAt(0, new Color());
    batch.castShadow = batch.receiveShadow = true;
    batch.frustumCulled = false;
    this.batches.set(shape, batch);
    this.scene.add(batch);
    return batch;
  }

  private colorOf(form: Form): Color {
    let color = this.colors.get(form);
    if (!color) {
      color = typeof form.color === "number" ? new Color(form.color) : cssColor(form.color);
      this.colors.set(form, color);
    }
    return color;
  }
}

let swatch: CanvasRenderingContext2D | null = null;

/** Painted and read back, since only the browser knows all of CSS's colours. */
function cssColor(css: string | null): Color {
  swatch ??= document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  if (!swatch) return new Color(DEFAULT_COLOR);
  // A canvas ignores a colour that it cannot read, and keeps the one before.
  for (const style of [DEFAULT_COLOR, css ?? DEFAULT_COLOR]) {
    swatch.fillStyle = style;
    swatch.fillRect(0, 0, 1, 1);
  }
  const [red = 0, green = 0, blue = 0] = swatch.getImageData(0, 0, 1, 1).data;
  return new Color().setRGB(red / 255, green / 255, blue / 255, SRGBColorSpace);
}
