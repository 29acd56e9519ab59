/** The seat or link of the scene that one could use from here. */

import { Vector3 } from "three";
import type { SceneLink, Seat } from "./meaning/meaning";
import type { Person } from "./replica";
import type { Solids } from "./solids";
import { above, UP } from "./walking/figures";

/** From the middle of the body. */
const SEAT_REACH_M = 1.6;
const LINK_REACH_M = 2.5;
const MIDDLE_M = 0.8;
/** What is this near a marker is taken for its own chair or sign, and hides nothing. */
const OWN_M = 0.6;
const TAKEN_M = 0.25;
/** What is straight behind counts as this much further off. */
const BEHIND_M = 2;
const SCHEMES = new Set(["http:", "https:", "matrix:"]);
const MAX_URI_LENGTH = 8192;
const MAX_HOST_LENGTH = 260;

export type Offer =
  | { kind: "seat"; seat: Seat }
  /** `url` is null for a link that may not be opened. */
  | { kind: "link"; link: SceneLink; url: URL | null };

/** The nearest in sight, with a preference for the way that one looks. */
export function offerAt(
  feet: Vector3,
  eyes: Vector3,
  yaw: number,
  solids: Solids,
  people: Iterable<Person>,
): Offer | null {
  const { seats = [], links = [] } = solids.scene ?? {};
  const middle = above(feet, MIDDLE_M);
  const ahead = new Vector3(0, 0, -1).applyAxisAngle(UP, yaw);
  const cost = ({ position }: Seat | SceneLink) => {
    const way = position.clone().sub(middle);
    return way.length() + (BEHIND_M * (1 - way.setY(0).normalize().dot(ahead))) / 2;
  };
  const sitters = [...people].flatMap(({ stance, track }) =>
    stance === "sit" && track ? [track.position] : [],
  );
  const isFree = ({ position }: Seat) => sitters.every((at) => at.distanceTo(position) > TAKEN_M);
  const found = [
    ...seats.filter((seat) => seat.position.distanceTo(middle) < SEAT_REACH_M && isFree(seat)),
    ...links.filter((link) => link.position.distanceTo(middle) < LINK_REACH_M),
  ]
    .sort((one, other) => cost(one) - cost(other))
    .find(({ position }) => isInSight(position, eyes, solids));
  if (!found) return null;
  return "uri" in found
    ? { kind: "link", link: found, url: openable(found.uri) }
    : { kind: "seat", seat: found };
}

function isInSight(point: Vector3, eyes: Vector3, solids: Solids): boolean {
  const way = point.clone().sub(eyes);
  const far = way.length() - OWN_M;
  return far <= 0 || !solids.cast(eyes, way.normalize(), far);
}

/**
 * As a URL it is all ASCII, so no look-alike letter or change of direction disguises it. A user
 * name goes, since it can pose as the host.
 */
export function openable(uri: string): URL | null {
  if (uri.length > MAX_URI_LENGTH) return null;
  try {
    const url = new URL(uri);
    url.username = url.password = "";
    return SCHEMES.has(url.protocol) && url.host.length <= MAX_HOST_LENGTH ? url : null;
  } catch {
    return null;
  }
}
