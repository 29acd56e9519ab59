"""Answering in the chat. The account's few events are shared fairly, and some are left over."""

import asyncio
import contextlib
import hashlib
import re
import time
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

from worldroom.client.background import in_background
from worldroom.client.mail import Mail
from worldroom.hosting.chat.history import ANSWERS
from worldroom.matrix.posts import Post
from worldroom.matrix.state import RoomState

MAX_ANSWER_LENGTH = 7000
_THROTTLED_S = 1.5
"""A message that takes so long has most likely waited out the homeserver's rate limit."""
_EVENT_S = 5.0
"""Synapse allows one event in so long."""


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    file: dict[str, Any] = field(default_factory=dict)
    """The keys of an `m.file` message, whose caption `text` then is."""


def relation_to(post: Post) -> dict[str, Any]:
    thread = {"rel_type": "m.thread", "event_id": post.thread} if post.thread else {}
    return thread | {"m.in_reply_to": {"event_id": post.event_id}, ANSWERS: post.event_id}


class Answers:
    """Rooms take turns, and within a room its members do."""

    def __init__(self, mail: Mail) -> None:
        self._mail = mail
        self._rooms: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._turn = asyncio.Lock()
        self._not_before = 0.0

    async def send(self, state: RoomState, answer: Answer, relation: dict[str, Any]) -> None:
        # An empty `m.mentions` pings nobody. Older clients look for the words instead.
        body = re.sub(r"(?i)@(?=room\b)", "@\u2060", answer.text[:MAX_ANSWER_LENGTH])
        content = {"msgtype": "m.notice", "body": body, "m.mentions": {}, "m.relates_to": relation}
        once = "answer-" + hashlib.sha256(relation[ANSWERS].encode()).hexdigest()[:24]
        async with self._rooms.setdefault(state.room_id, asyncio.Lock()):
            await self._post_in_turn(state, content | answer.file, once)

    async def _post_in_turn(self, state: RoomState, content: dict[str, Any], once: str) -> None:
        async with contextlib.AsyncExitStack() as stack:
            async with self._turn:
                await asyncio.sleep(max(0, self._not_before - time.monotonic()))
                started, post = time.monotonic(), self._mail.post(state, content, once)
                posting = await stack.enter_async_context(in_background(post))
                # No longer, so that a room that is slow to encrypt for holds up no other.
                await asyncio.wait([posting], timeout=_EVENT_S)
                if time.monotonic() - started > _THROTTLED_S:
                    self._not_before = time.monotonic() + _EVENT_S  # one is left for a checkpoint
            await asyncio.wait([posting])
