/** What the crosshair offers, and the host's refusals. */

import type { Room } from "../matrix/room";
import type { Hand } from "../world/hand";
import { byId, setText } from "./dom";
import { sentence } from "./status";

const NOTICE_MS = 4000;

export class Prompts {
  private timer = 0;

  update({ aimed, held }: Hand, room: Room): void {
    let prompt = "";
    if (held) prompt = "Let go to drop · F to throw";
    else if (aimed?.card.holder) prompt = `Held by ${room.displayName(aimed.card.holder)}`;
    else if (aimed?.form.dynamic) prompt = "Hold click to carry";
    if (!held && aimed?.card.temporary) prompt = prompt ? `${prompt} · Temporary` : "Temporary";
    setText(byId("prompt"), prompt);
  }

  /** Replaces the notice before it. */
  notify(words: string): void {
    setText(byId("notice"), sentence(words));
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => setText(byId("notice"), ""), NOTICE_MS);
  }
}
