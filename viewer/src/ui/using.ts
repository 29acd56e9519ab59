/** What the keys for using and adding do: the steps from a press to a command. */

import { Catalogue } from "../world/catalogue";
import type { Photos } from "../world/photos";
import { Pointer, type Usage, usageOf } from "../world/pointer";
import { ancestryOf } from "../world/pointing";
import type { Thing } from "../world/replica";
import type { World } from "../world/world";
import { accountOf } from "./names";
import type { Sheet } from "./sheet";

const ADDRESSES = {
  link: { title: "Where does the link lead?", example: "https://example.org" },
  portal: { title: "Where does the portal lead?", example: "#plaza:example.org" },
};

export class Using {
  readonly pointer: Pointer;
  private readonly catalogue: Catalogue;

  constructor(
    private readonly world: World,
    private readonly sheet: Sheet,
    private readonly photos: Pick<Photos, "use">,
    private readonly notify: (refusal: string) => void,
  ) {
    this.pointer = new Pointer(world.commands);
    this.catalogue = new Catalogue(world.commands, world.player, world.solids);
  }

  get usage(): Usage | null {
    const { hand, replica, live } = this.world;
    const usage = live && hand.pointed ? usageOf(hand.pointed, replica) : null;
    return usage && !this.isSatOn(usage.source) ? usage : null;
  }

  /** Whether one sits on that card, or on a part of it. */
  private isSatOn(thing: Thing): boolean {
    const { ride, replica } = this.world;
    return ride.thing !== null && ancestryOf(ride.thing, replica).includes(thing);
  }

  tick(nowMs: number): void {
    const { hand, replica, live } = this.world;
    this.pointer.hover(live ? hand.pointed : null, replica, nowMs);
  }

  /** Call it only from the user's own key or click, with the usage that the page shows. */
  async use(usage: Usage): Promise<void> {
    if (usage.kind === "text") return this.write(usage);
    if (usage.kind === "photo") return this.photos.use(usage.source);
    if (usage.kind === "link") openTab(usage.url);
    const refusal = await this.pointer.use(usage);
    if (refusal !== null) this.notify(refusal);
  }

  openMenu(): void {
    const { catalogue, sheet } = this;
    sheet.choose("Add", catalogue.names(), async (name) => {
      const prefab = await catalogue.find(name);
      if (!prefab.lacks) return catalogue.add(prefab);
      sheet.ask({ ...ADDRESSES[prefab.lacks], submit: (typed) => catalogue.add(prefab, typed) });
    });
  }

  private write(usage: Usage): void {
    this.sheet.ask({
      // Whose it is, so that no card passes its question off as the page's own.
      title: `${usage.prompt ?? "Write"} · a card of ${accountOf(usage.source.card.owner ?? "nobody")}`,
      text: this.pointer.textFor(usage),
      multiline: true,
      submit: async (text) => {
        const refusal = await this.pointer.write(usage, text);
        if (refusal !== null) throw new Error(refusal);
      },
    });
  }
}

export function openTab(url: URL): void {
  window.open(url, "_blank", "noopener,noreferrer");
}
