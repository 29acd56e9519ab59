/** Room upgrades. A link between two rooms counts only if each names the other. */

import { objectOrEmpty } from "../../wire/json";
import { shareable } from "../references";
import { Room } from "../room";
import type { Homeserver } from "./homeserver";
import { Barred } from "./obstacles";
import { ENCRYPTION, MEGOLM, State, WORLD } from "./state";
import { joinWorld, leave } from "./worlds";

const MAX_GENERATIONS = 8;

/**
 * Joins the room that replaces `old`, and gives a reference to it. Null if the tombstone leads to
 * no continuation of this world. An error may pass with time.
 */
export async function successor(homeserver: Homeserver, oldId: string, old: State) {
  const reference = shareable(old.replacement, old.event("m.room.tombstone")?.sender ?? "");
  const joined = await joinWorld(homeserver, reference, false).catch((error) => {
    const isFinal = error instanceof Barred && ["not-a-world", "left"].includes(error.code);
    if (!isFinal) throw error;
  });
  if (!joined) return null;
  const { roomId, newcomer } = joined;
  const state = new State(await homeserver.readState(roomId));
  if (predecessorOf(state) !== oldId || roomId === oldId) {
    if (newcomer) await leave(homeserver, roomId);
    return null;
  }
  if (await furnish(homeserver, roomId, state)) return reference;
  throw new Error("it has no scene until someone with power 50 enters it");
}

/** Copies config and scene into an upgraded room. Returns whether it now has a scene. */
export async function furnish(homeserver: Homeserver, roomId: string, state: State) {
  if (hasScene(state)) return true;
  if (!new Room(state.all).isTrusted(homeserver.userId)) return false;
  let [laterId, later] = [roomId, state];
  for (let generation = 0; generation < MAX_GENERATIONS && predecessorOf(later); generation++) {
    const oldId = predecessorOf(later);
    const old = new State(await homeserver.readState(oldId));
    if (old.replacement !== laterId) break;
    if (hasScene(old)) {
      // A homeserver's upgrade carries encryption over. One made by hand may not.
      if (old.isEncrypted && !state.isEncrypted) {
        const content = { ...old.content(ENCRYPTION), algorithm: MEGOLM };
        await homeserver.writeEvent(roomId, ENCRYPTION, "", content);
      }
      // The scene last, as it marks the work done.
      for (const type of ["dev.worldroom.config", WORLD]) {
        if (!old.event(type) || Object.keys(state.content(type)).length > 0) continue;
        await homeserver.writeEvent(roomId, type, "", old.content(type));
      }
      return true;
    }
    [laterId, later] = [oldId, old];
  }
  return false;
}

function hasScene(state: State): boolean {
  return state.text(WORLD, "scene_url") !== "";
}

function predecessorOf(state: State): string {
  const roomId = objectOrEmpty(state.content("m.room.create").predecessor).room_id;
  return typeof roomId === "string" ? roomId : "";
}
