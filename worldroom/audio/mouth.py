"""Frames on their way out: encoded and timed, with silence left unsent."""

from dataclasses import dataclass

from worldroom.audio.frames import FRAME_S, Samples, level_of, silence
from worldroom.audio.opus import Encoder
from worldroom.replication.voice.packets import FRAME_SAMPLES, SILENT_LEVEL

TAIL_FRAMES = 5
"""Of silence, sent after sound. They carry its last 7 ms and its FEC, and bridge short pauses."""


@dataclass(frozen=True, slots=True)
class Spoken:
    payload: bytes
    level: int
    timestamp: int
    marker: bool


class Mouth:
    def __init__(self, channels: int = 1) -> None:
        """With two, it must be given a frame of (960, 2) each time."""
        self._encoder = Encoder(channels)
        self._frames = 0
        self._tail = 0
        self._last_at: float | None = None

    @property
    def is_open(self) -> bool:
        """While it is, it must be given every frame, silent or not."""
        return self._tail > 0

    def say(self, frame: Samples | None, now: float) -> Spoken | None:
        frame = silence() if frame is None else frame
        level, starts = level_of(frame), not self.is_open
        if level >= SILENT_LEVEL and starts:
            return None
        self._tail = TAIL_FRAMES if level < SILENT_LEVEL else self._tail - 1
        paused_s = now - self._last_at if starts and self._last_at is not None else 0
        self._frames += max(round(paused_s / FRAME_S), 1)
        self._last_at = now
        timestamp = self._frames * FRAME_SAMPLES % 2**32
        return Spoken(self._encoder.encode(frame), level, timestamp, starts)
