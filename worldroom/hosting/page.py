"""The WebSocket of a page that acts as the account. Its messages are in docs/protocol.md."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec
from aiohttp import web

from worldroom.client.account import Account
from worldroom.client.watch import RoomWatch, Update
from worldroom.hosting.lending import Lending
from worldroom.hosting.page_socket import IceServers, PageSocket, Request, Say, SendSignal
from worldroom.matrix import rooms
from worldroom.matrix.errors import MatrixError
from worldroom.matrix.guest_state import GUEST_BAN, GUEST_LINK, well_formed
from worldroom.matrix.session import v3
from worldroom.matrix.state import StateEvent
from worldroom.replication.messages import MAX_SENTENCE, Name, Sentence
from worldroom.worlds.errors import Refused

WRITABLE_TYPES = (GUEST_LINK, GUEST_BAN)


class _SetIgnored(Request, tag="set_ignored"):
    user_id: Name
    ignored: bool


class _LookUp(Request, tag="look_up"):
    room: Sentence


class _Travel(Request, tag="travel"):
    room: Sentence


class _Expel(Request, tag="expel"):
    user_id: Name
    how: Literal["kick", "ban"]
    reason: str = ""


class _WriteState(Request, tag="write_state"):
    event_type: Name
    state_key: Sentence
    content: dict[str, Any]


_Request = SendSignal | Say | IceServers | _SetIgnored | _LookUp | _Travel | _Expel | _WriteState


class Page(PageSocket):
    requests = msgspec.json.Decoder(_Request)

    def __init__(
        self, account: Account, lending: Lending, watch: RoomWatch, websocket: web.WebSocketResponse
    ) -> None:
        super().__init__(account, watch, websocket, account.session.user_id)
        self._lending = lending
        self._greeted = False
        self._ignored: list[str] = []

    async def run(self, world: str | None) -> None:
        """`world` is how `Lending` knows this page's."""
        self._ignored = self._ignored_here()
        self._greet(
            world=world,
            state=self._as_heeded(self.watch.state.events.values()),
            ignored=self._ignored,
            relay_only=self._account.ice.relay_only,
        )
        self._greeted = True
        with self._account.blocks.listening(self._tell_ignored):
            await self._converse()

    def report_progress(self, url: str, done: int, total: int | None) -> None:
        if self._greeted and self._unsent.empty():
            self._post("progress", url=url, done=done, total=total)

    def _hear(self, update: Update) -> None:
        if self.watch.closed and self.watch.ended is None:
            self._hang_up()  # the world has moved: the next socket gets its new room
        if update.state:
            self._tell_ignored()
            self._post("state", events=self._as_heeded(update.state))
        for line in update.chat:
            if line.sender not in self._account.blocks.user_ids:
                self._post("chat", sender=line.sender, text=line.text)
        for incoming in update.signals_for(self.visit):
            raw = incoming.raw
            if incoming.envelope.guest is None:  # a page hosts nobody
                self._post("signal", sender=raw.sender, event_type=raw.type, content=raw.content)
        self._tell_problem(self.watch.problem)

    def _tell_ignored(self) -> None:
        if (ignored := self._ignored_here()) != self._ignored:
            self._ignored = ignored
            self._post("ignored", user_ids=ignored)

    def _ignored_here(self) -> list[str]:
        """The page is lent one room, so it learns only of those who have been in it."""
        return sorted(filter(self._has_been_here, self._account.blocks.user_ids))

    def _has_been_here(self, user_id: str) -> bool:
        return ("m.room.member", user_id) in self.watch.state.events

    def _as_heeded(self, events: Iterable[StateEvent]) -> list[StateEvent]:
        """A tombstone that leads nowhere is blanked, or the page would say "moving" for ever."""
        return [
            msgspec.structs.replace(event, content={})
            if event.type == "m.room.tombstone" and not self.watch.is_replaced
            else event
            for event in events
        ]

    async def _carry_out(self, request: _Request) -> object:
        mail, state = self._account.mail, self.watch.state
        match request:
            case IceServers():
                return await self._ice_servers()
            case _LookUp():
                return await self._lending.look_up(request.room)
            case _Travel():
                return await self._lending.travel(request.room, state.room_id)
            case Say():
                async with self._chat_order:
                    await mail.say(state, request.text)
            case _Expel():
                await self._expel(request)
            case _WriteState():
                await self._write_state(request)
            case _SetIgnored():
                if not self._has_been_here(request.user_id):
                    raise Refused("A page may block only people who have been in its room.")
                await self._account.blocks.change(request.user_id, blocked=request.ignored)
            case SendSignal():
                self._read_signal(request)
                if not state.is_joined(request.user_id):
                    raise Refused("A page may signal only members of its room.")
                devices = {request.user_id: request.device_id}
                await mail.signal(state, devices, request.event_type, request.content)
        return None

    async def _expel(self, request: _Expel) -> None:
        if request.user_id == self.user_id or not self._has_been_here(request.user_id):
            raise Refused(f"A page may {request.how} only others who have been in its room.")
        if len(request.reason) > MAX_SENTENCE:
            raise Refused(f"A reason may have {MAX_SENTENCE:,} characters. Shorten it.")
        body = {"user_id": request.user_id} | ({"reason": request.reason} if request.reason else {})
        path = v3("rooms", self.watch.state.room_id, request.how)
        try:
            await self._account.session.request("POST", path, body)
        except MatrixError as error:
            if error.status != 403:
                raise
            why = error.detail.rstrip(".")
            raise Refused(f"You may not {request.how} them ({why}). Ask a room admin.") from None

    async def _write_state(self, request: _WriteState) -> None:
        kind, key, state = request.event_type, request.state_key, self.watch.state
        if kind not in WRITABLE_TYPES:
            raise Refused(f"A page may write only {' and '.join(WRITABLE_TYPES)}.")
        if not (content := well_formed(kind, key, request.content)):
            raise Refused(f"That is no well-formed {kind} event. See docs/protocol.md.")
        if state.power(self.user_id) < (needed := state.power_to_write(kind)):
            raise Refused(f"That takes power {needed} in this room. Ask a room admin.")
        await rooms.write_event(self._account.session, state.room_id, kind, key, content)
