import assert from "node:assert/strict";
import { test } from "node:test";
import { decodeMessage, type View } from "../src/wire/messages";
import { packPose } from "../src/wire/poses";
import { Replica } from "../src/world/replica";
import { cardOf } from "./cards";

const at = (x: number) => packPose([x, 0, 0], [0, 0, 0, 1]);

test("a replica tells which cards have moved, parts and last steps included, and no others", () => {
  const replica = new Replica(0, 0);
  const empty = decodeMessage(new TextEncoder().encode('{"type": "view", "tick": 0}')) as View;
  const cards = [
    cardOf({}, { id: "rock" }),
    cardOf({}, { id: "cart" }),
    cardOf({}, { id: "wheel", carrier: { card: "cart", pose: at(1) } }),
  ];
  const create = cards.map((card, entity) => ({ entity, card, pose: at(0), person: null }));
  replica.applyView({ ...empty, create } as View, 0);
  const movedBy = (...timesMs: number[]) => {
    for (const nowMs of timesMs) replica.interpolate(nowMs);
    return Array.from(replica.takeMoved(), ({ card }) => card.id);
  };
  movedBy(10);
  const { revision } = replica;
  assert.deepEqual(movedBy(20), []);

  replica.applyFrame({ epoch: 0, warp: 0, tick: 6, records: [{ entity: 1, pose: at(5) }] }, 100);
  assert.deepEqual(movedBy(170), ["cart", "wheel"]);
  assert.deepEqual(movedBy(400, 500), ["cart", "wheel"]);
  assert.equal(replica.thing("wheel")?.track.position.x, 6);
  assert.deepEqual([movedBy(600), replica.revision], [[], revision]);
  replica.applyView({ ...empty, tick: 40, delete: [0] }, 700);
  assert.ok(replica.revision > revision);
});
