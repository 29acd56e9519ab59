"""The web server, and the viewer's files."""

import asyncio
import contextlib
import errno
import functools
import gzip
import hashlib
import re
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any
from urllib.parse import unquote

from aiohttp import web
from yarl import URL

from worldroom.hosting import site
from worldroom.hosting.public_url import path_of
from worldroom.hosting.settings import Web
from worldroom.hosting.web_limits import PARSER_LIMITS, Clients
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
_FILES = ("/guest/media/", *(f"/{name}" for name in (*site.MODELS, site.SETTINGS, site.SLASH)))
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
    options: Web | None = None,
) -> AsyncIterator[str]:
    """Adds the viewer to the app's own routes, and gives the URL, with no trailing slash.

    Without `logins`, the page has no login form and can reach this server alone. With them, the
    form suggests `homeserver`, or `server_name` to those who cannot use that URL.
    """
    options = options or Web()
    sub_path = path_of(options.public_url)
    _add_viewer(app, logins, site.settings(homeserver, server_name), sub_path)
    clients = Clients(options, _is_file)
    app.middlewares.insert(0, clients.limit)
    app.on_response_prepare.extend([_add_headers, clients.count_bytes])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_SHUTDOWN_S, **PARSER_LIMITS)
    await runner.setup()
    try:
        server = runner.server
        assert server is not None
        if sub_path:
            server.request_factory = functools.partial(_stripped, sub_path, server.request_factory)
        with contextlib.closing(await clients.accept(listener, server)):
            host, port = listener.getsockname()[:2]
            host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
            yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    finally:
        await runner.cleanup()


def _add_viewer(app: web.Application, logins: bool, settings: bytes, sub_path: str) -> None:
    router = app.router
    for path in ("/", *(f"/{name}" for name in site.PAGES)):
        router.add_get(path, functools.partial(_page, path[1:] or "index.html", logins, sub_path))
    for name in site.MODELS:
        router.add_get(f"/{name}", _Model(name).send)
    router.add_get(f"/{site.SETTINGS}", functools.partial(_fixed, settings, "application/json"))
    if sub_path:
        script = site.slash_script(sub_path)
        router.add_get(f"/{site.SLASH}", functools.partial(_fixed, script, "text/javascript"))
        router.add_get(unquote(sub_path), functools.partial(_add_slash, sub_path))
    # This sends the build's `.gz` copy of a file to those who take it.
    router.add_static("/", site.VIEWER_FOLDER)


def _stripped(sub_path: str, make: Callable[..., web.BaseRequest], *parts: Any) -> web.BaseRequest:
    """For a proxy that passes the sub-path on. A middleware would come after the routing."""
    request = make(*parts)
    *start, rest = request.raw_path.split("/", sub_path.count("/") + 1)
    if unquote("/".join(start)) != unquote(sub_path):
        return request
    return request.clone(rel_url=URL("/" + rest.lstrip("/"), encoded=True))


def _is_file(request: web.Request) -> bool:
    """Of these a page needs dozens at once."""
    is_static = isinstance(request.match_info.route.resource, web.StaticResource)
    return request.method == "GET" and (is_static or request.path.startswith(_FILES))


async def _add_slash(sub_path: str, request: web.Request) -> web.Response:
    """The page names its files relative to itself."""
    query = request.rel_url.raw_query_string
    return web.Response(status=307, headers={"Location": f"{sub_path}/" + (query and f"?{query}")})


async def _page(name: str, logins: bool, sub_path: str, request: web.Request) -> web.Response:
    is_widget = name == site.WIDGET
    logins = logins and not is_widget
    try:
        page = await asyncio.to_thread(site.page, name, logins=logins, sub_path=sub_path)
    except FileNotFoundError:
        raise web.HTTPNotFound from None
    response = await _fixed(page, "text/html", request)
    # `frame-ancestors *` would keep out desktop clients, whose pages have schemes of their own.
    response.headers[_POLICY] = site.policy(logins=logins) + ("" if is_widget else _NO_FRAMES)
    return response


class _Model:
    """Built and compressed once, off the event loop, however many ask at once."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._building = asyncio.Lock()
        self._body = b""

    async def send(self, request: web.Request) -> web.Response:
        async with self._building:
            if not self._body:
                body = await asyncio.to_thread(site.model, self._name)
                await asyncio.to_thread(_packed, body)
                self._body = body
        return await _fixed(self._body, "model/gltf-binary", request)


async def _fixed(body: bytes, content_type: str, request: web.Request) -> web.Response:
    compressed, digest = _packed(body)
    headers = {"Cache-Control": "no-cache", "Vary": "Accept-Encoding", "ETag": f'W/"{digest}"'}
    if any(each.value == digest for each in request.if_none_match or ()):
        return web.Response(status=304, headers=headers)
    if "gzip" in request.headers.get("Accept-Encoding", "").lower():
        body, headers["Content-Encoding"] = compressed, "gzip"
    return web.Response(body=body, content_type=content_type, headers=headers)


@functools.lru_cache(maxsize=16)
def _packed(body: bytes) -> tuple[bytes, str]:
    return gzip.compress(body, 6), hashlib.sha256(body).hexdigest()[:32]


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    if _DECODER_SCRIPT.search(request.path):
        response.headers[_POLICY] = _DECODER_POLICY
    response.headers.setdefault(_POLICY, site.policy(logins=False) + _NO_FRAMES)
    if isinstance(response, web.FileResponse):
        # The name of an asset holds its hash.
        hashed = request.path.startswith("/assets/") and response.status < 400
        response.headers.setdefault("Cache-Control", _FOR_EVER if hashed else "no-cache")
