import assert from "node:assert/strict";
import { test } from "node:test";
import { Drafts } from "../src/editor/drafts";
import { Faults } from "../src/editor/faults";
import { Gesture } from "../src/editor/gesture";
import { History } from "../src/editor/history";
import { Outlet, type Site } from "../src/editor/outlet";
import { Scripts } from "../src/editor/scripts";
import { familyOf, treeOf, without } from "../src/editor/specs";
import type { Json } from "../src/wire/json";
import type { Command } from "../src/wire/messages";
import { cardOf } from "./cards";

/** As much of a host as the editor can tell: it answers late, and gives no ID out twice. */
class Host implements Site {
  readonly specs: Map<string, Json>;
  readonly sources = new Map<string, unknown>();
  readonly heard: Command[] = [];
  readonly history = new History(new Outlet(this));
  refuses = (_: Command): string | null => null;
  rate = 10_000;
  private readonly used = new Set<string>();

  constructor(specs: Record<string, Json> = {}) {
    this.specs = new Map(Object.entries(specs));
  }

  commandsPerSecond = () => this.rate;
  cards = () => [...this.specs].map(([id, spec]) => cardOf(spec, { id }));
  card = (id: string) => this.cards().find((card) => card.id === id) ?? null;

  spec(id: string): Json {
    return without(this.specs.get(id) ?? {}, []);
  }

  idOf(name: string): string {
    return this.cards().findLast(({ spec }) => spec.name === name)?.id ?? "";
  }

  /** Someone else's edit. */
  change(id: string, changes: Json): void {
    this.specs.set(id, { ...this.specs.get(id), ...changes });
  }

  async ask(command: Command) {
    this.heard.push(command);
    await new Promise(setImmediate);
    const error = this.refuses(command);
    return { id: 0, lease: null, error, value: error ? null : this.apply(command) };
  }

  private apply(command: Command): unknown {
    if (command.type === "edit") this.change(command.card, command.changes);
    if (command.type === "spawn" && !this.used.has(command.card)) {
      const { parent, prefab } = command.spec;
      assert.ok(!prefab && (!parent || this.specs.has(String(parent))));
      this.specs.set(command.card, command.spec);
    }
    for (const { id } of command.type === "delete" ? familyOf(command.card, this.cards()) : []) {
      this.specs.delete(id);
      this.used.add(id);
    }
    if (command.type === "define") this.sources.set(command.name, command.value);
    if (command.type !== "describe") return null;
    return command.name ? this.sources.get(command.name) : ["Spin", ...this.sources.keys()];
  }
}

const GATE = {
  bell: { name: "bell", parent: "post", target: ["gate", "far"], text: "gate" },
  gate: { name: "gate", prefab: "door", body: "dynamic", behaviorModules: ["Door"] },
  post: { name: "post", parent: "gate" },
  far: { name: "far" },
};

test("an edit sends only what differs, and its undo leaves others' keys alone", async () => {
  const host = new Host({ a: { name: "a", scale: [1, 2, 3] } });
  await host.history.edit("a", { name: "a", scale: [1, 2, 3], color: "red", text: null });
  await host.history.edit("a", { color: "red" });
  assert.deepEqual(host.heard, [{ type: "edit", card: "a", changes: { color: "red" } }]);
  host.change("a", { name: "theirs" });
  await host.history.undo();
  assert.deepEqual(host.spec("a"), { name: "theirs", scale: [1, 2, 3] });
  await host.history.redo();
  assert.equal(host.spec("a").color, "red");
});

test("edits and undos need not wait for each other's answers", async () => {
  const { history, specs } = new Host({ a: { n: 0 } });
  await Promise.all(
    [1, 2, 3].map((n): unknown => history.edit("a", { n })).concat(history.undo(), history.undo()),
  );
  assert.deepEqual([specs.get("a"), history.depth], [{ n: 1 }, { undo: 1, redo: 2 }]);
  await history.edit("a", { n: 9 });
  assert.deepEqual(history.depth, { undo: 2, redo: 0 });
});

test("a step that someone has overtaken is given up, and a refused one is kept", async () => {
  const host = new Host({ a: { name: "lamp" } });
  await host.history.edit("a", { text: "one" });
  await host.history.edit("a", { color: "red" });
  host.change("a", { color: "blue" });
  await assert.rejects(host.history.undo(), /“lamp” has had its color changed by someone else/);
  host.refuses = () => "Slow down.";
  await assert.rejects(host.history.undo(), /Slow down/);
  await assert.rejects(host.history.edit("a", { text: "two" }), /Slow down/);
  host.refuses = () => null;
  await host.history.undo();
  assert.deepEqual(host.spec("a"), { name: "lamp", color: "blue" });
  assert.match((await host.history.undo()).words, /nothing to undo/);
});

test("undoing an addition spares a card that someone has changed or built on", async () => {
  const host = new Host();
  const [kept, painted, built] = [
    await host.history.add({ name: "kept" }),
    await host.history.add({}),
    await host.history.add({}),
  ];
  host.change(painted, { color: "red" });
  host.change("theirs", { parent: built });
  await assert.rejects(host.history.undo(), /changed by someone else/);
  await assert.rejects(host.history.undo(), /changed by someone else/);
  await host.history.undo();
  assert.deepEqual(
    [kept, painted, built].map((id) => host.specs.has(id)),
    [false, true, true],
  );
});

test("neither a behaviour's own data nor a body's coming to rest stops an undo", async () => {
  const host = new Host();
  const id = await host.history.add({ behaviorModules: ["Count"], translation: [0, 0, 0] });
  await host.history.edit(id, { translation: [0, 5, 0] });
  host.change(id, { count: 1, translation: [0, 1, 0] });
  host.history.noteRest(id, { translation: [0, 5, 0] }, { translation: [0, 1, 0] });
  await host.history.undo();
  assert.deepEqual(host.spec(id).translation, [0, 0, 0]);
  await host.history.undo();
  assert.equal(host.specs.size, 0);
});

test("undoing a scripted copy spares it once someone has put a picture on a part", async () => {
  const host = new Host(GATE);
  await host.history.duplicate("gate", {});
  host.change(host.idOf("bell"), { textureLocation: "mxc://x/theirs" });
  await assert.rejects(host.history.undo(), /changed by someone else/);
  assert.equal(host.specs.size, 7);
});

test("a deleted group comes back whole, and older steps follow it to its new IDs", async () => {
  const host = new Host(GATE);
  await host.history.edit("bell", { parent: "gate" });
  await host.history.delete("gate");
  assert.deepEqual([...host.specs.keys()], ["far"]);
  const { id } = await host.history.undo();
  await host.history.undo();
  assert.deepEqual(host.spec(id ?? ""), GATE.gate);
  const bell = { ...GATE.bell, parent: host.idOf("post"), target: [id, "far"] };
  assert.deepEqual(host.spec(host.idOf("bell")), bell);
  await host.history.redo();
  await host.history.redo();
  assert.deepEqual([...host.specs.keys()], ["far"]);
});

test("a copy starts to act and fall once it is whole, and a refused one leaves nothing", async () => {
  const host = new Host(GATE);
  const id = await host.history.duplicate("gate", { translation: [2, 0, 0] });
  assert.deepEqual(host.heard[0], {
    type: "spawn",
    card: id,
    spec: { name: "gate", translation: [2, 0, 0] },
  });
  assert.deepEqual(host.spec(id), { ...GATE.gate, translation: [2, 0, 0] });
  host.refuses = (command) =>
    command.type === "spawn" && command.spec.name === "bell" ? "Quota." : null;
  await assert.rejects(host.history.duplicate("gate", {}), /Quota/);
  assert.deepEqual([host.specs.size, host.history.depth.undo], [7, 1]);
});

test("a prefab's tree has no place, no IDs and no prefab of its own", () => {
  const host = new Host({ ...GATE, gate: { ...GATE.gate, translation: [1, 2, 3], parent: "far" } });
  assert.deepEqual(treeOf(familyOf("gate", host.cards())), {
    ...without(GATE.gate, ["prefab"]),
    parts: [{ name: "post", parts: [without(GATE.bell, ["parent"])] }],
  });
  const named = new Host({ x1: { name: "top" }, x2: { parent: "x1", target: "x1" } });
  assert.deepEqual(treeOf(familyOf("x1", named.cards())).parts, [{ target: "top" }]);
});

async function forASecond(gesture: Gesture, changesAt: (nowMs: number) => Json): Promise<void> {
  for (let nowMs = 0; nowMs <= 1000; nowMs += 10) {
    gesture.set(changesAt(nowMs));
    gesture.flush(nowMs);
    await new Promise(setImmediate);
  }
}

test("a drag is sent sparingly, and is one step", async () => {
  const host = new Host({ a: { translation: [0, 0, 0] } });
  const gesture = new Gesture(host.history, "a", null);
  await forASecond(gesture, (nowMs) => ({ translation: [Math.min(nowMs, 500), 0, 0] }));
  await gesture.finish();
  assert.deepEqual(host.spec("a"), { translation: [500, 0, 0] });
  assert.deepEqual([host.heard.length, host.history.depth.undo], [12, 1]);

  const cancelled = new Gesture(host.history, "a", null);
  cancelled.set({ scale: 2 });
  cancelled.flush(0);
  await cancelled.cancel();
  await host.history.undo();
  assert.deepEqual(host.spec("a"), { translation: [0, 0, 0] });
});

test("a body is held up by its pose alone, so a page that dies leaves no pin on it", async () => {
  const host = new Host({ a: { body: "dynamic" } });
  const gesture = new Gesture(host.history, "a", { translation: [0, 3, 0] });
  gesture.flush(-1000); // pressed, and not yet moved
  await forASecond(gesture, () => ({ scale: 2 }));
  const edit = { type: "edit", card: "a", changes: { translation: [0, 3, 0], scale: 2 } };
  assert.deepEqual(host.heard, Array(21).fill(edit));
});

test("commands stay within the host's rate, and none follows into another world", async (t) => {
  let nowMs = 0;
  t.mock.method(performance, "now", () => nowMs);
  t.mock.method(globalThis, "setTimeout", (go: () => void, waitMs: number) => {
    nowMs += waitMs;
    go();
  });
  const host = new Host();
  const { outlet } = host.history;
  host.rate = 5;
  let [left, atMs] = [10, 0];
  // The fifth moves a group so large that it takes all of the host's burst.
  for (let sent = 0; sent < 40; sent++) {
    const cards = sent % 15 === 4 ? 1000 : 1;
    await outlet.send({ type: "describe", kind: "prefab" }, cards);
    left = Math.min(10, left + ((nowMs - atMs) * host.rate) / 1000) - (cards > 1 ? 10 : 1);
    atMs = nowMs;
    assert.ok(left >= 0, `command ${sent} would be refused`);
  }
  const late = outlet.send({ type: "delete", card: "a" });
  outlet.close();
  await assert.rejects(late, /left that world/);
  assert.equal(host.heard.length, 40);
});

test("a script follows others' saves until it is typed in, and then it warns", async () => {
  const host = new Host();
  const scripts = new Scripts(host.history.outlet, new Drafts(), new Faults());
  const theySave = (source: string) => {
    host.sources.set("Blink", source);
    scripts.current = "Blink";
    scripts.hurry();
    return scripts.poll(0);
  };
  await theySave("one");
  await theySave("two");
  assert.deepEqual([scripts.names, scripts.text("Blink")], [["Blink"], "two"]);
  await assert.rejects(scripts.create("Spin"), /already a behaviour/);
  scripts.type("Blink", "mine");
  await theySave("three");
  assert.ok(scripts.isOvertaken("Blink") && !(await scripts.save("Blink")));
  assert.deepEqual([scripts.text("Blink"), host.sources.get("Blink")], ["mine", "three"]);

  host.refuses = ({ type }) => {
    if (type === "define") scripts.type("Blink", "mine, and more");
    return null;
  };
  assert.ok(await scripts.save("Blink", true));
  assert.deepEqual([scripts.text("Blink"), host.sources.get("Blink")], ["mine, and more", "mine"]);
  assert.ok(scripts.isUnsaved("Blink") && !scripts.isOvertaken("Blink"));
});
