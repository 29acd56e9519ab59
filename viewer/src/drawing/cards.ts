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
import { hasSurface, Surfaces } from "./card/surfaces";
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
  /** As of the last `survey`. */
  private things: Thing[] = [];
  private lamps: Thing[] = [];
  private models: Thing[] = [];
  private textured = 0;

  /** Until the first `survey`, one of everything is in the scene, for its shaders' sake. */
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

  /** Goes through all of them. */
  survey(things: Thing[], hand: Hand): void {
    const { lit, glowing, surfaces } = this;
    this.things = things;
    surfaces.choose(things);
    const textured = surfaces.update(hand, this.timeS);
    this.textured = textured.size;
    [this.lamps, this.models] = [[], []];
    lit.begin();
    glowing.begin();
    for (const thing of things) {
      const { hidden, light, model, flat } = thing.form;
      if (hidden) continue;
      if (light) this.lamps.push(thing);
      if (model) this.models.push(thing);
      else if (!flat && !textured.has(thing)) (light ? glowing : lit).add(thing, hand);
    }
    this.props.update(this.models, hand);
    this.finish(hand);
  }

  /** For a frame in which the cards are those of the last `survey`, and only some have moved. */
  follow(moved: Thing[], hand: Hand): void {
    const { surfaces, props } = this;
    const isDue = surfaces.isBusy || moved.some(hasSurface);
    if (isDue && surfaces.update(hand, this.timeS).size !== this.textured) {
      this.survey(this.things, hand);
      return;
    }
    for (const thing of moved) (thing.form.light ? this.glowing : this.lit).move(thing, hand);
    if (moved.some(({ form }) => form.model)) props.update(this.models, hand);
    else props.animate();
    this.finish(hand);
  }

  /** Frees the models and pictures that no card shows, without waiting for one to come back. */
  dropUnused(): void {
    this.props.shelf.dropUnused();
    this.surfaces.dropUnused();
  }

  private get timeS(): number {
    return this.worldTime() ?? Date.now() / 1000;
  }

  /** What depends on the camera or the hand, and so is done in every frame. */
  private finish(hand: Hand): void {
    const { aimed } = hand;
    this.lit.end();
    this.glowing.end();
    this.surfaces.label(hand);
    this.lights.update(
      sight(this.lamps, (thing) => hand.drawnPosition(thing), this.stage.camera.position),
    );
    const isOutlined = (thing: Thing) => aimed && movesWith(thing, aimed) && !thing.form.hidden;
    this.outline.update(hand, aimed?.form.dynamic ? this.things.filter(isOutlined) : []);
  }
}

/** The shapes that are drawn with one material. */
class Batches {
  private readonly batches = new Map<Shape, Instances>();
  /** Each card's place in its batch. */
  private readonly indices = new Map<Thing, number>();

  constructor(
    private readonly scene: Scene,
    private readonly material: Material,
    private readonly usual: Color,
  ) {}

  begin(): void {
    this.indices.clear();
    for (const batch of this.batches.values()) batch.begin();
  }

  add(thing: Thing, hand: Hand): void {
    const { form, track } = thing;
    if (!form.shape) return;
    matrix.compose(hand.drawnPosition(thing), track.rotation, form.scale);
    const batch = this.batchFor(form.shape);
    this.indices.set(thing, batch.count);
    batch.add(matrix, paintOf(form)?.color ?? this.usual);
  }

  move(thing: Thing, hand: Hand): void {
    const [index, { form, track }] = [this.indices.get(thing), thing];
    if (index === undefined || !form.shape) return;
    matrix.compose(hand.drawnPosition(thing), track.rotation, form.scale);
    this.batchFor(form.shape).move(index, matrix);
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
