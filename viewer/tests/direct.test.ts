import assert from "node:assert/strict";
import { test } from "node:test";
import { readRooms, readSignal, readStateEvents } from "../src/matrix/direct/batch";
import type { Homeserver } from "../src/matrix/direct/homeserver";
import { ENCRYPTION, MEGOLM, State, WORLD } from "../src/matrix/direct/state";
import { furnish } from "../src/matrix/direct/upgrades";
import { readReference, shareable, writeReference } from "../src/matrix/references";

test("a room is named by an ID, an alias or any kind of link", () => {
  const cases: [string, string, string[]][] = [
    [" #café:x.org\n", "#café:x.org", []],
    ["!id:x.org", "!id:x.org", ["x.org"]],
    ["!id?via=a.org&via=b.org:8448", "!id", ["a.org", "b.org:8448"]],
    ["matrix:r/plaza:x.org?action=join", "#plaza:x.org", []],
    ["matrix:roomid/id/e/event?via=a.org", "!id", ["a.org"]],
    ["https://matrix.to/#/%23plaza%3Ax.org", "#plaza:x.org", []],
    ["matrix.to/#/!id/$event?via=a.org", "!id", ["a.org"]],
    ["https://third.example/world/#plaza:x.org", "#plaza:x.org", []],
    ["https://site.example/a/#/world/!id%3Fvia%3Da.org", "!id", ["a.org"]],
  ];
  for (const [text, idOrAlias, via] of cases) {
    assert.deepEqual(readReference(text), { idOrAlias, via });
    assert.deepEqual(readReference(writeReference({ idOrAlias, via })), { idOrAlias, via });
  }
  assert.equal(shareable("!id", "@ada:x.org"), "!id?via=x.org");
});

test("other text names no room", () => {
  const long = `!${"a".repeat(255)}`;
  for (const text of ["", "plaza", "#plaza", "matrix.to/#/@ada:x", "matrix:r/%", "#a\0:x", long]) {
    assert.throws(() => readReference(text), /names no room/);
  }
});

const said = (body: string) => ({
  type: "m.room.message",
  event_id: `$${body}`,
  sender: "@ben:x",
  content: { body },
});
const joined = (before: string) => ({
  type: "m.room.member",
  state_key: "@ada:x",
  sender: "@ada:x",
  content: { membership: "join" },
  unsigned: { prev_content: { membership: before } },
});
const roomWith = (timeline: object) =>
  readRooms({ rooms: { join: { "!id": { timeline } } } }, "@ada:x")[0];

test("chat from before joining is dropped, but not from before a change of name", () => {
  const events = [said("old"), joined("invite"), said("new"), joined("join"), said("newer")];
  const bodies = roomWith({ events })?.messages.map(({ content }) => content.body);
  assert.deepEqual(bodies, ["new", "newer"]);
});

test("a malformed event costs only itself", () => {
  const events = [null, 7, { ...said("bad"), content: [] }, { state_key: 1 }, said("good")];
  const room = roomWith({ events });
  assert.deepEqual([room?.messages.length, room?.state], [1, []]);
  assert.equal(readSignal({ type: "m.call.answer", sender: "@ben:x", content: 1 }, false), null);
});

test("a redaction or a cut timeline means that state must be read again", () => {
  assert.equal(roomWith({ events: [said("hello")] })?.gap, false);
  assert.equal(roomWith({ events: [{ type: "m.room.redaction" }] })?.gap, true);
  assert.equal(roomWith({ limited: true })?.gap, true);
});

test("a room that replaces an encrypted one gets no scene before it is encrypted too", async () => {
  const stateOf = (contents: Record<string, object>) =>
    readStateEvents([
      joined("invite"),
      ...Object.entries(contents).map(([type, content]) => ({
        ...joined(""),
        type,
        state_key: "",
        content,
      })),
    ]);
  const scene = { scene_url: "mxc://x/scene" };
  const old = {
    [WORLD]: scene,
    [ENCRYPTION]: {},
    "m.room.tombstone": { replacement_room: "!new" },
  };
  const written: unknown[] = [];
  const homeserver = {
    userId: "@ada:x",
    readState: async () => stateOf(old),
    writeEvent: async (...event: unknown[]) => written.push(event),
  } as unknown as Homeserver;
  const state = new State(stateOf({ "m.room.create": { predecessor: { room_id: "!old" } } }));
  assert.ok(await furnish(homeserver, "!new", state));
  assert.deepEqual(written, [
    ["!new", ENCRYPTION, "", { algorithm: MEGOLM }],
    ["!new", WORLD, "", scene],
  ]);
});
