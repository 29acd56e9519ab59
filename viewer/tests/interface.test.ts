import assert from "node:assert/strict";
import { test } from "node:test";
import { Vector3 } from "three";
import { leanOf, UPRIGHT } from "../src/ui/lean";
import { News } from "../src/ui/news";
import { readPreferences } from "../src/ui/preferences";
import { stack } from "../src/ui/stacking";
import { describe, type Reader, type Situation } from "../src/ui/status";
import { Bubble } from "../src/world/bubble";
import { formOf } from "../src/world/form";
import type { Person, Thing } from "../src/world/replica";
import { Veil } from "../src/world/veil";
import { cardOf } from "./cards";
import { seeded } from "./random";

test("the stick rests near its middle, forgives a thumb that is askew, and runs past its rim", () => {
  assert.deepEqual(leanOf(0.1, -0.1), UPRIGHT);
  assert.deepEqual(leanOf(0.1, -1), { forward: 1, right: 0, sprint: false });
  assert.deepEqual(leanOf(-0.51, 0.3), { forward: -0.3, right: -0.5, sprint: false });
  assert.deepEqual(leanOf(3, -4), { forward: 0.8, right: 0.6, sprint: true });
});

test("no name tag covers another, and the first keeps its place", () => {
  const random = seeded(1);
  for (let round = 0; round < 200; round++) {
    const tags = Array.from({ length: 40 }, () => ({
      ...{ x: 600 * random(), y: 300 + 60 * random() },
      ...{ width: 40 + 100 * random(), height: 19 + 4 * random() },
    }));
    const placed = stack(tags, 24);
    assert.deepEqual(placed[0], tags[0]);
    assert.ok(placed.length > 12 && placed.length <= 24);
    for (const [at, a] of placed.entries()) {
      for (const b of placed.slice(at + 1)) {
        const beside = Math.abs(a.x - b.x) >= (a.width + b.width) / 2;
        assert.ok(beside || a.y <= b.y - b.height || b.y <= a.y - a.height);
      }
    }
  }
});

test("someone on the edge of the bubble does not flicker", () => {
  const bubble = new Bubble();
  const isSeen = (metres: number, radiusM = 1) => {
    const person = { visit: "v", track: { position: new Vector3(metres, 0, 0) } } as Person;
    return bubble.apply([person], new Vector3(), radiusM)[0]?.track !== null;
  };
  const seen = [1.1, 0.9, 1.1, 1.3, 1.1].map((metres) => isSeen(metres));
  assert.deepEqual(seen, [true, false, false, true, true]);
  assert.ok(isSeen(0, 0));
});

test("a blocked person's cards show nothing of theirs, through an edit and until unblocked", () => {
  const spec = { type: "text", text: "boo", textureLocation: "mxc://a/b", link: "https://a.org" };
  const [sign, wall, others] = [{}, { solid: true }, { owner: "@other:x" }].map((more) => {
    const card = cardOf(spec, more);
    return { card, form: formOf(card) } as Thing;
  }) as [Thing, Thing, Thing];
  const veil = new Veil();
  const shown = (...blocked: string[]) => {
    veil.apply([sign, wall, others], new Set(blocked));
    return [sign, wall, others].map(({ form }) => [form.hidden, form.text, form.texture?.url]);
  };
  const plain = [false, "boo", "mxc://a/b"];
  const veiled = [[true, "", undefined], [false, "", undefined], plain];
  assert.deepEqual(shown("@me:x"), veiled);
  sign.form = formOf(cardOf({ ...spec, text: "new" }));
  assert.deepEqual([shown("@me:x"), shown("@me:x"), sign.form.link], [veiled, veiled, null]);
  assert.deepEqual(shown(), [[false, "new", "mxc://a/b"], plain, plain]);
});

test("arrivals are told together, and those who were there already are not", () => {
  const news = new News();
  const told = (names: string | null, nowMs: number) =>
    news.ofPeople(names === null ? null : new Map([...names].map((name) => [name, name])), nowMs);
  assert.deepEqual([told("AB", 0), told("ABC", 50)], ["", "C arrived."]);
  assert.deepEqual([told("ABCDX", 100), told("CDEF", 4000)], ["", ""]);
  assert.equal(told("CDEF", 6000), "3 people arrived. A and B left.");
  assert.deepEqual([told(null, 20_000), told("Z", 21_000), told("Z", 30_000)], ["", "", ""]);
});

test("a prompt is read out once, if it lasts", () => {
  const news = new News();
  const heard = ["a", "b", "b", "b", "b"].map((words, at) => news.ofPrompt(words, 400 * at));
  assert.deepEqual(heard, ["", "", "", "b", ""]);
});

test("damaged preferences give the defaults", () => {
  const usual = readPreferences(null);
  const odd = '{"version":1,"bubbleM":1e9,"lookSpeed":0,"hintSeen":"yes"}';
  for (const stored of ["{", "null", "[]", '{"version":2,"bubbleM":1}', odd]) {
    assert.deepEqual(readPreferences(stored), usual);
  }
  assert.deepEqual(readPreferences('{"version":1,"bubbleM":2}'), { ...usual, bubbleM: 2 });
});

test("every failure has a way on, and a guest is given no command", () => {
  const well: Situation = {
    ...{ loss: null, roomId: "!a:b", joined: true, moving: false, homeserverProblem: null },
    ...{ contextLost: false, sceneProgress: null, sceneFailure: null, standing: null },
    hostName: "",
  };
  const failures: Partial<Situation>[] = [
    { joined: false },
    { loss: "refused" },
    { loss: "unreachable" },
    { loss: { code: "odd", title: "Odd", detail: "" } },
    { contextLost: true },
    { homeserverProblem: "down" },
    { sceneFailure: "gone" },
    { standing: { phase: "trouble", code: "unreachable", message: "" } },
  ];
  const exit = { label: "Lobby", go() {} };
  const statusOf = (kind: Reader["kind"], failure: Partial<Situation>) =>
    describe({ ...well, ...failure }, { kind, exit, isModerator: false, retryScene() {} });
  for (const failure of failures) {
    const served = statusOf("served", failure);
    assert.ok(served.way || served.command, served.code);
    for (const kind of ["guest", "direct", "widget"] as const) {
      const { code, way, command } = statusOf(kind, failure);
      assert.ok(way && !command, `${kind} ${code}`);
    }
  }
  assert.equal(statusOf("direct", { joined: false }).way, exit);
  assert.equal(statusOf("guest", { standing: { phase: "no-host" } }).command, undefined);
});
