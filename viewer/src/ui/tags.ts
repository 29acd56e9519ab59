/** Names above heads. */

import { type Camera, Vector3 } from "three";
import type { Room } from "../matrix/room";
import { tintOf } from "../tint";
import type { Person } from "../world/replica";
import type { Solids } from "../world/solids";
import { HEIGHT_M } from "../world/walker";
import { byId, element } from "./dom";
import { nameNodes } from "./names";
import { type Box, stack } from "./stacking";

const RANGE_M = 40;
const FULL_SIZE_M = 12;
const SMALLEST = 0.85;
const ABOVE_HEAD_M = 0.15;
/** Those who speak, and then the nearest. More would hide the world. */
const MAX_TAGS = 24;
/** As in the styles. */
const HEIGHT_PX = 23;
/** Someone must come this much nearer to take another's place, or the two would flicker. */
const INCUMBENCY_M = 0.5;
/** On average, between the rays that tell whether a wall hides a tag. */
const RAY_EVERY_MS = 200;
const NAME_EVERY_MS = 500;

interface Tag {
  item: HTMLElement;
  name: string;
  /** Measured once, since that makes the browser lay the page out. */
  widthPx: number;
  /** It was in its own place in the last frame. */
  settled: boolean;
  rayDueMs: number;
  nameDueMs: number;
  /** As last given to the page. */
  layer: number;
  speaks: boolean;
}

interface Sighting extends Box {
  tag: Tag;
  anchor: Vector3;
  distanceM: number;
  scale: number;
  speaks: boolean;
  ownY: number;
}

export class NameTags {
  private readonly layer = byId("tags");
  /** By visit. Only those that are shown are in the page. */
  private readonly tags = new Map<string, Tag>();
  private width = innerWidth;
  private height = innerHeight;

  constructor() {
    window.addEventListener("resize", () => {
      [this.width, this.height] = [innerWidth, innerHeight];
      for (const { item } of this.tags.values()) item.remove();
      this.tags.clear();
    });
  }

  /** `figures` and `speaking` go by visit. */
  update(
    people: Person[],
    figures: ReadonlyMap<string, { topM: number }>,
    speaking: ReadonlySet<string>,
    room: Room,
    camera: Camera,
    solids: Solids,
  ): void {
    const sightings: Sighting[] = [];
    const [onScreen, nowMs] = [new Vector3(), performance.now()];
    for (const { visit, userId, track } of people) {
      if (!track) continue;
      const anchor = track.position.clone();
      anchor.y += (figures.get(visit)?.topM ?? HEIGHT_M) + ABOVE_HEAD_M;
      const distanceM = anchor.distanceTo(camera.position);
      const { x, y, z } = onScreen.copy(anchor).project(camera);
      if (!(distanceM < RANGE_M && Math.max(Math.abs(x), Math.abs(y), Math.abs(z)) < 1)) continue;
      const tag = this.tagFor(visit, userId, room, nowMs);
      const scale = Math.max(SMALLEST, Math.min(1, FULL_SIZE_M / distanceM));
      const ownY = ((1 - y) * this.height) / 2;
      const speaks = speaking.has(visit);
      sightings.push({
        x: ((1 + x) * this.width) / 2,
        y: ownY,
        width: tag.widthPx * scale,
        height: HEIGHT_PX * scale,
        tag,
        anchor,
        distanceM,
        scale,
        speaks,
        ownY,
      });
    }
    const shown = chosenFrom(sightings);
    for (const [at, sighting] of shown.entries()) {
      this.show(sighting, MAX_TAGS - at, camera, solids, nowMs);
    }
    const [inPage, present] = [new Set(shown.map(({ tag }) => tag)), new Set(people.map(visitOf))];
    for (const [visit, tag] of this.tags) {
      if (!inPage.has(tag) && tag.item.parentNode) tag.item.remove();
      if (!present.has(visit)) this.tags.delete(visit);
    }
  }

  private show(
    sighting: Sighting,
    layer: number,
    camera: Camera,
    solids: Solids,
    nowMs: number,
  ): void {
    const { tag, x, y, scale, distanceM } = sighting;
    const { item } = tag;
    tag.settled = y === sighting.ownY;
    // Short numbers are much quicker to print and to parse.
    const [left, top, size] = [Math.round(4 * x) / 4, Math.round(4 * y) / 4, scale.toFixed(2)];
    item.style.transform = `translate(${left}px, ${top}px) scale(${size}) translate(-50%, -100%)`;
    if (layer !== tag.layer) item.style.zIndex = `${layer}`;
    if (sighting.speaks !== tag.speaks) item.classList.toggle("speaking", sighting.speaks);
    [tag.layer, tag.speaks] = [layer, sighting.speaks];
    if (nowMs >= tag.rayDueMs) {
      tag.rayDueMs = nowMs + RAY_EVERY_MS * (0.5 + Math.random());
      const sight = sighting.anchor.sub(camera.position).normalize();
      item.classList.toggle("behind", solids.cast(camera.position, sight, distanceM) !== null);
    }
    if (!item.isConnected) this.layer.append(item);
  }

  private tagFor(visit: string, userId: string, room: Room, nowMs: number): Tag {
    const known = this.tags.get(visit);
    if (known && nowMs < known.nameDueMs) return known;
    const [name, nameDueMs] = [room.displayName(userId), nowMs + NAME_EVERY_MS];
    if (known?.name === name) return Object.assign(known, { nameDueMs });
    known?.item.remove();
    const item = this.layer.appendChild(element("div", "tag person"));
    item.style.setProperty("--tint", tintOf(userId));
    item.append(...nameNodes(userId, name, ""));
    const tag = {
      item,
      name,
      widthPx: item.offsetWidth,
      settled: false,
      rayDueMs: 0,
      nameDueMs,
      layer: 0,
      speaks: false,
    };
    this.tags.set(visit, tag);
    return tag;
  }
}

const visitOf = ({ visit }: Person) => visit;

/** Speaking moves no tag, unless a speaker's would otherwise be left out. */
function chosenFrom(sightings: Sighting[]): Sighting[] {
  const rank = ({ distanceM, tag }: Sighting) => distanceM - (tag.settled ? INCUMBENCY_M : 0);
  const speakers = (among: Sighting[]) => among.filter(({ speaks }) => speaks).length;
  const shown = stack(
    sightings.sort((a, b) => rank(a) - rank(b)),
    MAX_TAGS,
  );
  if (speakers(shown) === speakers(sightings)) return shown;
  return stack(
    sightings.sort((a, b) => +b.speaks - +a.speaks),
    MAX_TAGS,
  );
}
