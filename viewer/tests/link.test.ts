import assert from "node:assert/strict";
import { test } from "node:test";
import { type Channel, Link } from "../src/link/link";
import { encodeFrame, packPose } from "../src/wire/poses";

const WELCOME = { type: "welcome", version: 1, term: 1, epoch: 7, tick: 0, entity: 1 };

/** A link over channels that record what is sent, with a clock that the test sets. */
function opened() {
  const seen = { nowMs: 0, sent: [] as string[], frames: 0, endings: [] as string[] };
  const channel = (): Channel => ({
    binaryType: "blob",
    readyState: "open",
    bufferedAmount: 0,
    onopen: null,
    onmessage: null,
    onclose: null,
    send(bytes) {
      const { type, code } = JSON.parse(new TextDecoder().decode(bytes));
      seen.sent.push(code ? `${type} ${code}` : type);
    },
  });
  const [control, poses] = [channel(), channel()];
  const link = new Link(
    control,
    poses,
    {
      hello: () => ({ type: "hello", version: 1 }),
      message: () => {},
      frame: () => seen.frames++,
      ended: ({ code }) => seen.endings.push(code),
    },
    () => seen.nowMs,
  );
  const deliver = (to: Channel, data: unknown) =>
    to.onmessage?.call(to as RTCDataChannel, new MessageEvent("message", { data }));
  control.onopen?.call(control as RTCDataChannel, new Event("open"));
  return {
    link,
    poses,
    seen,
    raw: (data: unknown) => deliver(control, data),
    say: (message: object) =>
      deliver(control, new TextEncoder().encode(JSON.stringify(message)).buffer),
    frame: (epoch: number) => {
      const records = [{ entity: 2, pose: packPose([0, 0, 0], [0, 0, 0, 1]) }];
      deliver(poses, encodeFrame({ warp: 0, epoch, tick: 1, records }).buffer);
    },
  };
}

test("a malformed or misplaced message ends the link once, with a bye", () => {
  const offences: ((host: ReturnType<typeof opened>) => void)[] = [
    (host) => host.raw("text"),
    (host) => host.raw(new Uint8Array([0xff]).buffer),
    (host) => host.say({ type: "surprise" }),
    (host) => host.say({ type: "view", tick: 1 }),
    (host) => [WELCOME, WELCOME].forEach(host.say),
    (host) => [WELCOME, { type: "view", tick: 1 }].forEach(host.say),
  ];
  for (const offend of offences) {
    const host = opened();
    offend(host);
    offend(host);
    assert.deepEqual(host.seen.sent, ["hello", "bye protocol"]);
    assert.deepEqual(host.seen.endings, ["protocol"]);
  }
});

test("a welcome of another version ends the link as such", () => {
  const { say, seen } = opened();
  say({ type: "welcome", version: 2 });
  assert.deepEqual(seen.sent, ["hello", "bye version"]);
});

test("frames before the welcome or of another epoch are dropped", () => {
  const { say, frame, seen } = opened();
  frame(7);
  say(WELCOME);
  frame(8);
  assert.equal(seen.frames, 0);
  frame(7);
  assert.equal(seen.frames, 1);
});

test("with no timer running, the host's messages are answered with beats", () => {
  const { say, seen } = opened();
  say(WELCOME);
  for (seen.nowMs of [100, 260, 400, 520]) say({ type: "beat", tick: 1 });
  assert.deepEqual(seen.sent, ["hello", "beat", "beat"]);
});

test("a frame does for a beat", () => {
  const { link, poses, say, seen } = opened();
  say(WELCOME);
  poses.send = () => {};
  const records = [{ entity: 1, pose: packPose([0, 0, 0], [0, 0, 0, 1]) }];
  for (seen.nowMs of [200, 400, 600]) {
    link.poll();
    link.sendFrame({ warp: 0, tick: seen.nowMs, records }, false);
  }
  assert.deepEqual(seen.sent, ["hello"]);
  seen.nowMs = 850;
  link.poll();
  assert.deepEqual(seen.sent, ["hello", "beat"]);
});

test("a host is silent after 4 s", () => {
  const { link, seen } = opened();
  while (seen.endings.length === 0 && seen.nowMs < 9000) {
    seen.nowMs += 50;
    link.poll();
  }
  assert.deepEqual([seen.nowMs, seen.sent.at(-1)], [4000, "bye silent"]);
});

test("the page's own stall is not the host's silence", () => {
  const { link, seen } = opened();
  seen.nowMs = 30_000;
  link.poll();
  assert.deepEqual([seen.endings, seen.sent], [[], ["hello", "beat"]]);
});
