/** What a room's state says: who is there, who has power, and who may be hosting. */

import { type Json, objectOrEmpty } from "../wire/json";
import type { StateEvent } from "./connection";

const TRUSTED_POWER = 50;
const MAX_LISTED_HOSTS = 32;
const CLAIMS_OF_EACH_KIND = 4;
const MAX_NAME_LENGTH = 64;

export class Room {
  private readonly events = new Map<string, Map<string, StateEvent>>();
  /** How many members use each name, built on demand. */
  private nameCounts: Map<string, number> | null = null;

  constructor(state: StateEvent[] = []) {
    this.update(state);
  }

  update(events: StateEvent[]): void {
    for (const event of events) {
      const ofType = this.events.get(event.type) ?? new Map<string, StateEvent>();
      this.events.set(event.type, ofType.set(event.state_key, event));
    }
    this.nameCounts = null;
  }

  get name(): string {
    return tidy(this.content("m.room.name").name) || "Unnamed world";
  }

  get sceneUrl(): string | null {
    return mxcOrNull(this.content("org.matrix.msc3815.world").scene_url);
  }

  /** Whether an upgrade has named another room in place of this one. */
  get isReplaced(): boolean {
    return typeof this.content("m.room.tombstone").replacement_room === "string";
  }

  avatarUrl(userId: string): string | null {
    return mxcOrNull(this.content("org.matrix.msc3815.world.member", userId).avatar_url);
  }

  isJoined(userId: string): boolean {
    return this.content("m.room.member", userId).membership === "join";
  }

  /** With the user ID added whenever the name alone could be taken for someone else's. */
  displayName(userId: string): string {
    const name = this.chosenName(userId);
    if (!name) return userId;
    this.nameCounts ??= this.countNames();
    const users = this.nameCounts.get(lookalike(name)) ?? 0;
    const others = users - (this.isJoined(userId) ? 1 : 0);
    return others > 0 || /@.+:/.test(lookalike(name)) ? `${name} (${userId})` : name;
  }

  /** Infinite for the creators of a room of version 12 or later. */
  power(userId: string): number {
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
    const levels = this.content("m.room.power_levels");
    const toSave =
      level(objectOrEmpty(levels.events)["dev.worldroom.checkpoint"]) ??
      level(levels.state_default) ??
      TRUSTED_POWER;
    return this.isJoined(userId) && this.power(userId) >= Math.max(TRUSTED_POWER, toSave);
  }

  get listedHosts(): string[] {
    const hosts = this.content("dev.worldroom.config").hosts;
    if (!Array.isArray(hosts)) return [];
    return hosts.slice(0, MAX_LISTED_HOSTS).filter((host) => typeof host === "string");
  }

  /** The accounts that may be hosting, each with the visit that it claims, if any. */
  candidates(me: string): Map<string, unknown> {
    const claimOf = (userId: string) => this.content("dev.worldroom.host", userId).visit;
    const claimants = [...(this.events.get("dev.worldroom.host")?.values() ?? [])]
      .sort((a, b) => b.origin_server_ts - a.origin_server_ts)
      .map((event) => event.state_key)
      .filter((userId) => typeof claimOf(userId) === "string" && this.isJoined(userId));
    const accounts = [
      ...this.listedHosts,
      ...claimants.filter((userId) => this.isTrusted(userId)).slice(0, CLAIMS_OF_EACH_KIND),
      ...claimants.filter((userId) => !this.isTrusted(userId)).slice(0, CLAIMS_OF_EACH_KIND),
      me,
    ];
    return new Map(accounts.filter((id) => this.isJoined(id)).map((id) => [id, claimOf(id)]));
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
