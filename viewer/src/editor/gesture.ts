/** A drag or a run of nudges: others see it as it goes, and it is one step to undo. */

import type { Json } from "../wire/json";
import type { History } from "./history";
import { isSame, pick } from "./specs";

const SEND_EVERY_MS = 60;
/** With more on their way, the next would only be stale when it arrived. */
const MAX_UNANSWERED = 2;

export class Gesture {
  /** As of the last `set`. */
  changes: Json = {};
  readonly before: Json;
  private sent: Json = {};
  private accepted: Json = {};
  private sentMs = -Infinity;
  private unanswered = 0;
  private pinned = false;

  constructor(
    private readonly history: History,
    readonly id: string,
    /** Whether it would fall between one edit and the next. */
    private readonly falls: boolean,
  ) {
    this.before = history.outlet.specOf(id) ?? {};
  }

  set(changes: Json): void {
    this.changes = { ...this.changes, ...changes };
  }

  /** Call it often. What it leaves unsent goes with a later call, or with `finish`. */
  flush(nowMs: number): void {
    const isDue = nowMs - this.sentMs >= SEND_EVERY_MS && this.unanswered < MAX_UNANSWERED;
    if (!isDue || isSame(this.sent, this.changes)) return;
    this.sentMs = nowMs;
    this.pinned = this.falls && this.before.pinned !== true;
    // A refusal that lasts comes again at the end.
    this.send(this.pinned ? { pinned: true } : {}).catch(() => {});
  }

  /** Puts the card back where it was. */
  cancel(): Promise<void> {
    this.changes = pick(this.before, Object.keys(this.sent));
    return this.finish();
  }

  async finish(): Promise<void> {
    if (Object.keys(this.changes).length === 0) return;
    const last = this.send(this.pinned ? pick(this.before, ["pinned"]) : {});
    const applied = last.catch(() => {}).then(() => this.accepted);
    await this.history.record(this.id, this.before, applied);
    await last;
  }

  private async send(more: Json): Promise<void> {
    const { changes } = this;
    this.sent = changes;
    this.unanswered++;
    try {
      await this.history.outlet.edit(this.id, { ...changes, ...more });
      this.accepted = changes;
    } finally {
      this.unanswered--;
    }
  }
}
