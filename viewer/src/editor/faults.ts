/** The behaviours that the host has stopped, as far as it has told this visit. */

import type { Notice } from "../wire/messages";

/** Past it, the oldest go. */
const MAX_FAULTS = 100;

export class Faults {
  all: Notice[] = [];

  add(fault: Notice): void {
    const others = this.all.filter(({ card, name }) => card !== fault.card || name !== fault.name);
    this.all = [...others, fault].slice(-MAX_FAULTS);
  }

  /** If `restart` works, those that were `restarted` are over. Any that come meanwhile are new. */
  async clearedBy<T>(restart: Promise<T>, restarted: (fault: Notice) => boolean): Promise<T> {
    const old = this.all.filter(restarted);
    const result = await restart;
    this.all = this.all.filter((fault) => !old.includes(fault));
    return result;
  }
}
