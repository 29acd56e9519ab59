"""A room's past messages. The bots' answers among them are the only record of what has run."""

import contextlib
import json
from collections.abc import AsyncGenerator, Callable
from typing import Any, TypeAlias
from urllib.parse import urlencode

from worldroom.client.account import Account
from worldroom.matrix.errors import MatrixError
from worldroom.matrix.posts import object_at, text_at
from worldroom.matrix.session import v3
from worldroom.matrix.sync import ENCRYPTED, ChatLine

ANSWERS = "dev.worldroom.answers"
"""In an answer's `m.relates_to`, which is never encrypted: the ID of the command's event."""
MAX_EVENTS = 2000
_PAGES = (10, 40, *[150] * 13)
"""They add up to MAX_EVENTS. Most readers stop within the first."""

Event: TypeAlias = dict[str, Any]


class History:
    def __init__(self, account: Account, room_id: str, is_heeded: Callable[[str], bool]) -> None:
        """`is_heeded` tells whose answers count."""
        self._account = account
        self._room_id = room_id
        self._is_heeded = is_heeded
        self._read_up_to = ""

    async def unanswered(self, since_ms: int) -> list[ChatLine]:
        """Oldest first, and none that an earlier call gave. A sender's commands are seen to in
        order, so an answer to one settles all before it."""
        answered: set[str] = set()
        settled = {self._account.session.user_id}
        events: list[Event] = []
        newest = ""
        too_old = 0  # in a row, since one alone may be from a homeserver whose clock is slow
        async with self._backwards() as past:
            async for event in past:
                event_id, sender = event["event_id"], event["sender"]
                newest = newest or event_id
                too_old = too_old + 1 if event["origin_server_ts"] < since_ms else 0
                if event_id == self._read_up_to or too_old == _PAGES[0]:
                    break
                answered.add(self._answers(event))
                if event_id in answered:
                    settled.add(sender)
                if sender not in settled and not too_old:
                    events.append(event)
        lines = await self._account.mail.read(self._room_id, events[::-1])
        self._read_up_to = newest
        return lines

    async def is_settled(self, sender: str, event_id: str) -> bool:
        """It was answered, or a later command of its sender was, or it was deleted."""
        answered: set[str] = set()
        async with self._backwards() as past:
            async for event in past:
                answered.add(self._answers(event))
                if event_id in answered or (
                    event["sender"] == sender and event["event_id"] in answered
                ):
                    return True
                if event["event_id"] == event_id:
                    return not event.get("content")
        return False

    async def has_answered(self, event_id: str, since_ms: int) -> bool:
        """Whether this very bot has."""
        async with self._backwards(self._account.session.user_id) as past:
            async for event in past:
                if self._answers(event) == event_id or event["origin_server_ts"] < since_ms:
                    return self._answers(event) == event_id
        return False

    async def before(self, sender: str, event_id: str, count: int) -> list[ChatLine]:
        """What one person said before that event, newest first."""
        events: list[Event] = []
        is_past = False
        async with self._backwards(sender) as past:
            async for event in past:
                if is_past:
                    events.append(event)
                is_past = is_past or event["event_id"] == event_id
                if len(events) == count:
                    break
        return await self._account.mail.read(self._room_id, events)

    async def line(self, event_id: str) -> ChatLine | None:
        try:
            path = v3("rooms", self._room_id, "event", event_id)
            event = await self._account.session.request("GET", path)
        except MatrixError as error:
            if error.status in (400, 403, 404):
                return None
            raise
        return next(iter(await self._account.mail.read(self._room_id, [event])), None)

    def _answers(self, event: Event) -> str:
        answers = text_at(event, "content", "m.relates_to", ANSWERS)
        return answers if answers and self._is_heeded(event["sender"]) else ""

    def _backwards(self, sender: str = "") -> contextlib.aclosing[AsyncGenerator[Event, None]]:
        return contextlib.aclosing(self._pages(sender))

    async def _pages(self, sender: str) -> AsyncGenerator[Event, None]:
        wanted = {"types": ["m.room.message", ENCRYPTED]} | (
            {"senders": [sender]} if sender else {}
        )
        query = {"dir": "b", "filter": json.dumps(wanted)}
        for limit in _PAGES:
            path = f"{v3('rooms', self._room_id, 'messages')}?{urlencode(query)}&limit={limit}"
            page = object_at(await self._account.session.request("GET", path))
            for event in page.get("chunk", ()):
                is_whole = text_at(event, "event_id") and text_at(event, "sender")
                if is_whole and type(event.get("origin_server_ts")) is int:
                    yield event
            if not (end := text_at(page, "end")):
                return
            query["from"] = end
