/** Matrix through the client whose frame holds this page. It lends its login for one room. */

import { MatrixCapabilities, UnstableApiVersion, WidgetApiToWidgetAction } from "matrix-widget-api";
import { reasonOf } from "../errors";
import type {
  Destination,
  Download,
  Identity,
  MatrixConnection,
  MatrixListener,
  Obstacle,
  StateEvent,
  WayOn,
} from "../matrix/connection";
import { worldAddress } from "../matrix/direct/address";
import { readSignal, readStateEvents } from "../matrix/direct/batch";
import { photoMessage } from "../matrix/direct/photos";
import { MEMBER, State, WORLD } from "../matrix/direct/state";
import { newVisit } from "../matrix/direct/visit";
import { mxcParts, readBody } from "../matrix/downloads";
import { readReference, shareable } from "../matrix/references";
import { Room } from "../matrix/room";
import { type Json, objectOrEmpty } from "../wire/json";
import { CONFIG, needed, STATE_TYPES, toPost, toWrite, WANTED } from "./capabilities";
import { Client } from "./client";
import { Ignored } from "./ignored";
import { TurnServers } from "./turn";

/** Longer than a client takes, and shorter than its user would wait at a silent page. */
const PATIENCE_MS = 4000;

export class WidgetConnection implements MatrixConnection {
  readonly kind = "widget";
  readonly exit: WayOn;
  private readonly client: Client;
  private readonly turn: TurnServers;
  private readonly blocked: Ignored;
  private readonly state = new State();
  private readonly statePushed: Promise<void>;
  /** Null until the visit starts. */
  private listener: MatrixListener | null = null;

  /** `me` comes from the frame's address. It proves nothing: the client signs what is sent. */
  constructor(
    widgetId: string,
    private readonly me: Omit<Identity, "visit">,
  ) {
    const client = new Client(widgetId, [...needed(me.roomId), ...WANTED]);
    this.client = client;
    this.turn = new TurnServers(client);
    this.blocked = new Ignored(me.userId);
    this.exit = { label: "Pop out", go: () => popOut(shareable(me.roomId, me.userId)) };
    this.statePushed = new Promise((resolve) =>
      client.on(WidgetApiToWidgetAction.UpdateState, ({ state }) => {
        this.hearState(Array.isArray(state) ? state : []);
        resolve();
      }),
    );
    client.on(WidgetApiToWidgetAction.SendEvent, (event) => this.hearEvent(event));
    client.on(WidgetApiToWidgetAction.SendToDevice, (message) => this.hearSignal(message));
  }

  async start(listener: MatrixListener): Promise<void> {
    const waiting = setTimeout(() => listener.lost(this.unanswered), PATIENCE_MS);
    const obstacle = await this.prepare().catch((error) => this.failure(error));
    clearTimeout(waiting);
    if (obstacle) return listener.lost(obstacle);
    const visit = await newVisit(this.me.userId);
    if (this.state.replacement) return listener.lost(this.moved);
    this.listener = listener;
    listener.relayOnly(false);
    listener.ready({ ...this.me, visit }, this.state.all);
    listener.ignored(this.blocked.userIds);
  }

  async signal(userId: string, deviceId: string, type: string, content: Json): Promise<void> {
    const { isEncrypted } = this.state;
    // Element encrypts only for a named device, and lists none for a widget.
    const claimed = () => new Room(this.state.all).claimOf(userId).device_id;
    const device = isEncrypted && deviceId === "*" ? claimed() : deviceId;
    if (typeof device !== "string" || !device) return;
    const messages = { [userId]: { [device]: content } };
    await this.client.ask((api) => api.sendToDevice(type, isEncrypted, messages));
  }

  async say(text: string): Promise<void> {
    await this.client.demand(toPost("m.text"));
    await this.post({ msgtype: "m.text", body: text });
  }

  async setIgnored(userId: string, ignored: boolean): Promise<void> {
    this.blocked.change(userId, ignored);
    this.listener?.ignored(this.blocked.userIds);
  }

  iceServers(): Promise<RTCIceServer[]> {
    return this.turn.get();
  }

  async lookUp(room: string): Promise<Destination> {
    return { roomId: readReference(room).idOrAlias, name: "", reference: room };
  }

  /** A widget belongs to its room, so the client goes there in its place. */
  async travel(room: string): Promise<void> {
    await this.open(room);
    throw new Error("that world is in another room, which your Matrix client has opened");
  }

  async postPhoto(jpeg: Blob, width: number, height: number): Promise<void> {
    await this.client.demand(toPost("m.image"));
    const { isEncrypted } = this.state;
    const poster = { userId: this.me.userId, isEncrypted, upload: this.upload.bind(this) };
    await this.post(await photoMessage(poster, this.state, jpeg, width, height));
  }

  async upload(file: Blob, name: string): Promise<string> {
    await this.client.demand(MatrixCapabilities.MSC4039UploadFile);
    const named = new File([file], name, { type: file.type });
    return (await this.client.ask((api) => api.uploadFile(named))).content_uri;
  }

  expel(userId: string, how: "kick" | "ban", reason: string): Promise<void> {
    const membership = how === "kick" ? "leave" : "ban";
    return this.writeState(MEMBER, userId, { membership, ...(reason && { reason }) });
  }

  async writeState(type: string, key: string, content: Json): Promise<void> {
    await this.client.demand(toWrite(type));
    await this.client.ask((api) => api.sendStateEvent(type, key, content, this.me.roomId));
  }

  /** The client hands over the whole file, so the limit can only keep it from being used. */
  async download(url: string, options: Download): Promise<ArrayBuffer> {
    mxcParts(url);
    const { file } = await this.client.ask((api) => api.downloadFile(url));
    options.abort.throwIfAborted();
    return readBody(new Response(file), options);
  }

  private async prepare(): Promise<Obstacle | null> {
    const { client, me } = this;
    if (!(await client.allows(needed(me.roomId)))) {
      return {
        code: "widget-refused",
        title: "This widget needs your permission",
        detail:
          "To enter, it must read this room's state, download its files and call its host. Allow that when your client asks, or pop it out.",
        way: { label: "Ask again", go: () => location.reload() },
      };
    }
    if ((await client.api.getClientVersions()).includes(UnstableApiVersion.MSC2762_UPDATE_STATE)) {
      await this.statePushed;
    } else {
      const read = (type: string) =>
        client.api.readStateEvents(type, undefined, undefined, [me.roomId]);
      this.hearState((await Promise.all(STATE_TYPES.map(read))).flat());
    }
    if (this.state.isWorld || this.state.event(WORLD)) return null;
    return {
      code: "not-a-world",
      title: "This room is not a world",
      detail: "The widget shows the world of the room that it is in. Add it to a world's room.",
    };
  }

  private get unanswered(): Obstacle {
    return {
      code: "widget-waiting",
      title: "Waiting for your Matrix client",
      detail: "If it asks what this widget may do, approve that to enter.",
      way: this.exit,
    };
  }

  /** A widget cannot follow an upgrade. Where its client will not either, the site can. */
  private get moved(): Obstacle {
    const sender = this.state.event("m.room.tombstone")?.sender ?? "";
    const room = shareable(this.state.replacement, sender);
    return {
      code: "widget-moved",
      title: "This world has moved to a new room",
      detail: "Go there, and open its widget.",
      way: { label: "Open the new room", go: () => this.open(room).catch(() => popOut(room)) },
    };
  }

  private async open(room: string): Promise<void> {
    const { idOrAlias, via } = readReference(room);
    const query = via.length > 0 ? `?${new URLSearchParams(via.map((each) => ["via", each]))}` : "";
    await this.client.demand(MatrixCapabilities.MSC2931Navigate);
    const link = `https://matrix.to/#/${encodeURIComponent(idOrAlias)}${query}`;
    await this.client.ask((api) => api.navigateTo(link));
  }

  private failure(error: unknown): Obstacle {
    const title = "Your Matrix client did not give the room's state";
    return { code: "widget-failed", title, detail: reasonOf(error), way: this.exit };
  }

  private async post(content: Json): Promise<void> {
    await this.client.ask((api) => api.sendRoomEvent("m.room.message", content, this.me.roomId));
  }

  private hearState(all: unknown[]): void {
    const ours = all.filter((event) => objectOrEmpty(event).room_id === this.me.roomId);
    const events = readStateEvents(ours);
    this.state.apply(events);
    const presumed = this.unseenHosts();
    this.state.apply(presumed);
    if (this.state.replacement) this.listener?.lost(this.moved);
    else this.listener?.state([...events, ...presumed]);
  }

  /** Element loads members lazily, and tells no widget of those that it loads later. */
  private unseenHosts(): StateEvent[] {
    const config = this.state.event(CONFIG);
    const joined = { type: MEMBER, content: { membership: "join" }, origin_server_ts: 0 };
    return new Room(config && [config]).listedHosts
      .filter((host) => !this.state.event(MEMBER, host))
      .map((host) => ({ ...joined, state_key: host, sender: host }));
  }

  private async hearEvent(event: Json): Promise<void> {
    const { type, sender, room_id: roomId } = event;
    if (event.state_key !== undefined) {
      // A timeline's state event need not be the room's state, so it counts only in a client
      // that tells of nothing better.
      const versions = await this.client.api.getClientVersions();
      if (!versions.includes(UnstableApiVersion.MSC2762_UPDATE_STATE)) this.hearState([event]);
      return;
    }
    const { body, "dev.worldroom.guest": guest } = objectOrEmpty(event.content);
    if (type !== "m.room.message" || roomId !== this.me.roomId) return;
    if (typeof sender !== "string" || typeof body !== "string") return;
    this.listener?.chat(sender, body, guest);
  }

  private hearSignal(message: Json): void {
    const signal = readSignal(message, message.encrypted === true);
    if (signal?.roomId !== this.me.roomId || (this.state.isEncrypted && !signal.sealed)) return;
    this.listener?.signal(signal);
  }
}

/** Opens the site in a tab of its own: that world, or else the lobby. */
export function popOut(room?: string): void {
  window.open(`./${room ? worldAddress(room) : ""}`, "_blank", "noopener");
}
