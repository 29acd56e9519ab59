/** A drag or a run of nudges: others see it as it goes, and it is one step to undo. */

import type { Json } from "../wire/json";
import type { History } from "./history";
import { isSame, pick } from "./specs";

const SEND_EVERY_MS = 45;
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

  constructor(
    private readonly history: History,
    readonly id: string,
    /**
     * For a body that would fall, the pose to keep it in. It is held up by saying so again and
     * again: a pin would be saved, and stay if this page died.
     */
    private readonly held: Json | null,
  ) {
    this.before = history.outlet.specOf(id) ?? {};
  }

  set(changes: Json): void {
    this.changes = { ...this.held, ...this.changes, ...changes };
  }

  /** Call it often. What it leaves unsent goes with a later call, or with `finish`. */
  flush(nowMs: number): void {
    const isDue = nowMs - this.sentMs >= SEND_EVERY_MS && this.unanswered < MAX_UNANSWERED;
    const isNeeded = this.held ? this.hasBegun : !isSame(this.sent, this.changes);
    if (!isDue || !isNeeded) return;
    this.sentMs = nowMs;
    // A refusal that lasts comes again at the end.
    this.send().catch(() => {});
  }

  /** Puts the card back where it was. */
  cancel(): Promise<void> {
    this.changes = pick(this.before, Object.keys(this.sent));
    return this.finish();
  }

  async finish(): Promise<void> {
    if (!this.hasBegun) return;
    const last = this.send();
    const applied = last.catch(() => {}).then(() => this.accepted);
    await this.history.record(this.id, this.before, applied);
    await last;
  }

  private get hasBegun(): boolean {
    return Object.keys(this.changes).length > 0;
  }

  private async send(): Promise<void> {
    const { changes } = this;
    this.sent = changes;
    this.unanswered++;
    try {
      await this.history.outlet.edit(this.id, changes);
      this.accepted = changes;
    } finally {
      this.unanswered--;
    }
  }
}
