/** Draws the `3d` cards in view: their models, or a box while there is none to draw. */

import { Color, InstancedMesh, Matrix4, MeshStandardMaterial } from "three";
import type { Media } from "../matrix/connection";
import { placeholderSize, SHAPES } from "../world/form";
import type { Hand } from "../world/hand";
import type { Thing } from "../world/replica";
import { loadProp, type Prop } from "./prop";
import { Shelf } from "./shelf";
import type { Stage } from "./stage";

/** For all cards together, in one frame. */
const BUDGET = { triangles: 5_000_000, meshes: 50_000, drawCalls: 4000 };
const MAX_PLACEHOLDERS = 2048;
const WAITING = new Color("#dfe6ee");
const FAILED = new Color("#e5383b");

interface Copy {
  thing: Thing;
  prop: Prop;
  matrix: Matrix4;
  distance: number;
}

export class Props {
  readonly shelf: Shelf<Prop>;
  private readonly placeholders = new InstancedMesh(
    SHAPES.box,
    new MeshStandardMaterial({ transparent: true, opacity: 0.6 }),
    MAX_PLACEHOLDERS,
  );
  /** As of the last `update`: why a card's model is not drawn, or null while it loads. */
  private readonly missing = new Map<Thing, string | null>();

  constructor(
    media: Media,
    private readonly stage: Stage,
  ) {
    this.shelf = new Shelf(media, (bytes) => loadProp(bytes, stage));
    this.placeholders.setColorAt(0, WAITING);
    this.placeholders.frustumCulled = false;
    this.placeholders.count = 1;
    stage.scene.add(this.placeholders);
  }

  get report() {
    const { models, parses } = this.shelf;
    const missing = Array.from(this.missing, ([{ card }, problem]) => [card.id, problem] as const);
    return {
      loaded: models.length,
      parsed: parses,
      memory_bytes: models.reduce((sum, prop) => sum + prop.memoryBytes, 0),
      drawn: models.reduce((sum, prop) => sum + prop.copyCount, 0),
      loading: missing.filter(([, problem]) => problem === null).map(([id]) => id),
      failed: Object.fromEntries(missing.filter(([, problem]) => problem !== null)),
    };
  }

  update(things: Thing[], hand: Hand): void {
    this.shelf.nextFrame();
    this.missing.clear();
    const copies: Copy[] = [];
    for (const thing of things) {
      const { model, scale } = thing.form;
      if (!model) continue;
      const position = hand.drawnPosition(thing);
      const distance = position.distanceTo(this.stage.camera.position);
      const state = this.shelf.want(model, distance);
      if (state.phase === "ready") {
        const matrix = new Matrix4().compose(position, thing.track.rotation, scale);
        copies.push({ thing, prop: state.model, matrix: matrix.multiply(model.matrix), distance });
      } else this.missing.set(thing, state.phase === "failed" ? state.problem : null);
    }
    let { chosen, left } = withinBudget(copies);
    if (left.length > 0) {
      ({ chosen, left } = withinBudget(copies.sort((one, other) => one.distance - other.distance)));
    }
    for (const thing of left) this.missing.set(thing, "nearer models take all that can be drawn");
    // By the wall clock, so that everyone sees the same moment.
    const seconds = Date.now() / 1000;
    for (const prop of this.shelf.models) prop.show(chosen.get(prop) ?? [], seconds);
    this.showPlaceholders(hand);
  }

  /** In place of `update`, for a frame in which no card with a model has moved or changed. */
  animate(): void {
    for (const prop of this.shelf.models) prop.animate(Date.now() / 1000);
  }

  private showPlaceholders(hand: Hand): void {
    const { placeholders } = this;
    const matrix = new Matrix4();
    placeholders.count = 0;
    for (const [thing, problem] of this.missing) {
      if (placeholders.count === MAX_PLACEHOLDERS) break;
      matrix.compose(hand.drawnPosition(thing), thing.track.rotation, placeholderSize(thing.form));
      placeholders.setColorAt(placeholders.count, problem === null ? WAITING : FAILED);
      placeholders.setMatrixAt(placeholders.count++, matrix);
    }
    placeholders.visible = placeholders.count > 0;
    placeholders.instanceMatrix.needsUpdate = true;
    if (placeholders.instanceColor) placeholders.instanceColor.needsUpdate = true;
  }
}

/** The earlier a copy, the better its claim. */
function withinBudget(copies: Copy[]): { chosen: Map<Prop, Matrix4[]>; left: Thing[] } {
  const chosen = new Map<Prop, Matrix4[]>();
  const left: Thing[] = [];
  let room = BUDGET;
  for (const { thing, prop, matrix } of copies) {
    const matrices = chosen.get(prop) ?? [];
    const after = {
      triangles: room.triangles - prop.weight.triangles,
      meshes: room.meshes - prop.meshes,
      drawCalls: room.drawCalls - (matrices.length > 0 ? 0 : prop.drawCalls),
    };
    if (Math.min(after.triangles, after.meshes, after.drawCalls) < 0) left.push(thing);
    else {
      room = after;
      matrices.push(matrix);
      chosen.set(prop, matrices);
    }
  }
  return { chosen, left };
}
