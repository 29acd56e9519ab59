/** Inviting an account to a room. */

import { reasonOf } from "../errors";
import { type Homeserver, Refused, Unreachable } from "../matrix/direct/homeserver";

const USER_ID = /^@[!-9;-~]+:[A-Za-z0-9.[\]:-]+$/;
const MAX_LENGTH = 255;

/** Synapse lets one invite an account that does not exist. A server may keep profiles private. */
export async function checkUser(homeserver: Homeserver, userId: string): Promise<void> {
  if (!USER_ID.test(userId) || userId.length > MAX_LENGTH) {
    throw new Error(`“${userId.slice(0, 80)}” is no user ID. Write it as in @name:example.org`);
  }
  await homeserver.request("GET", ["profile", userId]).catch((error) => {
    if (error instanceof Refused && error.status === 404) {
      throw new Error(`there is no account ${userId}. Check its spelling.`);
    }
    if (!(error instanceof Refused || error instanceof Unreachable)) throw error;
  });
}

export async function invite(homeserver: Homeserver, roomId: string, userId: string) {
  await homeserver
    .request("POST", ["rooms", roomId, "invite"], { user_id: userId })
    .catch((error) => {
      throw new Error(`${userId} could not be invited (${reasonOf(error)})`);
    });
}
