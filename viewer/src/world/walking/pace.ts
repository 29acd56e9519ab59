/**
 * Keeps every move within the host's speed check, which allows 12 m/s across and up, and saves up
 * 24 m. Half of that is left for poses that arrive bunched.
 */

import { MathUtils, type Vector3 } from "three";
import { MAX_FALL_M_S, STEP_S } from "./figures";

const RATE_M_S = 11.5;
const SAVED_UP_M = 12;

export class Pace {
  private acrossM = SAVED_UP_M;
  private upM = SAVED_UP_M;
  private downM = SAVED_UP_M;

  /** Pulls `to` back to what can be afforded. */
  limit(from: Vector3, to: Vector3): void {
    const across = Math.hypot(to.x - from.x, to.z - from.z);
    const y = MathUtils.clamp(to.y, from.y - this.downM, from.y + Math.max(0, this.upM));
    if (across > Math.max(0, this.acrossM)) to.lerp(from, 1 - Math.max(0, this.acrossM) / across);
    to.y = y;
  }

  /** Once a step. Slopes and pushes can overdraw, which the next steps pay for. */
  spend(from: Vector3, to: Vector3): void {
    const left = (metres: number, spent: number, rate: number) =>
      Math.min(SAVED_UP_M, metres - Math.max(0, spent) + rate * STEP_S);
    this.acrossM = left(this.acrossM, Math.hypot(to.x - from.x, to.z - from.z), RATE_M_S);
    this.upM = left(this.upM, to.y - from.y, RATE_M_S);
    this.downM = left(this.downM, from.y - to.y, MAX_FALL_M_S);
  }
}
