/** Notices a voice stream that has died, from the packets that its two ends have counted. */

const DEAD_PACKETS = 25;
const DEAD_REPORTS = 2;
const FIRST_REPAIR_MS = 10_000;
const LAST_REPAIR_MS = 320_000;

/** One direction of one link. */
export class Pulse {
  /** Whether packets arrived since the report before. */
  flowing = false;
  private received = 0;
  /** Sent and not received, as of the last arrival. A stale report cannot lower it. */
  private excused = 0;
  private strikes = 0;

  get dead(): boolean {
    return this.strikes >= DEAD_REPORTS;
  }

  report(sent: number, received: number): void {
    this.flowing = received > this.received;
    this.received = received;
    if (this.flowing) this.excused = Math.max(this.excused, sent - received);
    this.strikes = sent - received - this.excused >= DEAD_PACKETS ? this.strikes + 1 : 0;
  }
}

/** When a dead stream is worth a new call. */
export class Repairs {
  private waitMs = FIRST_REPAIR_MS;
  private nextMs = -Infinity;

  /** Says yes once, and then not for ever longer. */
  take(nowMs: number): boolean {
    if (nowMs < this.nextMs) return false;
    if (nowMs - this.nextMs > LAST_REPAIR_MS) this.waitMs = FIRST_REPAIR_MS;
    this.nextMs = nowMs + this.waitMs;
    this.waitMs = Math.min(this.waitMs * 2, LAST_REPAIR_MS);
    return true;
  }
}
