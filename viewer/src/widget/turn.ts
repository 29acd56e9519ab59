/** The homeserver's TURN servers, as the client renews them. */

import { WidgetApiFromWidgetAction, WidgetApiToWidgetAction } from "matrix-widget-api";
import { serversIn } from "../matrix/direct/turn";
import type { Client } from "./client";

/** A client need not answer if its homeserver has none. Element refuses at once. */
const WAIT_MS = 3000;

export class TurnServers {
  private servers: RTCIceServer[] = [];
  private first: Promise<void> | null = null;

  constructor(private readonly client: Client) {}

  /** Never fails: a direct link may still work. */
  async get(): Promise<RTCIceServer[]> {
    this.first ??= new Promise((resolve) => {
      this.client.on(WidgetApiToWidgetAction.UpdateTurnServers, (turn) => {
        this.servers = serversIn(turn);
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
