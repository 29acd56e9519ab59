import assert from "node:assert/strict";
import { test } from "node:test";
import {
  Box3,
  BoxGeometry,
  Line3,
  Matrix4,
  Mesh,
  PlaneGeometry,
  Quaternion,
  TorusGeometry,
  Vector3,
} from "three";
import { MeshBVH } from "three-mesh-bvh";
import type { Card, FollowerMessage, View } from "../src/wire/messages";
import { type Pose, packPose, type Vec3 } from "../src/wire/poses";
import { Commands } from "../src/world/commands";
import { Hand } from "../src/world/hand";
import { plainMeaning } from "../src/world/meaning/meaning";
import { Player } from "../src/world/player";
import { Replica, type Thing } from "../src/world/replica";
import { type ModelState, Solids } from "../src/world/solids";
import { cardOf } from "./cards";
import { seeded } from "./random";

const DOWN = new Vector3(0, -1, 0);
const MODEL = { type: "3d", dataLocation: "mxc://x/model" };
const at = (position: Vec3, yaw = 0) =>
  packPose(position, [0, Math.sin(yaw / 2), 0, Math.cos(yaw / 2)]);
const ready = (tree: MeshBVH | null): ModelState => ({
  phase: "ready",
  model: { tree, bounds: new Box3(new Vector3(-1, 0, -1), new Vector3(1, 2, 1)) },
});

function assertNear(actual: Vector3 | null | undefined, expected: Vec3, within = 0.01): void {
  assert.ok(actual && actual.distanceTo(new Vector3(...expected)) < within, `${actual?.toArray()}`);
}

/** The cards, numbered from 0, on a floor, around someone at the origin who looks along -Z. */
function among(...cards: [Card, Pose][]) {
  const [replica, solids, sent] = [new Replica(0, 0), new Solids(), [] as FollowerMessage[]];
  const floor = plainMeaning(new Mesh(new PlaneGeometry(99, 99).rotateX(-Math.PI / 2)));
  const player = Object.assign(new Player(solids), { thirdPerson: false, pitch: 0 });
  const commands = new Commands((message) => sent.push(message));
  const hand = new Hand(player, solids, commands, () => {});
  const model = { state: { phase: "loading" } as ModelState };
  solids.setScene(floor);
  solids.models = { want: () => model.state };
  let nowMs = 0;
  const pass = (ms = 1000) => {
    nowMs += ms;
    replica.interpolate(nowMs);
    solids.gather(replica.things.values(), player.walker.feet, nowMs);
    hand.aim(replica);
  };
  const tell = (news: Partial<View>, ms?: number) => {
    const none = { departed: [], arrived: [], delete: [], create: [], update: [], answers: [] };
    const tick = Math.round(nowMs * 0.06);
    replica.applyView({ type: "view", tick, complete: true, fly: null, ...none, ...news }, nowMs);
    pass(ms);
  };
  const update = (entity: number, pose: Pose, card: Card | null = null, ms?: number) =>
    tell({ update: [{ entity, pose, card, stance: null }] }, ms);
  const thing = (entity: number) => replica.things.get(entity) as Thing;
  const grab = () => {
    const { entity, card, track } = hand.aimed as Thing;
    hand.grab();
    update(entity, packPose(track.position.toArray(), track.rotation.toArray()), {
      ...card,
      lease: 1,
    });
    commands.settle({ id: 1, error: null, lease: 1 });
  };
  const top = (x: number, z: number) => {
    const hit = solids.cast(new Vector3(x, 9, z), DOWN, 10);
    return hit && Number((9 - hit.distance).toFixed(2)) + 0;
  };
  tell({
    create: cards.map(([card, pose], entity) => ({
      entity,
      pose,
      card,
      person: null,
      stance: null,
    })),
  });
  return { solids, floor, player, hand, model, sent, pass, tell, update, thing, grab, top };
}

test("a turned, stretched and sheared model is solid as its triangles would be in place", () => {
  const random = seeded(4);
  const point = (size: number) =>
    new Vector3(random(), random(), random()).subScalar(0.5).multiplyScalar(size);
  let touches = 0;
  for (let round = 0; round < 20; round++) {
    const [scale, dataScale] = [point(2).addScalar(1.3), point(2).addScalar(1.3)];
    const spec = { ...MODEL, dataScale: dataScale.toArray(), dataRotation: point(6).toArray() };
    const card = cardOf(spec, { solid: true, scale: scale.toArray() });
    const { solids, model, pass, thing } = among([card, at([1, 9, 2], 6 * random())]);
    const ring = new TorusGeometry(1, 0.4, 6, 8);
    model.state = ready(new MeshBVH(ring.clone()));
    pass();
    const { track, form } = thing(0);
    ring.applyMatrix4(form.model?.matrix ?? new Matrix4());
    ring.applyMatrix4(new Matrix4().compose(track.position, track.rotation, scale));
    const baked = new Solids();
    baked.setScene(plainMeaning(new Mesh(ring)));
    for (let probe = 0; probe < 30; probe++) {
      const [origin, way] = [point(4).add(track.position), point(1).normalize()];
      const axis = new Line3(origin, origin.clone().add(way));
      const [got, wanted] = [solids, baked].map((each) => {
        const hit = each.cast(origin, way, 2);
        const inside = each.nearestInside(axis, 0.4)?.length() ?? -1;
        return [
          hit?.distance ?? -1,
          ...(hit?.normal ?? way),
          inside,
          each.sweep(origin, way, 2, 0.2),
        ];
      });
      assert.ok(got?.every((value, index) => Math.abs(value - (wanted?.[index] ?? 9)) < 1e-3));
      if (got?.[0] !== -1) touches++;
    }
  }
  assert.ok(touches > 100);
});

test("a model's place in its card is translation, then rotation, then scale", () => {
  const data = { dataTranslation: [1, 0, 0], dataRotation: [Math.PI / 2, Math.PI / 2, 0] };
  const { thing } = among([cardOf({ ...MODEL, ...data, dataScale: [1, 2, 1] }), at([0, 0, 0])]);
  assertNear(new Vector3(0, 1, 0).applyMatrix4(thing(0).form.model?.matrix as Matrix4), [3, 0, 0]);
});

test("a solid that moves keeps its tree, and is solid only where it now is", () => {
  const { solids, thing, update, top } = among([
    cardOf({ scale: 2 }, { solid: true }),
    at([3, 0, 0]),
  ]);
  const tree = solids.surfaceOf(thing(0))?.tree;
  assert.deepEqual([top(3, 0), top(-3, 0)], [1, 0]);
  update(0, at([-3, 1, 0]));
  assert.deepEqual([top(3, 0), top(-3, 0)], [0, 2]);
  assert.equal(solids.surfaceOf(thing(0))?.tree, tree);
});

test("a body of the scene is stood on and grabbed by its own colliders", () => {
  const card = cardOf({ body: "dynamic", scale: 9 }, { solid: true, node: 7 });
  const { floor, solids, hand, pass, thing, top } = among([card, at([0, 1, -3], Math.PI / 2)]);
  const tree = new MeshBVH(new BoxGeometry(1, 2, 6));
  floor.bodies.set(7, { position: new Vector3(), rotation: new Quaternion(), tree });
  pass();
  assert.deepEqual([top(2.5, -3), top(0, -4), thing(0).form.shape], [2, 0, null]);
  assert.equal(solids.cast(new Vector3(0, 9, -3), DOWN, 10)?.thing, thing(0));
  assert.equal(hand.aimed, thing(0));
});

test("a model that stands on its origin is carried by its middle", () => {
  const { model, grab, hand, pass } = among([
    cardOf({ ...MODEL, body: "dynamic" }),
    at([0, 0, -3]),
  ]);
  model.state = ready(null);
  pass();
  grab();
  for (let step = 0; step < 60; step++) hand.step();
  assertNear(hand.held && hand.drawnPosition(hand.held), [0, 0.6, -2]);
});

test("a solid model nearby is waited for, but not for ever", () => {
  const { solids, model, pass, update, top } = among([
    cardOf(MODEL, { solid: true }),
    at([50, 0, 0]),
  ]);
  assert.equal(solids.ready, false, "on arrival, any may be the floor");
  const after = (seconds: number, state: ModelState = { phase: "loading" }) => {
    model.state = state;
    for (let second = 0; second < seconds; second++) pass();
    return solids.ready;
  };
  assert.deepEqual([after(1, ready(null)), after(1)], [true, true]);
  update(0, at([5, 0, 0]));
  assert.deepEqual([after(27), after(3)], [false, true]);
  assert.deepEqual([after(20, ready(null)), after(1), after(2)], [true, false, true]);
  model.state = ready(new MeshBVH(new BoxGeometry(1, 6, 1)));
  pass();
  assert.equal(top(5, 0), 3);
  for (const state of [ready(null), { phase: "failed", problem: "" } as const]) {
    model.state = state;
    pass();
    assert.deepEqual([solids.ready, top(5, 0)], [true, 0]);
  }
});

test("a shape beside a model is the collider, at once, and hidden cards stay solid", () => {
  const card = cardOf({ ...MODEL, shape: "box", scale: 4, hidden: true }, { solid: true });
  const { solids, hand, top } = among([card, at([0, 0, -4])]);
  assert.deepEqual([solids.ready, top(0, -4), hand.aimed], [true, 2, null]);
});

const CART = cardOf({ body: "dynamic", scale: 0.2 }, { id: "cart" });
const partOf = (card: string, id: string, place: Vec3) =>
  cardOf({ body: "dynamic" }, { id, solid: true, carrier: { card, pose: at(place) } });

test("parts move with their carriers in every frame, and stay where they are set free", () => {
  const { thing, update, pass } = among(
    [CART, at([0, 1, 0])],
    [partOf("arm", "tip", [0, 1, 0]), at([2, 2, 0])],
    [partOf("cart", "arm", [2, 0, 0]), at([2, 1, 0])],
  );
  update(0, at([9, 1, 0], Math.PI / 2), null, 0);
  const seen = new Set<number>();
  for (let frame = 0; frame < 12; frame++) {
    pass(10);
    const { position, rotation } = thing(0).track;
    assertNear(
      thing(1).track.position,
      new Vector3(2, 1, 0).applyQuaternion(rotation).add(position).toArray(),
    );
    seen.add(position.x);
  }
  assert.ok(seen.size > 4);
  assertNear(thing(1).track.position, [9, 2, -2]);
  update(2, at([9, 1, -2], Math.PI / 2), cardOf({ shape: "box" }, { id: "arm" }), 0);
  assertNear(thing(2).track.position, [9, 1, -2]);
  update(0, at([0, 1, 0]));
  assertNear(thing(1).track.position, [9, 2, -2]);
});

test("carriers that are missing, or carry each other, harm nothing", () => {
  const { thing, hand } = among(
    [partOf("b", "a", [0, 0, 0]), at([0, 1.6, -2])],
    [partOf("a", "b", [0, 0, 0]), at([0, 1.6, -2])],
    [partOf("gone", "c", [1, 0, 0]), at([5, 0, 0])],
  );
  assertNear(thing(2).track.position, [5, 0, 0]);
  assertNear(hand.aimed?.track.position, [0, 1.6, -2]);
});

test("pointing at a part grabs its carrier, and the part goes with the hand", () => {
  const { hand, thing, grab, sent } = among(
    [CART, at([0.4, 1.6, -3])],
    [partOf("cart", "arm", [-0.4, 0, 1]), at([0, 1.6, -2])],
  );
  grab();
  assert.deepEqual(sent, [{ type: "grab", card: "cart", id: 1 }]);
  for (let step = 0; step < 60; step++) hand.step();
  assertNear(hand.drawnPosition(thing(0)), [0, 1.6, -2]);
  assertNear(hand.drawnPosition(thing(1)), [-0.4, 1.6, -1]);
});

test("a card that is let go in mid-swing has the hand's velocity", () => {
  const { hand, player, grab, sent } = among([CART, at([0, 1.6, -2])]);
  grab();
  player.yaw = -1.5;
  // Half a second at 3 rad/s and 2 m from the head, which ends straight ahead.
  for (let step = 0; step < 30; step++) {
    player.yaw += 3 / 60;
    hand.step();
  }
  hand.drop();
  const release = sent.at(-1);
  assert.ok(release?.type === "release" && release.velocity);
  const [x, y, z] = release.velocity;
  assert.ok(Math.abs(Math.hypot(x, z) - 6) < 0.2 && x < -5.5 && y === 0, `${release.velocity}`);
});
