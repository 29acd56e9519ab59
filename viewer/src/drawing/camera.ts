/** Where the camera stands. */

import { type Box3, type PerspectiveCamera, Vector3 } from "three";
import { CAMERA_CLEARANCE_M, type Player } from "../world/player";
import type { Solids } from "../world/solids";
import { HEIGHT_M } from "../world/walker";

const BOOM_M = 3.6;
/** Far enough to see all of a car. */
const DRIVING_BOOM_M = 5.5;
const BOOM_M_S = 10;
/** Any closer, and one's own head would fill the view. */
const SELF_VISIBLE_M = 0.7;
const BODY_M = 0.6;
const MAX_OVERVIEW_M = 22;

export class CameraRig {
  private boomM = BOOM_M;
  private readonly reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

  constructor(private readonly camera: PerspectiveCamera) {}

  get showsSelf(): boolean {
    return this.boomM > SELF_VISIBLE_M;
  }

  /** Whether the camera is within the body of someone standing at `feet`. */
  isInside(feet: Vector3): boolean {
    const { x, y, z } = this.camera.position.clone().sub(feet);
    return Math.hypot(x, z) < BODY_M && y > -BODY_M && y < HEIGHT_M + BODY_M;
  }

  /** A wall pulls the camera in at once. It glides back out, unless motion is to be reduced. */
  follow(player: Player, feet: Vector3, solids: Solids, elapsedS: number): void {
    const { origin, direction } = player.sight(feet);
    const back = direction.negate();
    const boomM = player.driving ? DRIVING_BOOM_M : BOOM_M;
    const room = player.thirdPerson ? solids.sweep(origin, back, boomM, CAMERA_CLEARANCE_M) : 0;
    const glidedM = this.reducedMotion.matches ? room : this.boomM + BOOM_M_S * elapsedS;
    this.boomM = Math.min(room, glidedM);
    this.camera.position.copy(origin).addScaledVector(back, this.boomM);
    this.camera.quaternion.copy(player.lookRotation);
    this.camera.updateMatrixWorld();
  }

  /** For a world that has not been entered, or the sky if there is none. Returns the point looked at. */
  overlook(bounds: Box3): Vector3 {
    if (bounds.isEmpty()) {
      this.camera.rotation.set(0.45, 0, 0);
      return new Vector3();
    }
    const centre = bounds.clampPoint(new Vector3(), new Vector3());
    const distance = Math.min(MAX_OVERVIEW_M, bounds.getSize(new Vector3()).length());
    this.camera.position.set(0.35, 0.4, 0.85).multiplyScalar(distance).add(centre);
    this.camera.lookAt(centre);
    return centre;
  }
}
