/**
 * A person's body, stepped at 60 Hz.
 *
 * The capsule starts a step's height above the feet, so it passes over whatever can be stepped
 * on, and rays find the ground below it. Walls push only sideways, which is why no slope or
 * corner can be climbed by pressing into it.
 */

import { Line3, Vector3 } from "three";
import type { Solids } from "./solids";

export const STEP_S = 1 / 60;
export const HEIGHT_M = 1.7;
export const WALK_M_S = 3;
export const SPRINT_M_S = 6;
const RADIUS_M = 0.3;
const STEP_HEIGHT_M = 0.35;
const JUMP_M_S = 5.5;
const GRAVITY_M_S2 = 15;
const MAX_FALL_M_S = 50;
/** The upward part of a 45° slope's normal, less some rounding. */
const WALKABLE = Math.SQRT1_2 - 1e-3;
const TOLERANCE_M = 0.002;
/** The longest moves that are checked at once. Both are well under the radius. */
const STRIDE_M = 0.05;
const DROP_M = 0.2;
const PUSHES = 6;

const DOWN = new Vector3(0, -1, 0);
/** Around the feet, so that a crack or the last inch of a ledge still carries them. */
const TOES = Array.from({ length: 8 }, (_, index) =>
  new Vector3(RADIUS_M - 0.03, 0, 0).applyAxisAngle(DOWN, (index * Math.PI) / 4),
);

export class Walker {
  readonly feet = new Vector3();
  grounded = false;
  private riseSpeed = 0;

  constructor(private readonly solids: Solids) {}

  place(feet: Vector3): void {
    this.feet.copy(feet);
    this.grounded = false;
    this.riseSpeed = 0;
  }

  /** `velocity` is level, in metres a second. */
  step(velocity: Vector3, jump: boolean): void {
    if (jump && this.grounded) {
      this.riseSpeed = JUMP_M_S;
      this.grounded = false;
    }
    const strides = Math.max(1, Math.ceil((velocity.length() * STEP_S) / STRIDE_M));
    const stride = velocity.clone().multiplyScalar(STEP_S / strides);
    for (let done = 0; done < strides; done++) this.move(stride);
    if (!this.grounded) this.fly();
  }

  private fly(): void {
    const before = this.riseSpeed;
    this.riseSpeed = Math.max(before - GRAVITY_M_S2 * STEP_S, -MAX_FALL_M_S);
    const rise = ((before + this.riseSpeed) / 2) * STEP_S;
    const parts = Math.ceil(Math.abs(rise) / DROP_M);
    for (let done = 0; done < parts && !this.grounded; done++) {
      if (!this.move(new Vector3(0, rise / parts, 0))) {
        // A ceiling, or wedged between steep faces, where a jump is the only way out.
        this.grounded = rise < 0;
        this.riseSpeed = 0;
        return;
      }
    }
  }

  /** Follows the ground and slides along walls. With no room, stays put and returns false. */
  private move(offset: Vector3): boolean {
    const target = this.feet.clone().add(offset);
    for (let attempt = 0; attempt < PUSHES; attempt++) {
      const ground = this.groundAt(target);
      const feet = target.clone().setY(ground ?? target.y);
      const push = this.pushOut(feet);
      if (!push) {
        this.feet.copy(feet);
        this.grounded = ground !== null && this.riseSpeed <= 0;
        if (this.grounded) this.riseSpeed = 0;
        return true;
      }
      if (push.y < 0) break;
      target.add(push);
    }
    if (offset.y === 0 && this.mayBreakOut(offset)) this.feet.add(offset);
    return false;
  }

  /** Someone who is inside something, such as a new card, may leave it, but not through a wall. */
  private mayBreakOut(offset: Vector3): boolean {
    if (offset.lengthSq() === 0 || !this.pushOut(this.feet)) return false;
    const direction = offset.clone().normalize();
    return [STEP_HEIGHT_M, HEIGHT_M].some((height) => {
      const origin = this.feet.clone().setY(this.feet.y + height);
      return !this.solids.cast(origin, direction, RADIUS_M);
    });
  }

  /** The sideways move that frees the body at `feet`, or `DOWN` under a ceiling. */
  private pushOut(feet: Vector3): Vector3 | null {
    const axis = new Line3(feet.clone(), feet.clone());
    axis.start.y += STEP_HEIGHT_M + RADIUS_M;
    axis.end.y += HEIGHT_M - RADIUS_M;
    const away = this.solids.nearestInside(axis, RADIUS_M - TOLERANCE_M);
    if (away) {
      const level = Math.hypot(away.x, away.z);
      if (level < TOLERANCE_M) return away.y < 0 ? DOWN.clone() : new Vector3();
      const needed = Math.sqrt(RADIUS_M ** 2 - away.y ** 2);
      return away.setY(0).multiplyScalar((needed - level) / level);
    }
    // The feet are in a slope that is too steep, unless it is the bevel of a step.
    const slope = this.surfaceAt(feet, 0);
    if (!slope || slope.normal.y >= WALKABLE || slope.y < feet.y + TOLERANCE_M) return null;
    if (this.toehold(feet, 0) >= slope.y) return null;
    const { normal } = slope;
    const downhill = ((slope.y - feet.y) * normal.y) / (1 - normal.y ** 2);
    return normal.setY(0).multiplyScalar(downhill);
  }

  /** The height at which to step up, follow the ground down, or land. */
  private groundAt(feet: Vector3): number | null {
    const reach = this.grounded ? STEP_HEIGHT_M : 0;
    const below = this.surfaceAt(feet, reach);
    if (below && below.normal.y >= WALKABLE) return below.y;
    const toehold = this.riseSpeed > 0 ? -Infinity : this.toehold(feet, reach);
    return toehold > -Infinity ? toehold : null;
  }

  /** The height of the highest walkable ground around the feet, or -Infinity. */
  private toehold(feet: Vector3, reach: number): number {
    let highest = -Infinity;
    for (const toe of TOES) {
      const surface = this.surfaceAt(toe.clone().add(feet), reach);
      if (surface && surface.normal.y >= WALKABLE) highest = Math.max(highest, surface.y);
    }
    return highest;
  }

  /** The first surface from a step above `point` down to `reach` below it. */
  private surfaceAt(point: Vector3, reach: number): { y: number; normal: Vector3 } | null {
    const top = point.clone();
    top.y += STEP_HEIGHT_M + TOLERANCE_M;
    const hit = this.solids.cast(top, DOWN, STEP_HEIGHT_M + reach + 2 * TOLERANCE_M);
    return hit && { y: top.y - hit.distance, normal: hit.normal };
  }
}
