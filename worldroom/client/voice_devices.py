"""A place for one sound device, which is opened and closed off the event loop."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from worldroom.audio.devices import Microphone, Speakers
from worldroom.audio.openal import NoOpenAL
from worldroom.worlds.errors import WorldroomError

_Device = TypeVar("_Device", Speakers, Microphone)

log = logging.getLogger(__name__)
_told_of_openal = False
_telling = threading.Lock()


def warn(error: WorldroomError) -> None:
    """That OpenAL is missing is said once in a process."""
    global _told_of_openal
    with _telling:  # a mixer is made on another thread
        if not (isinstance(error, NoOpenAL) and _told_of_openal):
            log.warning("%s", error)
        _told_of_openal |= isinstance(error, NoOpenAL)


class Socket(Generic[_Device]):
    def __init__(self, make: Callable[[str | None], _Device]) -> None:
        self.device: _Device | None = None
        self.problem: str | None = None
        self._make: Callable[[str | None], _Device] = make
        self._turn = 0
        self._worker = ThreadPoolExecutor(1, "sound device")
        """One thread, so that a device is closed before it is opened again."""

    async def open(self, name: str | None) -> bool:
        """In place of the one that is open. A later `open` or `close` overrules it."""
        self.close()
        turn, opening = self._turn, self._worker.submit(self._make, name)
        try:
            device = await asyncio.wrap_future(opening)
            if turn == self._turn:
                self.device = device
                return True
        except WorldroomError as error:
            if turn == self._turn:
                self.fail(error)
        finally:
            if turn != self._turn or self.device is None:
                self._worker.submit(lambda: opening.result().close())
        return False

    def close(self) -> None:
        device, self.device, self.problem = self.device, None, None
        self._turn += 1
        if device is not None:
            self._worker.submit(device.close)

    def end(self) -> None:
        """Lets the thread go. An `open` that is under way closes its device on another."""
        self.close()
        self._worker.shutdown(wait=False)
        self._worker = ThreadPoolExecutor(1, "sound device")

    def fail(self, error: WorldroomError) -> None:
        self.close()
        self.problem = str(error)
        warn(error)
