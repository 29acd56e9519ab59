"""The sound of the plaza's fountain: a hiss of spray, and many small bubbles."""

import io
from random import Random

import av
import numpy as np

from worldroom.worlds.builtin.shapes import Floats

RATE = 24_000
SECONDS = 4
_BITS_PER_S = 32_000
_LEVEL_RMS = 0.08
_BUBBLES_PER_S = 150
_BUBBLE_S = 0.06


def fountain_sound() -> bytes:
    """An MP3 file whose end runs on into its start."""
    rng = Random(1)
    sound = _LEVEL_RMS * _unit(0.6 * _unit(_spray(rng)) + _unit(_bubbles(rng)))
    frame = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
    frame.rate, frame.pts = RATE, 0
    file = io.BytesIO()
    with av.open(file, "w", "mp3") as container:
        stream = container.add_stream("mp3", RATE, layout="mono", bit_rate=_BITS_PER_S)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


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
