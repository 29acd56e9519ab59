/** Measures how long the other side has kept us waiting. */

/** A longer gap between two readings was the page's own stall, and is not held against a peer. */
const LONGEST_GAP_MS = 1000;

export class Stopwatch {
  private elapsedMs = 0;
  private readMs: number;

  constructor(private readonly clock: () => number) {
    this.readMs = clock();
  }

  /** In milliseconds. Read it at least once a second, or it runs slow. */
  read(): number {
    const nowMs = this.clock();
    this.elapsedMs += Math.min(nowMs - this.readMs, LONGEST_GAP_MS);
    this.readMs = nowMs;
    return this.elapsedMs;
  }

  reset(): void {
    this.elapsedMs = 0;
    this.readMs = this.clock();
  }
}
