/** What the crosshair and the surroundings offer, and the host's refusals. */

import type { Room } from "../matrix/room";
import type { Portals } from "../travel/portals";
import type { Usage } from "../world/pointer";
import { ancestryOf } from "../world/pointing";
import type { Thing } from "../world/replica";
import type { World } from "../world/world";
import { byId, setText } from "./dom";
import { type Scheme, schemeNow } from "./scheme";
import { sentence } from "./status";

const NOTICE_MS = 4000;
/** A long notice stays until a slow reader is through. */
const MS_PER_LETTER = 70;
/** Of what follows a link's host. The host is always shown whole. */
const MAX_PATH_SHOWN = 120;

/** How to pick something up, and how to be rid of it. */
const CARRYING: Record<Scheme, [string, string]> = {
  mouse: ["Hold click to carry", "Let go to drop · F to throw"],
  drag: ["Click to carry", "Click to drop · F to throw"],
  keys: ["Q to carry", "Q to drop · F to throw"],
  touch: ["Tap Carry to pick it up", "Tap Drop or Throw"],
};

/** Of a notice: a failure, a success, or neither. */
export type Tone = "bad" | "good" | "plain";

/** What the page knows beside the world. */
export interface Situation {
  visit: string | null;
  usage: Usage | null;
  portal: Portals["offer"];
  photoPending: boolean;
}

export class Prompts {
  private timer = 0;

  /** The link whose address is on the page. No other is opened. */
  shownUrl: URL | null = null;

  /** What the page says that using the card under the crosshair would do. */
  shownUsage: Usage | null = null;

  /** Whether the key for using would do anything. */
  canUse = false;

  /** All that is offered, for reading out. */
  words = "";

  update(world: World, room: Room, situation: Situation): void {
    const { visit, portal, photoPending } = situation;
    const usage = photoPending ? null : situation.usage;
    this.shownUsage = usage;
    const isTaken = photoPending || (usage && wordsFor(usage)) || world.player.stance === "sit";
    const way = isTaken ? null : portal;
    const offer = isTaken || way ? null : world.offer;
    this.shownUrl = offer?.kind === "link" ? offer.url : null;
    const byTouch = schemeNow() === "touch";
    const [use, seated] = [byTouch ? "Tap Use" : "R", world.player.stance === "sit"];
    const driving = byTouch ? "Steer with the stick · Tap Use" : "W A S D to steer · Space or R";
    let words = "";
    if (photoPending) words = `Your photo will be posted to the room · ${use} to cancel`;
    else if (world.live && !world.solids.ready) words = "Waiting for a model nearby to load…";
    else if (world.ride.isDrivenBy(visit)) words = `${driving} to get up`;
    else if (seated) words = `${use} to get up`;
    else if (way?.going) words = "Going to another world…";
    else if (way) words = `${use} to join this world and go there`;
    else if (offer?.kind === "seat") words = `${use} to sit`;
    else if (offer?.url) words = `${use} to open this link in a new tab`;
    else if (offer) words = "This link is not an http, https or matrix address";
    setText(byId("offer-words"), words);
    setText(byId("offer-address"), this.shownUrl ? addressOf(this.shownUrl) : (way?.address ?? ""));
    this.words = [this.showAim(world, room, usage), words].filter(Boolean).join(" · ");
    const listens = usage && ancestryOf(usage.thing, world.replica).some(hasBehaviors);
    this.canUse = Boolean(isTaken || way || this.shownUrl || offer?.kind === "seat" || listens);
  }

  private showAim(
    { hand: { aimed, held }, solids, player }: World,
    room: Room,
    usage: Usage | null,
  ): string {
    const scheme = schemeNow();
    const [toCarry, toDrop] = CARRYING[scheme];
    const model = aimed && solids.modelOf(aimed);
    let prompt = "";
    if (held) prompt = toDrop;
    else if (aimed?.card.holder) prompt = `Held by ${room.displayName(aimed.card.holder)}`;
    else if (model?.phase === "failed") prompt = sentence(`no model: ${model.problem}`);
    else if (aimed?.form.dynamic) prompt = toCarry;
    // Seated, R gets one up.
    const [use, click] = scheme === "touch" ? ["Tap Use", "Tap it"] : ["R", "Click"];
    const key = player.stance !== "sit" ? use : isClickable(usage, aimed) ? click : null;
    const words = usage && wordsFor(usage);
    const parts = [
      key && words && `${key}: ${words}`,
      prompt,
      !held && aimed?.card.temporary && "Temporary",
    ];
    const shown = parts.filter(Boolean).join(" · ");
    setText(byId("prompt-words"), shown);
    setText(byId("prompt-address"), usage?.kind === "link" ? addressOf(usage.url) : "");
    return shown;
  }

  /** Replaces the notice before it. */
  notify(words: string, tone: Tone = "bad"): void {
    const [notice, text] = [byId("notice"), sentence(words)];
    notice.dataset.tone = tone;
    setText(notice, text);
    clearTimeout(this.timer);
    const shownMs = Math.max(NOTICE_MS, text.length * MS_PER_LETTER);
    this.timer = window.setTimeout(() => setText(notice, ""), shownMs);
  }
}

/** What reaches outside the world is told in the page's words, never the card's. */
export function wordsFor({ kind, prompt }: Usage): string | null {
  if (kind === "photo") return "Take a photo and post it to the room";
  if (kind === "link") return "Open this link in a new tab";
  return prompt ?? (kind === "text" ? "Write" : null);
}

/** A click on a dynamic body carries it, and no stray click posts a photo. */
export function isClickable(usage: Usage | null, aimed: Thing | null): usage is Usage {
  return usage !== null && usage.kind !== "photo" && !aimed?.form.dynamic;
}

const hasBehaviors = ({ form }: Thing) => form.hasBehaviors;

function addressOf({ href, protocol, host }: URL): string {
  const most = `${protocol}//${host}`.length + MAX_PATH_SHOWN;
  return href.length > most ? `${href.slice(0, most)}…` : href;
}
