"""The served connection: lends a page one login's access to a world's room, but never its token."""

import asyncio
import contextlib
import secrets
import socket
from collections.abc import AsyncIterator

from aiohttp import web

from worldroom.client.account import Account
from worldroom.hosting.budget import Budget
from worldroom.hosting.lending import Lending, Watching
from worldroom.hosting.page import Page
from worldroom.hosting.page_socket import SUBPROTOCOL, offered_token
from worldroom.hosting.uploads import check_upload, pass_upload_on
from worldroom.hosting.web import serving
from worldroom.matrix.photos import MAX_PHOTO_BYTES
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.gltf import MAX_MODEL_BYTES

MAX_PAGES = 16
MAX_MESSAGE_BYTES = 256 * 1024
PHOTOS_PER_MINUTE = 10
UPLOADS_PER_MINUTE = 120
_MOVE_WAIT_S = 15


@contextlib.asynccontextmanager
async def serve_page(
    account: Account, watch: Watching, listener: socket.socket, *, stand_by: bool = False
) -> AsyncIterator[str]:
    """Gives the link that enters the world. Whoever has it acts as the account in this room,
    and in any other world that the account can join.

    With `stand_by`, this process is ready to host each world that a page travels to.
    """
    lending = Lending(account, watch, stand_by)
    served = _Served(account, lending)
    app = web.Application(client_max_size=MAX_PHOTO_BYTES)
    app.router.add_post("/photo", served.photo)
    app.router.add_post("/upload", served.upload)
    app.router.add_get("/socket", served.socket)
    app.router.add_get("/media/{server}/{media_id}", served.media)
    app.on_shutdown.append(served.close_pages)
    try:
        async with serving(app, listener, logins=False) as url:
            yield f"{url}/#{served.token}"
    finally:
        await lending.close()


class _Served:
    def __init__(self, account: Account, lending: Lending) -> None:
        self.token = secrets.token_hex(24)
        self._account = account
        self._lending = lending
        self._photos = Budget(PHOTOS_PER_MINUTE / 60, PHOTOS_PER_MINUTE)
        self._uploads = Budget(UPLOADS_PER_MINUTE / 60, UPLOADS_PER_MINUTE)
        self._pages: list[Page] = []

    async def socket(self, request: web.Request) -> web.WebSocketResponse:
        self._check_token(request)
        if request.headers.get("Origin") != f"{request.scheme}://{request.host}":
            raise web.HTTPForbidden(text="Only this server's own page may connect.")
        if len(self._pages) >= MAX_PAGES:
            raise web.HTTPTooManyRequests(text=f"{MAX_PAGES} pages are open. Close one.")
        async with self._lending.lend(request.query.get("world")) as (world, watch):
            return await self._run_page(request, world, watch)

    async def _run_page(
        self, request: web.Request, world: str | None, watch: Watching
    ) -> web.WebSocketResponse:
        for _ in range(_MOVE_WAIT_S * 10):
            if watch().closed:
                await asyncio.sleep(0.1)
        # Compression would cost more than loopback saves.
        websocket = web.WebSocketResponse(
            protocols=[SUBPROTOCOL], max_msg_size=MAX_MESSAGE_BYTES, compress=False, timeout=1
        )
        page = Page(self._account, self._lending, watch(), websocket)
        self._pages.append(page)
        try:
            await websocket.prepare(request)
            await page.run(world)
        finally:
            self._pages.remove(page)
        return websocket

    async def media(self, request: web.Request) -> web.Response:
        self._check_token(request)
        url = f"mxc://{request.match_info['server']}/{request.match_info['media_id']}"

        def report(done: int, total: int | None) -> None:
            for page in self._pages:
                page.report_progress(url, done, total)

        try:
            data = await self._account.assets.fetch(url, report)
        except WorldroomError as error:
            raise web.HTTPBadGateway(text=str(error)) from None
        return web.Response(body=data, content_type="application/octet-stream")

    async def photo(self, request: web.Request) -> web.Response:
        """It goes to the room of the page that took it, and so never to a world entered since."""
        self._check_token(request)
        page = next(
            (each for each in self._pages if each.visit == request.query.get("visit")), None
        )
        if page is None:
            raise web.HTTPConflict(text="You are no longer in the world where it was taken.")
        if not self._photos.spend():
            raise web.HTTPTooManyRequests(
                text=f"You may post {PHOTOS_PER_MINUTE} photos a minute. Wait a few seconds."
            )
        try:
            jpeg = await request.read()
            await self._account.mail.photo(page.watch.state, jpeg)
        except web.HTTPRequestEntityTooLarge as error:
            error.text = f"A photo may hold {MAX_PHOTO_BYTES // 2**20} MiB. Take a smaller one."
            raise
        except WorldroomError as error:
            raise web.HTTPUnprocessableEntity(text=str(error)) from None
        return web.Response(status=204)

    async def upload(self, request: web.Request) -> web.Response:
        self._check_token(request)
        size = check_upload(request, MAX_MODEL_BYTES)
        if not self._uploads.spend():
            raise web.HTTPTooManyRequests(
                text=f"You may upload {UPLOADS_PER_MINUTE} files a minute. Wait a few seconds."
            )
        return web.Response(text=await pass_upload_on(request, size, self._account.assets))

    async def close_pages(self, _: web.Application) -> None:
        await asyncio.gather(*(page.close() for page in self._pages))

    def _check_token(self, request: web.Request) -> None:
        offered = offered_token(request).encode(errors="replace")
        if not secrets.compare_digest(offered, self.token.encode()):
            raise web.HTTPForbidden(text="This link is not valid. Use the one that was printed.")
