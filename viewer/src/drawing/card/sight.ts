/** A card as this frame draws it. */

import type { Vector3 } from "three";
import type { Thing } from "../../world/replica";

export interface Sighted {
  thing: Thing;
  position: Vector3;
  /** From the camera. */
  distance: number;
  /** Its larger side over its distance: about 1 when it fills the view. */
  apparent: number;
}

/** Those that look largest come first, and so have the best claim on every budget. */
export function sight(things: Thing[], place: (thing: Thing) => Vector3, eye: Vector3): Sighted[] {
  const all = things.map((thing) => {
    const position = place(thing);
    const distance = Math.max(position.distanceTo(eye), 0.1);
    const { x, y } = thing.form.scale;
    return { thing, position, distance, apparent: Math.max(x, y) / distance };
  });
  return all.sort((one, other) => other.apparent - one.apparent);
}
