/** Aiming at cards, carrying one, and making and deleting cubes. */

import { Quaternion, Vector3 } from "three";
import { randomId } from "../ids";
import type { Answer } from "../wire/messages";
import { type PoseRecord, packPose } from "../wire/poses";
import type { Commands } from "./commands";
import type { Player } from "./player";
import { ancestryOf, type Touch, touchesOn } from "./pointing";
import { lineOf, movesWith, type Replica, type Thing } from "./replica";
import type { Solids } from "./solids";
import { STEP_S } from "./walker";
import { UP } from "./walking/figures";

/** From the head. It keeps the hand within the 4 m that the host allows from the chest. */
const REACH_M = 3.6;
const CARRY_M = 2;
/** Near enough to see its viewfinder. */
const CARRY_CAMERA_M = 1;
/** The most that a carried card's origin is from the hand. It too stays within the host's 4 m. */
const OFF_CENTRE_M = 1.5;
/** A picture or a note may come this near a wall. */
const FLAT_CLEARANCE_M = 0.04;
const CUBE_M = 0.5;
const THROW_M_S = 9;
const THROW_LIFT_M_S = 2;
/** The share of the way to its goal that the hand covers in a step. */
const FOLLOW = 0.25;
const CUBE_COLORS = ["#e8694a", "#f2b134", "#58b887", "#3fa7d6", "#8a74d6", "#e879a6", "#2fb5b0"];

interface Grip {
  thing: Thing;
  /** Null until the host has answered. */
  lease: number | null;
  position: Vector3;
  rotation: Quaternion;
  velocity: Vector3;
  /** Of the view, as of the last step. */
  look: Quaternion;
}

export class Hand {
  /**
   * The card under the crosshair and within reach, as of the last `aim`. For a part of a dynamic
   * body, it is that body.
   */
  aimed: Thing | null = null;
  /** The nearest card there that takes pointer events, or else the one that is held. */
  pointed: Touch | null = null;
  /** While set there is no crosshair, so nothing is aimed at. */
  resting = false;
  /** `aimed`, or the whole of the prefab that it is a fixed part of. */
  private whole: Thing | null = null;
  private grip: Grip | null = null;
  /**
   * A second grab takes one of these up again. Asked twice, the host would give the same lease,
   * and the late release of the first grab would end the second.
   */
  private readonly unanswered = new WeakMap<Thing, Grip>();
  /** How far ahead the middle of a carried card goes, as of the last `aim`. */
  private carryM = CARRY_M;
  /** The host's copy of a carried card trails the hand, so it is drawn ahead by this much. */
  private lead: { thing: Thing; offset: Vector3 } | null = null;
  private cubesMade = Math.floor(Math.random() * CUBE_COLORS.length);

  constructor(
    private readonly player: Player,
    private readonly solids: Solids,
    private readonly commands: Commands,
    private readonly notify: (refusal: string) => void,
  ) {}

  get held(): Thing | null {
    return this.grip?.lease ? this.grip.thing : null;
  }

  /** Where the hand is, for the host. */
  get record(): PoseRecord | null {
    if (!this.grip?.lease) return null;
    const { thing, position, rotation } = this.grip;
    return { entity: thing.entity, pose: packPose(position.toArray(), rotation.toArray()) };
  }

  drawnPosition(thing: Thing): Vector3 {
    const { grip, lead } = this;
    const { position } = thing.track;
    if (grip?.lease && movesWith(thing, grip.thing)) {
      return position.clone().sub(grip.thing.track.position).add(grip.position);
    }
    return lead && movesWith(thing, lead.thing) ? position.clone().add(lead.offset) : position;
  }

  /** `seat` is the card that one sits on. */
  aim(replica: Replica, seat: Thing | null = null): void {
    const { grip } = this;
    if (grip?.lease && replica.things.get(grip.thing.entity)?.card.lease !== grip.lease) {
      this.grip = null;
    }
    const { held, player, solids } = this;
    if (held) this.carryM = this.roomFor(held, replica);
    const touches = held
      ? [{ thing: held, point: this.drawnPosition(held).clone() }]
      : this.resting
        ? []
        : touchesOn(player.sight(), REACH_M, replica, solids);
    const nearest = touches[0]?.thing;
    this.pointed = touches.find(({ thing }) => thing.form.pointable) ?? null;
    this.aimed = nearest ? (lineOf(nearest).find(({ form }) => form.dynamic) ?? nearest) : null;
    // Nobody lifts what they sit on, or deletes it by looking down.
    if (seat && this.aimed && !held && ancestryOf(seat, replica).includes(this.aimed))
      this.aimed = null;
    const line = this.aimed ? ancestryOf(this.aimed, replica) : [];
    this.whole = line.find(({ card, form }) => form.dynamic || card.spec.prefab) ?? this.aimed;
  }

  /** Leases end with the link. */
  forget(): void {
    this.grip = this.lead = this.aimed = this.pointed = this.whole = null;
  }

  step(): void {
    const { grip, lead } = this;
    if (grip?.lease) {
      const { form, track } = grip.thing;
      const sphere = this.solids.surfaceOf(grip.thing)?.sphere;
      const room = form.flat ? FLAT_CLEARANCE_M : Math.min((sphere ?? form).radius * 0.7, 1);
      const goal = this.spotAhead(this.carryM, room);
      // It keeps the same side to its carrier. The host turns only pinned bodies so.
      const look = this.lookFor(grip.thing);
      grip.rotation.premultiply(grip.look.invert()).premultiply(look).normalize();
      grip.look = look;
      // It is held by its middle, and most models have their origin underneath.
      if (sphere) goal.add(track.position.clone().sub(sphere.center).clampLength(0, OFF_CENTRE_M));
      const move = goal.sub(grip.position).multiplyScalar(FOLLOW);
      grip.position.add(move);
      grip.velocity.lerp(move.divideScalar(STEP_S), 0.5);
      const offset = grip.position.clone().sub(grip.thing.track.position);
      this.lead = { thing: grip.thing, offset };
    } else if (lead && lead.offset.multiplyScalar(0.88).length() < 0.001) this.lead = null;
  }

  grab(): void {
    const thing = this.aimed;
    if (this.grip || !thing?.form.dynamic) return;
    const grip: Grip = {
      thing,
      lease: null,
      position: thing.track.position.clone(),
      rotation: thing.track.rotation.clone(),
      velocity: new Vector3(),
      look: this.lookFor(thing),
    };
    const earlier = this.unanswered.get(thing);
    this.grip = earlier ? Object.assign(earlier, grip) : grip;
    if (earlier) return;
    this.unanswered.set(thing, grip);
    this.commands.send({ type: "grab", card: thing.card.id }, (answer) => {
      this.unanswered.delete(thing);
      this.report(answer);
      grip.lease = answer.lease;
      grip.position.copy(thing.track.position);
      if (this.grip !== grip) this.release(grip, grip.velocity);
      else if (!grip.lease) this.grip = null;
    });
  }

  /** The card keeps the hand's velocity. */
  drop(): void {
    if (this.grip) this.release(this.grip, this.grip.velocity);
  }

  /** Throws the held card, or else a new cube. */
  throw(): void {
    const velocity = this.player.sight().direction.multiplyScalar(THROW_M_S);
    velocity.add(this.player.velocity).y += THROW_LIFT_M_S;
    if (this.grip) this.release(this.grip, velocity);
    else this.spawnCube(this.spotAhead(1, CUBE_M * 0.7), velocity);
  }

  setDown(): void {
    this.spawnCube(this.spotAhead(CARRY_M, CUBE_M * 0.7), new Vector3());
  }

  deleteAimed(): void {
    if (!this.whole) return;
    this.commands.send({ type: "delete", card: this.whole.card.id }, (answer) =>
      this.report(answer),
    );
  }

  /** It stays before cards with no body too, or walking up to a frame would push it through. */
  private roomFor(held: Thing, replica: Replica): number {
    const sight = this.player.sight();
    const most = held.form.camera ? CARRY_CAMERA_M : CARRY_M;
    const backing = touchesOn(sight, most, replica, this.solids).find(
      ({ thing }) => !thing.card.spec.body && !movesWith(thing, held),
    );
    return backing ? Math.max(0, backing.point.distanceTo(sight.origin) - FLAT_CLEARANCE_M) : most;
  }

  /** A camera tilts with the view, so that it can be aimed. All else stays level. */
  private lookFor({ form }: Thing): Quaternion {
    const { lookRotation, yaw } = this.player;
    return form.camera ? lookRotation : new Quaternion().setFromAxisAngle(UP, yaw);
  }

  private release(grip: Grip, velocity: Vector3): void {
    if (this.grip === grip) this.grip = null;
    // If the grab is still unanswered, its answer comes back here.
    grip.velocity = velocity;
    if (!grip.lease) return;
    const { lease, thing } = grip;
    // A refusal means that the lease has ended already, which is what was asked for.
    this.commands.send(
      { type: "release", card: thing.card.id, lease, velocity: velocity.toArray() },
      () => {},
    );
  }

  private spawnCube(position: Vector3, velocity: Vector3): void {
    const spec = {
      name: "cube",
      shape: "box",
      body: "dynamic",
      scale: CUBE_M,
      color: CUBE_COLORS[this.cubesMade++ % CUBE_COLORS.length],
      translation: position.toArray(),
      rotation: [0, this.player.yaw, 0],
    };
    this.commands.send(
      { type: "spawn", card: randomId(), spec, velocity: velocity.toArray() },
      (answer) => this.report(answer),
    );
  }

  /** A point on the line of sight with room for something of this radius. */
  private spotAhead(distance: number, radius: number): Vector3 {
    const sight = this.player.sight();
    const { held } = this;
    const isCarried = (thing: Thing) => held !== null && movesWith(thing, held);
    const wall = this.solids.cast(sight.origin, sight.direction, distance + radius, isCarried);
    const spot = sight.at(wall ? Math.max(0, wall.distance - radius) : distance, new Vector3());
    const floor = this.solids.cast(spot, new Vector3(0, -1, 0), radius, isCarried);
    if (floor) spot.y += radius - floor.distance;
    return spot;
  }

  private report({ error }: Answer): void {
    if (error !== null) this.notify(error);
  }
}
