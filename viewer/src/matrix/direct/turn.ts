/** The homeserver's TURN servers. There is no other server to fall back on. */

import type { Json } from "../../wire/json";
import type { Homeserver } from "./homeserver";

const TIMEOUT_MS = 5000;
const ASK_AGAIN_MS = 60_000;

export function serversIn({ uris, username, password }: Json): RTCIceServer[] {
  const urls = Array.isArray(uris) ? uris.map(String) : [];
  const secrets = { username: String(username), credential: String(password) };
  return urls.length > 0 ? [{ urls, ...secrets }] : [];
}

export class TurnServers {
  private servers: RTCIceServer[] = [];
  private renewAtMs = 0;

  constructor(private readonly homeserver: Homeserver) {}

  /** With half their life or more left. Never fails: a direct link may still work. */
  async get(): Promise<RTCIceServer[]> {
    // By the wall clock, which runs on while a laptop sleeps.
    if (Date.now() < this.renewAtMs) return this.servers;
    const turn = await this.homeserver
      .request("GET", ["voip", "turnServer"], undefined, { timeoutMs: TIMEOUT_MS })
      .catch(() => null);
    if (turn) this.servers = serversIn(turn);
    this.renewAtMs = Date.now() + (Number(turn?.ttl) * 500 || ASK_AGAIN_MS);
    return this.servers;
  }
}
