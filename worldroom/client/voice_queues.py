"""Sound that waits: to be spoken, or to be read by whoever iterates over it."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar
from weakref import WeakSet

from worldroom.audio.frames import Samples, silence
from worldroom.replication.voice.packets import FRAME_SAMPLES
from worldroom.worlds.errors import WorldroomError

MAX_UNREAD_FRAMES = 3000
"""A minute of one source. Past this, a stream drops its oldest."""

_Item = TypeVar("_Item")

log = logging.getLogger(__name__)


@dataclass(eq=False, slots=True)
class Utterance:
    rest: Samples | None = None
    """None while its file is being read. It keeps its place in the queue."""
    played: asyncio.Future[None] = field(default_factory=asyncio.Future)


class SpeechQueue:
    def __init__(self) -> None:
        self.waiting: deque[Utterance] = deque()

    def release(self) -> bool:
        """Tells those that the next frame will finish, so that their callers can add more."""
        count, any_told = 0, False
        for utterance in self.waiting:
            if utterance.rest is None or (count := count + len(utterance.rest)) >= FRAME_SAMPLES:
                break
            if not utterance.played.done():
                utterance.played.set_result(None)
                any_told = True
        return any_told

    def take_frame(self) -> Samples | None:
        frame, filled = silence(), 0
        while self.waiting and filled < FRAME_SAMPLES:
            if (rest := (utterance := self.waiting[0]).rest) is None:
                break
            part, utterance.rest = rest[: FRAME_SAMPLES - filled], rest[FRAME_SAMPLES - filled :]
            frame[filled : filled + len(part)] = part
            filled += len(part)
            if filled < FRAME_SAMPLES:
                self.waiting.popleft()
                if not utterance.played.done():
                    utterance.played.set_result(None)
        return frame if filled else None

    def fail(self, error: WorldroomError) -> None:
        while self.waiting:
            if not (played := self.waiting.popleft().played).done():
                played.set_exception(error)
                played.exception()  # a caller that is reading its file may never await it


class Readers(Generic[_Item]):
    """It is true while any stream is open. One that is no longer referred to is closed."""

    def __init__(self, copy: Callable[[_Item], _Item]) -> None:
        self.closed = False
        self.error: WorldroomError | None = None
        self.streams: WeakSet[Stream[_Item]] = WeakSet()
        self._copy = copy

    def __bool__(self) -> bool:
        return bool(self.streams)

    def publish(self, item: _Item) -> None:
        for stream in self.streams:
            stream.add(self._copy(item))

    def close(self, error: WorldroomError | None) -> None:
        self.closed, self.error = True, error
        for stream in self.streams:
            stream.news.set()


class Stream(Generic[_Item]):
    def __init__(self, source: Readers[_Item]) -> None:
        self.news = asyncio.Event()
        self._unread: deque[_Item] = deque(maxlen=MAX_UNREAD_FRAMES)
        self._source = source
        self._has_dropped = False
        source.streams.add(self)

    def add(self, item: _Item) -> None:
        if len(self._unread) == MAX_UNREAD_FRAMES and not self._has_dropped:
            self._has_dropped = True
            log.warning("Sound is not read as fast as it comes, so the oldest is being dropped.")
        self._unread.append(item)
        self.news.set()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> _Item:
        while not self._unread:
            if self not in self._source.streams:
                raise StopAsyncIteration
            if self._source.closed:
                raise self._source.error or StopAsyncIteration
            self.news.clear()
            await self.news.wait()
        return self._unread.popleft()

    async def aclose(self) -> None:
        self._source.streams.discard(self)
        self._unread.clear()
        self.news.set()
