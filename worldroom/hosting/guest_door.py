"""The host bot's routes for guests. See docs/guests.md."""

import asyncio
import contextlib
import json
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator

from aiohttp import web

from worldroom.client.account import Account
from worldroom.client.background import in_background
from worldroom.client.guest_links import has_public_bot, is_local
from worldroom.client.stay import Stay
from worldroom.hosting import guest_limits as limits
from worldroom.hosting.budget import Budget
from worldroom.hosting.guest_files import GuestFiles
from worldroom.hosting.guest_limits import LinkBudgets, SharedBudgets
from worldroom.hosting.guest_names import MemberNames, is_taken, tidy_name
from worldroom.hosting.guest_page import GuestPage
from worldroom.hosting.guest_pass import GuestPass, TurnedAway, find_pass
from worldroom.hosting.page_socket import SUBPROTOCOL, offered_token
from worldroom.hosting.public_url import origin_of
from worldroom.matrix import rooms
from worldroom.matrix.guest_state import BOT_ADDRESS
from worldroom.matrix.state import RoomState
from worldroom.replication.room import Room
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.guest_ids import Guest, read_guest

MAX_MESSAGE_BYTES = 64 * 1024
_PING_EVERY_S = 20.0
"""Finds a page that has vanished, and keeps a proxy from closing a quiet one."""
_LOOK_EVERY_S = 2.0
_ANNOUNCE_WAIT_S = 3.0

log = logging.getLogger(__name__)


class GuestDoor:
    def __init__(
        self, account: Account, stays: Callable[[], Iterable[Stay]], chat_per_minute: int
    ) -> None:
        self.public_url = ""
        self._account = account
        self._stays = stays
        self._files = GuestFiles(account.assets)
        self._pages: list[GuestPage] = []
        self._shared = SharedBudgets(chat_per_minute)
        self._of_links: defaultdict[tuple[str, str], LinkBudgets] = defaultdict(LinkBudgets)
        self._members: defaultdict[str, MemberNames] = defaultdict(MemberNames)
        """By room."""
        self._announcements = Budget(1 / 30, 4)
        """A bot with many worlds must leave its events to checkpoints."""

    def add_routes(self, app: web.Application) -> None:
        app.router.add_post("/guest/check", self._check)
        app.router.add_get("/guest/socket", self._socket)
        app.router.add_get("/guest/media/{server}/{media_id}", self._download)
        app.router.add_post("/guest/upload", self._upload)
        app.on_shutdown.append(self._close_pages)

    @contextlib.asynccontextmanager
    async def open_to(self, stay: Stay) -> AsyncIterator[None]:
        """Says in each of the stay's rooms where guests reach this bot. It waits a moment for
        that, so that a link can be made as soon as the bot is ready."""
        tried = asyncio.Event()
        async with in_background(self._keep_announcing(stay, tried)):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(tried.wait(), _ANNOUNCE_WAIT_S)
            yield

    async def _keep_announcing(self, stay: Stay, tried: asyncio.Event) -> None:
        """Once for each room, or two processes on one account would take turns for ever."""
        done = ""
        while True:
            state = stay.watch.state
            if done != state.room_id and await self._announce(state, stay.visit.peer.room):
                done = state.room_id
            tried.set()
            await asyncio.sleep(_LOOK_EVERY_S)

    async def _announce(self, state: RoomState, room: Room) -> bool:
        session, content = self._account.session, {"version": 1, "url": self.public_url}
        me = session.user_id
        if state.content(BOT_ADDRESS, me) == content:
            return True
        if not (room.trusts(me) and state.power(me) >= state.power_to_write(BOT_ADDRESS)):
            return False
        is_first = not state.content(BOT_ADDRESS, me)
        if is_first and is_local(self.public_url) and has_public_bot(state):
            return True
        if not self._announcements.spend():
            return False
        try:
            await rooms.write_event(session, state.room_id, BOT_ADDRESS, me, content)
        except WorldroomError as error:
            log.info("%s has not been told this bot's URL. %s", state.room_id, error)
            return False
        return True

    async def _check(self, request: web.Request) -> web.Response:
        """Answers as the socket would, since a browser hides why a WebSocket was refused."""
        with _answering_refusals():
            self._check_origin(request)
            guest_pass = self._find_pass(request)
            name = (
                self._admit(guest_pass, request.query["name"]).name
                if "name" in request.query
                else None
            )
        room = guest_pass.room
        world = guest_pass.stay.watch.state.content("m.room.name").get("name")
        return web.json_response(
            {
                "world": world if isinstance(world, str) else "",
                "build": room.lets_build(room.guest_link(guest_pass.link_id)),
                "name": name,
            }
        )

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        with _answering_refusals():
            self._check_origin(request)
            guest_pass = self._find_pass(request)
            guest = self._admit(guest_pass, request.query.get("name", ""))
            budgets = self._budgets(guest_pass)
            if not budgets.entries.spend():
                raise TurnedAway("full", "Too many are entering by this link. Wait a moment.")
        websocket = web.WebSocketResponse(
            protocols=[SUBPROTOCOL],
            max_msg_size=MAX_MESSAGE_BYTES,
            compress=False,
            timeout=1,
            heartbeat=_PING_EVERY_S,
        )
        page = GuestPage(self._account, (guest_pass, guest), (budgets, self._shared), websocket)
        self._pages.append(page)
        try:
            await websocket.prepare(request)
            await page.run()
        finally:
            self._pages.remove(page)
        return websocket

    async def _download(self, request: web.Request) -> web.StreamResponse:
        page = self._open_page(request)
        return await self._files.download(request, page, self._budgets(page.guest_pass))

    async def _upload(self, request: web.Request) -> web.Response:
        page = self._open_page(request)
        return await self._files.upload(request, page, self._budgets(page.guest_pass))

    async def _close_pages(self, _: web.Application) -> None:
        await asyncio.gather(*(page.close() for page in self._pages))

    def _check_origin(self, request: web.Request) -> None:
        if request.headers.get("Origin") != origin_of(self.public_url):
            raise TurnedAway("origin", f"Guest links work only at {self.public_url}/.")

    def _find_pass(self, request: web.Request) -> GuestPass:
        found = find_pass(offered_token(request), self._stays(), self._account.session.user_id)
        found.check()
        return found

    def _budgets(self, guest_pass: GuestPass) -> LinkBudgets:
        return self._of_links[guest_pass.room_id, guest_pass.link_id]

    def _open_page(self, request: web.Request) -> GuestPage:
        try:
            key = self._find_pass(request).key
        except TurnedAway as refusal:
            raise web.HTTPForbidden(text=str(refusal)) from None
        for page in self._pages:
            if page.guest.key == key:
                return page
        raise web.HTTPConflict(text="You are not in the world. Reload the page.")

    def _admit(self, guest_pass: GuestPass, given_name: str) -> Guest:
        try:
            guest = Guest(guest_pass.link_id, guest_pass.key, tidy_name(given_name))
        except Refused as refusal:
            raise TurnedAway("name", str(refusal)) from None
        here = [page.guest for page in self._pages if page.guest_pass.stay is guest_pass.stay]
        others = {each.key for each in here if each.link == guest.link} - {guest.key}
        if len(self._pages) >= limits.MAX_PAGES or len(others) >= limits.MAX_GUESTS_PER_LINK:
            raise TurnedAway("full", "There is no room for more guests. Wait until one leaves.")
        if sum(each.key == guest.key for each in here) >= limits.MAX_PAGES_PER_GUEST:
            raise TurnedAway("full", f"You have {limits.MAX_PAGES_PER_GUEST} tabs open. Close one.")
        inside = map(read_guest, guest_pass.stay.visit.peer.follower.replica.roster.values())
        names = [each.name for each in (*here, *inside) if each and each.key != guest.key]
        members = self._members[guest_pass.room_id]
        if is_taken(guest.name, names) or members.is_taken(guest.name, guest_pass.room.names):
            raise TurnedAway("name", "Someone here has that name, or one like it. Add an initial.")
        return guest


@contextlib.contextmanager
def _answering_refusals() -> Iterator[None]:
    try:
        yield
    except TurnedAway as refusal:
        answer = json.dumps({"code": refusal.code, "message": str(refusal)})
        raise web.HTTPForbidden(text=answer, content_type="application/json") from None
