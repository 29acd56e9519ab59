/** Puts saved cards where a host would, as worldroom/worlds/groups.py has it. Nothing moves. */

import type { Vector3 } from "three";
import type { Json } from "../wire/json";
import type { Card } from "../wire/messages";
import { type Pose, packPose } from "../wire/poses";
import { type Frame, localOf, place } from "../world/frames";
import type { Ledger, Version } from "./checkpoint";
import type { Pacer } from "./pacer";

export const MAX_CARDS = 100_000;
const MAX_DEPTH = 32;
const BOUND_M = 8000;
const PART_SCALES = [1e-6, 1e6] as const;
/** People push what is lighter and shorter than this, so it does not stop them. */
const [LIGHT_KG, MAX_MOVING_M] = [50, 10];
const DENSITY_KG_M3 = 10;
/** Of a shape that is one metre across. */
const VOLUMES_M3 = new Map<unknown, number>([
  ["sphere", Math.PI / 6],
  ["cylinder", Math.PI / 4],
  ["capsule", Math.PI / 4 + Math.PI / 6],
]);
/** How large a model is, only its file says. */
const MODEL_RADIUS_M = 60;

/** A body of the scene's file, by the ID of its card. */
export type SceneCards = Map<string, { node: number; spec: Json }>;

export interface Placed {
  entity: number;
  card: Card;
  pose: Pose;
}

/** A card with all that is under it, parents first. They come into view together. */
export interface Group {
  members: Placed[];
  centre: Vector3;
  /** Infinite if it is seen from everywhere. */
  radiusM: number;
}

interface Saved extends Pick<Version, "card" | "owner"> {
  spec: Json;
  /** The spec, with what the scene's file decides. */
  build: Json;
  node: number | null;
}

interface Part {
  saved: Saved;
  frame: Frame;
  depth: number;
  /** The topmost card, from itself up, that could move. */
  whole: Part | null;
}

export async function layOut(ledger: Ledger, ofScene: SceneCards, pacer: Pacer): Promise<Group[]> {
  const waiting = new Map<unknown, Saved>();
  const children = new Map<unknown, Saved[]>();
  for (const saved of cardsIn(ledger, ofScene)) {
    if (waiting.size === MAX_CARDS) break;
    waiting.set(saved.card, saved);
    const siblings = children.get(saved.build.parent) ?? [];
    siblings.push(saved);
    children.set(saved.build.parent, siblings);
    if (pacer.isDue) await pacer.pause();
  }
  const roots = [...waiting.values()].filter(({ build }) => !waiting.has(build.parent));
  const groups: Group[] = [];
  let entity = 0;
  // What the true roots leave is in a ring, or too deep. It stands as a root, as on a host.
  for (const candidates of [roots, waiting.values()]) {
    for (const root of candidates) {
      waiting.delete(root.card);
      const parts = [partOf(root, null)];
      const centre = (parts[0] as Part).frame.position;
      const group: Group = { members: [], centre, radiusM: 0 };
      for (const part of parts) {
        group.members.push(placed(part, entity++));
        group.radiusM = Math.max(group.radiusM, reachOf(part, centre));
        for (const child of (part.depth < MAX_DEPTH && children.get(part.saved.card)) || []) {
          if (waiting.delete(child.card)) parts.push(partOf(child, part));
        }
        if (pacer.isDue) await pacer.pause();
      }
      groups.push(group);
    }
  }
  return groups;
}

/** Not tombstones, scripts, prefabs, or the bodies of other scenes. */
function* cardsIn(ledger: Ledger, ofScene: SceneCards): Iterable<Saved> {
  for (const [card, body] of ofScene) {
    const spec = ledger.has(card) ? ledger.get(card)?.spec : body.spec;
    if (!spec) continue;
    const { translation, rotation, mass } = spec;
    const build = { body: body.spec.body, translation, rotation, mass: mass ?? body.spec.mass };
    yield { card, owner: "scene", spec, build, node: body.node };
  }
  for (const { card, owner, spec } of ledger.values()) {
    if (spec && !/^(scene|define)-/.test(card))
      yield { card, owner, spec, build: spec, node: null };
  }
}

function partOf(saved: Saved, parent: Part | null): Part {
  const { body } = saved.build;
  const frame = parent ? place(parent.frame, localOf(saved.build)) : localOf(saved.build);
  if (parent) frame.scale.clampScalar(...PART_SCALES);
  frame.position.clampScalar(-BOUND_M, BOUND_M);
  const part = { saved, frame, depth: (parent?.depth ?? 0) + 1, whole: parent?.whole ?? null };
  if (body === "dynamic" || body === "kinematic") part.whole ??= part;
  return part;
}

function placed(part: Part, entity: number): Placed {
  const { saved, frame, depth } = part;
  const { card: id, spec, owner, node } = saved;
  const scale = depth > 1 ? frame.scale.toArray() : null;
  const unheld = { holder: null, lease: 0, temporary: false, carrier: null, look: "" };
  return {
    entity,
    card: { id, spec, owner, node, scale, solid: isSolid(part), ...unheld },
    pose: packPose(frame.position.toArray(), frame.rotation.normalize().toArray()),
  };
}

function isSolid({ saved, whole }: Part): boolean {
  const { body, layers, shape, type } = saved.build;
  const hasForm = Boolean(shape) || type === "3d" || type === "2d" || type === "text";
  const walkable = Array.isArray(layers) && layers.includes("walk") && hasForm;
  if (body ? body === "trigger" : !walkable) return false;
  return whole?.saved.build.body !== "dynamic" || isHeavy(whole);
}

/** By its own shape. A host also weighs its parts and its model. */
function isHeavy({ saved: { build }, frame: { scale } }: Part): boolean {
  const volumeM3 = (VOLUMES_M3.get(build.shape) ?? 1) * scale.x * scale.y * scale.z;
  const massKg = typeof build.mass === "number" ? build.mass : DENSITY_KG_M3 * volumeM3;
  return massKg > LIGHT_KG || Math.max(...scale) > MAX_MOVING_M;
}

function reachOf({ saved: { spec, node }, frame }: Part, centre: Vector3): number {
  if (spec.global === true || node !== null) return Infinity;
  const ownM = frame.scale.length() / 2 + (spec.type === "3d" ? MODEL_RADIUS_M : 0);
  return frame.position.distanceTo(centre) + ownM;
}
