/** The measures of a person, the same as in Python. docs/walking.md lists them. */

import { MathUtils, Vector3 } from "three";
import type { Stance } from "../../wire/messages";

export const STEP_S = 1 / 60;
export const HEIGHT_M = 1.7;
export const CROUCH_HEIGHT_M = 1.2;
export const RADIUS_M = 0.3;
export const STAIR_M = 0.35;
export const CROUCH_M_S = 1.5;
export const WALK_M_S = 3;
export const SPRINT_M_S = 6;
export const FLY_M_S = 10;
export const JUMP_M_S = 5.5;
export const GRAVITY_M_S2 = 15;
export const MAX_FALL_M_S = 50;
/** The upward part of a 45° slope's normal, less some rounding. */
export const WALKABLE = Math.SQRT1_2 - 1e-3;

export const UP = new Vector3(0, 1, 0);
export const DOWN = new Vector3(0, -1, 0);

export function heightOf(stance: Stance): number {
  return stance === "crouch" ? CROUCH_HEIGHT_M : HEIGHT_M;
}

export function above(point: Vector3, metres: number): Vector3 {
  return point.clone().setY(point.y + metres);
}

/** Into the range from -π to π. */
export function wrapped(angle: number): number {
  return MathUtils.euclideanModulo(angle + Math.PI, 2 * Math.PI) - Math.PI;
}
