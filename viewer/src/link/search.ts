/** Looking for the host: whom to probe and when, and which answer to call. Does no I/O. */

import type { Signal } from "../matrix/connection";
import type { Room } from "../matrix/room";
import { type Peer, PROTOCOL_VERSION } from "../wire/messages";

const FIRST_WAIT_MS = 500;
const LAST_WAIT_MS = 5000;
/** How long a trusted host has to answer before a caretaker will do. */
const CARETAKER_WAIT_MS = 2000;
const SHUN_MS = 60_000;

/** What a visit has learnt of hosts, for its later searches. */
export class Acquaintances {
  /** Apart, so that a caretaker cannot make us forget where a trusted host was. */
  private ofTrusted: Peer[] = [];
  private ofLatest: Peer[] = [];
  /** Both hold at most one time for each member. */
  private readonly shunnedMs = new Map<string, number>();
  private readonly partedMs = new Map<string, number>();

  constructor(private readonly room: Room) {}

  /** The last host and its standbys, whose claims may not have arrived. */
  get accounts(): string[] {
    const peers = [...this.ofTrusted, ...this.ofLatest];
    return peers.map((peer) => peer.userId).filter((userId) => this.room.isJoined(userId));
  }

  meet(host: Peer, standbys: Peer[]): void {
    this.ofLatest = [host, ...standbys];
    if (this.room.isTrusted(host.userId)) this.ofTrusted = this.ofLatest;
  }

  /** For a caretaker that answered a probe and then brought no whole view. */
  shun(userId: string, nowMs: number): void {
    this.shunnedMs.set(userId, nowMs);
  }

  shuns(userId: string, nowMs: number): boolean {
    const sinceMs = this.shunnedMs.get(userId) ?? -Infinity;
    return nowMs - sinceMs < SHUN_MS && !this.room.isTrusted(userId);
  }

  part(userId: string, nowMs: number): void {
    this.partedMs.set(userId, nowMs);
  }

  /** Whoever dropped us last goes last, or a few caretakers could take turns at it for ever. */
  inTurn(peers: Peer[]): Peer[] {
    const partedMs = (peer: Peer) => this.partedMs.get(peer.userId) ?? -1;
    return peers.toSorted((a, b) => partedMs(a) - partedMs(b));
  }
}

export class HostSearch {
  /** Set once a host of another protocol version has answered. */
  heardOtherVersion = false;
  /** At most one for each member. */
  private readonly answers = new Map<string, Peer>();
  private probed = "";
  private nextProbeMs = 0;
  private waitMs = FIRST_WAIT_MS;
  private shunnedHeardMs = -Infinity;
  private wakingHeardMs = -Infinity;

  constructor(
    private readonly room: Room,
    private readonly me: string,
    readonly startedMs: number,
    private readonly known: Acquaintances,
  ) {}

  /** The accounts to probe now. A candidate's promotion starts the waits over, as a claim does. */
  probesDue(nowMs: number): string[] {
    const fingerprint = JSON.stringify(
      [...this.room.candidates(this.me)].map((entry) => [entry, this.room.isTrusted(entry[0])]),
    );
    if (fingerprint !== this.probed) this.waitMs = FIRST_WAIT_MS;
    else if (nowMs < this.nextProbeMs) return [];
    this.probed = fingerprint;
    this.nextProbeMs = nowMs + this.waitMs;
    this.waitMs = Math.min(this.waitMs * 2, LAST_WAIT_MS);
    return this.accounts();
  }

  hear({ sender, type, content }: Signal, nowMs: number): void {
    const { device_id: deviceId, sender_session_id: visit } = content;
    if (type !== "dev.worldroom.status" || !this.room.isJoined(sender)) return;
    if (this.known.shuns(sender, nowMs)) {
      this.shunnedHeardMs = nowMs;
    } else if (content["dev.worldroom.protocol"] !== PROTOCOL_VERSION) {
      this.heardOtherVersion = true;
    } else if (content.waking === true) {
      if (this.room.isTrusted(sender)) this.wakingHeardMs = nowMs;
    } else if (typeof deviceId === "string" && typeof visit === "string") {
      this.answers.set(sender, { userId: sender, deviceId, visit });
    }
  }

  /** Whether a caretaker that failed us is still answering. */
  hearsShunned(nowMs: number): boolean {
    return nowMs - this.shunnedHeardMs < 2 * LAST_WAIT_MS;
  }

  /** Whether a bot that slept is still loading the world. */
  hearsWaking(nowMs: number): boolean {
    return nowMs - this.wakingHeardMs < 2 * LAST_WAIT_MS;
  }

  trustedAnswer(): Peer | null {
    return [...this.answers.values()].find((peer) => this.room.isTrusted(peer.userId)) ?? null;
  }

  /** The host to call, or null while it is better to wait. */
  choice(nowMs: number): Peer | null {
    const trusted = this.trustedAnswer();
    if (trusted) return trusted;
    const present = [...this.answers.values()].filter((peer) => this.room.isJoined(peer.userId));
    const [caretaker = null] = this.known.inTurn(present);
    const mayImprove = this.accounts().some((userId) => this.room.isTrusted(userId));
    return mayImprove && nowMs - this.startedMs < CARETAKER_WAIT_MS ? null : caretaker;
  }

  private accounts(): string[] {
    return [...new Set([...this.room.candidates(this.me).keys(), ...this.known.accounts])];
  }
}
