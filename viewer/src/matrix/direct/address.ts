/** Where in the site the page is: `#/world/ROOM`, or else the lobby. */

const WORLD = "#/world/";

export const LOBBY_ADDRESS = "#/";

/** `room` is an ID, an alias or a link. */
export function worldAddress(room: string): string {
  return WORLD + encodeURIComponent(room);
}

export function roomIn(fragment: string): string | null {
  if (!fragment.startsWith(WORLD)) return null;
  const room = fragment.slice(WORLD.length);
  try {
    return decodeURIComponent(room) || null;
  } catch {
    return room;
  }
}
