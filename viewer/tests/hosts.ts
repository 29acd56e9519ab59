/** A real follower among hosts that the test plays, with a clock that the test moves. */

import type { Dialled, Exchange } from "../src/link/exchange";
import { Follower } from "../src/link/follower";
import type { Channel } from "../src/link/link";
import type { Room } from "../src/matrix/room";
import type { Json } from "../src/wire/json";
import type { Peer } from "../src/wire/messages";
import { packPose } from "../src/wire/poses";

const ME = { userId: "@me:x", deviceId: "D", visit: "mine", roomId: "!r:x" };
const POLL_MS = 50;

/** As `standbys` and `bye` name a peer. */
export const address = (userId: string, visit = "v") => ({
  user_id: userId,
  device_id: "D",
  visit,
});

/** The far end of one call. Once open, it beats until the test clears `beats`. */
export class FarEnd implements Dialled {
  readonly heard: Json[] = [];
  readonly control = this.channel();
  readonly poses = this.channel();
  beats = false;
  closed = false;

  constructor(readonly peer: Peer) {}

  /** Without beats, and without repeats in a row. */
  get heardTypes(): unknown[] {
    const types = this.heard.map(({ type }) => type).filter((type) => type !== "beat");
    return types.filter((type, index) => type !== types[index - 1]);
  }

  hear(): void {}

  close(): void {
    this.closed = true;
  }

  open(): this {
    this.beats = true;
    Object.assign(this.control, { readyState: "open" });
    this.control.onopen?.call(this.control as RTCDataChannel, new Event("open"));
    return this;
  }

  say(message: Json): this {
    const data = new TextEncoder().encode(JSON.stringify(message)).buffer;
    this.control.onmessage?.call(
      this.control as RTCDataChannel,
      new MessageEvent("message", { data }),
    );
    return this;
  }

  /** All that comes before the first view. */
  welcome(saving = true): this {
    this.say({ type: "welcome", version: 1, epoch: 1, tick: 0, entity: 1, saving });
    const pose = packPose([0, 0, 0], [0, 0, 0, 1]);
    return this.say({ type: "place", warp: 1, pose, scene: "mxc://x/y" });
  }

  serve(saving = true): this {
    return this.welcome(saving).say({ type: "view", tick: 0, complete: true });
  }

  private channel(): Channel {
    return {
      binaryType: "blob",
      readyState: "connecting",
      bufferedAmount: 0,
      onopen: null,
      onmessage: null,
      onclose: null,
      send: (bytes) => this.heard.push(JSON.parse(new TextDecoder().decode(bytes))),
    };
  }
}

export class Bench implements Exchange {
  readonly ready = true;
  readonly follower: Follower;
  readonly calls: FarEnd[] = [];
  readonly probed: string[] = [];
  /** The protocol version of each account that answers probes. */
  readonly hosting = new Map<string, number>();
  /** Every phase that a poll has ended in. */
  readonly phases = new Set<string>();
  nowMs = 0;
  private answered = 0;

  constructor(readonly room: Room) {
    const world = {
      hello: () => ({ type: "hello" as const, version: 1 }),
      message: () => {},
      frame: () => {},
      ended: () => {},
    };
    this.follower = new Follower(this, ME, room, world, () => this.nowMs);
  }

  refresh(): void {}

  probe(userId: string): void {
    this.probed.push(userId);
  }

  dial(peer: Peer): FarEnd {
    const call = new FarEnd(peer);
    this.calls.push(call);
    return call;
  }

  /** Moves time on until the next call is made, and gives that. */
  nextCall(): FarEnd {
    const count = this.calls.length;
    this.runUntil(() => this.calls.length > count);
    return this.calls[count] as FarEnd;
  }

  /** Lets the account answer, and serves the call that follows. */
  enter(userId: string): FarEnd {
    this.hosting.set(userId, 1);
    const host = this.nextCall().open().serve();
    this.run(POLL_MS);
    this.phases.clear();
    this.probed.length = this.answered = 0;
    return host;
  }

  run(ms: number): void {
    const endMs = this.nowMs + ms;
    this.runUntil(() => this.nowMs >= endMs);
  }

  /** Gives the time that it took. */
  runUntil(done: () => boolean): number {
    const startMs = this.nowMs;
    while (!done()) {
      if (this.nowMs - startMs > 600_000) throw new Error(`never came true: ${done}`);
      this.nowMs += POLL_MS;
      for (const call of this.calls) if (call.beats) call.say({ type: "beat" });
      const asked = this.probed.slice(this.answered);
      this.answered = this.probed.length;
      for (const userId of asked) this.answer(userId);
      this.follower.poll();
      this.phases.add(this.follower.standing.phase);
    }
    return this.nowMs - startMs;
  }

  private answer(sender: string): void {
    if (!this.hosting.has(sender)) return;
    const content = {
      conf_id: ME.roomId,
      dest_session_id: ME.visit,
      device_id: "D",
      sender_session_id: "v",
      "dev.worldroom.protocol": this.hosting.get(sender),
    };
    this.follower.hear({ sender, type: "dev.worldroom.status", content });
  }
}
