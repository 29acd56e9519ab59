/** The world's clock, as hosts tell it. */

const READINGS = 16;

export class WorldClock {
  /** Of the page's own clock. */
  private aheadMs: number | null = null;
  private readings: number[] = [];

  /** Seconds since 1970, or null if no host has told the time yet. */
  read(nowMs: number): number | null {
    return this.aheadMs === null ? null : (nowMs + this.aheadMs) / 1000;
  }

  /** For a new host. The time runs on until it tells its own. */
  startOver(): void {
    this.readings = [];
  }

  /** A message can only be late, so the reading that is furthest ahead is the best. */
  hear(timeMs: number, nowMs: number): void {
    this.readings = [...this.readings, timeMs - nowMs].slice(-READINGS);
    this.aheadMs = Math.max(...this.readings);
  }
}
