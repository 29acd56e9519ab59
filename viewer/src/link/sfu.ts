/** A call to the host's SFU: one connection for the slots, and one for our voice. */

import type { OfSfu } from "../wire/voice";
import { SlotWatch } from "./slot-watch";
import { type Measures, measure, muffle, preferOpus } from "./streams";

export class SfuCall {
  /** The host's word that it needs no copy of our voice. It must then be told its level. */
  only = false;
  private readonly down: RTCPeerConnection;
  private readonly up: RTCPeerConnection;
  private readonly sender: RTCRtpSender;
  /** By slot. */
  private readonly ssrcs: number[];
  private readonly slots = new SlotWatch();
  private knowsLevel = false;
  private closed = false;

  /** No candidate of ours is sent: the SFU learns an address from the checks that reach it. */
  constructor(
    readonly id: number,
    offer: string,
    ice: RTCConfiguration,
    private readonly tell: (message: OfSfu) => void,
  ) {
    this.ssrcs = [...offer.matchAll(/^a=ssrc:(\d+) cname/gm)].map((found) => Number(found[1]));
    this.down = this.connect(ice);
    this.up = this.connect(ice);
    const transceiver = this.up.addTransceiver("audio", { direction: "sendonly" });
    preferOpus(transceiver);
    this.sender = transceiver.sender;
    muffle(
      this.sender,
      () => this.fail(),
      (level) => this.noteLevel(level),
    );
    this.reply(offer).catch(() => this.fail());
  }

  /** A browser that cannot tell the level sends the copy all the same, and the host reads it. */
  get needsCopy(): boolean {
    return !(this.only && this.knowsLevel);
  }

  accept(sdp: string): void {
    this.up.setRemoteDescription({ type: "answer", sdp }).catch(() => this.fail());
  }

  track(slot: number): MediaStreamTrack | null {
    return this.closed ? null : (this.down.getTransceivers()[slot]?.receiver.track ?? null);
  }

  send(track: MediaStreamTrack | null): void {
    // It fails only once the call has ended.
    this.sender.replaceTrack(track).catch(() => {});
  }

  /** Null until both connections are made. */
  async measure(): Promise<Measures | null> {
    const both = [this.down, this.up];
    if (both.some(({ connectionState }) => connectionState !== "connected")) return null;
    const [down, up] = await Promise.all([measure(this.down), measure(this.up)]);
    return { ...down, sent: up.sent, lossUp: up.lossUp };
  }

  /** Hangs up if a slot is dead or flooded. `speaking` is by slot. */
  async watch(speaking: boolean[], nowMs: number): Promise<void> {
    const report = (await this.down.getStats()) as Map<string, Record<string, unknown>>;
    const inbound = [...report.values()].filter(({ type }) => type === "inbound-rtp");
    const packets = this.ssrcs.map((wanted) =>
      Number(inbound.find(({ ssrc }) => ssrc === wanted)?.packetsReceived ?? 0),
    );
    if (this.slots.hasFailed(packets, speaking, nowMs)) this.fail();
  }

  close(): void {
    this.closed = true;
    this.down.close();
    this.up.close();
  }

  private connect(ice: RTCConfiguration): RTCPeerConnection {
    const connection = new RTCPeerConnection({ ...ice, bundlePolicy: "max-bundle" });
    // The host is there to fall back on, so no time is given for a path to come back.
    connection.onconnectionstatechange = () => {
      if (["disconnected", "failed"].includes(connection.connectionState)) this.fail();
    };
    return connection;
  }

  private async reply(sdp: string): Promise<void> {
    await this.down.setRemoteDescription({ type: "offer", sdp });
    const [answer, offer] = await Promise.all([this.down.createAnswer(), this.up.createOffer()]);
    await Promise.all([this.down.setLocalDescription(answer), this.up.setLocalDescription(offer)]);
    if (this.closed) return;
    this.tell({
      type: "sfu_reply",
      call: this.id,
      answer: answer.sdp ?? "",
      offer: offer.sdp ?? "",
    });
  }

  private noteLevel(level: number): void {
    this.knowsLevel = true;
    if (this.only && !this.closed) this.tell({ type: "level", level });
  }

  private fail(): void {
    if (!this.closed) this.tell({ type: "sfu_hangup", call: this.id });
  }
}
