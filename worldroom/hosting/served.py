"""The served connection: lends a page one login's access to one room, but never its token."""

import asyncio
import contextlib
import secrets
import socket
from collections.abc import AsyncIterator, Callable

from aiohttp import WSCloseCode, web

from worldroom.client.account import Account
from worldroom.client.watch import RoomWatch
from worldroom.hosting.page import Page
from worldroom.hosting.web import serving
from worldroom.worlds.errors import WorldroomError

MAX_PAGES = 16
MAX_MESSAGE_BYTES = 256 * 1024
_SUBPROTOCOL = "worldroom"
_MOVE_WAIT_S = 15


@contextlib.asynccontextmanager
async def serve_page(
    account: Account, watch: Callable[[], RoomWatch], listener: socket.socket
) -> AsyncIterator[str]:
    """Gives the link that enters the world. Whoever has it acts as the account in this room.

    `watch` gives the world's room, which is another after an upgrade.
    """
    served = _Served(account, watch)
    app = web.Application()
    app.router.add_get("/socket", served.socket)
    app.router.add_get("/media/{server}/{media_id}", served.media)
    app.on_shutdown.append(served.close_pages)
    async with serving(app, listener) as url:
        yield f"{url}/#{served.token}"


class _Served:
    def __init__(self, account: Account, watch: Callable[[], RoomWatch]) -> None:
        self.token = secrets.token_hex(24)
        self._account = account
        self._watch = watch
        self._pages: list[Page] = []

    async def socket(self, request: web.Request) -> web.WebSocketResponse:
        offered = request.headers.get("Sec-WebSocket-Protocol", "").split(",")
        self._check_token(offered[-1].strip())
        if request.headers.get("Origin") != f"{request.scheme}://{request.host}":
            raise web.HTTPForbidden(text="Only this server's own page may connect.")
        if len(self._pages) >= MAX_PAGES:
            raise web.HTTPTooManyRequests(text=f"{MAX_PAGES} pages are open. Close one.")
        for _ in range(_MOVE_WAIT_S * 10):
            if self._watch().closed:
                await asyncio.sleep(0.1)
        # Compression would cost more than loopback saves.
        websocket = web.WebSocketResponse(
            protocols=[_SUBPROTOCOL], max_msg_size=MAX_MESSAGE_BYTES, compress=False, timeout=1
        )
        page = Page(self._account, self._watch(), websocket)
        self._pages.append(page)
        try:
            await websocket.prepare(request)
            await page.run()
        finally:
            self._pages.remove(page)
        return websocket

    async def media(self, request: web.Request) -> web.Response:
        self._check_token(request.headers.get("Authorization", "").removeprefix("Bearer "))
        url = f"mxc://{request.match_info['server']}/{request.match_info['media_id']}"

        def report(done: int, total: int | None) -> None:
            for page in self._pages:
                page.report_progress(url, done, total)

        try:
            data = await self._account.assets.fetch(url, report)
        except WorldroomError as error:
            raise web.HTTPBadGateway(text=str(error)) from None
        return web.Response(body=data, content_type="application/octet-stream")

    async def close_pages(self, _: web.Application) -> None:
        for page in list(self._pages):
            if page.websocket.prepared:
                await page.websocket.close(code=WSCloseCode.GOING_AWAY)

    def _check_token(self, offered: str) -> None:
        if not secrets.compare_digest(offered.encode(errors="replace"), self.token.encode()):
            raise web.HTTPForbidden(text="This link is not valid. Use the one that was printed.")
