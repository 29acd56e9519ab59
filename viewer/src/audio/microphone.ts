/** The microphone: asked for only when someone first wants to speak, and muted after any trouble. */

import { reasonOf } from "../errors";

export interface MicrophoneOwner {
  /** The device was opened, or has been let go. */
  opened(track: MediaStreamTrack | null): void;
  /** What others are to hear. */
  send(track: MediaStreamTrack | null): void;
  /** In words that give the next step. Null once another try begins. */
  trouble(words: string | null): void;
}

const PROCESSING = {
  echoCancellation: true,
  noiseSuppression: true,
  autoGainControl: true,
  channelCount: 1,
};

const TROUBLES = {
  insecure:
    "Browsers offer a microphone only to secure pages. Open this one by https, or on localhost.",
  refused:
    "The microphone was refused. Allow it in this site's settings, beside the address, and unmute again.",
  forbidden:
    "The system keeps the microphone from this browser. Allow it in the privacy settings, and unmute again.",
  missing: "No microphone was found. Plug one in, and unmute again.",
  chosenMissing:
    "The microphone that you chose is missing. Plug it in and choose it, or unmute again to use the default one.",
  busy: "The microphone would not start. Close any other program that uses it, and unmute again.",
  ended:
    "The microphone was unplugged or taken away, so you are muted. Check it, and unmute again.",
};

export class Microphone {
  /** Open from the first unmute until `release`, so that push to talk clips nothing. */
  track: MediaStreamTrack | null = null;
  private unmuted = false;
  private pushed = false;
  /** Stands for the request whose answer is awaited. Any other answer is stale. */
  private request: object | null = null;

  /** `devices` is missing on an insecure page. A `deviceId` of "" is the system's choice. */
  constructor(
    private readonly devices: Pick<MediaDevices, "getUserMedia"> | undefined,
    private readonly owner: MicrophoneOwner,
    public deviceId = "",
  ) {}

  /** `opening` is while someone wants to speak, and the browser has yet to answer. */
  get state(): "muted" | "opening" | "live" {
    if (!this.unmuted && !this.pushed) return "muted";
    return this.track ? "live" : "opening";
  }

  /** With the key held, this keeps one unmuted after its release. */
  toggle(): void {
    this.unmuted = !this.unmuted;
    this.settle();
  }

  push(held: boolean): void {
    if (held === this.pushed) return;
    this.pushed = held;
    this.settle();
  }

  choose(deviceId: string): void {
    const inUse = this.track !== null || this.request !== null;
    this.deviceId = deviceId;
    // Some systems cannot have two open at once.
    this.close();
    if (inUse) this.open();
  }

  /** Mutes, and gives the device back. */
  release(): void {
    this.unmuted = this.pushed = false;
    this.close();
  }

  private settle(): void {
    const { state } = this;
    this.owner.send(state === "live" ? this.track : null);
    if (state === "opening" && !this.request) this.open();
  }

  private async open(): Promise<void> {
    if (!this.devices) return this.fail(TROUBLES.insecure);
    const request = {};
    this.request = request;
    this.owner.trouble(null);
    const chosen = this.deviceId ? { deviceId: { exact: this.deviceId } } : {};
    try {
      const stream = await this.devices.getUserMedia({ audio: { ...PROCESSING, ...chosen } });
      if (this.request === request) this.adopt(stream.getAudioTracks()[0]);
      else for (const track of stream.getTracks()) track.stop();
    } catch (error) {
      if (this.request === request) this.refusedWith(error);
    }
  }

  private adopt(track: MediaStreamTrack | undefined): void {
    if (track?.readyState === "live") {
      this.request = null;
      this.track = track;
      track.onended = () => this.fail(TROUBLES.ended);
      this.owner.opened(track);
      this.settle();
    } else this.fail(TROUBLES.ended);
  }

  private refusedWith(error: unknown): void {
    const trouble = troubleOf(error);
    const lostChoice = trouble === TROUBLES.missing && this.deviceId !== "";
    if (lostChoice) this.deviceId = "";
    this.fail(lostChoice ? TROUBLES.chosenMissing : trouble);
  }

  private fail(words: string): void {
    this.release();
    this.owner.trouble(words);
  }

  private close(): void {
    const { track } = this;
    this.request = this.track = null;
    if (!track) return;
    track.onended = null;
    track.stop();
    this.owner.send(null);
    this.owner.opened(null);
  }
}

function troubleOf(error: unknown): string {
  switch ((error as { name?: unknown } | null)?.name) {
    case "NotAllowedError":
    case "SecurityError":
      // Chromium tells the two apart only by its message.
      return /by system/i.test(reasonOf(error)) ? TROUBLES.forbidden : TROUBLES.refused;
    case "NotFoundError":
    case "OverconstrainedError":
      return TROUBLES.missing;
    case "NotReadableError":
    case "AbortError":
      return TROUBLES.busy;
    default:
      return `The microphone could not be opened (${reasonOf(error)}). Check it, and unmute again.`;
  }
}
