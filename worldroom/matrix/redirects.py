"""A homeserver may redirect a download, and a member chooses what is downloaded. So any address
but the homeserver's own must be a public one."""

import ipaddress
import socket
from contextvars import ContextVar

import aiohttp
from yarl import URL

from worldroom.worlds.errors import Refused

_is_redirected: ContextVar[bool] = ContextVar("is_redirected", default=False)


class _PrivateAddress(OSError):
    pass


def guarded_client(homeserver: str) -> aiohttp.ClientSession:
    """It looks at each address as it connects, so a name cannot resolve to another afterwards."""
    home = URL(homeserver)

    async def guard(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        url = request.url
        before = _is_redirected.set(url.host != home.host or url.port not in (home.port, 443))
        try:
            return await send(request)
        except aiohttp.ClientConnectorError as error:
            if isinstance(error.os_error, _PrivateAddress):
                raise Refused(
                    f"The homeserver redirected to {url.host}, a private address, which is never "
                    "fetched. Ask its operator to serve media itself, or from a public address."
                ) from None
            raise
        finally:
            _is_redirected.reset(before)

    connector = aiohttp.TCPConnector(socket_factory=_open_socket)
    return aiohttp.ClientSession(connector=connector, middlewares=[guard])


def is_public(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:  # such as 2130706433, which the system would take for 127.0.0.1
        return False
    if isinstance(parsed, ipaddress.IPv6Address):
        parsed = parsed.ipv4_mapped or parsed.sixtofour or parsed
        if parsed in ipaddress.ip_network("64:ff9b::/96"):  # NAT64
            parsed = ipaddress.IPv4Address(int(parsed) % 2**32)
    return parsed.is_global and not parsed.is_multicast


def _open_socket(found: aiohttp.AddrInfoType) -> socket.socket:
    family, kind, protocol, _, address = found
    if _is_redirected.get() and not is_public(str(address[0])):
        raise _PrivateAddress
    return socket.socket(family, kind, protocol)
