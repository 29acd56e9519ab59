/** Drops silent frames before they are numbered, so that the host sees no loss in them. */

import { Gate, LevelReports } from "./gate";

type Frame = RTCEncodedAudioFrame;
type Transformer = ReadableWritablePair<Frame, Frame> & { options?: { listener?: number } };

addEventListener("rtctransform", (event) => {
  const { readable, writable, options } = (event as Event & { transformer: Transformer })
    .transformer;
  const gate = new Gate();
  const levels = new LevelReports();
  const filter = new TransformStream<Frame, Frame>({
    transform(frame, onward) {
      const { audioLevel } = frame.getMetadata() as { audioLevel?: number };
      if (gate.passes(audioLevel)) onward.enqueue(frame);
      const level = options?.listener ? levels.take(audioLevel ?? 0, performance.now()) : null;
      if (level !== null) postMessage({ listener: options?.listener, level });
    },
  });
  // The pipe breaks when the call ends.
  readable
    .pipeThrough(filter)
    .pipeTo(writable)
    .catch(() => {});
});
