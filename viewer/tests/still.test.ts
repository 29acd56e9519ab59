import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { BoxGeometry, Group, Mesh, Vector3 } from "three";
import type { StateEvent } from "../src/matrix/connection";
import { Room } from "../src/matrix/room";
import { type Ledger, readCheckpoint } from "../src/still/checkpoint";
import { layOut } from "../src/still/layout";
import { Outlook } from "../src/still/outlook";
import { Pacer } from "../src/still/pacer";
import { readSaves } from "../src/still/saves";
import { findStart } from "../src/still/start";
import type { Json } from "../src/wire/json";
import { plainMeaning } from "../src/world/meaning/meaning";

const pacer = () => new Pacer(new AbortController().signal);
const mark = (term: number) => term.toString(16).padStart(10, "0") + "0".repeat(26);
const bufferOf = (bytes: Uint8Array) => new Uint8Array(bytes).buffer;
const read = (bytes: Uint8Array, most = 2 ** 20) =>
  readCheckpoint(bufferOf(bytes), { bytes: most }, pacer());
const fileOf = (...versions: Json[]) =>
  gzipSync([{ version: 1 }, ...versions].map((line) => `${JSON.stringify(line)}\n`).join(""));
const version = (card: string, term: number, more: Json = {}) => ({
  ...{ card, owner: "@a:x", edit: mark(term), spec: { term } },
  ...more,
});

function ledgerOf(specs: Record<string, Json | null>): Ledger {
  const entries = Object.entries(specs);
  return new Map(entries.map(([card, spec]) => [card, { card, spec, owner: "@a:x", stamp: "1" }]));
}

function pointer(sender: string, url: string, file: Uint8Array, more: Json = {}): StateEvent {
  const sha256 = createHash("sha256").update(file).digest("hex");
  const content = { version: 1, url, sha256, size: file.length, ...more };
  const type = "dev.worldroom.checkpoint";
  return { type, state_key: sender, sender, content, origin_server_ts: 5 };
}

test("the sample of format 1 opens", async () => {
  const ledger = await read(readFileSync("../tests/fixtures/checkpoint-1.jsonl.gz"));
  const specs = [...ledger.values()].map(({ card, spec }) => [card, spec]);
  assert.deepEqual(specs, [
    ["crate", { name: "b" }],
    ["old", null],
  ]);
});

test("a checkpoint is whole and valid, or refused with a reason", async () => {
  const good = fileOf(version("a", 1));
  const refusals: [Uint8Array, RegExp][] = [
    [good.subarray(0, -6), /not a whole gzip/],
    [gzipSync('{"version":1}\n{"card"'), /cut short/],
    [gzipSync(""), /empty/],
    [gzipSync('{"version":2}\n'), /newer worldroom/],
    [fileOf(version("a", 1), version("b", 2 ** 39)), /not valid/],
    [fileOf(version("a/b", 1)), /not valid/],
    [fileOf(version("a", 1, { spec: [] })), /not valid/],
    [gzipSync("x".repeat(300_000)), /more than any world/],
    [fileOf(...Array(20_000).fill(version("a", 1))), /too large/],
  ];
  for (const [file, reason] of refusals) await assert.rejects(read(file), reason);
});

test("accounts' checkpoints merge by edit, then by save, with those set aside", async () => {
  const files: Record<string, Uint8Array> = {
    a: fileOf(version("x", 2), version("y", 1, { save: mark(3), spec: { saved: true } })),
    b: fileOf(version("x", 1, { save: mark(9) }), version("y", 1)),
    c: fileOf(version("z", 1)),
  };
  const download = async (url: string) => bufferOf(files[url] ?? assert.fail("it is gone"));
  const of = (url: string, more?: Json) => pointer(`@${url}:x`, url, files[url] ?? fileOf(), more);
  const events = [of("a"), of("b", { set_aside: [of("lost").content, of("c").content] })];
  for (const order of [events, events.toReversed()]) {
    const { ledger, failure } = await readSaves(order, { download }, pacer());
    const specs = ["x", "y", "z"].map((card) => ledger.get(card)?.spec);
    assert.deepEqual([specs, failure], [[{ term: 2 }, { saved: true }, { term: 1 }], null]);
  }
  const lost = await readSaves([of("lost")], { download }, pacer());
  assert.deepEqual(
    [lost.savedMs, lost.failure?.reason, lost.worthRetrying],
    [null, "it is gone", true],
  );
  const redacted = await readSaves([{ ...of("a"), content: {} }], { download }, pacer());
  assert.deepEqual(
    [redacted.failure?.reason, redacted.worthRetrying],
    ["its pointer was redacted", false],
  );
});

test("pointers to large, bad files cost one download, and a small one is still read", async () => {
  const asked: string[] = [];
  const good = fileOf(version("x", 1));
  const download = async (url: string) => {
    asked.push(url);
    return bufferOf(url === "good" ? good : new Uint8Array(1));
  };
  const large = { size: 200 * 2 ** 20 };
  const set_aside = Array(8).fill(pointer("@a:x", "bad", fileOf(), large).content);
  const bad = pointer("@a:x", "bad", fileOf(), { ...large, set_aside });
  const events = [...Array(20).fill(bad), pointer("@b:x", "good", good)];
  const { ledger } = await readSaves(events, { download }, pacer());
  assert.deepEqual([asked, ledger.size], [["bad", "good"], 1]);
});

test("where any member may write a pointer, only those of power count", () => {
  const senders = (level: number) => {
    const content = { users: { "@a:x": 50 }, events: { "dev.worldroom.checkpoint": level } };
    const [a, b] = [pointer("@a:x", "a", fileOf()), pointer("@b:x", "b", fileOf())];
    const levels = { ...a, type: "m.room.power_levels", state_key: "", content };
    return new Room([levels, a, b]).checkpoints.map(({ sender }) => sender);
  };
  assert.deepEqual([senders(50), senders(0)], [["@a:x", "@b:x"], ["@a:x"]]);
});

test("orphans and rings stand as roots, and only this scene's bodies are cards", async () => {
  const up = { translation: [0, 1, 0] };
  const ledger = ledgerOf({
    orphan: { ...up, parent: "gone" },
    gone: null,
    a: { ...up, parent: "b" },
    b: { ...up, parent: "a" },
    "define-behavior-Spin": { value: "" },
    "scene-other-1": up,
    "scene-this-2": null,
  });
  const ofScene = new Map([1, 2].map((node) => [`scene-this-${node}`, { node, spec: up }]));
  const placed = (await layOut(ledger, ofScene, pacer())).flatMap(({ members }) => members);
  assert.deepEqual(Object.fromEntries(placed.map(({ card, pose }) => [card.id, pose[1]])), {
    "scene-this-1": 1000,
    orphan: 1000,
    a: 1000,
    b: 2000,
  });
});

test("cards come into view by their distance, a thousand at a time", async () => {
  const crowd = Object.fromEntries(Array.from({ length: 1500 }, (_, index) => [`c${index}`, {}]));
  const far = { translation: [200, 0, 0] };
  const ledger = ledgerOf({ ...crowd, far, everywhere: { ...far, global: true } });
  const groups = await layOut(ledger, new Map(), pacer());
  const outlook = new Outlook(groups, { visit: "v", userId: "@a:x" });
  const seenFrom = (x: number) => {
    outlook.follow(new Vector3(x, 0, 0));
    return [outlook.replica.things.size, outlook.replica.complete];
  };
  assert.deepEqual([0, 0, 65, 150].map(seenFrom), [
    [1000, false],
    [1501, true],
    [1501, true],
    [2, true],
  ]);
});

test("one starts on the floor under a marker, or on open ground with none", async () => {
  const { tree } = plainMeaning(
    new Group().add(
      new Mesh(new BoxGeometry(40, 4, 40).translate(0, 3, 0)),
      new Mesh(new BoxGeometry(3, 3, 3).translate(0, 6.5, 0)),
    ),
  );
  const markers = [100, 8].map((x) => ({ feet: new Vector3(x, 6, 0), yaw: 1 }));
  assert.deepEqual(await findStart(markers, tree, false, pacer()), {
    feet: new Vector3(8, 5, 0),
    yaw: 1,
  });
  const { feet } = await findStart([], tree, false, pacer());
  assert.deepEqual([feet.y, Math.round(Math.hypot(feet.x, feet.z))], [5, 3]);
});
