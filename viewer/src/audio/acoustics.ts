/** How far voices carry. worldroom/worlds/acoustics.py has the same model. */

import type { Stance } from "../wire/messages";
import type { Acoustics } from "../wire/voice";

/** Of mouth and ears, above a person's position. */
export const HEAD_HEIGHT_M: Record<Stance, number> = { stand: 1.6, fly: 1.6, crouch: 1, sit: 0.75 };
export const DEFAULT_ACOUSTICS: Acoustics = { referenceM: 2, rolloff: 1, earshotM: 30 };
/** Over this last part of earshot a voice fades out, so that none is cut off. */
const FADE_PART = 0.2;

/** Of amplitude: Web Audio's inverse model, times the fade. */
export function gainAt({ referenceM, rolloff, earshotM }: Acoustics, distanceM: number): number {
  const beyondM = Math.max(distanceM - referenceM, 0);
  const fade = Math.min(Math.max((earshotM - distanceM) / (FADE_PART * earshotM), 0), 1);
  return (fade * referenceM) / (referenceM + rolloff * beyondM);
}
