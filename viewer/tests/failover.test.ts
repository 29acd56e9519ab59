import assert from "node:assert/strict";
import { test } from "node:test";
import { address, Bench } from "./hosts";
import { claim, member, roomWith } from "./rooms";

const [HOST, STANDBY, SECOND] = ["@mod:x", "@creator:x", "@other:x"];

/** Inside under a host that has named two standbys, with the idle link open. */
function withStandby() {
  const bench = new Bench(roomWith(claim(HOST)));
  const host = bench.enter(HOST);
  host.say({ type: "standbys", standbys: [address(STANDBY), address(SECOND)] });
  const standby = bench.nextCall().open();
  bench.run(1000);
  bench.hosting.clear();
  return { bench, host, standby };
}

test("a silent host is replaced over the idle link, with no signal and no gap", () => {
  const { bench, host, standby } = withStandby();
  assert.deepEqual(standby.heard.at(-1), { type: "wait", hears: true });
  host.beats = false;
  bench.runUntil(() => standby.heard.at(-1)?.hears === false);
  assert.ok(standby.heard.every(({ type }) => type === "wait"));
  bench.runUntil(() => host.closed);
  bench.run(1900);
  standby.serve();
  bench.run(20_000);
  assert.deepEqual(standby.heardTypes, ["wait", "hello"]);
  assert.deepEqual(bench.follower.standing, { phase: "inside", host: standby.peer, saving: true });
  assert.deepEqual([bench.probed, bench.calls.length], [[], 2]);
  assert.deepEqual([...bench.phases], ["inside", "switching"]);
});

test("the idle link is used for the successor only if it leads there", () => {
  for (const [successor, heard, calls] of [
    [address(STANDBY), "hello", []],
    [address(STANDBY, "another"), "bye", [STANDBY]],
    [address(SECOND), "bye", [SECOND]],
    [address("@stranger:x"), "bye", []],
  ] as const) {
    const { bench, host, standby } = withStandby();
    host.say({ type: "bye", code: "moved", successor });
    assert.deepEqual(standby.heardTypes, ["wait", heard]);
    assert.deepEqual(
      bench.calls.slice(2).map((call) => call.peer.userId),
      calls,
    );
  }
});

test("a refusal is shown, and is no reason to go to the standby", () => {
  const { bench, host, standby } = withStandby();
  host.say({ type: "bye", code: "not_member" });
  assert.deepEqual([standby.heardTypes, standby.closed], [["wait", "bye"], true]);
  assert.equal(bench.follower.standing.phase, "trouble");
});

test("when the first standby does not host, the second is found though it has no claim", () => {
  const { bench, host, standby } = withStandby();
  bench.hosting.set(SECOND, 1);
  host.say({ type: "bye", code: "leaving" });
  standby.say({ type: "bye", code: "not_hosting" });
  assert.equal(bench.nextCall().peer.userId, SECOND);
  assert.deepEqual([...bench.phases], ["inside", "switching"]);
});

test("a world that nobody takes over is reported after 10 s", () => {
  const bench = new Bench(roomWith(claim(HOST)));
  const host = bench.enter(HOST);
  bench.hosting.clear();
  host.say({ type: "bye", code: "leaving" });
  assert.equal(
    bench.runUntil(() => bench.follower.standing.phase !== "switching"),
    10_000,
  );
  assert.equal(bench.follower.standing.phase, "no-host");
});

test("an idle link that falls silent or says too much is called again after 2 s", () => {
  for (const fail of ["silence", "welcome"]) {
    const { bench, host, standby } = withStandby();
    if (fail === "silence") standby.beats = false;
    else standby.serve();
    bench.runUntil(() => standby.closed);
    assert.equal(
      bench.runUntil(() => bench.calls.length === 3),
      2000,
    );
    assert.deepEqual([host.closed, [...bench.phases]], [false, ["inside"]]);
  }
});

test("the idle link follows the first standby, at one call in 2 s, while that is joined", () => {
  const { bench, host, standby } = withStandby();
  for (let turn = 0; turn < 100; turn++) {
    host.say({ type: "standbys", standbys: [address(SECOND, `visit ${turn}`)] });
    bench.run(100);
  }
  assert.deepEqual([standby.closed, bench.calls.length], [true, 2 + 5]);
  bench.run(2000);
  bench.room.update([member(SECOND, undefined, "leave")]);
  bench.run(5000);
  assert.deepEqual(
    bench.calls.filter((call) => !call.closed),
    [host],
  );
});

test("a trusted host's first view may take any time, but may not stall for 20 s", () => {
  const bench = new Bench(roomWith(claim(HOST)));
  bench.hosting.set(HOST, 1);
  const host = bench.nextCall().open().welcome();
  for (let part = 0; part < 5; part++) {
    bench.run(19_000);
    host.say({ type: "view", tick: 0 });
  }
  assert.equal(
    bench.runUntil(() => host.closed),
    20_050,
  );
});

test("leaving closes both links, and nothing is called afterwards", () => {
  const { bench, host, standby } = withStandby();
  bench.follower.leave();
  bench.run(10_000);
  assert.deepEqual(host.heardTypes, ["hello", "bye"]);
  assert.deepEqual(standby.heardTypes, ["wait", "bye"]);
  assert.deepEqual([bench.probed, bench.calls.length], [[], 2]);
});
