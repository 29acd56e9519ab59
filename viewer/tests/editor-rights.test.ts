import assert from "node:assert/strict";
import { test } from "node:test";
import { Rights } from "../src/editor/rights";
import type { Follower } from "../src/link/follower";
import { Room } from "../src/matrix/room";
import type { Json } from "../src/wire/json";
import { cardOf } from "./cards";

const ME = { userId: "@me:x", deviceId: "D", visit: "v", roomId: "!r:x" };

/** What is allowed: adding, defining, and changing a card of one's own, a temporary one, another's. */
function allowed(power: number, saving: boolean, levels: Json = {}): boolean[] {
  const event = (type: string, content: Json, state_key = "") => ({
    type,
    state_key,
    content,
    sender: "@o:x",
    origin_server_ts: 0,
  });
  const room = new Room([
    event("m.room.member", { membership: "join" }, ME.userId),
    event("m.room.power_levels", { users: { [ME.userId]: power } }),
    event("dev.worldroom.config", { rights: levels }),
  ]);
  const follower = { standing: { phase: "inside", saving } } as Follower;
  const rights = new Rights({ me: ME, room, follower });
  rights.tick();
  const cards = [{}, { temporary: true }, { owner: "@o:x" }].map((more) => cardOf({}, more));
  return [rights.add, rights.define, ...cards.map((card) => rights.obstacle(card) === null)];
}

test("the editor offers what the host would allow", () => {
  assert.deepEqual(allowed(0, true), [true, false, true, true, false]);
  assert.deepEqual(allowed(50, true), [true, true, true, true, true]);
  assert.deepEqual(allowed(0, true, { spawn: 10, define: 0 }), [false, true, true, true, false]);
});

test("under a caretaker only temporary cards change, whatever one's power", () => {
  assert.deepEqual(allowed(100, false), [true, false, false, true, false]);
});
