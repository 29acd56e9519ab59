/** The card underfoot, and how far it has carried whoever stands on it. */

import { type Quaternion, Vector3 } from "three";
import { lineOf, type Thing } from "../replica";
import type { Solids } from "../solids";
import { above, DOWN, RADIUS_M, STAIR_M, UP } from "./figures";

/** A jump stays with its platform, until that is no longer this near below. */
const OVER_M = 2;

export class Platform {
  private readonly position: Vector3;
  private readonly rotation: Quaternion;

  /** Notes where it is now. */
  constructor(readonly thing: Thing) {
    this.position = thing.track.position.clone();
    this.rotation = thing.track.rotation.clone();
  }

  /** How far it has moved this point since, and turned it about +Y. */
  shift(point: Vector3): { offset: Vector3; turn: number } {
    const { position, rotation } = this.thing.track;
    if (position.equals(this.position) && rotation.equals(this.rotation)) {
      return { offset: new Vector3(), turn: 0 };
    }
    const change = rotation.clone().multiply(this.rotation.clone().invert()).normalize();
    const offset = point.clone().sub(this.position).applyQuaternion(change);
    const { x, z } = new Vector3(0, 0, 1).applyQuaternion(change);
    return { offset: offset.add(position).sub(point), turn: Math.atan2(x, z) };
  }

  isBelow(feet: Vector3, solids: Solids): boolean {
    const thing = solids.cast(above(feet, STAIR_M), DOWN, STAIR_M + OVER_M)?.thing;
    return thing ? this.includes(thing) : false;
  }

  /**
   * Cuts a carry short of walls, ceilings and floors that do not move with it. The platform has
   * moved already, by a long way after a slow frame, so the body cannot be swept after it.
   */
  shorten(offset: Vector3, feet: Vector3, height: number, solids: Solids): void {
    const room = (from: number, direction: Vector3, far: number, margin: number) => {
      if (far === 0) return 0;
      const origin = above(feet, from);
      const hit = solids.cast(origin, direction, far + margin, (one) => this.includes(one));
      return hit ? Math.max(0, hit.distance - margin) : far;
    };
    const rise =
      offset.y > 0
        ? room(STAIR_M, UP, offset.y, height - STAIR_M)
        : -room(STAIR_M, DOWN, -offset.y, STAIR_M);
    const far = offset.setY(0).length();
    const direction = offset.clone().normalize();
    const heights = [STAIR_M + 0.05, height / 2, height - 0.05];
    offset.setLength(Math.min(...heights.map((from) => room(from, direction, far, RADIUS_M / 2))));
    offset.y = rise;
  }

  private includes(thing: Thing): boolean {
    return lineOf(thing).at(-1) === lineOf(this.thing).at(-1);
  }
}
