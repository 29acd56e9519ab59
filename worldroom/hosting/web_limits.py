"""What one address may cost the web server. docs/network.md states each figure.

The server shares its event loop with every world. So besides having a budget, an address's
requests take turns: even refusals cost time, and a flood of them must not come at full speed.
"""

import asyncio
import contextlib
import ipaddress
import logging
import os
import socket
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeAlias, cast

from aiohttp import web
from aiohttp.typedefs import Handler

from worldroom.hosting.budget import Budget
from worldroom.hosting.settings import Web

_Address: TypeAlias = ipaddress.IPv4Address | ipaddress.IPv6Address | None

MAX_CONNECTIONS = 16_384
CONNECTIONS_PER_PERSON = 20
TURNS_PER_SECOND = 400
"""Of one address."""
TURNS_AT_ONCE = 100
"""More than one page's files, so that someone alone never waits."""
BYTES_PER_REQUEST = 128 * 1024
"""One of the viewer's files counts as a request more for each so many bytes."""
PATIENCE_S = 30.0
"""For a request's headers, and for its body to start. An unread answer has twice as long."""
SLOWEST_BYTES_PER_S = 16 * 1024
PARSER_LIMITS: dict[str, Any] = {
    "keepalive_timeout": PATIENCE_S,  # it runs until the headers are whole
    "max_line_size": 8190,
    "max_field_size": 8190,
    "max_headers": 64,
}
_TURNS_LOST_BY_REFUSAL = 4
_LONGEST_WAIT_S = 5.0
_REMEMBERED = 10_000
_BACKLOG = 1024

log = logging.getLogger(__name__)


class _Client:
    def __init__(self, name: str, people: int) -> None:
        self.name = name
        self.connections = 0
        self.files = Budget(people, 200 * people)
        self.other_requests = Budget(people / 2, 10 * people)
        self.unpaid_bytes = 0
        self._next_turn = 0.0

    def take_turn(self, turns: int = 1) -> float:
        """How many seconds to wait, if above 0."""
        now = time.monotonic()
        turn = max(self._next_turn, now - TURNS_AT_ONCE / TURNS_PER_SECOND)
        # Or requests that were sent and abandoned would push the queue's end ever further off.
        self._next_turn = min(turn + turns / TURNS_PER_SECOND, now + _LONGEST_WAIT_S)
        return turn - now

    def spend_on_file(self) -> bool:
        """A file's size is known only as it is sent, so later requests pay for it."""
        while self.unpaid_bytes >= BYTES_PER_REQUEST and self.files.spend():
            self.unpaid_bytes -= BYTES_PER_REQUEST
        return self.files.spend()


class Clients:
    def __init__(self, options: Web, is_file: Callable[[web.Request], bool]) -> None:
        self._people = options.people_per_address
        self._proxies = [ipaddress.ip_network(each) for each in options.trusted_proxies]
        self._is_file = is_file
        self._known: OrderedDict[str, _Client] = OrderedDict()
        self._connections = 0
        # Each may have a file open too, and links and journals need their share.
        open_files = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
        self._most = min(MAX_CONNECTIONS, open_files // 3) if open_files > 0 else MAX_CONNECTIONS
        self._most_each = min(CONNECTIONS_PER_PERSON * self._people, self._most * 3 // 4)
        self._logs = Budget(1 / 60, 1)

    async def accept(self, listener: socket.socket, server: web.Server) -> asyncio.Server:
        loop = asyncio.get_running_loop()
        accepting = await loop.create_server(lambda: _Connection(self, server), sock=listener)
        # Not as asyncio's `backlog`, which is also how many it accepts without a pause.
        listener.listen(_BACKLOG)
        return accepting

    @web.middleware
    async def limit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.transport is None:  # it has gone
            return web.Response(status=400)
        connection = cast(_Connection, request.transport.get_protocol())
        client = self._client(self._address_of(request))
        if not self.count(connection, client):
            refusal = self._refuse(client)
            refusal.force_close()
            return refusal
        if (wait_s := client.take_turn()) > 0:
            await asyncio.sleep(wait_s)
        if not (
            client.spend_on_file() if self._is_file(request) else client.other_requests.spend()
        ):
            return self._refuse(client)
        if request.content.is_eof():
            return await handler(request)
        limit_s = PATIENCE_S + (request.content_length or 0) / SLOWEST_BYTES_PER_S
        timer = asyncio.get_running_loop().call_later(limit_s, _end_if_unfinished, request)
        try:
            return await handler(request)
        finally:
            timer.cancel()

    async def count_bytes(self, request: web.Request, response: web.StreamResponse) -> None:
        """Guests' media has a budget of its own, by link."""
        client = request.transport and cast(_Connection, request.transport.get_protocol()).client
        if client and isinstance(response, web.FileResponse | web.Response):
            client.unpaid_bytes += response.content_length or 0

    def admit(self, connection: "_Connection", peer: str) -> bool:
        """A proxy's connection is nobody's until a request says whose it is."""
        self._connections += 1
        if self._connections > self._most:
            return False
        address = _parsed(peer)
        return self._is_proxy(address) or self.count(connection, self._client(address))

    def release(self, connection: "_Connection") -> None:
        self._connections -= 1
        self.count(connection, None)

    def count(self, connection: "_Connection", client: _Client | None) -> bool:
        """Makes it that client's, unless that has its fill."""
        if connection.client is not None:
            connection.client.connections -= 1
            connection.client = None
        if client is None or client.connections >= self._most_each:
            return False
        client.connections += 1
        connection.client = client
        return True

    def _refuse(self, client: _Client) -> web.Response:
        client.take_turn(_TURNS_LOST_BY_REFUSAL)
        if self._logs.spend():
            log.warning(
                "%s sends too many requests. If it is a proxy, list it in web.trusted_proxies and "
                "have it send X-Forwarded-For. If it is a school, raise web.people_per_address.",
                client.name,
            )
        text = "Too many requests come from your address. Wait a moment, and try again.\n"
        return web.Response(status=429, text=text, headers={"Retry-After": "5"})

    def _address_of(self, request: web.Request) -> _Address:
        """The last hop that is no trusted proxy. Those before it are its own word."""
        address = _parsed(request.remote or "")
        hops = ",".join(request.headers.getall("X-Forwarded-For", ())).split(",")[-8:]
        while hops and self._is_proxy(address) and (hop := _parsed(hops.pop())):
            address = hop
        return address

    def _is_proxy(self, address: _Address) -> bool:
        return address is not None and any(address in network for network in self._proxies)

    def _client(self, address: _Address) -> _Client:
        """One home or one rented server has a whole /64."""
        name = str(address)
        if isinstance(address, ipaddress.IPv6Address):
            name = str(ipaddress.IPv6Network((int(address), 64), strict=False))
        if name not in self._known:
            self._known[name] = _Client(name, self._people)
            if len(self._known) > _REMEMBERED:
                self._known.popitem(last=False)
        self._known.move_to_end(name)
        return self._known[name]


class _Connection(asyncio.Protocol):
    """Stands before aiohttp's protocol, which tells nobody when a connection opens or closes."""

    def __init__(self, clients: Clients, server: web.Server) -> None:
        self.client: _Client | None = None
        self._clients = clients
        self._server = server
        self._inner = asyncio.Protocol()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        peer = transport.get_extra_info("peername") or ("",)
        if not self._clients.admit(self, peer[0]):
            return transport.close()
        # Linux then ends a connection whose far end has stopped reading.
        if option := getattr(socket, "TCP_USER_TIMEOUT", None):
            with contextlib.suppress(OSError):
                stream = transport.get_extra_info("socket")
                stream.setsockopt(socket.IPPROTO_TCP, option, int(2000 * PATIENCE_S))
        self._inner = self._server()
        self._inner.connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._clients.release(self)
        self._inner.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._inner.data_received(data)

    def eof_received(self) -> bool | None:
        return self._inner.eof_received()

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()


def _parsed(text: str) -> _Address:
    """Some proxies add the port."""
    text = text.strip()
    if text.startswith("[") or text.count(":") == 1:
        text = text.lstrip("[").partition("]" if text.startswith("[") else ":")[0]
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _end_if_unfinished(request: web.Request) -> None:
    if not request.content.is_eof() and request.transport is not None:
        request.transport.abort()
