/**
 * Tells a walk into a portal from all else that brings one there. Crossing joins a room in the
 * user's name, and any member can make, move and hide portals, so the host's word is not enough.
 */

import { Vector3 } from "three";
import type { Replica, Thing } from "../world/replica";
import { above, FLY_M_S, RADIUS_M, STEP_S, UP } from "../world/walking/figures";

/** An opening must have stood in view, unchanged, for this long. */
const SETTLED_MS = 1500;
/** From the walk to the host's word of it. */
const ECHO_MS = 3000;
/** What is smaller than a door could be overlooked. */
const MIN_WIDTH_M = 0.7;
const MIN_HEIGHT_M = 1.5;
const CHEST_M = 1;
/** A little more than the host allows, so that the page always knows first. */
const TOUCH_M = RADIUS_M + 0.1;
const MAX_STRIDE_M = 2 * FLY_M_S * STEP_S;
const NEAR_M = 40;
/** Further ones are only offered. */
const MAX_GATES = 64;
const MAX_DEPTH = 32;

/** A visible trigger at or under a card with a `portal` key. */
interface Gate {
  thing: Thing;
  portal: string;
  room: string;
  /** Equal while it neither moves nor changes. */
  state: string;
  sinceMs: number;
  walkedInMs: number;
}

export class Gates {
  private gates = new Map<Thing, Gate>();
  private last: Vector3 | null = null;

  /** A few times a second, with null while the world is not shown. */
  survey(replica: Replica | null, feet: Vector3, nowMs: number): void {
    const before = this.gates;
    this.gates = new Map();
    const things = [...(replica?.things.values() ?? [])];
    const openings = things.filter(
      (thing) => isOpening(thing) && thing.track.position.distanceTo(feet) < NEAR_M,
    );
    if (openings.length === 0) return;
    const byId = new Map(things.map((thing) => [thing.card.id, thing]));
    for (const thing of openings) {
      const { id: portal, spec } = portalOver(thing, byId)?.card ?? {};
      if (!portal || this.gates.size === MAX_GATES) continue;
      const room = String(spec?.portal).trim();
      const state = JSON.stringify([portal, room, ...placeOf(thing)]);
      const known = before.get(thing);
      const fresh = { thing, portal, room, state, sinceMs: nowMs, walkedInMs: -Infinity };
      this.gates.set(thing, known?.state === state ? known : fresh);
    }
  }

  /** After each step. `byChoice` is whether the user's own keys took it forwards, on foot. */
  step(feet: Vector3, yaw: number, byChoice: boolean, nowMs: number): void {
    const [from, to] = [this.last, above(feet, CHEST_M)];
    this.last = to;
    if (!byChoice || !from || this.gates.size === 0) return;
    const stride = to.clone().sub(from);
    const ahead = new Vector3(0, 0, -1).applyAxisAngle(UP, yaw);
    if (stride.length() > MAX_STRIDE_M || stride.dot(ahead) <= 0) return;
    for (const gate of this.gates.values()) {
      const entered = touches(gate.thing, to) && !touches(gate.thing, from);
      if (entered && nowMs - gate.sinceMs >= SETTLED_MS) gate.walkedInMs = nowMs;
    }
  }

  /** Whether the user has just walked into that portal, while it led to that room. Says so once. */
  take(portal: string, room: string, nowMs: number): boolean {
    for (const gate of this.gates.values()) {
      if (gate.portal !== portal || gate.room !== room) continue;
      if (nowMs - gate.walkedInMs > ECHO_MS) continue;
      gate.walkedInMs = -Infinity;
      return true;
    }
    return false;
  }
}

function isOpening({ card, form, track }: Thing): boolean {
  if (card.spec.body !== "trigger" || form.hidden || form.shape !== "box") return false;
  if (form.model || form.flat) return false;
  const { x, y, z } = form.scale;
  const isUpright = UP.clone().applyQuaternion(track.rotation).y > 0.9;
  return isUpright && y >= MIN_HEIGHT_M && Math.max(x, z) >= MIN_WIDTH_M;
}

function portalOver(thing: Thing, byId: Map<string, Thing>): Thing | null {
  let at: Thing | undefined = thing;
  for (let depth = 0; at && depth <= MAX_DEPTH; depth++) {
    if (typeof at.card.spec.portal === "string") return at;
    const parent: unknown = at.card.spec.parent;
    at = typeof parent === "string" ? byId.get(parent) : undefined;
  }
  return null;
}

function placeOf({ track, form }: Thing): number[] {
  const numbers = [...track.position, ...track.rotation.toArray(), ...form.scale];
  return numbers.map((number) => Math.round(1000 * number));
}

function touches({ track, form }: Thing, chest: Vector3): boolean {
  const { x, y, z } = chest
    .clone()
    .sub(track.position)
    .applyQuaternion(track.rotation.clone().invert());
  const half = form.scale.clone().divideScalar(2);
  return Math.abs(x) < half.x + TOUCH_M && Math.abs(z) < half.z + TOUCH_M && Math.abs(y) < half.y;
}
