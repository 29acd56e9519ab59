"""The host bot: present, unseen, in each of its worlds."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator

from aiohttp import web

from worldroom.client import visit
from worldroom.client.account import Account
from worldroom.client.visit import Visit
from worldroom.hosting.web import serving
from worldroom.matrix import rooms
from worldroom.matrix.errors import LoggedOut
from worldroom.worlds.errors import WorldroomError

_ENTERING_AT_ONCE = 8

log = logging.getLogger(__name__)


class Bot:
    def __init__(self, account: Account) -> None:
        self.url = ""
        self.visits: dict[str, Visit] = {}
        """By room ID."""
        self._account = account
        self._entering = 0
        self._slots = asyncio.Semaphore(_ENTERING_AT_ONCE)
        self._rooms: set[str] = set()
        self._ready = asyncio.Event()
        self._failure: asyncio.Future[WorldroomError] = asyncio.get_running_loop().create_future()

    async def serve_until_failure(self) -> None:
        """Raises once the login has ended, or the last world is gone."""
        raise await asyncio.shield(self._failure)

    @contextlib.asynccontextmanager
    async def running(self, named: list[str], listener: socket.socket) -> AsyncIterator[None]:
        """With no room named, it takes every world that the account has joined."""
        app = web.Application()
        app.router.add_get("/healthz", self._health)
        app.router.add_get("/readyz", self._readiness)
        async with serving(app, listener) as self.url:
            found = named or [room for room, _ in await rooms.list_worlds(self._account.session)]
            self._entering = len(found)
            if not found:
                log.warning("This account is in no world. Name one: worldroom host ROOM")
                self._ready.set()
            stays = [asyncio.create_task(self._stay(room, bool(named))) for room in found]
            try:
                await self._ready.wait()
                if self._failure.done():
                    raise self._failure.result()
                yield
            finally:
                for stay in stays:
                    stay.cancel()
                await asyncio.gather(*stays, return_exceptions=True)

    async def _stay(self, room: str, required: bool) -> None:
        """A fault here ends this world alone, unless the world was named and is never entered."""
        entered = False
        try:
            async with contextlib.AsyncExitStack() as stack:
                async with self._slots:
                    inside = await self._enter(room, stack)
                entered = True
                self._count_one_entry()
                if inside is not None:
                    raise await inside.wait_until_over()
        except Exception as error:
            known = isinstance(error, WorldroomError)
            failure = error if isinstance(error, WorldroomError) else WorldroomError(repr(error))
            last = entered and not self.visits and not self._entering
            if isinstance(error, LoggedOut) or (required and not entered) or last:
                self._fail(failure)
            if not (known and self._failure.done()):
                log.warning("Not hosting %s. %s", room, failure, exc_info=not known)
            if not entered:
                self._count_one_entry()

    async def _enter(self, room: str, stack: contextlib.AsyncExitStack) -> Visit | None:
        """None if the room was named twice."""
        watch = await stack.enter_async_context(self._account.watch(room, in_person=False))
        room_id = watch.state.room_id
        if room_id in self._rooms:
            return None
        self._rooms.add(room_id)
        entering = visit.enter(self._account, watch, avatar=False, can_host=True)
        inside = self.visits[room_id] = await stack.enter_async_context(entering)
        stack.callback(self.visits.pop, room_id)
        if not inside.peer.room.trusts(self._account.session.user_id):
            log.warning("In %s this account is only a caretaker. Give it power 50.", room_id)
        return inside

    def _count_one_entry(self) -> None:
        self._entering -= 1
        if not self._entering:
            self._ready.set()

    def _fail(self, error: WorldroomError) -> None:
        if not self._failure.done():
            self._failure.set_result(error)
        self._ready.set()

    async def _health(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _readiness(self, _: web.Request) -> web.Response:
        problems = (each.watch.problem for each in self.visits.values())
        problem = next(filter(None, problems), None) if self._ready.is_set() else "Starting."
        return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)
