import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Quaternion } from "three";
import { isObject, type Json, ProtocolError } from "../src/wire/json";
import { decodeMessage, encodeMessage, type FollowerMessage } from "../src/wire/messages";
import {
  decodeFrame,
  encodeFrame,
  type Pose,
  packPose,
  type Quat,
  unpackRotation,
  type Vec3,
} from "../src/wire/poses";
import { formOf } from "../src/world/form";
import { Replica } from "../src/world/replica";
import { cardOf } from "./cards";
import { seeded } from "./random";

/** The vectors that the Python codec is held to as well. */
const golden: {
  poses: { position: Vec3; rotation: Quat; pose: Pose }[];
  frames: { warp: number; epoch: number; tick: number; records: [number, Pose][]; hex: string }[];
  malformed_frames: { why: string; hex: string }[];
  from_follower: unknown[];
  from_host: Json[];
} = JSON.parse(readFileSync("../tests/fixtures/wire.json", "utf8"));

const POSE = [1, 2, 3, 3757571583];
const CARD = {
  id: "c",
  spec: { shape: "box", scale: [1, 2, 3] },
  owner: "@a:x",
  holder: "@b:x",
  lease: 1,
  temporary: true,
};
const PEER = { user_id: "@a:x", device_id: "D", visit: "v" };
const MESSAGES = [
  { type: "welcome", version: 1, term: 1, epoch: 2, tick: 3, entity: 4, saving: true },
  { type: "standbys", standbys: [PEER, PEER] },
  { type: "place", warp: 1, pose: POSE, scene: "mxc://x/y" },
  { type: "beat", tick: 3 },
  { type: "bye", code: "moved", successor: PEER },
  {
    type: "view",
    tick: 3,
    departed: ["u"],
    arrived: [{ visit: "v", user_id: "@a:x" }],
    delete: [1],
    create: [
      { entity: 1, pose: POSE, person: "v" },
      { entity: 2, pose: POSE, card: CARD },
    ],
    update: [{ entity: 2, pose: POSE, card: CARD }],
    answers: [
      { id: 1, error: "no" },
      { id: 2, lease: 1 },
    ],
    complete: true,
  },
  ...golden.from_host,
];
const ODD_VALUES = [
  undefined,
  null,
  true,
  -1,
  0.5,
  2 ** 32,
  1e308,
  "",
  "constructor",
  [],
  [null],
  {},
];

const utf8 = (value: unknown) => new TextEncoder().encode(JSON.stringify(value));

/** Null if the decoder refused. Any other error fails the test. */
function attempt<T>(decode: (bytes: Uint8Array) => T, bytes: Uint8Array): T | null {
  try {
    return decode(bytes);
  } catch (error) {
    if (error instanceof ProtocolError) return null;
    throw error;
  }
}

function damaged(bytes: Uint8Array, random: () => number): Uint8Array {
  const below = (limit: number) => Math.floor(random() * limit);
  const copy = Uint8Array.from(bytes.subarray(0, random() < 0.2 ? below(bytes.length) : undefined));
  for (let left = 1 + below(3); left > 0; left--) copy[below(copy.length)] = below(256);
  return copy;
}

/** Every copy of `value` in which one part is replaced by an odd value. */
function* variants(value: unknown): Generator<unknown> {
  yield* ODD_VALUES;
  if (!isObject(value) && !Array.isArray(value)) return;
  for (const [key, part] of Object.entries(value)) {
    for (const odd of variants(part)) yield Object.assign(structuredClone(value), { [key]: odd });
  }
}

test("poses match the golden vectors", () => {
  assert.ok(golden.poses.length > 0);
  for (const { position, rotation, pose } of golden.poses) {
    assert.deepEqual(packPose(position, rotation), pose);
    const decoded = new Quaternion(...unpackRotation(pose[3]));
    assert.ok(decoded.angleTo(new Quaternion(...rotation)) < 0.005);
  }
});

test("frames match the golden vectors in both directions", () => {
  assert.ok(golden.frames.length > 0);
  for (const { hex, warp, epoch, tick, records } of golden.frames) {
    const frame = {
      warp,
      epoch,
      tick,
      records: records.map(([entity, pose]) => ({ entity, pose })),
    };
    assert.equal(Buffer.from(encodeFrame(frame)).toString("hex"), hex);
    assert.deepEqual(decodeFrame(Buffer.from(hex, "hex")), frame);
  }
});

test("messages match the golden vectors", () => {
  const sent: FollowerMessage[] = [
    { type: "use", id: 1, card: "c", position: [1.5, 2.5, 3.5], text: "é" },
    { type: "use", id: 2, card: "c", action: "hover" },
    { type: "edit", id: 3, card: "c", changes: { text: null } },
    { type: "rebuild", id: 4, card: "c", spec: { shape: "box" } },
    { type: "define", id: 5, kind: "behavior", name: "Blink", value: "function step() {}" },
    { type: "describe", id: 6, kind: "prefab" },
    { type: "steer", forward: 1, right: -1 },
    { type: "unseat" },
    { type: "sfu_reply", call: 7, answer: "v=0", offer: "v=0" },
    { type: "sfu_hangup", call: 7 },
    { type: "level", level: 23 },
  ];
  assert.deepEqual(sent.map(encodeMessage), golden.from_follower.map(utf8));
  const [seated, unseated, view, ...ofSfu] = golden.from_host.map((each) =>
    decodeMessage(utf8(each)),
  );
  const seat = { card: "c", at: [-0.38, 0.56, 0.3] };
  assert.deepEqual(seated, { type: "seated", seat });
  assert.deepEqual(unseated, { type: "seated", seat: null });
  assert.ok(view?.type === "view");
  assert.deepEqual([view.update[0]?.seat, view.answers[0]?.value], [seat, ["car"]]);
  assert.deepEqual(view.notices, golden.from_host[2]?.notices);
  assert.deepEqual(ofSfu.slice(0, 4), golden.from_host.slice(3, 7));
  assert.ok(ofSfu[4]?.type === "slots" && ofSfu[4].slots[1]?.sfu);
});

test("the golden malformed frames are refused", () => {
  assert.ok(golden.malformed_frames.length > 0);
  for (const { why, hex } of golden.malformed_frames) {
    assert.throws(() => decodeFrame(Buffer.from(hex, "hex")), ProtocolError, why);
  }
});

test("a damaged frame is refused, or decodes to unit rotations and encodes back the same", () => {
  const random = seeded(1);
  const outcomes = new Set<boolean>();
  for (let round = 0; round < 5000; round++) {
    for (const { hex } of golden.frames) {
      const bytes = damaged(Buffer.from(hex, "hex"), random);
      const frame = attempt(decodeFrame, bytes);
      outcomes.add(frame === null);
      if (!frame) continue;
      assert.deepEqual(encodeFrame(frame), bytes);
      for (const { pose } of frame.records) {
        assert.ok(Math.abs(Math.hypot(...unpackRotation(pose[3])) - 1) < 1e-9);
      }
    }
  }
  assert.equal(outcomes.size, 2);
});

test("a damaged message is refused, or leaves the replica finite", () => {
  const random = seeded(2);
  const replica = new Replica(0, 0);
  const inputs = MESSAGES.flatMap((message) => [
    ...[...variants(message)].map(utf8),
    ...Array.from({ length: 3000 }, () => damaged(utf8(message), random)),
  ]);
  let views = 0;
  for (const bytes of inputs) {
    const message = attempt(decodeMessage, bytes);
    if (message?.type !== "view") continue;
    replica.applyView(message, views++);
    replica.interpolate(views);
    for (const { track, form } of replica.things.values()) {
      assert.ok([...track.position, ...track.rotation, form.radius].every(Number.isFinite));
    }
  }
  assert.ok(views > 100);
});

test("messages that are too large or out of range are refused, and unknown keys are not", () => {
  for (const message of MESSAGES) decodeMessage(utf8({ ...message, novelty: 1 }));
  for (const message of [
    { type: "beat", tick: 1, padding: "x".repeat(128 * 1024) },
    { type: "place", warp: 256, pose: POSE, scene: "" },
    { type: "place", warp: 0, pose: [8_000_001, 0, 0, POSE[3]], scene: "" },
    { type: "view", tick: 1, create: [{ entity: 1, pose: POSE }] },
    { type: "standbys", standbys: [PEER, PEER, PEER] },
    { type: "welcome", version: 1, epoch: 2, tick: 3, saving: "yes" },
  ]) {
    assert.throws(() => decodeMessage(utf8(message)), ProtocolError);
  }
});

test("a spec's odd values mean their defaults", () => {
  const plain = formOf(cardOf({ body: "dynamic" }));
  assert.equal(plain.shape, "box");
  assert.deepEqual(
    formOf(cardOf({ body: "dynamic", shape: "constructor", scale: [1, -1, 1], color: [] })),
    plain,
  );
  assert.equal(formOf(cardOf({})).shape, null);
});
