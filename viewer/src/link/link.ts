/** The two channels to a host or standby: decoding, the order of messages, beats and silence. */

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
import { Stopwatch } from "./stopwatch";

const BEAT_MS = 250;
const SILENCE_MS = 4000;
const IDLE_BEAT_MS = 500;
const LATELY_MS = 2000;
/** Beyond this backlog a pose would be stale on arrival, so it is dropped. */
const MAX_BUFFERED_POSE_BYTES = 2048;

/** Why a link is over. The code is one of `bye`, or `unreachable` for a call that failed. */
export type Ending = Omit<Bye, "type">;

export type Channel = Pick<
  RTCDataChannel,
  "binaryType" | "readyState" | "bufferedAmount" | "onopen" | "onmessage" | "onclose"
> & { send(bytes: Uint8Array<ArrayBuffer>): void };

export type Delivered = Exclude<HostMessage, Bye>;

export interface LinkOwner {
  hello(): FollowerMessage;
  /** `welcome` comes first and once, and `place` before a view. May throw `ProtocolError`. */
  message(message: Delivered): void;
  /** Only frames of the epoch that `welcome` named. */
  frame(frame: PoseFrame): void;
  /** Called once. Nothing is delivered afterwards. */
  ended(ending: Ending): void;
}

/** The owner of an idle link, on which only signs of life pass. */
export interface IdleOwner {
  hearsHost(): boolean;
  ended(ending: Ending): void;
}

export class Link {
  private epoch: number | null = null;
  private placed = false;
  private opened = false;
  private ended = false;
  private sentMs = 0;
  private readonly silence: Stopwatch;

  constructor(
    private readonly control: Channel,
    private readonly poses: Channel,
    private owner: LinkOwner | IdleOwner,
    private readonly clock: () => number,
  ) {
    this.silence = new Stopwatch(clock);
    control.binaryType = poses.binaryType = "arraybuffer";
    control.onopen = () => this.onOpen();
    control.onmessage = ({ data }) => this.receive(data, (bytes) => this.onControl(bytes));
    poses.onmessage = ({ data }) => this.receive(data, (bytes) => this.onPoses(bytes));
    control.onclose = () => this.end({ code: "leaving", message: "", successor: null });
  }

  get isOpen(): boolean {
    return this.opened && !this.ended;
  }

  get heardLately(): boolean {
    return this.isOpen && this.silence.read() < LATELY_MS;
  }

  poll(): void {
    if (!this.isOpen) return;
    const { owner } = this;
    const quietMs = this.clock() - this.sentMs;
    if (this.silence.read() >= SILENCE_MS) this.close("silent", "nothing was heard for 4 s");
    else if ("hello" in owner) {
      if (quietMs >= BEAT_MS) this.send({ type: "beat" });
    } else if (quietMs >= IDLE_BEAT_MS) this.send({ type: "wait", hears: owner.hearsHost() });
  }

  /** Makes an open idle link the link to the host. */
  promote(owner: LinkOwner): void {
    this.owner = owner;
    this.send(owner.hello());
  }

  send(message: FollowerMessage): void {
    this.sendReliably(encodeMessage(message));
  }

  /** The last frame of a movement travels reliably. */
  sendFrame(frame: Omit<PoseFrame, "epoch">, isLast: boolean): void {
    if (this.epoch === null || this.ended) return;
    const bytes = encodeFrame({ ...frame, epoch: this.epoch });
    if (isLast) this.sendReliably(bytes);
    else if (
      this.poses.readyState === "open" &&
      this.poses.bufferedAmount < MAX_BUFFERED_POSE_BYTES
    ) {
      this.poses.send(bytes);
      this.sentMs = this.clock(); // it does for a beat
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

  private onOpen(): void {
    if (this.opened || this.ended) return;
    this.opened = true;
    this.silence.reset();
    if ("hello" in this.owner) this.send(this.owner.hello());
  }

  private receive(data: unknown, handle: (bytes: Uint8Array) => void): void {
    if (this.ended) return;
    this.onOpen();
    try {
      if (!(data instanceof ArrayBuffer)) throw new ProtocolError("a message is not binary");
      handle(new Uint8Array(data));
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.close(error instanceof VersionError ? "version" : "protocol", error.message);
    }
    this.silence.reset();
    // A hidden tab's timers are slowed down, but its messages are not.
    this.poll();
  }

  private onControl(bytes: Uint8Array): void {
    const message = decodeMessage(bytes);
    if (message.type === "bye") {
      this.end(message);
    } else if (message.type !== "beat" || this.epoch !== null) {
      if (!("hello" in this.owner)) throw new ProtocolError("a standby may only beat");
      this.checkOrder(message);
      this.owner.message(message);
    }
  }

  private checkOrder(message: Delivered): void {
    if ((message.type === "welcome") !== (this.epoch === null)) {
      throw new ProtocolError("welcome must come first, and once");
    }
    if (message.type === "view" && !this.placed) {
      throw new ProtocolError("place must come before a view");
    }
    if (message.type === "welcome") this.epoch = message.epoch;
    if (message.type === "place") this.placed = true;
  }

  private onPoses(bytes: Uint8Array): void {
    const frame = decodeFrame(bytes);
    if (frame.epoch === this.epoch && "hello" in this.owner) this.owner.frame(frame);
  }

  private sendReliably(bytes: Uint8Array<ArrayBuffer>): void {
    if (this.ended || this.control.readyState !== "open") return;
    this.control.send(bytes);
    this.sentMs = this.clock();
  }
}
