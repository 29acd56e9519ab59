/** One visit to a room that has been joined: keeps the listener up to date from the inbox. */

import { reasonOf } from "../../errors";
import { readGuest } from "../../guests/ids";
import type { MatrixListener, StateEvent } from "../connection";
import { bringAvatar } from "./avatars";
import { type Homeserver, LoggedOut, Refused, Unreachable } from "./homeserver";
import { readIgnoreList } from "./ignoring";
import type { Inbox, News } from "./inbox";
import { KEYS_LOST } from "./key-store";
import { Barred, whyOut } from "./obstacles";
import { backOff } from "./pause";
import { MEMBER, State } from "./state";
import { furnish, successor } from "./upgrades";
import { newVisit } from "./visit";

/** Past this, news is dropped and the room's state is read afresh. */
const MAX_WAITING_NEWS = 5000;

export class Stay {
  state = new State();
  private visit = "";
  private ignored: string[] = [];
  private toldIgnored: string | null = null;
  private waiting: News[] = [];
  private wake = () => {};
  /** The room that the tombstone names, once that is known to be no continuation. */
  private deadEnd = "";
  private moving = false;
  private next: string | null = null;

  constructor(
    readonly roomId: string,
    private readonly homeserver: Homeserver,
    private readonly inbox: Inbox,
    private readonly listener: MatrixListener,
    private readonly ended: AbortSignal,
  ) {}

  /** Gives a reference to the room that replaces this one, or throws why the visit is over. */
  async run(): Promise<string> {
    // Listening starts before the state is read, so no change falls between the two.
    const stopListening = this.inbox.listen((news) => this.queue(news));
    this.ended.addEventListener("abort", () => this.wake());
    try {
      await this.begin();
      while (this.next === null) {
        const news = this.waiting.shift();
        if (news) await this.hear(news);
        else await new Promise<void>((resolve) => Object.assign(this, { wake: resolve }));
        this.ended.throwIfAborted();
      }
      return this.next;
    } catch (error) {
      this.deadEnd = this.state.replacement;
      if (!this.ended.aborted) this.tellTombstone();
      throw error;
    } finally {
      stopListening();
    }
  }

  setIgnored(userIds: string[]): void {
    this.ignored = userIds;
    const { userId: me } = this.homeserver;
    const isHere = (userId: string) => this.state.event(MEMBER, userId) ?? readGuest(userId);
    const here = userIds.filter((userId) => userId !== me && isHere(userId));
    if (this.ended.aborted || here.join() === this.toldIgnored) return;
    this.toldIgnored = here.join();
    this.listener.ignored(here);
  }

  private async begin(): Promise<void> {
    const { homeserver, roomId, listener } = this;
    const { userId, deviceId } = homeserver;
    await this.inbox.live();
    const [events, ignored, visit] = await Promise.all([
      homeserver.readState(roomId),
      readIgnoreList(homeserver),
      newVisit(userId),
      this.attend(),
    ]);
    this.ended.throwIfAborted();
    this.state = new State(events);
    this.visit = visit;
    if (this.state.membership(userId) !== "join") throw whyOut(this.state.event(MEMBER, userId));
    listener.relayOnly(false);
    listener.ready({ userId, deviceId, roomId, visit }, events);
    this.setIgnored(ignored);
    // The world can be entered without either, and a room may allow neither.
    bringAvatar(homeserver, roomId, this.state).catch(() => {});
    furnish(homeserver, roomId, this.state).catch(() => {});
    this.followUpgrade();
  }

  private async attend(): Promise<void> {
    try {
      await this.inbox.attend(this.roomId);
    } catch (error) {
      if ([Unreachable, LoggedOut, Refused].some((kind) => error instanceof kind)) throw error;
      const reason = reasonOf(error);
      throw new Barred(reason === KEYS_LOST ? "keys-lost" : "no-keys", reason);
    }
  }

  private queue(news: News): void {
    if ("roomId" in news && news.roomId !== this.roomId) return;
    if (this.waiting.length >= MAX_WAITING_NEWS) this.waiting = [{ kind: "gap" }];
    this.waiting.push(news);
    this.wake();
  }

  private async hear(news: News): Promise<void> {
    const { listener } = this;
    switch (news.kind) {
      case "state":
        return this.change(news.events);
      case "gap":
        if (!news.roomId)
          this.setIgnored(await readIgnoreList(this.homeserver).catch(() => this.ignored));
        return this.reread();
      case "chat":
        return listener.chat(news.sender, news.text, news.guest);
      case "signal":
        if (news.signal.content.dest_session_id === this.visit) listener.signal(news.signal);
        return;
      case "ignored":
        return this.setIgnored(news.userIds);
      case "problem":
        return listener.homeserver(news.problem);
    }
  }

  private async change(events: StateEvent[]): Promise<void> {
    const { userId } = this.homeserver;
    const own = new State(events).event(MEMBER, userId);
    // News can be older than the state that was read, so a leave is confirmed first.
    if (own && own.content.membership !== "join") return this.reread(own);
    const { changes, unsure } = this.state.sift(events);
    if (changes.length > 0) await this.apply(changes);
    if (unsure) await this.reread();
  }

  private async reread(own?: StateEvent): Promise<void> {
    const { homeserver, ended } = this;
    for (let failures = 1; !ended.aborted; failures++) {
      let events: StateEvent[];
      try {
        events = await homeserver.readState(this.roomId);
      } catch (error) {
        if (error instanceof Refused) throw whyOut(own);
        if (!(error instanceof Unreachable)) throw error;
        await backOff(failures, ended);
        continue;
      }
      const member = new State(events).event(MEMBER, homeserver.userId);
      if (member?.content.membership !== "join") throw whyOut(member);
      return this.apply(events);
    }
  }

  private async apply(events: StateEvent[]): Promise<void> {
    this.ended.throwIfAborted();
    const wasEncrypted = this.state.isEncrypted;
    this.state.apply(events);
    this.setIgnored(this.ignored);
    this.listener.state(events);
    this.tellTombstone();
    this.followUpgrade();
    // Others can encrypt for this device only once it has published keys.
    if (this.state.isEncrypted && !wasEncrypted) await this.attend();
  }

  /** One that leads nowhere is blanked, or the page would say "moving" for ever. */
  private tellTombstone(): void {
    const tombstone = this.state.event("m.room.tombstone");
    if (tombstone && this.state.replacement === this.deadEnd) {
      this.listener.state([{ ...tombstone, content: {} }]);
    }
  }

  /** The visit goes on until the new room can be entered. */
  private async followUpgrade(): Promise<void> {
    if (this.moving) return;
    this.moving = true;
    for (let failures = 1; this.isReplaced && this.next === null; failures++) {
      const { replacement } = this.state;
      try {
        this.next = await successor(this.homeserver, this.roomId, this.state);
        if (this.next === null) this.deadEnd = replacement;
      } catch {
        await backOff(failures, this.ended);
      }
      if (!this.ended.aborted) this.tellTombstone();
    }
    this.moving = false;
    if (this.next !== null) this.wake();
  }

  private get isReplaced(): boolean {
    return !this.ended.aborted && !["", this.deadEnd].includes(this.state.replacement);
  }
}
