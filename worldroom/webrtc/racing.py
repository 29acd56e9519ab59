"""Trying several ways at once, the better ones first, as in RFC 8305."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, TypeVar

_Result = TypeVar("_Result")


async def first_to_succeed(
    attempts: Sequence[Callable[[], Coroutine[Any, Any, _Result]]],
    head_start_s: float,
    timeout_s: float,
    discard: Callable[[_Result], None],
) -> _Result | None:
    """Each attempt starts when another has failed, or the last has had its head start.

    None if all fail or time runs out. Every result but the one returned is discarded.
    """
    waiting, results = list(attempts), list[_Result]()
    running: set[asyncio.Task[None]] = set()

    async def run(attempt: Callable[[], Coroutine[Any, Any, _Result]]) -> None:
        with contextlib.suppress(Exception):
            results.append(await attempt())

    try:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout_s), asyncio.TaskGroup() as tasks:
                while not results and (waiting or running):
                    if waiting:
                        running.add(tasks.create_task(run(waiting.pop(0))))
                    _, running = await asyncio.wait(
                        running, timeout=head_start_s, return_when=asyncio.FIRST_COMPLETED
                    )
                for task in running:
                    task.cancel()
        return results.pop(0) if results else None
    finally:
        for spare in results:
            discard(spare)
