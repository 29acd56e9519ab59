import assert from "node:assert/strict";
import { test } from "node:test";
import { Mesh, PlaneGeometry, Vector3 } from "three";
import type { Link } from "../src/link/link";
import type { Json } from "../src/wire/json";
import { decodeMessage, type FollowerMessage } from "../src/wire/messages";
import { packPose, type Vec3 } from "../src/wire/poses";
import { plainMeaning } from "../src/world/meaning/meaning";
import { World } from "../src/world/world";

const SCENE = "mxc://x/flat";
const MINE = { card: "car", at: [-1, 0.5, 0] };
const THEIRS = { card: "car", at: [1, 0.5, 0] };
const at = (place: Vec3, yaw = 0) => packPose(place, [0, Math.sin(yaw / 2), 0, Math.cos(yaw / 2)]);
const steer = (forward: number, right: number) => ({ type: "steer", forward, right });

/** Seated in a car beside someone else, with the test as the host. */
function driving() {
  const keys = { forward: 0, right: 0, sprint: false, jump: false, crouch: false };
  const seen = { nowMs: 0, messages: [] as FollowerMessage[], frames: 0 };
  const link: Pick<Link, "send" | "sendFrame"> = {
    send: (message) => message.type !== "stance" && seen.messages.push(message),
    sendFrame: () => seen.frames++,
  };
  const world = new World({
    clock: () => seen.nowMs,
    link: () => link as Link,
    loadedScene: () => SCENE,
    takeIntent: () => keys,
    notify: () => {},
  });
  const tick = () => Math.round(seen.nowMs * 0.06);
  const say = (json: Json) => {
    const bytes = new TextEncoder().encode(JSON.stringify({ tick: tick(), ...json }));
    const message = decodeMessage(bytes);
    if (message.type !== "bye") world.message(message);
  };
  const welcome = () => {
    world.hello();
    say({ type: "welcome", version: 1, epoch: 1, entity: 1 });
    say({ type: "place", warp: 1, pose: world.player.pose, scene: SCENE });
    const card = { id: "car", spec: { body: "kinematic" }, owner: "@a:x" };
    const create = [
      { entity: 2, pose: at([0, 0, -4]), card },
      { entity: 3, pose: at([1, 0.5, -4]), person: "v", stance: "sit", seat: THEIRS },
    ];
    say({ type: "view", arrived: [{ visit: "v", user_id: "@b:x" }], create, complete: true });
  };
  const pass = (ms: number) => {
    seen.nowMs += ms;
    world.advance(seen.nowMs);
  };
  /** Returns what was sent meanwhile. */
  const run = (seconds: number) => {
    for (let done = 0; done < seconds * 20; done++) {
      pass(50);
      world.sendPoses();
    }
    return seen.messages.splice(0);
  };
  world.solids.setScene(plainMeaning(new Mesh(new PlaneGeometry(99, 99).rotateX(-Math.PI / 2))));
  welcome();
  say({ type: "seated", seat: MINE });
  run(0.1);
  return { world, keys, seen, tick, say, welcome, pass, run };
}

test("in every frame both sitters are fixed to the card as drawn, and the view turns with it", () => {
  const { world, seen, tick, pass } = driving();
  const { player, replica } = world;
  player.look(0.5, 0);
  for (let frame = 1; frame <= 140; frame++) {
    if (frame % 7 === 0) {
      const pose = at([frame / 10, 0, -4], frame / 100);
      world.frame({ warp: 0, epoch: 1, tick: tick(), records: [{ entity: 2, pose }] });
    }
    pass(50 / 7);
    const car = replica.thing("car")?.track;
    const local = (point = new Vector3()) =>
      car && point.clone().sub(car.position).applyQuaternion(car.rotation.clone().invert());
    const places = [
      [player.drawnFeet(world.stepShare(seen.nowMs)), MINE],
      [replica.people.get("v")?.track?.position, THEIRS],
    ] as const;
    for (const [drawn, seat] of places) {
      assert.ok((local(drawn)?.distanceTo(new Vector3(...seat.at)) ?? 1) < 1e-6);
    }
  }
  assert.ok(player.walker.feet.x > 10 && player.walker.heading > 1);
  assert.ok(Math.abs(player.yaw - player.walker.heading + 0.5) < 1e-6);
});

test("keys are sent as they change, a tap counts, and they do not walk", () => {
  const { world, keys, pass, run } = driving();
  Object.assign(keys, { forward: 1, right: -1 });
  assert.deepEqual(run(1), [steer(1, -1)]);
  Object.assign(keys, { forward: 0, right: 0 });
  assert.deepEqual(run(1), [steer(0, 0)]);
  keys.right = 1;
  pass(20);
  keys.right = 0;
  assert.deepEqual(run(1), [steer(0, 1), steer(0, 0)]);
  assert.deepEqual(world.player.walker.feet.toArray(), [-1, 0.5, -4]);
});

test("a passenger is not taken for the driver", () => {
  const { world, say, run } = driving();
  assert.ok(world.ride.isDrivenBy("me"));
  const card = { id: "car", spec: { body: "kinematic", sitters: ["v", "me"] }, owner: "@a:x" };
  say({ type: "view", update: [{ entity: 2, pose: at([0, 0, -4]), card }] });
  run(0.1);
  assert.deepEqual([world.ride.isDrivenBy("v"), world.ride.isDrivenBy("me")], [true, false]);
});

test("jumping asks once to get up, and the host says where", () => {
  const { world, keys, say, run } = driving();
  keys.jump = true;
  assert.deepEqual(run(1), [{ type: "unseat" }]);
  keys.jump = false;
  assert.equal(world.player.stance, "sit");
  say({ type: "seated" });
  say({ type: "place", warp: 2, pose: at([-2, 0, -4]), scene: SCENE });
  keys.forward = 1;
  assert.deepEqual(run(1), []);
  assert.equal(world.player.stance, "stand");
  assert.ok(world.player.walker.feet.distanceTo(new Vector3(-2, 0, -7)) < 0.1);
});

test("a new host that seats one again is sent the keys, and one that does not lets one go", () => {
  const { world, keys, seen, say, welcome, run } = driving();
  keys.forward = 1;
  run(0.1);
  world.ended();
  run(5);
  welcome();
  seen.frames = 0;
  assert.deepEqual([run(1), seen.frames, world.player.stance], [[], 0, "sit"]);
  say({ type: "seated", seat: MINE });
  assert.deepEqual([run(5), world.player.stance], [[steer(1, 0)], "sit"]);
  welcome();
  run(3.2);
  assert.equal(world.player.stance, "stand");
});

test("with no host, one gets up at once", () => {
  const { world, run } = driving();
  world.ended();
  world.player.walker.getUp();
  assert.deepEqual([run(0.1), world.player.stance], [[], "stand"]);
});
