"""Sounds to send, and measures of what arrived. All are float32 at 48 kHz."""

import asyncio
import contextlib
import functools
import io
import subprocess
import time
import wave

import numpy as np

RATE = 48_000
FRAME = 960


def tone(hz, seconds=1.0, amplitude=0.2):
    """It can be looped with no click if `hz * seconds` is whole."""
    angles = 2 * np.pi * hz * np.arange(round(seconds * RATE)) / RATE
    return (amplitude * np.sin(angles)).astype(np.float32)


def noise(seconds=1.0, rms=0.1, seed=1):
    return np.random.default_rng(seed).normal(0, rms, round(seconds * RATE)).astype(np.float32)


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


@functools.cache
def speech(text="Please call me back when the blue boat has passed the harbour."):
    """From espeak-ng, with peaks of 0.5."""
    said = subprocess.run(["espeak-ng", "--stdout", text], capture_output=True, check=True).stdout
    with wave.open(io.BytesIO(said)) as file:
        samples, rate = np.frombuffer(file.readframes(len(said)), "<i2"), file.getframerate()
    count = len(samples) * RATE // rate
    resampled = np.fft.irfft(np.fft.rfft(samples), count)
    return (0.5 * resampled / np.abs(resampled).max()).astype(np.float32)


def write_wav(path, samples, rate=RATE):
    """Of 16 bits. `samples` is (n,) or (n, channels)."""
    with wave.open(str(path), "wb") as file:
        file.setparams((1 if samples.ndim == 1 else samples.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes((np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes())
    return path


def level_db(samples):
    """RMS, against full scale."""
    return float(10 * np.log10(np.mean(np.square(samples, dtype=np.float64)) + 1e-20))


def left_over_right_db(stereo):
    return level_db(stereo[:, 0]) - level_db(stereo[:, 1])


def tone_db(samples, hz, within_hz=60):
    """The RMS level near one frequency, over all channels."""
    channels = np.reshape(samples, (len(samples), -1))
    window = np.hanning(len(channels))[:, None]
    power = np.abs(np.fft.rfft(channels * window, axis=0)) ** 2
    band = np.abs(np.fft.rfftfreq(len(channels), 1 / RATE) - hz) <= within_hz
    mean_square = 2 * power[band].sum(axis=0).mean() / (len(channels) * np.sum(window**2))
    return float(10 * np.log10(mean_square + 1e-20))


def frames_of(samples):
    """Whole frames of 20 ms."""
    return samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME, *samples.shape[1:])


def frame_levels_db(samples):
    return np.array([level_db(frame) for frame in frames_of(samples)])


def typical_db(samples):
    """The level of the louder frames of a steady sound, which gaps do not lower."""
    return float(np.percentile(frame_levels_db(samples), 75))


def longest_gap_ms(samples, below_db=-45):
    """Between the first sound and the last, to 5 ms."""
    steps = samples[: len(samples) // 240 * 240].reshape(len(samples) // 240, -1)
    loud = np.flatnonzero(np.mean(np.square(steps), axis=1) > 10 ** (below_db / 10))
    return 5 * int(np.diff(loud).max() - 1)


def likeness(said, heard):
    """From 0 to 1: how well the loudness of `heard` follows that of `said`, at the best lag."""
    a, b = (10 ** (frame_levels_db(each) / 20) for each in (said, heard))
    b = np.pad(b, len(a))
    windows = np.lib.stride_tricks.sliding_window_view(b, len(a))
    windows, a = windows - windows.mean(axis=1, keepdims=True), a - a.mean()
    return float(np.max(windows @ a / (np.linalg.norm(windows, axis=1) * np.linalg.norm(a) + 1e-9)))


@contextlib.asynccontextmanager
async def speaking(world, samples):
    """The world says the samples over and over while the block lasts."""

    async def repeat():
        while True:
            await world.speak(samples)

    task = asyncio.create_task(repeat())
    try:
        yield task
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


async def record(stream, seconds):
    """The next frames of `world.listen()`, joined."""
    return np.concatenate([await anext(stream) for _ in range(round(seconds * RATE / FRAME))])


async def hear_until(world, condition, seconds=0.3, limit_s=30.0):
    """Listens in stretches of `seconds`, and returns the first that meets the condition."""
    deadline = time.monotonic() + limit_s
    async with contextlib.aclosing(world.listen()) as stream:
        while not condition(heard := await record(stream, seconds)):
            levels = [round(level_db(ear), 1) for ear in heard.T]
            assert time.monotonic() < deadline, f"never heard; the last levels were {levels} dB"
    return heard
