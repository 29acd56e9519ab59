import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { unwrap } from "../src/files/container";
import { readModelFile } from "../src/files/model";
import { Census } from "../src/lobby/census";
import type { StateEvent } from "../src/matrix/connection";
import { Room } from "../src/matrix/room";
import type { Json } from "../src/wire/json";

const event = (type: string, key: string, content: Json): StateEvent => ({
  ...{ type, state_key: key, sender: key, content, origin_server_ts: 0 },
});
const roomWith = (...more: StateEvent[]) =>
  new Room([
    ...["@me:x", "@bot:x", "@ben:x"].map((id) =>
      event("m.room.member", id, { membership: "join" }),
    ),
    event("m.room.power_levels", "", { users: { "@bot:x": 50 } }),
    event("dev.worldroom.config", "", { hosts: ["@bot:x"] }),
    ...more,
  ]);

function bench(fails = false) {
  const probes: string[] = [];
  const probe = async (roomId: string) => {
    if (fails) throw new Error("no homeserver");
    probes.push(roomId);
  };
  const census = new Census("@me:x", probe, () => {});
  let nowMs = 0;
  const run = async (seconds: number) => {
    for (const endMs = nowMs + seconds * 1000; nowMs < endMs; nowMs += 250) {
      census.tick(nowMs);
      await new Promise(setImmediate);
    }
  };
  const answer = (sender: string, people: unknown) =>
    census.hear("!a", { sender, type: "dev.worldroom.status", content: { people } });
  return { census, probes, run, answer };
}

test("a trusted host's list of members counts, until it falls silent", async () => {
  const { census, run, answer } = bench();
  census.watch("!a", roomWith());
  await run(1);
  answer("@stranger:x", ["@me:x"]);
  assert.equal(census.presence("!a"), "asking");
  answer("@bot:x", ["@ben:x", "@ben:x", "@stranger:x", 7]);
  answer("@ben:x", ["@me:x"]);
  await run(20);
  assert.deepEqual(census.presence("!a"), ["@ben:x"]);
  await run(20);
  assert.equal(census.presence("!a"), "no-host");
});

test("a fleet's sleeping bot does not empty a world, whichever answers first", async () => {
  const { census, run, answer } = bench();
  const second = event("m.room.member", "@two:x", { membership: "join" });
  const hosts = event("dev.worldroom.config", "", { hosts: ["@bot:x", "@two:x"] });
  census.watch("!a", roomWith(second, hosts));
  for (const wait of [1, 31]) {
    await run(wait);
    for (const people of [[], ["@ben:x"], []]) {
      answer("@bot:x", people);
      if (wait > 1) assert.deepEqual(census.presence("!a"), ["@ben:x"]);
    }
  }
  await run(29);
  assert.deepEqual(census.presence("!a"), ["@ben:x"]);
  await run(1);
  answer("@bot:x", []);
  await run(5);
  assert.deepEqual(census.presence("!a"), []);
});

test("a silent world is asked ever less often, but at once when someone claims it", async () => {
  const { census, probes, run } = bench();
  census.watch("!a", roomWith());
  await run(1800);
  assert.equal(probes.splice(0).length, 2 * 9);
  census.watch("!a", roomWith(event("dev.worldroom.host", "@ben:x", { visit: "v" })));
  await run(1);
  assert.equal(probes.splice(0).length, 3);
  census.unwatch("!a");
  await run(600);
  assert.deepEqual(probes, []);
});

test("many worlds take turns at a bounded rate", async () => {
  const { census, probes, run } = bench();
  for (let index = 0; index < 100; index++) census.watch(`!${index}`, roomWith());
  await run(10);
  assert.ok(probes.length <= 20 + 5 * 10 + 2, `${probes.length} probes`);
  await run(30);
  assert.equal(new Set(probes).size, 100);
});

test("a probe that could not be sent does not pass for silence", async () => {
  const { census, run } = bench(true);
  census.watch("!a", roomWith());
  await run(10);
  assert.equal(census.presence("!a"), "unknown");
});

const gltf = (more: Json, name = "a.gltf") =>
  new File([JSON.stringify({ asset: { version: "2.0" }, ...more })], name);

test("a model and the files chosen with it become one GLB", async () => {
  const model = gltf({
    buffers: [{ uri: "one.bin" }, { uri: "sub\\TWO.bin" }],
    bufferViews: [1, 0].map((buffer) => ({ buffer, byteOffset: 1, byteLength: 2 })),
    images: [{ uri: "textures/a%20b.png" }],
  });
  const sides = Object.entries({ "one.bin": "abc", "two.bin": "def", "a b.png": "png" });
  const file = await readModelFile([...sides.map(([name, text]) => new File([text], name)), model]);
  const { json, binary } = unwrap(new Uint8Array(file.bytes));
  const texts = (json.bufferViews as { byteOffset: number; byteLength: number }[]).map(
    ({ byteOffset, byteLength }) =>
      new TextDecoder().decode(binary?.subarray(byteOffset, byteOffset + byteLength)),
  );
  assert.deepEqual([file.name, texts], ["a.glb", ["ef", "bc", "png"]]);
  assert.deepEqual(json.images, [{ bufferView: 2, mimeType: "image/png" }]);
});

test("files that are no whole model are refused, with the next step", async () => {
  const refusals: [File[], RegExp][] = [
    [[new File([], "a.glb")], /“a.glb” cannot be used: the file is empty/],
    [[new File(["Kaydara FBX Binary"], "a.glb")], /FBX.*Blender/],
    [[new File(["PK\x03\x04 and no more"], "a.zip")], /archive is cut short/],
    [[gltf({ asset: { version: "1.0" } })], /version 2/],
    [[gltf({ buffers: [{ uri: "a.bin" }] })], /“a.bin” is missing. Choose it together/],
    [[gltf({ images: [{ uri: "https://example.org/a.png" }] })], /not fetched/],
    [[gltf({ extensionsRequired: ["X_y"] })], /extension X_y/],
    [[gltf({}), gltf({}, "b.GLB")], /2 models/],
    [[gltf({ buffers: [{ uri: "b" }] }), new File([new Uint8Array(2 ** 20)], "b")], /over 1 MiB/],
  ];
  for (const [files, reason] of refusals)
    await assert.rejects(readModelFile(files, 2 ** 20), reason);
});

test("a file may require every extension that a host takes", async () => {
  const source = readFileSync("../worldroom/worlds/gltf/extensions.py", "utf8");
  const extensionsRequired = source.match(/(?<=")[A-Z]{2}\w+(?=")/g) ?? [];
  assert.ok(extensionsRequired.length > 50);
  await assert.doesNotReject(readModelFile([gltf({ extensionsRequired })]));
});
