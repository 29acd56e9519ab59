/** The idle link to the first standby, by which a change of host needs no homeserver. */

import type { Signal } from "../matrix/connection";
import { isSamePeer, type Peer } from "../wire/messages";
import { CALL_LIFETIME_MS } from "./call";
import type { Exchange } from "./exchange";
import { type Line, openLine } from "./line";

const REDIAL_MS = 2000;

export class Spare {
  private line: Line | null = null;
  private dialledMs = -Infinity;
  private endedMs = -Infinity;

  constructor(
    private readonly exchange: Exchange,
    private readonly hearsHost: () => boolean,
    private readonly clock: () => number,
  ) {}

  /** The standby, once the link to it is open. */
  get peer(): Peer | null {
    return this.line?.link.isOpen ? this.line.peer : null;
  }

  /** However often the host changes its mind, there is at most one call in 2 s. */
  poll(standby: Peer | null): void {
    const nowMs = this.clock();
    if (this.line && !isSamePeer(this.line.peer, standby)) this.close();
    if (this.line) {
      const { link } = this.line;
      if (link.isOpen) link.poll();
      else if (nowMs - this.dialledMs > CALL_LIFETIME_MS) link.close("silent", "");
    } else if (standby && nowMs - Math.max(this.dialledMs, this.endedMs) >= REDIAL_MS) {
      this.dial(standby);
    }
  }

  hear(signal: Signal): void {
    this.line?.call.hear(signal);
  }

  /** Gives up the line if it is open and leads to `wanted`, or to anyone for null. Else closes it. */
  take(wanted: Peer | null): Line | null {
    const { line } = this;
    if (line?.link.isOpen && (!wanted || isSamePeer(line.peer, wanted))) {
      this.line = null;
      return line;
    }
    this.close();
    return null;
  }

  close(): void {
    const { line } = this;
    this.line = null;
    line?.link.close("leaving", "");
    line?.call.close();
  }

  private dial(standby: Peer): void {
    this.dialledMs = this.clock();
    const owner = { hearsHost: this.hearsHost, ended: () => this.onEnded() };
    try {
      this.line = openLine(this.exchange, standby, owner, this.clock);
    } catch {
      // It is tried again, and until then a change of host goes through the homeserver.
      this.exchange.refresh();
    }
  }

  private onEnded(): void {
    if (!this.line) return;
    this.line.call.close();
    this.line = null;
    this.endedMs = this.clock();
    this.exchange.refresh();
  }
}
