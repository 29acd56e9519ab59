/** The person at this page: where they look, and how their keys become fixed steps. */

import { Euler, MathUtils, Quaternion, Ray, Vector3 } from "three";
import type { Stance } from "../wire/messages";
import { type Pose, packPose, positionOf, unpackRotation } from "../wire/poses";
import type { Solids } from "./solids";
import { SPRINT_M_S, STEP_S, WALK_M_S, Walker } from "./walker";

/** The camera keeps this far from walls, so that they never cut its near plane. */
export const CAMERA_CLEARANCE_M = 0.18;
const EYES_M = 1.6;
/** In third person the view passes to the right of the head, which would hide the crosshair. */
const SHOULDER_M = 0.6;
const TURN_RAD_S = 12;
const MAX_PITCH = 1.5;
const START_PITCH = -0.15;
/** A smaller move by the host is a correction, which leaves the view as it is. */
const TELEPORT_M = 3;
const UP = new Vector3(0, 1, 0);

export interface Intent {
  /** Each -1, 0 or 1. */
  forward: number;
  right: number;
  sprint: boolean;
  jump: boolean;
}

export class Player {
  readonly walker: Walker;
  /** Level, in metres a second. */
  readonly velocity = new Vector3();
  /** Radians about +Y; 0 faces -Z. `yaw` is the view's and `heading` the body's. */
  yaw = 0;
  heading = 0;
  pitch = START_PITCH;
  thirdPerson = true;
  /** The feet after the last two steps, with stairs smoothed. */
  private readonly earlier = new Vector3();
  private readonly later = new Vector3();

  constructor(private readonly solids: Solids) {
    this.walker = new Walker(solids);
  }

  get stance(): Stance {
    return "stand";
  }

  /** As on the wire: Euler angles YXZ of the body's heading, the gaze's pitch and its turn. */
  get rotation(): Quaternion {
    return new Quaternion().setFromAxisAngle(UP, this.heading);
  }

  get pose(): Pose {
    return packPose(this.walker.feet.toArray(), this.rotation.toArray());
  }

  get lookRotation(): Quaternion {
    return new Quaternion().setFromEuler(new Euler(this.pitch, this.yaw, 0, "YXZ"));
  }

  place(pose: Pose, inNewScene: boolean): void {
    const feet = new Vector3(...positionOf(pose));
    if (inNewScene || feet.distanceTo(this.walker.feet) > TELEPORT_M) {
      const rotation = new Quaternion(...unpackRotation(pose[3]));
      this.yaw = this.heading = new Euler().setFromQuaternion(rotation, "YXZ").y;
      this.pitch = START_PITCH;
    }
    this.walker.place(feet);
    this.earlier.copy(this.later.copy(feet));
  }

  look(right: number, up: number): void {
    this.yaw = wrapped(this.yaw - right);
    this.pitch = MathUtils.clamp(this.pitch + up, -MAX_PITCH, MAX_PITCH);
  }

  /** The body faces the way it walks, unless `faceView`. */
  step(intent: Intent, faceView: boolean): void {
    const { walker, velocity } = this;
    velocity.set(intent.right, 0, -intent.forward).applyAxisAngle(UP, this.yaw);
    velocity.setLength(intent.sprint ? SPRINT_M_S : WALK_M_S);
    walker.step(velocity, intent.jump);

    let goal = velocity.lengthSq() > 0 ? Math.atan2(-velocity.x, -velocity.z) : this.heading;
    if (faceView || !this.thirdPerson) goal = this.yaw;
    const most = TURN_RAD_S * STEP_S;
    this.heading = wrapped(
      this.heading + MathUtils.clamp(wrapped(goal - this.heading), -most, most),
    );

    const y = MathUtils.lerp(this.later.y, walker.feet.y, walker.grounded ? 0.3 : 0.7);
    this.earlier.copy(this.later);
    this.later.copy(walker.feet).setY(y);
  }

  /** `share` is how much of the next step's time has passed. */
  drawnFeet(share: number): Vector3 {
    return this.earlier.clone().lerp(this.later, share);
  }

  /** The line through the crosshair, starting level with the head. */
  sight(feet = this.walker.feet): Ray {
    const origin = feet.clone().addScaledVector(UP, EYES_M);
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

function wrapped(angle: number): number {
  return MathUtils.euclideanModulo(angle + Math.PI, 2 * Math.PI) - Math.PI;
}
