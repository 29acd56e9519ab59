/** Shows a world that nobody hosts as its newest checkpoint has it. */

import type { Status } from "../ui/status";
import type { Viewer } from "../viewer";

export class StillWorld {
  constructor(readonly viewer: Viewer) {}

  get report(): object | null {
    return null;
  }

  tick(_nowMs: number): void {}

  /** The status to show in place of this one. */
  amend(status: Status): Status {
    return status;
  }
}
