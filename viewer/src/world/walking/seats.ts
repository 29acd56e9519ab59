/** Getting up from a seat. */

import { Vector3 } from "three";
import type { Seat } from "../meaning/meaning";
import type { Solids } from "../solids";
import { Capsule } from "./capsule";
import { above, DOWN, HEIGHT_M, UP, WALKABLE } from "./figures";

const AHEAD_M = 0.7;
const MAX_SEAT_HEIGHT_M = 1;
/** Over the back of a chair. */
const CHEST_M = 1.2;

export interface Sitting {
  /** Null on a card, where the host says when and where one gets up. */
  seat: Seat | null;
  /** Where the feet were before. */
  from: Vector3;
  /** Keys that were held on sitting down do not count until they are let go. */
  settled: boolean;
  leaving: boolean;
}

/** The floor before the seat, if it has room and is not behind a wall. Else where one came from. */
export function exitOf(seat: Seat, from: Vector3, solids: Solids): Vector3 {
  const ahead = new Vector3(0, 0, -AHEAD_M).applyAxisAngle(UP, seat.yaw).add(seat.position);
  const top = above(ahead, 0.1);
  const floor = solids.cast(top, DOWN, MAX_SEAT_HEIGHT_M + 0.1);
  if (!floor || floor.normal.y < WALKABLE) return from;
  const feet = above(top, -floor.distance);
  const way = feet.clone().sub(from);
  const far = way.length();
  const walled = far > 0 && solids.cast(above(from, CHEST_M), way.normalize(), far);
  return !walled && new Capsule(solids, HEIGHT_M, feet).fits ? feet : from;
}
