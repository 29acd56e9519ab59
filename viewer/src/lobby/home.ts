/** What the lobby shows, kept up to date. */

import { reasonOf } from "../errors";
import type { Homeserver } from "../matrix/direct/homeserver";
import type { Inbox, News, RoomSummary } from "../matrix/direct/inbox";
import { hasKeys } from "../matrix/direct/key-store";
import { backOff, pause } from "../matrix/direct/pause";
import { State } from "../matrix/direct/state";
import { newVisit } from "../matrix/direct/visit";
import { Room } from "../matrix/room";
import { PROTOCOL_VERSION } from "../wire/messages";
import { Census } from "./census";

const TICK_MS = 250;
/** Between two readings of the rooms, however busy they are. */
const REST_MS = 300;
const MAX_NAME_LENGTH = 64;

export interface World {
  roomId: string;
  name: string;
  room: Room;
  isEncrypted: boolean;
  isPublic: boolean;
  /** What it takes to invite someone. */
  invitePower: number;
}

export interface Rooms {
  worlds: World[];
  /** To worlds. */
  invitations: RoomSummary[];
  others: RoomSummary[];
}

export class Home {
  /** Null until first read. */
  rooms: Rooms | null = null;
  /** Why `rooms` is missing or out of date. */
  problem: string | null = null;
  hasEnded = false;
  displayName = "";
  /** Without keys, to probe an encrypted world would fetch all the code of encryption. */
  hasKeys = false;
  readonly census: Census;
  changed = () => {};
  private visit = "";
  private isStale = true;
  private wake = () => {};

  constructor(
    readonly homeserver: Homeserver,
    private readonly inbox: Inbox,
  ) {
    const probe = (roomId: string, userId: string) => this.probe(roomId, userId);
    this.census = new Census(homeserver.userId, probe, () => this.changed());
  }

  async start(): Promise<void> {
    const { homeserver } = this;
    homeserver.login.ended.then(() => this.update({ hasEnded: true }));
    this.inbox.listen((news) => this.hear(news));
    this.readName();
    [this.visit, this.hasKeys] = await Promise.all([
      newVisit(homeserver.userId),
      hasKeys(homeserver),
    ]);
    setInterval(() => {
      if (!document.hidden && !this.hasEnded) this.census.tick(performance.now());
    }, TICK_MS);
    await this.keepReading();
  }

  private async keepReading(): Promise<void> {
    for (let failures = 0; !this.hasEnded; ) {
      if (!this.isStale) await new Promise<void>((wake) => Object.assign(this, { wake }));
      this.isStale = false;
      try {
        const rooms = sorted(await this.inbox.rooms());
        this.update(failures > 0 ? { rooms, problem: null } : { rooms });
        failures = 0;
        await pause(REST_MS);
      } catch (error) {
        this.isStale = true;
        this.update({ problem: reasonOf(error) });
        await backOff(++failures);
      }
    }
  }

  private hear(news: News): void {
    if (news.kind === "problem") this.update({ problem: news.problem });
    if (news.kind === "signal" && news.signal.content.dest_session_id === this.visit) {
      this.census.hear(news.roomId, news.signal);
    }
    if (news.kind === "rooms") {
      this.isStale = true;
      this.wake();
    }
  }

  private probe(roomId: string, userId: string): Promise<void> {
    return this.inbox.signal(roomId, userId, "*", "dev.worldroom.probe", {
      idle: true,
      conf_id: roomId,
      device_id: this.homeserver.deviceId,
      sender_session_id: this.visit,
      "dev.worldroom.protocol": PROTOCOL_VERSION,
    });
  }

  /** The user ID stands in until it is known. */
  private async readName(): Promise<void> {
    const path = ["profile", this.homeserver.userId, "displayname"];
    const name = (await this.homeserver.request("GET", path).catch(() => null))?.displayname;
    if (typeof name === "string")
      this.update({ displayName: name.slice(0, MAX_NAME_LENGTH).trim() });
  }

  private update(fields: Partial<Home>): void {
    Object.assign(this, fields).changed();
  }
}

function sorted(all: RoomSummary[]): Rooms {
  const order = new Intl.Collator(undefined, { numeric: true }).compare;
  const rooms = all.toSorted((a, b) => order(a.name, b.name) || order(a.roomId, b.roomId));
  const joined = rooms.filter(({ isWorld, inviter }) => isWorld && inviter === null);
  const joinedIds = new Set(joined.map(({ roomId }) => roomId));
  const worlds = joined.flatMap(({ roomId, name, state: events }) => {
    const state = new State(events);
    // After an upgrade, the new room is the world.
    if (state.replacement !== roomId && joinedIds.has(state.replacement)) return [];
    const isPublic = state.text("m.room.join_rules", "join_rule") === "public";
    const invitePower = Number(state.content("m.room.power_levels").invite) || 0;
    const { isEncrypted } = state;
    return { roomId, name, room: new Room(events), isEncrypted, isPublic, invitePower };
  });
  return {
    worlds,
    invitations: rooms.filter(({ isWorld, inviter }) => isWorld && inviter !== null),
    others: rooms.filter(({ isWorld }) => !isWorld),
  };
}
