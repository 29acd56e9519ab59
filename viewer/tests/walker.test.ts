import assert from "node:assert/strict";
import { test } from "node:test";
import { BoxGeometry, InstancedMesh, Matrix4, Mesh, PlaneGeometry } from "three";
import {
  box,
  floor,
  NORTH,
  near,
  SPRINT_NORTH,
  STILL,
  slope,
  standingAmong,
  walk,
} from "./grounds";
import { seeded } from "./random";

test("a jump rises a metre, and holding the key adds nothing in mid-air", () => {
  near(walk(standingAmong([floor()]), STILL, 3, true).highest, 5.5 ** 2 / (2 * 15));
});

test("a step of 0.35 m is climbed and one of 0.4 m is not, walking or sprinting", () => {
  for (const velocity of [NORTH, SPRINT_NORTH]) {
    for (const [height, reached] of [
      [0.35, 0.35],
      [0.4, 0],
    ] as const) {
      const walker = standingAmong([floor(), box([-5, 0, -30], [5, height, -2])]);
      walk(walker, velocity, 2);
      near(walker.feet.y, reached);
    }
  }
});

test("steep stairs are climbed and descended at full speed, never leaving the ground", () => {
  const stairs = [1, 2, 3, 4, 5, 6].map((n) => box([-2, 0, -20], [2, n * 0.25, -1 - n * 0.27]));
  const walker = standingAmong([floor(), ...stairs]);
  assert.equal(walk(walker, SPRINT_NORTH, 1).airborneSteps, 0);
  near(walker.feet.y, 1.5);
  near(walker.feet.z, -6);
  assert.equal(walk(walker, [0, 0, 6], 1).airborneSteps, 0);
  near(walker.feet.y, 0);
});

test("a step with a steep bevel is climbed", () => {
  const walker = standingAmong([floor(), slope(60, -2, 0.3), box([-5, 0, -30], [5, 0.26, -2.15])]);
  walk(walker, NORTH, 2);
  near(walker.feet.y, 0.26);
});

test("a 44° ramp is climbed, stood on and descended without leaving the ground", () => {
  const walker = standingAmong([floor(), slope(44)]);
  walk(walker, NORTH, 2);
  walk(walker, STILL, 1);
  near(walker.feet.y, 4 * Math.tan((44 * Math.PI) / 180));
  assert.equal(walk(walker, [0, 0, 6], 1).airborneSteps, 0);
});

test("no slope over 45° is climbed, even by jumping at it", () => {
  for (const degrees of [47, 55, 65, 80, 90]) {
    const walker = standingAmong([floor(), slope(degrees)]);
    assert.ok(walk(walker, SPRINT_NORTH, 3).highest < 0.05, `walking at ${degrees}°`);
    assert.ok(walk(walker, SPRINT_NORTH, 6, true).highest < 1.1, `jumping at ${degrees}°`);
    assert.ok(walker.feet.z > -3.1, `passed through at ${degrees}°`);
  }
});

test("a wall is solid from behind too, and is slid along", () => {
  const wall = new Mesh(new PlaneGeometry(40, 10).rotateY(Math.PI).translate(0, 0, -2));
  const walker = standingAmong([floor(), wall]);
  walk(walker, [3 * Math.SQRT1_2, 0, -3 * Math.SQRT1_2], 2 * Math.SQRT2);
  near(walker.feet.z, -1.7);
  near(walker.feet.x, 6, 0.02);
});

test("every instance of an instanced mesh is solid", () => {
  const pillars = new InstancedMesh(new BoxGeometry(1, 6, 1), undefined, 2);
  pillars.setMatrixAt(0, new Matrix4().makeTranslation(9, 0, 0));
  pillars.setMatrixAt(1, new Matrix4().makeTranslation(0, 0, -3));
  const walker = standingAmong([floor(), pillars]);
  walk(walker, NORTH, 2);
  near(walker.feet.z, -2.2);
});

test("a ceiling ends a jump, and a beam at head height stops a walk", () => {
  const walker = standingAmong([
    floor(),
    box([-9, 2, -9], [9, 3, 9]),
    box([-9, 1.6, -5], [9, 2, -4]),
  ]);
  near(walk(walker, STILL, 2, true).highest, 0.26, 0.05);
  walk(walker, SPRINT_NORTH, 3);
  assert.ok(walker.feet.z > -4);
});

test("the fastest fall ends on a floor with no thickness", () => {
  const walker = standingAmong(
    [new Mesh(new PlaneGeometry(9, 9).rotateX(Math.PI / 2))],
    [0, 300, 0],
  );
  walk(walker, STILL, 9);
  near(walker.feet.y, 0);
});

test("a gap between planks is walked over", () => {
  const walker = standingAmong([box([-2, -1, -2], [2, 0, 2]), box([-2, -1, -9], [2, 0, -2.2])]);
  assert.equal(walk(walker, NORTH, 2).airborneSteps, 0);
});

test("a valley with steep sides holds whoever falls into it", () => {
  for (const degrees of [50, 70]) {
    const walker = standingAmong(
      [slope(degrees, 0), slope(degrees, 0).rotateY(Math.PI)],
      [0, 6, -1],
    );
    walk(walker, STILL, 4);
    assert.ok(walker.grounded && walker.feet.y > -0.1 && walker.feet.y < 1, `at ${degrees}°`);
  }
});

test("wandering and jumping among tumbled boxes never leads out of a closed room", () => {
  for (let seed = 1; seed <= 8; seed++) {
    const random = seeded(seed);
    const rubble = Array.from({ length: 14 }, () => {
      const block = box([0, 0, 0], [0.2 + random() * 2, 0.2 + random(), 0.2 + random() * 2]);
      block.position.set(random() * 8 - 4, random() - 0.5, random() * 8 - 4);
      return block.rotateY(random() * 6).rotateX(random() * 1.5);
    });
    const walker = standingAmong([box([-4, 0, -4], [4, 5, 4]), ...rubble], [0, 3, 0]);
    for (let turn = 0; turn < 100; turn++) {
      const angle = random() * 2 * Math.PI;
      walk(walker, [6 * Math.cos(angle), 0, 6 * Math.sin(angle)], 0.6, random() < 0.4);
      const { x, y, z } = walker.feet;
      assert.ok(
        Math.abs(x) < 4 && Math.abs(z) < 4 && y > -0.01 && y < 4,
        `seed ${seed}: ${[x, y, z]}`,
      );
    }
  }
});
