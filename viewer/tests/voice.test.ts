import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gainAt, HEAD_HEIGHT_M } from "../src/audio/acoustics";
import { Health } from "../src/audio/health";
import { Pulse, Repairs } from "../src/audio/pulse";
import { Seating } from "../src/audio/seating";
import { Gate, LevelReports } from "../src/link/gate";
import { SlotWatch } from "../src/link/slot-watch";
import { type Json, ProtocolError } from "../src/wire/json";
import { decodeMessage } from "../src/wire/messages";

/** The values that Python is held to as well. */
const golden: { head_heights: object; models: (Json & { gains: [number, number][] })[] } =
  JSON.parse(readFileSync("../tests/fixtures/acoustics.json", "utf8"));

const ADA = { visit: "ada", source: 1, stage: false, sfu: false };
const BEN = { visit: "ben", source: 2, stage: false, sfu: false };
const ACOUSTICS = { type: "acoustics", reference: 2, rolloff: 1, earshot: 30 };

const decode = (message: Json) => decodeMessage(new TextEncoder().encode(JSON.stringify(message)));

/** Whether the stream counts as dead after each report of [sent, received]. */
function verdicts(...reports: [number, number][]): boolean[] {
  const pulse = new Pulse();
  return reports.map(([sent, received]) => {
    pulse.report(sent, received);
    return pulse.dead;
  });
}

test("gains and head heights match the golden values", () => {
  assert.deepEqual(HEAD_HEIGHT_M, golden.head_heights);
  for (const model of golden.models) {
    const message = decode({ type: "acoustics", ...model });
    assert.ok(message.type === "acoustics");
    for (const [distanceM, gain] of model.gains) {
      assert.ok(Math.abs(gainAt(message.acoustics, distanceM) - gain) < 1e-6, `${distanceM} m`);
    }
  }
});

test("a slot is not on stage unless it says so", () => {
  const message = decode({ type: "slots", slots: [null, { visit: "ada", source: 1 }, null, null] });
  assert.deepEqual(message, { type: "slots", slots: [null, ADA, null, null] });
});

test("malformed voice messages break the protocol", () => {
  for (const message of [
    { ...ACOUSTICS, reference: 0 },
    { ...ACOUSTICS, earshot: 0 },
    { ...ACOUSTICS, rolloff: -1 },
    { ...ACOUSTICS, earshot: "30" },
    { ...ACOUSTICS, may_stage: 1 },
    { type: "slots", slots: [null, null, null] },
    { type: "slots", slots: [ADA, BEN, null, null, null] },
    { type: "slots", slots: [{ ...ADA, source: 2 ** 32 }, null, null, null] },
    { type: "slots", slots: [{ source: 1 }, null, null, null] },
    { type: "speaking", visits: [7] },
    { type: "counts", received: -1, sent: 0 },
  ]) {
    assert.throws(() => decode(message), ProtocolError, JSON.stringify(message));
  }
});

test("the gate opens with the first sound, and closes 200 ms after the last", () => {
  const gate = new Gate();
  const passed = (levels: number[]) => levels.filter((level) => gate.passes(level)).length;
  assert.equal(passed([0, 0.0005, 0.001]), 0);
  assert.equal(passed([0.0012]), 1);
  assert.equal(passed(Array(50).fill(0)), 10);
  assert.ok(gate.passes(undefined));
});

test("a slot stays with the old speaker until their packets have been played", () => {
  const seating = new Seating();
  seating.name(ADA);
  seating.name(BEN);
  assert.equal(seating.speaker(ADA.source), ADA);
  assert.equal(seating.speaker(BEN.source), BEN);
  assert.equal(seating.speaker(null), BEN);
});

test("packets that overtake the host's word do not come from the old speaker's place", () => {
  const seating = new Seating();
  seating.name(ADA);
  assert.equal(seating.speaker(BEN.source), null);
});

test("a stream is dead after two reports of packets that went nowhere, until one arrives", () => {
  const seen = verdicts([50, 50], [100, 50], [150, 50], [200, 51]);
  assert.deepEqual(seen, [false, false, true, false]);
  assert.deepEqual(verdicts([50, 0], [50, 0]), [false, true]);
});

test("silence, heavy loss and stale reports are not a dead stream", () => {
  assert.ok(!verdicts([0, 0], [0, 0], [24, 0], [24, 0]).includes(true));
  assert.ok(!verdicts([50, 5], [100, 9], [100, 9], [100, 9]).includes(true));
  assert.ok(!verdicts([10, 200], [200, 200], [200, 200], [200, 200]).includes(true));
  assert.ok(!verdicts([100, 0], [100, 100], [100, 100]).includes(true));
});

test("repairs come ever more rarely, and quickly again after a long calm", () => {
  const repairs = new Repairs();
  const taken = (fromS: number, seconds: number) =>
    Array.from({ length: seconds }, (_, s) => s).filter((s) => repairs.take((fromS + s) * 1000));
  assert.deepEqual(taken(0, 1000), [0, 10, 30, 70, 150, 310, 630, 950]);
  assert.deepEqual(taken(5000, 40), [0, 10, 30]);
});

test("loss is that of the last few seconds, in the worse direction", () => {
  const health = new Health();
  const path = { route: null, relayProtocol: null, roundTripMs: null };
  const report = (received: number, lost: number, sent = 0, lossUp = 0.5) => {
    health.report(
      { sent: received + lost, received: sent },
      { ...path, received, lost, sent, lossUp },
    );
    return health.figures.loss;
  };
  assert.equal(report(0, 0), null);
  assert.equal(report(45, 5), 0.1);
  const later = [1, 2, 3, 4, 5].map((second) => report(45 + 50 * second, 5));
  assert.equal(later.at(-1), 0);
  assert.equal(report(345, 5, 50), 0.5);
});

test("levels are told five times a second, and a rise at once", () => {
  const reports = new LevelReports();
  const levels = [90, 50, 48, 30, ...Array(5).fill(31), 28, ...Array(5).fill(35), 70, Infinity];
  const told = levels.map((level, frame) => [frame, reports.take(10 ** (-level / 20), frame * 20)]);
  assert.deepEqual(
    told.filter(([, level]) => level !== null),
    [
      [1, 50],
      [3, 30],
      [13, 28],
    ],
  );
});

test("an SFU's slot has failed after three looks at a flood, or at speech that never comes", () => {
  const failsAt = (perSecond: number[], speaking: boolean) => {
    const watch = new SlotWatch();
    let total = 0;
    return perSecond.findIndex((count, second) => {
      total += count;
      return watch.hasFailed([0, total], [false, speaking], second * 1000);
    });
  };
  assert.equal(failsAt([50, 0, 0, 0], true), 3);
  assert.equal(failsAt([50, 0, 0, 50, 150, 50], true), -1);
  assert.equal(failsAt([50, 0, 0, 0, 0], false), -1);
  assert.equal(failsAt([50, 500, 500, 500], false), 3);
});
