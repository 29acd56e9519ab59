/** This visit's view of the world, as one host has told it. */

import { ProtocolError } from "../wire/json";
import type { Card, Stance, View } from "../wire/messages";
import type { PoseFrame } from "../wire/poses";
import { type Form, formOf } from "./form";
import { HostClock, Track } from "./track";

/** A host that sends more than any world can hold has its link closed. */
const MAX_ENTITIES = 101_000;
const MAX_PEOPLE = 1000;

export interface Person {
  visit: string;
  userId: string;
  /** Null out of view, and for oneself. */
  track: Track | null;
  stance: Stance;
}

/** A card in view. */
export interface Thing {
  entity: number;
  card: Card;
  form: Form;
  track: Track;
}

export class Replica {
  readonly people = new Map<string, Person>();
  /** By entity. */
  readonly things = new Map<number, Thing>();
  /** Whether the first view has all arrived. */
  complete = false;
  mayFly = false;
  private readonly tracks = new Map<number, Track>();
  private readonly clock: HostClock;

  constructor(tick: number, nowMs: number) {
    this.clock = new HostClock(tick, nowMs);
  }

  applyBeat(tick: number, nowMs: number): void {
    this.clock.observe(tick, nowMs);
  }

  applyFrame(frame: PoseFrame, nowMs: number): void {
    this.clock.observe(frame.tick, nowMs);
    const shown = this.clock.shownTick(nowMs);
    for (const { entity, pose } of frame.records) {
      this.tracks.get(entity)?.add(frame.tick, pose, "frame", shown);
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
    for (const { entity, pose, person, card, stance } of view.create) {
      this.remove(entity);
      const track = new Track(view.tick, pose);
      this.tracks.set(entity, track);
      if (card) this.things.set(entity, { entity, card, form: formOf(card.spec), track });
      const owner = person === null ? undefined : this.people.get(person);
      if (owner) Object.assign(owner, { track, stance: stance ?? "stand" });
    }
    for (const { entity, pose, card, stance } of view.update) {
      for (const person of stance ? this.people.values() : []) {
        if (stance && person.track === this.tracks.get(entity)) person.stance = stance;
      }
      this.tracks.get(entity)?.add(view.tick, pose, "view", shown);
      const thing = this.things.get(entity);
      if (thing && card) Object.assign(thing, { card, form: formOf(card.spec) });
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
    for (const track of this.tracks.values()) track.seek(shown);
  }

  private remove(entity: number): void {
    const track = this.tracks.get(entity);
    if (!this.tracks.delete(entity) || this.things.delete(entity)) return;
    for (const person of this.people.values()) {
      if (person.track === track) person.track = null;
    }
  }
}
