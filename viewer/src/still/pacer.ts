import { nextTurn } from "../work/turns";

const SLICE_MS = 6;

/** Cuts long work into slices, between which the page draws. */
export class Pacer {
  private sinceMs = performance.now();

  constructor(readonly abort: AbortSignal) {}

  get isDue(): boolean {
    return performance.now() - this.sinceMs > SLICE_MS;
  }

  /** Rejects once the work is called off. */
  async pause(): Promise<void> {
    await nextTurn();
    this.abort.throwIfAborted();
    this.sinceMs = performance.now();
  }
}
