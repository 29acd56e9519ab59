"""Lines in and out. Each way has a thread, so that a stalled terminal never stalls the world."""

import asyncio
import contextlib
import logging
import os
import queue
import sys
import threading
from collections.abc import Iterator
from typing import TextIO

from worldroom.cli.output import printable

MAX_LINE_BYTES = 64 * 1024
MAX_UNWRITTEN_LINES = 1000
"""Past this, lines are dropped."""
_LAST_WORDS_S = 2.0


class Printer:
    def __init__(self, stream: TextIO) -> None:
        # Not the stream's own writes: Python cannot exit while a thread holds their lock.
        self._descriptor, self._encoding = stream.fileno(), stream.encoding
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, daemon=True)

    def __enter__(self) -> "Printer":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.put(None)
        self._thread.join(_LAST_WORDS_S)

    def tell(self, line: str) -> None:
        if self._lines.qsize() < MAX_UNWRITTEN_LINES:
            self._lines.put(printable(line) + os.linesep)

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            data = line.encode(self._encoding, "backslashreplace")
            with contextlib.suppress(OSError):
                while data:
                    data = data[os.write(self._descriptor, data) :]


@contextlib.contextmanager
def without_driver_noise() -> Iterator[None]:
    """ALSA and OpenAL write a screenful to descriptor 2 for each device that they cannot open."""

    def write_to(stream: TextIO) -> None:
        sys.stderr = stream
        for handler in logging.getLogger("worldroom").handlers:
            if isinstance(handler, logging.StreamHandler):
                handler.setStream(stream)

    before = sys.stderr
    with os.fdopen(os.dup(2), "w", 1, before.encoding, before.errors) as ours:
        write_to(ours)
        os.dup2(nowhere := os.open(os.devnull, os.O_WRONLY), 2)
        os.close(nowhere)
        try:
            yield
        finally:
            os.dup2(ours.fileno(), 2)
            write_to(before)


class Keyboard:
    """The lines of input, until its end. None stands for one that is too long.

    A reader that is cancelled loses none, so the next world's can go on from there.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._lines: asyncio.Queue[str | EOFError | None] = asyncio.Queue()
        self._wanted = threading.Semaphore()
        threading.Thread(target=self._read, daemon=True).start()

    def __aiter__(self) -> "Keyboard":
        return self

    async def __anext__(self) -> str | None:
        if isinstance(line := await self._lines.get(), EOFError):
            self._lines.put_nowait(line)
            raise StopAsyncIteration
        self._wanted.release()
        return line

    def _read(self) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            for line in _read_lines():
                self._wanted.acquire()
                self._loop.call_soon_threadsafe(self._lines.put_nowait, line)
            self._loop.call_soon_threadsafe(self._lines.put_nowait, EOFError())


class Pipe:
    """Standard output for a program. Nothing is dropped: each writer waits its turn."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting: queue.SimpleQueue[tuple[bytes, asyncio.Future[bool]]] = queue.SimpleQueue()
        threading.Thread(target=self._write, daemon=True).start()

    async def write(self, data: bytes) -> bool:
        """False if its reader has gone."""
        written: asyncio.Future[bool] = self._loop.create_future()
        self._waiting.put((data, written))
        return await asyncio.shield(written)

    def _write(self) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            while True:
                data, written = self._waiting.get()
                with contextlib.suppress(OSError):
                    while data:
                        data = data[os.write(1, data) :]
                self._loop.call_soon_threadsafe(written.set_result, not data)


def is_keyboard() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _read_lines() -> Iterator[str | None]:
    if sys.stdin is None:
        return
    with contextlib.suppress(OSError), open(sys.stdin.fileno(), "rb", closefd=False) as source:
        while line := source.readline(MAX_LINE_BYTES):
            if len(line) < MAX_LINE_BYTES:
                yield line.decode(sys.stdin.encoding, "replace").lstrip("\ufeff").strip()
                continue
            while line and not line.endswith(b"\n"):
                line = source.readline(MAX_LINE_BYTES)
            yield None
