/** Whom the user has blocked. Matrix keeps what is between accounts, and the browser the rest. */

import type { MatrixConnection } from "../matrix/connection";
import { readGuest } from "./ids";
import { keep, recall } from "./kept";

/** Older ones are forgotten. */
const MAX_KEPT = 200;

export class Blocking {
  private inMatrix: string[] = [];
  private local: string[];

  constructor(
    private readonly matrix: Pick<MatrixConnection, "kind" | "setIgnored">,
    /** Whether a user ID is of any concern in this room. */
    private readonly belongs: (userId: string) => boolean,
    private readonly changed: (blocked: ReadonlySet<string>) => void,
  ) {
    const { blocked } = recall("localStorage", this.key);
    this.local = Array.isArray(blocked) ? blocked.filter((each) => typeof each === "string") : [];
  }

  async set(userId: string, blocked: boolean): Promise<void> {
    if (this.matrix.kind !== "guest" && !readGuest(userId)) {
      return this.matrix.setIgnored(userId, blocked);
    }
    const others = this.local.filter((each) => each !== userId);
    this.local = (blocked ? [...others, userId] : others).slice(-MAX_KEPT);
    keep("localStorage", this.key, { blocked: this.local });
    this.hear(this.inMatrix);
  }

  hear(inMatrix: string[]): void {
    this.inMatrix = inMatrix;
    // A guest's page learns of people only as it meets them.
    const local = this.matrix.kind === "guest" ? this.local : this.local.filter(this.belongs);
    this.changed(new Set([...inMatrix, ...local]));
  }

  private get key(): string {
    return this.matrix.kind === "guest" ? "blocked-as-guest" : "blocked-guests";
  }
}
