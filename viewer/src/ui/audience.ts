/** Whom one's own voice would reach, as far as the page can tell. The host has the last word. */

import type { Vector3 } from "three";
import { HEAD_HEIGHT_M } from "../audio/acoustics";
import type { Stance } from "../wire/messages";
import type { Thing } from "../world/replica";
import type { World } from "../world/world";

export type Audience = "everyone" | "some" | "nobody";

export function audienceOf({ player, replica }: World, earshotM: number): Audience {
  const head = headOf(player.walker.feet, player.stance);
  for (const thing of replica.things.values()) {
    if (thing.card.spec.voiceZone === "stage" && isWithin(head, thing)) return "everyone";
  }
  for (const { track, stance } of replica.people.values()) {
    if (track && headOf(track.position, stance).distanceTo(head) < earshotM) return "some";
  }
  return "nobody";
}

function headOf(feet: Vector3, stance: Stance): Vector3 {
  return feet.clone().setY(feet.y + HEAD_HEIGHT_M[stance]);
}

function isWithin(point: Vector3, { track, form }: Thing): boolean {
  const local = point.clone().sub(track.position).applyQuaternion(track.rotation.clone().invert());
  return [...local.divide(form.scale)].every((share) => Math.abs(share) <= 0.5);
}
