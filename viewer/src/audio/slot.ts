/** Plays one of the host's four streams: limiter, gain, and then either the panner or both ears. */

import type { Vector3 } from "three";
import { limited, Meter } from "./nodes";

/** Above the peaks of speech at an ordinary level. */
const VOICE_CEILING_DB = -6;
/** Time constants: one hides the steps between ticks, and one only avoids a click. */
const GLIDE_S = 0.03;
const SWITCH_S = 0.003;

export interface Placing {
  visit: string;
  gain: number;
  /** Null on stage. */
  head: Vector3 | null;
}

export class Slot {
  readonly meter: Meter;
  placing: Placing | null = null;
  private readonly input: GainNode;
  private readonly panned: GainNode;
  private readonly unpanned: GainNode;
  private readonly panner: PannerNode;
  /** Chromium gives Web Audio nothing of a remote track unless an element plays it too. */
  private readonly element = Object.assign(new Audio(), { muted: true });
  private source: MediaStreamAudioSourceNode | null = null;
  private fed = false;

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

  play(track: MediaStreamTrack | null): void {
    this.source?.disconnect();
    const stream = track && new MediaStream([track]);
    this.source = stream && this.context.createMediaStreamSource(stream);
    this.fed = false;
    this.element.srcObject = stream;
    // It is refused only when the next track has already taken its place.
    if (stream) this.element.play().catch(() => {});
  }

  place(placing: Placing | null): void {
    const last = this.placing;
    this.placing = placing;
    // A slot that nobody has had yet costs no convolution.
    if (placing && this.source && !this.fed) {
      this.source.connect(this.input);
      this.fed = true;
    }
    const { gain = 0, head = null } = placing ?? {};
    if (head && !last?.head?.equals(head)) this.panner.setPosition(head.x, head.y, head.z);
    if (gain === (last?.gain ?? 0) && !head === !last?.head) return;
    const timeConstant = placing?.visit === last?.visit ? GLIDE_S : SWITCH_S;
    const { currentTime } = this.context;
    this.panned.gain.setTargetAtTime(head ? gain : 0, currentTime, timeConstant);
    this.unpanned.gain.setTargetAtTime(head ? 0 : gain, currentTime, timeConstant);
  }
}
