/** How many skeletons this machine has time for, judging by how long frames take to prepare. */

export const BODIES = { least: 6, usual: 16, most: 48 };
/** Far enough apart that one body more or less does not cross both. */
const [ROOMY_MS, TIGHT_MS] = [3, 4.5];
const FRAMES = 20;

export class Headroom {
  bodies = BODIES.usual;
  private frames: number[] = [];

  /** For each frame of a crowd. One long frame alone changes nothing. */
  count(frameMs: number): void {
    if (this.frames.push(frameMs) < FRAMES) return;
    const medianMs = this.frames.sort((a, b) => a - b)[FRAMES / 2] ?? 0;
    this.frames = [];
    if (medianMs > TIGHT_MS) this.bodies = Math.max(BODIES.least, this.bodies - 2);
    if (medianMs < ROOMY_MS) this.bodies = Math.min(BODIES.most, this.bodies + 1);
  }
}
