"""The files that guests fetch and send through the bot."""

import asyncio
import contextlib
import time
import weakref
from dataclasses import dataclass

from aiohttp import web

from worldroom.client.assets import Assets
from worldroom.client.stay import Stay
from worldroom.hosting import guest_limits as limits
from worldroom.hosting.guest_limits import LinkBudgets
from worldroom.hosting.guest_page import GuestPage
from worldroom.hosting.guest_sight import files_shown, knows_every_saved_card
from worldroom.hosting.uploads import check_upload, pass_upload_on
from worldroom.worlds.errors import WorldroomError

_CHUNK_BYTES = 256 * 1024
_LAG_S = 1.0
"""A guest may hear of a card a moment before a bot that is not the host."""
_REST_PER_SEARCH = 20
"""Going through the cards holds up every world, so it is followed by this many times as long."""


@dataclass(frozen=True, slots=True)
class _Search:
    found: set[str]
    next_at: float


_NO_SEARCH = _Search(set(), 0)


@dataclass
class _File:
    data: bytes


class GuestFiles:
    def __init__(self, assets: Assets) -> None:
        self._assets = assets
        self._searches: weakref.WeakKeyDictionary[Stay, _Search] = weakref.WeakKeyDictionary()
        self._in_transit: weakref.WeakValueDictionary[str, _File] = weakref.WeakValueDictionary()
        """So that many slow readers of a file cost its memory once."""

    async def download(
        self, request: web.Request, page: GuestPage, budgets: LinkBudgets
    ) -> web.StreamResponse:
        url = f"mxc://{request.match_info['server']}/{request.match_info['media_id']}"
        if page.downloads >= limits.MAX_DOWNLOADS_PER_GUEST:
            raise web.HTTPTooManyRequests(text="too many files are loading at once.")
        page.downloads += 1
        try:
            if not await self._may_fetch(url, page.stay, budgets):
                raise web.HTTPForbidden(text="guests may fetch only the files of this world.")
            file = await self._fetch(url)
            if not budgets.download_bytes.spend(len(file.data)):
                raise web.HTTPTooManyRequests(text="this link's guests have fetched too much.")
            return await _send(request, file)
        finally:
            page.downloads -= 1

    async def upload(
        self, request: web.Request, page: GuestPage, budgets: LinkBudgets
    ) -> web.Response:
        room = page.guest_pass.room
        if not room.lets_build(room.link_of(page.user_id)):
            raise web.HTTPForbidden(text="Your guest link does not let you build.")
        size = check_upload(request, limits.MAX_UPLOAD_BYTES)
        if not budgets.upload_bytes.spend(max(size, limits.LEAST_UPLOAD_BYTES)):
            raise web.HTTPTooManyRequests(
                text=f"A link's guests may upload {limits.UPLOAD_BYTES_PER_DAY // 2**20} MiB a "
                "day between them. Try later."
            )
        url = await pass_upload_on(request, size, self._assets)
        budgets.uploaded.append(url)
        return web.Response(text=url)

    async def _may_fetch(self, url: str, stay: Stay, budgets: LinkBudgets) -> bool:
        for wait_s in (0, _LAG_S):
            await asyncio.sleep(wait_s)
            if url in budgets.uploaded or await self._is_shown(url, stay):
                return True
            if stay.visit.peer.host:
                return False
        return not knows_every_saved_card(stay) and budgets.unlisted_files.spend()

    async def _is_shown(self, url: str, stay: Stay) -> bool:
        """All who ask during one rest share the next search."""
        last = self._searches.get(stay, _NO_SEARCH)
        if url in last.found:
            return True
        await asyncio.sleep(max(0, last.next_at - time.monotonic()))
        if self._searches.get(stay, _NO_SEARCH) is last:
            start = time.monotonic()
            found = files_shown(stay)
            end = time.monotonic()
            self._searches[stay] = _Search(found, end + _REST_PER_SEARCH * (end - start))
        return url in self._searches[stay].found

    async def _fetch(self, url: str) -> _File:
        if (file := self._in_transit.get(url)) is None:
            try:
                data = await self._assets.fetch(url, lambda *_: None)
            except WorldroomError:
                raise web.HTTPBadGateway(text="the host bot could not fetch it.") from None
            file = self._in_transit.setdefault(url, _File(data))
        return file


async def _send(request: web.Request, file: _File) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Cache-Control": "no-store"})
    response.content_length, response.content_type = len(file.data), "application/octet-stream"
    with contextlib.suppress(ConnectionError):
        await response.prepare(request)
        for start in range(0, len(file.data), _CHUNK_BYTES):
            await response.write(file.data[start : start + _CHUNK_BYTES])
    return response
