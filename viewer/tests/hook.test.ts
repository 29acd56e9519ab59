import assert from "node:assert/strict";
import { test } from "node:test";
import { type OwnStep, walkingHook } from "../src/world/walking/hook";
import { box, floor, NORTH, near, STILL, standingAmong, walk } from "./grounds";

const BUILT_IN = ["wait", "sit", "ride", "fly", "steer", "jump", "fall", "collide"];

function hooked() {
  const walker = standingAmong([floor(), box([5, 0, -9], [5.01, 3, 9])]);
  const problems: string[] = [];
  return { walker, problems, hook: walkingHook(walker, (problem) => problems.push(problem)) };
}

test("a user's step moves the body, as far as walls allow, until it is removed", () => {
  const { walker, hook } = hooked();
  hook.add("wind", ({ position: [x, y, z], seconds }) => ({ position: [x + 2 * seconds, y, z] }));
  assert.deepEqual(hook.steps().slice(-2), ["wind", "collide"]);
  walk(walker, STILL, 1);
  near(walker.feet.x, 2);
  walk(walker, STILL, 3);
  near(walker.feet.x, 4.7);
  hook.remove("wind");
  assert.deepEqual(hook.steps(), BUILT_IN);
});

test("a step that is done skips the rest, and one can make a springboard", () => {
  const { walker, hook } = hooked();
  hook.add("freeze", () => ({ done: true }), { before: "steer" });
  walk(walker, NORTH, 1);
  near(walker.feet.z, 0);
  hook.remove("freeze");
  hook.add("spring", ({ grounded }) => (grounded ? { rise_speed: 9 } : undefined));
  near(walk(walker, STILL, 2).highest, 9 ** 2 / (2 * 15), 0.02);
});

test("a step that fails is named and removed, and the walk goes on unharmed", () => {
  const failures: OwnStep[] = [
    (proposal) => {
      proposal.position[0] = Number.NaN;
      throw new Error("oops");
    },
    () => ({ position: [Number.NaN, 0, 0] }),
    () => ({ position: [1, 0, 0], heading: Infinity }),
    () => ({ position: [1e308, 0, 0] }),
    () => ({ position: [1, 0] }),
    () => ({ position: ["1", 0, 0] }),
    () => ({ rise_speed: null }),
    () => [1, 0, 0],
    async () => ({}),
  ];
  for (const failure of failures) {
    const { walker, hook, problems } = hooked();
    hook.add("mine", failure);
    walk(walker, NORTH, 1);
    near(walker.feet.distanceTo({ x: 0, y: 0, z: -3 }), 0);
    assert.deepEqual([hook.steps(), problems.length], [BUILT_IN, 1]);
    assert.match(problems[0] ?? "", /^the walking step "mine" was removed: \w/);
  }
});

test("no step outruns the host's speed check", () => {
  for (const done of [true, false]) {
    const { walker, hook } = hooked();
    hook.add("rocket", ({ start: [x, y, z] }) => ({ position: [x - 99, y + 99, z], done }));
    walk(walker, STILL, 10);
    for (const metres of [-walker.feet.x, walker.feet.y]) assert.ok(metres > 110 && metres < 132);
  }
});

test("wrong calls of the hook say what to do", () => {
  const { hook } = hooked();
  assert.throws(() => hook.add("jump", () => {}), /already/);
  assert.throws(() => hook.add("mine", () => {}, { before: "swim" }), /Name one of wait, sit/);
  assert.throws(() => hook.remove("collide"), /built in/);
  for (let count = 0; count < 32; count++) hook.add(`${count}`, () => {});
  assert.throws(() => hook.add("more", () => {}), /Remove one/);
});
