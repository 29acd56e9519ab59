/** The way into the editor, whose code is fetched when it is first opened. */

import type { Viewer } from "../viewer";
import type { Notice } from "../wire/messages";

export class Building {
  constructor(readonly viewer: Viewer) {}

  get report(): object | null {
    return null;
  }

  tick(_nowMs: number): void {}

  /** Before the frame is drawn. */
  frame(_nowMs: number): void {}

  notice(_notice: Notice): void {}
}
