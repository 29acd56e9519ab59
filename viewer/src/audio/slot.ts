/** Plays one of the four slots: limiter, gain, and then either the panner or both ears. */

import type { Vector3 } from "three";
import { limited, Meter } from "./nodes";

/** A tone at this peak is as loud as Python lets a voice be. */
const VOICE_CEILING_DB = -9;
/** Time constants: one hides the steps between ticks, and one only avoids a click. */
const GLIDE_S = 0.03;
const SWITCH_S = 0.003;
/** A packet's source is known this long before its sound gets here. */
const SOURCE_LEAD_S = 0.025;
const AUDIBLE_LEVEL = 0.001;

export interface Placing {
  visit: string;
  gain: number;
  /** Null on stage. */
  head: Vector3 | null;
}

class Feed {
  /** Chromium gives Web Audio nothing of a remote track unless an element plays it too. */
  private readonly element = Object.assign(new Audio(), { muted: true });
  private track: MediaStreamTrack | null = null;
  private source: MediaStreamAudioSourceNode | null = null;
  private connected = false;

  constructor(private readonly context: AudioContext) {}

  play(track: MediaStreamTrack | null): void {
    if (track === this.track) return;
    this.source?.disconnect();
    const stream = track && new MediaStream([track]);
    this.source = stream && this.context.createMediaStreamSource(stream);
    [this.track, this.connected] = [track, false];
    this.element.srcObject = stream;
    // It is refused only when the next track has already taken its place.
    if (stream) this.element.play().catch(() => {});
  }

  connect(input: AudioNode): void {
    if (!this.connected) this.source?.connect(input);
    this.connected = true;
  }
}

export class Slot {
  readonly meter: Meter;
  placing: Placing | null = null;
  private readonly input: GainNode;
  private readonly panned: GainNode;
  private readonly unpanned: GainNode;
  private readonly panner: PannerNode;
  private readonly feeds: Feed[] = [];
  private shutUntilS = 0;

  constructor(
    private readonly context: AudioContext,
    output: AudioNode,
  ) {
    const mono = { channelCount: 1, channelCountMode: "explicit" } as const;
    this.input = new GainNode(context, mono);
    this.panned = new GainNode(context, { ...mono, gain: 0 });
    this.unpanned = new GainNode(context, { ...mono, gain: 0 });
    this.panner = new PannerNode(context, { panningModel: "HRTF", rolloffFactor: 0 });
    this.meter = new Meter(context);
    const voice = limited(this.input, VOICE_CEILING_DB);
    voice.connect(this.meter.input);
    voice.connect(this.panned).connect(this.panner).connect(output);
    voice.connect(this.unpanned).connect(output);
  }

  play(tracks: (MediaStreamTrack | null)[]): void {
    while (this.feeds.length < tracks.length) this.feeds.push(new Feed(this.context));
    for (const [index, feed] of this.feeds.entries()) feed.play(tracks[index] ?? null);
  }

  place(placing: Placing | null): void {
    const last = this.placing;
    this.placing = placing;
    // A slot that nobody has had yet costs no convolution.
    if (placing) for (const feed of this.feeds) feed.connect(this.input);
    const { gain = 0, head = null } = placing ?? {};
    if (head && !last?.head?.equals(head)) this.panner.setPosition(head.x, head.y, head.z);
    const switched = placing?.visit !== last?.visit;
    if (!switched && gain === (last?.gain ?? 0) && !head === !last?.head) return;
    const { currentTime } = this.context;
    // The last of the old voice must not come from the new one's place.
    if (switched && last && this.meter.level > AUDIBLE_LEVEL) {
      this.fade(0, 0, currentTime, SWITCH_S);
      this.shutUntilS = currentTime + SOURCE_LEAD_S;
    }
    const quickly = switched || currentTime < this.shutUntilS;
    const fromS = Math.max(currentTime, this.shutUntilS);
    this.fade(head ? gain : 0, head ? 0 : gain, fromS, quickly ? SWITCH_S : GLIDE_S);
  }

  private fade(panned: number, unpanned: number, fromS: number, timeConstantS: number): void {
    this.panned.gain.setTargetAtTime(panned, fromS, timeConstantS);
    this.unpanned.gain.setTargetAtTime(unpanned, fromS, timeConstantS);
  }
}
