/** A room's state events, as they were sent. `Room` says what they mean inside a world. */

import type { Json } from "../../wire/json";
import type { StateEvent } from "../connection";

/** Both the room's type, and the event that names its scene. */
export const WORLD = "org.matrix.msc3815.world";
/** An avatar that a bot set for a member, who asked in the chat. */
export const GIVEN_AVATAR = "dev.worldroom.avatar";
export const ENCRYPTION = "m.room.encryption";
export const MEGOLM = "m.megolm.v1.aes-sha2";
export const MEMBER = "m.room.member";

export class State {
  private readonly events = new Map<string, StateEvent>();

  constructor(events: StateEvent[] = []) {
    this.apply(events);
  }

  apply(events: StateEvent[]): void {
    for (const event of events) this.events.set(placeOf(event.type, event.state_key), event);
  }

  /**
   * Which of a sync's events to apply, and whether the state must be read afresh.
   *
   * When two events are sent at once, sync describes the later one's branch, and so may bring back
   * what the earlier one replaced. An event therefore counts only if it replaces the one held.
   */
  sift(events: StateEvent[]): { changes: StateEvent[]; unsure: boolean } {
    const changes = new State();
    const doubts = new Set<string>();
    for (const event of events) {
      const { type, state_key } = event;
      const held = changes.event(type, state_key) ?? this.event(type, state_key);
      const isNext = !held || held.event_id === event.replaces;
      if (isNext) changes.apply([event]);
      if (isNext || held.event_id === event.event_id) doubts.delete(placeOf(type, state_key));
      else doubts.add(placeOf(type, state_key));
    }
    return { changes: changes.all, unsure: doubts.size > 0 };
  }

  get all(): StateEvent[] {
    return [...this.events.values()];
  }

  event(type: string, key = ""): StateEvent | undefined {
    return this.events.get(placeOf(type, key));
  }

  content(type: string, key = ""): Json {
    return this.event(type, key)?.content ?? {};
  }

  /** One key of an event's content. Empty unless it is text. */
  text(type: string, name: string, key = ""): string {
    const value = this.content(type, key)[name];
    return typeof value === "string" ? value : "";
  }

  membership(userId: string): string {
    return this.text(MEMBER, "membership", userId);
  }

  /** A room's type is fixed when it is made, so any other becomes a world by a scene. */
  get isWorld(): boolean {
    return this.text("m.room.create", "type") === WORLD || this.text(WORLD, "scene_url") !== "";
  }

  /** Redacting the event does not end encryption, so its content does not count. */
  get isEncrypted(): boolean {
    return this.event(ENCRYPTION) !== undefined;
  }

  get replacement(): string {
    return this.text("m.room.tombstone", "replacement_room");
  }
}

function placeOf(type: string, key: string): string {
  return JSON.stringify([type, key]);
}
