/** All of an account's rooms. Read only once someone asks, and from then on kept up to date. */

import { Room } from "../room";
import { type RoomBatch, readRooms } from "./batch";
import { freshNothing, NOTHING } from "./holder";
import { type Homeserver, Refused } from "./homeserver";
import type { RoomSummary } from "./inbox";
import { MEMBER, State, WORLD } from "./state";

const LISTED_TYPES = ["m.room.create", "m.room.name", "m.room.canonical_alias", WORLD, MEMBER];
const PARALLEL_READS = 6;
const LISTING_TIMEOUT_MS = 300_000;
const HEROES_SHOWN = 3;

interface Entry {
  state: State;
  invited: boolean;
  heroes: string[];
  /** Whether `state` is all of it, as a joined world's must be. */
  whole: boolean;
}

export class Directory {
  private entries: Map<string, Entry> | null = null;
  private reading: Promise<Map<string, Entry>> | null = null;
  /** What sync brought during the reading, which may be newer than what is read. */
  private meanwhile: RoomBatch[] = [];
  private stale = false;

  constructor(private readonly homeserver: Homeserver) {}

  async list(): Promise<RoomSummary[]> {
    this.reading ??= this.read().finally(() => {
      this.reading = null;
      this.meanwhile = [];
    });
    return [...(await this.reading)].map(([roomId, entry]) => this.summary(roomId, entry));
  }

  /** Returns whether `list` would answer differently now. */
  hear(rooms: RoomBatch[]): boolean {
    const { entries } = this;
    if (this.reading) this.meanwhile.push(...rooms);
    return entries !== null && rooms.filter((room) => this.enter(entries, room)).length > 0;
  }

  /** After a gap in the news. Returns whether anything had been read. */
  distrust(): boolean {
    this.stale = true;
    return this.entries !== null;
  }

  private async read(): Promise<Map<string, Entry>> {
    const entries = this.entries && !this.stale ? this.entries : await this.readAll();
    do {
      const wanted = [...entries].filter(([, entry]) => isWanting(entry));
      const readWorlds = async () => {
        for (let next = wanted.pop(); next; next = wanted.pop()) await this.readWorld(...next);
      };
      await Promise.all(Array.from({ length: PARALLEL_READS }, readWorlds));
      for (const room of this.meanwhile.splice(0)) this.enter(entries, room);
    } while ([...entries.values()].some(isWanting));
    this.entries = entries;
    return entries;
  }

  /** A sync with no `since` acknowledges no to-device message, so any tab may make one. */
  private async readAll(): Promise<Map<string, Entry>> {
    const room = {
      state: { types: LISTED_TYPES, lazy_load_members: true },
      // For one event of a given type, Synapse would page back through each room's history.
      timeline: { ...NOTHING, limit: 1 },
      ephemeral: NOTHING,
      account_data: NOTHING,
    };
    const filter = JSON.stringify({ room, presence: freshNothing(), account_data: NOTHING });
    const query = { filter, timeout: "0", set_presence: "offline" };
    const options = { query, timeoutMs: LISTING_TIMEOUT_MS };
    const sync = await this.homeserver.request("GET", ["sync"], undefined, options);
    const entries = new Map<string, Entry>();
    for (const room of readRooms(sync, this.homeserver.userId)) this.enter(entries, room);
    this.stale = false;
    return entries;
  }

  private async readWorld(roomId: string, entry: Entry): Promise<void> {
    try {
      entry.state = new State(await this.homeserver.readState(roomId));
    } catch (error) {
      if (!(error instanceof Refused)) throw error; // else we have just been put out of it
    }
    entry.whole = true;
  }

  private enter(entries: Map<string, Entry>, room: RoomBatch): boolean {
    if (room.membership === "leave") return entries.delete(room.roomId);
    const invited = room.membership === "invite";
    const known = entries.get(room.roomId);
    const entry =
      known?.invited === invited
        ? known
        : { state: new State(), invited, heroes: [], whole: false };
    entries.set(room.roomId, entry);
    entry.heroes = room.heroes ?? entry.heroes;
    if (room.gap || entry.state.sift(room.state).unsure) entry.whole = false;
    const isShown = ({ type, state_key }: RoomBatch["state"][number]) =>
      type === MEMBER ? invited || entry.heroes.includes(state_key) : LISTED_TYPES.includes(type);
    const events = entry.state.isWorld ? room.state : room.state.filter(isShown);
    entry.state.apply(events);
    return entry !== known || events.length > 0 || (room.gap && entry.state.isWorld);
  }

  private summary(roomId: string, { state, invited, heroes }: Entry): RoomSummary {
    const inviter = invited ? (state.event(MEMBER, this.homeserver.userId)?.sender ?? "") : null;
    return {
      roomId,
      name: nameOf(state, inviter ? [inviter] : heroes),
      inviter,
      isWorld: state.isWorld,
      state: state.isWorld ? state.all : [],
    };
  }
}

function isWanting({ state, invited, whole }: Entry): boolean {
  return state.isWorld && !invited && !whole;
}

function nameOf(state: State, heroes: string[]): string {
  const room = new Room(state.all);
  if (state.text("m.room.name", "name").trim()) return room.name;
  const alias = state.text("m.room.canonical_alias", "alias");
  if (alias || state.isWorld) return alias || room.name;
  const names = heroes.slice(0, HEROES_SHOWN).map((userId) => room.displayName(userId));
  return names.join(", ") + (heroes.length > HEROES_SHOWN ? " and others" : "") || "Empty room";
}
