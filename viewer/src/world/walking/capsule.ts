/**
 * A body among solids, for the length of one step.
 *
 * The capsule starts a stair's height above the feet, so it passes over whatever can be stepped
 * on, and rays find the ground below it. Walls push only sideways, which is why no slope or
 * corner can be climbed by pressing into it, and why nothing squeezes a body upwards.
 */

import { Line3, Ray, Vector3 } from "three";
import type { Thing } from "../replica";
import type { Solids } from "../solids";
import { above, DOWN, RADIUS_M, STAIR_M, UP, WALKABLE } from "./figures";

const TOLERANCE_M = 0.002;
/** A stair, and enough more that the capsule stops a stride short of any edge above it. */
const CLIMB_M = STAIR_M + 0.01;
/** The longest moves that are checked at once. Both are well under the radius. */
const STRIDE_M = 0.05;
const DROP_M = 0.2;
const PUSHES = 6;
/** How far up to look for the top of a card that one is in. */
const ENCLOSURE_M = 20;

const ring = (radius: number) =>
  Array.from({ length: 8 }, (_, index) =>
    new Vector3(radius, 0, 0).applyAxisAngle(DOWN, (index * Math.PI) / 4),
  );
/** Around the feet, so that a crack or the last inch of a ledge still carries them. */
const TOES = ring(RADIUS_M - 0.03);
/** These also find a tread that is shorter than a foot. */
const SOLES = [...TOES, ...ring(RADIUS_M / 2)];

interface Surface {
  y: number;
  normal: Vector3;
  thing: Thing | null;
}

export class Capsule {
  /** What the feet stand on. */
  ground: Surface | null = null;
  /** Ground that is met on the way up lifts the feet, and does not hold them. */
  rising = false;
  /** A card that has come to be all round the body, as a new one may, does not hold it in. */
  private readonly ignored: (thing: Thing) => boolean;

  /** If `clinging`, the feet follow the ground down stairs and slopes. */
  constructor(
    private readonly solids: Solids,
    private readonly height: number,
    readonly feet: Vector3,
    private clinging = false,
  ) {
    const enclosure = this.findEnclosure();
    this.ignored = (thing) => thing === enclosure;
  }

  /** Whether nothing reaches into the body, walls that it touches aside. */
  get fits(): boolean {
    const axis = this.axisAt(this.feet);
    if (this.solids.nearestInside(axis, RADIUS_M - 5 * TOLERANCE_M)) return false;
    // A wide, thin thing such as a table's top can cross the axis far from its ends.
    return !this.solids.cast(axis.start, UP, axis.distance());
  }

  /** Follows the ground and slides along walls. `offset` is level. */
  walk(offset: Vector3): void {
    const strides = Math.max(1, Math.ceil(offset.length() / STRIDE_M - 1e-6));
    const stride = offset.clone().divideScalar(strides);
    for (let done = 0; done < strides; done++) {
      if (!this.move(stride) && this.mayBreakOut(stride)) this.feet.add(stride);
    }
  }

  /** Up or down, as far as the ground. False at a ceiling, or when wedged between steep faces. */
  lift(metres: number): boolean {
    const parts = Math.ceil(Math.abs(metres) / DROP_M);
    for (let done = 0; done < parts && !this.ground; done++) {
      if (!this.move(new Vector3(0, metres / parts, 0))) return false;
    }
    return true;
  }

  /** With no room, stays put and returns false. */
  private move(offset: Vector3): boolean {
    const target = this.feet.clone().add(offset);
    for (let attempt = 0; attempt < PUSHES; attempt++) {
      const { feet, ground, push } = this.standAt(target);
      if (!push) {
        if (attempt > 0 && this.isWalledOff(feet)) return false;
        this.feet.copy(feet);
        this.ground = this.rising ? null : ground;
        this.clinging = this.ground !== null;
        return true;
      }
      if (push.y < 0) break;
      target.add(push);
    }
    return false;
  }

  private standAt(target: Vector3) {
    const on = (ground: Surface | null) => {
      const feet = target.clone().setY(ground?.y ?? target.y);
      return { feet, ground, push: this.pushOut(feet) };
    };
    const plain = on(this.groundAt(target));
    if (!plain.push || !plain.ground || !this.clinging) return plain;
    // On steep stairs the second riser is in the way before the feet are over the first.
    const under = this.surfaceAt(plain.feet, 0);
    const tread = under && this.toehold(plain.feet, 0, SOLES);
    if (!tread || tread.y < plain.ground.y + TOLERANCE_M) return plain;
    const raised = on(tread);
    return (raised.push?.length() ?? 0) < plain.push.length() - TOLERANCE_M ? raised : plain;
  }

  /** One solid must not push the body through another. */
  private isWalledOff(feet: Vector3): boolean {
    const way = feet.clone().sub(this.feet);
    const far = way.length();
    if (far < TOLERANCE_M) return false;
    return (
      this.solids.cast(above(this.feet, STAIR_M + RADIUS_M), way.normalize(), far, this.ignored) !==
      null
    );
  }

  /** Someone who is caught in something may leave it, but not through a wall. */
  private mayBreakOut(offset: Vector3): boolean {
    if (offset.lengthSq() === 0 || !this.pushOut(this.feet)) return false;
    const direction = offset.clone().normalize();
    // From just ahead, or a face that passes through the very middle would bar both ways.
    const from = this.feet.clone().addScaledVector(direction, 2 * TOLERANCE_M);
    return [CLIMB_M, this.height].some(
      (height) => !this.solids.cast(above(from, height), direction, RADIUS_M, this.ignored),
    );
  }

  /** Shapes are convex, so one that is both above and below a point is all round it. */
  private findEnclosure(): Thing | null {
    const knee = above(this.feet, CLIMB_M);
    const over = this.solids.cast(knee, UP, ENCLOSURE_M, (thing) => !thing.form.shape)?.thing;
    return over && this.solids.surfaceOf(over)?.cast(new Ray(knee, DOWN), Infinity) ? over : null;
  }

  private axisAt(feet: Vector3): Line3 {
    return new Line3(above(feet, STAIR_M + RADIUS_M), above(feet, this.height - RADIUS_M));
  }

  /** The sideways move that frees the body at `feet`, or `DOWN` under a ceiling. */
  private pushOut(feet: Vector3): Vector3 | null {
    const away = this.solids.nearestInside(this.axisAt(feet), RADIUS_M - TOLERANCE_M, this.ignored);
    if (away) {
      const level = Math.hypot(away.x, away.z);
      if (level < TOLERANCE_M) return away.y < 0 ? DOWN.clone() : new Vector3();
      const needed = Math.sqrt(RADIUS_M ** 2 - away.y ** 2);
      return away.setY(0).multiplyScalar((needed - level) / level);
    }
    // The feet are in a slope that is too steep, unless it is the bevel of a step.
    const slope = this.surfaceAt(feet, 0);
    if (!slope || slope.normal.y >= WALKABLE || slope.y < feet.y + TOLERANCE_M) return null;
    if ((this.toehold(feet, 0)?.y ?? -Infinity) >= slope.y) return null;
    const { normal } = slope;
    const downhill = ((slope.y - feet.y) * normal.y) / (1 - normal.y ** 2);
    return normal.setY(0).multiplyScalar(downhill);
  }

  /** Where to step up, follow the ground down, or land. */
  private groundAt(feet: Vector3): Surface | null {
    const reach = this.clinging ? CLIMB_M : 0;
    const below = this.surfaceAt(feet, reach);
    if (below && below.normal.y >= WALKABLE) return below;
    return this.rising ? null : this.toehold(feet, reach);
  }

  /** The highest walkable ground around the feet. */
  private toehold(feet: Vector3, reach: number, toes = TOES): Surface | null {
    let highest: Surface | null = null;
    for (const toe of toes) {
      const surface = this.surfaceAt(toe.clone().add(feet), reach);
      if (!surface || surface.normal.y < WALKABLE) continue;
      if (!highest || surface.y > highest.y) highest = surface;
    }
    return highest;
  }

  /** The first surface from a stair above `point` down to `reach` below it. */
  private surfaceAt(point: Vector3, reach: number): Surface | null {
    const top = above(point, CLIMB_M);
    const hit = this.solids.cast(top, DOWN, CLIMB_M + reach + TOLERANCE_M, this.ignored);
    return hit && { y: top.y - hit.distance, normal: hit.normal, thing: hit.thing };
  }
}
