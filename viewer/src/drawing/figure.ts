/** One person's avatar: the default one, which walks, or their own. */

import {
  Group,
  MathUtils,
  Mesh,
  type MeshStandardMaterial,
  type Object3D,
  type Quaternion,
  type Vector3,
} from "three";
import { tintOf } from "../tint";
import { SPRINT_M_S } from "../world/walker";
import { free } from "./models";

/** Which way each limb swings, and how far. */
const LIMBS = { leg_left: 1, leg_right: -1, arm_left: -0.8, arm_right: 0.8 };
const MAX_SWING_RAD = 0.95;
const STILL_M_S = 0.05;

export type AvatarState = "default" | "loading" | "custom" | "failed";

export class Figure {
  /** At the feet, facing -Z as on the wire. */
  readonly root = new Group();
  state: AvatarState = "default";
  private readonly standard: Object3D;
  private tint: MeshStandardMaterial | null = null;
  private custom: Object3D | null = null;
  private url: string | null = null;
  private attempt = new AbortController();
  private speed = 0;
  private phase = 0;

  constructor(template: Object3D, userId: string) {
    this.standard = template.clone();
    this.standard.traverse((node) => {
      if (!(node instanceof Mesh) || node.material.name !== "tint") return;
      this.tint ??= node.material.clone();
      node.material = this.tint;
    });
    this.tint?.color.set(tintOf(userId));
    this.root.add(turned(this.standard));
  }

  /** For the snapshot. */
  get report() {
    return {};
  }

  /** Shows the default avatar while there is no other. May be called again and again. */
  async wear(url: string | null, load: (url: string, abort: AbortSignal) => Promise<Object3D>) {
    if (url === this.url) return;
    this.takeOff();
    this.url = url;
    if (url === null) return;
    this.state = "loading";
    const { signal } = this.attempt;
    const model = await load(url, signal).catch(() => null);
    if (signal.aborted) {
      if (model) free(model);
      return;
    }
    this.state = model ? "custom" : "failed";
    if (!model) return;
    this.custom = turned(model);
    this.root.add(this.custom);
    this.standard.visible = false;
  }

  move(feet: Vector3, rotation: Quaternion, elapsedS: number): void {
    const { position, quaternion } = this.root;
    const metres = Math.hypot(feet.x - position.x, feet.z - position.z);
    position.copy(feet);
    quaternion.copy(rotation);
    if (elapsedS <= 0) return;
    this.speed = MathUtils.damp(this.speed, Math.min(metres / elapsedS, SPRINT_M_S), 10, elapsedS);
    this.phase = this.speed < STILL_M_S ? 0 : this.phase + (5 + 1.3 * this.speed) * elapsedS;
    const swing = Math.sin(this.phase) * MAX_SWING_RAD * Math.sqrt(this.speed / SPRINT_M_S);
    for (const [name, share] of Object.entries(LIMBS)) {
      const limb = this.standard.getObjectByName(name);
      if (limb) limb.rotation.x = swing * share;
    }
  }

  free(): void {
    this.takeOff();
    this.tint?.dispose();
    this.root.removeFromParent();
  }

  private takeOff(): void {
    this.attempt.abort();
    this.attempt = new AbortController();
    if (this.custom) free(this.custom);
    this.custom = null;
    this.standard.visible = true;
    this.state = "default";
  }
}

/** A glTF model faces +Z. */
function turned(model: Object3D): Object3D {
  return new Group().add(model).rotateY(Math.PI);
}
