/** The job of the one tab that syncs: a second would take its to-device messages away. */

import { reasonOf } from "../../errors";
import { randomId } from "../../ids";
import type { Json } from "../../wire/json";
import {
  type Batch,
  eventsIn,
  IGNORE_LIST,
  type Message,
  readIgnored,
  readRooms,
  readSignal,
} from "./batch";
import { type Homeserver, LoggedOut, Refused } from "./homeserver";
import { hasKeys } from "./key-store";
import type { Keys } from "./keys";
import { backOff } from "./pause";
import type { Duty } from "./tabs";

const LONG_POLL_MS = 30_000;
const SLACK_MS = 20_000;
/** Each failure in a row adds one, since the sync after a long sleep can be slow every time. */
const MAX_SLACKS = 6;
const TIMELINE_LIMIT = 100;
export const NOTHING = { not_types: ["*"] };

/** All that needs the device's keys. */
export type Question =
  | { kind: "prepare" }
  | { kind: "signal"; userId: string; deviceId: string; type: string; content: Json }
  | { kind: "encrypt"; roomId: string; content: Json }
  | { kind: "decrypt"; roomId: string; message: Message; waitMs: number };

export class Holder implements Duty<Batch, Question> {
  private problem: string | null = null;
  private keys: Promise<Keys> | null = null;

  constructor(
    private readonly homeserver: Homeserver,
    private since: string | null,
    private readonly tell: (batch: Batch) => void,
    private readonly ended: AbortSignal,
  ) {
    this.run();
  }

  get standing(): Batch {
    return { from: this.since, since: this.since, problem: this.problem };
  }

  async answer(question: Question): Promise<unknown> {
    await this.checkStillHolder();
    const keys = await this.openKeys();
    switch (question.kind) {
      case "prepare":
        return keys.publish();
      case "signal":
        return keys.signal(question.userId, question.deviceId, question.type, question.content);
      case "encrypt":
        return keys.encrypt(question.roomId, question.content);
      case "decrypt":
        return keys.decrypt(question.roomId, question.message, question.waitMs);
    }
  }

  private async run(): Promise<void> {
    // Others send room keys to any device that has keys, and a sync without ours would lose them.
    const keyed = await hasKeys(this.homeserver);
    for (let failures = 0; !this.ended.aborted; ) {
      try {
        if (keyed) await this.openKeys();
        const batch = await this.read(await this.sync(failures));
        [this.since, this.problem, failures] = [batch.since, null, 0];
        this.tell(batch);
      } catch (error) {
        if (error instanceof Refused && error.status === 400) this.since = null;
        this.problem = reasonOf(error);
        this.tell(this.standing);
        if (error instanceof LoggedOut) return;
        await backOff(++failures, this.ended);
      }
    }
  }

  /** The first sync asks for no room, so it is as quick for an account with thousands. */
  private sync(failures: number): Promise<Json> {
    const { since } = this;
    // After a failure, ask for an answer at once, so that recovery is seen at once.
    const waitMs = failures > 0 ? 0 : LONG_POLL_MS;
    const room = {
      rooms: since === null ? [] : undefined,
      state: { lazy_load_members: true },
      timeline: { limit: TIMELINE_LIMIT },
      ephemeral: NOTHING,
      account_data: NOTHING,
    };
    const presence = since === null ? freshNothing() : NOTHING;
    const query = {
      filter: JSON.stringify({ room, presence, account_data: { types: [IGNORE_LIST] } }),
      since: since ?? undefined,
      timeout: String(since === null ? 0 : waitMs),
      set_presence: "offline",
    };
    const timeoutMs = waitMs + SLACK_MS * Math.min(1 + failures, MAX_SLACKS);
    const options = { query, timeoutMs, abort: this.ended };
    return this.homeserver.request("GET", ["sync"], undefined, options);
  }

  private async read(sync: Json): Promise<Batch> {
    if (typeof sync.next_batch !== "string") throw new Error("its sync is unreadable");
    await this.checkStillHolder();
    const keys = await this.keys?.catch(() => null);
    const opened = (await keys?.receive(sync)) ?? [];
    const signals = [
      ...eventsIn(sync.to_device).map((event) => readSignal(event, false)),
      ...opened.map((event) => readSignal(event, true)),
    ];
    return {
      from: this.since,
      since: sync.next_batch,
      problem: null,
      rooms: readRooms(sync, this.homeserver.userId),
      signals: signals.filter((signal) => signal !== null),
      ignored: readIgnored(sync),
    };
  }

  /** A tab that hung may have been replaced, and hears of that before the locks answer. */
  private async checkStillHolder(): Promise<void> {
    await navigator.locks.query();
    this.ended.throwIfAborted();
  }

  private openKeys(): Promise<Keys> {
    this.keys ??= import("./keys")
      .catch(() => {
        throw new Error("the code for encryption could not be downloaded. Reload the page");
      })
      .then(({ Keys }) => Keys.open(this.homeserver, this.ended))
      .catch((error) => {
        this.keys = null;
        throw error;
      });
    return this.keys;
  }
}

/** Synapse answers a repeated request from a cache, minutes old. A made-up type makes it new. */
export function freshNothing(): Json {
  return { not_types: ["*", randomId()] };
}
