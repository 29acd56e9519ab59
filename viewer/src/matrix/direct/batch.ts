/** Reads a sync's answer. Events are read one by one, so that a malformed one costs only itself. */

import { isObject, type Json, objectOrEmpty } from "../../wire/json";
import type { Signal, StateEvent } from "../connection";

export const IGNORE_LIST = "m.ignored_user_list";
/** No tab hosts, so probes and invitations to a call are not among them. */
const SIGNAL_TYPES = [
  "dev.worldroom.status",
  "m.call.answer",
  "m.call.candidates",
  "m.call.hangup",
];

/** An `m.room.message` or `m.room.encrypted`. */
export interface Message {
  type: string;
  event_id: string;
  sender: string;
  content: Json;
  origin_server_ts: number;
}

export interface RoomBatch {
  roomId: string;
  membership: "join" | "invite" | "leave";
  state: StateEvent[];
  messages: Message[];
  /** Events were left out or redacted, so `state` is not all that changed. */
  gap: boolean;
  /** Members after whom to call a room with no name. Null if they are as before. */
  heroes: string[] | null;
}

export interface RoomSignal extends Signal {
  roomId: string;
  /** It came by Olm, from the device that it names. */
  sealed: boolean;
}

export interface Batch {
  /** Where it started. A tab that had got elsewhere has missed something. */
  from: string | null;
  /** Where the next sync starts. Null until one has worked. */
  since: string | null;
  /** Why the last sync failed. */
  problem: string | null;
  rooms?: RoomBatch[];
  signals?: RoomSignal[];
  ignored?: string[];
}

export function readRooms(sync: Json, userId: string): RoomBatch[] {
  return (["leave", "invite", "join"] as const).flatMap((membership) => {
    const rooms = Object.entries(objectOrEmpty(objectOrEmpty(sync.rooms)[membership]));
    return rooms.map(([roomId, value]) => {
      const room = objectOrEmpty(value);
      const timeline = eventsIn(room.timeline);
      const heroes = objectOrEmpty(room.summary)["m.heroes"];
      return {
        roomId,
        membership,
        state: readStateEvents([...eventsIn(room.invite_state ?? room.state), ...timeline]),
        messages: messagesSinceJoining(timeline, userId),
        gap:
          objectOrEmpty(room.timeline).limited === true ||
          timeline.some(({ type }) => type === "m.room.redaction"),
        heroes: Array.isArray(heroes) ? heroes.filter((id) => typeof id === "string") : null,
      };
    });
  });
}

/** Undefined if the list has not changed. */
export function readIgnored(sync: Json): string[] | undefined {
  const list = eventsIn(sync.account_data).find(({ type }) => type === IGNORE_LIST);
  return list && Object.keys(objectOrEmpty(objectOrEmpty(list.content).ignored_users));
}

/** Null if that to-device event is no signal. */
export function readSignal({ sender, type, content }: Json, sealed: boolean): RoomSignal | null {
  if (typeof type !== "string" || !SIGNAL_TYPES.includes(type)) return null;
  if (typeof sender !== "string" || !isObject(content)) return null;
  const roomId = content.conf_id;
  return typeof roomId === "string" ? { roomId, sender, type, content, sealed } : null;
}

export function readStateEvents(events: unknown): StateEvent[] {
  return (Array.isArray(events) ? events : []).flatMap((event) => {
    const { type, state_key, sender, content, origin_server_ts, event_id, unsigned } =
      objectOrEmpty(event);
    if (typeof type !== "string" || typeof state_key !== "string") return [];
    if (typeof sender !== "string" || !isObject(content)) return [];
    const { replaces_state } = objectOrEmpty(unsigned);
    return {
      type,
      state_key,
      sender,
      content,
      origin_server_ts: Number(origin_server_ts) || 0,
      event_id: typeof event_id === "string" ? event_id : undefined,
      replaces: typeof replaces_state === "string" ? replaces_state : undefined,
    };
  });
}

export function eventsIn(section: unknown): Json[] {
  const { events } = objectOrEmpty(section);
  return Array.isArray(events) ? events.filter(isObject) : [];
}

/** The first sync after joining a room brings some of its history. */
export function messagesSinceJoining(timeline: Json[], userId: string): Message[] {
  const joining = timeline.findLastIndex(
    ({ type, state_key, content, unsigned }) =>
      type === "m.room.member" &&
      state_key === userId &&
      objectOrEmpty(content).membership === "join" &&
      objectOrEmpty(objectOrEmpty(unsigned).prev_content).membership !== "join",
  );
  return timeline.slice(joining + 1).flatMap((event) => {
    const { type, event_id, sender, content, origin_server_ts } = event;
    if (type !== "m.room.message" && type !== "m.room.encrypted") return [];
    if (typeof event_id !== "string" || typeof sender !== "string" || !isObject(content)) return [];
    return { type, event_id, sender, content, origin_server_ts: Number(origin_server_ts) || 0 };
  });
}
