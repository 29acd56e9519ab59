import assert from "node:assert/strict";
import { test } from "node:test";
import { type OwnStep, walkingHook } from "../src/world/walking/hook";
import { box, floor, NORTH, near, STILL, standingAmong, walk } from "./grounds";

const BUILT_IN = ["wait", "sit", "ride", "fly", "steer", "jump", "fall", "collide"];

function hooked(height = 0) {
  const walker = standingAmong([floor(), box([5, 0, -9], [5.01, 3, 9])], [0, height, 0]);
  const problems: string[] = [];
  return { walker, problems, me: walkingHook(walker, (problem) => problems.push(problem)) };
}

test("a user's step moves the body, as far as walls allow, until it is removed", () => {
  const { walker, me } = hooked();
  me.add_step("wind", (move) => {
    move.position[0] += 2 * move.seconds;
  });
  assert.deepEqual(me.steps.slice(-2), ["wind", "collide"]);
  walk(walker, STILL, 1);
  near(walker.feet.x, 2);
  walk(walker, STILL, 3);
  near(walker.feet.x, 4.7);
  me.remove_step("wind");
  assert.deepEqual(me.steps, BUILT_IN);
});

test("a step can end the pipeline, or come last", () => {
  const { walker, me } = hooked();
  me.add_step("turn", (move) => Object.assign(move, { yaw: 1 }), { before: null });
  me.add_step("freeze", (move) => move.end(), { before: "steer" });
  walk(walker, NORTH, 1);
  assert.deepEqual([walker.feet.z, walker.heading], [0, 0]);
  me.remove_step("freeze");
  walk(walker, NORTH, 1);
  near(walker.feet.z, -3);
  near(walker.heading, 1);
});

test("a fall that a step has slowed gathers no speed", () => {
  const { walker, me } = hooked(50);
  me.add_step("parachute", ({ position, start, seconds }) => {
    position[1] = Math.max(position[1], start[1] - seconds);
  });
  walk(walker, STILL, 5);
  near(walker.feet.y, 45, 0.1);
  me.remove_step("parachute");
  walk(walker, STILL, 0.1);
  assert.ok(walker.feet.y > 44.5);
});

test("a step that fails is named and removed, and the walk goes on unharmed", () => {
  const proposing =
    (changes: object): OwnStep =>
    (move) => {
      Object.assign(move, changes).end();
    };
  const failures: OwnStep[] = [
    (move) => {
      move.position[0] = 1;
      throw new Error("oops");
    },
    proposing({ position: [Number.NaN, 0, 0] }),
    proposing({ position: [1, 0, 0], yaw: Infinity }),
    proposing({ position: [1e308, 0, 0] }),
    proposing({ position: [1, 0] }),
    proposing({ position: ["1", 0, 0] }),
    proposing({ position: null }),
  ];
  for (const failure of failures) {
    const { walker, me, problems } = hooked();
    me.add_step("mine", failure);
    walk(walker, NORTH, 1);
    near(walker.feet.distanceTo({ x: 0, y: 0, z: -3 }), 0);
    assert.deepEqual([me.steps, problems.length], [BUILT_IN, 1]);
    assert.match(problems[0] ?? "", /^the walking step "mine" was removed: \w/);
  }
});

test("no step outruns the host's speed check", () => {
  for (const before of ["collide", null]) {
    const { walker, me } = hooked();
    const rocket: OwnStep = (move) => {
      move.position = [move.start[0] - 99, move.start[1] + 99, 0];
    };
    me.add_step("rocket", rocket, { before });
    walk(walker, STILL, 10);
    for (const metres of [-walker.feet.x, walker.feet.y]) assert.ok(metres > 110 && metres < 132);
  }
});

test("wrong calls of the hook say what to do", () => {
  const { me } = hooked();
  const idle = () => {};
  assert.throws(() => me.add_step("jump", idle), /already/);
  assert.throws(() => me.add_step("mine", async () => {}), /not async/);
  assert.throws(() => me.add_step("mine", idle, { before: "swim" }), /There are: wait, sit/);
  assert.throws(() => me.remove_step("collide"), /Yours are: none/);
  for (let count = 0; count < 32; count++) me.add_step(`${count}`, idle);
  assert.throws(() => me.add_step("more", idle), /Remove one/);
});
