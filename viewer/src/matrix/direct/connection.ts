/** Matrix with the page's own login. */

import { reasonOf } from "../../errors";
import { sentence } from "../../ui/status";
import type { Json } from "../../wire/json";
import type { Destination, Download, MatrixConnection, MatrixListener, WayOn } from "../connection";
import { LOBBY_ADDRESS, worldAddress } from "./address";
import { type Homeserver, LoggedOut } from "./homeserver";
import { changeIgnoreList } from "./ignoring";
import type { Inbox } from "./inbox";
import { download, upload } from "./media";
import { Barred, TITLES } from "./obstacles";
import { oneAtATime } from "./one-at-a-time";
import { backOff } from "./pause";
import { photoMessage } from "./photos";
import { Stay } from "./stay";
import { TurnServers } from "./turn";
import { joinWorld, lookUp } from "./worlds";

/** A whole event may be 65,536 bytes, and encryption adds a third. */
const MAX_CHAT_BYTES = 32_000;

export class DirectConnection implements MatrixConnection {
  readonly kind = "direct";
  readonly exit: WayOn = { label: "Go to the lobby", go: () => location.assign(LOBBY_ADDRESS) };
  private listener: MatrixListener | null = null;
  /** Aborting it ends the visit, or the trying for one. */
  private attempt = new AbortController();
  private stay: Stay | null = null;
  private wantsInvitation = false;
  private readonly turn: TurnServers;
  /** Chat and changes to the ignore list go out one at a time, to keep their order. */
  private readonly inTurn = oneAtATime();

  /** `room` is an ID, an alias or a link. */
  constructor(
    private readonly homeserver: Homeserver,
    private readonly inbox: Inbox,
    private room: string,
  ) {
    this.turn = new TurnServers(homeserver);
  }

  start(listener: MatrixListener): void {
    this.listener = listener;
    this.homeserver.login.ended.then(() => this.loggedOut());
    this.inbox.listen((news) => {
      const mayBeInvited = news.kind === "invited" || (news.kind === "gap" && !news.roomId);
      if (mayBeInvited && this.wantsInvitation) this.enter();
    });
    this.enter();
  }

  async signal(userId: string, deviceId: string, type: string, content: Json): Promise<void> {
    await this.inbox.signal(this.here.roomId, userId, deviceId, type, content);
  }

  async say(text: string): Promise<void> {
    const { roomId } = this.here;
    if (!text.trim()) throw new Error("a chat message must not be empty");
    if (new Blob([text]).size > MAX_CHAT_BYTES) {
      throw new Error(`a chat message may hold ${MAX_CHAT_BYTES} bytes. Split it`);
    }
    await this.inTurn(() => this.inbox.post(roomId, { msgtype: "m.text", body: text }));
  }

  async setIgnored(userId: string, ignored: boolean): Promise<void> {
    const userIds = await this.inTurn(() => changeIgnoreList(this.homeserver, userId, ignored));
    this.stay?.setIgnored(userIds);
  }

  iceServers(): Promise<RTCIceServer[]> {
    return this.turn.get();
  }

  lookUp(room: string): Promise<Destination> {
    return lookUp(this.homeserver, room);
  }

  async travel(room: string): Promise<void> {
    const { roomId, reference } = await this.lookUp(room);
    if (roomId === this.here.roomId) throw new Error("that is the world that you are in");
    await joinWorld(this.homeserver, reference, true);
    this.moveTo(reference);
    this.listener?.travelled?.();
    this.enter();
  }

  async postPhoto(jpeg: Blob, width: number, height: number): Promise<void> {
    const { roomId, state } = this.here;
    const isEncrypted = await this.inbox.isEncrypted(roomId);
    const poster = { userId: this.homeserver.userId, isEncrypted, upload: this.upload.bind(this) };
    const message = await photoMessage(poster, state, jpeg, width, height);
    await this.inbox.post(roomId, message);
  }

  upload(file: Blob, name: string): Promise<string> {
    return upload(this.homeserver.login, file, name);
  }

  async expel(userId: string, how: "kick" | "ban", reason: string): Promise<void> {
    const body = { user_id: userId, reason: reason || undefined };
    await this.homeserver.request("POST", ["rooms", this.here.roomId, how], body);
  }

  async writeState(type: string, key: string, content: Json): Promise<void> {
    await this.homeserver.writeEvent(this.here.roomId, type, key, content);
  }

  download(url: string, options: Download): Promise<ArrayBuffer> {
    return download(this.homeserver.login, url, options);
  }

  private get here(): Stay {
    if (!this.stay) throw new Error("you are not in a world");
    return this.stay;
  }

  /** Goes on until something bars the way, or the next attempt begins. */
  private async enter(again = false): Promise<void> {
    const { homeserver, inbox, listener } = this;
    if (!listener) return;
    this.leave();
    this.attempt = new AbortController();
    const { signal: ended } = this.attempt;
    for (let failures = 1; !ended.aborted; failures++) {
      const over = new AbortController();
      try {
        const { roomId } = await joinWorld(homeserver, this.room, again);
        if (ended.aborted) return;
        ended.addEventListener("abort", () => over.abort());
        this.stay = new Stay(roomId, homeserver, inbox, listener, over.signal);
        this.moveTo(await this.stay.run());
        return this.enter();
      } catch (error) {
        if (ended.aborted) return;
        over.abort();
        if (error instanceof LoggedOut) return this.loggedOut();
        if (error instanceof Barred) return this.barred(error);
        this.failed(error);
        await backOff(failures, ended);
      }
    }
  }

  private leave(): void {
    this.attempt.abort();
    this.stay = null;
    this.wantsInvitation = false;
  }

  /** The address keeps the world, so that each tab reloads into its own. */
  private moveTo(room: string): void {
    this.room = room;
    history.replaceState(null, "", worldAddress(room));
  }

  private barred({ code, message }: Barred): void {
    this.leave();
    this.wantsInvitation = code === "not-invited";
    const way = this.wayPast(code);
    const then = this.wantsInvitation ? " You will enter as soon as they do." : "";
    this.listener?.lost({ code, title: TITLES[code], detail: sentence(message) + then, way });
  }

  private wayPast(code: Barred["code"]): WayOn {
    switch (code) {
      case "left":
      case "removed":
        return { label: "Join again", go: () => this.enter(true) };
      case "no-keys":
        return { label: "Reload", go: () => location.reload() };
      case "keys-lost":
        return { label: "Log out", go: () => this.homeserver.login.logOut() };
      default:
        return this.exit;
    }
  }

  private failed(error: unknown): void {
    this.stay = null;
    this.listener?.lost({
      code: "homeserver",
      title: "Trouble with your homeserver",
      detail: `${sentence(reasonOf(error))} Trying again.`,
      way: { label: "Try now", go: () => this.enter() },
    });
  }

  private loggedOut(): void {
    this.leave();
    this.listener?.lost({
      code: "logged-out",
      title: "Your login has ended",
      detail: "It expired, or you logged out. Log in again to come back to this world.",
      way: { label: "Log in again", go: () => this.homeserver.login.logInAgain() },
    });
  }
}
