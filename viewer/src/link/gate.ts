/** Which of the microphone's frames are worth a packet. */

/** -60 dBov, as an amplitude. */
const SILENT_LEVEL = 0.001;
/** 200 ms, for the ends of words and the pauses between them. */
const TAIL_FRAMES = 10;

/** Twice within the pause that the host takes for the end of speaking. */
const LEVEL_EVERY_MS = 200;
/** A rise by this much is told at once, since a word starts quietly. */
const LOUDER_DB = 6;
const SILENT_DBOV = 60;

/** Which of a voice's levels the host is told, while it gets no packets to read them from. */
export class LevelReports {
  private told = SILENT_DBOV;
  private loudest = SILENT_DBOV;
  private toldMs = -Infinity;

  /** Takes an amplitude, and gives a level as in RFC 6464 or null. */
  take(amplitude: number, nowMs: number): number | null {
    const level = Math.max(Math.round(-20 * Math.log10(amplitude)), 0);
    if (!(level < SILENT_DBOV)) return null;
    this.loudest = Math.min(this.loudest, level);
    if (nowMs - this.toldMs < LEVEL_EVERY_MS && this.told - level < LOUDER_DB) return null;
    [this.told, this.toldMs, this.loudest] = [this.loudest, nowMs, SILENT_DBOV];
    return this.told;
  }
}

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
