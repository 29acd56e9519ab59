/** Tones to send, and the level of a tone in what arrives. */

const context = new AudioContext({ sampleRate: 48000 });
const heard = new Map();

export function tone(hz) {
  const oscillator = new OscillatorNode(context, { frequency: hz });
  const microphone = context.createMediaStreamDestination();
  oscillator.connect(new GainNode(context, { gain: 0.2 })).connect(microphone);
  oscillator.start();
  return microphone.stream;
}

export function play(userId, stream) {
  const [track] = stream.getAudioTracks();
  if (!track || heard.get(userId)?.track === track) return;
  // Chromium decodes a remote track only while an element plays it.
  const element = Object.assign(new Audio(), { srcObject: stream, muted: true, autoplay: true });
  const splitter = context.createChannelSplitter(2);
  const source = context.createMediaStreamSource(stream);
  const both = new GainNode(context, { channelCount: 2, channelCountMode: "explicit" });
  source.connect(both).connect(splitter);
  const ears = [0, 1].map((side) => {
    const ear = new AnalyserNode(context, { fftSize: 8192, smoothingTimeConstant: 0 });
    splitter.connect(ear, side);
    return ear;
  });
  heard.set(userId, { track, element, source, ears });
}

/** Left and right, in dB. A tone of amplitude 0.2 reads about -28. */
export function levels(userId, hz) {
  const ears = heard.get(userId)?.ears;
  if (!ears) return [-200, -200];
  return ears.map((ear) => {
    const bins = new Float32Array(ear.frequencyBinCount);
    ear.getFloatFrequencyData(bins);
    const at = Math.round((hz * ear.fftSize) / context.sampleRate);
    return Math.max(-200, ...bins.slice(at - 4, at + 5));
  });
}
