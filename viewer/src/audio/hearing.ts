/** What one host has said of voice, and the streams that it sends. It ends with its link. */

import type { Link } from "../link/link";
import type { Streams } from "../link/streams";
import { type Counts, SLOTS, type Speaker, type VoiceWishes } from "../wire/voice";
import { Health } from "./health";
import { Seating } from "./seating";

/** Reports closer than this were queued behind a stall, and are stale. */
const REPORT_GAP_MS = 500;
/** The host need not report to one who does not hear, and the path is measured all the same. */
const UNREPORTED_MS = 2000;

export class Hearing {
  readonly health = new Health();
  speaking: ReadonlySet<string> = new Set();
  private readonly seatings = Array.from({ length: SLOTS }, () => new Seating());
  private wished = "";
  private reportedMs = -Infinity;
  private measuredMs = -Infinity;

  constructor(
    private readonly link: Link,
    readonly streams: Streams,
  ) {}

  get named(): (Speaker | null)[] {
    return this.seatings.map(({ named }) => named);
  }

  name(slots: (Speaker | null)[]): void {
    for (const [slot, seating] of this.seatings.entries()) seating.name(slots[slot] ?? null);
  }

  speakerOn(slot: number): Speaker | null {
    const seating = this.seatings[slot];
    // Asking what plays waits for another thread.
    return seating && !seating.isUnused ? seating.speaker(this.streams.playing(slot)) : null;
  }

  /** Sends only what is news. */
  wish(wishes: VoiceWishes): void {
    const summary = JSON.stringify(wishes);
    if (summary !== this.wished) this.link.send(wishes);
    this.wished = summary;
  }

  count(hosts: Counts, nowMs: number): void {
    if (nowMs - this.reportedMs < REPORT_GAP_MS) return;
    this.reportedMs = nowMs;
    this.measure(hosts, nowMs);
  }

  poll(nowMs: number): void {
    if (nowMs - this.measuredMs > UNREPORTED_MS) this.measure(null, nowMs);
  }

  private measure(hosts: Counts | null, nowMs: number): void {
    this.measuredMs = nowMs;
    // It fails only once the call has ended.
    this.streams.measure().then(
      (ours) => this.health.report(hosts, ours),
      () => {},
    );
  }
}
