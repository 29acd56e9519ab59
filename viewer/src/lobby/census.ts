/**
 * Who is inside each world on screen. A probe waits on the homeserver for every device that is
 * offline, so few are sent, and ever fewer where nobody answers. Does no I/O.
 */

import type { Signal } from "../matrix/connection";
import type { Room } from "../matrix/room";

const PROBES_PER_S = 5;
const BURST = 20;
const ANSWER_MS = 4000;
/** A world is asked again this long after its first silence, in case one probe was lost. */
const SECOND_TRY_MS = 6000;
const REFRESH_MS = 30_000;
const LAST_WAIT_MS = 300_000;
export const MAX_PEOPLE_LISTED = 100;

/** User IDs if a host has answered. */
export type Presence = string[] | "asking" | "no-host" | "unknown";

interface Watch {
  room: Room;
  candidates: string;
  presence: Presence;
  /** Whether this round's answer is a trusted host's, which no caretaker's replaces. */
  settled: boolean;
  dueMs: number;
  /** When this round's silence means that nobody hosts. */
  silentMs: number;
  silences: number;
  /** When an answer of "nobody" counts, unless a host has listed people by then. */
  emptyMs?: number;
}

export class Census {
  private readonly watches = new Map<string, Watch>();
  private readonly onScreen = new Set<string>();
  private credit = BURST;
  private creditedMs: number | null = null;

  constructor(
    private readonly me: string,
    private readonly probe: (roomId: string, userId: string) => Promise<void>,
    private readonly changed: () => void,
  ) {}

  presence(roomId: string): Presence {
    return this.watches.get(roomId)?.presence ?? "asking";
  }

  /** Asks afresh if its possible hosts, or their claims, have changed. */
  watch(roomId: string, room: Room): void {
    const candidates = JSON.stringify([...room.candidates(this.me)]);
    const known = this.watches.get(roomId);
    const watch = known ?? { presence: "asking" as const, settled: false, silentMs: Infinity };
    const round = known?.candidates === candidates ? known : { dueMs: 0, silences: 0 };
    const { dueMs, silences } = round;
    this.watches.set(roomId, Object.assign(watch, { room, candidates, dueMs, silences }));
    this.onScreen.add(roomId);
  }

  unwatch(roomId: string): void {
    this.onScreen.delete(roomId);
  }

  tick(nowMs: number): void {
    const earned = ((nowMs - (this.creditedMs ?? nowMs)) / 1000) * PROBES_PER_S;
    [this.credit, this.creditedMs] = [Math.min(BURST, this.credit + earned), nowMs];
    for (const watch of this.watches.values()) {
      if (nowMs >= (watch.emptyMs ?? Infinity)) this.set(watch, []);
      if (nowMs < watch.silentMs) continue;
      watch.silentMs = Infinity;
      const waitMs = watch.silences++ ? REFRESH_MS * 2 ** (watch.silences - 1) : SECOND_TRY_MS;
      if (watch.dueMs > 0) watch.dueMs = nowMs + Math.min(waitMs, LAST_WAIT_MS);
      this.set(watch, "no-host");
    }
    const due = [...this.watches].filter(
      ([id, { dueMs }]) => this.onScreen.has(id) && dueMs <= nowMs,
    );
    for (const [roomId, watch] of due.sort(([, a], [, b]) => a.dueMs - b.dueMs)) {
      if (this.credit > 0) this.ask(roomId, watch, nowMs);
    }
  }

  hear(roomId: string, { sender, type, content }: Signal): void {
    const watch = this.watches.get(roomId);
    if (!watch || type !== "dev.worldroom.status" || !watch.room.isJoined(sender)) return;
    const isTrusted = watch.room.isTrusted(sender);
    if (watch.settled && !isTrusted) return;
    const listed = Array.isArray(content.people) ? content.people.slice(0, MAX_PEOPLE_LISTED) : [];
    const people = listed.filter((id) => typeof id === "string" && watch.room.isJoined(id));
    // A fleet's sleeping reserves say that nobody is inside, whatever its host says.
    const wasOccupied = Array.isArray(watch.presence) && watch.presence.length > 0;
    const isInDoubt = wasOccupied && !people.length && watch.room.candidates(this.me).size > 2;
    if (isInDoubt && watch.settled) return;
    const dueMs = Math.min(watch.dueMs, (this.creditedMs ?? 0) + REFRESH_MS);
    Object.assign(watch, { settled: isTrusted, silentMs: Infinity, silences: 0, dueMs });
    if (isInDoubt) watch.emptyMs = (this.creditedMs ?? 0) + ANSWER_MS;
    else this.set(watch, [...new Set(people)]);
  }

  private async ask(roomId: string, watch: Watch, nowMs: number): Promise<void> {
    const accounts = [...watch.room.candidates(this.me).keys()];
    this.credit -= accounts.length;
    Object.assign(watch, { settled: false, dueMs: nowMs + REFRESH_MS, silentMs: Infinity });
    const before = watch.presence;
    const sent = await Promise.allSettled(accounts.map((userId) => this.probe(roomId, userId)));
    if (watch.presence !== before) return; // the answer came first
    // Silence says nothing if the question never left.
    if (sent.some(({ status }) => status === "rejected")) this.set(watch, "unknown");
    else watch.silentMs = (this.creditedMs ?? nowMs) + ANSWER_MS;
  }

  private set(watch: Watch, presence: Presence): void {
    watch.presence = presence;
    watch.emptyMs = Infinity;
    this.changed();
  }
}
