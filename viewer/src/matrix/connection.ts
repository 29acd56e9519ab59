/** All that the page needs from Matrix, for one room at a time. */

import type { Json } from "../wire/json";
import type { Peer } from "../wire/messages";

export interface StateEvent {
  type: string;
  state_key: string;
  sender: string;
  content: Json;
  origin_server_ts: number;
  /** Known with a login of the page's own, except in an invitation. */
  event_id?: string;
  /** The event that held its place before, on its own branch of the room. */
  replaces?: string;
}

/** A to-device message. Only `sender` can be believed. */
export interface Signal {
  sender: string;
  type: string;
  content: Json;
}

export interface Identity extends Peer {
  roomId: string;
}

/** What the user can do about an obstacle, as a button. */
export interface WayOn {
  label: string;
  go(): void;
}

/** Why there is no visit, in the connection's own words. */
export interface Obstacle {
  /** Stable, for scripts. */
  code: string;
  title: string;
  detail: string;
  way?: WayOn;
}

/** Of a serving process, `refused` means that it is there, but does not let this page in. */
export type Loss = "unreachable" | "refused" | Obstacle;

/** A world that one could go to. */
export interface Destination {
  roomId: string;
  /** Empty if it has none, or if only members may know it. */
  name: string;
  /** For `travel`. It names this very room, whatever becomes of an alias. */
  reference: string;
}

export interface MatrixListener {
  /** The next `ready` is in another world, so nothing carries over, as it does after an upgrade. */
  travelled?(): void;
  /** Starts a new visit, with the room's whole state. Comes again after `lost`. */
  ready(me: Identity, state: StateEvent[]): void;
  /** Whether every call must go through a TURN server. Comes before each `ready`. */
  relayOnly(demanded: boolean): void;
  /** Ends the visit, if there is one. The connection keeps trying where that may help. */
  lost(loss: Loss): void;
  state(events: StateEvent[]): void;
  /** `guest` is the content's `dev.worldroom.guest`, unchecked. */
  chat(sender: string, text: string, guest?: unknown): void;
  /** All in this room whom the account has blocked. Follows each `ready`, and each change. */
  ignored(userIds: string[]): void;
  signal(signal: Signal): void;
  /** Why the homeserver cannot be followed, or null once it can. */
  homeserver(problem: string | null): void;
}

export interface Download {
  /** May grow while the download lasts. */
  maxBytes: number;
  /** What the file must hash to, in lower-case hex. `AssetCache` checks it. */
  sha256?: string | null;
  abort: AbortSignal;
  /** In bytes. May start over, when a download has several legs. */
  progress?(done: number, total: number | null): void;
}

/** A failure that another try would not cure. */
export class Unfit extends Error {}

export function tooLarge(maxBytes: number): Unfit {
  return new Unfit(`it is over ${maxBytes / 2 ** 20} MiB`);
}

export type Media = Pick<MatrixConnection, "download">;

/** Promises reject with an `Error` whose message is fit to show. */
export interface MatrixConnection {
  readonly kind: "served" | "guest" | "direct" | "widget";
  /** Out of the world: to the lobby, or out of a widget's frame. */
  readonly exit?: WayOn;
  start(listener: MatrixListener): void;
  signal(userId: string, deviceId: string, type: string, content: Json): Promise<void>;
  say(text: string): Promise<void>;
  /** Blocks or unblocks, in Matrix's ignore list. The listener's `ignored` is called first. */
  setIgnored(userId: string, ignored: boolean): Promise<void>;
  iceServers(): Promise<RTCIceServer[]>;
  /** `room` is an ID, an alias or a link. Joins nothing. Rejects if it is known to be no world. */
  lookUp(room: string): Promise<Destination>;
  /**
   * Joins that world's room and moves there, to stay also after a reload: the listener hears
   * `travelled`, then `ready`. If it rejects, the visit goes on, and no room that is not a world
   * has stayed joined.
   */
  travel(room: string): Promise<void>;
  /** Posts an `m.image` to the room. The sizes are in pixels. */
  postPhoto(jpeg: Blob, width: number, height: number): Promise<void>;
  /** Gives the file's `mxc://` URL. Its media type is the blob's. */
  upload(file: Blob, name: string): Promise<string>;
  /** Puts someone out of the room. */
  expel(userId: string, how: "kick" | "ban", reason: string): Promise<void>;
  /** Writes one state event of the room. A served page may write only some types. */
  writeState(type: string, key: string, content: Json): Promise<void>;
  /** Fetches nothing but `mxc://` URLs. */
  download(url: string, options: Download): Promise<ArrayBuffer>;
}
