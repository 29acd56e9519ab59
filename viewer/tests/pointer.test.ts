import assert from "node:assert/strict";
import { test } from "node:test";
import { Euler, Group, type Mesh, Quaternion, Vector3 } from "three";
import type { Link } from "../src/link/link";
import type { Json } from "../src/wire/json";
import { decodeMessage } from "../src/wire/messages";
import { packPose, unpackRotation, type Vec3 } from "../src/wire/poses";
import { addressFor, Catalogue } from "../src/world/catalogue";
import { plainMeaning } from "../src/world/meaning/meaning";
import { placeFor } from "../src/world/placing";
import { Pointer, usageOf } from "../src/world/pointer";
import { World } from "../src/world/world";
import { box, floor, near } from "./grounds";

const SCENE = "mxc://x/flat";
const at = (position: Vec3) => packPose(position, [0, 0, 0, 1]);
const ahead = (metres: number): Vec3 => [0, 1.6, -metres];
const BOX = { shape: "box", scale: 0.4 };

type Cards = Record<string, [position: Vec3, spec: Json, more?: Json]>;

/** Looking north in first person, with the test as the host. */
function among(cards: Cards, walls: Mesh[] = []) {
  const sent: Json[] = [];
  let nowMs = 0;
  const world = new World({
    clock: () => nowMs,
    link: () => ({ send: (message: Json) => sent.push(message) }) as unknown as Link,
    loadedScene: () => SCENE,
    takeIntent: () => ({ forward: 0, right: 0, sprint: false, jump: false, crouch: false }),
    notify: () => {},
  });
  const say = (json: Json) => {
    const message = decodeMessage(new TextEncoder().encode(JSON.stringify({ tick: 0, ...json })));
    if (message.type !== "bye") world.message(message);
  };
  const create = Object.entries(cards).map(([id, [position, spec, more]], index) => ({
    entity: index + 2,
    pose: at(position),
    card: { id, spec, owner: "@me:x", ...more },
  }));
  world.solids.setScene(plainMeaning(new Group().add(floor(), ...walls)));
  say({ type: "welcome", version: 1, epoch: 1, entity: 1 });
  say({ type: "place", warp: 1, pose: at([0, 0, 0]), scene: SCENE });
  say({ type: "view", create, complete: true });
  Object.assign(world.player, { thirdPerson: false, pitch: 0 });
  const pointer = new Pointer(world.commands);
  const run = (ms: number) => {
    for (const endMs = nowMs + ms; nowMs < endMs; nowMs += 50) {
      world.advance(nowMs);
      pointer.hover(world.hand.pointed, world.replica, nowMs);
    }
  };
  const answer = (more: Json = {}, update: Json[] = []) =>
    say({ type: "view", update, answers: [{ id: sent.at(-1)?.id, ...more }] });
  const usage = () => usageOf(world.hand.pointed ?? assert.fail("nothing there"), world.replica);
  run(50);
  return { world, pointer, sent, run, answer, usage, pointed: world.hand.pointed?.thing.card.id };
}

test("the pointer meets the nearest pointable card, with or without a body, and no wall", () => {
  const picture: Cards = { picture: [ahead(3), { type: "2d" }] };
  const before = (spec: Json, solid = false) =>
    among({ ...picture, other: [ahead(2), { ...BOX, ...spec }, { solid }] }).pointed;
  assert.equal(among(picture).pointed, "picture");
  assert.equal(among(picture, [box([-1, 0, -2], [1, 3, -1.9])]).pointed, undefined);
  assert.equal(among({ far: [ahead(4), { type: "text" }] }).pointed, undefined);
  assert.equal(before({}), "other");
  assert.equal(before({ layers: [] }), "picture");
  assert.equal(before({ layers: ["walk"] }, true), undefined);
  assert.equal(before({ hidden: true }, true), undefined);
});

test("a group's hidden collider does not hide its own parts", () => {
  const { pointed } = among({
    hull: [ahead(2), { body: "static", hidden: true }, { solid: true }],
    seat: [ahead(2), { ...BOX, parent: "hull" }],
  });
  assert.equal(pointed, "seat");
});

test("aiming among 1,000 cards looks at the surfaces of the near ones only", (t) => {
  const far = Array.from({ length: 1000 }, (_, n) => [`c${n}`, [[n / 20, 1, 9], BOX]]);
  const { world, run } = among({ ...Object.fromEntries(far), near: [ahead(2), BOX] });
  const { mock } = t.mock.method(world.solids, "surfaceOf");
  run(50);
  assert.equal(mock.callCount(), 1);
});

test("only a card under a behaviour hears of hovering, and not of a passing glance", () => {
  const { world, sent, run } = among({
    root: [[0, 0, 0], { behaviorModules: ["Any"] }],
    part: [ahead(2), { ...BOX, parent: "root" }],
    plain: [[0, 1.6, 2], BOX],
  });
  const look = (yaw: number, ms: number) => {
    world.player.yaw = yaw;
    run(ms);
    return sent.splice(0).map(({ action, card }) => `${action} ${card}`);
  };
  assert.deepEqual(look(Math.PI, 1000), []);
  assert.deepEqual([look(0, 100), look(Math.PI, 1000)], [[], []]);
  assert.deepEqual(look(0, 1000), ["hover part"]);
  assert.deepEqual([look(1, 100), look(0, 1000)], [[], []]);
  assert.deepEqual(look(Math.PI, 1000), ["unhover part"]);
});

test("a part takes after the nearest card above it that says what using does", () => {
  const under = (root: Json, own: Json = {}) => {
    const usage = among({
      root: [[0, 0, 0], root],
      part: [ahead(2), { ...BOX, parent: "root", ...own }],
    }).usage();
    return [usage.kind, usage.kind === "link" ? usage.url.href : usage.prompt];
  };
  const link = "https://bank.example@evil.example/";
  assert.deepEqual(under({ prompt: "Open", parent: "part" }), ["plain", "Open"]);
  assert.deepEqual(under({ link, editable: true }), ["link", "https://evil.example/"]);
  assert.deepEqual(under({ link }, { prompt: "Press" }), ["plain", "Press"]);
  assert.deepEqual(under({ link: "javascript:alert(1)" }), ["plain", null]);
  assert.deepEqual(under({ editable: true }), ["text", null]);
});

test("text goes out well formed and within the limit, and is kept until the card takes it", async () => {
  const spec = { type: "text", text: "old", editable: true };
  const { pointer, sent, answer, usage } = among({ note: [ahead(2), spec] });
  assert.match((await pointer.write(usage(), "x".repeat(1001))) ?? "", /1001 characters/);
  assert.equal(sent.length, 0);

  const refused = pointer.write(usage(), "new\ud83d");
  assert.equal(sent[0]?.text, "new\ufffd");
  near((sent[0]?.position as Vec3 | undefined)?.[2] ?? 0, -1.985, 0.002);
  answer({ error: "No." });
  assert.deepEqual([await refused, pointer.textFor(usage())], ["No.", "new\ud83d"]);
  pointer.forget();
  assert.equal(pointer.textFor(usage()), "old");

  const taken = pointer.write(usage(), "new");
  const card = { id: "note", owner: "@me:x", spec: { ...spec, text: "NEW" } };
  answer({}, [{ entity: 2, pose: at(ahead(2)), card }]);
  assert.deepEqual([await taken, pointer.textFor(usage())], [null, "NEW"]);
});

test("deleting a part of a prefab deletes the prefab, but no other group", () => {
  const deleted = (root: Json) => {
    const { world, sent } = among({
      root: [[0, 0, 0], root],
      part: [ahead(2), { ...BOX, parent: "root" }],
    });
    world.hand.deleteAimed();
    return sent[0]?.card;
  };
  assert.deepEqual([deleted({ prefab: "door" }), deleted({})], ["root", "part"]);
});

test("a carried picture turns with its carrier, and a camera tilts too", () => {
  for (const [keys, tilt] of [
    [{ type: "2d" }, 0],
    [{ ...BOX, camera: {} }, 0.5],
  ] as const) {
    const spec = { ...keys, body: "dynamic", pinned: true };
    const { world, run, answer } = among({ picture: [ahead(2), spec] });
    world.hand.grab();
    const card = { id: "picture", owner: "@me:x", spec, lease: 7 };
    answer({ lease: 7 }, [{ entity: 2, pose: at(ahead(2)), card }]);
    world.player.look(-1, 0.5);
    run(200);
    const turn = new Quaternion(...unpackRotation(world.hand.record?.pose[3] ?? 0));
    near(turn.angleTo(new Quaternion().setFromEuler(new Euler(tilt, 1, 0, "YXZ"))), 0);
  }
});

test("a prefab is put ahead and facing back: on the ground, or hung clear of the wall", () => {
  const placed = (tree: Json, yaw: number, walls: Mesh[] = []) => {
    const standpoint = { origin: new Vector3(0, 1.6, 0), feetY: 0, yaw };
    const { translation, rotation } = placeFor(tree, standpoint, among({}, walls).world.solids);
    const face = new Vector3(0, 0, 1).applyQuaternion(new Quaternion().fromArray(rotation as Vec3));
    return [...(translation as Vec3), face.x, face.z].map((n) => Math.round(n * 100) / 100 + 0);
  };
  const cart = { body: "dynamic", parts: [{ shape: "box", translation: [0, -0.25, 0] }] };
  const [table, wall] = [box([-3, 0, -3], [3, 0.5, -1]), box([-9, 0, -1.2], [9, 3, -1])];
  assert.deepEqual(placed({ parts: [] }, Math.PI / 2), [-2, 0, 0, 1, 0]);
  assert.deepEqual(placed({ parts: [] }, 0, [table]), [0, 0.5, -2, 0, 1]);
  assert.deepEqual(placed(cart, 0), [0, 0.75, -2.5, 0, 1]);
  assert.deepEqual(placed({ type: "text" }, 0), [0, 1.6, -2, 0, 1]);
  assert.deepEqual(placed({ type: "text" }, Math.PI / 4, [wall]), [-0.97, 1.6, -0.97, 0, 1]);
});

test("a prefab that starts from the link lacks an address unless it has its own", async () => {
  const lacks = async (tree: Json) => {
    const { world, answer } = among({});
    const found = new Catalogue(world.commands, world.player, world.solids).find("shop");
    for (const value of [tree, { link: null }]) {
      answer({ value });
      await new Promise((resolve) => setTimeout(resolve));
    }
    return (await found).lacks;
  };
  assert.equal(await lacks({ prefab: "link" }), "link");
  assert.equal(await lacks({ prefab: "link", link: "https://example.org" }), null);
});

test("a typed address is completed, or refused with an example", () => {
  assert.equal(addressFor("link", " example.org:8080/a "), "https://example.org:8080/a");
  assert.equal(addressFor("portal", "#plaza:example.org\n"), "#plaza:example.org");
  for (const typed of ["", "two words", "javascript:alert(1)"]) {
    assert.throws(() => addressFor("link", typed), /such as/);
    assert.throws(() => addressFor("portal", typed), /such as/);
  }
});
