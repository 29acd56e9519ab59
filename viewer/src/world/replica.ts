/** This visit's view of the world, as one host has told it. */

import { Euler, Quaternion, Vector3 } from "three";
import { ProtocolError } from "../wire/json";
import type { Card, Seating, Stance, View } from "../wire/messages";
import { type Pose, type PoseFrame, positionOf, unpackRotation } from "../wire/poses";
import { type Form, formOf } from "./form";
import { HostClock, Track } from "./track";

/** A host that sends more than any world can hold has its link closed. */
const MAX_ENTITIES = 101_000;
const MAX_PEOPLE = 1000;
/** Of carriers that are themselves carried. It also ends a cycle. */
const MAX_CARRIERS = 32;

export interface Person {
  visit: string;
  userId: string;
  /** Null out of view, and for oneself. */
  track: Track | null;
  stance: Stance;
  /** Of someone who sits on a card. */
  seat?: Seating | null;
}

/** A card in view. */
export interface Thing {
  entity: number;
  card: Card;
  form: Form;
  track: Track;
  /** The card that it is fixed to, as of the last `interpolate`. */
  carrier: Thing | null;
}

/** The card itself, then its carrier, then that one's. */
export function lineOf(thing: Thing): Thing[] {
  const line = [thing];
  for (let at = thing.carrier; at && line.length <= MAX_CARRIERS; at = at.carrier) line.push(at);
  return line;
}

export function movesWith(thing: Thing, carrier: Thing): boolean {
  return thing === carrier || (thing.carrier !== null && lineOf(thing).includes(carrier));
}

/** The point under a sitter's hips as the card is drawn, and the way that they face. */
export function seatOn({ track }: Thing, { at }: Seating): { position: Vector3; heading: number } {
  const { x, z } = new Vector3(0, 0, 1).applyQuaternion(track.rotation);
  const position = new Vector3(...at).applyQuaternion(track.rotation).add(track.position);
  return { position, heading: Math.atan2(x, z) };
}

/** Where a part is in its carrier's frame. */
interface Fixing {
  carrier: string;
  position: Vector3;
  rotation: Quaternion;
}

export class Replica {
  readonly people = new Map<string, Person>();
  /** By entity. */
  readonly things = new Map<number, Thing>();
  /** Whether the first view has all arrived. */
  complete = false;
  mayFly = false;
  /** Grows whenever a card comes, goes or changes in anything but its pose. */
  revision = 0;
  private readonly tracks = new Map<number, Track>();
  private readonly byId = new Map<string, Thing>();
  private readonly parts = new Map<Thing, Fixing>();
  /** The entities whose tracks have yet to arrive, and people who have moved. */
  private readonly underWay = new Set<number>();
  private moved = new Set<Thing>();
  /** The revision for which parts were last put in their places. */
  private carried = 0;
  private readonly clock: HostClock;

  constructor(tick: number, nowMs: number) {
    this.clock = new HostClock(tick, nowMs);
  }

  /** The card in view that has this ID. */
  thing(id: string): Thing | null {
    return this.byId.get(id) ?? null;
  }

  applyBeat(tick: number, nowMs: number): void {
    this.clock.observe(tick, nowMs);
  }

  applyFrame(frame: PoseFrame, nowMs: number): void {
    this.clock.observe(frame.tick, nowMs);
    const shown = this.clock.shownTick(nowMs);
    for (const { entity, pose } of frame.records) {
      this.setOff(entity)?.add(frame.tick, pose, "frame", shown);
    }
  }

  applyView(view: View, nowMs: number): void {
    this.clock.observe(view.tick, nowMs);
    const shown = this.clock.shownTick(nowMs);
    for (const visit of view.departed) this.people.delete(visit);
    for (const { visit, userId } of view.arrived) {
      this.people.set(visit, {
        track: null,
        stance: "stand",
        ...this.people.get(visit),
        visit,
        userId,
      });
    }
    for (const entity of view.delete) this.remove(entity);
    for (const { entity, pose, person, card, stance, seat } of view.create) {
      this.remove(entity);
      const track = new Track(view.tick, pose);
      this.tracks.set(entity, track);
      if (card) this.add({ entity, card, form: formOf(card), track, carrier: null });
      const owner = person === null ? undefined : this.people.get(person);
      if (owner) Object.assign(owner, { track, stance: stance ?? "stand", seat });
    }
    for (const { entity, pose, card, stance, seat } of view.update) {
      for (const person of stance ? this.people.values() : []) {
        if (person.track !== this.tracks.get(entity)) continue;
        // Getting up is a jump to beside the card, and no glide through its side.
        if (person.seat && !seat) {
          person.track = new Track(view.tick, pose);
          this.tracks.set(entity, person.track);
        }
        Object.assign(person, { stance, seat });
      }
      this.setOff(entity)?.add(view.tick, pose, "view", shown);
      const thing = this.things.get(entity);
      if (thing && card) this.change(thing, card, view.tick, pose);
    }
    this.mayFly = view.fly ?? this.mayFly;
    this.complete ||= view.complete;
    if (this.tracks.size > MAX_ENTITIES || this.people.size > MAX_PEOPLE) {
      throw new ProtocolError("the view holds more than a world can");
    }
  }

  /** Moves every track to where it is drawn at this time. */
  interpolate(nowMs: number): void {
    const shown = this.clock.shownTick(nowMs);
    const moving = new Set<Thing>();
    for (const entity of this.underWay) {
      const [track, thing] = [this.tracks.get(entity), this.things.get(entity)];
      track?.seek(shown);
      if (!thing) continue;
      moving.add(thing);
      this.moved.add(thing);
      if (thing.track.hasArrived) this.underWay.delete(entity);
    }
    if (moving.size > 0 || this.carried !== this.revision) this.carryParts(moving);
    for (const person of this.people.values()) this.keepSeated(person);
  }

  /** The cards that `interpolate` has moved since the last call, which is for the one who draws. */
  takeMoved(): Set<Thing> {
    const { moved } = this;
    this.moved = new Set();
    return moved;
  }

  private setOff(entity: number): Track | undefined {
    const track = this.tracks.get(entity);
    if (track) this.underWay.add(entity);
    return track;
  }

  private carryParts(moving: Set<Thing>): void {
    const isStale = this.carried !== this.revision;
    this.carried = this.revision;
    for (const [part, { carrier }] of isStale ? this.parts : []) {
      part.carrier = this.byId.get(carrier) ?? null;
    }
    for (const part of this.parts.keys()) {
      const line = lineOf(part);
      if (!isStale && !line.some((link) => moving.has(link))) continue;
      for (const link of line.reverse()) this.carry(link);
      this.moved.add(part);
    }
  }

  /** Their own poses may come at other times than the card's, and give only the gaze. */
  private keepSeated({ track, seat }: Person): void {
    const thing = seat && this.byId.get(seat.card);
    if (!track || !seat || !thing) return;
    const { position, heading } = seatOn(thing, seat);
    const angles = new Euler().setFromQuaternion(track.rotation, "YXZ");
    track.position.copy(position);
    track.rotation.setFromEuler(angles.set(angles.x, heading, angles.z));
  }

  private carry(part: Thing): void {
    const fixing = this.parts.get(part);
    if (!fixing || !part.carrier) return;
    const { position, rotation } = part.carrier.track;
    part.track.position.copy(fixing.position).applyQuaternion(rotation).add(position);
    part.track.rotation.multiplyQuaternions(rotation, fixing.rotation);
  }

  private add(thing: Thing): void {
    const { id, carrier } = thing.card;
    this.revision++;
    this.things.set(thing.entity, thing);
    this.byId.set(id, thing);
    if (!carrier) return;
    this.parts.set(thing, {
      carrier: carrier.card,
      position: new Vector3(...positionOf(carrier.pose)),
      rotation: new Quaternion(...unpackRotation(carrier.pose[3])),
    });
  }

  private change(thing: Thing, card: Card, tick: number, pose: Pose): void {
    if (this.parts.delete(thing) && !card.carrier) {
      // A part gets no poses, so its track ends where it was first fixed.
      Object.assign(thing, { track: new Track(tick, pose), carrier: null });
      this.tracks.set(thing.entity, thing.track);
    }
    this.byId.delete(thing.card.id);
    this.add(Object.assign(thing, { card, form: formOf(card) }));
  }

  private remove(entity: number): void {
    const track = this.tracks.get(entity);
    const thing = this.things.get(entity);
    this.underWay.delete(entity);
    if (thing) {
      this.revision++;
      this.parts.delete(thing);
      this.moved.delete(thing);
    }
    if (thing && this.byId.get(thing.card.id) === thing) this.byId.delete(thing.card.id);
    if (!this.tracks.delete(entity) || this.things.delete(entity)) return;
    for (const person of this.people.values()) {
      if (person.track === track) person.track = null;
    }
  }
}
