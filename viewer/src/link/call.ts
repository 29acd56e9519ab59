/** One call to a host: the offer, the answer and the candidates that open its channels and streams. */

import { reasonOf } from "../errors";
import { randomId } from "../ids";
import type { Signal } from "../matrix/connection";
import { isObject, type Json, objectOrEmpty } from "../wire/json";
import type { Peer } from "../wire/messages";
import { Streams } from "./streams";

export const CALL_LIFETIME_MS = 20_000;
/** Candidates come in bursts, and each message is a request to the homeserver. */
const CANDIDATE_BATCH_MS = 30;
/** In each direction. Further ones are dropped. */
const MAX_CANDIDATES = 64;
/** Closing discards what is unsent, so a last `bye` gets this long to leave. */
const LINGER_MS = 500;

export interface CallOwner {
  /** Sends a to-device message to the host. */
  signal(type: string, content: Json): Promise<void>;
  /** With a code as in `bye`, or `unreachable`. Not called after `close`. */
  failed(code: string, message: string): void;
}

export class Call {
  readonly control: RTCDataChannel;
  readonly poses: RTCDataChannel;
  readonly streams: Streams;
  private readonly connection: RTCPeerConnection;
  private readonly id = randomId();
  private readonly theirCandidates = new Set<string>();
  private ourCandidates: RTCIceCandidateInit[] = [];
  private answered: Promise<void> | null = null;
  private sequence = 0;
  private closed = false;

  constructor(
    private readonly host: Peer,
    ice: RTCConfiguration,
    private readonly owner: CallOwner,
  ) {
    const connection = new RTCPeerConnection({ ...ice, bundlePolicy: "max-bundle" });
    this.connection = connection;
    this.control = connection.createDataChannel("control", { negotiated: true, id: 0 });
    this.poses = connection.createDataChannel("poses", {
      negotiated: true,
      id: 1,
      ordered: false,
      maxRetransmits: 0,
    });
    this.streams = new Streams(connection, () => this.fail("a part of this page did not load"));
    connection.onicecandidate = ({ candidate }) => this.trickle(candidate);
    connection.onconnectionstatechange = () => {
      if (connection.connectionState === "failed") this.fail("no network path was found");
    };
    this.invite().catch((error) => this.fail(reasonOf(error)));
  }

  /** Takes signals in any order, any number of times, and ignores those of other calls. */
  hear({ sender, type, content }: Signal): void {
    if (this.closed || sender !== this.host.userId || content.call_id !== this.id) return;
    if (type === "m.call.answer") this.accept(objectOrEmpty(content.answer).sdp);
    if (type === "m.call.candidates") this.collect(content.candidates);
    if (type === "m.call.hangup") {
      const { "dev.worldroom.code": code, "dev.worldroom.message": message } = content;
      this.owner.failed(
        typeof code === "string" ? code : "leaving",
        typeof message === "string" ? message : "",
      );
    }
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    if (this.control.readyState === "connecting") {
      // The host gives up by itself if this is lost.
      this.send("m.call.hangup", { reason: "user_hangup" }).catch(() => {});
    }
    setTimeout(() => this.connection.close(), LINGER_MS);
  }

  /** Does not wait for candidates: a browser may have none, and connect all the same. */
  private async invite(): Promise<void> {
    const offer = await this.connection.createOffer();
    await this.connection.setLocalDescription(offer);
    if (this.closed) return;
    await this.send("m.call.invite", {
      offer: { type: "offer", sdp: offer.sdp },
      lifetime: CALL_LIFETIME_MS,
    });
  }

  /** The end of candidates is never sent: with only `.local` names, it makes the host give up. */
  private trickle(found: RTCIceCandidate | null): void {
    if (!found?.candidate) return;
    const { candidate, sdpMid, sdpMLineIndex } = found;
    if (this.ourCandidates.push({ candidate, sdpMid, sdpMLineIndex }) > 1) return;
    setTimeout(() => {
      const candidates = this.ourCandidates.slice(0, MAX_CANDIDATES);
      this.ourCandidates = [];
      // Without them, the host can still learn our address from our own checks.
      if (!this.closed) this.send("m.call.candidates", { candidates }).catch(() => {});
    }, CANDIDATE_BATCH_MS);
  }

  private accept(sdp: unknown): void {
    if (this.answered || typeof sdp !== "string") return;
    this.answered = this.connection
      .setRemoteDescription({ type: "answer", sdp })
      .catch(() => this.fail("its answer to the call is malformed"));
    for (const candidate of this.theirCandidates) this.add(candidate);
  }

  private collect(candidates: unknown): void {
    for (const item of Array.isArray(candidates) ? candidates : []) {
      const candidate = isObject(item) ? item.candidate : null;
      if (typeof candidate !== "string" || !candidate) continue;
      if (this.theirCandidates.has(candidate) || this.theirCandidates.size >= MAX_CANDIDATES) {
        continue;
      }
      this.theirCandidates.add(candidate);
      this.add(candidate);
    }
  }

  /** Does nothing before the answer. A bad candidate costs only itself. */
  private add(candidate: string): void {
    this.answered
      ?.then(() => this.connection.addIceCandidate({ candidate, sdpMLineIndex: 0 }))
      .catch(() => {});
  }

  private send(type: string, content: Json): Promise<void> {
    return this.owner.signal(type, {
      ...content,
      call_id: this.id,
      version: 1,
      seq: this.sequence++,
    });
  }

  private fail(message: string): void {
    if (!this.closed) this.owner.failed("unreachable", message);
  }
}
