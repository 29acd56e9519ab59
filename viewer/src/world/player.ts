/** The person at this page: where they look, and how their steps are drawn. */

import { Euler, MathUtils, Quaternion, Ray, Vector3 } from "three";
import type { Stance } from "../wire/messages";
import { type Pose, packPose, positionOf, unpackRotation } from "../wire/poses";
import type { Solids } from "./solids";
import { Walker } from "./walker";
import { above, SPRINT_M_S, UP, wrapped } from "./walking/figures";
import type { Intent } from "./walking/move";

export type { Intent };

/** The camera keeps this far from walls, so that they never cut its near plane. */
export const CAMERA_CLEARANCE_M = 0.18;
const EYES_M: Record<Stance, number> = { stand: 1.6, fly: 1.6, crouch: 1, sit: 0.75 };
/** In third person the view passes to the right of the head, which would hide the crosshair. */
const SHOULDER_M = 0.6;
const MAX_PITCH = 1.5;
/** Any steeper, and the wire's rounding would blur the heading. */
const MAX_GAZE_PITCH = 1.2;
const START_PITCH = -0.15;
/** From behind, the road is then seen over the driver's head. */
const DRIVING_PITCH = -0.3;
/** A smaller move by the host is a correction, which leaves the view as it is. */
const TELEPORT_M = 3;
/** The shares of the way to their true heights that feet and eyes are drawn in a step. */
const EASE_ON_GROUND = 0.3;
const EASE_IN_AIR = 0.7;

export class Player {
  readonly walker: Walker;
  /** Of the view, in radians about +Y; 0 faces -Z. */
  yaw = 0;
  pitch = START_PITCH;
  thirdPerson = true;
  /** On a card that can move by itself. */
  driving = false;
  /** The feet after the last two steps, with stairs smoothed. */
  private readonly earlier = new Vector3();
  private readonly later = new Vector3();
  private eyesM = EYES_M.stand;

  constructor(private readonly solids: Solids) {
    this.walker = new Walker(solids);
  }

  get stance(): Stance {
    return this.walker.stance;
  }

  /** Level, in metres a second, for a throw to add. */
  get velocity(): Vector3 {
    return this.walker.velocity.clone().setY(0).clampLength(0, SPRINT_M_S);
  }

  /** As on the wire: Euler angles YXZ of the body's heading, the gaze's pitch and its turn. */
  get rotation(): Quaternion {
    const { heading } = this.walker;
    const pitch = MathUtils.clamp(this.pitch, -MAX_GAZE_PITCH, MAX_GAZE_PITCH);
    const turn = wrapped(this.yaw - heading);
    return new Quaternion().setFromEuler(new Euler(pitch, heading, turn, "YXZ"));
  }

  get pose(): Pose {
    return packPose(this.walker.feet.toArray(), this.rotation.toArray());
  }

  get lookRotation(): Quaternion {
    return new Quaternion().setFromEuler(new Euler(this.pitch, this.yaw, 0, "YXZ"));
  }

  get eyes(): Vector3 {
    return above(this.walker.feet, this.eyesM);
  }

  place(pose: Pose, inNewScene: boolean): void {
    const { walker } = this;
    const feet = new Vector3(...positionOf(pose));
    if (inNewScene || feet.distanceTo(walker.feet) > TELEPORT_M) {
      const rotation = new Quaternion(...unpackRotation(pose[3]));
      this.yaw = walker.heading = new Euler().setFromQuaternion(rotation, "YXZ").y;
      this.pitch = START_PITCH;
    }
    if (inNewScene) walker.flying = false;
    walker.place(feet);
    this.earlier.copy(this.later.copy(feet));
  }

  /** Puts a sitter where their card is drawn. The view turns as the card does. */
  carry(hips: Vector3, heading: number, hasJustSat: boolean): void {
    const { walker } = this;
    this.yaw = hasJustSat ? heading : wrapped(this.yaw + heading - walker.heading);
    if (hasJustSat) this.pitch = this.driving && this.thirdPerson ? DRIVING_PITCH : START_PITCH;
    walker.heading = heading;
    this.earlier.copy(this.later.copy(walker.feet.copy(hips)));
  }

  look(right: number, up: number): void {
    this.yaw = wrapped(this.yaw - right);
    this.pitch = MathUtils.clamp(this.pitch + up, -MAX_PITCH, MAX_PITCH);
  }

  /** The body faces the way it walks, unless `faceView`. */
  step(intent: Intent, faceView: boolean): void {
    const { walker, yaw, pitch } = this;
    const wasSitting = walker.stance === "sit";
    walker.step({ ...intent, yaw, pitch, faceView: faceView || !this.thirdPerson });
    const { feet, carried, stance } = walker;
    this.yaw = stance === "sit" && !wasSitting ? walker.heading : wrapped(yaw + carried.turn);

    const ease = walker.grounded ? EASE_ON_GROUND : EASE_IN_AIR;
    this.earlier.copy(this.later).add(carried.offset);
    this.later.copy(feet).setY(MathUtils.lerp(this.earlier.y, feet.y, ease));
    this.eyesM = MathUtils.lerp(this.eyesM, EYES_M[stance], EASE_ON_GROUND);
  }

  /** `share` is how much of the next step's time has passed. A platform is drawn as of now. */
  drawnFeet(share: number): Vector3 {
    const feet = this.earlier.clone().lerp(this.later, share);
    const { platform, carried } = this.walker;
    const riding = platform && carried.offset.lengthSq() > 0;
    return riding ? feet.add(platform.shift(feet).offset) : feet;
  }

  /** The line through the crosshair, starting level with the head. */
  sight(feet = this.walker.feet): Ray {
    const origin = above(feet, this.eyesM);
    if (this.thirdPerson) {
      const right = new Vector3(1, 0, 0).applyAxisAngle(UP, this.yaw);
      origin.addScaledVector(
        right,
        this.solids.sweep(origin, right, SHOULDER_M, CAMERA_CLEARANCE_M * 1.2),
      );
    }
    return new Ray(origin, new Vector3(0, 0, -1).applyQuaternion(this.lookRotation));
  }
}
