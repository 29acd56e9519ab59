"""Accounts on a real Synapse, and pages of the built viewer in Chromium."""

import asyncio
import contextlib
import itertools
import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from playwright.async_api import Browser, Page, async_playwright

import worldroom
from studio import CHROMIUM_FLAGS
from worldroom.hosting.served import serve_page
from worldroom.hosting.web import listening_socket
from worldroom.testing import Homeserver

PATIENCE_S = 120
STANDING = "seen.status === 'inside' && seen.me.grounded"
# With no graphics card, the pixels would take both cores. All else of WebGL is still called.
COUNT_INSTEAD_OF_DRAWING = """
window.draws = 0;
for (const name of ["Arrays", "Elements", "ArraysInstanced", "ElementsInstanced"]) {
  WebGL2RenderingContext.prototype[`draw${name}`] = () => void window.draws++;
}
"""
DRAWS_IN_A_FRAME = """async () => {
  const next = () => new Promise(requestAnimationFrame);
  await next();
  const before = draws;
  await next();
  return draws - before;
}"""


_numbers = itertools.count(1)


class Rig:
    def __init__(
        self, server: Homeserver, browser: Browser, folder: Path, stack: contextlib.AsyncExitStack
    ) -> None:
        self.server = server
        self.stack = stack
        self._browser = browser
        self._folder = folder

    def name(self, stem: str) -> str:
        return f"{stem}{next(_numbers)}"

    def file(self, suffix: str, data: bytes) -> Path:
        path = self._folder / (self.name("file") + suffix)
        path.write_bytes(data)
        return path

    async def user(self, stem: str) -> worldroom.Client:
        name = self.name(stem)
        token = (await self.server.register(name)).access_token
        login = worldroom.connect(
            homeserver=self.server.url, access_token=token, data_dir=self._folder / name
        )
        return await self.stack.enter_async_context(login)

    async def host(self, client: worldroom.Client, room_id: str) -> worldroom.World:
        return await self.stack.enter_async_context(client.join(room_id, avatar=False))

    async def serve(self, room_id: str) -> str:
        """The link of `worldroom join`, for a new account."""
        account = (await self.user("visitor"))._account
        listener = self.stack.enter_context(listening_socket("127.0.0.1", 0))
        watch = await self.stack.enter_async_context(account.watch(room_id, in_person=True))
        return await self.stack.enter_async_context(serve_page(account, lambda: watch, listener))

    async def page(self, script: str = "") -> Page:
        """A blank one, in a fresh profile."""
        # The layout of a laptop in few pixels, which are composited by the same two cores.
        profile = await self._browser.new_context(
            viewport={"width": 1280, "height": 720}, device_scale_factor=0.25
        )
        self.stack.push_async_callback(profile.close)
        page = await profile.new_page()
        page.on("pageerror", lambda error: print(f"The page failed: {error.stack}"))
        await page.add_init_script(COUNT_INSTEAD_OF_DRAWING + script)
        return page

    async def visit(self, room_id: str, script: str = "") -> Page:
        page = await self.page(script)
        await page.goto((await self.serve(room_id)).replace("#", "?quality=low#"))
        await until(page, STANDING)
        return page


@contextlib.asynccontextmanager
async def chromium() -> AsyncIterator[Browser]:
    path = os.environ.get("WORLDROOM_CHROMIUM") or shutil.which("chromium")
    if not path:
        raise SystemExit("Install Chromium, or set WORLDROOM_CHROMIUM to its path.")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS) as browser,
    ):
        yield browser


async def read(page: Page, expression: str) -> Any:
    """In the expression, `seen` is the page's snapshot."""
    return await page.evaluate(f"((seen) => seen && ({expression}))(window.worldroom?.snapshot())")


async def until(page: Page, expression: str) -> None:
    for _ in range(PATIENCE_S * 10):
        if await read(page, expression):
            return
        await asyncio.sleep(0.1)
    raise SystemExit(f"This never came true: {expression}. {await read(page, 'seen.status')}")
