"""Real speakers and microphones. Opening and closing one may block; nothing else does."""

import math
import threading
from collections import deque

import numpy as np

from worldroom.audio import openal
from worldroom.audio.frames import FRAME_S, Samples, rms, silence
from worldroom.replication.voice.packets import FRAME_SAMPLES, SAMPLES_PER_S
from worldroom.worlds.errors import WorldroomError

MAX_QUEUED_FRAMES = 12
"""Past this, the microphone drops its oldest."""
DEAD_MICROPHONE_S = 5.0
_CUSHION_FRAMES, _MAX_CUSHION_FRAMES = 2, 6
_TRUSTED_FRAMES = 1500
"""The speakers' cushion grows when they run dry, and shrinks after this many without."""
_MAX_EXCESS_FRAMES = 4
"""Over the cushion. Past this, the speakers drop what they are given, and silence sooner."""
_SILENT_RMS = 0.001
_FASTEST_PACE = 1.02
_HELD_SAMPLES = SAMPLES_PER_S
_ALL_SPEAKERS, _ALL_MICROPHONES, _CAPTURED, _MONO_16 = 0x1013, 0x310, 0x312, 0x1101
_opening = threading.Lock()
"""OpenAL's lists of names last only until the next call for them."""


def speaker_names() -> list[str]:
    with _opening:
        return openal.device_names(_ALL_SPEAKERS)


def microphone_names() -> list[str]:
    with _opening:
        return openal.device_names(_ALL_MICROPHONES)


class Speakers:
    def __init__(self, name: str | None) -> None:
        al, chosen = openal.library(), _choose(name, speaker_names(), "speakers")
        if not (device := al.alcOpenDevice(chosen)):
            raise WorldroomError(
                "The speakers could not be opened. Check that there are some, and that no other "
                "program has them to itself."
            )
        self._context = openal.Context(device, {openal.FREQUENCY: SAMPLES_PER_S, openal.HRTF: 0})
        with self._context.current():
            self._source = openal.Source(al, direct=True)
        self._cushion = _CUSHION_FRAMES - 1
        self._steady = 0

    def play(self, frame: Samples) -> list[Samples]:
        """Returns what it queued. Raises WorldroomError once they are gone.

        The device has its own clock. It is followed by whole frames, of silence where there is
        any: a change of speed would hide the echo from the `Cleaner`.
        """
        if not openal.device_integer(self._context.device, openal.CONNECTED):
            raise WorldroomError("The speakers were unplugged. Plug them in, or choose others.")
        with self._context.current():
            ran_dry = not self._source.is_playing
            queued = self._to_queue(frame, self._source.unplayed(), ran_dry)
            for each in queued:
                self._source.queue(each)
            if ran_dry:
                self._source.play()
        return queued

    def _to_queue(self, frame: Samples, depth: int, ran_dry: bool) -> list[Samples]:
        self._steady = 0 if ran_dry else self._steady + 1
        if ran_dry:
            self._cushion = min(self._cushion + 1, _MAX_CUSHION_FRAMES)
            return [np.zeros_like(frame)] * self._cushion + [frame]
        if self._steady % _TRUSTED_FRAMES == 0:
            self._cushion = max(self._cushion - 1, _CUSHION_FRAMES)
        excess, is_silent = depth - self._cushion, rms(frame) < _SILENT_RMS
        if excess > (2 if is_silent else _MAX_EXCESS_FRAMES):
            return []
        return [frame, frame] if is_silent and excess < 0 else [frame]

    def close(self) -> None:
        with self._context.current():
            self._source.delete()
        self._context.close()


class Cleaner:
    """Takes noise, and the echo of what the speakers play, out of what a microphone hears."""

    def __init__(self) -> None:
        from pywebrtc_audio import AudioProcessor

        self._processor = AudioProcessor(
            SAMPLES_PER_S, echo_cancellation=True, noise_suppression=True, ns_level=2
        )
        self._played: deque[Samples] = deque(maxlen=MAX_QUEUED_FRAMES)
        self._waits: deque[int] = deque(maxlen=50)

    def note_played(self, stereo: Samples) -> None:
        self._played.append(stereo.mean(axis=1))

    def clean(self, frame: Samples) -> Samples:
        # An echo is only found if what was played is handed over first, so none may pile up.
        self._waits.append(len(self._played))
        if len(self._waits) == self._waits.maxlen and (surplus := min(self._waits) - 1) > 1:
            self._waits.clear()
            for _ in range(surplus):
                self._played.popleft()
        return self._processor.process(frame, self._played.popleft() if self._played else silence())


class Microphone:
    def __init__(self, name: str | None) -> None:
        self._al, chosen = openal.library(), _choose(name, microphone_names(), "microphone")
        self.cleaner = Cleaner()
        self._device = self._al.alcCaptureOpenDevice(chosen, SAMPLES_PER_S, _MONO_16, _HELD_SAMPLES)
        if not self._device:
            raise WorldroomError(
                "The microphone could not be opened. Check that one is plugged in, and that this "
                "program is allowed to use it."
            )
        self._al.alcCaptureStart(self._device)
        self._heard_at: float | None = None
        self._read_at = -math.inf
        self._allowed = 0.0

    def read(self, now: float) -> list[Samples]:
        """The frames since the last call, cleaned. Raises WorldroomError once it is gone."""
        count = min(openal.device_integer(self._device, _CAPTURED), _HELD_SAMPLES) // FRAME_SAMPLES
        if count or self._heard_at is None:
            self._heard_at = now
        is_dead = now - self._heard_at > DEAD_MICROPHONE_S
        if is_dead or not openal.device_integer(self._device, openal.CONNECTED):
            raise WorldroomError("The microphone was unplugged. Plug it in, and unmute again.")
        # A virtual device may have no clock, and the host would take its pace for a flood.
        self._allowed += _FASTEST_PACE * (now - self._read_at) / FRAME_S
        if self._allowed < MAX_QUEUED_FRAMES:
            count = min(count, int(self._allowed))
        self._read_at, self._allowed = now, max(min(self._allowed, MAX_QUEUED_FRAMES) - count, 0)
        captured = np.zeros((count, FRAME_SAMPLES), np.int16)
        if count:
            self._al.alcCaptureSamples(self._device, captured.ctypes.data, captured.size)
        frames = captured[-MAX_QUEUED_FRAMES:].astype(np.float32) / np.float32(32768)
        return [self.cleaner.clean(frame) for frame in frames]

    def close(self) -> None:
        self._al.alcCaptureStop(self._device)
        self._al.alcCaptureCloseDevice(self._device)


def _choose(wanted: str | None, names: list[str], kind: str) -> bytes | None:
    """By its whole name, or by a part, in any case, that only one has."""
    if wanted is None:
        return None
    matches = [name for name in names if str(wanted).casefold() in name.casefold()]
    if wanted in names or len(matches) == 1:
        return (wanted if wanted in names else matches[0]).encode()
    choices = ", ".join(map(repr, matches or names)) or "none was found"
    raise WorldroomError(f"{wanted!r:.100} does not name one device. Choose the {kind}: {choices}.")
