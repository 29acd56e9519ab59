"""Waiting for a condition. The limit only turns a hang into a failure."""

import asyncio
import inspect
import math
import time


async def until(condition, limit_s=30.0):
    """Returns the condition's first true value. It may be a plain or an async function."""
    deadline = time.monotonic() + limit_s
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"never came true: {_source(condition)}"
        await asyncio.sleep(0.02)


def near(a, b, within_m):
    return a is not None and b is not None and math.dist(a, b) <= within_m


async def next_event(stream, kind, limit_s=30.0):
    async with asyncio.timeout(limit_s):
        async for event in stream:
            if isinstance(event, kind):
                return event
    raise AssertionError(f"the stream ended with no {kind}")


def _source(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)
