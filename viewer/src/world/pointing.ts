/** What the line of sight meets among the cards, and the group that a card is in. */

import type { Ray, Vector3 } from "three";
import type { Replica, Thing } from "./replica";
import type { Solids } from "./solids";

/** As deep as the host lets cards nest. It also ends a cycle. */
const MAX_DEPTH = 32;
/** A solid card is itself among the solids, and must not hide behind its own surface. */
const SKIN_M = 0.02;
const MAX_TOUCHES = 8;

export interface Touch {
  thing: Thing;
  point: Vector3;
}

/** The card itself, then its parent, and so on. */
export function ancestryOf(thing: Thing, replica: Replica): Thing[] {
  const line = [thing];
  for (let at: Thing | null = thing; line.length <= MAX_DEPTH; line.push(at)) {
    const parent: unknown = at.card.spec.parent;
    at = typeof parent === "string" ? replica.thing(parent) : null;
    if (!at || line.includes(at)) break;
  }
  return line;
}

/** The cards that are drawn on the line, up to the first thing that is solid. Nearest first. */
export function touchesOn(sight: Ray, reachM: number, replica: Replica, solids: Solids): Touch[] {
  const { origin, direction } = sight;
  const wall = solids.cast(origin, direction, reachM, ({ form }) => form.hidden);
  const far = (wall?.distance ?? reachM) + SKIN_M;
  const hits: [Thing, number][] = [];
  for (const thing of replica.things.values()) {
    const { form, track } = thing;
    if (form.hidden) continue;
    // Only a shape's size is known without placing its surface.
    if (form.shape && track.position.distanceToSquared(origin) > (far + form.radius) ** 2) continue;
    const hit = solids.surfaceOf(thing)?.cast(sight, far);
    if (hit) hits.push([thing, hit.distance]);
  }
  const rootOf = (thing: Thing) => ancestryOf(thing, replica).at(-1);
  // A hidden collider is a wall to all but the group that it encloses.
  const isScreened = (thing: Thing, distance: number) => {
    const passes = (other: Thing) => !other.form.hidden || rootOf(other) === rootOf(thing);
    return distance > SKIN_M && solids.cast(origin, direction, distance - SKIN_M, passes)?.thing;
  };
  return hits
    .sort(([, one], [, other]) => one - other)
    .slice(0, MAX_TOUCHES)
    .filter(([thing, distance]) => !isScreened(thing, distance))
    .map(([thing, distance]) => ({ thing, point: sight.at(distance, origin.clone()) }));
}
