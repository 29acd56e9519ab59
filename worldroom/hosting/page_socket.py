"""What a member's page and a guest's have in common: one WebSocket, its queue and its requests."""

import abc
import asyncio
import contextlib
import secrets
from typing import Any, ClassVar

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web

from worldroom.client.account import Account
from worldroom.client.background import in_background
from worldroom.client.watch import RoomWatch, Update
from worldroom.replication.messages import Count, Name, new_visit
from worldroom.replication.signals import Envelope, Signal, pull_signal
from worldroom.worlds.errors import Refused, WorldroomError

SUBPROTOCOL = "worldroom"
MAX_UNSENT = 2000
"""A page that falls further behind is closed, and reconnects to a fresh state."""
MAX_REQUESTS = 64


class Request(msgspec.Struct):
    id: Count


class SendSignal(Request, tag="signal"):
    user_id: Name
    device_id: Name
    event_type: Name
    content: dict[str, Any]


class Say(Request, tag="say"):
    text: str


class IceServers(Request, tag="ice_servers"):
    pass


def offered_token(request: web.Request) -> str:
    """A browser can set no header on a WebSocket, so there it is the last subprotocol."""
    if protocols := request.headers.get("Sec-WebSocket-Protocol"):
        return protocols.split(",")[-1].strip()
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


class PageSocket(abc.ABC):
    requests: ClassVar[msgspec.json.Decoder[Any]]
    """Any other message closes the socket."""

    def __init__(
        self, account: Account, watch: RoomWatch, websocket: web.WebSocketResponse, user_id: str
    ) -> None:
        self.websocket = websocket
        self.watch = watch
        self.user_id = user_id
        self.visit = new_visit(user_id, secrets.token_hex(4))
        self._account = account
        self._unsent: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue(MAX_UNSENT)
        self._overflowed = False
        self._problem: str | None = None
        self._chat_order = asyncio.Lock()

    async def close(self) -> None:
        if self.websocket.prepared:
            await self.websocket.close(code=WSCloseCode.GOING_AWAY)

    @abc.abstractmethod
    def _hear(self, update: Update) -> None: ...

    @abc.abstractmethod
    async def _carry_out(self, request: Any) -> object: ...

    def _greet(self, **fields: object) -> None:
        self._post(
            "ready",
            user_id=self.user_id,
            device_id=self._account.session.device_id,
            room_id=self.watch.state.room_id,
            visit=self.visit,
            **fields,
        )

    async def _converse(self) -> None:
        self._hear(Update([], [], []))
        with self.watch.listening(self._hear):
            async with in_background(self._write()):
                await self._read()

    def _read_signal(self, request: SendSignal) -> tuple[Envelope, Signal]:
        envelope, signal = pull_signal(request.event_type, request.content)
        ours = (self.watch.state.room_id, self._account.session.device_id, self.visit, None)
        if (envelope.room_id, envelope.device_id, envelope.visit, envelope.guest) != ours:
            raise Refused("A page may signal only as its own visit, in its own room.")
        return envelope, signal

    async def _ice_servers(self) -> object:
        return self._account.ice.reachable_servers(await self._account.turn.get())

    def _tell_problem(self, problem: str | None) -> None:
        if problem != self._problem:
            self._problem = problem
            self._post("homeserver", problem=problem)

    def _post(self, kind: str, **fields: object) -> None:
        self._queue({"type": kind, **fields})

    def _hang_up(self) -> None:
        """Once what is queued has been sent."""
        self._queue(None)

    def _queue(self, message: dict[str, Any] | None) -> None:
        if self._unsent.full():
            self._overflowed = True
        else:
            self._unsent.put_nowait(message)

    async def _write(self) -> None:
        with contextlib.suppress(ConnectionError):
            while not self._overflowed and (message := await self._unsent.get()):
                await self.websocket.send_str(msgspec.json.encode(message).decode())
            await self.websocket.close(code=WSCloseCode.TRY_AGAIN_LATER)

    def _may_read(self) -> bool:
        return True

    async def _read(self) -> None:
        under_way: set[asyncio.Task[None]] = set()
        async with asyncio.TaskGroup() as tasks:
            async for message in self.websocket:
                if not self._may_read():
                    await self.websocket.close(code=WSCloseCode.POLICY_VIOLATION)
                    break
                try:
                    request = self.requests.decode(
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

    async def _answer(self, request: Request) -> None:
        try:
            self._post("result", id=request.id, value=await self._carry_out(request))
        except WorldroomError as error:
            self._post("result", id=request.id, error=str(error))
