"""All the sounds of one frame, as one head hears them."""

import heapq
import math
from collections.abc import Hashable, Iterable

import numpy as np

from worldroom.audio.frames import Samples, Sound, ramped, rms
from worldroom.audio.panning import AHEAD, Panner
from worldroom.replication.voice.packets import FRAME_SAMPLES
from worldroom.worlds import space
from worldroom.worlds.space import Placement, Vec3

MAX_SOUNDS = 32
"""Past this, those with the least gain are left out."""
_RECOVERY = 1.06
"""Of a limiter's gain in one frame: 25 dB a second."""
_ATTACK_SAMPLES = 48
_SAME_PLACE_M = 0.05


class Limiter:
    """Turns down what is over its ceilings, and leaves all else exactly as it is."""

    def __init__(self, max_peak: float, max_rms: float = math.inf) -> None:
        self._max_peak, self._max_rms = max_peak, max_rms
        self._gain = 1.0

    def limit(self, samples: Samples) -> Samples:
        over = max(float(np.abs(samples).max()) / self._max_peak, rms(samples) / self._max_rms, 1)
        before, self._gain = self._gain, min(1 / over, self._gain * _RECOVERY)
        if before == self._gain == 1:
            return samples
        turn = _ATTACK_SAMPLES if self._gain < before else len(samples)
        limited = samples * np.float32(self._gain)
        limited[:turn] = ramped(samples[:turn], before, self._gain)
        return np.clip(limited, -self._max_peak, self._max_peak, out=limited)


class Mixer:
    def __init__(self, panner: Panner) -> None:
        self._panner = panner
        self._gains: dict[Hashable, float] = {}
        self._limiter = Limiter(1.0)

    def mix(self, sounds: Iterable[Sound], head: Placement) -> Samples:
        """(960, 2), within ±1. An upright head faces -Z."""
        before, self._gains = self._gains, {}
        unpanned = np.zeros((FRAME_SAMPLES, 2), np.float32)
        directed: dict[Hashable, tuple[Samples, Vec3]] = {}
        for sound in heapq.nlargest(MAX_SOUNDS, sounds, key=lambda sound: sound.gain):
            samples = ramped(sound.samples, before.get(sound.key, sound.gain), sound.gain)
            if not math.isfinite(rms(samples)):
                continue
            self._gains[sound.key] = sound.gain
            if sound.position is None:
                unpanned += samples.reshape(FRAME_SAMPLES, -1)
            else:
                directed[sound.key] = samples, _direction(head, sound.position)
        return self._limiter.limit(unpanned + self._panner.render(directed))

    def close(self) -> None:
        self._panner.close()


def _direction(head: Placement, position: Vec3) -> Vec3:
    offset = space.rotated(space.subtract(position, head[0]), space.inverse(head[1]))
    distance = math.hypot(*offset)
    return space.scaled(offset, 1 / distance) if distance > _SAME_PLACE_M else AHEAD
