/** The editor's commands: sent in order, and never faster than the host allows. */

import type { Json } from "../wire/json";
import type { Answer, Card, Command } from "../wire/messages";
import { familyOf } from "./specs";

/** Of the host's rate and burst. The rest is for the hand, and for jitter on the way. */
const SHARE = 0.8;
const BURST_S = 2;
const PARTS_PER_COMMAND = 25;
/** Commands of one job that may be unanswered at once. */
const BATCH = 32;

/** What editing needs of a world. */
export interface Site {
  card(id: string): Card | null;
  cards(): Iterable<Card>;
  ask(command: Command): Promise<Answer>;
  commandsPerSecond(): number;
}

export class Outlet {
  /** Edits that the host has yet to answer, oldest first. */
  private readonly unanswered = new Set<{ id: string; changes: Json }>();
  private turn: Promise<unknown> = Promise.resolve();
  /** When all that has been sent is paid for. */
  private paidMs = -Infinity;
  private closed = false;

  constructor(readonly site: Site) {}

  /** What is still waiting is not sent, since it would go to another world. */
  close(): void {
    this.closed = true;
  }

  /** As it will be once one's own edits have arrived. */
  specOf(id: string): Json | null {
    let spec = this.site.card(id)?.spec ?? null;
    for (const edit of this.unanswered) {
      if (spec && edit.id === id) spec = { ...spec, ...edit.changes };
    }
    return spec;
  }

  async edit(id: string, changes: Json): Promise<void> {
    const edit = { id, changes };
    const parts = familyOf(id, this.site.cards()).length;
    this.unanswered.add(edit);
    try {
      await this.send({ type: "edit", card: id, changes }, parts);
    } finally {
      this.unanswered.delete(edit);
    }
  }

  /** Gives the answer's value, or rejects with the refusal. `cards` is how many it moves. */
  async send(command: Command, cards = 1): Promise<unknown> {
    this.turn = this.turn.then(() => this.pay(1 + Math.floor(cards / PARTS_PER_COMMAND)));
    await this.turn;
    if (this.closed) throw new Error("you have left that world");
    const { error, value } = await this.site.ask(command);
    if (error !== null) throw new Error(error);
    return value;
  }

  private async pay(cost: number): Promise<void> {
    const rate = Math.max(1, this.site.commandsPerSecond());
    const costMs = (1000 * Math.min(cost, BURST_S * rate)) / (SHARE * rate);
    const nowMs = performance.now();
    const dueMs = Math.max(this.paidMs, nowMs);
    this.paidMs = dueMs + costMs;
    const waitMs = Math.min(dueMs, this.paidMs - 1000 * BURST_S) - nowMs;
    if (waitMs > 0) await new Promise((resolve) => setTimeout(resolve, waitMs));
  }
}

export async function inBatches<T>(items: T[], work: (item: T) => Promise<unknown>): Promise<void> {
  for (let at = 0; at < items.length; at += BATCH) {
    await Promise.all(items.slice(at, at + BATCH).map(work));
  }
}
