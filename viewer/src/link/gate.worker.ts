/** Drops silent frames before they are numbered, so that the host sees no loss in them. */

import { Gate } from "./gate";

type Frame = RTCEncodedAudioFrame;
type Transformer = ReadableWritablePair<Frame, Frame>;

addEventListener("rtctransform", (event) => {
  const { readable, writable } = (event as Event & { transformer: Transformer }).transformer;
  const gate = new Gate();
  const filter = new TransformStream<Frame, Frame>({
    transform(frame, onward) {
      const { audioLevel } = frame.getMetadata() as { audioLevel?: number };
      if (gate.passes(audioLevel)) onward.enqueue(frame);
    },
  });
  // The pipe breaks when the call ends.
  readable
    .pipeThrough(filter)
    .pipeTo(writable)
    .catch(() => {});
});
