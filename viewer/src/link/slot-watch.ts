/**
 * An SFU passes on whatever it is sent, a flood or numbers that SRTP cannot follow, and the host
 * counts none of it. So the listener watches, and goes back to the host, which has limits.
 */

const MAX_PACKETS_PER_S = 100;
const BAD_LOOKS = 3;

export class SlotWatch {
  private packets: number[] = [];
  private badLooks: number[] = [];
  private lookedMs = -Infinity;

  /** About once a second. By slot: its packets so far, and whether someone on it is speaking. */
  hasFailed(packets: number[], speaking: boolean[], nowMs: number): boolean {
    const sinceS = (nowMs - this.lookedMs) / 1000;
    this.badLooks = packets.map((total, slot) => {
      const count = total - (this.packets[slot] ?? 0);
      const isBad = count > 0 ? count / sinceS > MAX_PACKETS_PER_S : speaking[slot];
      return isBad ? (this.badLooks[slot] ?? 0) + 1 : 0;
    });
    [this.packets, this.lookedMs] = [packets, nowMs];
    return this.badLooks.some((looks) => looks >= BAD_LOOKS);
  }
}
