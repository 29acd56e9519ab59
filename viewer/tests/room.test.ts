import assert from "node:assert/strict";
import { test } from "node:test";
import type { Json } from "../src/wire/json";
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

test("a server ACL follows the specification", () => {
  const allow = ["*"];
  const cases: [Json, string, boolean][] = [
    [{}, "a.org", false],
    [{ allow: "*" }, "a.org", false],
    [{ allow: [7, null, "A.org"], deny: "a.org" }, "a.ORG:8448", true],
    [{ allow: ["a.org:8448"] }, "a.org:8448", false],
    [{ allow, deny: ["*.a.org", "a.or", "aXorg", "[a].org", "a.org?"] }, "a.org", true],
    [{ allow, deny: ["*.a.o?g**"] }, "x.a.y.a.org:1", false],
    [{ allow, allow_ip_literals: false }, "192.0.2.1:8448", false],
    [{ allow, allow_ip_literals: false }, "[2001:db8::1]", false],
    [{ allow, allow_ip_literals: false }, "192.0.2.1.org", true],
    [{ allow, allow_ip_literals: 0 }, "192.0.2.1", true],
    [{ allow, deny: ["[2001:db8::1]"] }, "[2001:db8::1]:8448", false],
    [{ allow, deny: [`${"*a".repeat(100)}b`] }, "a".repeat(250), true],
  ];
  for (const [content, server, allowed] of cases) {
    const room = roomWith(member(`@ada:${server}`), state("m.room.server_acl", "", content));
    assert.equal(room.isJoined(`@ada:${server}`), allowed, JSON.stringify([content, server]));
  }
});

test("a denied server's host is neither trusted nor asked, until it is allowed again", () => {
  const levels = state("m.room.power_levels", "", { users_default: 50 });
  const room = roomWith(member("@bot:y"), claim("@bot:y"), levels);
  for (const allow of ["x", "?"]) {
    room.update([state("m.room.server_acl", "", { allow: [allow] })]);
    assert.equal(room.isTrusted("@bot:y"), allow === "?");
    assert.equal(room.candidates("@me:x").has("@bot:y"), allow === "?");
  }
});
