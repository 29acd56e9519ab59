/** Where a new prefab goes: in front of whoever adds it, and facing them. */

import { Box3, Matrix4, Quaternion, Vector3 } from "three";
import { isObject, type Json } from "../wire/json";
import { localOf } from "./frames";
import type { Solids } from "./solids";
import { UP } from "./walking/figures";

/** From the eyes to the nearest side of what is added. */
const GAP_M = 2;
const MIN_GAP_M = 0.5;
const MAX_DROP_M = 4;
const OFF_WALL_M = 0.03;
const MAX_DEPTH = 32;
const DOWN = new Vector3(0, -1, 0);
const UNIT = new Box3().setFromCenterAndSize(new Vector3(), new Vector3(1, 1, 1));

export interface Standpoint {
  /** Level with the eyes, on the line through the crosshair. */
  origin: Vector3;
  feetY: number;
  yaw: number;
}

/** What would not stand up by itself hangs at eye height. The rest stands on the ground. */
export function placeFor(tree: Json, { origin, feetY, yaw }: Standpoint, solids: Solids): Json {
  const ahead = new Vector3(0, 0, -1).applyAxisAngle(UP, yaw);
  const bounds = boundsOf({ ...tree, translation: null }, new Matrix4(), 0);
  if (bounds.isEmpty()) bounds.set(new Vector3(), new Vector3());
  const hangs =
    tree.pinned === true ||
    (tree.body !== "dynamic" && ["2d", "text", "lighting"].includes(String(tree.type)));
  const behindM = OFF_WALL_M - bounds.min.z;
  const wall = solids.cast(origin, ahead, GAP_M + bounds.max.z + behindM);
  const distance = wall
    ? Math.max(MIN_GAP_M, wall.distance - behindM / Math.abs(wall.normal.dot(ahead)))
    : GAP_M + bounds.max.z;
  const spot = origin.clone().addScaledVector(ahead, distance);
  if (!hangs) {
    const floor = solids.cast(spot, DOWN, MAX_DROP_M);
    // A root that is only a group has its origin where its author wants the ground.
    spot.y = (floor ? spot.y - floor.distance : feetY) - (isDrawn(tree) ? bounds.min.y : 0);
  }
  // Along a wall, since at an angle to it one edge would be inside.
  const facing = wall && Math.abs(wall.normal.y) < 0.5 ? wall.normal : ahead.negate();
  const turn = new Quaternion().setFromAxisAngle(UP, Math.atan2(facing.x, facing.z));
  return { translation: spot.toArray(), rotation: turn.multiply(localOf(tree).rotation).toArray() };
}

function isDrawn({ shape, body, type }: Json): boolean {
  const isFlat = type === "2d" || type === "text";
  return Boolean(shape) || isFlat || (Boolean(body) && body !== "trigger" && type !== "3d");
}

/** Of its shapes. A model's size is not known before it has loaded. */
function boundsOf(tree: Json, outer: Matrix4, depth: number): Box3 {
  const { parts, shape, type } = tree;
  const { position, rotation, scale } = localOf(tree);
  const matrix = new Matrix4().compose(position, rotation, scale).premultiply(outer);
  const isSlab = !shape && (type === "2d" || type === "text");
  const own = new Matrix4().makeScale(1, shape === "capsule" ? 2 : 1, isSlab ? 0 : 1);
  const bounds = isDrawn(tree) ? UNIT.clone().applyMatrix4(own.premultiply(matrix)) : new Box3();
  for (const part of Array.isArray(parts) && depth < MAX_DEPTH ? parts : []) {
    if (isObject(part)) bounds.union(boundsOf(part, matrix, depth + 1));
  }
  return bounds;
}
