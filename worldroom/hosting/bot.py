"""The host bot: present, unseen, in each of its worlds."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator

from aiohttp import web

from worldroom.client.account import Account
from worldroom.client.background import in_background
from worldroom.client.installed import Installed
from worldroom.client.stay import Stay, stay_in
from worldroom.hosting.announcing import announce
from worldroom.hosting.guest_door import GuestDoor
from worldroom.hosting.guest_limits import CHAT_PER_MINUTE
from worldroom.hosting.web import serving
from worldroom.matrix import rooms, upgrades
from worldroom.matrix.errors import LoggedOut
from worldroom.replication.roles import Wishes
from worldroom.worlds.errors import WorldroomError

_ENTERING_AT_ONCE = 8
_FIRST_RETRY_S = 5.0
_MAX_RETRY_S = 300.0
_LOOK_EVERY_S = 2.0

log = logging.getLogger(__name__)


class Bot:
    def __init__(
        self,
        account: Account,
        installed: Installed,
        public_url: str = "",
        *,
        guest_chat: int = CHAT_PER_MINUTE,
        announces: bool = False,
    ) -> None:
        self.url = ""
        self.public_url = public_url
        """How it is reached from outside, with no trailing slash. By default `url`."""
        self._account = account
        self._installed = installed
        self._announces = announces
        self._stays: dict[str, Stay] = {}
        self._guests = GuestDoor(account, self._stays.values, guest_chat)
        self._problems: dict[str, str] = {}
        """By room, for each world that should be served and is not."""
        self._untried: set[str] = set()
        self._slots = asyncio.Semaphore(_ENTERING_AT_ONCE)
        self._ready = asyncio.Event()
        self._failure: asyncio.Future[WorldroomError] = asyncio.get_running_loop().create_future()

    @property
    def worlds(self) -> list[str]:
        return sorted(stay.watch.state.room_id for stay in self._stays.values())

    async def serve_until_failure(self) -> None:
        """Raises once the login has ended, or the account is out of its last world."""
        raise await asyncio.shield(self._failure)

    @contextlib.asynccontextmanager
    async def running(self, named: list[str], listener: socket.socket) -> AsyncIterator[None]:
        """With no room named, it takes every world that the account has joined."""
        app = web.Application()
        app.router.add_get("/healthz", self._health)
        app.router.add_get("/readyz", self._readiness)
        self._guests.add_routes(app)
        session = self._account.session
        server_name = session.user_id.partition(":")[2]
        async with serving(
            app, listener, homeserver=session.homeserver, server_name=server_name
        ) as self.url:
            self._guests.public_url = self.public_url = self.public_url or self.url
            room_ids = await self._find_worlds(named)
            self._untried = set(room_ids)
            if not room_ids:
                log.warning("This account is in no world. Name one: worldroom host ROOM")
                self._ready.set()
            tasks = [asyncio.create_task(self._serve(each, bool(named))) for each in room_ids]
            try:
                await self._ready.wait()
                if self._failure.done():
                    raise self._failure.result()
                yield
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    async def _find_worlds(self, named: list[str]) -> list[str]:
        """Each once, though it be named twice, or by both its old room and its upgraded one."""
        session = self._account.session
        if named:
            found = [(await rooms.join_world(session, room)).room_id for room in named]
        else:
            found = [room_id for room_id, _ in await rooms.list_worlds(session)]
        return [
            each
            for each in dict.fromkeys(found)
            if not await upgrades.continues_in(session, each, found)
        ]

    async def _serve(self, room_id: str, required: bool) -> None:
        """A fault costs this world alone, and it is tried again, unless it was named and fails
        from the start."""
        retry_s = _FIRST_RETRY_S
        while True:
            try:
                await self._stay(room_id)
            except Exception as error:
                known = isinstance(error, WorldroomError)
                failure = (
                    error if isinstance(error, WorldroomError) else WorldroomError(repr(error))
                )
                stay = self._stays.pop(room_id, None)
                removed = stay is not None and stay.watch.ended is not None
                last = removed and not (self._stays or self._problems or self._untried)
                if isinstance(error, LoggedOut) or (required and room_id in self._untried) or last:
                    self._fail(failure)
                    return
                log.warning("Not hosting %s. %s", room_id, failure, exc_info=not known)
                if removed:
                    return
                self._problems[room_id] = str(failure)
                self._count_as_tried(room_id)
            await asyncio.sleep(retry_s)
            retry_s = min(2 * retry_s, _MAX_RETRY_S)

    async def _stay(self, room_id: str) -> None:
        async with contextlib.AsyncExitStack() as stack:
            async with self._slots:
                entering = stay_in(
                    self._account, room_id, Wishes(avatar=False), installed=self._installed
                )
                stay = self._stays[room_id] = await stack.enter_async_context(entering)
            if not stay.visit.peer.room.trusts(self._account.session.user_id):
                log.warning("In %s this account is only a caretaker. Give it power 50.", room_id)
            await stack.enter_async_context(self._guests.open_to(stay))
            if self._announces:
                await stack.enter_async_context(in_background(self._announce(stay)))
            self._problems.pop(room_id, None)
            self._count_as_tried(room_id)
            raise await stay.wait_until_over()

    async def _announce(self, stay: Stay) -> None:
        """Again in each room that the world moves to."""
        while True:
            state = stay.visit.watch.state
            await announce(self._account, state, self.public_url)
            while stay.visit.room_id == state.room_id:
                await asyncio.sleep(_LOOK_EVERY_S)

    def _count_as_tried(self, room_id: str) -> None:
        self._untried.discard(room_id)
        if not self._untried:
            self._ready.set()

    def _fail(self, error: WorldroomError) -> None:
        if not self._failure.done():
            self._failure.set_result(error)
        self._ready.set()

    async def _health(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _readiness(self, _: web.Request) -> web.Response:
        problems = [*self._problems.values()]
        for stay in self._stays.values():
            problems += filter(None, (stay.watch.problem, stay.visit.peer.store.disk_problem))
        if not self._ready.is_set():
            problems = ["Starting."]
        return web.Response(text=f"{[*problems, 'ok'][0]}\n", status=503 if problems else 200)
