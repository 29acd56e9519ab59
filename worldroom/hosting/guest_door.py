"""The host bot's routes for guests. See docs/guests.md."""

import asyncio
import contextlib
import json
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from aiohttp import web

from worldroom.client.account import Account
from worldroom.client.stay import Stay
from worldroom.hosting import guest_limits as limits
from worldroom.hosting.guest_files import GuestFiles
from worldroom.hosting.guest_limits import LinkBudgets, SharedBudgets
from worldroom.hosting.guest_names import MemberNames, is_taken, tidy_name
from worldroom.hosting.guest_page import GuestPage
from worldroom.hosting.guest_pass import GuestPass, TurnedAway, find_pass
from worldroom.hosting.page_socket import SUBPROTOCOL, offered_token
from worldroom.hosting.public_url import origin_of
from worldroom.hosting.resident import Resident
from worldroom.hosting.residents import Residents
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.guest_ids import Guest, read_guest

MAX_MESSAGE_BYTES = 64 * 1024
_MAX_LINKS_REMEMBERED = 4096
_PING_EVERY_S = 20.0
"""Finds a page that has vanished, and keeps a proxy from closing a quiet one."""


class GuestDoor:
    def __init__(self, account: Account, residents: Residents, chat_per_minute: int) -> None:
        self.public_url = ""
        self._account = account
        self._residents = residents
        self._files = GuestFiles(account.assets)
        self._pages: list[GuestPage] = []
        self._shared = SharedBudgets(chat_per_minute)
        self._of_links: dict[tuple[str, str], LinkBudgets] = {}
        self._members: WeakKeyDictionary[Resident, MemberNames] = WeakKeyDictionary()

    def add_routes(self, app: web.Application) -> None:
        app.router.add_post("/guest/check", self._check)
        app.router.add_get("/guest/socket", self._socket)
        app.router.add_get("/guest/media/{server}/{media_id}", self._download)
        app.router.add_post("/guest/upload", self._upload)
        app.on_shutdown.append(self._close_pages)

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
        world = guest_pass.watch.state.content("m.room.name").get("name")
        return web.json_response(
            {
                "world": world if isinstance(world, str) else "",
                "build": room.lets_build(room.guest_link(guest_pass.link_id)),
                "name": name,
            }
        )

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        async with contextlib.AsyncExitStack() as stack:
            with _answering_refusals():
                self._check_origin(request)
                guest_pass = self._find_pass(request)
                name = request.query.get("name", "")
                self._admit(guest_pass, name)
                if not self._budgets(guest_pass).entries.spend():
                    raise TurnedAway("full", "Too many are entering by this link. Wait a moment.")
                try:
                    stay = await stack.enter_async_context(guest_pass.resident.awake())
                except WorldroomError:
                    raise TurnedAway("full", "This world cannot open now. Try later.") from None
                guest = self._admit(guest_pass, name)  # others may have come while it woke
            return await self._serve(request, stay, guest_pass, guest)

    async def _serve(
        self, request: web.Request, stay: Stay, guest_pass: GuestPass, guest: Guest
    ) -> web.WebSocketResponse:
        budgets = self._budgets(guest_pass)
        websocket = web.WebSocketResponse(
            protocols=[SUBPROTOCOL],
            max_msg_size=MAX_MESSAGE_BYTES,
            compress=False,
            timeout=1,
            heartbeat=_PING_EVERY_S,
        )
        page = GuestPage(stay, (guest_pass, guest), (budgets, self._shared), websocket)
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
        found = find_pass(offered_token(request), self._residents, self._account.session.user_id)
        found.check()
        return found

    def _budgets(self, guest_pass: GuestPass) -> LinkBudgets:
        key = guest_pass.room_id, guest_pass.link_id
        budgets = self._of_links[key] = self._of_links.pop(key, LinkBudgets())
        if len(self._of_links) > _MAX_LINKS_REMEMBERED:
            del self._of_links[next(iter(self._of_links))]
        return budgets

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
        resident = guest_pass.resident
        here = [page.guest for page in self._pages if page.guest_pass.resident is resident]
        others = {each.key for each in here if each.link == guest.link} - {guest.key}
        if len(self._pages) >= limits.MAX_PAGES or len(others) >= limits.MAX_GUESTS_PER_LINK:
            raise TurnedAway("full", "There is no room for more guests. Wait until one leaves.")
        if sum(each.key == guest.key for each in here) >= limits.MAX_PAGES_PER_GUEST:
            raise TurnedAway("full", f"You have {limits.MAX_PAGES_PER_GUEST} tabs open. Close one.")
        roster = resident.stay.visit.peer.follower.replica.roster if resident.stay else {}
        inside = map(read_guest, roster.values())
        names = [each.name for each in (*here, *inside) if each and each.key != guest.key]
        members = self._members.setdefault(resident, MemberNames())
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
