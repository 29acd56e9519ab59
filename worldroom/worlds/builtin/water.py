"""The sound of the plaza's fountain: a hiss of spray, and many small bubbles."""

import io
import wave
from random import Random

import numpy as np

from worldroom.worlds.builtin.shapes import Floats

RATE = 24_000
SECONDS = 6
_LEVEL_RMS = 0.08
_BUBBLES_PER_S = 150
_BUBBLE_S = 0.06


def fountain_sound() -> bytes:
    """A WAV file that loops with no seam."""
    rng = Random(1)
    sound = 0.6 * _unit(_spray(rng)) + _unit(_bubbles(rng))
    data = io.BytesIO()
    with wave.open(data, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(np.round(_unit(sound) * _LEVEL_RMS * 32767).astype("<i2").tobytes())
    return data.getvalue()


def _spray(rng: Random) -> Floats:
    """Noise from about 400 Hz to 4 kHz."""
    count = RATE * SECONDS
    white = np.frombuffer(rng.randbytes(2 * count), "<i2").astype(np.float64)
    hz = np.fft.rfftfreq(count, 1 / RATE)
    shape = hz**2 / (hz**2 + 400**2) / np.sqrt(1 + hz / 700) / (1 + (hz / 5000) ** 4)
    return np.fft.irfft(np.fft.rfft(white) * shape, count)


def _bubbles(rng: Random) -> Floats:
    """Each rings and rises in pitch, and the smaller it is, the higher and the shorter."""
    sound, times = np.zeros(RATE * SECONDS), np.arange(round(_BUBBLE_S * RATE)) / RATE
    for _ in range(_BUBBLES_PER_S * SECONDS):
        hz = 550 * 6 ** rng.random()
        fading = np.exp(-times * (50 + 0.07 * hz)) * (1 - times / _BUBBLE_S)
        ring = np.sin(2 * np.pi * hz * times * (1 + 3 * times)) * fading
        places = (rng.randrange(len(sound)) + np.arange(len(times))) % len(sound)
        sound[places] += ring * rng.random() ** 2
    return sound


def _unit(sound: Floats) -> Floats:
    return sound / float(np.sqrt(np.mean(sound**2)))
