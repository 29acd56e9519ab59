"""The web server, and the viewer's files."""

import asyncio
import contextlib
import errno
import functools
import re
import socket
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from aiohttp import web

from worldroom.worlds.errors import WorldroomError

VIEWER_FOLDER = Path(__file__).parent / "static"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; "
        "img-src 'self' blob: data:; connect-src 'self' blob: data: http://127.0.0.1:*; "
        "base-uri 'none'; "
        "media-src blob:; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Permissions-Policy": "microphone=(self), camera=(), display-capture=(), geolocation=()",
}
# A worker runs under its own script's policy. Basis builds its bindings with `Function`, so the
# decoders may evaluate text, and in exchange can fetch nothing.
_DECODER_POLICY = "default-src 'none'; script-src 'unsafe-eval'"
_DECODER_SCRIPT = re.compile(r"/decoders/\w+/\w+\.js$")
_SHUTDOWN_S = 1.0


@contextlib.contextmanager
def listening_socket(host: str, port: int) -> Iterator[socket.socket]:
    """Taken before anything slow starts, so that a port in use is reported at once."""
    if not (VIEWER_FOLDER / "index.html").is_file():
        raise WorldroomError("The viewer is not built. In this checkout, run: make viewer")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError) as error:
        advice = {
            errno.EADDRINUSE: "that port is in use. Choose another, or 0 for any free one",
            errno.EACCES: "that port needs privileges. Choose one above 1023",
        }.get(getattr(error, "errno", 0), "that is no address of this machine. Try 127.0.0.1")
        raise WorldroomError(f"Cannot listen on {host}:{port}: {advice}.") from None
    with listener:
        yield listener


@contextlib.asynccontextmanager
async def serving(app: web.Application, listener: socket.socket) -> AsyncIterator[str]:
    """Adds the viewer to the app's own routes, and gives the URL, with no trailing slash."""
    app.router.add_get("/", _index)
    app.router.add_get("/default-avatar.glb", _default_avatar)
    app.router.add_static("/", VIEWER_FOLDER)
    app.on_response_prepare.append(_add_headers)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_SHUTDOWN_S)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    finally:
        await runner.cleanup()


async def _index(_: web.Request) -> web.FileResponse:
    return web.FileResponse(VIEWER_FOLDER / "index.html", headers={"Cache-Control": "no-cache"})


async def _default_avatar(_: web.Request) -> web.Response:
    return web.Response(body=await asyncio.to_thread(_avatar), content_type="model/gltf-binary")


@functools.cache
def _avatar() -> bytes:
    from worldroom.worlds.builtin import default_avatar  # spares a host the import of pygltflib

    return default_avatar()


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    if _DECODER_SCRIPT.search(request.path):
        response.headers["Content-Security-Policy"] = _DECODER_POLICY
