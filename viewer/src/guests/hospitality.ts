/** Offers moderators the room's guest links. */

import { UserPlus } from "lucide-preact";
import { addTool } from "../ui/kit/toolbar";
import type { Viewer } from "../viewer";
import { GUEST_LINK } from "./ids";
import { openLinks } from "./links-panel";

export class Hospitality {
  private readonly button: HTMLButtonElement;

  constructor(private readonly viewer: Viewer) {
    this.button = addTool({ label: "Guests", icon: UserPlus, press: () => openLinks(viewer) });
    this.button.hidden = true;
  }

  tick(): void {
    const { me, room } = this.viewer;
    const hidden = !(me && room.isTrusted(me.userId) && room.mayWrite(me.userId, GUEST_LINK));
    if (this.button.hidden !== hidden) this.button.hidden = hidden;
  }
}
