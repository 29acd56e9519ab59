"""A task that lasts as long as a block."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any


@contextlib.asynccontextmanager
async def in_background(
    work: Coroutine[Any, Any, None], stop: Callable[[], None] | None = None
) -> AsyncIterator[asyncio.Task[None]]:
    """Ends the task with `stop`, or else by cancelling it, and waits for it.

    Unlike a TaskGroup, it lets the block's own exception through as it is, not in a group. The
    block is often a user's program.
    """
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        (stop or task.cancel)()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()
