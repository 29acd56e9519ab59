import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { setImmediate as settled } from "node:timers/promises";
import { Box3 } from "three";
import { MAX_MEMORY_BYTES, MAX_MODELS, Shelf } from "../src/drawing/shelf";
import { AssetCache } from "../src/matrix/cache";
import { type Download, Unfit } from "../src/matrix/connection";
import type { Store, Stored } from "../src/matrix/store";
import { plainSha256 } from "../src/work/plain-sha256";
import { formOf, type ModelFile } from "../src/world/form";
import { cardOf } from "./cards";
import { seeded } from "./random";

const bytesOf = (text: string) => new TextEncoder().encode(text).buffer;
const textOf = (bytes: ArrayBuffer) => new TextDecoder().decode(bytes);
const hashOf = (data: string | Uint8Array) => createHash("sha256").update(data).digest("hex");
const plainly = (more: Partial<Download> = {}) => ({
  maxBytes: 100,
  abort: new AbortController().signal,
  ...more,
});

test("the hash for plain HTTP agrees with Node's, around every boundary", async () => {
  const random = seeded(1);
  for (const length of [...Array(200).keys(), 2 * 2 ** 20, 2 * 2 ** 20 + 119]) {
    const data = new Uint8Array(length).map(() => random() * 256);
    assert.equal(Buffer.from(await plainSha256(data.buffer)).toString("hex"), hashOf(data));
  }
});

/** Each file holds its own URL, up to a `?`. Downloads end when `finish` is called. */
function cached(store: Partial<Store> = {}) {
  const kept = new Map<string, Stored>();
  const asked: (Download & { finish(): void })[] = [];
  const source = {
    hold: false,
    download: (url: string, options: Download) =>
      new Promise<ArrayBuffer>((resolve) => {
        const finish = () => resolve(bytesOf(url.replace(/\?.*/, "")));
        asked.push(Object.assign(options, { finish }));
        if (!source.hold) finish();
      }),
  };
  const cache = new AssetCache(source, {
    get: async (by, key) =>
      structuredClone([...kept].find(([url, { sha256 }]) => key === { url, sha256 }[by])?.[1]) ??
      null,
    put: async (url, file) => void kept.set(url, structuredClone(file)),
    ...store,
  });
  return { cache, kept, asked, source };
}

test("callers at once share a download, and each may spoil its own bytes", async () => {
  const { cache, asked } = cached();
  const spoil = async () => {
    const bytes = await cache.download("a", plainly());
    return textOf(structuredClone(bytes, { transfer: [bytes] }));
  };
  assert.deepEqual(await Promise.all([spoil(), spoil(), spoil()]), ["a", "a", "a"]);
  assert.deepEqual([await spoil(), asked.length], ["a", 1]);
});

test("a shared download goes on while anyone waits, under the largest limit", async () => {
  const { cache, asked, source } = cached();
  source.hold = true;
  const [first, second] = [new AbortController(), new AbortController()];
  const seen: number[] = [];
  const one = cache.download("abc", plainly({ abort: first.signal, maxBytes: 1 }));
  const other = cache.download(
    "abc",
    plainly({ abort: second.signal, progress: (done) => seen.push(done) }),
  );
  await settled();
  asked[0]?.progress?.(2, 3);
  assert.deepEqual([asked.length, asked[0]?.maxBytes, seen], [1, 100, [2]]);
  first.abort();
  await assert.rejects(one);
  assert.equal(asked[0]?.abort.aborted, false);
  second.abort();
  await assert.rejects(other);
  assert.equal(asked[0]?.abort.aborted, true);
  source.hold = false;
  assert.equal(textOf(await cache.download("abc", plainly())), "abc");
  await assert.rejects(cache.download("abc", plainly({ maxBytes: 2 })), Unfit);
});

test("a hash finds a file under any URL, and a wrong one spoils nothing", async () => {
  const { cache, asked } = cached();
  await assert.rejects(cache.download("a", plainly({ sha256: hashOf("b") })), /SHA-256/);
  assert.equal(textOf(await cache.download("b", plainly({ sha256: hashOf("b") }))), "b");
  assert.equal(textOf(await cache.download("a?again", plainly({ sha256: hashOf("a") }))), "a");
  assert.equal(asked.length, 2);
});

test("a damaged file is downloaded again, and a broken store only costs downloads", async () => {
  const { cache, kept, asked } = cached();
  kept.set("a", { bytes: bytesOf("x"), sha256: hashOf("a") });
  const refuse = () => Promise.reject(new Error("denied"));
  const broken = cached({ get: refuse, put: refuse });
  for (const each of [cache, cache, broken.cache, broken.cache]) {
    assert.equal(textOf(await each.download("a", plainly())), "a");
  }
  assert.deepEqual([asked.length, broken.asked.length], [1, 2]);
});

const fileAt = (url: string, dataSha256?: string) =>
  formOf(cardOf({ type: "3d", dataLocation: url, dataSha256 })).model as ModelFile;

/** A model whose URL has an `!` takes 0.4 of all memory. */
function shelved() {
  const seen = { nowMs: 0, asked: [] as string[], freed: [] as string[] };
  const failing = new Map<string, Error>();
  const download = async (url: string) => {
    seen.asked.push(url);
    if (failing.has(url)) throw failing.get(url);
    return bytesOf(url);
  };
  const parse = async (bytes: ArrayBuffer) => ({
    tree: null,
    bounds: new Box3(),
    memoryBytes: textOf(bytes).includes("!") ? 0.4 * MAX_MEMORY_BYTES : 1,
    free: () => void seen.freed.push(textOf(bytes)),
  });
  const shelf = new Shelf({ download }, parse, () => seen.nowMs);
  /** Shows the files for some frames of half a second, the last nearest. Gives their phases. */
  const show = async (files: (ModelFile | string)[], frames = 3) => {
    let phases: string[] = [];
    for (let frame = 0; frame < frames; frame++) {
      seen.nowMs += 500;
      shelf.nextFrame();
      phases = files.map(
        (file, index) => shelf.want(typeof file === "string" ? fileAt(file) : file, -index).phase,
      );
      await settled();
    }
    return phases;
  };
  return { shelf, seen, failing, show };
}

test("equal models load once, whatever their URLs, and the nearest first", async () => {
  const { shelf, seen, show } = shelved();
  const twins = [fileAt("a", "AB"), fileAt("b", "ab")];
  const phases = await show([...Array(100).fill("far"), ...twins, "near"]);
  assert.deepEqual(new Set(phases), new Set(["ready"]));
  assert.deepEqual([seen.asked, shelf.parses], [["near", "b", "far"], 3]);
});

test("a failed download is tried ever more slowly, and a bad file never", async () => {
  const { seen, failing, show } = shelved();
  failing.set("down", new Error("no answer")).set("bad", new Unfit("rubbish"));
  assert.deepEqual(await show(["down", "bad"], 40), ["failed", "failed"]);
  assert.deepEqual(seen.asked, ["bad", "down", "down", "down", "down"]);
  failing.clear();
  assert.deepEqual(await show(["down", "bad"], 40), ["ready", "failed"]);
});

test("a card that claims another's hash does not keep that one from loading", async () => {
  const { failing, show } = shelved();
  failing.set("liar", new Unfit("it does not match"));
  assert.equal((await show([fileAt("true", "ab"), fileAt("liar", "ab")]))[0], "ready");
});

test("unused models make room, the longest unused first, and used ones never do", async () => {
  const { seen, show } = shelved();
  for (const url of ["a!", "b!", "a!", "c!"]) await show([url]);
  assert.deepEqual(seen.freed.splice(0), ["b!"]);
  assert.deepEqual(await show(["a!", "c!", "d!"], 20), ["ready", "ready", "failed"]);
  assert.deepEqual([seen.freed.splice(0), seen.asked], [["d!"], ["a!", "b!", "c!", "d!"]]);
  assert.deepEqual(await show(["c!", "d!"], 4), ["ready", "ready"]);
  await show(["d!"], 700);
  assert.deepEqual(seen.freed, ["a!", "c!"]);
});

test("in another world, what no card shows is freed at once", async () => {
  const { shelf, seen, show } = shelved();
  await show(["old", "both"]);
  await show(["both"]);
  assert.deepEqual(seen.freed, []);
  shelf.dropUnused();
  await show(["both", "new"]);
  assert.deepEqual([seen.freed, seen.asked.length], [["old"], 3]);
});

test("past the most models, the farthest are not even downloaded", async () => {
  const { shelf, seen, show } = shelved();
  const phases = await show(Array.from({ length: MAX_MODELS + 20 }, (_, index) => `${index}`));
  assert.deepEqual([phases[0], phases.at(-1)], ["failed", "ready"]);
  assert.deepEqual([shelf.models.length, seen.asked.includes("0")], [MAX_MODELS, false]);
});
