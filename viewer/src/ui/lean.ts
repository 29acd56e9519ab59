/** What a thumb on the stick means. */

import type { Intent } from "../world/player";

export type Lean = Pick<Intent, "forward" | "right" | "sprint">;

export const UPRIGHT: Lean = { forward: 0, right: 0, sprint: false };

/** In radii of the stick. */
const [DEAD, SPRINT] = [0.2, 1.5];
/** Of the lean. A thumb that means straight ahead is this far off. */
const ASKEW = 0.15;
/** A driver's every change is a message, so a trembling thumb must make none. */
const GRADES = 20;

/** From the thumb's place, in radii of the stick from its middle. */
export function leanOf(right: number, down: number): Lean {
  const length = Math.hypot(right, down);
  if (length < DEAD) return UPRIGHT;
  const graded = (part: number) =>
    Math.abs(part) < ASKEW * length
      ? 0
      : Math.round((GRADES * part) / Math.max(1, length)) / GRADES;
  return { forward: graded(-down), right: graded(right), sprint: length > SPRINT };
}
