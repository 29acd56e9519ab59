"""A timer that is cheap to set again."""

import asyncio
import math
from collections.abc import Callable


class LazyTimer:
    """Asking the loop to cancel one timer and start another costs as much as sending a packet. So
    the loop's timer is left to run out, and only then compared with what is wanted."""

    def __init__(self, ring: Callable[[], None]) -> None:
        self._ring = ring
        self._loop = asyncio.get_running_loop()
        self._due = self._wakes_at = math.inf
        self._handle: asyncio.TimerHandle | None = None

    def start(self, delay_s: float) -> None:
        self._due = self._loop.time() + delay_s
        if self._due < self._wakes_at:
            self._wake_when_due()

    def cancel(self) -> None:
        self._due = math.inf

    def _wake_when_due(self) -> None:
        if self._handle is not None:
            self._handle.cancel()
        self._handle, self._wakes_at = self._loop.call_at(self._due, self._wake), self._due

    def _wake(self) -> None:
        is_due = self._due <= self._wakes_at
        self._handle, self._wakes_at = None, math.inf
        if is_due:
            self._due = math.inf
            self._ring()
        elif self._due < math.inf:
            self._wake_when_due()
