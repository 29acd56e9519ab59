/** What the host would allow, as worldroom/replication/permits.py has it. The host decides. */

import type { Viewer } from "../viewer";
import type { Card } from "../wire/messages";

export class Rights {
  /** False under a caretaker. Between hosts it stays as it was, and so does what is shown. */
  saving = true;

  constructor(private readonly viewer: Pick<Viewer, "me" | "room" | "follower">) {}

  tick(): void {
    const standing = this.viewer.follower?.standing;
    if (standing?.phase === "inside") this.saving = standing.saving;
  }

  get add(): boolean {
    return this.may("spawn");
  }

  get define(): boolean {
    return this.saving && this.may("define");
  }

  /** Whether there is any point in opening the editor. */
  get build(): boolean {
    return this.add || this.may("edit_all") || this.may("define");
  }

  /** Why one may not change or delete it, or null if one may. */
  obstacle(card: Card): string | null {
    if (!this.adopt(card)) return "only its owner and moderators may change it";
    if (!this.saving && !card.temporary) return "a caretaker is hosting, so saved cards are fixed";
    return card.spec.voiceZone && !this.may("stage") ? "you may not change voice zones" : null;
  }

  /** Whether one may put parts under it. */
  adopt(card: Card): boolean {
    return card.owner === this.viewer.me?.userId || this.may("edit_all");
  }

  private may(right: "spawn" | "edit_all" | "define" | "stage"): boolean {
    const { me, room } = this.viewer;
    return me !== null && room.may(me.userId, right);
  }
}
