/** Where one starts when no host says so. It follows worldroom/worlds/ground.py and floors.py. */

import { Box3, DoubleSide, Ray, Vector3 } from "three";
import type { MeshBVH } from "three-mesh-bvh";
import { above, HEIGHT_M, UP } from "../world/walking/figures";
import type { Pacer } from "./pacer";

const DOWN = new Vector3(0, -1, 0);
const AROUND = Array.from({ length: 8 }, (_, eighth) =>
  new Vector3(0, 0, -1).applyAxisAngle(UP, (eighth * Math.PI) / 4),
);
const NUDGES_M = [0, 6, 2, 4, 0].map((way, index) =>
  (AROUND[way] as Vector3).clone().multiplyScalar(index && 0.4),
);
const OFFSETS_M = [0, 1, 2, 3, 5, 8, 12, 20, 35, 60].flatMap((m) => (m ? [m, -m] : [m]));
/** For a scene whose floors all lie between those spots. */
const FACES_TRIED = 40;
const [BODY_M, ELBOW_ROOM_M, VIEW_M, CENTRAL_M] = [0.3, 0.6, 2, 30];
/** The upward part of the normal of the steepest floor. */
const LEVEL = 0.8;
const NEAR_ZERO_M = 0.5;
/** A metre above or below the usual floor is as bad as this many from the middle. */
const COST_OF_HEIGHT = 4;

export interface Start {
  feet: Vector3;
  yaw: number;
}

/** With `floating`, a marker needs nothing under it. */
export async function findStart(
  markers: Start[],
  solid: MeshBVH,
  floating: boolean,
  pacer: Pacer,
): Promise<Start> {
  for (const { feet, yaw } of markers) {
    if (!floating && !hit(solid, above(feet, 1), DOWN, Infinity)) continue;
    const places = NUDGES_M.map((nudge) => hit(solid, above(feet, 1).add(nudge), DOWN, 4));
    const roomy = places[0] && places.find((at) => at && hasRoom(solid, at, BODY_M));
    return { feet: roomy ?? places[0] ?? feet, yaw };
  }
  const feet = await findFloor(solid, markers[0]?.feet, pacer);
  const open = [0, 4, 2, 6].find((way) => !hit(solid, above(feet, 1.5), AROUND[way], VIEW_M));
  return { feet, yaw: ((open ?? 0) * Math.PI) / 4 };
}

async function findFloor(solid: MeshBVH, near: Vector3 | undefined, pacer: Pacer) {
  const bounds = solid.getBoundingBox(new Box3());
  const { min, max } = bounds;
  const aroundOrigin = min.x < 0 && max.x > 0 && min.z < 0 && max.z > 0;
  const middle = near ?? (aroundOrigin ? new Vector3() : bounds.getCenter(new Vector3()));
  const floors: Vector3[] = [];
  for (const spot of spotsAbout(middle, solid)) {
    floors.push(...floorIn(solid, spot.setY(min.y - 1)));
    if (pacer.isDue) await pacer.pause();
  }
  const farM = ({ x, z }: Vector3) => Math.hypot(x - middle.x, z - middle.z);
  const central = floors.filter((floor) => farM(floor) <= CENTRAL_M);
  const heights = (central.length ? central : floors).map(({ y }) => y).sort((a, b) => a - b);
  const usual = heights[(heights.length - 1) >> 1] ?? 0;
  const cost = (at: Vector3) => farM(at) + COST_OF_HEIGHT * Math.abs(at.y - usual);
  floors.sort((a, b) => cost(a) - cost(b));
  return (
    floors.find((at) => hasRoom(solid, at, ELBOW_ROOM_M) && hasFooting(solid, at)) ??
    floors.find((at) => hasRoom(solid, at, BODY_M)) ??
    floors[0] ??
    middle.clone().setY(max.y)
  );
}

function* spotsAbout({ x, z }: Vector3, solid: MeshBVH): Iterable<Vector3> {
  for (const along of OFFSETS_M) {
    for (const across of OFFSETS_M) yield new Vector3(x + across, 0, z + along);
  }
  const corners = solid.geometry.getAttribute("position");
  const corner = (index: number) => new Vector3().fromBufferAttribute(corners, index);
  for (let at = 0; at < corners.count; at += 3 * Math.ceil(corners.count / 3 / FACES_TRIED)) {
    yield corner(at)
      .add(corner(at + 1))
      .add(corner(at + 2))
      .divideScalar(3);
  }
}

/** The one at about y = 0, where authors put the ground, or else the lowest. */
function floorIn(solid: MeshBVH, bottom: Vector3): Vector3[] {
  // Where a top touches an underside, the top comes last: it is stood on and not seen.
  const rank = ({ point, up }: { point: Vector3; up: number }) => point.y + (up > 0 ? 1e-4 : 0);
  const column = solid
    .raycast(new Ray(bottom, UP), DoubleSide)
    .map(({ point, face }) => ({ point, up: face?.normal.y ?? 0 }))
    .sort((a, b) => rank(a) - rank(b));
  const floors = column.filter(({ point, up }, index) => {
    const ceiling = column[index + 1];
    if (Math.abs(up) < LEVEL || (ceiling && ceiling.point.y - point.y < HEIGHT_M)) return false;
    // Under the back of a face, one is inside a solid, or under a roof with no underside.
    return !ceiling || ceiling.up < 0 || (up > 0 && Math.abs(point.y) < NEAR_ZERO_M);
  });
  const floor = floors.find(({ point }) => Math.abs(point.y) < NEAR_ZERO_M) ?? floors[0];
  return floor ? [floor.point] : [];
}

/** Above what a person can step over. */
function hasRoom(solid: MeshBVH, feet: Vector3, radiusM: number): boolean {
  const isClear = (y: number) => AROUND.every((way) => !hit(solid, above(feet, y), way, radiusM));
  return !hit(solid, above(feet, 0.1), UP, HEIGHT_M - 0.1) && [0.5, 0.75, 1.1, 1.6].every(isClear);
}

/** Neither at an edge nor on a beam. */
function hasFooting(solid: MeshBVH, feet: Vector3): boolean {
  return AROUND.every((way) =>
    hit(solid, above(feet, 0.4).addScaledVector(way, BODY_M), DOWN, 0.8),
  );
}

function hit(solid: MeshBVH, from: Vector3, way: Vector3 | undefined, farM: number) {
  return solid.raycastFirst(new Ray(from, way), DoubleSide, 0, farM)?.point ?? null;
}
