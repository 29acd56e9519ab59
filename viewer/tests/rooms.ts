import type { StateEvent } from "../src/matrix/connection";
import { Room } from "../src/matrix/room";
import type { Json } from "../src/wire/json";

let stamps = 0;

/** Each is newer than the one before. */
export function state(type: string, key: string, content: Json): StateEvent {
  return { type, state_key: key, sender: "@creator:x", content, origin_server_ts: stamps++ };
}

export const member = (userId: string, displayname?: string, membership = "join") =>
  state("m.room.member", userId, { membership, displayname });

export const claim = (userId: string, visit = "0123456789abcdef") =>
  state("dev.worldroom.host", userId, { visit });

/** Joined: `@creator:x`, `@mod:x` with power 50, and `@me:x` and `@other:x` with none. */
export function roomWith(...events: StateEvent[]): Room {
  return new Room([
    state("m.room.create", "", { room_version: "12" }),
    state("m.room.power_levels", "", { users: { "@mod:x": 50 } }),
    ...["@creator:x", "@mod:x", "@me:x", "@other:x"].map((userId) => member(userId)),
    ...events,
  ]);
}
