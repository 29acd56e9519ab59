/** Matrix through the process that served this page, which lends its login for a world's room. */

import { isObject, type Json } from "../wire/json";
import type {
  Destination,
  Download,
  Loss,
  MatrixConnection,
  MatrixListener,
  StateEvent,
} from "./connection";
import { mxcParts, readBody } from "./downloads";

const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 5000;
const REQUEST_TIMEOUT_MS = 60_000;
/** Joining a room on another server, fetching its scene and finding its host can each be slow. */
const TRAVEL_TIMEOUT_MS = 240_000;
/** Further requests fail at once. */
const MAX_REQUESTS = 256;
const NOT_CONNECTED = "worldroom is not connected to this page";

/** The serving process wrote this page too, so only what it relays from others is checked. */
type Incoming =
  | {
      type: "ready";
      user_id: string;
      device_id: string;
      room_id: string;
      world: string | null;
      visit: string;
      state: StateEvent[];
      ignored: string[];
      relay_only: boolean;
    }
  | { type: "state"; events: StateEvent[] }
  | { type: "chat"; sender: string; text: string }
  | { type: "ignored"; user_ids: string[] }
  | { type: "signal"; sender: string; event_type: string; content: unknown }
  | { type: "progress"; url: string; done: number; total: number | null }
  | { type: "homeserver"; problem: string | null }
  | { type: "result"; id: number; value?: unknown; error?: string | null };

/** The token in a page's address, or null if there is none that a WebSocket could carry. */
export function tokenIn(fragment: string): string | null {
  return /^#([\w.~-]+)$/.exec(fragment)?.[1] ?? null;
}

export class ServedConnection implements MatrixConnection {
  readonly kind: MatrixConnection["kind"] = "served";
  private socket: WebSocket | null = null;
  private retryMs = FIRST_RETRY_MS;
  private nextId = 1;
  private readonly requests = new Map<number, (error: string | null, value?: unknown) => void>();
  private readonly downloads = new Map<Download, string>();
  /** As the serving process names it. Null is the one that it was started for. */
  private world = new URLSearchParams(location.search).get("world");
  private visit = "";
  private listener: MatrixListener | null = null;

  /** `folder` is where the routes are, relative to the page. */
  constructor(
    private readonly token: string,
    private readonly folder = "",
  ) {}

  start(listener: MatrixListener): void {
    this.listener = listener;
    const url = new URL(`${this.folder}socket`, location.href);
    url.search = new URLSearchParams(this.socketQuery()).toString();
    url.protocol = url.protocol.replace("http", "ws");
    const socket = new WebSocket(url, ["worldroom", this.token]);
    socket.onopen = () => {
      this.socket = socket;
    };
    socket.onmessage = (event) => this.receive(JSON.parse(event.data), listener);
    socket.onclose = async () => {
      const wasOpen = this.socket === socket;
      this.hangUp();
      listener.lost(await this.whyClosed(wasOpen));
      setTimeout(() => this.start(listener), this.retryMs);
      this.retryMs = Math.min(this.retryMs * 2, LAST_RETRY_MS);
    };
  }

  async signal(userId: string, deviceId: string, type: string, content: Json): Promise<void> {
    await this.request("signal", {
      user_id: userId,
      device_id: deviceId,
      event_type: type,
      content,
    });
  }

  async say(text: string): Promise<void> {
    await this.request("say", { text });
  }

  async setIgnored(userId: string, ignored: boolean): Promise<void> {
    await this.request("set_ignored", { user_id: userId, ignored });
  }

  async iceServers(): Promise<RTCIceServer[]> {
    return (await this.request("ice_servers", {})) as RTCIceServer[];
  }

  async lookUp(room: string): Promise<Destination> {
    const found = (await this.request("look_up", { room })) as Destination & { room_id: string };
    return { roomId: found.room_id, name: found.name, reference: found.reference };
  }

  async travel(room: string): Promise<void> {
    const world = (await this.request("travel", { room }, TRAVEL_TIMEOUT_MS)) as string | null;
    this.moveTo(world);
    this.hangUp();
    if (this.listener) this.start(this.listener);
  }

  /** The serving process reads the sizes from the file. */
  async postPhoto(jpeg: Blob): Promise<void> {
    await this.post("photo", {}, jpeg);
  }

  upload(file: Blob, name: string): Promise<string> {
    return this.post("upload", { name }, file);
  }

  async expel(userId: string, how: "kick" | "ban", reason: string): Promise<void> {
    await this.request("expel", { user_id: userId, how, reason });
  }

  async writeState(type: string, key: string, content: Json): Promise<void> {
    await this.request("write_state", { event_type: type, state_key: key, content });
  }

  async download(url: string, options: Download): Promise<ArrayBuffer> {
    const path = mxcParts(url).join("/");
    this.downloads.set(options, url);
    try {
      const response = await fetch(`${this.folder}media/${path}`, {
        headers: { Authorization: `Bearer ${this.token}` },
        signal: options.abort,
        cache: "no-store",
      });
      if (!response.ok) throw new Error((await response.text()).trim());
      return await readBody(response, options);
    } finally {
      this.downloads.delete(options);
    }
  }

  protected socketQuery(): Record<string, string> {
    return this.world === null ? {} : { world: this.world };
  }

  /** A browser does not say why a WebSocket failed to open. */
  protected async whyClosed(wasOpen: boolean): Promise<Loss> {
    return !wasOpen && (await pageIsServed()) ? "refused" : "unreachable";
  }

  private async post(path: string, query: Record<string, string>, body: Blob): Promise<string> {
    const response = await fetch(
      `${this.folder}${path}?${new URLSearchParams({ ...query, visit: this.visit })}`,
      {
        method: "POST",
        headers: { Authorization: `Bearer ${this.token}` },
        body,
      },
    ).catch(() => {
      throw new Error(NOT_CONNECTED);
    });
    const answer = (await response.text()).trim();
    if (!response.ok) throw new Error(answer);
    return answer;
  }

  /** The address keeps the world, so that each tab reloads into its own. */
  private moveTo(world: string | null): void {
    this.world = world;
    const address = new URL(location.href);
    if (world === null) address.searchParams.delete("world");
    else address.searchParams.set("world", world);
    history.replaceState(null, "", address);
    this.listener?.travelled?.();
  }

  private hangUp(): void {
    const { socket } = this;
    this.socket = null;
    if (socket) socket.onclose = socket.onmessage = null;
    socket?.close();
    for (const settle of this.requests.values()) settle(NOT_CONNECTED);
  }

  private receive(message: Incoming, listener: MatrixListener): void {
    switch (message.type) {
      case "ready": {
        this.retryMs = FIRST_RETRY_MS;
        const { user_id: userId, device_id: deviceId, room_id: roomId, visit } = message;
        this.visit = visit;
        if (message.world !== this.world) this.moveTo(message.world);
        listener.relayOnly(message.relay_only);
        listener.ready({ userId, deviceId, roomId, visit }, message.state);
        listener.ignored(message.ignored);
        break;
      }
      case "state":
        listener.state(message.events);
        break;
      case "chat":
        listener.chat(message.sender, message.text);
        break;
      case "ignored":
        listener.ignored(message.user_ids);
        break;
      case "signal": {
        const { sender, event_type: type, content } = message;
        if (isObject(content)) listener.signal({ sender, type, content });
        break;
      }
      case "progress":
        for (const [download, url] of this.downloads) {
          if (url === message.url) download.progress?.(message.done, message.total);
        }
        break;
      case "homeserver":
        listener.homeserver(message.problem);
        break;
      case "result":
        this.requests.get(message.id)?.(message.error ?? null, message.value);
        break;
    }
  }

  private request(type: string, keys: Json, timeoutMs = REQUEST_TIMEOUT_MS): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (!this.socket) throw new Error(NOT_CONNECTED);
      if (this.requests.size >= MAX_REQUESTS) throw new Error("the homeserver is not keeping up");
      const id = this.nextId++;
      const timer = setTimeout(() => settle("the homeserver did not answer"), timeoutMs);
      const settle = (error: string | null, value?: unknown) => {
        clearTimeout(timer);
        this.requests.delete(id);
        if (error === null) resolve(value);
        else reject(new Error(error));
      };
      this.requests.set(id, settle);
      this.socket.send(JSON.stringify({ type, id, ...keys }));
    });
  }
}

function pageIsServed(): Promise<boolean> {
  return fetch(".", { cache: "no-store", signal: AbortSignal.timeout(LAST_RETRY_MS) }).then(
    (response) => response.ok,
    () => false,
  );
}
