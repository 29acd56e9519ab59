/** Things to walk on, and walking on them. */

import assert from "node:assert/strict";
import { BoxGeometry, Group, Mesh, type Object3D, PlaneGeometry, Vector3 } from "three";
import type { Vec3 } from "../src/wire/poses";
import { plainMeaning } from "../src/world/meaning/meaning";
import { Solids } from "../src/world/solids";
import { Walker } from "../src/world/walker";
import type { Wish } from "../src/world/walking/move";

export const NORTH: Vec3 = [0, 0, -3];
export const SPRINT_NORTH: Vec3 = [0, 0, -6];
export const STILL: Vec3 = [0, 0, 0];

export function box([x0, y0, z0]: Vec3, [x1, y1, z1]: Vec3): Mesh {
  const geometry = new BoxGeometry(x1 - x0, y1 - y0, z1 - z0);
  return new Mesh(geometry.translate((x0 + x1) / 2, (y0 + y1) / 2, (z0 + z1) / 2));
}

/** Rises northwards from (0, 0, `z`). */
export function slope(degrees: number, z = -2, length = 40): Mesh {
  const plane = new PlaneGeometry(40, length).translate(0, length / 2, 0);
  return new Mesh(plane.rotateX(((degrees - 90) * Math.PI) / 180).translate(0, 0, z));
}

export const floor = () => box([-50, -1, -50], [50, 0, 50]);

export function standingAmong(parts: Object3D[], feet: Vec3 = [0, 0, 0]): Walker {
  const solids = new Solids();
  solids.setScene(plainMeaning(new Group().add(...parts)));
  const walker = new Walker(solids);
  walker.place(new Vector3(...feet));
  return walker;
}

/** The keys and view that come nearest to a level velocity. */
export function wishFor([x, , z]: Vec3, more: Partial<Wish> = {}): Wish {
  const speed = Math.hypot(x, z);
  const keys = {
    forward: Math.sign(speed),
    right: 0,
    sprint: speed > 4,
    jump: false,
    crouch: false,
  };
  return { ...keys, yaw: Math.atan2(-x, -z), pitch: 0, faceView: false, ...more };
}

export function walk(
  walker: Walker,
  velocity: Vec3,
  seconds: number,
  jump = false,
  more: Partial<Wish> = {},
) {
  let [highest, airborneSteps] = [-Infinity, 0];
  for (let step = 0; step < seconds * 60; step++) {
    walker.step(wishFor(velocity, { jump, ...more }));
    highest = Math.max(highest, walker.feet.y);
    airborneSteps += Number(!walker.grounded);
  }
  return { highest, airborneSteps };
}

export function near(actual: number, expected: number, tolerance = 0.01): void {
  assert.ok(Math.abs(actual - expected) <= tolerance, `${actual} is not near ${expected}`);
}
