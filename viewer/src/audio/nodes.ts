/** Small parts of the audio graph. */

const LIMITER_RATIO = 20;
/** 21 ms. */
const METER_SAMPLES = 1024;

/** Leaves what is under the threshold as it is. Gives the last node. */
export function limited(input: AudioNode, thresholdDb: number): AudioNode {
  const { context } = input;
  const compressor = new DynamicsCompressorNode(context, {
    threshold: thresholdDb,
    ratio: LIMITER_RATIO,
    knee: 0,
    attack: 0.002,
    release: 0.1,
  });
  // The specification has the node raise everything by 0.6 of what it takes from full scale.
  const makeupDb = -0.6 * thresholdDb * (1 - 1 / LIMITER_RATIO);
  return input.connect(compressor).connect(new GainNode(context, { gain: 10 ** (-makeupDb / 20) }));
}

export class Meter {
  readonly input: AnalyserNode;
  private readonly samples = new Float32Array(METER_SAMPLES);

  constructor(context: BaseAudioContext) {
    this.input = new AnalyserNode(context, { fftSize: METER_SAMPLES });
  }

  /** The root mean square of the latest samples, with 1 as full scale. */
  get level(): number {
    if (this.input.context.state !== "running") return 0;
    this.input.getFloatTimeDomainData(this.samples);
    return Math.sqrt(this.samples.reduce((sum, sample) => sum + sample ** 2, 0) / METER_SAMPLES);
  }
}
