"""One page's WebSocket. Its messages are in docs/protocol.md."""

import asyncio
import contextlib
import secrets
from collections.abc import Iterable
from typing import Any, Literal

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web

from worldroom.client.account import Account
from worldroom.client.background import in_background
from worldroom.client.watch import RoomWatch, Update
from worldroom.hosting.lending import Lending
from worldroom.matrix import rooms
from worldroom.matrix.session import v3
from worldroom.matrix.signalling import send_signal
from worldroom.matrix.state import StateEvent
from worldroom.replication.messages import Count, Name, Sentence, new_visit
from worldroom.replication.signals import pull_signal
from worldroom.worlds.errors import Refused, WorldroomError

MAX_UNSENT = 2000
"""A page that falls further behind is closed, and reconnects to a fresh state."""
MAX_REQUESTS = 64


class _Signal(msgspec.Struct, tag="signal"):
    id: Count
    user_id: Name
    device_id: Name
    event_type: Name
    content: dict[str, Any]


class _Say(msgspec.Struct, tag="say"):
    id: Count
    text: str


class _IceServers(msgspec.Struct, tag="ice_servers"):
    id: Count


class _SetIgnored(msgspec.Struct, tag="set_ignored"):
    id: Count
    user_id: Name
    ignored: bool


class _LookUp(msgspec.Struct, tag="look_up"):
    id: Count
    room: Sentence


class _Travel(msgspec.Struct, tag="travel"):
    id: Count
    room: Sentence


class _Expel(msgspec.Struct, tag="expel"):
    id: Count
    user_id: Name
    how: Literal["kick", "ban"]
    reason: Sentence


_Request = _Signal | _Say | _IceServers | _SetIgnored | _LookUp | _Travel | _Expel
_REQUESTS: msgspec.json.Decoder[_Request] = msgspec.json.Decoder(_Request)


class Page:
    def __init__(
        self, account: Account, lending: Lending, watch: RoomWatch, websocket: web.WebSocketResponse
    ) -> None:
        self.websocket = websocket
        self._account = account
        self._lending = lending
        self.watch = watch
        self.visit = new_visit(account.session.user_id, secrets.token_hex(4))
        self._unsent: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue(MAX_UNSENT)
        self._overflowed = False
        self._greeted = False
        self._problem: str | None = None
        self._ignored: list[str] = []
        self._chat_order = asyncio.Lock()

    async def run(self, world: str | None) -> None:
        """`world` is how `Lending` knows this page's."""
        session, state = self._account.session, self.watch.state
        self._ignored = self._ignored_here()
        self._post(
            "ready",
            user_id=session.user_id,
            device_id=session.device_id,
            room_id=state.room_id,
            world=world,
            visit=self.visit,
            state=self._as_heeded(state.events.values()),
            ignored=self._ignored,
            relay_only=self._account.ice.relay_only,
        )
        self._greeted = True
        self._hear(Update([], [], []))
        with self.watch.listening(self._hear), self._account.blocks.listening(self._tell_ignored):
            async with in_background(self._write()):
                await self._read()

    def report_progress(self, url: str, done: int, total: int | None) -> None:
        if self._greeted and self._unsent.empty():
            self._post("progress", url=url, done=done, total=total)

    def _hear(self, update: Update) -> None:
        if self.watch.closed and self.watch.ended is None and not self._unsent.full():
            self._unsent.put_nowait(None)  # the world has moved: the next socket gets its new room
        if update.state:
            self._tell_ignored()
            self._post("state", events=self._as_heeded(update.state))
        for line in update.chat:
            if line.sender not in self._account.blocks.user_ids:
                self._post("chat", sender=line.sender, text=line.text)
        for incoming in update.signals_for(self.visit):
            raw = incoming.raw
            self._post("signal", sender=raw.sender, event_type=raw.type, content=raw.content)
        if self.watch.problem != self._problem:
            self._problem = self.watch.problem
            self._post("homeserver", problem=self._problem)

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

    def _post(self, kind: str, **fields: object) -> None:
        if self._unsent.full():
            self._overflowed = True
        else:
            self._unsent.put_nowait({"type": kind, **fields})

    async def _write(self) -> None:
        with contextlib.suppress(ConnectionError):
            while not self._overflowed and (message := await self._unsent.get()):
                await self.websocket.send_str(msgspec.json.encode(message).decode())
            await self.websocket.close(code=WSCloseCode.TRY_AGAIN_LATER)

    async def _read(self) -> None:
        under_way: set[asyncio.Task[None]] = set()
        async with asyncio.TaskGroup() as tasks:
            async for message in self.websocket:
                try:
                    request = _REQUESTS.decode(
                        message.data if message.type is WSMsgType.TEXT else ""
                    )
                except (msgspec.DecodeError, RecursionError):
                    await self.websocket.close(code=WSCloseCode.UNSUPPORTED_DATA)
                    break
                if len(under_way) >= MAX_REQUESTS:
                    self._post("result", id=request.id, error="Too many requests. Slow down.")
                    continue
                task = tasks.create_task(self._answer(request))
                under_way.add(task)
                task.add_done_callback(under_way.discard)
            for task in under_way:
                task.cancel()

    async def _answer(self, request: _Request) -> None:
        try:
            self._post("result", id=request.id, value=await self._carry_out(request))
        except WorldroomError as error:
            self._post("result", id=request.id, error=str(error))

    async def _carry_out(self, request: _Request) -> object:
        session, state = self._account.session, self.watch.state
        match request:
            case _IceServers():
                return self._account.ice.reachable_servers(await self._account.turn.get())
            case _LookUp():
                return await self._lending.look_up(request.room)
            case _Travel():
                return await self._lending.travel(request.room, state.room_id)
            case _Say():
                async with self._chat_order:
                    await rooms.say(session, state.room_id, request.text)
            case _Expel():
                reason = {"reason": request.reason} if request.reason else {}
                path = v3("rooms", state.room_id, request.how)
                await session.request("POST", path, {"user_id": request.user_id} | reason)
            case _SetIgnored():
                if not self._has_been_here(request.user_id):
                    raise Refused("A page may block only people who have been in its room.")
                await self._account.blocks.change(request.user_id, blocked=request.ignored)
            case _Signal():
                envelope, _ = pull_signal(request.event_type, request.content)
                ours = (state.room_id, session.device_id, self.visit)
                if (envelope.room_id, envelope.device_id, envelope.visit) != ours:
                    raise Refused("A page may signal only as its own visit, in its own room.")
                if not state.is_joined(request.user_id):
                    raise Refused("A page may signal only members of its room.")
                devices = {request.user_id: request.device_id}
                await send_signal(session, devices, request.event_type, request.content)
        return None
