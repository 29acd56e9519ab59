/** The `text` of a card that is no panel, floating above it and its parts. */

import { Box3, type Camera, type Scene, Vector3 } from "three";
import type { Hand } from "../../world/hand";
import type { Thing } from "../../world/replica";
import type { Solids } from "../../world/solids";
import { Faces } from "./faces";
import { type Layout, layOutLabel } from "./lettering";
import { Sheets } from "./sheets";
import { sight } from "./sight";

const MAX_LABELS = 64;
const SEEN_WITHIN_M = 30;
const EM_M = 0.11;
/** Beyond this a label grows, and so stays the same size on the screen. */
const GROWS_FROM_M = 6;
const GAP_M = 0.08;

export class Labels {
  /** In the last frame. */
  count = 0;
  readonly sheets = new Sheets();
  private readonly faces: Faces;
  private labelled: Thing[] = [];
  private parts = new Map<unknown, Thing[]>();

  constructor(
    scene: Scene,
    private readonly solids: Solids,
  ) {
    this.faces = new Faces(scene);
  }

  /** `things` includes the hidden ones, whose parts may not be. */
  choose(things: Thing[]): void {
    this.labelled = things.filter(({ form }) => form.text && form.type !== "text" && !form.hidden);
    this.parts = partsOf(this.labelled.length > 0 ? things : []);
  }

  update(hand: Hand, camera: Camera): void {
    this.faces.begin();
    this.sheets.nextFrame();
    const nearest = sight(this.labelled, (thing) => hand.drawnPosition(thing), camera.position)
      .filter(({ distance, thing }) => distance - thing.form.radius < SEEN_WITHIN_M)
      .sort((one, other) => one.distance - other.distance)
      .slice(0, MAX_LABELS);
    this.count = nearest.length;
    for (const { thing, position } of nearest) {
      const top = this.topOf(thing).sub(thing.track.position).add(position);
      this.draw(thing, top, camera);
    }
    this.faces.end();
  }

  private draw(thing: Thing, top: Vector3, camera: Camera): void {
    const { text } = thing.form;
    const distance = Math.max(top.distanceTo(camera.position), 0.1);
    const emM = EM_M * Math.max(1, distance / GROWS_FROM_M);
    const apparent = ({ width, height }: Layout) => (Math.max(width, height) * emM) / distance;
    const sheet = this.sheets.want(thing, "label", text, () => layOutLabel(text), apparent);
    if (!sheet) return;
    const [width, height] = [sheet.layout.width * emM, sheet.layout.height * emM];
    top.y += GAP_M + height / 2;
    this.faces.quad(
      { position: top, rotation: camera.quaternion },
      width,
      height,
      sheet.texture,
      true,
    );
  }

  private topOf(thing: Thing): Vector3 {
    const [all, one] = [new Box3(), new Box3()];
    // A set, since a bad host could send a ring of parents.
    const family = new Set([thing]);
    for (const member of family) {
      for (const part of this.parts.get(member.card.id) ?? []) family.add(part);
      const surface = member.form.hidden ? null : this.solids.surfaceOf(member);
      if (surface) all.union(one.copy(surface.bounds).applyMatrix4(surface.matrix));
    }
    return all.isEmpty()
      ? thing.track.position.clone()
      : all.getCenter(new Vector3()).setY(all.max.y);
  }
}

/** By their parent's ID. */
function partsOf(things: Thing[]): Map<unknown, Thing[]> {
  const parts = new Map<unknown, Thing[]>();
  for (const thing of things) {
    const { parent } = thing.card.spec;
    if (!parent) continue;
    if (parts.has(parent)) parts.get(parent)?.push(thing);
    else parts.set(parent, [thing]);
  }
  return parts;
}
