/** The prefabs that the host knows, and adding one to the world. */

import { randomId } from "../ids";
import { isObject, type Json } from "../wire/json";
import type { Commands } from "./commands";
import { openable } from "./offers";
import { placeFor } from "./placing";
import type { Player } from "./player";
import { wellFormed } from "./pointer";
import type { Solids } from "./solids";

const NAME = /^[A-Za-z][A-Za-z0-9_-]{0,47}$/;
const MAX_LISTED = 500;
/** Of prefabs that start from another. */
const MAX_BASES = 8;
const MAX_ADDRESS = 1000;

/** The keys that hold an address, which a prefab is of no use without. */
export type AddressKey = "link" | "portal";

export interface Prefab {
  name: string;
  /** With the keys and parts of those that it starts from. */
  tree: Json;
  lacks: AddressKey | null;
}

/** Its methods reject with a reason that is fit to show. */
export class Catalogue {
  constructor(
    private readonly commands: Commands,
    private readonly player: Player,
    private readonly solids: Solids,
  ) {}

  async names(): Promise<string[]> {
    const names = await this.describe({});
    if (!Array.isArray(names)) return [];
    return names.filter((name) => typeof name === "string" && NAME.test(name)).slice(0, MAX_LISTED);
  }

  async find(name: string): Promise<Prefab> {
    let tree: Json = {};
    const names: string[] = [];
    for (let next: unknown = name; typeof next === "string" && NAME.test(next); ) {
      if (names.push(next) > MAX_BASES) break;
      const base = await this.describe({ name: next });
      if (!isObject(base)) throw new Error(`this world has no prefab ${next}`);
      tree = { ...base, ...tree, parts: [base.parts ?? [], tree.parts ?? []].flat() };
      next = base.prefab;
    }
    const keys: AddressKey[] = ["link", "portal"];
    const lacks = keys.find((key) => (key in tree || names.includes(key)) && !tree[key]);
    return { name, tree, lacks: lacks ?? null };
  }

  /** `typed` is the address that it lacks. */
  async add(prefab: Prefab, typed = ""): Promise<void> {
    const spec = this.specFor(prefab, typed);
    const { error } = await this.commands.ask({ type: "spawn", card: randomId(), spec });
    if (error !== null) throw new Error(error);
  }

  specFor({ name, tree, lacks }: Prefab, typed = ""): Json {
    const address = lacks && { [lacks]: addressFor(lacks, typed) };
    return { prefab: name, ...this.placeAhead(tree), ...address };
  }

  /** The translation and rotation that put a card or a tree in front of the player. */
  placeAhead(tree: Json): Json {
    const { yaw, walker } = this.player;
    const standpoint = { origin: this.player.sight().origin, feetY: walker.feet.y, yaw };
    return placeFor(tree, standpoint, this.solids);
  }

  private async describe(which: { name?: string }): Promise<unknown> {
    const { error, value } = await this.commands.ask({
      type: "describe",
      kind: "prefab",
      ...which,
    });
    if (error !== null) throw new Error(error);
    return value;
  }
}

/** Throws unless it could be one. People leave out `https://`. */
export function addressFor(key: AddressKey, typed: string): string {
  const text = wellFormed(typed.trim());
  if (text.length > MAX_ADDRESS) throw new Error(`an address may have ${MAX_ADDRESS} characters`);
  if (key === "portal") {
    if (/^([!#]|matrix:|https?:\/\/)\S+$/i.test(text)) return text;
    throw new Error("a portal needs a room's ID, alias or link, such as #plaza:example.org");
  }
  const hasScheme = /^[a-z][a-z0-9+-]*:(?!\d+(\/|$))/i.test(text);
  const url = hasScheme ? openable(text) : /\s/.test(text) ? null : openable(`https://${text}`);
  if (url) return url.href;
  throw new Error("a link needs an http, https or matrix address, such as https://example.org");
}
