/** What the crosshair and the surroundings offer, and the host's refusals. */

import type { Room } from "../matrix/room";
import type { World } from "../world/world";
import { byId, setText } from "./dom";
import { sentence } from "./status";

const NOTICE_MS = 4000;
/** Of what follows a link's host. The host is always shown whole. */
const MAX_PATH_SHOWN = 120;

export class Prompts {
  private timer = 0;

  /** The link whose address is on the page. No other is opened. */
  shownUrl: URL | null = null;

  update(world: World, room: Room): void {
    this.showAim(world, room);
    const { offer } = world;
    this.shownUrl = offer?.kind === "link" ? offer.url : null;
    let words = "";
    if (world.live && !world.solids.ready) words = "Waiting for a model nearby to load…";
    else if (world.player.stance === "sit") words = "R to get up";
    else if (offer?.kind === "seat") words = "R to sit";
    else if (offer?.url) words = "R to open this link in a new tab";
    else if (offer) words = "This link is not an http, https or matrix address";
    setText(byId("offer-words"), words);
    setText(byId("offer-address"), this.shownUrl ? addressOf(this.shownUrl) : "");
  }

  private showAim({ hand: { aimed, held }, solids }: World, room: Room): void {
    const model = aimed && solids.modelOf(aimed);
    let prompt = "";
    if (held) prompt = "Let go to drop · F to throw";
    else if (aimed?.card.holder) prompt = `Held by ${room.displayName(aimed.card.holder)}`;
    else if (model?.phase === "failed") prompt = sentence(`no model: ${model.problem}`);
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

function addressOf({ href, protocol, host }: URL): string {
  const most = `${protocol}//${host}`.length + MAX_PATH_SHOWN;
  return href.length > most ? `${href.slice(0, most)}…` : href;
}
