"""One room's commands: each person's in the order sent, and each once."""

import asyncio
import logging
import time
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from worldroom.client.watch import Update
from worldroom.hosting.chat import language, telling
from worldroom.hosting.chat.answers import Answer, relation_to
from worldroom.hosting.chat.call import Call
from worldroom.hosting.chat.history import ANSWERS, History
from worldroom.hosting.chat.language import HINT, Request
from worldroom.hosting.chat.office import VERBS, Office
from worldroom.hosting.chat.turns import Turns
from worldroom.hosting.resident import Resident
from worldroom.matrix.errors import LoggedOut, RateLimited, Unreachable
from worldroom.matrix.state import RoomState
from worldroom.matrix.sync import Batch, ChatLine
from worldroom.worlds.errors import Refused, WorldroomError

MAX_AGE_S = 3600
MAX_WAITING_EACH = 10
MAX_PEOPLE_WAITING = 500
MAX_RUN_S = 600.0
_MAX_UNREAD = 1000
_REMEMBERED = 5000
_TRIES = 3
_RETRY_S = 2.0
_MAX_RETRY_S = 30.0
_FLOOD = "(flood)"

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Queue:
    waiting: deque[Request] = field(default_factory=deque)
    refused: Request | None = None
    """The latest that found the queue full. One answer to it settles all of those."""


class Desk:
    def __init__(self, office: Office, resident: Resident) -> None:
        self._office = office
        self._resident = resident
        self._watch = resident.watch
        self._me = resident.account.session.user_id
        self._turns = Turns(resident.account.session, self._watch)
        self._history = History(resident.account, self._state.room_id, self._turns.is_heeded)
        self._queues: dict[str, _Queue] = {}
        self._seen: OrderedDict[str, None] = OrderedDict()
        self._unread: deque[Request] = deque(maxlen=_MAX_UNREAD)
        self._has_missed = True
        self._news = asyncio.Event()
        self._tasks = asyncio.TaskGroup()

    @property
    def _state(self) -> RoomState:
        return self._watch.state

    async def run(self) -> None:
        with self._watch.listening(self._hear), self._resident.account.listening(self._hear_batch):
            async with self._tasks:
                self._tasks.create_task(self._guarded(self._greet()))
                while True:
                    if self._has_missed:
                        self._has_missed = False
                        await self._guarded(self._catch_up())
                    while self._unread:
                        self._admit(self._unread.popleft())
                    await self._news.wait()
                    self._news.clear()

    # Hearing

    def _hear(self, update: Update) -> None:
        for request in filter(None, map(self._read, update.chat)):
            self._has_missed |= len(self._unread) == _MAX_UNREAD
            self._unread.append(request)
            self._news.set()

    def _hear_batch(self, batch: Batch) -> None:
        for message in batch.signals_of(self._state.room_id):
            self._turns.hear(message)
        news = batch.rooms.get(self._state.room_id)
        if batch.gap or (news and news.limited):
            self._has_missed = True
            self._news.set()

    def _read(self, line: ChatLine) -> Request | None:
        return language.read_request(self._state, line, self._me)

    async def _catch_up(self) -> None:
        async def read() -> list[ChatLine]:
            async with self._office.catching_up:
                return await self._history.unanswered(max(_oldest_ms(), self._joined()[1]))

        for request in filter(None, map(self._read, await _persistently(read))):
            if request.verb != HINT:
                self._admit(request)

    def _admit(self, request: Request) -> None:
        sender, state = request.sender, self._state
        if request.post.event_id in self._seen or state.power(self._me) < state.power_to_post:
            return
        self._seen[request.post.event_id] = None
        if len(self._seen) > _REMEMBERED:
            self._seen.popitem(last=False)
        queue = self._queues.get(sender)
        if request.verb == HINT and (queue or not self._office.person(sender).hints.spend()):
            return
        if queue is None:
            if len(self._queues) >= MAX_PEOPLE_WAITING:
                return
            queue = self._queues[sender] = _Queue()
            self._tasks.create_task(self._serve(sender, queue))
        if queue.refused or len(queue.waiting) >= MAX_WAITING_EACH:
            queue.refused = Request(sender, _FLOOD, "", request.post)
        else:
            queue.waiting.append(request)

    # Running

    async def _serve(self, sender: str, queue: _Queue) -> None:
        try:
            while queue.waiting or queue.refused:
                await self._turns.wait_for_others(sender)
                await self._guarded(self._drop_settled(queue))
                if queue.waiting or queue.refused:
                    async with self._turns.taking(sender) as is_ours:
                        while is_ours and (request := _next(queue)):
                            await self._guarded(self._see_to(request, queue))
        finally:
            del self._queues[sender]

    async def _drop_settled(self, queue: _Queue) -> None:
        """Before taking a turn, which would hold back a better bot for nothing."""
        while queue.waiting and await self._is_settled(queue.waiting[0]):
            queue.waiting.popleft()
        refused = None if queue.waiting else queue.refused
        if refused and await self._is_settled(refused) and queue.refused is refused:
            queue.refused = None

    async def _see_to(self, request: Request, queue: _Queue) -> None:
        person = self._office.person(request.sender)
        async with person.turn:
            if request.verb == HINT and queue.waiting:
                return
            await person.wait_for_allowance()
            answer = await self._outcome(request)
        if answer and answer.text:
            await self._send(answer, relation_to(request.post))

    async def _outcome(self, request: Request) -> Answer | None:
        """None if it is not to run, and needs no answer."""
        for tries_left in reversed(range(_TRIES)):
            if await self._is_settled(request) or not self._state.is_joined(request.sender):
                return None
            try:
                async with asyncio.timeout(MAX_RUN_S):
                    return await self._run(request)
            except LoggedOut:
                raise
            except (Unreachable, RateLimited) as error:
                log.warning("A command in %s met a fault. %s", self._state.room_id, error)
                await asyncio.sleep(_RETRY_S if tries_left else 0)
            except WorldroomError as error:
                return Answer(language.plain(str(error), 1000))
            except TimeoutError:
                return Answer("That took too long, and I gave it up. Try again later.")
            except Exception:
                log.exception("A command failed in %s.", self._state.room_id)
                return Answer("That failed by a fault of mine. My operator's log has the cause.")
        return Answer("A homeserver failed or was too busy, so I gave that up. Try again later.")

    async def _run(self, request: Request) -> Answer:
        if request.post.at_ms < _oldest_ms() and request.verb != HINT:
            raise Refused(
                "By my clock that is over an hour old, so I did not run it. Send it again."
            )
        if request.verb == _FLOOD:
            raise Refused(
                f"I keep {MAX_WAITING_EACH} of your commands waiting. I did not run this one, or "
                "those unanswered before it. Slow down."
            )
        deed = telling.hint if request.verb == HINT else VERBS.get(request.verb)
        if deed is None:
            raise language.unknown(request.verb, VERBS)
        office, room_id = self._office, self._state.room_id
        log.info("%s: %s in %s", request.sender, request.verb, room_id, extra={"room_id": room_id})
        shared = office.public_url, office.transfers, office.person(request.sender).uploads
        return await deed(Call(request, office.house, self._resident, self._history, *shared))

    async def _greet(self) -> None:
        """Once for each time that it joins, and only if it needs something."""
        event_id, at_ms = self._joined()
        is_new = self._office.house.settings.invitations.are_taken and at_ms > _oldest_ms()
        if not (is_new and telling.needs(self._state, self._me)):
            return
        has_greeted = await _persistently(partial(self._history.has_answered, event_id, at_ms))
        if not has_greeted and (needs := telling.needs(self._state, self._me)):
            text = f"Hello. {needs}\nFor all my commands: !world help"
            await self._send(Answer(text), {ANSWERS: event_id})

    def _joined(self) -> tuple[str, int]:
        event = self._state.events["m.room.member", self._me]
        return event.event_id, event.origin_server_ts

    async def _is_settled(self, request: Request) -> bool:
        asking = partial(self._history.is_settled, request.sender, request.post.event_id)
        return await _persistently(asking)

    async def _send(self, answer: Answer, relation: dict[str, object]) -> None:
        await _persistently(lambda: self._office.answers.send(self._state, answer, relation))

    async def _guarded(self, work: Awaitable[None]) -> None:
        """A refusal costs one command. The watch finds out by itself if we are out of the room."""
        try:
            await work
        except WorldroomError as error:
            log.warning("A command in %s goes unanswered. %s", self._state.room_id, error)


def _next(queue: _Queue) -> Request | None:
    if queue.waiting:
        return queue.waiting.popleft()
    request, queue.refused = queue.refused, None
    return request


def _oldest_ms() -> int:
    return int((time.time() - MAX_AGE_S) * 1000)


async def _persistently(attempt: Callable[[], Awaitable[_Result]]) -> _Result:
    """Outlasts a homeserver's outage."""
    retry_s, deadline = _RETRY_S, time.monotonic() + MAX_AGE_S
    while True:
        try:
            return await attempt()
        except (Unreachable, RateLimited):
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(retry_s)
        retry_s = min(2 * retry_s, _MAX_RETRY_S)
