/** Makes a world's room, whole or not at all: the same room as worldroom/matrix/creation.py makes. */

import { reasonOf } from "../errors";
import type { ModelFile } from "../files/model";
import { randomId } from "../ids";
import type { Homeserver } from "../matrix/direct/homeserver";
import { upload } from "../matrix/direct/media";
import { ENCRYPTION, WORLD } from "../matrix/direct/state";
import { type Json, objectOrEmpty } from "../wire/json";
import { checkUser, invite } from "./inviting";

const ROOM_VERSIONS = ["9", "10", "11", "12"];
const MAX_BYTES = 255;
const TRUSTED_POWER = 50;
/** A random value in the create event, by which a failed attempt finds its own room. */
const MARK = "dev.worldroom.creation";
const CONFIG = "dev.worldroom.config";

export interface Plan {
  name: string;
  isPublic: boolean;
  isEncrypted: boolean;
  /** The host bot's user ID, or empty. */
  host: string;
  scene: ModelFile;
  /** A JPEG file. */
  preview: Blob | null;
}

/** Gives the room's ID. All that can be checked is, before anything is uploaded or made. */
export async function createWorld(
  homeserver: Homeserver,
  plan: Plan,
  tell: (step: string) => void,
): Promise<string> {
  const { name, host, scene, preview } = plan;
  const { login } = homeserver;
  tell("Checking…");
  if (!name || new TextEncoder().encode(name).length > MAX_BYTES || /\p{Surrogate}/u.test(name)) {
    throw new Error(`a world's name must be 1 to ${MAX_BYTES} bytes of text. Choose another.`);
  }
  if (host) await checkUser(homeserver, host);
  const version = await roomVersion(homeserver);
  tell("Uploading the scene…");
  const file = new Blob([scene.bytes], { type: scene.mediaType });
  const world: Json = { scene_url: await upload(login, file, scene.name) };
  // A world does without its picture.
  const previewUrl = preview && (await upload(login, preview, "preview.jpg").catch(() => null));
  if (previewUrl) world.scene_preview_url = previewUrl;
  tell("Making the room…");
  return makeRoom(homeserver, requestFor(homeserver.userId, plan, version, world), host);
}

async function makeRoom(homeserver: Homeserver, request: Json, host: string): Promise<string> {
  const mark = randomId();
  const before = new Set(await joinedRooms(homeserver));
  try {
    const body = { ...request, creation_content: { type: WORLD, [MARK]: mark } };
    const roomId = String((await homeserver.request("POST", ["createRoom"], body)).room_id);
    if (host && host !== homeserver.userId) await inviteHost(homeserver, roomId, host);
    return roomId;
  } catch (error) {
    await abandon(homeserver, before, mark).catch(() => {});
    throw error;
  }
}

function requestFor(creator: string, plan: Plan, version: string, world: Json): Json {
  const hosts = plan.host ? [plan.host] : [];
  const levels = (types: string[], level: number) =>
    Object.fromEntries(types.map((type) => [type, level]));
  const users = { ...levels(hosts, TRUSTED_POWER), [creator]: 100 };
  const adminOnly = ["power_levels", "history_visibility", "tombstone", "server_acl", "encryption"];
  const events = {
    ...levels(
      adminOnly.map((name) => `m.room.${name}`),
      100,
    ),
    ...levels([WORLD, CONFIG, "dev.worldroom.checkpoint"], TRUSTED_POWER),
    ...levels([`${WORLD}.member`, "dev.worldroom.host"], 0),
    ...levels(["org.matrix.msc3401.call", "org.matrix.msc3401.call.member"], 0),
  };
  if (Number(version) >= 12) {
    delete users[creator]; // naming a creator fails half-way through making the room
    events["m.room.tombstone"] = 150;
  }
  const initial = {
    ...(plan.isEncrypted && { [ENCRYPTION]: { algorithm: "m.megolm.v1.aes-sha2" } }),
    [CONFIG]: { version: 1, hosts },
    [WORLD]: world,
  };
  return {
    name: plan.name,
    room_version: version,
    preset: plan.isPublic ? "public_chat" : "private_chat",
    power_level_content_override: { users, events },
    initial_state: Object.entries(initial).map(([type, content]) => ({
      type,
      state_key: "",
      content,
    })),
  };
}

async function roomVersion(homeserver: Homeserver): Promise<string> {
  const { capabilities } = await homeserver.request("GET", ["capabilities"]);
  const offered = objectOrEmpty(objectOrEmpty(capabilities)["m.room_versions"]);
  const version =
    ROOM_VERSIONS.find((each) => each === offered.default) ??
    ROOM_VERSIONS.findLast((each) => each in objectOrEmpty(offered.available));
  if (version) return version;
  throw new Error("this homeserver offers no room version from 9 to 12. Ask for it to be updated.");
}

async function inviteHost(homeserver: Homeserver, roomId: string, host: string): Promise<void> {
  await invite(homeserver, roomId, host).catch((error) => {
    throw new Error(`no world was made: ${reasonOf(error)}. Check that account, or leave it out.`);
  });
}

/** Matrix cannot delete a room. One with no members is out of reach. */
async function abandon(homeserver: Homeserver, before: Set<string>, mark: string): Promise<void> {
  for (const roomId of await joinedRooms(homeserver)) {
    if (before.has(roomId)) continue;
    if ((await homeserver.readEvent(roomId, "m.room.create"))[MARK] !== mark) continue;
    await homeserver.request("POST", ["rooms", roomId, "leave"], {});
    await homeserver.request("POST", ["rooms", roomId, "forget"], {});
  }
}

async function joinedRooms(homeserver: Homeserver): Promise<string[]> {
  const answer = await homeserver.request<{ joined_rooms: string[] }>("GET", ["joined_rooms"]);
  return answer.joined_rooms;
}
