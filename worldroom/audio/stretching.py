"""Making a stretch of sound shorter or longer by one period, so that its pitch stays."""

import numpy as np

from worldroom.audio.frames import Samples, ramped

_SHORTEST_PERIOD = 120
_LONGEST_PERIOD = 720
"""67 Hz, below any voice."""
_OVERLAP = 240
NEEDED_SAMPLES = _LONGEST_PERIOD + _OVERLAP


def shortened(samples: Samples) -> Samples:
    period = _period(samples)
    joint = _crossfade(samples[:_OVERLAP], samples[period : period + _OVERLAP])
    return np.concatenate([joint, samples[period + _OVERLAP :]])


def lengthened(samples: Samples) -> Samples:
    period = _period(samples)
    joint = _crossfade(samples[period : period + _OVERLAP], samples[:_OVERLAP])
    return np.concatenate([samples[:period], joint, samples[_OVERLAP:]])


def _period(samples: Samples) -> int:
    """The lag at which the start best repeats. Of nearly equal ones, the longest."""
    start, later = samples[:_OVERLAP], samples[_SHORTEST_PERIOD:NEEDED_SAMPLES]
    energies = np.convolve(later * later, np.ones(_OVERLAP, np.float32), "valid")
    likeness = np.correlate(later, start) / np.sqrt(energies * np.vdot(start, start) + 1e-12)
    return _SHORTEST_PERIOD + int(np.argmax(likeness + np.linspace(0, 0.02, len(likeness))))


def _crossfade(old: Samples, new: Samples) -> Samples:
    return ramped(old, 1, 0) + ramped(new, 0, 1)
