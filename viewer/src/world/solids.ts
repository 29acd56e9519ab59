/** What cannot be walked through: the scene's triangles from both sides, and solid cards. */

import { Box3, type Line3, MathUtils, Matrix4, type Quaternion, Ray, Vector3 } from "three";
import { MeshBVH } from "three-mesh-bvh";
import { type Form, type ModelFile, placeholderSize, SHAPES, type Shape } from "./form";
import type { Meaning } from "./meaning/meaning";
import type { Thing } from "./replica";
import { type Contact, Surface } from "./surface";

/** Covers the camera, the hand, and a second of sprinting. */
const NEAR_M = 12;
/** How large a model is, only its file says. One this near may be what holds us up. */
const MODEL_NEAR_M = 30;
/** How long models hold a person up, however many there are. */
const PATIENCE_MS = 30_000;
/** The rate at which it comes back while none is loading. */
const REGAIN = 0.1;
const MIN_COLLIDER_M = 0.01;

export interface Hit extends Contact {
  /** Null for the scene. */
  thing: Thing | null;
}

export type ModelState =
  | { phase: "loading" }
  | { phase: "failed"; problem: string }
  /** `bounds` holds what is drawn. */
  | { phase: "ready"; model: { tree: MeshBVH | null; bounds: Box3 } };

export interface Models {
  /** Asking is what loads a model and keeps it, the nearest first. */
  want(file: ModelFile, distance: number): ModelState;
}

/** A card's surface, and what it was placed by. */
interface Placement {
  surface: Surface;
  /** Null if it stands in for a model that may yet come. */
  form: Form | null;
  model: object | null;
  position: Vector3;
  rotation: Quaternion;
}

const NO_MODELS: Models = { want: () => ({ phase: "failed", problem: "nothing loads models" }) };

export class Solids {
  scene: Meaning | null = null;
  models = NO_MODELS;
  /** False while the model of a solid card nearby is loading. As of the last `gather`. */
  ready = true;
  private ground: { surface: Surface; thing: null }[] = [];
  private all: { surface: Surface; thing: Thing | null }[] = [];
  /** Until nothing is loading in a new scene, any model may be the floor. */
  private arriving = true;
  private patienceMs = PATIENCE_MS;
  private gatheredMs: number | null = null;
  private readonly centre = new Vector3();
  private placements = new WeakMap<Thing, Placement>();

  setScene(scene: Meaning): void {
    this.scene = scene;
    this.placements = new WeakMap();
    this.arriving = true;
    this.patienceMs = PATIENCE_MS;
    this.gatheredMs = null;
    this.all = this.ground = [{ surface: new Surface(scene.tree), thing: null }];
  }

  /** Chooses the cards that the queries consider, and where they are, until the next call. */
  gather(things: Iterable<Thing>, centre: Vector3, nowMs = performance.now()): void {
    this.all = [...this.ground];
    this.centre.copy(centre);
    let waiting = false;
    for (const thing of things) {
      const { form, track } = thing;
      if (!form.solid) continue;
      if (form.shape && track.position.distanceTo(centre) > NEAR_M + form.radius) continue;
      const state = form.shape ? null : this.modelOf(thing);
      if (state?.phase === "loading") {
        waiting ||= this.arriving || track.position.distanceTo(centre) < MODEL_NEAR_M;
      }
      if (state && (state.phase !== "ready" || !state.model.tree)) continue;
      if (state && state.model !== this.placements.get(thing)?.model) this.placements.delete(thing);
      const surface = this.surfaceOf(thing);
      if (surface && surface.sphere.distanceToPoint(centre) < NEAR_M) {
        this.all.push({ surface, thing });
      }
    }
    this.wait(waiting, nowMs);
  }

  private wait(waiting: boolean, nowMs: number): void {
    // A long gap is time out of the world, not time spent waiting.
    const elapsedMs = Math.min(nowMs - (this.gatheredMs ?? nowMs), 1000);
    const left = this.patienceMs + (waiting ? -elapsedMs : REGAIN * elapsedMs);
    this.patienceMs = MathUtils.clamp(left, 0, PATIENCE_MS);
    this.gatheredMs = nowMs;
    this.arriving &&= waiting;
    this.ready = !waiting || this.patienceMs === 0;
  }

  /** Null for a card with no model. */
  modelOf({ form, track }: Thing): ModelState | null {
    return form.model && this.models.want(form.model, track.position.distanceTo(this.centre));
  }

  /** What a card is to the touch, solid or not. A model with nothing solid is a box. */
  surfaceOf(thing: Thing): Surface | null {
    const { card, form, track } = thing;
    const { position, rotation } = track;
    const last = this.placements.get(thing);
    if (last?.form === form && last.position.equals(position) && last.rotation.equals(rotation)) {
      return last.surface;
    }
    const matrix = scratch.compose(position, rotation, ONE);
    const state = card.node === null && !form.shape ? this.modelOf(thing) : null;
    let tree: MeshBVH | null | undefined;
    if (card.node !== null) tree = this.scene?.bodies.get(card.node)?.tree;
    else if (form.shape) {
      tree = treeOf(form.shape);
      matrix.scale(size.copy(form.scale).clampScalar(MIN_COLLIDER_M, Infinity));
    } else if (form.model) tree = fitModel(state, thing, form.model, matrix);
    if (!tree) return null;
    const surface = last?.surface.tree === tree ? last.surface : new Surface(tree);
    this.placements.set(thing, {
      surface,
      form: state && state.phase !== "ready" ? null : form,
      model: state?.phase === "ready" ? state.model : null,
      position: position.clone(),
      rotation: rotation.clone(),
    });
    return surface.place(matrix);
  }

  cast(
    origin: Vector3,
    direction: Vector3,
    far: number,
    ignore?: (thing: Thing) => boolean,
  ): Hit | null {
    const ray = new Ray(origin, direction);
    let nearest = null as Hit | null;
    for (const { surface, thing } of this.all) {
      const contact = surface.cast(ray, nearest?.distance ?? far);
      if (contact && !(thing && ignore?.(thing))) nearest = { ...contact, thing };
    }
    return nearest;
  }

  /** How far a ball can travel before it touches something, to within a centimetre. */
  sweep(origin: Vector3, direction: Vector3, far: number, radius: number): number {
    const [centre, closest, bounds] = [new Vector3(), new Vector3(), new Box3()];
    bounds.setFromPoints([origin, centre.copy(origin).addScaledVector(direction, far)]);
    bounds.expandByScalar(radius);
    const near = this.all.filter(({ surface }) => surface.some(bounds, () => true));
    const touchesAt = (distance: number) => {
      centre.copy(origin).addScaledVector(direction, distance);
      bounds.set(centre, centre).expandByScalar(radius);
      return near.some(({ surface }) =>
        surface.some(
          bounds,
          (triangle) => triangle.closestPointToPoint(centre, closest).distanceTo(centre) <= radius,
        ),
      );
    };
    let free = 0;
    for (let stride = radius; stride > 0.005 && free < far; ) {
      if (touchesAt(Math.min(far, free + stride))) stride /= 2;
      else free += stride;
    }
    return Math.min(free, far);
  }

  /** From the nearest solid point to the capsule's axis, or null if nothing is inside it. */
  nearestInside(axis: Line3, radius: number, ignore?: (thing: Thing) => boolean): Vector3 | null {
    const bounds = new Box3().setFromPoints([axis.start, axis.end]).expandByScalar(radius);
    const [onTriangle, onAxis, offset] = [new Vector3(), new Vector3(), new Vector3()];
    let nearest = radius;
    for (const { surface, thing } of this.all) {
      if (thing && ignore?.(thing)) continue;
      surface.some(bounds, (triangle) => {
        const distance = triangle.closestPointToSegment(axis, onTriangle, onAxis);
        if (distance < nearest) {
          nearest = distance;
          offset.subVectors(onAxis, onTriangle);
        }
        return false;
      });
    }
    return nearest < radius ? offset : null;
  }
}

const ONE = new Vector3(1, 1, 1);
const [scratch, inner, size] = [new Matrix4(), new Matrix4(), new Vector3()];
const shapeTrees = new Map<Shape, MeshBVH>();

function treeOf(shape: Shape): MeshBVH {
  // Building a tree reorders its geometry's triangles.
  const tree = shapeTrees.get(shape) ?? new MeshBVH(SHAPES[shape].clone());
  shapeTrees.set(shape, tree);
  return tree;
}

/** Takes `matrix` from the card's pose to the frame of the tree that is returned. */
function fitModel(state: ModelState | null, thing: Thing, file: ModelFile, matrix: Matrix4) {
  if (state?.phase !== "ready") {
    matrix.scale(placeholderSize(thing.form));
    return treeOf("box");
  }
  const { tree, bounds } = state.model;
  matrix.scale(thing.form.scale).multiply(file.matrix);
  if (tree) return tree;
  matrix.multiply(inner.makeTranslation(bounds.getCenter(size)));
  matrix.scale(bounds.getSize(size).clampScalar(MIN_COLLIDER_M, Infinity));
  return treeOf("box");
}
