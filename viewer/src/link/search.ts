/** Looking for the host: whom to probe and when, and which answer to call. Does no I/O. */

import type { Signal } from "../matrix/connection";
import type { Room } from "../matrix/room";
import { type Peer, PROTOCOL_VERSION } from "../wire/messages";

const FIRST_WAIT_MS = 500;
const LAST_WAIT_MS = 5000;
/** How long a trusted host has to answer before a caretaker will do. */
const CARETAKER_WAIT_MS = 2000;

export class HostSearch {
  /** Set once a host of another protocol version has answered. */
  heardOtherVersion = false;
  /** At most one for each member. */
  private readonly answers = new Map<string, Peer>();
  private probed = "";
  private nextProbeMs = 0;
  private waitMs = FIRST_WAIT_MS;

  constructor(
    private readonly room: Room,
    private readonly me: string,
    readonly startedMs: number,
  ) {}

  /** The accounts to probe now. */
  probesDue(nowMs: number): string[] {
    const candidates = this.room.candidates(this.me);
    const fingerprint = JSON.stringify([...candidates]);
    if (fingerprint !== this.probed) this.waitMs = FIRST_WAIT_MS;
    else if (nowMs < this.nextProbeMs) return [];
    this.probed = fingerprint;
    this.nextProbeMs = nowMs + this.waitMs;
    this.waitMs = Math.min(this.waitMs * 2, LAST_WAIT_MS);
    return [...candidates.keys()];
  }

  hear({ sender, type, content }: Signal): void {
    const { device_id: deviceId, sender_session_id: visit } = content;
    if (type !== "dev.worldroom.status" || !this.room.isJoined(sender)) return;
    if (content["dev.worldroom.protocol"] !== PROTOCOL_VERSION) {
      this.heardOtherVersion = true;
    } else if (typeof deviceId === "string" && typeof visit === "string") {
      this.answers.set(sender, { userId: sender, deviceId, visit });
    }
  }

  /** The host to call, or null while it is better to wait. */
  choice(nowMs: number): Peer | null {
    const answers = [...this.answers.values()].filter((peer) => this.room.isJoined(peer.userId));
    const trusted = answers.find((peer) => this.room.isTrusted(peer.userId));
    const [caretaker] = answers;
    if (trusted || !caretaker) return trusted ?? null;
    const candidates = [...this.room.candidates(this.me).keys()];
    const mayImprove = candidates.some((userId) => this.room.isTrusted(userId));
    return mayImprove && nowMs - this.startedMs < CARETAKER_WAIT_MS ? null : caretaker;
  }
}
