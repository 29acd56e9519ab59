/** Where cards are. Specs are exact, so they count unless a card has moved by itself. */

import type { Json } from "../wire/json";
import { type Frame, keysOf, localOf, locate, place, WORLD } from "../world/frames";
import { ancestryOf } from "../world/pointing";
import type { Replica, Thing } from "../world/replica";
import type { Outlet } from "./outlet";
import { pick } from "./specs";

/** Above what the wire rounds away. */
const ASTRAY_M = 0.01;
const ASTRAY_RADIANS = 0.01;

export class Layout {
  constructor(
    private readonly replica: () => Replica,
    private readonly outlet: Outlet,
  ) {}

  /** In the world. */
  frameOf(thing: Thing): Frame {
    return this.chain(ancestryOf(thing, this.replica()));
  }

  parentOf(thing: Thing): Frame {
    return this.chain(ancestryOf(thing, this.replica()).slice(1));
  }

  /** Where the host last wrote that it is. */
  statedFrameOf(thing: Thing): Frame {
    return place(this.parentOf(thing), localOf(thing.card.spec));
  }

  /** In its parent. A lift or a spinner is edited from its spec, which its motion starts from. */
  localOf(thing: Thing): Frame {
    const local = this.stated(thing);
    if (!thing.form.dynamic || thing.form.pinned) return local;
    return { ...locate(this.parentOf(thing), this.frameOf(thing)), scale: local.scale };
  }

  /** The edit that puts it under `parent` and leaves it where it is. */
  reparenting(thing: Thing, parent: Thing | null): Json {
    const world = place(this.parentOf(thing), this.localOf(thing));
    const keys = keysOf(locate(parent ? this.frameOf(parent) : WORLD, world));
    return { parent: parent?.card.id ?? null, ...keys };
  }

  /** The keys that make it a prefab's top card: as large as it is, and facing no way of its own. */
  detached(thing: Thing): Json {
    return { ...pick(keysOf(this.frameOf(thing)), ["scale"]), rotation: null };
  }

  private stated({ card }: Thing): Frame {
    return localOf(this.outlet.specOf(card.id) ?? card.spec);
  }

  private chain(line: Thing[]): Frame {
    return line.reduceRight((parent, thing) => {
      const frame = place(parent, this.stated(thing));
      const { card, form, track } = thing;
      const moves = form.dynamic || form.hasBehaviors || Boolean(card.spec.motion);
      const astray =
        track.position.distanceTo(frame.position) > ASTRAY_M ||
        track.rotation.angleTo(frame.rotation) > ASTRAY_RADIANS;
      if (!((moves || card.node !== null) && astray)) return frame;
      return { ...frame, position: track.position.clone(), rotation: track.rotation.clone() };
    }, WORLD);
  }
}
