/** Keeps one visit linked to whoever hosts: search, call, follow, and change hosts. */

import { reasonOf } from "../errors";
import type { Identity, Signal } from "../matrix/connection";
import type { Room } from "../matrix/room";
import { isSamePeer, type Peer } from "../wire/messages";
import type { Exchange } from "./exchange";
import { type Line, openLine } from "./line";
import type { Delivered, Ending, Link, LinkOwner } from "./link";
import { Acquaintances, HostSearch } from "./search";
import { Spare } from "./spare";
import { Stopwatch } from "./stopwatch";

/** A search with no answer by now is reported as such, and goes on. */
const NO_HOST_MS = 3000;
/** Covers an election with no standby, which takes up to 7 s, and the call after it. */
const SWITCH_MS = 10_000;
/** Since the last part of a trusted host's first view. */
const STALLED_VIEW_MS = 20_000;
/** For the whole of a caretaker's, which could otherwise trickle in for ever. */
const CARETAKER_VIEW_MS = 8000;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 8000;
/** After a link that lasted this long, the search starts at once. */
const STEADY_LINK_MS = 10_000;
/** Endings that are part of a world's life, and need no explaining. */
const ROUTINE = new Set(["leaving", "moved", "not_hosting", "silent"]);

export type Standing =
  | { phase: "searching" | "no-host" }
  | { phase: "calling"; host: Peer }
  /** While `switching`, the host is the one that has gone, and its view is still good to show. */
  | { phase: "inside" | "switching"; host: Peer; saving: boolean }
  | { phase: "trouble"; code: string; message: string };

/**
 * Why we take a peer for the host: it answered a probe, or the last host named it. A caretaker can
 * name a visit that does not exist, so its word is hearsay until that peer welcomes us.
 */
type Grounds = "answer" | "referral" | "hearsay";

/** The line to the host, from the call on. */
interface Stay extends Line {
  grounds: Grounds;
  sinceMs: number;
  /** For the first view. */
  waited: Stopwatch;
  complete: boolean;
  saving: boolean;
  standby: Peer | null;
}

export class Follower {
  /** From the first probe, or the end of the last link, to the complete view. */
  entryMs: number | null = null;
  private stay: Stay | null = null;
  /** Runs beside the stay, unless that is with a trusted host. */
  private search: HostSearch | null = null;
  private readonly known: Acquaintances;
  private readonly spare: Spare;
  private switching: { host: Peer; saving: boolean; untilMs: number } | null = null;
  private trouble: { code: string; message: string; userId: string } | null = null;
  private retryMs = FIRST_RETRY_MS;
  /** A caretaker's failure delays only calls to caretakers. A trusted host's delays the search. */
  private searchAtMs = 0;
  private caretakerAtMs = 0;
  private beganMs: number;
  private left = false;

  constructor(
    private readonly exchange: Exchange,
    private readonly me: Identity,
    private readonly room: Room,
    private readonly world: LinkOwner,
    private readonly clock: () => number,
  ) {
    this.beganMs = clock();
    this.known = new Acquaintances(room);
    this.spare = new Spare(exchange, () => this.link?.heardLately ?? false, clock);
  }

  get line(): Line | null {
    return this.stay;
  }

  get link(): Link | null {
    return this.stay?.link ?? null;
  }

  /** The peer at the other end of an open idle link. */
  get standby(): Peer | null {
    return this.spare.peer;
  }

  get standing(): Standing {
    const { stay, search, switching, trouble } = this;
    const nowMs = this.clock();
    if (stay?.complete) return { phase: "inside", host: stay.peer, saving: this.saves(stay) };
    if (switching && nowMs < switching.untilMs) {
      return { phase: "switching", host: switching.host, saving: switching.saving };
    }
    if (!stay && search && nowMs - search.startedMs > NO_HOST_MS && !search.hearsWaking(nowMs)) {
      if (search.heardOtherVersion) return { phase: "trouble", code: "version", message: "" };
      if (!trouble || !search.hearsShunned(nowMs)) return { phase: "no-host" };
    }
    // Stays up while trying again, or it would flicker with every attempt.
    if (trouble && !this.outranks(stay, trouble.userId)) {
      return { phase: "trouble", code: trouble.code, message: trouble.message };
    }
    return stay ? { phase: "calling", host: stay.peer } : { phase: "searching" };
  }

  poll(): void {
    if (this.left) return;
    if (this.stay) this.watch(this.stay);
    this.seek(this.clock());
    const standby = this.stay?.standby;
    this.spare.poll(standby && this.room.isJoined(standby.userId) ? standby : null);
  }

  hear(signal: Signal): void {
    const { conf_id: roomId, dest_session_id: visit } = signal.content;
    if (roomId !== this.me.roomId || visit !== this.me.visit) return;
    this.search?.hear(signal, this.clock());
    this.stay?.call.hear(signal);
    this.spare.hear(signal);
    this.poll();
  }

  /** Calls the same host afresh, and its standby too. */
  redial(): void {
    const { stay } = this;
    this.spare.close();
    this.hangUp();
    if (stay) this.follow(stay.peer, stay.grounds);
  }

  /** For good. */
  leave(): void {
    this.left = true;
    this.spare.close();
    this.hangUp();
  }

  private outranks(stay: Stay | null, userId: string): boolean {
    return stay !== null && this.room.isTrusted(stay.peer.userId) && !this.room.isTrusted(userId);
  }

  /** Any member can say that it saves. */
  private saves(stay: Stay): boolean {
    return stay.saving && this.room.isTrusted(stay.peer.userId);
  }

  /** Whether no answer to a probe could name a better host. */
  private isSettled(stay: Stay): boolean {
    return stay.grounds !== "hearsay" && this.room.isTrusted(stay.peer.userId);
  }

  private watch(stay: Stay): void {
    const { peer, link, complete, waited } = stay;
    const limitMs = this.isSettled(stay) ? STALLED_VIEW_MS : CARETAKER_VIEW_MS;
    if (!complete && waited.read() > limitMs) {
      this.trouble = { code: "unreachable", message: "the call timed out", userId: peer.userId };
      link.close("silent", "no complete view arrived");
    } else if (!this.room.isJoined(peer.userId)) {
      link.close("leaving", "the host is no longer in the room");
    } else link.poll();
  }

  private seek(nowMs: number): void {
    const { stay, room } = this;
    if (stay ? this.isSettled(stay) : nowMs < this.searchAtMs) {
      this.search = null;
      return;
    }
    if (!this.search) {
      this.search = new HostSearch(room, this.me.userId, nowMs, this.known);
      this.exchange.refresh();
    }
    const { search } = this;
    const host = stay || nowMs < this.caretakerAtMs ? search.trustedAnswer() : search.choice(nowMs);
    if (!host || !this.exchange.ready) {
      for (const userId of search.probesDue(nowMs))
        this.exchange.probe(userId, nowMs - search.startedMs);
    } else if (stay && isSamePeer(stay.peer, host)) {
      stay.grounds = "answer";
    } else {
      // What caretakers did to the wait says nothing of a trusted host.
      if (stay) this.retryMs = FIRST_RETRY_MS;
      this.hangUp();
      this.follow(this.spare.take(host) ?? host, "answer");
    }
  }

  /** Calls a peer, or says hello on the idle line to one. */
  private follow(target: Peer | Line, grounds: Grounds): void {
    const owner: LinkOwner = {
      hello: () => this.world.hello(),
      message: (message) => this.onMessage(message),
      frame: (frame) => this.world.frame(frame),
      ended: (ending) => this.onEnded(ending),
    };
    let line: Line;
    try {
      line = "link" in target ? target : openLine(this.exchange, target, owner, this.clock);
    } catch (error) {
      const { userId } = "link" in target ? target.peer : target;
      this.trouble = { code: "unreachable", message: reasonOf(error), userId };
      this.switching = this.search = null;
      this.searchAtMs = this.clock() + this.nextPauseMs();
      return;
    }
    this.stay = {
      ...line,
      grounds,
      sinceMs: this.clock(),
      waited: new Stopwatch(this.clock),
      complete: false,
      saving: false,
      standby: null,
    };
    if (line === target) line.link.promote(owner);
  }

  private onMessage(message: Delivered): void {
    const { stay } = this;
    if (!stay) return;
    this.world.message(message);
    if (message.type === "welcome") {
      stay.saving = message.saving;
      if (stay.grounds === "hearsay") stay.grounds = "referral";
      this.known.meet(stay.peer, []);
    } else if (message.type === "standbys") {
      stay.standby = message.standbys[0] ?? null;
      this.known.meet(stay.peer, message.standbys);
    } else if (message.type === "view" && !stay.complete) {
      if (this.room.isTrusted(stay.peer.userId)) stay.waited.reset();
      if (!message.complete) return;
      stay.complete = true;
      this.trouble = this.switching = null;
      this.entryMs = this.clock() - this.beganMs;
    }
  }

  /** Leaves the host by our own choice, which is not held against it. */
  private hangUp(): void {
    const ending = { code: "leaving", message: "", successor: null };
    this.detach(ending)?.link.close(ending.code, ending.message);
  }

  private detach(ending: Ending): Stay | null {
    const { stay } = this;
    if (!stay) return null;
    this.stay = null;
    stay.call.close();
    this.world.ended(ending);
    if (stay.complete) {
      this.beganMs = this.clock();
      const untilMs = this.beganMs + SWITCH_MS;
      this.switching = { host: stay.peer, saving: this.saves(stay), untilMs };
    }
    return stay;
  }

  private onEnded(ending: Ending): void {
    const stay = this.detach(ending);
    if (!stay) return;
    const nowMs = this.clock();
    const { userId } = stay.peer;
    const trusted = this.room.isTrusted(userId);
    if (stay.complete && nowMs - stay.sinceMs > STEADY_LINK_MS) this.retryMs = FIRST_RETRY_MS;
    this.known.part(userId, nowMs);
    // One that was only named by another never claimed to host.
    if (!trusted && !stay.complete && stay.grounds === "answer") this.known.shun(userId, nowMs);

    const mayHop = this.retryMs < LAST_RETRY_MS;
    const resumeMs = nowMs + this.nextPauseMs();
    if (this.isSettled(stay)) this.searchAtMs = resumeMs;
    else this.caretakerAtMs = resumeMs;
    this.search = null;

    const successor = ending.successor && this.mayCall(ending.successor) ? ending.successor : null;
    if (!ROUTINE.has(ending.code)) {
      this.trouble = { code: ending.code, message: ending.message, userId };
      this.switching = null;
      this.spare.close();
    }
    const next = this.spare.take(ending.successor) ?? (mayHop ? successor : null);
    if (next) this.follow(next, this.isSettled(stay) ? "referral" : "hearsay");
    this.seek(nowMs);
  }

  private mayCall({ userId }: Peer): boolean {
    return this.room.isJoined(userId) && !this.known.shuns(userId, this.clock());
  }

  /** None after the first ending, and then ever longer. */
  private nextPauseMs(): number {
    const pauseMs = this.retryMs - FIRST_RETRY_MS;
    this.retryMs = Math.min(this.retryMs * 2, LAST_RETRY_MS);
    return pauseMs;
  }
}
