/** The personal bubble: whoever is within it is not seen. */

import type { Vector3 } from "three";
import type { Person } from "./replica";

/** One must go this much farther to be seen again, or someone on the edge would flicker. */
const MARGIN_M = 0.2;

export class Bubble {
  /** The visits that were within it at the last `apply`. */
  private within = new Set<string>();

  /** The same people, with those who are too near as if out of view. */
  apply(people: Person[], feet: Vector3, radiusM: number): Person[] {
    const before = this.within;
    this.within = new Set();
    if (radiusM === 0) return people;
    return people.map((person) => {
      const reachM = radiusM + (before.has(person.visit) ? MARGIN_M : 0);
      if (!person.track || person.track.position.distanceTo(feet) >= reachM) return person;
      this.within.add(person.visit);
      return { ...person, track: null };
    });
  }
}
