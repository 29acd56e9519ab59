import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Tabs } from "../src/matrix/direct/tabs";

/** One exclusive Web Lock, which Node has only from version 24. */
function webLock(): LockManager {
  const queue: { grant(): void; reject(why: unknown): void }[] = [];
  const request = (_: string, { steal, signal }: LockOptions, use: () => Promise<unknown>) =>
    new Promise((resolve, reject) => {
      const release = () => {
        if (queue[0] !== entry) return;
        queue.shift();
        queue[0]?.grant();
      };
      const entry = {
        reject,
        grant: () => Promise.resolve().then(use).then(release).then(resolve),
      };
      signal?.addEventListener("abort", () => {
        if (queue.indexOf(entry) > 0) queue.splice(queue.indexOf(entry), 1);
      });
      if (steal) queue.splice(0, 1, entry)[0]?.reject(new Error("stolen"));
      else queue.push(entry);
      if (queue[0] === entry) entry.grant();
    });
  return { request } as unknown as LockManager;
}

function browser(t: TestContext) {
  const locks = webLock();
  const channels = new Set<Channel>();
  class Channel {
    onmessage = (_: { data: unknown }) => {};
    constructor() {
      channels.add(this);
    }
    postMessage(data: unknown) {
      if (!channels.has(this)) return;
      for (const other of channels)
        if (other !== this) setImmediate(() => other.onmessage({ data }));
    }
    close() {
      channels.delete(this);
    }
  }
  Object.assign(globalThis, { BroadcastChannel: Channel });
  t.mock.timers.enable({ apis: ["setInterval", "setTimeout", "Date"] });
  const holders = new Set<string>();
  const open = (name: string, answers = true) => {
    const heard: string[] = [];
    const tabs = new Tabs<string, string>(
      "test",
      {
        hold(_, ended) {
          holders.add(name);
          ended.addEventListener("abort", () => holders.delete(name));
          const answer = async (question: string) => `${name}: ${question}`;
          return { standing: name, answer: answers ? answer : () => new Promise(() => {}) };
        },
        hear: (report) => heard.push(report),
      },
      locks,
    );
    tabs.start();
    const channel = [...channels].at(-1) as Channel;
    return { tabs, heard, hang: () => channels.delete(channel), go: () => channels.add(channel) };
  };
  const pass = async (seconds: number) => {
    for (let step = 0; step <= seconds; step++) {
      if (step > 0) t.mock.timers.tick(1000);
      for (let turn = 0; turn < 5; turn++) await new Promise(setImmediate);
    }
    return [...holders];
  };
  return { open, pass };
}

test("a question that the holder leaves behind goes to the next", async (t) => {
  const { open, pass } = browser(t);
  const first = open("first", false);
  await pass(1);
  open("second");
  const third = open("third");
  const answer = third.tabs.ask("who?");
  assert.deepEqual(await pass(20), ["first"]);
  first.tabs.stop();
  assert.deepEqual(await pass(0), ["second"]);
  assert.equal(await answer, "second: who?");
  first.tabs.start();
  assert.deepEqual(await pass(20), ["second"]);
  assert.equal(first.heard.at(-1), "second");
});

test("a holder that hangs is replaced, and follows when it is back", async (t) => {
  const { open, pass } = browser(t);
  const first = open("first");
  await pass(1);
  open("second");
  await pass(1);
  first.hang();
  assert.deepEqual(await pass(3), ["first"]);
  assert.deepEqual(await pass(3), ["second"]);
  first.go();
  assert.deepEqual(await pass(2), ["second"]);
  const answer = first.tabs.ask("who?");
  await pass(0);
  assert.equal(await answer, "second: who?");
});
