"""Events on their way to whoever iterates over them."""

import asyncio
from collections import deque
from weakref import WeakKeyDictionary

from worldroom.replication.events import Event
from worldroom.worlds.errors import WorldroomError

MAX_UNREAD_EVENTS = 10_000
"""Past this, a stream drops its oldest."""


class Broadcast:
    def __init__(self) -> None:
        self.closed = False
        self.error: WorldroomError | None = None
        self._streams: WeakKeyDictionary[EventStream, None] = WeakKeyDictionary()
        """In order, so that a simulated run always wakes them alike."""

    def subscribe(self) -> "EventStream":
        stream = EventStream(self)
        self._streams[stream] = None
        return stream

    def publish(self, event: Event) -> None:
        for stream in self._streams:
            stream.unread.append(event)
            stream.news.set()

    def close(self, error: WorldroomError | None) -> None:
        self.closed, self.error = True, error
        for stream in self._streams:
            stream.news.set()


class EventStream:
    def __init__(self, source: Broadcast) -> None:
        self.unread: deque[Event] = deque(maxlen=MAX_UNREAD_EVENTS)
        self.news = asyncio.Event()
        self._source = source

    def __aiter__(self) -> "EventStream":
        return self

    async def __anext__(self) -> Event:
        while not self.unread:
            if self._source.closed:
                raise self._source.error or StopAsyncIteration
            self.news.clear()
            await self.news.wait()
        return self.unread.popleft()
