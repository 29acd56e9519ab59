/** Which of the microphone's frames are worth a packet. */

/** -60 dBov, as an amplitude. */
const SILENT_LEVEL = 0.001;
/** 200 ms, for the ends of words and the pauses between them. */
const TAIL_FRAMES = 10;

export class Gate {
  private tail = 0;

  /** Where a browser gives no level, every frame passes, and the host drops the silent ones. */
  passes(level: number | undefined): boolean {
    if (level === undefined || level > SILENT_LEVEL * 1.01) this.tail = TAIL_FRAMES + 1;
    if (this.tail === 0) return false;
    this.tail--;
    return true;
  }
}
