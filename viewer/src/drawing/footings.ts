/** What people stand on. Each answer costs a ray, so those who are not near keep theirs a while. */

import { type Camera, Vector3 } from "three";
import type { Hit, Solids } from "../world/solids";
import type { Placing } from "./avatar/gait";

const KNEE_M = 0.4;
const DOWN = new Vector3(0, -1, 0);
const NEAR_M = 6;
/** On average, for each metre beyond `NEAR_M`. */
const KEPT_MS_PER_M = 12;
const MAX_KEPT_MS = 250;
const knee = new Vector3();

export class Footings {
  private readonly known = new WeakMap<Placing, { ground: Hit | null; untilMs: number }>();

  constructor(
    private readonly solids: Solids,
    private readonly camera: Camera,
  ) {}

  under(pose: Placing, nowMs: number): Hit | null {
    const known = this.known.get(pose);
    if (known && nowMs < known.untilMs) return known.ground;
    const feet = pose.position;
    const ground = this.solids.cast(knee.copy(feet).setY(feet.y + KNEE_M), DOWN, 2 * KNEE_M);
    const keptMs = Math.min(
      (feet.distanceTo(this.camera.position) - NEAR_M) * KEPT_MS_PER_M,
      MAX_KEPT_MS,
    );
    // By chance, so that a crowd's rays do not all fall in one frame.
    if (keptMs > 0)
      this.known.set(pose, { ground, untilMs: nowMs + keptMs * (0.5 + Math.random()) });
    return ground;
  }
}
