"""The unit of all sound here: 20 ms of float32 at 48 kHz."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from worldroom.replication.voice.packets import FRAME_SAMPLES, SAMPLES_PER_S
from worldroom.worlds.space import Vec3

Samples: TypeAlias = NDArray[np.float32]

FRAME_S = FRAME_SAMPLES / SAMPLES_PER_S
_QUIETEST_LEVEL = 127


@dataclass(frozen=True, slots=True)
class Sound:
    """One frame of one source in the mix."""

    key: Hashable
    """The same from frame to frame, so that changes of gain and direction are smooth."""
    samples: Samples
    """(960,), or with no position also (960, 2)."""
    position: Vec3 | None = None
    """In the world. It gives the direction only. With None, the sound is not panned."""
    gain: float = 1.0
    """Of amplitude, with distance already counted."""


def silence() -> Samples:
    return np.zeros(FRAME_SAMPLES, np.float32)


def rms(samples: Samples) -> float:
    return math.sqrt(float(np.vdot(samples, samples)) / samples.size)


def level_of(samples: Samples) -> int:
    """As in RFC 6464: dB below full scale."""
    return min(max(round(-20 * math.log10(rms(samples) + 1e-9)), 0), _QUIETEST_LEVEL)


def ramped(samples: Samples, start: float, end: float) -> Samples:
    """Times a gain that goes evenly from `start` to `end`."""
    if start == end:
        return samples * np.float32(end)
    gains = np.linspace(start, end, len(samples), dtype=np.float32)
    return samples * (gains if samples.ndim == 1 else gains[:, None])
