"""Where a browser comes back to after a login: a port on loopback, or an address pasted in."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator
from urllib.parse import parse_qsl

from aiohttp import web

from worldroom.worlds.errors import WorldroomError

PORTLESS_URL = "http://127.0.0.1/callback"
"""As OAuth registers it. The server must then take any port."""
WAIT_S = 900.0
_ANSWERS = {"loginToken", "code", "error"}
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}


class Callback:
    def __init__(self) -> None:
        self.url = ""
        self.state = secrets.token_urlsafe(16)
        """Any page can send a browser here, so an answer counts only if it repeats this."""
        self._answer: asyncio.Future[dict[str, str]] = asyncio.get_running_loop().create_future()

    def offer(self, address: str) -> bool:
        """Whether that is the address at which this login ended."""
        query = dict(parse_qsl(address.strip().strip("'\"<>").partition("#")[0].partition("?")[2]))
        state = query.get("state", "").encode(errors="replace")
        if not (secrets.compare_digest(state, self.state.encode()) and _ANSWERS & query.keys()):
            return False
        if not self._answer.done():
            self._answer.set_result(query)
        return True

    async def answer(self) -> dict[str, str]:
        try:
            return await asyncio.wait_for(self._answer, WAIT_S)
        except TimeoutError:
            raise WorldroomError(
                f"The login was not finished in {WAIT_S / 60:.0f} minutes. Run the command again."
            ) from None


@contextlib.asynccontextmanager
async def listening_for_browser() -> AsyncIterator[Callback]:
    callback = Callback()

    async def arrive(request: web.Request) -> web.Response:
        if callback.offer(request.raw_path):
            text, status = "You can close this tab. The terminal says how the login went.\n", 200
        else:
            text, status = "This is not the login that worldroom is waiting for.\n", 400
        return web.Response(text=text, status=status, headers=_HEADERS)

    app = web.Application()
    app.router.add_get("/callback", arrive)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        callback.url = f"http://127.0.0.1:{runner.addresses[0][1]}/callback"
        yield callback
    finally:
        await runner.cleanup()
