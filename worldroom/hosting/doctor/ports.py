"""The web port and the UDP ports. A host that runs on this login may hold them."""

import contextlib
import socket
import sys
from urllib.parse import urlsplit

import aiohttp

from worldroom.hosting.doctor.checks import Finding, counted
from worldroom.hosting.web import listening_socket
from worldroom.replication.quotas import Quotas
from worldroom.webrtc.ice import IceSettings
from worldroom.worlds.errors import WorldroomError

LEAST_UDP_PORTS = 10
_ANSWER_S = 3.0
_MAX_ANSWER_BYTES = 2**16
_FILES_BESIDE_LINKS = 200
_RANGE = "ice.ports (WORLDROOM_ICE_PORTS)"


async def check_web_port(
    host: str, port: int, public_url: str, ice: IceSettings, in_use: bool
) -> Finding:
    """`in_use` says that another process has this login. Any other bot's host is in the way."""
    try:
        with listening_socket(host, port):
            found = f"{host}:{port} is free." if port else f"It can pick a port on {host}."
            return Finding(found, _without_https(public_url))
    except WorldroomError:
        near = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://[{near}]:{port}" if ":" in near else f"http://{near}:{port}"
        if not (in_use and port and _is_mine(near) and await _is_a_host(url)):
            raise
    notes = [_without_https(public_url)]
    if (readiness := await _get(f"{url}/readyz")) != b"ok\n":
        notes.append(f"It is not ready: {readiness[:300].decode(errors='replace').strip()}")
    may_ask = public_url and ice.may_reach(urlsplit(public_url).hostname or "")
    if may_ask and await _get(f"{public_url}/healthz") != b"ok\n":
        notes.append(f"From here, {public_url}/healthz does not lead to it. Check the proxy.")
    return Finding(f"A running host has {host}:{port}.", " ".join(filter(None, notes)))


def _without_https(public_url: str) -> str:
    parts = urlsplit(public_url)
    if parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        return "Browsers allow no microphone on an http address. Make web.public_url an https one."
    return ""


def _is_mine(host: str) -> bool:
    try:
        with listening_socket(host, 0):
            return True
    except WorldroomError:
        return False


async def _is_a_host(url: str) -> bool:
    return b"worldroom_build_info" in await _get(f"{url}/metrics")


async def _get(url: str) -> bytes:
    """Empty if nothing answers."""
    body, timeout = b"", aiohttp.ClientTimeout(_ANSWER_S)
    with contextlib.suppress(aiohttp.ClientError, TimeoutError):
        async with aiohttp.request("GET", url, timeout=timeout, allow_redirects=False) as answer:
            while len(body) < _MAX_ANSWER_BYTES and (more := await answer.content.readany()):
                body += more
    return body


def check_udp_ports(ice: IceSettings, quotas: Quotas, in_use: bool) -> Finding:
    """Blocks. Whether a firewall lets them in cannot be seen from the inside."""
    people, addresses = quotas.people_per_host, ice.addresses or ("0.0.0.0",)
    if ice.relay_only:
        return Finding("With relay only, it opens none.", _too_few_files(people))
    if ice.ports is None:
        if not all(_is_free(address, 0) for address in addresses):
            raise WorldroomError("No UDP socket can be opened. Check this user's limits.")
        advice = f"Behind a firewall, set a range in {_RANGE} and open it."
        return Finding("Each link takes any free port.", _joined(advice, _too_few_files(people)))
    ports, needed = ice.ports, min(people, LEAST_UDP_PORTS)
    span = f"{ports[0]}-{ports[-1]}"
    free = sum(all(_is_free(address, port) for address in addresses) for port in ports)
    usable = len(ports) if in_use and ports[0] >= 1024 else free
    if len(ports) < needed:
        raise WorldroomError(
            f"The UDP range {span} has {counted(len(ports), 'port')}, and each person takes one. "
            f"Widen {_RANGE}: quotas.people_per_host is {people:,}."
        )
    if usable < needed:
        raise WorldroomError(
            f"Only {free:,} of the UDP ports {span} can be opened. Stop the program that holds "
            f"them, or choose a free range above 1023 in {_RANGE}."
        )
    advice = ""
    if usable < people:
        advice = (
            f"Each person takes one, so {usable:,} fit, and quotas.people_per_host is {people:,}. "
            "Widen the range, or lower the quota so that the next is told that the host is full."
        )
    found = f"{free:,} of the UDP ports {span} are free."
    return Finding(found, _joined(advice, _too_few_files(min(people, usable))))


def _is_free(address: str, port: int) -> bool:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((address, port))
    except OSError:
        return False
    return True


def _too_few_files(links: int) -> str:
    """A link has a socket on each address, and one to the TURN server. A host raises its own
    soft limit."""
    if sys.platform == "win32":
        return ""
    import resource

    allowed, wanted = resource.getrlimit(resource.RLIMIT_NOFILE)[1], 3 * links + _FILES_BESIDE_LINKS
    if allowed == resource.RLIM_INFINITY or allowed >= wanted:
        return ""
    return (
        f"This process may open {allowed:,} files, and {counted(links, 'link')} need about "
        f"{wanted:,}. Raise the host's ulimit -Hn, or LimitNOFILE."
    )


def _joined(*notes: str) -> str:
    return " ".join(filter(None, notes))
