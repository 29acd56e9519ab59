/**
 * The page's one AudioContext, and the way from it to the speakers. Desktop Chromium cancels the
 * echo of all that it plays, so nothing is looped through a connection for its sake.
 */

import { type Quaternion, Vector3 } from "three";
import { reasonOf } from "../errors";
import { limited } from "./nodes";

/** Several loud voices at once must not clip. */
const MIX_CEILING_DB = -2;
const GESTURES = ["pointerdown", "pointerup", "keydown"];

type Routable = AudioContext & { setSinkId?(deviceId: string): Promise<void> };

export class Output {
  readonly context: Routable = new AudioContext({ sampleRate: 48_000 });
  readonly master = new GainNode(this.context, { channelCount: 2, channelCountMode: "explicit" });
  private placed = "";

  constructor() {
    limited(this.master, MIX_CEILING_DB).connect(this.context.destination);
    for (const type of GESTURES) addEventListener(type, () => this.resume(), { capture: true });
    // The chosen speakers were unplugged.
    this.context.addEventListener("error", () => this.route("").catch(() => {}));
  }

  get running(): boolean {
    return this.context.state === "running";
  }

  async route(deviceId: string): Promise<void> {
    if (!this.context.setSinkId) {
      if (!deviceId) return;
      throw new Error("This browser cannot choose speakers. Choose them in the system's settings.");
    }
    await this.context.setSinkId(deviceId === "default" ? "" : deviceId).catch((error) => {
      throw new Error(`Those speakers cannot be used (${reasonOf(error)}). Choose others.`);
    });
    this.resume();
  }

  placeEars(head: Vector3, rotation: Quaternion): void {
    const placed = [...head, ...rotation].join();
    if (placed === this.placed) return;
    this.placed = placed;
    const forward = new Vector3(0, 0, -1).applyQuaternion(rotation);
    const up = new Vector3(0, 1, 0).applyQuaternion(rotation);
    // Firefox has only these two, and not the parameters that replace them.
    this.context.listener.setPosition(head.x, head.y, head.z);
    this.context.listener.setOrientation(forward.x, forward.y, forward.z, up.x, up.y, up.z);
  }

  private resume(): void {
    // A refusal leaves it suspended, which the status tells.
    if (!this.running) this.context.resume().catch(() => {});
  }
}
