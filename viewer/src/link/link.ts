/** The two channels to a host: decoding, the order of messages, beats and silence. */

import { ProtocolError } from "../wire/json";
import {
  type Bye,
  decodeMessage,
  encodeMessage,
  type FollowerMessage,
  type HostMessage,
  VersionError,
} from "../wire/messages";
import { decodeFrame, encodeFrame, type PoseFrame } from "../wire/poses";

const BEAT_MS = 250;
const SILENCE_MS = 4000;
/** A longer gap between two polls was the page's own stall, and says nothing about the host. */
const LONGEST_POLL_GAP_MS = 1000;
/** Beyond this backlog a pose would be stale on arrival, so it is dropped. */
const MAX_BUFFERED_POSE_BYTES = 2048;

/** Why a link is over. The code is one of `bye`, or `unreachable` for a call that failed. */
export type Ending = Omit<Bye, "type">;

export type Channel = Pick<
  RTCDataChannel,
  "binaryType" | "readyState" | "bufferedAmount" | "onopen" | "onmessage" | "onclose"
> & { send(bytes: Uint8Array<ArrayBuffer>): void };

export interface LinkOwner {
  hello(): FollowerMessage;
  /** `welcome` comes first. May throw `ProtocolError`, which ends the link. */
  message(message: Exclude<HostMessage, Bye>): void;
  /** Only frames of the epoch that `welcome` named. */
  frame(frame: PoseFrame): void;
  /** Called once. Nothing is delivered afterwards. */
  ended(ending: Ending): void;
}

export class Link {
  private epoch: number | null = null;
  private greeted = false;
  private ended = false;
  private sentMs = 0;
  private polledMs = 0;
  private silentMs = 0;

  constructor(
    private readonly control: Channel,
    private readonly poses: Channel,
    private readonly owner: LinkOwner,
    private readonly clock: () => number,
  ) {
    control.binaryType = poses.binaryType = "arraybuffer";
    control.onopen = () => this.greet();
    control.onmessage = ({ data }) => this.receive(data, (bytes) => this.onControl(bytes));
    poses.onmessage = ({ data }) => this.receive(data, (bytes) => this.onPoses(bytes));
    control.onclose = () => this.end({ code: "leaving", message: "", successor: null });
  }

  poll(): void {
    if (!this.greeted) return;
    const nowMs = this.clock();
    this.silentMs += Math.min(nowMs - this.polledMs, LONGEST_POLL_GAP_MS);
    this.polledMs = nowMs;
    if (this.silentMs >= SILENCE_MS) this.close("silent", "nothing was heard for 4 s");
    else if (nowMs - this.sentMs >= BEAT_MS) this.send({ type: "beat" });
  }

  send(message: FollowerMessage): void {
    this.sendReliably(encodeMessage(message));
  }

  /** The last frame of a movement travels reliably. */
  sendFrame(frame: Omit<PoseFrame, "epoch">, isLast: boolean): void {
    if (this.epoch === null || this.ended) return;
    const bytes = encodeFrame({ ...frame, epoch: this.epoch });
    if (isLast) this.sendReliably(bytes);
    else if (this.poses.readyState === "open") {
      if (this.poses.bufferedAmount < MAX_BUFFERED_POSE_BYTES) this.poses.send(bytes);
    }
  }

  /** Tells the host why. */
  close(code: string, message: string): void {
    this.send({ type: "bye", code, message });
    this.end({ code, message, successor: null });
  }

  /** Says nothing to the host. */
  end(ending: Ending): void {
    if (this.ended) return;
    this.ended = true;
    this.owner.ended(ending);
  }

  private greet(): void {
    if (this.greeted) return;
    this.greeted = true;
    this.polledMs = this.clock();
    this.send(this.owner.hello());
  }

  private receive(data: unknown, handle: (bytes: Uint8Array) => void): void {
    if (this.ended) return;
    this.greet();
    try {
      if (!(data instanceof ArrayBuffer)) throw new ProtocolError("a message is not binary");
      handle(new Uint8Array(data));
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.close(error instanceof VersionError ? "version" : "protocol", error.message);
    }
    this.silentMs = 0;
    this.polledMs = this.clock();
    // A hidden tab's timers are slowed down, but its messages are not.
    this.poll();
  }

  private onControl(bytes: Uint8Array): void {
    const message = decodeMessage(bytes);
    if (message.type === "bye") {
      this.end(message);
    } else if (message.type === "welcome") {
      this.epoch = message.epoch;
      this.owner.message(message);
    } else if (this.epoch !== null) {
      this.owner.message(message);
    } else if (message.type !== "beat") {
      throw new ProtocolError(`${message.type} came before welcome`);
    }
  }

  private onPoses(bytes: Uint8Array): void {
    const frame = decodeFrame(bytes);
    if (frame.epoch === this.epoch) this.owner.frame(frame);
  }

  private sendReliably(bytes: Uint8Array<ArrayBuffer>): void {
    if (this.ended || this.control.readyState !== "open") return;
    this.control.send(bytes);
    this.sentMs = this.clock();
  }
}
