/** A person's body, and the pipeline of steps that moves it at 60 Hz. */

import { Vector3 } from "three";
import type { Stance } from "../wire/messages";
import type { Seat } from "./meaning/meaning";
import type { Solids } from "./solids";
import { GRAVITY_M_S2, STEP_S } from "./walking/figures";
import type { Move, Step, Wish } from "./walking/move";
import { Pace } from "./walking/pace";
import type { Platform } from "./walking/platform";
import type { Sitting } from "./walking/seats";
import { BUILT_IN_STEPS } from "./walking/steps";

export { HEIGHT_M, SPRINT_M_S, STEP_S, WALK_M_S } from "./walking/figures";

export class Walker {
  /** Of someone who sits, the point of the seat under their hips. */
  readonly feet = new Vector3();
  /** In metres a second over the last step, not counting a platform's. */
  readonly velocity = new Vector3();
  /** Radians about +Y; 0 faces -Z. */
  heading = 0;
  stance: Stance = "stand";
  grounded = false;
  /** Whether one wants to and may. */
  flying = false;
  sitting: Sitting | null = null;
  platform: Platform | null = null;
  /** What the platform did in the last step. */
  carried = { offset: new Vector3(), turn: 0 };
  /** The height of the last walkable ground, or the lowest since. */
  footingY = 0;
  /** Replaced and never changed, so a step may add or remove steps. */
  steps: readonly Step[] = BUILT_IN_STEPS;
  readonly pace = new Pace();
  private riseSpeed = 0;

  constructor(readonly solids: Solids) {}

  place(feet: Vector3): void {
    this.feet.copy(feet);
    this.footingY = feet.y;
    this.grounded = false;
    this.riseSpeed = 0;
    this.sitting = this.platform = null;
    if (this.stance === "sit") this.stance = "stand";
  }

  sitOn(seat: Seat): void {
    if (this.onCard) return;
    const from = this.sitting?.from ?? this.feet.clone();
    this.sitting = { seat, from, settled: false, leaving: false };
    this.flying = false;
  }

  /** No step runs until the next `place`. */
  sitOnCard(): void {
    this.sitting = { seat: null, from: this.feet.clone(), settled: false, leaving: false };
    this.stance = "sit";
    this.grounded = true;
    this.flying = false;
    this.platform = null;
    this.velocity.set(0, 0, 0);
    this.carried = { offset: new Vector3(), turn: 0 };
  }

  get onCard(): boolean {
    return this.sitting?.seat === null;
  }

  getUp(): void {
    if (this.sitting) this.sitting.leaving = true;
  }

  step(wish: Wish): void {
    if (this.onCard) return;
    const { feet, heading, stance, riseSpeed, grounded } = this;
    const [start, position] = [feet.clone(), feet.clone()];
    const move: Move = { wish, start, position, heading, stance, riseSpeed, grounded };
    this.carried = { offset: new Vector3(), turn: 0 };
    for (const step of this.steps) {
      // Before it and not after, since only `collide` knows where there is room.
      if (step.name === "collide") this.pace.limit(feet, position);
      if (step.run(move, this) === "done") break;
    }
    this.pace.spend(feet, position);
    this.velocity.subVectors(position, start).divideScalar(STEP_S);
    feet.copy(position);
    this.heading = move.heading;
    this.stance = move.stance;
    // A fall that a step has slowed gathers no speed.
    const fastestFall = Math.min(0, this.velocity.y) - GRAVITY_M_S2 * STEP_S;
    this.riseSpeed = Math.max(move.riseSpeed, fastestFall);
    this.grounded = move.grounded;
  }
}
