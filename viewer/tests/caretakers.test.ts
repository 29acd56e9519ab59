import assert from "node:assert/strict";
import { test } from "node:test";
import { address, Bench, type FarEnd } from "./hosts";
import { claim, member, roomWith, state } from "./rooms";

const [TRUSTED, LIAR, HONEST] = ["@mod:x", "@other:x", "@honest:x"];
/** The longest wait between two probes, and the poll that brings the answer. */
const ONE_PROBE_MS = 5050;

function amongClaims() {
  const bench = new Bench(roomWith(member(HONEST), claim(TRUSTED), claim(HONEST), claim(LIAR)));
  bench.hosting.set(LIAR, 1);
  return bench;
}

/** What a member can do with a call. */
const TRICKS: Record<string, (call: FarEnd) => unknown> = {
  "never connects": () => {},
  "only beats": (call) => call.open(),
  "never finishes its view": (call) => call.open().welcome().say({ type: "view", tick: 0 }),
  "says that it is full": (call) => call.open().say({ type: "bye", code: "full" }),
  "speaks another version": (call) => call.open().say({ type: "welcome", version: 2 }),
  "drops everyone it lets in": (call) => call.open().serve().say({ type: "bye", code: "leaving" }),
  "names itself as successor": (call) =>
    call
      .open()
      .serve()
      .say({ type: "bye", code: "moved", successor: address(LIAR) }),
  "names a trusted visit that does not exist": (call) =>
    call
      .open()
      .serve()
      .say({ type: "bye", code: "moved", successor: address(TRUSTED, "invented") }),
};

/** Plays the trick on every call to the liar, until `done`. Gives the time that it took. */
function play(bench: Bench, trick: (call: FarEnd) => unknown, done: () => boolean): number {
  return bench.runUntil(() => {
    for (const call of bench.calls) {
      if (call.peer.userId === LIAR && !call.beats && !call.closed) trick(call);
    }
    return done();
  });
}

const calls = (bench: Bench, userId: string) => () =>
  bench.calls.some(({ peer }) => peer.userId === userId && peer.visit === "v");

for (const [name, trick] of Object.entries(TRICKS)) {
  test(`a caretaker that ${name} does not delay the way to a trusted host`, () => {
    for (const headStartMs of [2100, 9000, 45_000]) {
      const bench = amongClaims();
      play(bench, trick, () => bench.nowMs >= headStartMs);
      assert.ok(calls(bench, LIAR)());
      bench.hosting.set(TRUSTED, 1);
      assert.ok(play(bench, trick, calls(bench, TRUSTED)) <= ONE_PROBE_MS);
      assert.match(bench.follower.standing.phase, /calling|switching/);
      const host = bench.calls.at(-1)?.open().serve();
      bench.run(70_000);
      assert.deepEqual(
        bench.calls.filter((call) => !call.closed),
        [host],
      );
    }
  });

  test(`a caretaker that ${name} does not hide an honest one`, () => {
    const bench = amongClaims();
    bench.hosting.set(HONEST, 1);
    play(bench, trick, calls(bench, HONEST));
    assert.equal(bench.calls[0]?.peer.userId, LIAR);
    assert.ok(bench.nowMs < 13_000);
  });
}

test("a caretaker has 8 s however its view trickles in, and is then ignored for 60 s", () => {
  const bench = amongClaims();
  const call = bench.nextCall().open().welcome();
  assert.equal(
    bench.runUntil(() => call.say({ type: "view", tick: 0 }).closed),
    8050,
  );
  bench.phases.clear();
  const shunnedMs = bench.runUntil(() => bench.calls.length === 2);
  assert.ok(shunnedMs >= 60_000 && shunnedMs <= 60_000 + ONE_PROBE_MS);
  assert.deepEqual([...bench.phases], ["trouble"]);
});

test("a caretaker that is given power is no longer ignored", () => {
  const bench = amongClaims();
  bench.nextCall().open().say({ type: "bye", code: "full" });
  bench.run(20_000);
  bench.room.update([state("m.room.power_levels", "", { users: { [LIAR]: 50 } })]);
  assert.ok(bench.runUntil(() => bench.calls.length === 2) <= 100);
});

test("a caretaker's word that it saves counts for nothing, and its followers move on", () => {
  const bench = amongClaims();
  const caretaker = bench.enter(LIAR);
  bench.run(30_000);
  assert.deepEqual(bench.follower.standing, {
    phase: "inside",
    host: caretaker.peer,
    saving: false,
  });
  bench.hosting.set(TRUSTED, 1);
  assert.equal(bench.nextCall().peer.userId, TRUSTED);
  assert.deepEqual(caretaker.heardTypes, ["hello", "bye"]);
  assert.deepEqual([...bench.phases], ["inside", "switching"]);
});

test("nobody draws a follower from a trusted host until that is demoted", () => {
  const bench = amongClaims();
  const host = bench.enter(TRUSTED);
  bench.hosting.set("@creator:x", 1);
  bench.room.update([claim("@creator:x"), claim(LIAR, "new")]);
  // An answer that nobody asked for.
  bench.probed.push(LIAR, "@creator:x");
  bench.run(30_000);
  assert.deepEqual(bench.calls, [host]);

  bench.room.update([state("m.room.power_levels", "", {})]);
  assert.deepEqual([bench.nextCall().peer.userId, host.closed], ["@creator:x", true]);
});

test("a caretaker's standbys do not make a follower forget the last trusted host", () => {
  const bench = amongClaims();
  const host = bench.enter(TRUSTED);
  host.say({ type: "standbys", standbys: [address("@creator:x")] });
  bench.hosting.delete(TRUSTED);
  host.say({ type: "bye", code: "leaving" });
  bench.enter(LIAR).say({ type: "standbys", standbys: [] });
  bench.hosting.set("@creator:x", 1);
  assert.equal(bench.nextCall().peer.userId, "@creator:x");
});

test("a caretaker of another version is named only until a trusted host answers", () => {
  const bench = amongClaims();
  bench.hosting.set(LIAR, 2);
  bench.run(4000);
  assert.deepEqual(bench.follower.standing, { phase: "trouble", code: "version", message: "" });
  bench.hosting.set(TRUSTED, 1);
  const { peer } = bench.nextCall();
  assert.deepEqual([peer.userId, bench.follower.standing.phase], [TRUSTED, "calling"]);
});
