"""One thread for the process, which stops a Python behaviour that does not return."""

import contextlib
import ctypes
import threading
import time
from collections.abc import Iterator

from worldroom.worlds.behaviors.calls import Call
from worldroom.worlds.behaviors.native import Guard, Overrun

_LOOK_EVERY_S = 0.25
_LOOKS = 5
"""In a row at one call: a second. Looks are counted, so a machine that sleeps harms no call."""

_lock = threading.Lock()
_threads: dict[Guard, int] = {}
_watcher: threading.Thread | None = None


@contextlib.contextmanager
def watching(guard: Guard) -> Iterator[None]:
    """For calls made on this thread. One that waits in C code is stopped when it comes back."""
    global _watcher
    with _lock:
        _threads[guard] = threading.get_ident()
        if _watcher is None:
            _watcher = threading.Thread(target=_watch, name="behaviour watchdog", daemon=True)
            _watcher.start()
    try:
        yield
    finally:
        with _lock:
            del _threads[guard]


def _watch() -> None:
    global _watcher
    looks: dict[tuple[Call, float], int] = {}
    while True:
        time.sleep(_LOOK_EVERY_S)
        with _lock:
            if not _threads:
                _watcher = None
                return
            threads = dict(_threads)
        before, looks = looks, {}
        for guard, thread in threads.items():
            if guard.aimed:  # the last one was swallowed
                _raise_in(thread)
            elif (call := guard.call) is not None:
                turn = call, call.role.stepped_at
                looks[turn] = before.get(turn, 0) + 1
                if looks[turn] >= _LOOKS:
                    # From here on the runner waits, so the error cannot land in other code.
                    guard.aimed = True
                    if guard.call is call:
                        _raise_in(thread)
                    else:
                        guard.aimed = False


def _raise_in(thread: int) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Overrun))
