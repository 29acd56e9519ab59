/** Draws the cards in view, with one draw call for each shape. The scenery draws its own bodies. */

import {
  Color,
  DynamicDrawUsage,
  InstancedMesh,
  type Material,
  Matrix4,
  MeshBasicMaterial,
  MeshStandardMaterial,
  type Scene,
} from "three";
import type { Media } from "../matrix/connection";
import { SHAPES, type Shape } from "../world/form";
import type { Hand } from "../world/hand";
import { movesWith, type Thing } from "../world/replica";
import type { Solids } from "../world/solids";
import { paintOf } from "./card/colors";
import { Lights } from "./card/lights";
import { sight } from "./card/sight";
import { Surfaces } from "./card/surfaces";
import { Outline } from "./outline";
import { Props } from "./props";
import type { Stage } from "./stage";

const DEFAULT_COLOR = new Color("#cccccc");
const WHITE = new Color("white");
const FIRST_CAPACITY = 64;

export class CardMeshes {
  /** In seconds. Videos keep in step by it. */
  worldTime = (): number | null => null;
  private readonly lit: Batches;
  /** The shapes of lights. */
  private readonly glowing: Batches;
  private readonly surfaces: Surfaces;
  private readonly lights: Lights;
  private readonly props: Props;
  private readonly outline: Outline;

  /** Until the first `update`, one of everything is in the scene, for its shaders' sake. */
  constructor(
    media: Media,
    private readonly stage: Stage,
    solids: Solids,
  ) {
    this.lit = new Batches(
      stage.scene,
      new MeshStandardMaterial({ roughness: 0.55 }),
      DEFAULT_COLOR,
    );
    this.glowing = new Batches(stage.scene, new MeshBasicMaterial({ toneMapped: false }), WHITE);
    this.surfaces = new Surfaces(media, stage, solids);
    this.lights = new Lights(stage);
    this.props = new Props(media, stage);
    this.outline = new Outline(stage.scene, solids);
    solids.models = this.props.shelf;
    this.lit.batchFor("box", 1).count = 1;
  }

  /** For the snapshot. */
  get report() {
    return this.props.report;
  }

  /** For the snapshot. */
  get looks() {
    return { ...this.surfaces.report, lights: this.lights.lit };
  }

  update(things: Iterable<Thing>, hand: Hand): void {
    const all = [...things];
    const shown = all.filter(({ form }) => !form.hidden);
    const textured = this.surfaces.update(all, hand, this.worldTime() ?? Date.now() / 1000);
    const plain = shown.filter(
      (thing) => !(thing.form.model || thing.form.flat || textured.has(thing)),
    );
    this.lit.update(
      plain.filter(({ form }) => !form.light),
      hand,
    );
    this.glowing.update(
      plain.filter(({ form }) => form.light),
      hand,
    );
    const lights = shown.filter(({ form }) => form.light);
    this.lights.update(
      sight(lights, (thing) => hand.drawnPosition(thing), this.stage.camera.position),
    );
    this.props.update(shown, hand);
    const { aimed } = hand;
    this.outline.update(hand, aimed ? shown.filter((thing) => movesWith(thing, aimed)) : []);
  }
}

/** The shapes that are drawn with one material. */
class Batches {
  private readonly batches = new Map<Shape, InstancedMesh>();

  constructor(
    private readonly scene: Scene,
    private readonly material: Material,
    private readonly usual: Color,
  ) {}

  update(things: Thing[], hand: Hand): void {
    const byShape = new Map([...this.batches.keys()].map((shape) => [shape, [] as Thing[]]));
    for (const thing of things) {
      const { shape } = thing.form;
      if (!shape) continue;
      if (!byShape.has(shape)) byShape.set(shape, []);
      byShape.get(shape)?.push(thing);
    }
    for (const [shape, members] of byShape) {
      this.fill(this.batchFor(shape, members.length), members, hand);
    }
  }

  private fill(batch: InstancedMesh, things: Thing[], hand: Hand): void {
    const matrix = new Matrix4();
    things.forEach((thing, index) => {
      matrix.compose(hand.drawnPosition(thing), thing.track.rotation, thing.form.scale);
      batch.setMatrixAt(index, matrix);
      batch.setColorAt(index, paintOf(thing.form)?.color ?? this.usual);
    });
    batch.count = things.length;
    batch.visible = things.length > 0;
    batch.instanceMatrix.needsUpdate = true;
    if (batch.instanceColor) batch.instanceColor.needsUpdate = true;
  }

  batchFor(shape: Shape, count: number): InstancedMesh {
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
    batch.castShadow = batch.receiveShadow = this.material instanceof MeshStandardMaterial;
    batch.frustumCulled = false;
    this.batches.set(shape, batch);
    this.scene.add(batch);
    return batch;
  }
}
