/** The choices that this browser remembers. */

import { objectOrEmpty } from "../wire/json";

const KEY = "worldroom.preferences";
const VERSION = 1;
const MAX_BUBBLE_M = 4;
const [SLOWEST, FASTEST] = [0.25, 3];

export interface Preferences {
  /** 0 for no bubble. */
  bubbleM: number;
  firstPerson: boolean;
  /** The page never takes the pointer. */
  dragToLook: boolean;
  /** Times the usual. */
  lookSpeed: number;
  hintSeen: boolean;
}

/** Whatever is missing, damaged or of another version gets its default. */
export function readPreferences(stored: string | null): Preferences {
  let found = objectOrEmpty(null);
  try {
    found = objectOrEmpty(JSON.parse(stored ?? "{}"));
  } catch {}
  if (found.version !== VERSION) found = {};
  const within = (value: unknown, low: number, high: number) =>
    typeof value === "number" && value >= low && value <= high ? value : null;
  return {
    bubbleM: within(found.bubbleM, 0, MAX_BUBBLE_M) ?? 0,
    firstPerson: found.firstPerson === true,
    dragToLook: found.dragToLook === true,
    lookSpeed: within(found.lookSpeed, SLOWEST, FASTEST) ?? 1,
    hintSeen: found.hintSeen === true,
  };
}

export const preferences: Readonly<Preferences> = recall();

/** What another tab has chosen meanwhile stays stored. */
export function prefer(change: Partial<Preferences>): void {
  Object.assign(preferences, change);
  try {
    localStorage.setItem(KEY, JSON.stringify({ version: VERSION, ...recall(), ...change }));
  } catch {
    // With storage forbidden, the choice lasts as long as the page.
  }
}

function recall(): Preferences {
  try {
    return readPreferences(localStorage.getItem(KEY));
  } catch {
    return readPreferences(null);
  }
}
