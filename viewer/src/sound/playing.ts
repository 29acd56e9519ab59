/** One sound as it plays: buffer, gain, and then either the panner or both ears. */

import type { Vector3 } from "three";
import type { Playback } from "./playback";

/** Time constants: one hides the steps between ticks, and one only avoids a click. */
const GLIDE_S = 0.03;
const FADE_S = 0.005;
/** A start is set this far ahead, since one in the past would play late. */
const LEAD_S = 0.05;

export class Playing {
  gain: number;
  private readonly source: AudioBufferSourceNode;
  private readonly volume: GainNode;
  private readonly panner: PannerNode | null = null;
  private readonly position: Vector3 | null;

  /** `aheadS` is the world's time less the context's. */
  constructor(
    private readonly output: AudioNode,
    clip: AudioBuffer,
    readonly playback: Playback,
    readonly aheadS: number,
    gain: number,
    position: Vector3 | null,
  ) {
    const { context } = output;
    const soonest = context.currentTime + LEAD_S;
    const placeS = soonest + aheadS - (playback.startS ?? 0);
    const mono = { channelCount: 1, channelCountMode: "explicit" } as const;
    this.gain = gain;
    this.position = position?.clone() ?? null;
    this.source = new AudioBufferSourceNode(context, { buffer: clip, loop: playback.loop });
    this.volume = new GainNode(context, { ...(position && mono), gain: placeS > 0 ? 0 : gain });
    this.volume.gain.setTargetAtTime(gain, soonest, FADE_S);
    if (position) {
      this.panner = new PannerNode(context, { panningModel: "HRTF", rolloffFactor: 0 });
      this.panner.setPosition(position.x, position.y, position.z);
      this.volume.connect(this.panner);
    }
    const last = this.panner ?? this.volume;
    this.source.connect(this.volume);
    last.connect(output);
    this.source.onended = () => last.disconnect();
    const offsetS = playback.loop ? placeS % clip.duration : placeS;
    this.source.start(soonest + Math.max(-placeS, 0), Math.max(offsetS, 0));
  }

  place(gain: number, position: Vector3 | null): void {
    if (position && this.position && !position.equals(this.position)) {
      this.position.copy(position);
      this.panner?.setPosition(position.x, position.y, position.z);
    }
    if (gain === this.gain) return;
    this.gain = gain;
    // After the fade-in, which would otherwise come later and undo this.
    this.volume.gain.setTargetAtTime(gain, this.output.context.currentTime + LEAD_S, GLIDE_S);
  }

  /** It fades out just as one that is started now fades in. */
  stop(): void {
    const soonest = this.output.context.currentTime + LEAD_S;
    this.volume.gain.setTargetAtTime(0, soonest, FADE_S);
    this.source.stop(soonest + 10 * FADE_S);
  }
}
