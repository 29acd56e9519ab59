/** What passes along the pipeline, 60 times a second. */

import type { Vector3 } from "three";
import type { Stance } from "../../wire/messages";
import type { Walker } from "../walker";

/** What the keys say. */
export interface Intent {
  /** Each -1, 0 or 1. */
  forward: number;
  right: number;
  sprint: boolean;
  /** In flight, these two mean up and down. */
  jump: boolean;
  crouch: boolean;
}

export interface Wish extends Intent {
  /** Of the view, in radians. A yaw of 0 faces -Z. */
  yaw: number;
  pitch: number;
  /** The body faces the view, and not the way it walks. */
  faceView: boolean;
}

/** A proposal. It starts as the body is, and the body becomes what the last step leaves. */
export interface Move {
  readonly wish: Wish;
  /** Where the way to `position` begins, for `collide`. */
  readonly start: Vector3;
  /** Of the feet. */
  readonly position: Vector3;
  heading: number;
  stance: Stance;
  /** Upwards, in metres a second. */
  riseSpeed: number;
  grounded: boolean;
}

export interface Step {
  name: string;
  /** Changes the move. "done" skips the steps after it. */
  run(move: Move, walker: Walker): "done" | undefined;
}
