"""A Chromium without Playwright, which makes every page believe that it is in front."""

import asyncio
import contextlib
import itertools
import os
import shutil

import aiohttp
from browser.tab import Tab

from studio import CHROMIUM_FLAGS
from waiting import until


class BareTab(Tab):
    """Of a `Tab`, it has the snapshot and the waits."""

    def __init__(self, socket):
        self.page = self.main_frame = self
        self._socket, self._ids, self._turn = socket, itertools.count(), asyncio.Lock()

    async def send(self, method, **params):
        async with self._turn:
            await self._socket.send_json(
                {"id": (asked := next(self._ids)), "method": method, "params": params}
            )
            while (reply := await self._socket.receive_json()).get("id") != asked:
                pass
        assert "result" in reply and "exceptionDetails" not in reply["result"], reply
        return reply["result"]

    async def evaluate(self, expression):
        reply = await self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        return reply["result"].get("value")

    async def open(self, url, script):
        await self.send("Page.enable")
        await self.send("Page.addScriptToEvaluateOnNewDocument", source=script)
        await self.send("Page.navigate", url=url)

    async def press(self, code):
        for kind in ("keyDown", "keyUp"):
            await self.send("Input.dispatchKeyEvent", type=kind, code=code, key=code[-1].lower())

    async def hide(self):
        await self.send("Target.createTarget", url="about:blank")
        await until(lambda: self.evaluate("document.hidden"))

    async def show(self):
        await self.send("Page.bringToFront")
        await until(lambda: self.evaluate("!document.hidden"))


@contextlib.asynccontextmanager
async def bare_tab(profile, *flags):
    process = await asyncio.create_subprocess_exec(
        os.environ.get("WORLDROOM_CHROMIUM") or shutil.which("chromium"),
        *(*CHROMIUM_FLAGS, *flags, f"--user-data-dir={profile}", "--remote-debugging-port=0"),
        *("--headless", "--no-sandbox", "--no-first-run", "--enable-unsafe-swiftshader"),
        *("--window-size=640,400", "about:blank"),
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        ports = profile / "DevToolsActivePort"
        port = await until(lambda: ports.exists() and ports.read_text().partition("\n")[0])
        async with aiohttp.ClientSession() as session:

            async def first_page():
                async with session.get(f"http://127.0.0.1:{port}/json/list") as response:
                    return next((one for one in await response.json() if one["type"] == "page"), 0)

            address = (await until(first_page))["webSocketDebuggerUrl"]
            async with session.ws_connect(address, max_msg_size=0) as socket:
                yield BareTab(socket)
    finally:
        process.terminate()
        await process.wait()
