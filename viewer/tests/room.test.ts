import assert from "node:assert/strict";
import { test } from "node:test";
import { claim, member, roomWith, state } from "./rooms";

test("creators outrank every number from room version 12, and not before", () => {
  const create = (room_version: string) =>
    roomWith(state("m.room.create", "", { room_version, additional_creators: ["@other:x"] }));
  for (const userId of ["@creator:x", "@other:x"]) {
    assert.equal(create("12").power(userId), Infinity);
    assert.equal(create("11").power(userId), 0);
  }
});

test("trust takes the power to save, and levels may be strings", () => {
  const levels = {
    users: { "@mod:x": "50", "@other:x": "75" },
    events: { "dev.worldroom.checkpoint": "60" },
  };
  const room = roomWith(state("m.room.power_levels", "", levels));
  assert.deepEqual([room.isTrusted("@mod:x"), room.isTrusted("@other:x")], [false, true]);
  room.update([member("@other:x", undefined, "ban")]);
  assert.equal(room.isTrusted("@other:x"), false);
});

test("many untrusted claims do not crowd out a trusted one", () => {
  const crowd = [1, 2, 3, 4, 5].map((n) => `@u${n}:x`);
  const room = roomWith(
    state("dev.worldroom.config", "", { hosts: ["@other:x", "@absent:x", 7] }),
    claim("@mod:x"),
    ...crowd.flatMap((userId) => [member(userId), claim(userId)]),
    state("dev.worldroom.host", "@creator:x", {}),
  );
  const expected = ["@other:x", "@mod:x", "@u5:x", "@u4:x", "@u3:x", "@u2:x", "@me:x"];
  assert.deepEqual([...room.candidates("@me:x").keys()], expected);
});

test("a name that could be taken for someone else's comes with its user ID", () => {
  const room = roomWith(member("@me:x", "Host"), member("@mod:x", "@creator:x"));
  assert.equal(room.displayName("@me:x"), "Host");
  assert.equal(room.displayName("@mod:x"), "@creator:x (@mod:x)");
  room.update([member("@other:x", "ho\u200bst\u202e")]);
  assert.equal(room.displayName("@me:x"), "Host (@me:x)");
  assert.equal(room.displayName("@other:x"), "ho\u200bst (@other:x)");
});

test("only mxc URLs count as avatars", () => {
  const avatar = (avatar_url: unknown) =>
    roomWith(state("org.matrix.msc3815.world.member", "@me:x", { avatar_url })).avatarUrl("@me:x");
  assert.deepEqual(["mxc://x/a", "https://x.invalid/a", 7].map(avatar), ["mxc://x/a", null, null]);
});
