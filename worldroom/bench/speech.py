"""What the crowd's speakers say."""

import functools
import math

import numpy as np

from worldroom.audio.frames import level_of
from worldroom.audio.opus import Encoder
from worldroom.replication.voice.packets import FRAME_SAMPLES, SAMPLES_PER_S

_FRAMES = 200


def hum(speaker: int) -> np.ndarray:
    """Four seconds with a pitch of their own, swelling like syllables, and with no pause."""
    seconds = np.arange(_FRAMES * FRAME_SAMPLES) / SAMPLES_PER_S
    pitch = math.tau * (110 + 13 * speaker) * seconds + 5 * np.sin(math.tau * seconds / 4)
    wave = sum(np.sin(harmonic * pitch) / harmonic for harmonic in range(1, 20))
    return np.asarray(0.06 * wave * (1.5 + np.sin(4 * math.tau * seconds)), np.float32)


@functools.cache
def speech(speaker: int) -> list[tuple[bytes, int]]:
    """Opus frames with their levels, encoded beforehand as a Python peer would."""
    encoder = Encoder()
    frames = hum(speaker).reshape(_FRAMES, FRAME_SAMPLES)
    return [(encoder.encode(frame), level_of(frame)) for frame in frames]
