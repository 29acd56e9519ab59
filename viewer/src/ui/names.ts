/** People's names as the page shows them. */

import { Room } from "../matrix/room";
import { element } from "./dom";

/** `Room.displayName` ends a guest's name with it, and no member's. */
const GUEST_MARK = " (guest)";
const NOWHERE = new Room();

/** A guest's mark becomes a badge before the name, which no name can draw or push out of sight. */
export function nameNodes(
  userId: string,
  displayName: string,
  className: string,
): (Node | string)[] {
  if (!NOWHERE.isGuest(userId)) return [element("bdi", className, displayName)];
  const name = displayName.slice(0, -GUEST_MARK.length);
  return [element("span", "badge guest", "guest"), " ", element("bdi", className, name)];
}

/** A member's user ID, or a guest's name, since a guest's ID means nothing to a reader. */
export function accountOf(userId: string): string {
  return NOWHERE.displayName(userId);
}
