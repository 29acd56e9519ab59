/** Draws the cards in view, with one draw call for each shape. The scenery draws its own bodies. */

import {
  Color,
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
import { Instances } from "./instances";
import { Outline } from "./outline";
import { Props } from "./props";
import type { Stage } from "./stage";

const DEFAULT_COLOR = new Color("#cccccc");
const WHITE = new Color("white");
const matrix = new Matrix4();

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
    this.lit.batchFor("box").mesh.count = 1;
  }

  /** For the snapshot. */
  get report() {
    return this.props.report;
  }

  /** For the snapshot. */
  get looks() {
    return { ...this.surfaces.report, lights: this.lights.lit };
  }

  update(things: Thing[], hand: Hand): void {
    const { lit, glowing } = this;
    const textured = this.surfaces.update(things, hand, this.worldTime() ?? Date.now() / 1000);
    const { aimed } = hand;
    const [lights, models, outlined]: [Thing[], Thing[], Thing[]] = [[], [], []];
    lit.begin();
    glowing.begin();
    for (const thing of things) {
      const { hidden, light, model, flat } = thing.form;
      if (hidden) continue;
      if (light) lights.push(thing);
      if (aimed && movesWith(thing, aimed)) outlined.push(thing);
      if (model) models.push(thing);
      else if (!flat && !textured.has(thing)) (light ? glowing : lit).add(thing, hand);
    }
    lit.end();
    glowing.end();
    this.lights.update(
      sight(lights, (thing) => hand.drawnPosition(thing), this.stage.camera.position),
    );
    this.props.update(models, hand);
    this.outline.update(hand, outlined);
  }

  /** Frees the models and pictures that no card shows, without waiting for one to come back. */
  dropUnused(): void {
    this.props.shelf.dropUnused();
    this.surfaces.dropUnused();
  }
}

/** The shapes that are drawn with one material. */
class Batches {
  private readonly batches = new Map<Shape, Instances>();

  constructor(
    private readonly scene: Scene,
    private readonly material: Material,
    private readonly usual: Color,
  ) {}

  begin(): void {
    for (const batch of this.batches.values()) batch.begin();
  }

  add(thing: Thing, hand: Hand): void {
    const { form, track } = thing;
    if (!form.shape) return;
    matrix.compose(hand.drawnPosition(thing), track.rotation, form.scale);
    this.batchFor(form.shape).add(matrix, paintOf(form)?.color ?? this.usual);
  }

  end(): void {
    for (const batch of this.batches.values()) batch.end();
  }

  batchFor(shape: Shape): Instances {
    const known = this.batches.get(shape);
    if (known) return known;
    const batch = new Instances(SHAPES[shape], this.material);
    const { mesh } = batch;
    mesh.castShadow = mesh.receiveShadow = this.material instanceof MeshStandardMaterial;
    mesh.frustumCulled = false;
    this.batches.set(shape, batch);
    this.scene.add(mesh);
    return batch;
  }
}
