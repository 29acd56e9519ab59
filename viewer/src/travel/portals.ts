/** Going to another world: by itself after a walk into a portal, and otherwise when asked. */

import type { Vector3 } from "three";
import { reasonOf } from "../errors";
import type { Destination, MatrixConnection } from "../matrix/connection";
import type { Notice } from "../wire/messages";
import type { Intent } from "../world/player";
import type { World } from "../world/world";
import { Gates } from "./gates";

/** A key pressed sooner after an offer appears was meant for something else. */
const READING_MS = 600;
const OFFER_MS = 15_000;
const OFFER_REACH_M = 4;
/** Between offers, and after one that ran out, so that no card can hog the key or the page. */
const PAUSE_MS = 2000;
const REST_MS = 10_000;
const MAX_KNOWN_LINKS = 256;
const ROOM_LINK = /^matrix:(r|roomid)\/|^https?:\/\/(matrix\.to\/#\/(#|!|%23|%21)|[^/]+\/world\/)/i;

export interface PortalSetting {
  clock(): number;
  notify(words: string): void;
}

interface Offered {
  destination: Destination;
  sinceMs: number;
  /** Where the user stood. Null for a link of the scene, which is on offer while that is. */
  from: Vector3 | null;
}

export class Portals {
  private readonly gates = new Gates();
  private offered: Offered | null = null;
  /** The room that is being joined. */
  private going: string | null = null;
  private quietUntilMs = 0;
  /** Where the scene's links lead. Null while that is asked, and if it is no world. */
  private readonly links = new Map<string, Destination | null>();

  constructor(
    private readonly world: World,
    private readonly matrix: Pick<MatrixConnection, "lookUp" | "travel">,
    private readonly setting: PortalSetting,
  ) {}

  /** To be shown before any other. The name and the ID are the homeserver's, never a card's. */
  get offer(): { going: boolean; address: string } | null {
    if (this.going !== null) return { going: true, address: this.going };
    if (!this.offered) return null;
    return { going: false, address: addressOf(this.offered.destination) };
  }

  tick(): void {
    const { world, offered } = this;
    const nowMs = this.setting.clock();
    const { feet } = world.player.walker;
    this.gates.survey(world.live ? world.replica : null, feet, nowMs);
    if (!offered?.from) {
      this.offerLink(nowMs);
    } else if (!world.live || feet.distanceTo(offered.from) > OFFER_REACH_M) {
      this.offered = null;
    } else if (nowMs - offered.sinceMs > OFFER_MS) {
      this.offered = null;
      this.quietUntilMs = nowMs + REST_MS;
    }
  }

  /** Before each step, with the keys for it, which it hands on. */
  step(intent: Intent): Intent {
    const { walker, yaw } = this.world.player;
    const onFoot = walker.stance !== "sit" && walker.carried.offset.lengthSq() === 0;
    this.gates.step(walker.feet, yaw, onFoot && intent.forward > 0, this.setting.clock());
    return intent;
  }

  /** A card's word that it leads to the room in `text`. */
  hear({ card, text: room }: Pick<Notice, "card" | "text">): void {
    const nowMs = this.setting.clock();
    if (this.going !== null) return;
    if (this.gates.take(card, room, nowMs)) this.go(room, room);
    else if (!this.offered && nowMs >= this.quietUntilMs) this.propose(room);
  }

  /** The key for using. Returns whether it was meant for this. */
  accept(): boolean {
    const { offered } = this;
    if (!offered) return this.going !== null;
    if (this.setting.clock() - offered.sinceMs >= READING_MS) {
      this.go(offered.destination.reference, addressOf(offered.destination));
    }
    return true;
  }

  private async propose(room: string): Promise<void> {
    const { world, setting } = this;
    const { replica } = world;
    const from = world.player.walker.feet.clone();
    this.quietUntilMs = Infinity;
    try {
      const destination = await this.matrix.lookUp(room);
      const stillHere = world.replica === replica && this.going === null;
      if (stillHere) this.offered = { destination, from, sinceMs: setting.clock() };
    } catch (error) {
      setting.notify(`this portal leads nowhere: ${reasonOf(error)}`);
    }
    this.quietUntilMs = setting.clock() + PAUSE_MS;
  }

  private offerLink(nowMs: number): void {
    const { offer } = this.world;
    const link = offer?.kind === "link" ? (offer.url?.href ?? "") : "";
    if (ROOM_LINK.test(link) && !this.links.has(link) && this.links.size < MAX_KNOWN_LINKS) {
      this.links.set(link, null);
      this.matrix.lookUp(link).then(
        (destination) => this.links.set(link, destination),
        () => {}, // it stays an ordinary link
      );
    }
    const destination = (this.going === null && this.links.get(link)) || null;
    if (destination !== (this.offered?.destination ?? null)) {
      this.offered = destination && { destination, from: null, sinceMs: nowMs };
    }
  }

  private async go(room: string, shown: string): Promise<void> {
    this.offered = null;
    this.going = shown;
    try {
      await this.matrix.travel(room);
    } catch (error) {
      this.setting.notify(`you stay here: ${reasonOf(error)}`);
    }
    this.going = null;
  }
}

/** The ID comes first, since a name can say anything and turn what follows it around. */
function addressOf({ roomId, name }: Destination): string {
  return name ? `${roomId} “${name.replace(/[\p{C}\s]+/gu, " ")}”` : roomId;
}
