import assert from "node:assert/strict";
import { test } from "node:test";
import { type Mesh, Vector3 } from "three";
import { packPose, type Vec3 } from "../src/wire/poses";
import { formOf } from "../src/world/form";
import type { Thing } from "../src/world/replica";
import { Track } from "../src/world/track";
import { UP } from "../src/world/walking/figures";
import type { Wish } from "../src/world/walking/move";
import { cardOf } from "./cards";
import { box, floor, near, STILL, standingAmong, wishFor } from "./grounds";
import { seeded } from "./random";

/** Someone at `feet` and a solid box, whose pose is refreshed only once in `stepsPerFrame`. */
function besideMover(scale: Vec3, at: Vec3, feet: Vec3, scenery: Mesh[], stepsPerFrame = 1) {
  const card = cardOf({ body: "kinematic", scale }, { solid: true });
  const track = new Track(0, packPose(at, [0, 0, 0, 1]));
  const thing: Thing = { entity: 1, card, form: formOf(card), track, carrier: null };
  const walker = standingAmong(scenery, feet);
  const run = (seconds: number, velocity: Vec3, wish: Partial<Wish> = {}, spin = 0) => {
    let highest = -Infinity;
    for (let step = 0; step < seconds * 60; step++) {
      if (step % stepsPerFrame === 0) {
        track.position.addScaledVector(new Vector3(...velocity), stepsPerFrame / 60);
        const turn = track.rotation.clone().setFromAxisAngle(UP, (spin * stepsPerFrame) / 60);
        track.rotation.premultiply(turn);
        walker.solids.gather([thing], walker.feet);
      }
      walker.step(wishFor(STILL, wish));
      highest = Math.max(highest, walker.feet.y);
    }
    return highest;
  };
  run(0.5, STILL);
  return { walker, track, run };
}

const onDeck = (scenery: Mesh[] = [], stepsPerFrame = 1) =>
  besideMover([4, 0.2, 4], [0, 9.9, 0], [1, 10, 0], [floor(), ...scenery], stepsPerFrame);

test("a platform carries its rider every way, at 60 frames a second and at 2", () => {
  for (const stepsPerFrame of [1, 30]) {
    for (const velocity of [
      [5, 0, -2],
      [0, 4, 0],
      [1, -4, 0],
    ] as Vec3[]) {
      const { walker, track, run } = onDeck([], stepsPerFrame);
      run(2, velocity);
      near(
        walker.feet
          .clone()
          .sub(track.position)
          .distanceTo(new Vector3(1, 0.1, 0)),
        0,
      );
      assert.ok(walker.grounded);
    }
  }
});

test("a turntable carries its rider round, and turns them", () => {
  const { walker, run } = onDeck();
  run(1, STILL, {}, Math.PI / 2);
  near(walker.feet.distanceTo(new Vector3(0, 10, -1)), 0);
  near(walker.heading, Math.PI / 2);
});

test("jumps on a moving lift come down on the same spot", () => {
  for (const stepsPerFrame of [1, 15]) {
    const { walker, track, run } = onDeck([], stepsPerFrame);
    run(2, [4, 3, 0], { jump: true });
    run(1, [4, 3, 0]);
    near(
      walker.feet
        .clone()
        .sub(track.position)
        .distanceTo(new Vector3(1, 0.1, 0)),
      0,
    );
  }
});

test("walking off a rising platform keeps none of its speed", () => {
  const { walker, run } = onDeck();
  while (walker.grounded) run(1 / 60, [5, 5, 0], { forward: 1 });
  const { x, y } = walker.feet;
  assert.ok(run(3, [5, 5, 0]) <= y);
  near(walker.feet.x, x);
  near(walker.feet.y, 0);
});

test("a platform carries nobody through a wall, a ceiling or a floor", () => {
  for (const stepsPerFrame of [1, 30]) {
    const walled = onDeck([box([3, 10.1, -9], [3.01, 14, 9])], stepsPerFrame);
    walled.run(4, [4, 0, 0]);
    near(walled.walker.feet.x, 2.7, 0.02);

    const roofed = onDeck([box([-9, 13, -9], [9, 13.01, 9])], stepsPerFrame);
    assert.ok(roofed.run(4, [0, 2, 0]) < 11.7, `${stepsPerFrame} steps a frame`);

    const sunk = onDeck([], stepsPerFrame);
    sunk.run(4, [0, -4, 0]);
    near(sunk.walker.feet.y, 0);
  }
});

test("a moving wall pushes people along, and not up or through another wall", () => {
  for (const stepsPerFrame of [1, 3, 6]) {
    const wall = box([3, 0, -9], [3.001, 4, 9]);
    const { walker, run } = besideMover(
      [1, 3, 9],
      [-1, 1.5, 0],
      STILL,
      [floor(), wall],
      stepsPerFrame,
    );
    run(1, [2, 0, 0]);
    near(walker.feet.x, 1.8);
    assert.ok(run(3, [2, 0, 0]) < 0.01);
    assert.ok(walker.feet.x < 3, `${walker.feet.x} at ${stepsPerFrame} steps a frame`);
  }
});

test("someone inside a new solid card can walk out of it", () => {
  const { walker, run } = besideMover([1, 1, 1], [0, 0.5, 0], STILL, [floor()]);
  run(1, STILL, { forward: 1, yaw: 0 });
  assert.ok(walker.feet.z < -2);
});

test("a platform faster than the host allows leaves its rider behind", () => {
  const { walker, run } = onDeck();
  run(3, [30, 0, 0]);
  assert.ok(walker.feet.x < 1 + 12 + 12 * 1);
  near(walker.feet.y, 0);
});

test("no squeeze, at any speed or angle, sends anyone through a wall, a floor or the air", () => {
  const random = seeded(1);
  for (let round = 0; round < 40; round++) {
    const wall = box([1, 0, -50], [1.001, 9, 50]);
    const [height, stepsPerFrame] = [0.5 + 2 * random(), Math.ceil(random() * 6)];
    const { walker, track, run } = besideMover(
      [1, height, 3],
      [-2, height / 2, 0],
      STILL,
      [floor(), wall],
      stepsPerFrame,
    );
    track.rotation.setFromAxisAngle(UP, random() - 0.5);
    const speed = 4 + 6 * random();
    const highest = run(4 / speed, [speed, 0, 0], {
      forward: Math.round(random()),
      yaw: random() * 7,
    });
    const { x, y } = walker.feet;
    assert.ok(x < 1 && y > -0.01 && highest < 0.01, `round ${round}: ${[x, y, highest]}`);
  }
});
