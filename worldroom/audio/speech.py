"""What a program gives `speak`, checked and made into samples."""

import itertools
from pathlib import Path

import numpy as np

from worldroom.audio.frames import Samples
from worldroom.replication.voice.packets import SAMPLES_PER_S
from worldroom.worlds.errors import Refused

MAX_FILE_MINUTES = 30
_MAX_PEAK = 10.0
"""Beyond this the samples are not too loud, but on another scale."""
_WANTED = "Give float32 mono samples from -1 to 1 at 48 kHz, or the path of a sound file."


def checked_samples(given: object) -> Samples:
    """A copy, clipped to ±1."""
    try:
        samples = np.asarray(given)
    except (TypeError, ValueError):
        samples = np.asarray(None)
    if samples.dtype.kind in "iu" and samples.ndim:
        raise Refused(f"These samples are integers: divide 16-bit ones by 32768. {_WANTED}")
    if samples.dtype.kind != "f" or not samples.ndim:
        raise Refused(f"This {type(given).__name__} is not sound. {_WANTED}")
    if samples.ndim == 2 and 1 in samples.shape:
        samples = samples.ravel()
    if samples.ndim != 1:
        raise Refused(f"These samples have the shape {samples.shape}, so are not mono. {_WANTED}")
    peak = float(np.abs(samples).max(initial=0))
    if not peak <= _MAX_PEAK:
        raise Refused(f"These samples reach {peak:g}. {_WANTED}")
    return np.asarray(np.clip(samples, -1, 1), np.float32)


def read_file(path: Path) -> Samples:
    """Its first sound track, of any rate and channels, as their mean at 48 kHz. It blocks."""
    import av

    parts, count = [], 0
    resampler = av.AudioResampler("flt", rate=SAMPLES_PER_S)
    try:
        # With no protocol allowed, a playlist cannot have other files or addresses opened.
        with (
            path.open("rb") as file,
            av.open(file, "r", options={"protocol_whitelist": "none"}) as container,
        ):
            if not container.streams.audio:
                raise Refused(f"{str(path)!r} has no sound in it. Give a sound file.")
            for decoded in itertools.chain(container.decode(audio=0), [None]):
                for frame in resampler.resample(decoded):
                    parts.append(frame.to_ndarray().reshape(frame.samples, -1).mean(axis=1))
                    count += frame.samples
                if count > MAX_FILE_MINUTES * 60 * SAMPLES_PER_S:
                    raise Refused(
                        f"{str(path)!r} is over {MAX_FILE_MINUTES} minutes long. Speak it in parts."
                    )
    except (av.FFmpegError, ValueError, OSError) as error:
        is_files_fault = isinstance(error, OSError) and not isinstance(error, av.FFmpegError)
        cause = getattr(error, "strerror", None) if is_files_fault else "it is not a sound file"
        raise Refused(
            f"{str(path)!r:.200} cannot be spoken: {cause}. Give the path of a WAV, FLAC, Ogg or "
            "MP3 file. For text, use say."
        ) from None
    samples: Samples = np.concatenate([np.zeros(0, np.float32), *parts], dtype=np.float32)
    return np.clip(np.nan_to_num(samples, copy=False), -1, 1, out=samples)
