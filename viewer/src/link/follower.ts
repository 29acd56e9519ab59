/** Keeps one visit linked to whoever hosts: search, call, follow, and search again. */

import { reasonOf } from "../errors";
import type { Identity, MatrixConnection, Signal } from "../matrix/connection";
import type { Room } from "../matrix/room";
import type { Json } from "../wire/json";
import { type Peer, PROTOCOL_VERSION } from "../wire/messages";
import { CALL_LIFETIME_MS, Call } from "./call";
import { type Ending, Link, type LinkOwner } from "./link";
import { HostSearch } from "./search";

/** A search with no answer by now is reported as such, and goes on. */
const NO_HOST_MS = 3000;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 8000;
/** After a link that lasted this long, the search starts at once. */
const STEADY_LINK_MS = 10_000;
/** Endings that are part of a world's life, and need no explaining. */
const ROUTINE = new Set(["leaving", "moved", "not_hosting", "silent"]);

export type Standing =
  | { phase: "searching" | "no-host" }
  | { phase: "calling" | "inside"; host: Peer }
  | { phase: "trouble"; code: string; message: string };

type Stage =
  | { name: "waiting"; untilMs: number }
  | { name: "searching"; search: HostSearch }
  | { name: "linked"; host: Peer; call: Call; link: Link; sinceMs: number; complete: boolean }
  | { name: "left" };

export class Follower {
  /** From the first probe to the complete view, for the latest entry. */
  entryMs: number | null = null;
  private stage: Stage = { name: "waiting", untilMs: 0 };
  private trouble: Ending | null = null;
  private retryMs = FIRST_RETRY_MS;
  private beganMs = 0;
  private iceServers: RTCIceServer[] | null = null;

  constructor(
    private readonly matrix: MatrixConnection,
    private readonly me: Identity,
    private readonly room: Room,
    private readonly world: LinkOwner,
    private readonly clock: () => number,
  ) {}

  get link(): Link | null {
    return this.stage.name === "linked" ? this.stage.link : null;
  }

  get standing(): Standing {
    const { stage, trouble } = this;
    if (stage.name === "linked" && stage.complete) return { phase: "inside", host: stage.host };
    if (stage.name === "searching" && this.clock() - stage.search.startedMs > NO_HOST_MS) {
      if (!stage.search.heardOtherVersion) return { phase: "no-host" };
      return { phase: "trouble", code: "version", message: "" };
    }
    // Stays up while trying again, or it would flicker with every attempt.
    if (trouble) return { phase: "trouble", code: trouble.code, message: trouble.message };
    return stage.name === "linked"
      ? { phase: "calling", host: stage.host }
      : { phase: "searching" };
  }

  poll(): void {
    const nowMs = this.clock();
    if (this.stage.name === "waiting" && nowMs >= this.stage.untilMs) this.beginSearch(nowMs);
    const { stage } = this;
    if (stage.name === "searching") {
      const host = stage.search.choice(nowMs);
      if (host && this.iceServers) this.call(host, this.iceServers);
      else for (const userId of stage.search.probesDue(nowMs)) this.probe(userId);
    } else if (stage.name === "linked") {
      if (!stage.complete && nowMs - stage.sinceMs > CALL_LIFETIME_MS) {
        this.trouble = { code: "unreachable", message: "the call timed out", successor: null };
        stage.link.close("silent", "no complete view arrived");
      } else if (!this.room.isJoined(stage.host.userId)) {
        stage.link.close("leaving", "the host is no longer in the room");
      } else stage.link.poll();
    }
  }

  hear(signal: Signal): void {
    const { conf_id: roomId, dest_session_id: visit } = signal.content;
    if (roomId !== this.me.roomId || visit !== this.me.visit) return;
    if (this.stage.name === "searching") this.stage.search.hear(signal);
    if (this.stage.name === "linked") this.stage.call.hear(signal);
    this.poll();
  }

  /** For good. */
  leave(): void {
    this.link?.close("leaving", "");
    this.stage = { name: "left" };
  }

  private beginSearch(nowMs: number): void {
    this.beganMs = nowMs;
    this.stage = { name: "searching", search: new HostSearch(this.room, this.me.userId, nowMs) };
    this.refreshIceServers();
  }

  /** TURN passwords expire. Without any servers, a direct path may still work. */
  private async refreshIceServers(): Promise<void> {
    this.iceServers = await this.matrix.iceServers().catch(() => this.iceServers ?? []);
    this.poll();
  }

  private probe(userId: string): void {
    // A probe that fails is as good as lost, and is repeated.
    this.signal(userId, "*", "dev.worldroom.probe", {}).catch(() => {});
  }

  private call(host: Peer, iceServers: RTCIceServer[]): void {
    const address = { dest_session_id: host.visit, party_id: this.me.deviceId };
    try {
      const call = new Call(host, iceServers, {
        signal: (type, content) =>
          this.signal(host.userId, host.deviceId, type, { ...content, ...address }),
        failed: (code, message) => link.end({ code, message, successor: null }),
      });
      const link: Link = new Link(call.control, call.poses, this.linkOwner(), this.clock);
      this.stage = { name: "linked", host, call, link, sinceMs: this.clock(), complete: false };
    } catch (error) {
      // WebRTC is switched off, or the homeserver named a malformed TURN server.
      this.onEnded({ code: "unreachable", message: reasonOf(error), successor: null });
    }
  }

  private linkOwner(): LinkOwner {
    return {
      hello: () => this.world.hello(),
      frame: (frame) => this.world.frame(frame),
      ended: (ending) => this.onEnded(ending),
      message: (message) => {
        this.world.message(message);
        if (message.type !== "view" || !message.complete || this.stage.name !== "linked") return;
        this.stage.complete = true;
        this.trouble = null;
        this.entryMs = this.clock() - this.beganMs;
      },
    };
  }

  private onEnded(ending: Ending): void {
    const { stage } = this;
    const nowMs = this.clock();
    const wasInside = stage.name === "linked" && stage.complete;
    if (stage.name === "linked") stage.call.close();
    if (wasInside && nowMs - stage.sinceMs > STEADY_LINK_MS) this.retryMs = FIRST_RETRY_MS;
    if (!ROUTINE.has(ending.code)) this.trouble = ending;
    this.world.ended(ending);

    const { successor } = ending;
    if (successor && this.room.isJoined(successor.userId) && this.retryMs < LAST_RETRY_MS) {
      this.beganMs = nowMs;
      this.call(successor, this.iceServers ?? []);
    } else {
      this.stage = { name: "waiting", untilMs: nowMs + this.retryMs - FIRST_RETRY_MS };
    }
    this.retryMs = Math.min(this.retryMs * 2, LAST_RETRY_MS);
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
