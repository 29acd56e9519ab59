import assert from "node:assert/strict";
import { test } from "node:test";
import { Blocking } from "../src/guests/blocking";
import { BOT_ADDRESS, GUEST_BAN, GUEST_LINK } from "../src/guests/ids";
import type { Json } from "../src/wire/json";
import { member, roomWith, state } from "./rooms";

const KEY = "0123456789abcdef";
const ANN = `guest:aaaaaaaa:${KEY}:Ann`;
const rights = (levels: Json) => state("dev.worldroom.config", "", { rights: levels });
const link = (more: Json = {}) =>
  state(GUEST_LINK, "aaaaaaaa", { version: 1, bot: "@mod:x", expires: 1, ...more });

test("a guest counts only by a live link of a trusted maker and bot", () => {
  assert.ok(roomWith(link()).isJoined(ANN));
  for (const room of [
    roomWith(),
    roomWith(link({ revoked: true })),
    roomWith(link({ bot: "@me:x" })),
    roomWith({ ...link(), sender: "@me:x" }),
    roomWith(link(), state(GUEST_BAN, KEY, { version: 1, banned: true })),
  ]) {
    assert.ok(!room.isJoined(ANN) && !room.may(ANN, "grab"));
  }
});

test("a guest has power 0, and builds only as far as the link's maker may", () => {
  const generous = state("m.room.power_levels", "", { users_default: 50 });
  const room = roomWith(link(), generous, rights({ edit_all: 0 }));
  assert.ok(!room.isTrusted(ANN) && !room.candidates(ANN).has(ANN));
  assert.ok(room.may(ANN, "grab") && !room.may(ANN, "spawn") && !room.may(ANN, "edit_all"));
  const byMod = { ...link({ build: true }), sender: "@mod:x" };
  assert.ok(roomWith(byMod, rights({ spawn: 50 })).may(ANN, "spawn"));
  assert.ok(!roomWith(byMod, rights({ spawn: 51 })).may(ANN, "spawn"));
});

test("one expels only those of less power, and a guest only by a kick", () => {
  const room = roomWith(link());
  assert.ok(room.mayExpel("@mod:x", "@me:x", "ban") && room.mayExpel("@mod:x", ANN, "kick"));
  assert.ok(!room.mayExpel("@mod:x", "@creator:x", "kick") && !room.mayExpel("@mod:x", ANN, "ban"));
  assert.ok(!room.mayExpel("@me:x", ANN, "kick") && !room.mayExpel(ANN, "@me:x", "kick"));
});

test("neither a guest nor a member can pass for the other", () => {
  const room = roomWith(link(), member("@me:x", "Ann (Guest)"));
  assert.equal(room.displayName(ANN), "Ann (guest)");
  assert.equal(room.displayName("@me:x"), "Ann (Guest) (@me:x)");
  const text = "Ann (guest): hi";
  assert.deepEqual(room.attribute("@mod:x", text, ANN), { sender: ANN, text: "hi" });
  assert.deepEqual(room.attribute("@me:x", text, ANN), { sender: "@me:x", text });
  assert.deepEqual(room.attribute("@mod:x", text, "@me:x"), { sender: "@mod:x", text });
});

test("links are made only for the web addresses of trusted bots", () => {
  const at = (bot: string, url: string) => state(BOT_ADDRESS, bot, { version: 1, url });
  const room = roomWith(
    at("@me:x", "https://a.example"),
    at("@creator:x", "javascript:void"),
    at("@mod:x", "https://b.example/c"),
  );
  assert.deepEqual(room.botAddresses, [{ bot: "@mod:x", url: "https://b.example/c" }]);
});

test("blocks by and of guests stay out of Matrix", async () => {
  for (const [kind, expected] of [
    ["served", ["@me:x"]],
    ["guest", []],
  ] as const) {
    const sent: string[] = [];
    let shown: string[] = [];
    const setIgnored = async (userId: string) => void sent.push(userId);
    const show = (blocked: ReadonlySet<string>) => {
      shown = [...blocked];
    };
    const blocking = new Blocking({ kind, setIgnored }, () => true, show);
    await blocking.set("@me:x", true);
    await blocking.set(ANN, true);
    blocking.hear(sent);
    assert.deepEqual([sent, shown], [expected, ["@me:x", ANN]]);
  }
});
