"""Giving back what worlds held while they were awake."""

import asyncio
import contextlib
import ctypes
import gc

SWEEP_EVERY = 16
"""Sleeps. A sweep holds up every world for tens of milliseconds, so it waits until none is awake,
or else for this many."""
_SETTLE_S = 1.0
_M_ARENA_MAX = -8


def use_one_heap() -> None:
    """Call before any thread starts. glibc gives each thread a heap, and a sweep cannot shrink
    those: each would keep the megabytes in which it last parsed a scene."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


class Sweeper:
    """A world's parts refer to each other, so its memory and its physics thread last until Python
    next searches all its objects for garbage. An idle process never does."""

    def __init__(self) -> None:
        self._unswept = 0
        self._timer: asyncio.TimerHandle | None = None

    def note_sleep(self, *, still_awake: int) -> None:
        self._unswept += 1
        if self._timer is None and (not still_awake or self._unswept >= SWEEP_EVERY):
            self._timer = asyncio.get_running_loop().call_later(_SETTLE_S, self._sweep)

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def _sweep(self) -> None:
        self._unswept, self._timer = 0, None
        gc.collect()
        _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    with contextlib.suppress(OSError, AttributeError, TypeError):  # another C library
        getattr(ctypes.CDLL(None), name)(*arguments)
