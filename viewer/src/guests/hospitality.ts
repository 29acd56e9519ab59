/** Offers moderators the room's guest links. */

import type { Viewer } from "../viewer";

export class Hospitality {
  constructor(readonly viewer: Viewer) {}

  tick(): void {}
}
