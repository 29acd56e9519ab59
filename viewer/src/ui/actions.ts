/** What each key, click or button does in the world. */

import type { Viewer } from "../viewer";
import type { Action } from "./controls";
import { prefer } from "./preferences";
import { isClickable, wordsFor } from "./prompts";
import { openTab } from "./using";

export function act(viewer: Viewer, action: Action): void {
  const { world, using, prompts } = viewer;
  const { hand, player, live } = world;
  if (action === "mute") viewer.voicePanel.toggleMute();
  // A tool that has the canvas hides the crosshair, so nobody would see what these act on.
  if (!live || (viewer.controls.lent && (action === "delete" || action === "carry"))) return;
  if (action === "view") {
    player.thirdPerson = !player.thirdPerson;
    prefer({ firstPerson: !player.thirdPerson });
  }
  if (action === "throw") hand.throw();
  if (action === "set-down") hand.setDown();
  if (action === "delete") hand.deleteAimed();
  if (action === "grab") hand.grab();
  if (action === "drop") hand.drop();
  if (action === "fly") world.toggleFlying();
  if (action === "use") use(viewer);
  if (action === "add") using.openMenu();
  const { shownUsage } = prompts;
  const isClick = action === "click" || action === "tap";
  if (isClick && isClickable(shownUsage, hand.aimed)) using.use(shownUsage);
  if (action === "carry" || action === "tap") hand.held ? hand.drop() : hand.grab();
}

function use({ world: { offer, player }, prompts, photos, portals, using }: Viewer): void {
  const { shownUrl, shownUsage } = prompts;
  if (photos.pending) photos.cancel();
  else if (player.walker.sitting) player.walker.getUp();
  else if (shownUsage && wordsFor(shownUsage)) using.use(shownUsage);
  else if (portals.accept()) return;
  else if (shownUrl) openTab(shownUrl);
  else if (offer?.kind === "seat") player.walker.sitOn(offer.seat);
  else if (shownUsage) using.use(shownUsage);
}
