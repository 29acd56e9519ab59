/** The account's avatar, which is copied into the state of each world that it enters. */

import { objectOrEmpty } from "../../wire/json";
import type { StateEvent } from "../connection";
import { Room, SPARE, WORLD_MEMBER } from "../room";
import type { Homeserver } from "./homeserver";
import { GIVEN_AVATAR, State } from "./state";

const AVATAR_DATA = "dev.worldroom.avatar";
const PROFILE_ROOM = "org.matrix.msc3815.profile";
const PROFILE = "org.matrix.msc3815.world.profile";
const MAX_ROOMS_SEARCHED = 500;
const PARALLEL_READS = 2;

const searches = new WeakMap<Homeserver, Promise<string | undefined>>();

/** Writes an event only if the room has another avatar than the account, chosen no later. */
export async function bringAvatar(homeserver: Homeserver, roomId: string, state: State) {
  const { userId } = homeserver;
  const chosen = await homeserver.readAccountData(AVATAR_DATA);
  const avatar_url = chosen.avatar_url ?? (await profileAvatar(homeserver));
  if (typeof avatar_url !== "string") return;
  const room = new Room(state.all);
  const worn = room.avatarChoice(userId);
  if (avatar_url === (objectOrEmpty(worn?.content).avatar_url ?? "")) return;
  const chosenAt = typeof chosen.chosen_at === "number" ? chosen.chosen_at : 0;
  if (worn?.type === GIVEN_AVATAR && worn.origin_server_ts >= chosenAt) return;
  const type = room.typeFor(WORLD_MEMBER);
  const claim = type === SPARE ? room.claimOf(userId) : {};
  await homeserver.writeEvent(roomId, type, userId, { ...claim, avatar_url });
}

/** Nothing points to the account's Third Room profile room, so it is searched for, once. */
function profileAvatar(homeserver: Homeserver): Promise<string | undefined> {
  const search = searches.get(homeserver) ?? searchRooms(homeserver);
  searches.set(homeserver, search);
  search.catch(() => searches.delete(homeserver));
  return search;
}

async function searchRooms(homeserver: Homeserver): Promise<string | undefined> {
  const joined = await homeserver.request<{ joined_rooms: string[] }>("GET", ["joined_rooms"]);
  const unread = joined.joined_rooms.slice(0, MAX_ROOMS_SEARCHED);
  while (unread.length > 0) {
    const some = unread.splice(0, PARALLEL_READS);
    const url = (await Promise.all(some.map((id) => avatarIn(homeserver, id)))).find(Boolean);
    if (url) return url;
  }
  return undefined;
}

/** Anyone can make such a room and invite us, so only our own counts. */
async function avatarIn(homeserver: Homeserver, roomId: string): Promise<string> {
  if ((await homeserver.readEvent(roomId, "m.room.create")).type !== PROFILE_ROOM) return "";
  const state = new State(
    await homeserver.request<StateEvent[]>("GET", ["rooms", roomId, "state"]),
  );
  const url = state.text(PROFILE, "avatar_url");
  const isOurs = state.event("m.room.create")?.sender === homeserver.userId;
  return isOurs && url.startsWith("mxc://") ? url : "";
}
