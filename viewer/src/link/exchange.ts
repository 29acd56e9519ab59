/** What a follower sends through Matrix: probes, and the signals of its calls. */

import type { Identity, MatrixConnection, Signal } from "../matrix/connection";
import type { Json } from "../wire/json";
import { type Peer, PROTOCOL_VERSION } from "../wire/messages";
import { Call, type CallOwner } from "./call";
import type { Channel } from "./link";
import type { Streams } from "./streams";

export interface Dialled {
  readonly control: Channel;
  readonly poses: Channel;
  readonly streams?: Streams;
  hear(signal: Signal): void;
  close(): void;
}

export interface Exchange {
  /** False until the first `refresh` has ended. A call before that would have no TURN server. */
  readonly ready: boolean;
  /** Fetches the TURN servers for later calls, since their passwords expire. */
  refresh(): void;
  /** The longer one has waited, the more of a fleet wakes. */
  probe(userId: string, waitedMs: number): void;
  /** Throws if WebRTC is switched off, or a TURN server is malformed, or needed and missing. */
  dial(peer: Peer, failed: CallOwner["failed"]): Dialled;
}

export class MatrixExchange implements Exchange {
  private iceServers: RTCIceServer[] | null = null;
  private refreshing = false;

  constructor(
    private readonly matrix: MatrixConnection,
    private readonly me: Identity,
    private readonly relayOnly: () => boolean,
  ) {}

  get ready(): boolean {
    return this.iceServers !== null;
  }

  async refresh(): Promise<void> {
    if (this.refreshing) return;
    this.refreshing = true;
    // Without any servers, a direct path may still work.
    this.iceServers = await this.matrix.iceServers().catch(() => this.iceServers ?? []);
    this.refreshing = false;
  }

  probe(userId: string, waitedMs: number): void {
    const content = { waited_ms: Math.round(waitedMs) };
    // A probe that fails is as good as lost, and is repeated.
    this.signal(userId, "*", "dev.worldroom.probe", content).catch(() => {});
  }

  dial(peer: Peer, failed: CallOwner["failed"]): Dialled {
    const address = { dest_session_id: peer.visit, party_id: this.me.deviceId };
    const iceServers = this.iceServers ?? [];
    const iceTransportPolicy = this.relayOnly() ? "relay" : "all";
    if (
      this.relayOnly() &&
      !iceServers.flatMap(({ urls }) => urls).some((url) => /^turn/i.test(url))
    ) {
      throw new Error("relay only is on, and the homeserver has no TURN server");
    }
    return new Call(
      peer,
      { iceServers, iceTransportPolicy },
      {
        signal: (type, content) =>
          this.signal(peer.userId, peer.deviceId, type, { ...content, ...address }),
        failed,
      },
    );
  }

  private signal(userId: string, deviceId: string, type: string, content: Json): Promise<void> {
    return this.matrix.signal(userId, deviceId, type, {
      ...content,
      conf_id: this.me.roomId,
      device_id: this.me.deviceId,
      sender_session_id: this.me.visit,
      "dev.worldroom.protocol": PROTOCOL_VERSION,
    });
  }
}
