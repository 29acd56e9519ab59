"""A sound file in memory, and the frames that are cut from it."""

import contextlib
import io
import itertools

import numpy as np

from worldroom.audio.frames import Samples
from worldroom.replication.voice.packets import FRAME_SAMPLES
from worldroom.worlds.sound_files import RATE, BadSound, Measure


def decode(data: bytes, measured: Measure) -> Samples:
    """(samples, channels), exactly as measured. It blocks, and raises only BadSound."""
    import av

    clip, count = np.zeros((measured.samples, measured.channels), np.float32), 0
    resampler = av.AudioResampler("flt", ("mono", "stereo")[measured.channels - 1], RATE)
    file = io.BytesIO(data[measured.start : measured.end])
    # What comes before any damage is kept.
    with (
        contextlib.suppress(av.FFmpegError, ValueError, IndexError),
        av.open(file, "r", measured.format, metadata_errors="ignore") as container,
    ):
        for decoded in itertools.chain(container.decode(audio=0), [None]):
            for frame in resampler.resample(decoded):
                part = frame.to_ndarray().reshape(frame.samples, -1)[: len(clip) - count]
                clip[count : count + len(part)] = np.clip(np.nan_to_num(part), -1, 1)
                count += len(part)
            if count == len(clip):
                break
    if not count:
        raise BadSound("it cannot be decoded")
    return clip


def frame_at(clip: Samples, sample: int, loop: bool) -> Samples:
    """(960, channels). `sample` counts from its start, before which it is silent."""
    at = sample % len(clip) if loop and sample > 0 else sample
    if 0 <= at <= len(clip) - FRAME_SAMPLES:
        return clip[at : at + FRAME_SAMPLES].copy()
    places = np.arange(sample, sample + FRAME_SAMPLES)
    frame: Samples = clip[places % len(clip)]
    frame[(places < 0) | ((places >= len(clip)) & (not loop))] = 0
    return frame
