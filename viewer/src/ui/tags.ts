/** Names above heads. */

import type { Camera } from "three";
import type { Room } from "../matrix/room";
import { tintOf } from "../tint";
import type { Person } from "../world/replica";
import type { Solids } from "../world/solids";
import { HEIGHT_M } from "../world/walker";
import { byId, element, setText } from "./dom";

const RANGE_M = 40;
const FULL_SIZE_M = 12;
const ABOVE_HEAD_M = 0.15;

export class NameTags {
  private readonly layer = byId("tags");
  /** By visit. */
  private readonly tags = new Map<string, HTMLElement>();

  /** `figures` and `speaking` go by visit. */
  update(
    people: Iterable<Person>,
    figures: ReadonlyMap<string, { topM: number }>,
    speaking: ReadonlySet<string>,
    room: Room,
    camera: Camera,
    solids: Solids,
  ): void {
    const unused = new Set(this.tags.keys());
    for (const { visit, userId, track } of people) {
      if (!track) continue;
      const anchor = track.position.clone();
      anchor.y += (figures.get(visit)?.topM ?? HEIGHT_M) + ABOVE_HEAD_M;
      const sight = anchor.clone().sub(camera.position);
      const distance = sight.length();
      const { x, y, z } = anchor.project(camera);
      if (!(distance < RANGE_M && Math.max(Math.abs(x), Math.abs(y), Math.abs(z)) < 1)) continue;

      unused.delete(visit);
      const tag = this.tags.get(visit) ?? this.add(visit, userId);
      const scale = Math.max(0.75, Math.min(1, FULL_SIZE_M / distance));
      setText(tag, room.displayName(userId));
      tag.style.transform = `translate(${(1 + x) * 50}vw, ${(1 - y) * 50}vh) scale(${scale}) translate(-50%, -100%)`;
      tag.classList.toggle("speaking", speaking.has(visit));
      tag.style.zIndex = `${Math.round(10 * (RANGE_M - distance))}`;
      tag.classList.toggle(
        "behind",
        solids.cast(camera.position, sight.normalize(), distance) !== null,
      );
    }
    for (const visit of unused) {
      this.tags.get(visit)?.remove();
      this.tags.delete(visit);
    }
  }

  private add(visit: string, userId: string): HTMLElement {
    const tag = element("div", "tag person");
    tag.style.setProperty("--tint", tintOf(userId));
    this.tags.set(visit, tag);
    return this.layer.appendChild(tag);
  }
}
