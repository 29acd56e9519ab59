/** Finds where people sit and follow links. */

import { Vector3 } from "three";
import { objectOrEmpty } from "../../wire/json";
import { forgiving, Malformed, vector } from "./fields";
import { type Placed, shortName } from "./tree";

/** Of seats, and of links. */
const MAX_PLACES = 1000;
const MAX_URI_CHARS = 2000;
const MAX_COORDINATE_M = 8000;
const HIPS_FROM_BACK_M = 0.15;
/** Hubs puts the eyes 1.6 m above a waypoint, and a sitter's are 0.75 m above the seat. */
const SEAT_ABOVE_WAYPOINT_M = 0.85;

export interface Seat {
  name: string;
  /** The point of its surface under the hips. */
  position: Vector3;
  /** The way that a sitter faces, in radians about +Y. 0 is -Z. */
  yaw: number;
}

export interface SceneLink {
  name: string;
  /** As the file has it, so a stranger's text. */
  uri: string;
  position: Vector3;
}

export function findPlaces(nodes: Placed[]): { seats: Seat[]; links: SceneLink[] } {
  return { seats: find(seatOn, nodes), links: find(linkOn, nodes) };
}

function find<T extends Seat | SceneLink>(read: (placed: Placed) => T | null, nodes: Placed[]) {
  const found: T[] = [];
  for (const placed of nodes) {
    forgiving(() => {
      const place = read(placed);
      if (place?.position.toArray().every((part) => Math.abs(part) <= MAX_COORDINATE_M)) {
        found.push(place);
      }
    });
  }
  return found.slice(0, MAX_PLACES);
}

function seatOn(placed: Placed): Seat | null {
  const { extensions, hubs, matrix } = placed;
  if ("OMI_seat" in extensions) {
    const pointAt = (key: string) =>
      vector(objectOrEmpty(extensions.OMI_seat), key).applyMatrix4(matrix);
    const back = pointAt("back");
    const thigh = pointAt("knee").sub(back);
    const share = HIPS_FROM_BACK_M / Math.max(thigh.length(), 2 * HIPS_FROM_BACK_M);
    const position = back.addScaledVector(thigh, share);
    return { name: shortName(placed), position, yaw: yawOf(thigh) };
  }
  const { willDisableMotion, canBeOccupied, canBeSpawnPoint } = objectOrEmpty(hubs.waypoint);
  if (!(willDisableMotion === true || (canBeOccupied === true && canBeSpawnPoint !== true))) {
    return null;
  }
  const position = new Vector3().setFromMatrixPosition(matrix);
  position.y += SEAT_ABOVE_WAYPOINT_M;
  const yaw = yawOf(new Vector3().setFromMatrixColumn(matrix, 2));
  return { name: shortName(placed), position, yaw };
}

function linkOn(placed: Placed): SceneLink | null {
  const { extensions, hubs, matrix } = placed;
  const omi = ["OMI_link", "MX_portal"].find((name) => name in extensions);
  if (!omi && !("link" in hubs)) return null;
  const uri = omi ? objectOrEmpty(extensions[omi]).uri : objectOrEmpty(hubs.link).href;
  if (typeof uri !== "string" || !uri || uri.length > MAX_URI_CHARS) throw new Malformed();
  return { name: shortName(placed), uri, position: new Vector3().setFromMatrixPosition(matrix) };
}

function yawOf({ x, y, z }: Vector3): number {
  // Subtracting from 0 avoids -0, which would turn a yaw of pi into -pi.
  return Math.hypot(x, z) > 1e-6 * Math.abs(y) ? Math.atan2(0 - x, -z) : 0;
}
