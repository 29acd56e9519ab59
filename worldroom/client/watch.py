"""One room, kept up to date from the inbox."""

import asyncio
import contextlib
import logging
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, replace

from worldroom.client.background import in_background
from worldroom.client.faults import as_error
from worldroom.matrix import rooms
from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited, Unreachable
from worldroom.matrix.inbox import Inbox
from worldroom.matrix.orders import Publish
from worldroom.matrix.session import Session
from worldroom.matrix.state import RoomState, StateEvent
from worldroom.matrix.sync import TURN, Batch, ChatLine, RoomNews, ToDevice
from worldroom.replication.allowance import Allowance
from worldroom.replication.errors import ProtocolError
from worldroom.replication.room import DENIED, Room
from worldroom.replication.signals import Envelope, Signal, pull_signal
from worldroom.worlds.errors import Refused, WorldroomError

NOT_ENCRYPTED = "[not encrypted] "
SIGNALS_PER_S = 20
SIGNAL_BURST = 400
STRANGERS_SIGNALS_PER_S = 2
"""Of all who are not joined, together. They get nothing but a refusal."""
_MAX_SENDERS = 4096
_MAX_WAITING_BATCHES = 1000
"""Past this, batches are dropped and the room's state is read afresh."""
_RETRY_S = 2.0

log = logging.getLogger(__name__)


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
        self._in_doubt = asyncio.Event()
        """The state must be read afresh."""
        self._rereads = Allowance(0.1, 5, time.monotonic())
        self._meanwhile: list[StateEvent] | None = None
        """What sync has brought since that reading began."""
        self._has_keys = False
        self._queued_problem: str | None = None
        self._listeners: list[Callable[[Update], None]] = []
        self._allowances: OrderedDict[str, Allowance] = OrderedDict()
        rate = STRANGERS_SIGNALS_PER_S
        self._strangers = Allowance(rate, 10 * rate, time.monotonic())

    @contextlib.asynccontextmanager
    async def following(self, inbox: Inbox) -> AsyncIterator[None]:
        # Listening starts before the state is read, so no change falls between the two.
        with inbox.listening(self._queue):
            self.state = await rooms.read_state(self._session, self.state.room_id)
            await self._publish_keys(inbox)
            try:
                # Apart, so that no request to the homeserver holds a ban back.
                async with (
                    in_background(self._or_end(self._pass_news_on)),
                    in_background(self._or_end(self._reread_when_in_doubt)),
                    in_background(self._or_end(lambda: self._catch_up_with_encryption(inbox))),
                ):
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
        about_us = self.state.room_id in batch.rooms or batch.signals_of(self.state.room_id)
        if about_us or batch.gap or batch.problem != self._queued_problem:
            if self._batches.full():
                self._in_doubt.set()
            else:
                self._batches.put_nowait(batch)
                self._queued_problem = batch.problem

    async def _or_end(self, work: Callable[[], Awaitable[None]]) -> None:
        """A watch that had stopped unnoticed would let the banned stay."""
        try:
            await work()
        except Exception as error:
            self._end(as_error(error, self.state.room_id))

    def _end(self, why: WorldroomError) -> None:
        if self.ended is None:
            self.ended = why
            self._tell(Update(list(self.state.events.values()), [], []))

    async def _pass_news_on(self) -> None:
        while True:
            batch = await self._batches.get()
            if self.ended is not None:
                return
            self.problem = batch.problem
            if batch.logged_out:
                raise LoggedOut(batch.problem)
            news = batch.rooms.get(self.state.room_id, RoomNews([], []))
            changes, is_unsure = self.state.follow(news.state)
            if self._meanwhile is not None:
                self._meanwhile += news.state
            # A batch can be older than the state that we read, so a leave must be confirmed.
            is_out = not self.state.is_joined(self._session.user_id)
            if is_unsure or is_out or batch.gap or self._is_hit(news):
                self._in_doubt.set()
            chat = [self._as_shown(line) for line in news.chat]
            signals = self._read_signals(batch.signals_of(self.state.room_id))
            self._tell(Update(changes, chat, list(signals)))

    async def _publish_keys(self, inbox: Inbox) -> None:
        """Until then, nobody in an encrypted room can reach this device."""
        if self.state.is_encrypted and not self._has_keys:
            await inbox.order(Publish())
            self._has_keys = True

    async def _catch_up_with_encryption(self, inbox: Inbox) -> None:
        """It can be turned on while we are inside."""
        await self.until(lambda state: state.is_encrypted)
        while True:
            try:
                return await self._publish_keys(inbox)
            except (Unreachable, RateLimited):
                await asyncio.sleep(_RETRY_S)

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
            try:
                listener(update)
            except Exception:  # the other listeners must still hear of it
                log.exception("News of %s was not handled.", self.state.room_id)

    async def _reread_when_in_doubt(self) -> None:
        while self.ended is None:
            await self._in_doubt.wait()
            self._in_doubt.clear()
            try:
                await self._reread()
            except (Unreachable, RateLimited):
                self._in_doubt.set()
                await asyncio.sleep(_RETRY_S)
            # Any member can redact their own state, which must not keep us reading.
            if not self._rereads.spend(1, time.monotonic()):
                await asyncio.sleep(_RETRY_S)

    async def _reread(self) -> None:
        self._meanwhile = []
        try:
            state = await rooms.read_state(self._session, self.state.room_id)
        except (Unreachable, RateLimited, LoggedOut):
            raise
        except MatrixError:
            raise Refused(self._why_out()) from None
        finally:
            meanwhile, self._meanwhile = self._meanwhile, None
        before, self.state = self.state, state
        if not state.is_joined(self._session.user_id):
            raise Refused(self._why_out())
        _, is_unsure = state.follow(meanwhile)
        if is_unsure:
            self._in_doubt.set()
        if state.events != before.events:
            self._tell(Update(list(state.events.values()), [], []))

    def _why_out(self) -> str:
        out, me = "You are no longer in this world's room", self._session.user_id
        if self.state.is_denied(me):
            return DENIED
        event = self.state.events.get(("m.room.member", me))
        if event is None or event.sender == me:
            return f"{out}. Join it again, or ask a moderator."
        reason = event.content.get("reason")
        why = f" ({reason[:300]})" if isinstance(reason, str) and reason.strip() else ""
        if event.content.get("membership") == "ban":
            return f"{out}: {event.sender} banned you{why}. Ask a moderator."
        return f"{out}: {event.sender} removed you{why}. Join it again, or ask a moderator."

    def _read_signals(self, messages: list[ToDevice]) -> Iterator[Incoming]:
        for message in (each for each in messages if each.type != TURN):
            if (message.encrypted or not self.state.is_encrypted) and self._allows(message.sender):
                with contextlib.suppress(ProtocolError):
                    yield Incoming(message, *pull_signal(message.type, message.content))

    def _allows(self, sender: str) -> bool:
        now = time.monotonic()
        if not self.state.is_joined(sender):
            return self._strangers.spend(1, now)
        if sender not in self._allowances:
            self._allowances[sender] = Allowance(SIGNALS_PER_S, SIGNAL_BURST, now)
            if len(self._allowances) > _MAX_SENDERS:
                self._allowances.popitem(last=False)
        return self._allowances[sender].spend(1, now)
