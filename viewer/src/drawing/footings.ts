/** What people stand on. Each answer costs a ray, so it is kept for a while where that is safe. */

import { type Camera, Vector3 } from "three";
import type { Hit, Solids } from "../world/solids";
import type { Placing } from "./avatar/gait";

const KNEE_M = 0.4;
const DOWN = new Vector3(0, -1, 0);
const NEAR_M = 6;
/** On average, for each metre beyond `NEAR_M`. */
const KEPT_MS_PER_M = 12;
/** Also for someone who keeps to one height on the scene itself, and so neither jumps nor rides. */
const MAX_KEPT_MS = 400;
const knee = new Vector3();

interface Footing {
  ground: Hit | null;
  y: number;
  castMs: number;
  /** About 1, by chance, so that a crowd's rays do not all fall in one frame. */
  patience: number;
}

export class Footings {
  private readonly known = new WeakMap<Placing, Footing>();

  constructor(
    private readonly solids: Solids,
    private readonly camera: Camera,
  ) {}

  under(pose: Placing, nowMs: number): Hit | null {
    const [last, feet] = [this.known.get(pose), pose.position];
    if (last && nowMs - last.castMs < last.patience * this.keptMs(last, feet)) return last.ground;
    const ground = this.solids.cast(knee.copy(feet).setY(feet.y + KNEE_M), DOWN, 2 * KNEE_M);
    this.known.set(pose, { ground, y: feet.y, castMs: nowMs, patience: 0.5 + Math.random() });
    return ground;
  }

  private keptMs({ ground, y }: Footing, feet: Vector3): number {
    if (ground && !ground.thing && feet.y === y) return MAX_KEPT_MS;
    return Math.min((feet.distanceTo(this.camera.position) - NEAR_M) * KEPT_MS_PER_M, MAX_KEPT_MS);
  }
}
