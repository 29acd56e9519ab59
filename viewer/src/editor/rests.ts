/** Tells a body that came to rest from one that somebody moved. The host rewrites both alike. */

import type { Quaternion, Vector3 } from "three";
import type { Json } from "../wire/json";
import type { Replica, Thing } from "../world/replica";
import type { History } from "./history";
import { isSame, pick } from "./specs";

const STILL_M = 0.05;
const STILL_RADIANS = 0.05;

interface Seen {
  pose: Json;
  position: Vector3;
  rotation: Quaternion;
  /** Since its spec last changed. */
  carried: boolean;
}

/** Where a card's spec puts it in the world. */
type Locator = (thing: Thing) => { position: Vector3; rotation: Quaternion };

export class Rests {
  private seen = new Map<string, Seen>();

  /** A body lies still before its spec says so, whereas an edit makes it jump. */
  watch(history: History, replica: Replica, locate: Locator): void {
    const before = this.seen;
    this.seen = new Map();
    for (const id of history.watched) {
      const thing = replica.thing(id);
      if (!thing?.form.dynamic) continue;
      const { card, track } = thing;
      const [last, pose] = [before.get(id), pick(card.spec, ["translation", "rotation"])];
      const changed = last !== undefined && !isSame(last.pose, pose);
      if (changed && !last.carried) {
        const { position, rotation } = locate(thing);
        const layThere =
          position.distanceTo(last.position) < STILL_M &&
          rotation.angleTo(last.rotation) < STILL_RADIANS;
        if (layThere) history.noteRest(id, last.pose, pose);
      }
      this.seen.set(id, {
        pose,
        position: track.position.clone(),
        rotation: track.rotation.clone(),
        carried: card.holder !== null || (!changed && last?.carried === true),
      });
    }
  }
}
