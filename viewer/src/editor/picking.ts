/** What lies under a point of the window. */

import { Ray, Raycaster, Vector2, Vector3 } from "three";
import type { Viewer } from "../viewer";
import { ancestryOf, touchesOn } from "../world/pointing";
import type { Thing } from "../world/replica";
import type { Point } from "./building";
import type { Spot } from "./files/fitting";

/** As far as cards are in view. */
const SELECT_M = 70;
const PLACE_M = 30;
/** Where things go when nothing is aimed at. */
const AHEAD_M = 4;
const MAX_DROP_M = 4;
/** How near a marker a click must come, as an angle in radians. */
const MARKER_REACH = 0.025;
const [UP, DOWN] = [new Vector3(0, 1, 0), new Vector3(0, -1, 0)];

/** From -1 to 1 across the canvas, with Y up. */
export function acrossCanvas(canvas: HTMLElement, { x, y }: Point): Vector2 {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  return new Vector2((2 * (x - left)) / width - 1, 1 - (2 * (y - top)) / height);
}

/** Whether nothing of it is drawn, so that the editor marks its place. */
export function isUnseen({ card, form }: Thing): boolean {
  return form.hidden || !(form.shape || form.model || card.node !== null);
}

/** The whole group at first. Each further click on it goes one level down. */
export function thingAt(viewer: Viewer, point: Point, marked: Thing[], selected: Thing | null) {
  const { replica, solids } = viewer.world;
  const ray = rayAt(viewer, point);
  const offAxis = ({ track }: Thing) =>
    ray.direction.angleTo(track.position.clone().sub(ray.origin));
  const [marker] = marked
    .filter((thing) => offAxis(thing) < MARKER_REACH)
    .sort((one, other) => offAxis(one) - offAxis(other));
  const hit = marker ?? touchesOn(ray, SELECT_M, replica, solids)[0]?.thing;
  if (!hit) return null;
  const line = ancestryOf(hit, replica);
  const chosen = selected ? ancestryOf(selected, replica) : [];
  return line.findLast((thing) => !chosen.includes(thing)) ?? hit;
}

/** With no `point`, or nothing under it, the spot is on the ground a little way ahead. */
export function spotAt(viewer: Viewer, point: Point | null): Spot {
  const { player, solids, replica } = viewer.world;
  const back = new Vector3(0, 0, 1).applyAxisAngle(UP, player.yaw);
  const ray = point ? rayAt(viewer, point) : new Ray(player.sight().origin, back.clone().negate());
  const reachM = point ? PLACE_M : AHEAD_M;
  const [touch] = point ? touchesOn(ray, reachM, replica, solids) : [];
  const hit =
    (touch && solids.surfaceOf(touch.thing)?.cast(ray, reachM)) ??
    solids.cast(ray.origin, ray.direction, reachM);
  if (hit) return { point: ray.at(hit.distance, new Vector3()), normal: hit.normal, back };
  const air = ray.at(ray.origin.distanceTo(player.eyes) + AHEAD_M, new Vector3());
  if (!point) air.y -= solids.cast(air, DOWN, MAX_DROP_M)?.distance ?? 0;
  return { point: air, normal: point ? back : UP, back };
}

function rayAt({ canvas, picture }: Viewer, point: Point): Ray {
  const raycaster = new Raycaster();
  raycaster.setFromCamera(acrossCanvas(canvas, point), picture.stage.camera);
  return raycaster.ray;
}
