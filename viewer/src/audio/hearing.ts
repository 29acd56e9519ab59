/** What one host has said of voice, and the streams that it or its SFU sends. It ends with its link. */

import type { Link } from "../link/link";
import { SfuCall } from "../link/sfu";
import type { Streams } from "../link/streams";
import {
  type Counts,
  type OfSfu,
  type SfuNews,
  SLOTS,
  type Speaker,
  type VoiceWishes,
} from "../wire/voice";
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
  private sfu: SfuCall | null = null;
  private voice: MediaStreamTrack | null = null;
  private copy: MediaStreamTrack | null = null;
  private wished = "";
  private reportedMs = -Infinity;
  private measuredMs = -Infinity;

  constructor(
    private readonly link: Link,
    private readonly streams: Streams,
    /** Told when the SFU's tracks come or go. */
    private readonly tracksChanged: () => void,
  ) {}

  get named(): (Speaker | null)[] {
    return this.seatings.map(({ named }) => named);
  }

  /** The host's and the SFU's. Only one of them carries a voice at a time. */
  tracks(slot: number): (MediaStreamTrack | null)[] {
    return [this.streams.track(slot), this.sfu?.track(slot) ?? null];
  }

  send(voice: MediaStreamTrack | null): void {
    this.voice = voice;
    this.sfu?.send(voice);
    this.sendCopy();
  }

  followSfu(news: SfuNews): void {
    if (news.type === "sfu_offer") this.callSfu(news.call, news.sdp);
    else if (news.call !== this.sfu?.id) return;
    else if (news.type === "sfu_answer") this.sfu.accept(news.sdp);
    else if (news.type === "sfu_only") this.sfu.only = news.only;
    else this.replaceSfu(null);
    this.sendCopy();
  }

  end(): void {
    this.send(null);
    this.replaceSfu(null);
  }

  name(slots: (Speaker | null)[]): void {
    for (const [slot, seating] of this.seatings.entries()) seating.name(slots[slot] ?? null);
  }

  speakerOn(slot: number): Speaker | null {
    const seating = this.seatings[slot];
    if (seating?.named?.sfu) return seating.named; // an SFU's packets do not say whose they are
    // Asking what plays waits for another thread.
    return seating && !seating.isUnused ? seating.speaker(this.streams.playing(slot)) : null;
  }

  /** Sends only what is news. */
  wish(wishes: VoiceWishes): void {
    const summary = JSON.stringify(wishes);
    if (summary !== this.wished) this.link.send(wishes);
    this.wished = summary;
  }

  count(hosts: Counts, hears: boolean, nowMs: number): void {
    if (nowMs - this.reportedMs < REPORT_GAP_MS) return;
    this.reportedMs = nowMs;
    this.measure(hosts, nowMs);
    const speaking = this.named.map(
      (on) => hears && on?.sfu === true && this.speaking.has(on.visit),
    );
    this.sfu?.watch(speaking, nowMs).catch(() => {});
  }

  poll(nowMs: number): void {
    if (nowMs - this.measuredMs > UNREPORTED_MS) this.measure(null, nowMs);
  }

  private measure(hosts: Counts | null, nowMs: number): void {
    this.measuredMs = nowMs;
    // It fails only once the call has ended.
    Promise.all([this.streams.measure(), this.sfu?.measure() ?? null]).then(
      ([ours, ofSfu]) => this.health.report(hosts, ours, ofSfu),
      () => {},
    );
  }

  private callSfu(call: number, offer: string): void {
    try {
      this.replaceSfu(new SfuCall(call, offer, this.streams.ice, (news) => this.tellOfSfu(news)));
    } catch {
      // The browser allows no more connections. Voice goes on through the host.
      this.tellOfSfu({ type: "sfu_hangup", call });
    }
  }

  private tellOfSfu(message: OfSfu): void {
    this.link.send(message);
    if (message.type === "sfu_hangup") this.replaceSfu(null);
    if (message.type === "sfu_reply") this.tracksChanged();
    this.sendCopy();
  }

  private replaceSfu(call: SfuCall | null): void {
    this.sfu?.close();
    this.sfu = call;
    call?.send(this.voice);
    this.tracksChanged();
  }

  private sendCopy(): void {
    const copy = (this.sfu?.needsCopy ?? true) ? this.voice : null;
    if (copy !== this.copy) this.streams.send(copy);
    this.copy = copy;
  }
}
