import assert from "node:assert/strict";
import { test } from "node:test";
import { Mesh, PlaneGeometry, Vector3 } from "three";
import type { Walker } from "../src/world/walker";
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

const JUMP_M = 5.5 ** 2 / (2 * 15);
const CROUCH = { crouch: true };

const stairs = (rise: number, run: number) =>
  [1, 2, 3, 4, 5, 6].map((n) => box([-30, 0, -30], [30, n * rise, -1 - n * run]));

test("stairs of 0.35 m are climbed from any side, however short their treads", () => {
  for (const run of [0.2, 0.25, 0.3, 0.5]) {
    for (const east of [0, 1, -2.2]) {
      const walker = standingAmong([floor(), ...stairs(0.35, run)]);
      walk(walker, STILL, 0.1);
      const { airborneSteps } = walk(walker, [east, 0, -2], 4);
      assert.deepEqual([walker.feet.y.toFixed(2), airborneSteps], ["2.10", 0], `${run}, ${east}`);
    }
  }
});

test("a ledge of any height is stepped onto or stopped at, and never entered", () => {
  for (let mm = 340; mm < 420; mm += 2) {
    const walker = standingAmong([floor(), box([-5, 0, -30], [5, mm / 1000, -2.013])]);
    walk(walker, NORTH, 1.5);
    const { y, z } = walker.feet;
    const climbed = Math.abs(y - mm / 1000) < 0.001 && z < -4;
    assert.ok(climbed ? mm < 370 : mm > 350 && y < 0.001 && z > -2.013, `${mm} mm: ${[y, z]}`);
  }
});

test("a slope of exactly 45° is climbed", () => {
  const walker = standingAmong([floor(), slope(45)]);
  walk(walker, NORTH, 2);
  near(walker.feet.y, 4);
});

test("neither a ramp's end nor a ledge met in a jump launches anyone", () => {
  const ramp = standingAmong([floor(), slope(40, -1, 2)]);
  near(walk(ramp, SPRINT_NORTH, 2).highest, 2 * Math.sin((40 * Math.PI) / 180), 0.08);
  for (let cm = 40; cm < 100; cm += 10) {
    const walker = standingAmong([floor(), box([-5, 0, -30], [5, cm / 100, -0.3])]);
    walk(walker, STILL, 0.1);
    walk(walker, SPRINT_NORTH, 1 / 60, true);
    near(walk(walker, SPRINT_NORTH, 1).highest, JUMP_M, 0.02);
    near(walker.feet.y, cm / 100);
  }
});

test("jumping into a gully or a corner of steep faces gains one jump's height at most", () => {
  for (const [degrees, turn] of [
    [60, 0.5],
    [60, 0.9],
    [70, 1],
    [80, 1.25],
    [85, 1.4],
  ] as const) {
    const faces = [turn, -turn].map((angle) => slope(degrees, 0).rotateY(angle).translateZ(-1));
    const walker = standingAmong([floor(), ...faces]);
    assert.ok(walk(walker, SPRINT_NORTH, 8, true).highest < JUMP_M + 0.02, `${degrees}°, ${turn}`);
  }
});

test("no way of running and jumping climbs a rough cliff", () => {
  for (let seed = 1; seed <= 4; seed++) {
    const random = seeded(seed);
    const face = new PlaneGeometry(40, 12, 60, 12).translate(0, 6, 0);
    const corners = face.getAttribute("position");
    // Ribs that run up the face, so that no part of it is less steep than the whole.
    const ribs = Array.from({ length: 61 }, () => random() * 0.8);
    for (let at = 0; at < corners.count; at++) corners.setZ(at, ribs[at % 61] ?? 0);
    const cliff = new Mesh(face.rotateX(-Math.PI / 6).translate(0, -1, -2));
    const walker = standingAmong([floor(), cliff]);
    for (let turn = 0; turn < 20; turn++) {
      const angle = (random() - 0.5) * 2 - Math.sign(walker.feet.x) * 0.3;
      const { highest } = walk(walker, [6 * Math.sin(angle), 0, -6 * Math.cos(angle)], 0.5, true);
      assert.ok(highest < JUMP_M + 0.02, `seed ${seed}: ${highest}`);
    }
  }
});

test("crouching gets under 1.25 m and not 1.15 m, and one stands up only with room", () => {
  const under = (clearance: number) => {
    const walker = standingAmong([floor(), box([-5, clearance, -4], [5, 3, -1])]);
    walk(walker, NORTH, 1);
    assert.ok(walker.feet.z > -1);
    walk(walker, NORTH, 1, false, CROUCH);
    return walker;
  };
  assert.ok(under(1.15).feet.z > -1);
  const walker = under(1.25);
  near(walker.feet.z, -2.2);
  walker.flying = true;
  assert.ok(walk(walker, STILL, 1, true).highest < 0.06);
  assert.equal(walker.stance, "crouch");
  walker.flying = false;
  walk(walker, NORTH, 2);
  assert.equal(walker.stance, "stand");
});

function inFlight(walker: Walker): Walker {
  walker.flying = true;
  return walker;
}

test("flight is 10 m/s along the view or straight up, hovers, and ends in a fall", () => {
  const walker = inFlight(standingAmong([floor()]));
  walk(walker, STILL, 1, true);
  walk(walker, STILL, 1);
  near(walker.feet.y, 10);
  walk(walker, SPRINT_NORTH, 1, false, { pitch: -Math.PI / 6 });
  near(walker.feet.y, 5);
  near(walker.feet.z, -10 * Math.cos(Math.PI / 6));
  walker.flying = false;
  walk(walker, STILL, 1);
  assert.deepEqual([walker.stance, walker.grounded], ["stand", true]);
});

test("flying every way among thin walls never leads out of a closed room", () => {
  const random = seeded(3);
  const walker = inFlight(standingAmong([box([-3, 0, -3], [3, 4, 3]), slope(30), slope(130, 2)]));
  for (let turn = 0; turn < 200; turn++) {
    const more = { yaw: random() * 7, pitch: random() * 3 - 1.5, crouch: random() < 0.2 };
    walk(walker, NORTH, 0.4, random() < 0.2, more);
    const { x, y, z } = walker.feet;
    assert.ok(Math.max(Math.abs(x), Math.abs(z)) < 2.71 && y > -0.01 && y < 2.6, `${[x, y, z]}`);
  }
});

test("nobody falls while a solid model nearby is loading", () => {
  const walker = standingAmong([floor()], [0, 5, 0]);
  walker.solids.ready = false;
  walk(walker, NORTH, 1);
  assert.deepEqual(walker.feet.toArray(), [0, 5, 0]);
  walker.solids.ready = true;
  walk(walker, STILL, 1);
  near(walker.feet.y, 0);
});

/** On a chair at the origin that faces north, having come from the east while walking. */
function seated(...more: Mesh[]): Walker {
  const walker = standingAmong([box([-0.3, 0, -0.3], [0.3, 0.45, 0.3]), ...more], [1, 0, 0]);
  walker.sitOn({ name: "", position: new Vector3(0, 0.45, 0), yaw: 0 });
  walk(walker, [-3, 0, 0], 0.2);
  assert.deepEqual([walker.stance, ...walker.feet, walker.heading], ["sit", 0, 0.45, 0, 0]);
  walk(walker, STILL, 0.2);
  return walker;
}

test("one gets up in front of a seat, unless a table, a wall or a drop is there", () => {
  const exitAmong = (...parts: Mesh[]) => {
    const walker = seated(...parts);
    walk(walker, NORTH, 1 / 60);
    walk(walker, STILL, 0.5);
    assert.deepEqual([walker.stance, walker.grounded], ["stand", true]);
    return walker.feet.toArray().map((metres) => Math.round(metres * 100) / 100 + 0);
  };
  assert.deepEqual(exitAmong(floor()), [0, 0, -0.7]);
  assert.deepEqual(exitAmong(floor(), box([-1, 0.7, -2], [1, 0.75, -0.5])), [1, 0, 0]);
  assert.deepEqual(exitAmong(floor(), box([-5, 0, -0.36], [5, 3, -0.35])), [1, 0, 0]);
  assert.deepEqual(exitAmong(box([-5, -1, -0.4], [5, 0, 5])), [1, 0, 0]);
});

test("being placed by the host ends sitting", () => {
  const walker = seated(floor());
  walker.place(new Vector3(5, 0, 5));
  walk(walker, STILL, 0.1);
  assert.deepEqual([walker.stance, walker.feet.x], ["stand", 5]);
});
