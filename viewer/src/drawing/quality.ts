/** Trades sharpness for frame rate, judging by how long frames take. */

export interface Quality {
  /** Drawn pixels for each CSS pixel, unless the display has fewer. */
  pixelRatio: number;
  shadowTexels: number;
}

const BEST: Quality = { pixelRatio: 2, shadowTexels: 4096 };
const LEVELS: Quality[] = [
  BEST,
  { pixelRatio: 1.5, shadowTexels: 2048 },
  { pixelRatio: 1, shadowTexels: 2048 },
  { pixelRatio: 0.75, shadowTexels: 1024 },
  { pixelRatio: 0.5, shadowTexels: 512 },
];
const WORST = LEVELS.length - 1;
/** A display that is held to 30 Hz is not slow. */
const SLOW_FRAME_MS = 36;
const FAST_FRAME_MS = 18;
const WINDOW_MS = 1000;
const MIN_FRAMES = 3;

export class QualityGovernor {
  private level: number;
  private readonly pinned: boolean;
  private frames: number[] = [];
  private fastWindows = 0;
  /** Doubles with each step up, so that the level does not swing for ever. */
  private windowsToRise = 5;

  /** `high` and `low` pin the level. */
  constructor(wish: string | null) {
    this.pinned = wish === "high" || wish === "low";
    this.level = wish === "high" ? 0 : wish === "low" ? WORST : 1;
  }

  get quality(): Quality {
    return LEVELS[this.level] ?? BEST;
  }

  /** Returns whether `quality` changed. One long frame alone changes nothing. */
  count(frameMs: number): boolean {
    if (this.pinned) return false;
    const { frames, level } = this;
    if (frames.push(frameMs) < MIN_FRAMES) return false;
    if (frames.reduce((sum, ms) => sum + ms) < WINDOW_MS) return false;
    this.frames = [];
    const medianMs = frames.sort((a, b) => a - b)[frames.length >> 1] ?? 0;
    this.fastWindows = medianMs < FAST_FRAME_MS ? this.fastWindows + 1 : 0;
    if (medianMs > SLOW_FRAME_MS) {
      this.level = Math.min(WORST, level + (medianMs > 3 * SLOW_FRAME_MS ? 2 : 1));
    } else if (level > 0 && this.fastWindows >= this.windowsToRise) {
      this.level--;
      this.fastWindows = 0;
      this.windowsToRise *= 2;
    }
    return this.level !== level;
  }
}
