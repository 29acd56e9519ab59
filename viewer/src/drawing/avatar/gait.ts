/** Works out what a person is doing from where they are, frame by frame. */

import { Euler, MathUtils, Matrix4, type Quaternion, Vector3 } from "three";
import type { Stance } from "../../wire/messages";
import { cadence, type Legs, type Motion, runShare, STILL } from "./motions";

const { clamp, damp } = MathUtils;
/** A faster move is a teleport. */
const MAX_M_S = 30;
const STILL_M_S = 0.1;
const MAX_LEG_TURN = 1;
/** Past this course the legs walk backwards. */
const BACKWARDS = 1.9;
/** Nobody hangs in the air for longer. They stand on something that the page does not see. */
const MAX_HANG_S = 0.3;
const RISING_M_S = 0.5;
const UNSCALED = new Vector3(1, 1, 1);
const UP = new Vector3(0, 1, 0);

export interface Placing {
  position: Vector3;
  rotation: Quaternion;
}

/** Its rotation is Euler angles YXZ of the body's heading, the gaze's pitch and its turn. */
export interface Sighting extends Placing {
  stance: Stance;
  airborne: boolean;
  /** The card underfoot. The same object for as long as it is the same card. */
  platform?: Placing | null;
  /** The card that they sit on, with which they tilt. */
  seat?: Placing | null;
}

export class Gait {
  readonly motion: Motion = { ...STILL, timeS: 100 * Math.random() };
  heading = 0;
  private readonly position = new Vector3();
  private readonly velocity = new Vector3();
  private platform: { card: Placing; toCard: Matrix4 } | null = null;
  private levelS = MAX_HANG_S;

  get name(): "idle" | "walk" | "run" | "jump" | Exclude<Stance, "stand"> {
    const { speed, air } = this.motion;
    const stance = (["sit", "fly"] as const).find((key) => this.motion[key] > 0.5);
    if (stance || air > 0.5) return stance ?? "jump";
    if (this.motion.crouch > 0.5) return "crouch";
    return speed < STILL_M_S ? "idle" : runShare(speed) < 0.5 ? "walk" : "run";
  }

  /** With no time elapsed, takes up the stance and the gaze at once, at a standstill. */
  follow(sighting: Sighting, elapsedS: number, legs: Legs): void {
    const { rotation, stance, airborne } = sighting;
    const { motion, velocity } = this;
    const angles = new Euler().setFromQuaternion(rotation, "YXZ");
    this.heading = angles.y;
    const moved = this.ownMove(sighting);
    if (elapsedS <= 0) velocity.set(0, 0, 0);
    else if (Math.hypot(moved.x, moved.z) < MAX_M_S * elapsedS) {
      velocity.lerp(moved.divideScalar(elapsedS), 1 - Math.exp(-12 * elapsedS));
    }

    const ease = (key: keyof Motion, goal: number, rate: number) => {
      const value = elapsedS > 0 ? damp(motion[key], goal, rate, elapsedS) : goal;
      motion[key] = Math.abs(value - goal) < 1e-3 ? goal : value;
    };
    // Without rotation a person faces -Z, and has -X on their left.
    const own = velocity.clone().applyAxisAngle(UP, -this.heading);
    motion.speed = Math.hypot(own.x, own.z);
    motion.rise = own.y;
    const going = motion.speed > STILL_M_S;
    if (going) motion.course = Math.atan2(-own.x, -own.z);
    const { course } = motion;
    const aside = Math.abs(course) > BACKWARDS ? course - Math.sign(course) * Math.PI : course;
    const steps = going && stance !== "sit" && stance !== "fly";
    ease("legTurn", steps ? clamp(0.7 * aside, -MAX_LEG_TURN, MAX_LEG_TURN) : 0, 8);
    this.levelS = Math.abs(own.y) > RISING_M_S ? 0 : this.levelS + elapsedS;
    ease("air", +(airborne && this.levelS < MAX_HANG_S), 14);
    for (const key of ["crouch", "sit", "fly"] as const) ease(key, +(stance === key), 10);
    ease("gazePitch", angles.x, 14);
    ease("gazeTurn", angles.z, 10);
    motion.timeS += elapsedS;
    motion.phase = (motion.phase + cadence(motion.speed, legs) * elapsedS) % 1;
  }

  /** Since the last sighting, less what a platform carried them. */
  private ownMove({ position, platform: card }: Sighting): Vector3 {
    const toWorld = card && new Matrix4().compose(card.position, card.rotation, UNSCALED);
    if (toWorld && card === this.platform?.card) {
      this.position.applyMatrix4(this.platform.toCard).applyMatrix4(toWorld);
    }
    this.platform = card && toWorld ? { card, toCard: toWorld.invert() } : null;
    const moved = position.clone().sub(this.position);
    this.position.copy(position);
    return moved;
  }
}
