"""What the demo's bots sing as they walk."""

from random import Random

import numpy as np

from worldroom.audio.frames import Samples
from worldroom.replication.voice.packets import SAMPLES_PER_S

_PEAK = 0.316
_PENTATONIC = (0, 2, 4, 7, 9, 12)
"""Semitones. No two of these clash, so bots may sing at once."""
_HUM_HZ, _CHIRP_HZ = 262.0, 1048.0
_HUM_HARMONICS = (1, 0.35, 0.12, 0.04)


def tune(rng: Random) -> Samples:
    """A few notes, hummed or chirped: under 3 s."""
    note, step = rng.choice((_hum, _chirp)), rng.randrange(len(_PENTATONIC))
    notes = []
    for _ in range(rng.randint(3, 5)):
        notes.append(note(2 ** (_PENTATONIC[step] / 12), rng))
        step = rng.choice([to for to in range(len(_PENTATONIC)) if 0 < abs(to - step) <= 2])
    sound = np.concatenate(notes)
    return np.asarray(sound * _PEAK / np.abs(sound).max(), np.float32)


def _hum(pitch: float, rng: Random) -> Samples:
    times = _times(rng.choice((0.28, 0.28, 0.56)))
    angles = 2 * np.pi * _HUM_HZ * pitch * times + 0.4 * np.sin(2 * np.pi * 5 * times)
    voice = sum(share * np.sin(n * angles) for n, share in enumerate(_HUM_HARMONICS, 1))
    edges = np.minimum(np.minimum(times / 0.05, (times[-1] - times) / 0.12), 1)
    return np.asarray(voice * np.sin(edges * np.pi / 2) ** 2, np.float32)


def _chirp(pitch: float, rng: Random) -> Samples:
    """It slides up to its note, and a rest follows."""
    times = _times(rng.choice((0.09, 0.15)))
    hz = _CHIRP_HZ * pitch * (1 - 0.25 * np.exp(-times / 0.03))
    voice = np.sin(2 * np.pi * np.cumsum(hz) / SAMPLES_PER_S) * np.hanning(len(times))
    return np.asarray(np.pad(voice, (0, SAMPLES_PER_S // 20)), np.float32)


def _times(seconds: float) -> Samples:
    return np.arange(round(seconds * SAMPLES_PER_S), dtype=np.float32) / np.float32(SAMPLES_PER_S)
