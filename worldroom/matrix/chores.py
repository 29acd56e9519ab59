"""Tasks that nobody need wait for, and that end with the device's lock."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

from worldroom.worlds.errors import WorldroomError

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


class Chores:
    """Unlike in a TaskGroup, one that fails ends neither the others nor the sync."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, _Result]) -> asyncio.Task[_Result]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def aclose(self) -> None:
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, WorldroomError):
            log.debug("A chore failed: %s", error)
        elif error:
            log.error("Work on an encrypted message failed. The rest goes on.", exc_info=error)
