import assert from "node:assert/strict";
import { test } from "node:test";
import { Euler, Mesh, PlaneGeometry, Quaternion } from "three";
import type { Link } from "../src/link/link";
import type { Json } from "../src/wire/json";
import { decodeMessage, type FollowerMessage } from "../src/wire/messages";
import { packPose, unpackRotation, type Vec3 } from "../src/wire/poses";
import { plainMeaning } from "../src/world/meaning/meaning";
import { World } from "../src/world/world";

const SCENE = "mxc://x/flat";
const at = (position: Vec3) => packPose(position, [0, 0, 0, 1]);
const card = (spec: Json, lease = 0) => ({ id: "c", spec, owner: "@me:x", lease });

/** A world on a flat floor, in first person, with the test as its host. */
function entered(create: Json[] = []) {
  const keys = { forward: 0, right: 0, sprint: false, jump: false, crouch: false };
  const seen = { nowMs: 0, messages: [] as FollowerMessage[], frames: [] as string[] };
  const link: Pick<Link, "send" | "sendFrame"> = {
    send: (message) => seen.messages.push(message),
    sendFrame: (_, isLast) => seen.frames.push(isLast ? "reliable" : "lossy"),
  };
  const world = new World({
    clock: () => seen.nowMs,
    link: () => link as Link,
    loadedScene: () => SCENE,
    takeIntent: () => keys,
    notify: () => {},
  });
  const say = (json: Json) => {
    const message = decodeMessage(new TextEncoder().encode(JSON.stringify({ tick: 0, ...json })));
    if (message.type !== "bye") world.message(message);
  };
  const welcome = (scene = SCENE) => {
    say({ type: "welcome", version: 1, epoch: 1, entity: 1 });
    say({ type: "place", warp: 1, pose: at([0, 0, 0]), scene });
    say({ type: "view", create, complete: true });
  };
  const run = (seconds: number, hertz = 20) => {
    for (let done = 0; done < seconds * hertz; done++) {
      seen.nowMs += 1000 / hertz;
      world.advance(seen.nowMs);
      world.sendPoses();
    }
  };
  world.solids.setScene(plainMeaning(new Mesh(new PlaneGeometry(99, 99).rotateX(-Math.PI / 2))));
  world.player.thirdPerson = false;
  welcome();
  return { world, keys, seen, say, welcome, run };
}

test("walking is as fast at 2 frames a second as at 144, and no faster diagonally", () => {
  for (const hertz of [2, 144]) {
    const { world, keys, run } = entered();
    Object.assign(keys, { forward: 1, right: 1 });
    run(4, hertz);
    assert.ok(Math.abs(world.player.walker.feet.length() - 12) < 0.06, `at ${hertz} Hz`);
  }
});

test("a movement ends with one reliable frame, and then nothing is sent", () => {
  const { keys, seen, run } = entered();
  keys.forward = 1;
  run(0.1);
  keys.forward = 0;
  run(2);
  assert.deepEqual(seen.frames, ["lossy", "lossy", "reliable"]);
});

test("nobody moves until the host's scene is loaded", () => {
  const { world, keys, seen, welcome, run } = entered();
  welcome("mxc://x/other");
  keys.forward = 1;
  run(1);
  assert.deepEqual([world.player.walker.feet.length(), seen.frames], [0, []]);
});

test("solid cards stop a walk, and others do not", () => {
  for (const [body, solid, z] of [
    ["static", true, -1.7],
    ["kinematic", true, -1.7],
    ["dynamic", true, -1.7],
    ["dynamic", false, -6],
  ] as const) {
    const wall = { entity: 2, pose: at([0, 1, -3]), card: { ...card({ body, scale: 2 }), solid } };
    const { world, keys, run } = entered([wall]);
    keys.forward = 1;
    run(2);
    assert.ok(Math.abs(world.player.walker.feet.z - z) < 0.06, body);
  }
});

test("only unanswered commands go to the next host, under the same IDs", () => {
  const { world, seen, say, welcome } = entered();
  world.hand.setDown();
  world.hand.throw();
  const [, second] = seen.messages.splice(0);
  say({ type: "view", answers: [{ id: 1 }] });
  welcome();
  assert.deepEqual(seen.messages, [second]);
});

test("a card that is let go before its grab is answered is released on the answer", () => {
  const spec = { body: "dynamic" };
  const { world, seen, say, run } = entered([
    { entity: 2, pose: at([0, 1.3, -2]), card: card(spec) },
  ]);
  run(0.1);
  world.hand.grab();
  world.hand.drop();
  say({ type: "view", answers: [{ id: 1, lease: 5 }] });
  assert.deepEqual(seen.messages, [
    { type: "grab", card: "c", id: 1 },
    { type: "release", card: "c", lease: 5, velocity: [0, 0, 0], id: 2 },
  ]);
});

test("answers settle their own commands, in whatever order they come", () => {
  const { world, seen, say, welcome } = entered();
  for (let made = 0; made < 3; made++) world.hand.setDown();
  const [, second] = seen.messages.splice(0);
  say({ type: "view", answers: [{ id: 3 }] });
  say({ type: "view", answers: [{ id: 1 }] });
  welcome();
  assert.deepEqual(seen.messages, [second]);
});

test("a command made between hosts goes to the next one, but not into another room", () => {
  const { world, seen, welcome } = entered();
  world.ended();
  world.hand.throw();
  assert.equal(seen.messages.length, 0);
  welcome();
  assert.equal(seen.messages.splice(0).length, 1);
  world.ended();
  world.changeRoom();
  welcome();
  assert.deepEqual(seen.messages, []);
});

test("the old view stays, out of the hand's reach, until the next one is whole", () => {
  const cube = { entity: 2, pose: at([0, 1.3, -2]), card: card({ body: "dynamic" }) };
  const { world, say, run } = entered([cube]);
  const shown = () => {
    run(0.1);
    return [world.live, [...world.replica.things.keys()], world.hand.aimed?.entity];
  };
  assert.deepEqual(shown(), [true, [2], 2]);
  world.ended();
  say({ type: "welcome", version: 1, epoch: 2, entity: 2 });
  say({ type: "place", warp: 1, pose: at([0, 0, 0]), scene: SCENE });
  say({ type: "view", create: [{ ...cube, entity: 7 }] });
  assert.deepEqual(shown(), [true, [2], undefined]);
  say({ type: "view", complete: true });
  world.dropOldView();
  assert.deepEqual(shown(), [true, [7], 7]);
  world.ended();
  world.dropOldView();
  assert.deepEqual(shown(), [false, [], undefined]);
});

test("one walks on through a change of host, and is moved only by a host that disagrees", () => {
  const { world, keys, say, run } = entered();
  keys.forward = 1;
  run(1);
  world.ended();
  const hello = world.hello();
  assert.ok(hello.type === "hello");
  run(1);
  say({ type: "welcome", version: 1, epoch: 2, entity: 1 });
  say({ type: "place", warp: 1, pose: hello.pose, scene: hello.scene });
  assert.ok(Math.abs(world.player.walker.feet.z + 6) < 0.06);
  say({ type: "place", warp: 2, pose: hello.pose, scene: hello.scene });
  assert.ok(Math.abs(world.player.walker.feet.z + 3) < 0.06);
});

test("a stance is sent when it changes, and again to each new host", () => {
  const { keys, seen, welcome, run } = entered();
  const crouch = { type: "stance", stance: "crouch" };
  keys.crouch = true;
  run(1);
  welcome();
  run(1);
  keys.crouch = false;
  run(1);
  assert.deepEqual(seen.messages, [crouch, crouch, { type: "stance", stance: "stand" }]);
});

test("one flies only while the host allows it", () => {
  const { world, keys, say, run } = entered();
  const afterToggling = () => {
    world.toggleFlying();
    run(0.5);
    return world.player.stance;
  };
  assert.equal(afterToggling(), "stand");
  say({ type: "view", fly: true });
  keys.jump = true;
  assert.equal(afterToggling(), "fly");
  keys.jump = false;
  say({ type: "view", fly: false });
  run(2);
  assert.deepEqual([world.player.stance, world.player.walker.grounded], ["stand", true]);
});

test("the pose carries the body's heading, and the gaze's pitch and turn", () => {
  const { world, keys, run } = entered();
  world.player.thirdPerson = true;
  keys.right = 1;
  run(1);
  world.player.look(1, 0.65);
  const rotation = new Quaternion(...unpackRotation(world.player.pose[3]));
  const { x, y, z } = new Euler().setFromQuaternion(rotation, "YXZ");
  assert.deepEqual(
    [x, y, z].map((angle) => angle.toFixed(2)),
    ["0.50", "-1.57", "0.57"],
  );
});

test("the eyes rise smoothly over a stair", () => {
  const stair = { ...card({ body: "static", scale: [9, 0.7, 9] }), solid: true };
  const { world, keys, run } = entered([{ entity: 2, pose: at([0, 0, -6]), card: stair }]);
  keys.forward = 1;
  const heights = Array.from({ length: 60 }, () => {
    run(1 / 60, 60);
    return world.player.sight(world.player.drawnFeet(1)).origin.y;
  });
  assert.ok(heights.every((y, at) => y - (heights[at - 1] ?? y) < 0.11));
  assert.equal(heights.at(-1)?.toFixed(2), "1.95");
});
