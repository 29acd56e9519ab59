/** The homeserver's TURN servers, as the client renews them. */

import { WidgetApiFromWidgetAction, WidgetApiToWidgetAction } from "matrix-widget-api";
import type { Client } from "./client";

/** Element never answers if its homeserver has none. */
const WAIT_MS = 500;

export class TurnServers {
  private servers: RTCIceServer[] = [];
  private first: Promise<void> | null = null;

  constructor(private readonly client: Client) {}

  /** Never fails: a direct link may still work. */
  async get(): Promise<RTCIceServer[]> {
    this.first ??= new Promise((resolve) => {
      this.client.on(WidgetApiToWidgetAction.UpdateTurnServers, ({ uris, username, password }) => {
        const urls = Array.isArray(uris) ? uris.map(String) : [];
        const secrets = { username: String(username), credential: String(password) };
        this.servers = urls.length > 0 ? [{ urls, ...secrets }] : [];
        resolve();
      });
      const { transport } = this.client.api;
      transport.send(WidgetApiFromWidgetAction.WatchTurnServers, {}).catch(() => resolve());
      setTimeout(resolve, WAIT_MS);
    });
    await this.first;
    return this.servers;
  }
}
