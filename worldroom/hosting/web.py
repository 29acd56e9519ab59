"""The web server, and the viewer's files."""

import asyncio
import contextlib
import errno
import functools
import re
import socket
from collections.abc import AsyncIterator, Iterator

from aiohttp import web

from worldroom.hosting import site
from worldroom.worlds.errors import WorldroomError

_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Permissions-Policy": "microphone=(self), camera=(), display-capture=(), geolocation=()",
}
_POLICY = "Content-Security-Policy"
_NO_FRAMES = "; frame-ancestors 'none'"
_FOR_EVER = "public, max-age=31536000, immutable"
# A worker runs under its own script's policy. Basis builds its bindings with `Function`, so the
# decoders may evaluate text, and in exchange can fetch nothing.
_DECODER_POLICY = "default-src 'none'; script-src 'unsafe-eval'"
_DECODER_SCRIPT = re.compile(r"/decoders/\w+/\w+\.js$")
_SHUTDOWN_S = 1.0


@contextlib.contextmanager
def listening_socket(host: str, port: int) -> Iterator[socket.socket]:
    """Taken before anything slow starts, so that a port in use is reported at once."""
    site.check_built()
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
async def serving(
    app: web.Application,
    listener: socket.socket,
    *,
    logins: bool = True,
    homeserver: str | None = None,
    server_name: str | None = None,
) -> AsyncIterator[str]:
    """Adds the viewer to the app's own routes, and gives the URL, with no trailing slash.

    Without `logins`, the page has no login form and can reach this server alone. With them, the
    form suggests `homeserver`, or `server_name` to those who cannot use that URL.
    """
    for path in ("/", *(f"/{name}" for name in site.PAGES)):
        app.router.add_get(path, functools.partial(_page, path[1:] or "index.html", logins))
    for name in site.MODELS:
        app.router.add_get(f"/{name}", functools.partial(_model, name))
    settings = site.settings(homeserver, server_name)
    app.router.add_get(f"/{site.SETTINGS}", functools.partial(_settings, settings))
    # This sends the build's `.gz` copy of a file to those who take it.
    app.router.add_static("/", site.VIEWER_FOLDER)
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


async def _page(name: str, logins: bool, _: web.Request) -> web.Response:
    is_widget = name == site.WIDGET
    logins = logins and not is_widget
    try:
        response = _made(await asyncio.to_thread(site.page, name, logins=logins), "text/html")
    except FileNotFoundError:
        raise web.HTTPNotFound from None
    # `frame-ancestors *` would keep out desktop clients, whose pages have schemes of their own.
    response.headers[_POLICY] = site.policy(logins=logins) + ("" if is_widget else _NO_FRAMES)
    return response


async def _model(name: str, _: web.Request) -> web.Response:
    return _made(await asyncio.to_thread(site.model, name), "model/gltf-binary")


async def _settings(settings: bytes, _: web.Request) -> web.Response:
    return _made(settings, "application/json")


def _made(body: bytes, content_type: str) -> web.Response:
    headers = {"Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
    response = web.Response(body=body, content_type=content_type, headers=headers)
    response.enable_compression()
    return response


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    if _DECODER_SCRIPT.search(request.path):
        response.headers[_POLICY] = _DECODER_POLICY
    response.headers.setdefault(_POLICY, site.policy(logins=False) + _NO_FRAMES)
    if isinstance(response, web.FileResponse):
        # The name of an asset holds its hash.
        hashed = request.path.startswith("/assets/") and response.status < 400
        response.headers.setdefault("Cache-Control", _FOR_EVER if hashed else "no-cache")
