"""What an unexpected exception becomes, so that it ends one stay and nothing else."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from worldroom.worlds.errors import WorldroomError

NOT_FAULTS = (asyncio.CancelledError, KeyboardInterrupt, SystemExit, GeneratorExit)
"""Any other BaseException is one: a panic in Rapier is no Exception."""

log = logging.getLogger(__name__)


class Tasks(asyncio.TaskGroup):
    """Tells why a task failed at once, and not only when all the others have ended."""

    def __init__(self, on_fault: Callable[[BaseException], None]) -> None:
        super().__init__()
        self._on_fault = on_fault

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        task = super().create_task(coro, **options)
        task.add_done_callback(self._look_at)
        return task

    def _look_at(self, task: asyncio.Task[Any]) -> None:
        if not task.cancelled() and (error := task.exception()) is not None:
            self._on_fault(error)


def as_error(error: BaseException, room_id: str) -> WorldroomError:
    """Logs the traceback, unless it is an error of ours already."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, WorldroomError):
        return error
    log.error("A fault stopped %s.", room_id, exc_info=error, extra={"room_id": room_id})
    return WorldroomError(
        f"A fault in worldroom stopped this world ({type(error).__name__}). Enter it again, and "
        "please report the traceback that was logged."
    )
