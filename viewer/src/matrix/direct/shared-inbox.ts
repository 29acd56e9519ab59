/** One tab's side of the inbox, whether or not it is the tab that syncs. */

import { randomId } from "../../ids";
import type { Json } from "../../wire/json";
import { type Batch, eventsIn, messagesSinceJoining, type RoomBatch } from "./batch";
import { ChatReader } from "./chat";
import { Directory } from "./directory";
import { Holder, type Question } from "./holder";
import { type Homeserver, LoggedOut, Refused, Unreachable } from "./homeserver";
import type { Inbox, News, RoomSummary } from "./inbox";
import { hasKeys, noteEncrypted, wasEncrypted } from "./key-store";
import { ENCRYPTION } from "./state";
import { Tabs } from "./tabs";

/** Of the events that a tab missed while it was frozen, in each room. */
const CATCH_UP_LIMIT = 100;

export class SharedInbox implements Inbox {
  private since: string | null = null;
  private problem: string | null = null;
  private readonly listeners = new Set<(news: News) => void>();
  private readonly waiting = new Set<() => void>();
  private readonly tabs: Tabs<Batch, Question>;
  private readonly directory: Directory;
  private readonly attended = new Set<string>();
  /** Of whether a room is encrypted. Sync keeps the answer true, until there is a gap. */
  private readonly readings = new Map<string, Promise<void>>();
  /** No room ever leaves it. */
  private readonly encrypted = new Set<string>();
  private readonly chat: ChatReader = new ChatReader(
    (question) => this.tabs.ask(question),
    (line) => this.tell(line),
  );

  constructor(private readonly homeserver: Homeserver) {
    this.directory = new Directory(homeserver);
    this.tabs = new Tabs(
      `worldroom inbox 1 ${homeserver.userId} ${homeserver.deviceId}`,
      {
        hold: (tell, ended) => new Holder(homeserver, this.since, tell, ended),
        hear: (batch) => this.hear(batch),
      },
      navigator.locks,
    );
    document.addEventListener("freeze", () => this.tabs.stop());
    document.addEventListener("resume", () => this.tabs.start());
    window.addEventListener("pagehide", () => this.tabs.stop());
    window.addEventListener("pageshow", () => this.tabs.start());
    homeserver.login.ended.then(() => this.tabs.close(new LoggedOut().message));
    this.tabs.start();
  }

  listen(listener: (news: News) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  async live(): Promise<void> {
    while (this.since === null) {
      if (this.problem !== null) throw new Unreachable(this.problem);
      await new Promise<void>((resolve) => this.waiting.add(resolve));
    }
  }

  async rooms(): Promise<RoomSummary[]> {
    await this.live();
    return this.directory.list();
  }

  hasKeys(): Promise<boolean> {
    return hasKeys(this.homeserver);
  }

  async attend(roomId: string): Promise<void> {
    if (await this.isEncrypted(roomId)) await this.tabs.ask({ kind: "prepare" });
  }

  async signal(roomId: string, userId: string, deviceId: string, type: string, content: Json) {
    if (await this.isEncrypted(roomId)) {
      await this.tabs.ask({ kind: "signal", userId, deviceId, type, content });
    } else await this.homeserver.sendToDevices(type, { [userId]: { [deviceId]: content } });
  }

  async post(roomId: string, content: Json): Promise<void> {
    const [type, body] = (await this.isEncrypted(roomId))
      ? ["m.room.encrypted", (await this.tabs.ask({ kind: "encrypt", roomId, content })) as Json]
      : ["m.room.message", content];
    await this.homeserver.request("PUT", ["rooms", roomId, "send", type, randomId()], body);
  }

  async isEncrypted(roomId: string): Promise<boolean> {
    if (!this.readings.has(roomId)) this.readings.set(roomId, this.readEncryption(roomId));
    await this.readings.get(roomId);
    return this.encrypted.has(roomId);
  }

  /** Only the homeserver's word that there is no such event lets anything pass in the clear. */
  private async readEncryption(roomId: string): Promise<void> {
    try {
      await this.live();
      if (!wasEncrypted(this.homeserver, roomId)) {
        await this.homeserver.request("GET", ["rooms", roomId, "state", ENCRYPTION, ""]);
      }
      this.learnEncrypted(roomId);
    } catch (error) {
      if (!(error instanceof Refused && error.errcode === "M_NOT_FOUND")) {
        this.readings.delete(roomId);
        throw error;
      }
    }
    this.attended.add(roomId);
  }

  private learnEncrypted(roomId: string): void {
    this.encrypted.add(roomId);
    noteEncrypted(this.homeserver, roomId);
  }

  private hear(batch: Batch): void {
    const { from, since, problem, rooms = [], signals = [], ignored } = batch;
    if (since !== null && this.since !== null && from !== this.since) this.missed(this.since);
    this.since = since ?? this.since;
    if (problem !== this.problem) {
      this.problem = problem;
      this.tell({ kind: "problem", problem });
    }
    for (const wake of this.waiting) wake();
    this.waiting.clear();
    if (ignored) this.tell({ kind: "ignored", userIds: ignored });
    for (const room of rooms) this.hearOfRoom(room);
    if (this.directory.hear(rooms)) this.tell({ kind: "rooms" });
    for (const { roomId, sealed, ...signal } of signals) {
      if (this.attended.has(roomId) && (sealed || !this.encrypted.has(roomId))) {
        this.tell({ kind: "signal", roomId, signal });
      }
    }
  }

  private hearOfRoom({ roomId, membership, state, messages, gap }: RoomBatch): void {
    if (membership === "invite") {
      this.tell({ kind: "invited", roomId });
      return;
    }
    if (state.some(({ type, state_key }) => type === ENCRYPTION && !state_key)) {
      if (this.readings.has(roomId) || this.attended.has(roomId)) this.learnEncrypted(roomId);
    }
    if (state.length > 0) this.tell({ kind: "state", roomId, events: state });
    if (gap) this.tell({ kind: "gap", roomId });
    if (!this.attended.has(roomId)) return;
    for (const message of messages) this.chat.read(roomId, message, this.encrypted.has(roomId));
  }

  private missed(since: string): void {
    for (const roomId of this.attended) this.catchUp(roomId, since).catch(() => {});
    this.readings.clear();
    this.tell({ kind: "gap" });
    if (this.directory.distrust()) this.tell({ kind: "rooms" });
  }

  private async catchUp(roomId: string, since: string): Promise<void> {
    const { homeserver } = this;
    const query = { dir: "b", to: since, limit: String(CATCH_UP_LIMIT) };
    const path = ["rooms", roomId, "messages"];
    const { chunk } = await homeserver.request("GET", path, undefined, { query });
    const isEncrypted = await this.isEncrypted(roomId);
    const events = eventsIn({ events: chunk }).reverse();
    for (const message of messagesSinceJoining(events, homeserver.userId)) {
      this.chat.read(roomId, message, isEncrypted);
    }
  }

  /** A listener that fails costs the others nothing. */
  private tell(news: News): void {
    for (const listener of [...this.listeners]) {
      try {
        listener(news);
      } catch (error) {
        reportError(error);
      }
    }
  }
}
