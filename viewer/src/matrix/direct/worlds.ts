/** Finding and joining a world's room. */

import { reasonOf } from "../../errors";
import { type Json, objectOrEmpty } from "../../wire/json";
import type { Destination } from "../connection";
import { type RoomReference, readReference, serverOf, writeReference } from "../references";
import { Room } from "../room";
import { type Homeserver, LoggedOut, Refused, Unreachable } from "./homeserver";
import { Barred } from "./obstacles";
import { MEMBER, WORLD } from "./state";

const JOIN_TIMEOUT_MS = 120_000;
const MAX_ALIAS_SERVERS = 5;

interface Found {
  roomId: string;
  via: string[];
  /** What the user knows it by, in messages. */
  called: string;
}

/** Joins nothing. Throws `Barred` if the room is known to be no world. */
export async function lookUp(homeserver: Homeserver, room: string): Promise<Destination> {
  const found = await find(homeserver, room);
  const { roomId, via } = found;
  const isWorld = await holdsWorld(homeserver, roomId);
  if (isWorld === false) throw noWorld(found);
  const { name } = isWorld
    ? await homeserver.readEvent(roomId, "m.room.name")
    : await summaryOf(homeserver, found);
  return { roomId, name: plainName(name), reference: writeReference({ idOrAlias: roomId, via }) };
}

/**
 * Joins if need be. A room that turns out to be no world is left again, unless that would lose an
 * invitation. Someone who has left the room or was put out of it comes back only if they say so,
 * with `again`.
 */
export async function joinWorld(homeserver: Homeserver, room: string, again: boolean) {
  const found = await find(homeserver, room);
  const { roomId } = found;
  const [{ membership }, isWorld] = await Promise.all([
    homeserver.readEvent(roomId, MEMBER, homeserver.userId),
    holdsWorld(homeserver, roomId),
  ]);
  if (membership === "join" && isWorld === false) throw noWorld(found);
  if (membership === "join") return { roomId, newcomer: false };
  const summary = await summaryOf(homeserver, found);
  // A former member reads the state as it was when they left, without a later invitation.
  if (membership === "leave" && summary.membership !== "invite" && !again) {
    throw new Barred("left", "You left this world's room, or a moderator removed you.");
  }
  await join(homeserver, found);
  if (!isWorld && summary.room_type !== WORLD) {
    // A large homeserver may refuse this just after the join, which is no reason to leave.
    const create = await homeserver.request("GET", ["rooms", roomId, "state", "m.room.create", ""]);
    if (create.type !== WORLD && !(await isAdopted(homeserver, roomId, create))) {
      if (summary.membership !== "invite") await leave(homeserver, roomId);
      throw noWorld(found);
    }
  }
  return { roomId, newcomer: true };
}

export async function leave(homeserver: Homeserver, roomId: string): Promise<void> {
  await homeserver.request("POST", ["rooms", roomId, "leave"], {});
}

async function find(homeserver: Homeserver, room: string): Promise<Found> {
  let reference: RoomReference;
  try {
    reference = readReference(room);
  } catch (error) {
    throw new Barred("no-room", reasonOf(error));
  }
  const { idOrAlias: alias, via } = reference;
  if (!alias.startsWith("#")) return { roomId: alias, via, called: "That room" };
  try {
    const { room_id: roomId, servers = [] } = await homeserver.request<{
      room_id: string;
      servers?: string[];
    }>("GET", ["directory", "room", alias]);
    return { roomId, via: [...via, ...servers.slice(0, MAX_ALIAS_SERVERS)], called: alias };
  } catch (error) {
    if (error instanceof Refused) {
      throw new Barred("no-room", `There is no room ${alias}. Check its spelling and its server.`);
    }
    await blameOwnServer(homeserver, error);
    throw new Barred("no-room", `${serverOf(alias)} did not answer for ${alias}. Check the link.`);
  }
}

/** Null if this account may not read the room's state. */
async function holdsWorld(homeserver: Homeserver, roomId: string): Promise<boolean | null> {
  const create = await homeserver.readEvent(roomId, "m.room.create");
  if (Object.keys(create).length === 0) return null;
  return create.type === WORLD || isAdopted(homeserver, roomId, create);
}

/** It has a scene, or replaces a room that had: an upgrade does not carry the scene over. */
async function isAdopted(homeserver: Homeserver, roomId: string, create: Json): Promise<boolean> {
  const hasScene = async (id: string) => !!(await homeserver.readEvent(id, WORLD)).scene_url;
  if (await hasScene(roomId)) return true;
  const oldId = objectOrEmpty(create.predecessor).room_id;
  if (typeof oldId !== "string") return false;
  const { replacement_room } = await homeserver.readEvent(oldId, "m.room.tombstone");
  return replacement_room === roomId && hasScene(oldId);
}

/** Refuses a room of another type. One of no type may be adopted, which only members can tell. */
async function summaryOf(homeserver: Homeserver, found: Found): Promise<Json> {
  const options = { prefix: "/_matrix/client/v1", query: { via: found.via } };
  const summary = await homeserver
    .request("GET", ["room_summary", found.roomId], undefined, options)
    .catch(() => null);
  if (summary && (summary.room_type ?? WORLD) !== WORLD) throw noWorld(found);
  return summary ?? {};
}

async function join(homeserver: Homeserver, { roomId, via, called }: Found): Promise<void> {
  // Homeservers before Matrix 1.12 call it server_name.
  const options = { query: { via, server_name: via }, timeoutMs: JOIN_TIMEOUT_MS };
  try {
    await homeserver.request("POST", ["join", roomId], {}, options);
  } catch (error) {
    if (!(error instanceof Refused)) await blameOwnServer(homeserver, error);
    else if (error.status === 403 && /\bbanned\b/i.test(error.message)) {
      throw new Barred("banned", "You are banned from its room. Ask one of its moderators.");
    } else if (error.status === 403) {
      const advice = `Ask a member to invite ${homeserver.userId}.`;
      throw new Barred("not-invited", `${called} is private, or closed to you. ${advice}`);
    }
    const advice = "Check the link. For a room on another server, use its alias.";
    throw new Barred("no-room", `${called} was not found. ${advice}`);
  }
}

/** Throws unless the failure was that of another server, which ours passed on. */
async function blameOwnServer(homeserver: Homeserver, error: unknown): Promise<void> {
  if (error instanceof LoggedOut || (error instanceof Unreachable && error.status < 500))
    throw error;
  await homeserver.request("GET", ["account", "whoami"]);
}

function noWorld({ called }: Found): Barred {
  return new Barred("not-a-world", `${called} holds no world. Open it in your chat app.`);
}

function plainName(name: unknown): string {
  if (typeof name !== "string" || !name.trim()) return "";
  const event = { type: "m.room.name", state_key: "", sender: "", origin_server_ts: 0 };
  return new Room([{ ...event, content: { name } }]).name;
}
