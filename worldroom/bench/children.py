"""The benchmark's other processes, and the JSON lines that pass to and from them."""

import asyncio
import contextlib
import gc
import json
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from typing import Any, TypeVar

import psutil

from worldroom.worlds.errors import WorldroomError

_STOP_S = 15.0
_NOTICE_S = 0.2
_MAX_LINE_BYTES = 2**24

_Result = TypeVar("_Result")


class Child:
    def __init__(self, name: str, process: asyncio.subprocess.Process) -> None:
        self._name = name
        self._process = process
        self._turn = asyncio.Lock()

    @property
    def pid(self) -> int:
        return self._process.pid

    async def read(self) -> Any:
        assert self._process.stdout is not None
        if not (line := await self._process.stdout.readline()):
            raise self._stopped()
        return json.loads(line)

    async def ask(self, method: str, *arguments: object) -> Any:
        """Calls that method of what the child gave to `serve`."""
        assert self._process.stdin is not None
        async with self._turn:
            self._process.stdin.write(json.dumps([method, *arguments]).encode() + b"\n")
            return await self.read()

    async def while_alive(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        """If the child stops first, that is the error, and not whatever follows from it."""
        working, ending = asyncio.create_task(work), asyncio.create_task(self._process.wait())
        try:
            await asyncio.wait([working, ending], return_when=asyncio.FIRST_COMPLETED)
            if working.done() and working.exception():
                await asyncio.wait([ending], timeout=_NOTICE_S)
            if ending.done():
                raise self._stopped()
            return working.result()
        finally:
            working.cancel()
            ending.cancel()
            await asyncio.gather(working, ending, return_exceptions=True)

    def usage(self) -> tuple[float, int]:
        """Seconds of processor time so far, over all its threads, and resident bytes."""
        try:
            process = psutil.Process(self.pid)
            return sum(process.cpu_times()[:2]), process.memory_info().rss
        except psutil.NoSuchProcess:
            raise self._stopped() from None

    def _stopped(self) -> WorldroomError:
        return WorldroomError(
            f"The {self._name} stopped. If it left no message above, see if memory ran out."
        )


class Usage:
    """Of some children and of this process, from now until `stop`."""

    def __init__(self, *children: Child) -> None:
        self.peak_rss_bytes = 0
        self.cores: list[float] = []
        self.own_cores = 0.0
        self._children = children
        self.start = self.end = time.monotonic()
        self._before = self._sample()

    async def watch(self, seconds: float) -> None:
        while (left_s := self.start + seconds - time.monotonic()) > 0:
            await asyncio.sleep(min(left_s, 1))
            after, self.end = self._sample(), time.monotonic()
            spent = zip(after, self._before, strict=True)
            *self.cores, self.own_cores = ((a - b) / (self.end - self.start) for a, b in spent)

    def _sample(self) -> list[float]:
        used = [child.usage() for child in self._children]
        self.peak_rss_bytes = max(self.peak_rss_bytes, *(rss for _, rss in used))
        return [*(cpu_s for cpu_s, _ in used), time.process_time()]


@contextlib.asynccontextmanager
async def running(
    name: str, module: str, *arguments: str, settings: Mapping[str, str] | None = None
) -> AsyncIterator[Child]:
    """It gets none of the user's own settings, which name their login and their network."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("WORLDROOM_")}
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", module, *arguments),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env={**environment, "WORLDROOM_ICE_ADDRESSES": "127.0.0.1", **(settings or {})},
        limit=_MAX_LINE_BYTES,
        start_new_session=True,
    )
    try:
        yield Child(name, process)
    finally:
        # Not `terminate`, which may reap a child that has just died before asyncio does.
        for how in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError, TimeoutError):
                    os.kill(process.pid, how)
                    await asyncio.wait_for(process.wait(), _STOP_S)
        await process.communicate(b"")


def serve(make: Callable[[], object]) -> None:
    """A child's side. It ends when its parent does."""

    async def answer_calls() -> None:
        served = make()
        while line := await asyncio.to_thread(sys.stdin.readline):
            name, *arguments = json.loads(line)
            method: Callable[..., Awaitable[object]] = getattr(served, name)
            print(json.dumps(await method(*arguments)), flush=True)

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()
    asyncio.run(answer_calls())
