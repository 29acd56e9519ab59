"""Records what a page sends to its speakers. It must be opened with `script=TAP`."""

import asyncio
import base64
import time

import numpy as np
from browser.tab import PATIENCE_S

from signals import RATE, level_db

TAP = """
window.tap = {
  blocks: [],
  take: () => tap.blocks.splice(0).map((block) => btoa(String.fromCharCode(...block))),
};
const connect = AudioNode.prototype.connect;
AudioNode.prototype.connect = function (target, ...rest) {
  if (target instanceof AudioDestinationNode) {
    tap.context = this.context;
    const [track] = this.connect(this.context.createMediaStreamDestination()).stream.getTracks();
    const write = (sound) => {
      const block = new Uint8Array(8 * sound.numberOfFrames);
      sound.copyTo(block, { planeIndex: 0, format: "f32" });
      sound.close();
      if (tap.blocks.push(block) > 1000) tap.blocks.shift();
    };
    tap.reader = new MediaStreamTrackProcessor({ track, maxBufferSize: 1000 });
    tap.reader.readable.pipeTo(new WritableStream({ write }));
  }
  return connect.call(this, target, ...rest);
};
"""


async def played(tab):
    """Since the last call, and at most 10 s: float32, (n, 2)."""
    blocks = await tab.page.evaluate("tap.take()")
    return np.frombuffer(b"".join(map(base64.b64decode, blocks)), np.float32).reshape(-1, 2)


async def hear_until(tab, condition, seconds=0.3):
    """Returns the first stretch from now on that meets the condition."""
    deadline = time.monotonic() + PATIENCE_S
    heard, count = (await played(tab))[:0], round(seconds * RATE)
    while len(heard) < count or not condition(heard):
        if time.monotonic() > deadline:
            levels = [round(level_db(ear), 1) for ear in heard.T]
            raise AssertionError(f"never heard: {levels} dB, {(await tab.snapshot())['voice']}")
        await asyncio.sleep(0.05)
        heard = np.concatenate([heard, await played(tab)])[-count:]
    return heard
