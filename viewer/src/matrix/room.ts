/** What a room's state says: who is there, who has power, and who may be hosting. */

import { BOT_ADDRESS, GUEST_BAN, GUEST_LINK, readGuest } from "../guests/ids";
import { type Json, objectOrEmpty } from "../wire/json";
import { SERVER_ACL, ServerAcl } from "./acl";
import type { StateEvent } from "./connection";

export const WORLD_MEMBER = "org.matrix.msc3815.world.member";
export const CLAIM = "dev.worldroom.host";
/** In a room made by Third Room it stands in for both, which take power 50 there. */
export const SPARE = "org.matrix.msc3815.member.world";

const TRUSTED_POWER = 50;
const MAX_LISTED_HOSTS = 32;
const CLAIMS_OF_EACH_KIND = 4;
const MAX_NAME_LENGTH = 64;
const COMMANDS_PER_SECOND = 50;
const DEFAULT_RIGHTS = { spawn: 0, grab: 0, edit_all: 50, fly: 50, stage: 50, define: 50 };
const BUILDING: Right[] = ["spawn", "edit_all", "define"];

export type Right = keyof typeof DEFAULT_RIGHTS;

export interface GuestLink {
  id: string;
  maker: string;
  /** The account that serves its guests and vouches for them. */
  bot: string;
  label: string;
  mayBuild: boolean;
  /** In milliseconds since 1970. The bot and the host enforce it, by their own clocks. */
  expires: number;
  content: Json;
}

export class Room {
  private readonly events = new Map<string, Map<string, StateEvent>>();
  /** How many members use each name, built on demand. */
  private nameCounts: Map<string, number> | null = null;
  /** Members' display names, by user ID. A crowd's are asked for on every tick. */
  private readonly names = new Map<string, string>();
  private acl: ServerAcl | null = null;

  constructor(state: StateEvent[] = []) {
    this.update(state);
  }

  update(events: StateEvent[]): void {
    for (const event of events) {
      const ofType = this.events.get(event.type) ?? new Map<string, StateEvent>();
      this.events.set(event.type, ofType.set(event.state_key, event));
      if (event.type === SERVER_ACL && event.state_key === "") {
        this.acl = new ServerAcl(objectOrEmpty(event.content));
      }
    }
    this.nameCounts = null;
    this.names.clear();
  }

  get name(): string {
    return tidy(this.content("m.room.name").name) || "Unnamed world";
  }

  get sceneUrl(): string | null {
    return mxcOrNull(this.content("org.matrix.msc3815.world").scene_url);
  }

  get previewUrl(): string | null {
    return mxcOrNull(this.content("org.matrix.msc3815.world").scene_preview_url);
  }

  /** One of Third Room's, which nothing here runs. */
  get hasScript(): boolean {
    const url = this.content("org.matrix.msc3815.world").script_url;
    return typeof url === "string" && url !== "";
  }

  /** Every account's pointer. If ordinary members may write them, only those of power count. */
  get checkpoints(): StateEvent[] {
    const type = "dev.worldroom.checkpoint";
    const { events, state_default: usual } = this.content("m.room.power_levels");
    const needed = level(objectOrEmpty(events)[type]) ?? level(usual) ?? TRUSTED_POWER;
    const all = [...(this.events.get(type)?.values() ?? [])];
    return all.filter(({ sender }) => Math.max(needed, this.power(sender)) >= TRUSTED_POWER);
  }

  /** Whether an upgrade has named another room in place of this one. */
  get isReplaced(): boolean {
    return typeof this.content("m.room.tombstone").replacement_room === "string";
  }

  /** The type of event in which a member keeps their claim or their avatar in this room. */
  typeFor(kind: string): string {
    const named = objectOrEmpty(this.content("m.room.power_levels").events);
    return SPARE in named && !(kind in named) ? SPARE : kind;
  }

  claimOf(userId: string): Json {
    const { visit, device_id } = objectOrEmpty(this.ownEvent(CLAIM, userId)?.content);
    return visit ? { visit, device_id } : {};
  }

  /** The newer of a member's own choice, and one that a trusted bot wrote for them. */
  avatarChoice(userId: string): StateEvent | undefined {
    const kept = this.ownEvent(WORLD_MEMBER, userId);
    const own = kept?.type === SPARE && !objectOrEmpty(kept.content).avatar_url ? undefined : kept;
    const given = this.events.get("dev.worldroom.avatar")?.get(userId.slice(1));
    if (!given || !objectOrEmpty(given.content).avatar_url) return own;
    if (this.power(given.sender) < TRUSTED_POWER) return own;
    return own && own.origin_server_ts >= given.origin_server_ts ? own : given;
  }

  avatarUrl(userId: string): string | null {
    return mxcOrNull(objectOrEmpty(this.avatarChoice(userId)?.content).avatar_url);
  }

  isGuest(userId: string): boolean {
    return readGuest(userId) !== null;
  }

  /** A guest counts until their link is revoked or they are put out. */
  isJoined(userId: string): boolean {
    const guest = readGuest(userId);
    if (guest) {
      return !!this.guestLink(guest.link) && this.content(GUEST_BAN, guest.key).banned !== true;
    }
    return this.content("m.room.member", userId).membership === "join" && !this.isDenied(userId);
  }

  /** Whether the room's server ACL shuts their homeserver out. */
  isDenied(userId: string): boolean {
    return this.acl !== null && !this.isGuest(userId) && !this.acl.allows(userId);
  }

  /** With the user ID added whenever the name alone could be taken for someone else's. */
  displayName(userId: string): string {
    const known = this.names.get(userId);
    if (known !== undefined) return known;
    const name = this.nameOf(userId);
    if (this.isJoined(userId) && !this.isGuest(userId)) this.names.set(userId, name);
    return name;
  }

  private nameOf(userId: string): string {
    const guest = readGuest(userId);
    if (guest) return `${tidy(guest.name)} (guest)`;
    const name = this.chosenName(userId);
    if (!name) return userId;
    this.nameCounts ??= this.countNames();
    const users = this.nameCounts.get(lookalike(name)) ?? 0;
    const others = users - (this.isJoined(userId) ? 1 : 0);
    return others > 0 || /@.+:|\(guest\)/.test(lookalike(name)) ? `${name} (${userId})` : name;
  }

  /** Infinite for the creators of a room of version 12 or later. */
  power(userId: string): number {
    if (this.isGuest(userId)) return 0;
    const create = this.events.get("m.room.create")?.get("");
    const { room_version: version, additional_creators: others } = this.content("m.room.create");
    const isSender = create?.sender === userId;
    if (Number(version) >= 12 && (isSender || (Array.isArray(others) && others.includes(userId)))) {
      return Infinity;
    }
    if (!this.events.get("m.room.power_levels")?.has("")) return isSender ? 100 : 0;
    const levels = this.content("m.room.power_levels");
    return level(objectOrEmpty(levels.users)[userId]) ?? level(levels.users_default) ?? 0;
  }

  isTrusted(userId: string): boolean {
    return this.power(userId) >= TRUSTED_POWER && this.mayWrite(userId, "dev.worldroom.checkpoint");
  }

  /** Whether they may write state events of that type. */
  mayWrite(userId: string, type: string): boolean {
    const levels = this.content("m.room.power_levels");
    const needed =
      level(objectOrEmpty(levels.events)[type]) ?? level(levels.state_default) ?? TRUSTED_POWER;
    return !this.isGuest(userId) && this.isJoined(userId) && this.power(userId) >= needed;
  }

  /** As the host will judge it. `spawn` also covers changing one's own cards, for a guest. */
  may(userId: string, right: Right): boolean {
    if (!this.isJoined(userId)) return false;
    const guest = readGuest(userId);
    if (guest && BUILDING.includes(right)) {
      if (!this.guestLink(guest.link)?.mayBuild) return false;
      if (right === "spawn") return true;
    }
    const rights = objectOrEmpty(this.content("dev.worldroom.config").rights);
    return this.power(userId) >= (level(rights[right]) ?? DEFAULT_RIGHTS[right]);
  }

  get commandsPerSecond(): number {
    const limits = objectOrEmpty(this.content("dev.worldroom.config").limits);
    return Math.max(1, level(limits.commands_per_second) ?? COMMANDS_PER_SECOND);
  }

  /** A guest can only be kicked, which `putGuestOut` does. */
  mayExpel(me: string, other: string, how: "kick" | "ban"): boolean {
    if (this.isGuest(other)) {
      return how === "kick" && this.isTrusted(me) && this.mayWrite(me, GUEST_BAN);
    }
    const needed = level(this.content("m.room.power_levels")[how]) ?? TRUSTED_POWER;
    const power = this.power(me);
    return !this.isGuest(me) && this.isJoined(me) && power >= needed && power > this.power(other);
  }

  /** Those that are not revoked, and whose maker and bot are trusted. Some may have expired. */
  get guestLinks(): GuestLink[] {
    return this.keys(GUEST_LINK).flatMap((id) => this.guestLink(id) ?? []);
  }

  /** Where each trusted host bot says that it serves guests, listed bots first. */
  get botAddresses(): { bot: string; url: string }[] {
    return [...new Set([...this.listedHosts, ...this.keys(BOT_ADDRESS)])].flatMap((bot) => {
      const { url } = this.content(BOT_ADDRESS, bot);
      const fit = typeof url === "string" && /^https?:\/\/[^\s?#]+$/.test(url);
      return fit && this.isTrusted(bot) ? [{ bot, url }] : [];
    });
  }

  /** Who wrote a chat message, and what. `guest` is its content's `dev.worldroom.guest`. */
  attribute(sender: string, text: string, guest: unknown): { sender: string; text: string } {
    const found = typeof guest === "string" ? readGuest(guest) : null;
    if (!found || this.guestLink(found.link)?.bot !== sender) return { sender, text };
    const mark = `${found.name} (guest): `;
    return text.startsWith(mark)
      ? { sender: String(guest), text: text.slice(mark.length) }
      : { sender, text };
  }

  get listedHosts(): string[] {
    const hosts = this.content("dev.worldroom.config").hosts;
    if (!Array.isArray(hosts)) return [];
    return hosts.slice(0, MAX_LISTED_HOSTS).filter((host) => typeof host === "string");
  }

  /** The accounts that may be hosting, each with the visit that it claims, if any. */
  candidates(me: string): Map<string, unknown> {
    const claimOf = (userId: string) => this.claimOf(userId).visit;
    const claimants = [...new Set([...this.keys(CLAIM), ...this.keys(SPARE)])]
      .flatMap((userId) => this.ownEvent(CLAIM, userId) ?? [])
      .sort((a, b) => b.origin_server_ts - a.origin_server_ts)
      .map((event) => event.state_key)
      .filter((userId) => typeof claimOf(userId) === "string" && this.isJoined(userId));
    const accounts = [
      ...this.listedHosts,
      ...claimants.filter((userId) => this.isTrusted(userId)).slice(0, CLAIMS_OF_EACH_KIND),
      ...claimants.filter((userId) => !this.isTrusted(userId)).slice(0, CLAIMS_OF_EACH_KIND),
      ...(this.isGuest(me) ? [] : [me]),
    ];
    return new Map(accounts.filter((id) => this.isJoined(id)).map((id) => [id, claimOf(id)]));
  }

  private ownEvent(kind: string, userId: string): StateEvent | undefined {
    const usual = this.events.get(kind)?.get(userId);
    const here = this.events.get(this.typeFor(kind))?.get(userId);
    return usual && (!here || usual.origin_server_ts > here.origin_server_ts) ? usual : here;
  }

  private guestLink(id: string): GuestLink | null {
    const maker = this.events.get(GUEST_LINK)?.get(id)?.sender ?? "";
    const content = this.content(GUEST_LINK, id);
    const { bot, expires } = content;
    if (content.version !== 1 || content.revoked === true) return null;
    if (typeof bot !== "string" || typeof expires !== "number") return null;
    if (!this.isTrusted(maker) || !this.isTrusted(bot)) return null;
    const mayBuild = content.build === true && this.may(maker, "spawn");
    return { id, maker, bot, label: tidy(content.label), mayBuild, expires, content };
  }

  private keys(type: string): string[] {
    return [...(this.events.get(type)?.keys() ?? [])];
  }

  private content(type: string, key = ""): Json {
    return objectOrEmpty(this.events.get(type)?.get(key)?.content);
  }

  private chosenName(userId: string): string {
    return tidy(this.content("m.room.member", userId).displayname);
  }

  private countNames(): Map<string, number> {
    const counts = new Map<string, number>();
    for (const userId of this.events.get("m.room.member")?.keys() ?? []) {
      const name = lookalike(this.chosenName(userId));
      if (this.isJoined(userId)) counts.set(name, (counts.get(name) ?? 0) + 1);
    }
    return counts;
  }
}

/** Room versions before 10 allow power levels to be strings. */
function level(value: unknown): number | null {
  if (typeof value === "string" && /^\s*[+-]?\d+\s*$/.test(value)) return Number(value);
  return typeof value === "number" ? value : null;
}

function mxcOrNull(value: unknown): string | null {
  return typeof value === "string" && value.startsWith("mxc://") ? value : null;
}

/** One short line, without the characters that would reverse the text after it. */
function tidy(name: unknown): string {
  if (typeof name !== "string") return "";
  const line = name.replace(/\p{Bidi_Control}/gu, "").replace(/[\s\p{Cc}]+/gu, " ");
  return lookalike(line) ? [...line.trim()].slice(0, MAX_NAME_LENGTH).join("") : "";
}

function lookalike(name: string): string {
  return name
    .normalize("NFKC")
    .replace(/[\s\p{Default_Ignorable_Code_Point}]/gu, "")
    .toLowerCase();
}
