import assert from "node:assert/strict";
import { test } from "node:test";
import { BoxGeometry, Group, Mesh, PlaneGeometry } from "three";
import { decodeMessage } from "../src/wire/messages";
import { packPose } from "../src/wire/poses";
import { plainMeaning } from "../src/world/meaning/meaning";
import { World } from "../src/world/world";

const SCENE = "mxc://x/scene";
const STEPS = 240;

/** The feet before each step of one walk, over a kerb and along a wall, with jumps. */
function pathAt(frameMs: (frame: number) => number): number[][] {
  const path: number[][] = [];
  let nowMs = 0;
  const world: World = new World({
    clock: () => nowMs,
    link: () => null,
    loadedScene: () => SCENE,
    notify: () => {},
    takeIntent: () => {
      const step = path.push(world.player.walker.feet.toArray());
      const [sprint, jump] = [step > 150, step % 100 === 0];
      return { forward: 1, right: step > 60 ? 1 : 0, sprint, jump, crouch: false };
    },
  });
  const shapes = [
    new PlaneGeometry(99, 99).rotateX(-Math.PI / 2),
    new BoxGeometry(99, 0.5, 1).translate(0, 0, -2),
    new BoxGeometry(99, 9, 1).translate(0, 0, -7),
  ];
  world.solids.setScene(plainMeaning(new Group().add(...shapes.map((shape) => new Mesh(shape)))));
  for (const json of [
    { type: "welcome", version: 1, epoch: 1, entity: 1 },
    { type: "place", warp: 1, pose: packPose([0, 0, 0], [0, 0, 0, 1]), scene: SCENE },
    { type: "view", complete: true },
  ]) {
    const message = decodeMessage(new TextEncoder().encode(JSON.stringify({ tick: 0, ...json })));
    if (message.type !== "bye") world.message(message);
  }
  for (let frame = 0; path.length < STEPS; frame++) {
    nowMs += frameMs(frame);
    world.advance(nowMs);
  }
  assert.ok(Math.abs(path.length - nowMs * 0.06) <= 1, `${path.length} steps in ${nowMs} ms`);
  return path.slice(0, STEPS);
}

test("the same keys walk the very same path at any frame rate, steady or not", () => {
  const path = pathAt(() => 1000 / 144);
  const [x = 0, , z = 0] = path.at(-1) ?? [];
  assert.ok(x > 5 && Math.abs(z + 6.2) < 0.05, `it ends at the wall, not at ${x}, ${z}`);
  assert.ok(path.some(([, y = 0]) => y > 0.9));
  for (const frameMs of [() => 1000 / 30, () => 400, (frame: number) => 1 + ((frame * 37) % 90)]) {
    assert.deepEqual(pathAt(frameMs), path);
  }
});
