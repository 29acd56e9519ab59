"""The world's clock: the first host's time of day, handed on from host to host."""

from collections import deque

_READINGS = 16


class WorldClock:
    def __init__(self) -> None:
        self._ahead_s: float | None = None
        """Of `now`."""
        self._readings: deque[float] = deque(maxlen=_READINGS)
        self._is_trusted = False

    def read(self, now: float) -> float | None:
        """Seconds since 1970, or None if no host has told the time yet."""
        return None if self._ahead_s is None else now + self._ahead_s

    def start_over(self) -> None:
        """For a new host. The time runs on until it tells its own."""
        self._readings.clear()

    def hear(self, time_ms: int, is_trusted: bool, now: float) -> None:
        """A message can only be late, so the reading that is furthest ahead is the best."""
        self._readings.append(time_ms / 1000 - now)
        self._ahead_s, self._is_trusted = max(self._readings), is_trusted

    def tell(self, wall_s: float, is_trusted: bool, now: float) -> int:
        """As a host, in milliseconds. A trusted one does not take a caretaker's word for it."""
        if self._ahead_s is None or (is_trusted and not self._is_trusted):
            self._ahead_s, self._is_trusted = wall_s - now, is_trusted
        return max(round((now + self._ahead_s) * 1000), 0)
