/** What keeps someone out of a world, in words. */

import type { StateEvent } from "../connection";

export const TITLES = {
  "no-room": "This link leads to no room",
  "not-a-world": "This room is not a world",
  "not-invited": "You need an invitation",
  banned: "You are banned from this world",
  left: "You are not in this world's room",
  removed: "You are no longer in this room",
  "no-keys": "Encryption could not be set up",
  "keys-lost": "This encrypted world needs a new login",
};

/** Trying again by itself would not help. */
export class Barred extends Error {
  constructor(
    readonly code: keyof typeof TITLES,
    message: string,
  ) {
    super(message);
  }
}

/** `member` is the user's own `m.room.member` event, if it is known. */
export function whyOut(member: StateEvent | undefined): Barred {
  if (!member || member.sender === member.state_key) {
    return new Barred("removed", "You left it, perhaps in another app.");
  }
  const { membership, reason } = member.content;
  const why = typeof reason === "string" && reason.trim() ? ` (${reason.slice(0, 300)})` : "";
  return membership === "ban"
    ? new Barred("banned", `${member.sender} banned you${why}. Ask a moderator.`)
    : new Barred("removed", `${member.sender} removed you${why}.`);
}
