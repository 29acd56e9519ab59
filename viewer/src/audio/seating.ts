/** Whose voice is coming out of a slot. The host's word and its packets each take their own time. */

import type { Speaker } from "../wire/voice";

/** More speakers than this cannot be waiting in one jitter buffer. */
const REMEMBERED = 8;

export class Seating {
  /** The host's last word. */
  named: Speaker | null = null;
  /** Latest first. */
  private lately: Speaker[] = [];

  get isUnused(): boolean {
    return this.lately.length === 0;
  }

  name(speaker: Speaker | null): void {
    this.named = speaker;
    if (!speaker) return;
    const others = this.lately.filter(({ source }) => source !== speaker.source);
    this.lately = [speaker, ...others].slice(0, REMEMBERED);
  }

  /**
   * `playing` is the source of the packets being played. With none, the slot is made ready for
   * whoever is named, so that their first syllable is whole. An unknown source is nobody yet.
   */
  speaker(playing: number | null): Speaker | null {
    if (playing === null) return this.named;
    return this.lately.find(({ source }) => source === playing) ?? null;
  }
}
