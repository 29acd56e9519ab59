import assert from "node:assert/strict";
import { test } from "node:test";
import { Acquaintances, HostSearch } from "../src/link/search";
import type { Room } from "../src/matrix/room";
import { claim, roomWith } from "./rooms";

const status = (sender: string, version = 1) => ({
  sender,
  type: "dev.worldroom.status",
  content: { device_id: "D", sender_session_id: "v", "dev.worldroom.protocol": version },
});

const searchIn = (room: Room) => new HostSearch(room, "@me:x", 0, new Acquaintances(room));

test("probes back off to 5 s, and start over when a claim changes", () => {
  const room = roomWith(claim("@mod:x"));
  const search = searchIn(room);
  const times: number[] = [];
  for (let nowMs = 0; nowMs <= 14_600; nowMs += 100) {
    if (nowMs === 14_000) room.update([claim("@mod:x", "fedcba9876543210")]);
    if (search.probesDue(nowMs).length > 0) times.push(nowMs);
  }
  assert.deepEqual(times, [0, 500, 1500, 3500, 7500, 12_500, 14_000, 14_500]);
});

test("a caretaker is called only after a trusted candidate has had 2 s to answer", () => {
  const search = searchIn(roomWith(claim("@mod:x"), claim("@other:x")));
  search.hear(status("@other:x"), 0);
  assert.equal(search.choice(1999), null);
  assert.equal(search.choice(2000)?.userId, "@other:x");
  search.hear(status("@mod:x"), 0);
  assert.equal(search.choice(2000)?.userId, "@mod:x");
});

test("a bot that is waking is waited for while it says so, and not called", () => {
  const search = searchIn(roomWith(claim("@mod:x"), claim("@other:x")));
  const hearWaking = (sender: string) => {
    const signal = status(sender);
    search.hear({ ...signal, content: { ...signal.content, waking: true } }, 0);
  };
  hearWaking("@other:x");
  assert.equal(search.hearsWaking(0), false);
  hearWaking("@mod:x");
  assert.deepEqual([search.hearsWaking(9000), search.hearsWaking(11_000)], [true, false]);
  assert.equal(search.choice(9000), null);
});

test("a caretaker is called at once when no candidate is trusted", () => {
  const search = searchIn(roomWith(claim("@other:x")));
  search.hear(status("@other:x"), 0);
  assert.equal(search.choice(0)?.userId, "@other:x");
});

test("neither a stranger nor a host of another version is called", () => {
  const search = searchIn(roomWith());
  search.hear(status("@stranger:x", 2), 0);
  search.hear(status("@stranger:x"), 0);
  assert.equal(search.heardOtherVersion, false);
  search.hear(status("@mod:x", 2), 0);
  assert.equal(search.heardOtherVersion, true);
  assert.equal(search.choice(9000), null);
});
