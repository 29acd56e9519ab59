"""Draws files with the viewer's own code and web server, in headless Chromium, with no world.

Needs npm and the viewer's packages, and Chromium on PATH or named by WORLDROOM_CHROMIUM.
"""

import asyncio
import base64
import contextlib
import io
import os
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import Any

from aiohttp import web
from PIL import Image
from playwright.async_api import Page, async_playwright

from worldroom.hosting.web import listening_socket, serving

VIEWER = Path(__file__).parents[1] / "viewer"
_UNWANTED_FEATURES = [
    # Otherwise its candidates are .local names, announced by multicast.
    *("WebRtcHideLocalIpsWithMdns", "MediaRouter", "DialMediaRouteProvider"),
    # Even with no screen, each window would load its address bar's pages: a second of CPU.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup"),
    *("PreloadTopChromeWebUI", "InitialWebUI", "WebUIReloadButton"),
    "SpareRendererForSitePerProcess",
]
CHROMIUM_FLAGS = [
    f"--disable-features={','.join(_UNWANTED_FEATURES)}",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Studio:
    def __init__(self, page: Page, files: Path) -> None:
        self.page = page
        self.complaints: list[str] = []
        """The page's errors, those of its shaders and its security policy among them."""
        self._files = files
        self._count = 0
        page.on("pageerror", lambda error: self.complaints.append(error.message))
        page.on("console", lambda line: self._hear(line.type, line.text))

    async def show(self, file: bytes) -> str | None:
        """Makes it the scene, or gives the reason why not."""
        reason: str | None = await self.page.evaluate("url => studio.show(url)", self._serve(file))
        return reason

    async def wear(self, file: bytes, feet: Iterable[float]) -> str | None:
        """Stands it in the scene in mid-stride, facing +Z, and gives its kind of skeleton."""
        given = [self._serve(file), list(feet)]
        kind: str | None = await self.page.evaluate("given => studio.wear(...given)", given)
        return kind

    async def shoot(
        self,
        eye: Iterable[float],
        target: Iterable[float],
        seconds: float = 0,
        cards: list[dict[str, Any]] | None = None,
    ) -> Image.Image:
        shot = {"eye": list(eye), "target": list(target), "seconds": seconds, "cards": cards}
        url = await self.page.evaluate("shot => studio.shoot(shot)", shot)
        return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB")

    async def report(self) -> dict[str, Any]:
        return dict(await self.page.evaluate("studio.report()"))

    def _serve(self, file: bytes) -> str:
        self._count += 1
        (self._files / str(self._count)).write_bytes(file)
        return f"/files/{self._count}"

    def _hear(self, kind: str, text: str) -> None:
        if kind == "error" or "GL_INVALID" in text:
            self.complaints.append(text)


@contextlib.asynccontextmanager
async def open_studio(width: int, height: int) -> AsyncIterator[Studio]:
    chromium = os.environ.get("WORLDROOM_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        raise SystemExit("Install Chromium, or set WORLDROOM_CHROMIUM to its path.")
    with tempfile.TemporaryDirectory() as name, listening_socket("127.0.0.1", 0) as listener:
        built, files = Path(name, "studio"), Path(name, "files")
        files.mkdir()
        build = ["npm", "run", "--silent", "studio", "--", "--outDir", str(built)]
        await asyncio.to_thread(subprocess.run, build, cwd=VIEWER, check=True)
        app = web.Application()
        app.router.add_static("/studio", built)
        app.router.add_static("/files", files)
        async with serving(app, listener) as url, async_playwright() as playwright:
            browser = await playwright.chromium.launch(
                executable_path=chromium, args=CHROMIUM_FLAGS
            )
            page = await browser.new_page(viewport={"width": width, "height": height})
            studio = Studio(page, files)
            await page.goto(f"{url}/studio/index.html")
            yield studio
            await browser.close()
