"""One room, kept up to date from the inbox."""

import asyncio
import contextlib
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, replace

from worldroom.client.background import in_background
from worldroom.matrix import rooms
from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited, Unreachable
from worldroom.matrix.inbox import Inbox
from worldroom.matrix.orders import Publish
from worldroom.matrix.session import Session
from worldroom.matrix.state import RoomState, StateEvent
from worldroom.matrix.sync import Batch, ChatLine, RoomNews, ToDevice
from worldroom.replication.allowance import Allowance
from worldroom.replication.errors import ProtocolError
from worldroom.replication.room import Room
from worldroom.replication.signals import Envelope, Signal, pull_signal
from worldroom.worlds.errors import Refused, WorldroomError

NOT_ENCRYPTED = "[not encrypted] "
SIGNALS_PER_S = 20
SIGNAL_BURST = 400
_MAX_SENDERS = 4096
_MAX_WAITING_BATCHES = 1000
"""Past this, batches are dropped and the room's state is read afresh."""
_REREAD_RETRY_S = 2.0


@dataclass(frozen=True, slots=True)
class Incoming:
    raw: ToDevice
    envelope: Envelope
    signal: Signal


@dataclass(frozen=True, slots=True)
class Update:
    state: list[StateEvent]
    """Already applied."""
    chat: list[ChatLine]
    signals: list[Incoming]

    def signals_for(self, visit: str) -> list[Incoming]:
        return [each for each in self.signals if each.envelope.for_visit in (None, visit)]


class RoomWatch:
    def __init__(self, session: Session, room_id: str) -> None:
        self.state = RoomState(room_id, [])
        self.problem: str | None = None
        """Why sync is failing."""
        self.ended: WorldroomError | None = None
        """Why there will be no more news."""
        self.closed = False
        self._session = session
        self._ignored_replacement = ""
        self._batches: asyncio.Queue[Batch] = asyncio.Queue(_MAX_WAITING_BATCHES)
        self._missed = False
        self._has_keys = False
        self._queued_problem: str | None = None
        self._listeners: list[Callable[[Update], None]] = []
        self._allowances: OrderedDict[str, Allowance] = OrderedDict()

    @contextlib.asynccontextmanager
    async def following(self, inbox: Inbox) -> AsyncIterator[None]:
        # Listening starts before the state is read, so no change falls between the two.
        with inbox.listening(self._queue):
            self.state = await rooms.read_state(self._session, self.state.room_id)
            await self._publish_keys(inbox)
            try:
                async with in_background(self._run(inbox)):
                    yield
            finally:
                self.closed = True
                self._tell(Update([], [], []))

    @property
    def is_replaced(self) -> bool:
        return self.state.replacement not in ("", self._ignored_replacement)

    def ignore_tombstone(self) -> None:
        self._ignored_replacement = self.state.replacement
        self._tell(Update([self.state.events["m.room.tombstone", ""]], [], []))

    def room(self) -> Room:
        return replace(self.state.to_room(), replaced=self.is_replaced)

    @contextlib.contextmanager
    def listening(self, listener: Callable[[Update], None]) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    async def until(self, holds: Callable[[RoomState], object]) -> None:
        """Looks again only when the room's state changes."""
        changed = asyncio.Event()
        with self.listening(lambda update: changed.set() if update.state else None):
            while not holds(self.state):
                await changed.wait()
                changed.clear()

    def _queue(self, batch: Batch) -> None:
        about_us = self.state.room_id in batch.rooms or any(map(self._is_ours, batch.signals))
        if about_us or batch.gap or batch.problem != self._queued_problem:
            if self._batches.full():
                self._missed = True
            else:
                self._batches.put_nowait(batch)
                self._queued_problem = batch.problem

    def _is_ours(self, message: ToDevice) -> bool:
        return message.content.get("conf_id") == self.state.room_id

    async def _run(self, inbox: Inbox) -> None:
        me = self._session.user_id
        while self.ended is None:
            batch = await self._batches.get()
            news = batch.rooms.get(self.state.room_id, RoomNews([], []))
            self.problem = batch.problem
            changed = news.state
            self.state.apply(changed)
            # A batch can be older than the state that we read, so a leave is confirmed first.
            if batch.logged_out:
                self.ended = LoggedOut()
            elif batch.gap or self._missed or self._is_hit(news) or not self.state.is_joined(me):
                changed = await self._reread()
            if self.ended is None:
                await self._catch_up_with_encryption(inbox)
            chat = [self._as_shown(line) for line in news.chat]
            self._tell(Update(changed, chat, list(self._read_signals(batch.signals))))

    async def _publish_keys(self, inbox: Inbox) -> None:
        """Until then, nobody in an encrypted room can reach this device."""
        if self.state.is_encrypted and not self._has_keys:
            await inbox.order(Publish())
            self._has_keys = True

    async def _catch_up_with_encryption(self, inbox: Inbox) -> None:
        """It can be turned on while we are inside."""
        while True:
            try:
                return await self._publish_keys(inbox)
            except (Unreachable, RateLimited):
                await asyncio.sleep(_REREAD_RETRY_S)
            except WorldroomError as error:
                self.ended = error
                return

    def _as_shown(self, line: ChatLine) -> ChatLine:
        """A homeserver could have written what is not encrypted. What a bot relays for one of its
        guests is that guest's."""
        if self.state.is_encrypted and not line.encrypted:
            return ChatLine(line.sender, NOT_ENCRYPTED + line.text)
        if line.guest and self.room().vouches(line.sender, line.guest):
            mark = f"{self.state.display_name(line.guest)}: "
            if line.text.startswith(mark):
                return ChatLine(line.guest, line.text.removeprefix(mark))
        return line

    def _is_hit(self, news: RoomNews) -> bool:
        held = self.state.events.values() if news.redacted else ()
        return any(event.event_id in news.redacted for event in held)

    def _tell(self, update: Update) -> None:
        for listener in list(self._listeners):
            listener(update)

    async def _reread(self) -> list[StateEvent]:
        self._missed = False
        while True:
            try:
                self.state = await rooms.read_state(self._session, self.state.room_id)
                joined = self.state.is_joined(self._session.user_id)
            except (Unreachable, RateLimited):
                await asyncio.sleep(_REREAD_RETRY_S)
                continue
            except LoggedOut as error:
                self.ended = error
                return []
            except MatrixError:
                joined = False
            if not joined:
                self.ended = Refused(self._why_out())
            return list(self.state.events.values())

    def _why_out(self) -> str:
        out, me = "You are no longer in this world's room", self._session.user_id
        event = self.state.events.get(("m.room.member", me))
        if event is None or event.sender == me:
            return f"{out}. Join it again, or ask a moderator."
        reason = event.content.get("reason")
        why = f" ({reason[:300]})" if isinstance(reason, str) and reason.strip() else ""
        if event.content.get("membership") == "ban":
            return f"{out}: {event.sender} banned you{why}. Ask a moderator."
        return f"{out}: {event.sender} removed you{why}. Join it again, or ask a moderator."

    def _read_signals(self, messages: list[ToDevice]) -> Iterator[Incoming]:
        for message in filter(self._is_ours, messages):
            if (message.encrypted or not self.state.is_encrypted) and self._allows(message.sender):
                with contextlib.suppress(ProtocolError):
                    yield Incoming(message, *pull_signal(message.type, message.content))

    def _allows(self, sender: str) -> bool:
        now = time.monotonic()
        if sender not in self._allowances:
            self._allowances[sender] = Allowance(SIGNALS_PER_S, SIGNAL_BURST, now)
            if len(self._allowances) > _MAX_SENDERS:
                self._allowances.popitem(last=False)
        return self._allowances[sender].spend(1, now)
