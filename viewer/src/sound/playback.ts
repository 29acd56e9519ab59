/** What plays, and how loud it is at a place. worldroom/worlds/sounds.py has the same model. */

import type { Vector3 } from "three";
import { isObject } from "../wire/json";

export const DISTANCE_MODELS = ["inverse", "linear", "exponential"] as const;

/** An `mxc://` URL, or the file itself. */
export type SoundFile = string | ArrayBuffer;

export interface Playback {
  file: SoundFile;
  gain: number;
  loop: boolean;
  /** By the world's clock. With null, a loop has always run, and a one-shot plays on arrival. */
  startS: number | null;
}

export interface Spread {
  position: Vector3;
  /** The axis of its cone. */
  ahead: Vector3;
  model: (typeof DISTANCE_MODELS)[number];
  referenceM: number;
  rolloff: number;
  maxM: number;
  /** The cones' angles from side to side, in radians. */
  inner: number;
  outer: number;
  outerGain: number;
}

/** One sound of a scene. With no spread it is the same everywhere. */
export interface Emitter {
  playback: Playback;
  spread: Spread | null;
}

export function gainOf(spread: Spread, ears: Vector3): number {
  const offset = ears.clone().sub(spread.position);
  const distanceM = offset.length();
  return (
    byDistance(spread, distanceM) * byAngle(spread, distanceM && 2 * offset.angleTo(spread.ahead))
  );
}

function byDistance({ model, referenceM, rolloff, maxM }: Spread, distanceM: number): number {
  const beyondM = Math.max(distanceM - referenceM, 0);
  if (model === "linear") {
    return 1 - Math.min(rolloff, 1) * Math.min(beyondM / (maxM - referenceM), 1);
  }
  if (model === "exponential") return (1 + beyondM / referenceM) ** -rolloff;
  return referenceM / (referenceM + rolloff * beyondM);
}

function byAngle({ inner, outer, outerGain }: Spread, angle: number): number {
  if (angle <= inner) return 1;
  return angle >= outer ? outerGain : 1 - ((1 - outerGain) * (angle - inner)) / (outer - inner);
}

/** From a card's `sound`. A value of the wrong type means its default. */
export function playbackOf(value: unknown): Playback | null {
  const { url, volume, loop, start } = isObject(value) ? value : { url: value };
  if (typeof url !== "string") return null;
  const startS = Number.isFinite(start) ? (start as number) : null;
  return {
    file: url,
    gain: typeof volume === "number" ? Math.min(Math.max(volume, 0), 1) : 1,
    loop: startS === null || loop === true,
    startS,
  };
}
