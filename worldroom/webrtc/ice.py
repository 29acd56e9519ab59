"""Which addresses, ports and servers a link may use."""

import contextlib
import ipaddress
import itertools
import os
import re
import socket
from dataclasses import dataclass, field, replace
from typing import Any

from aiortc import RTCIceCandidate
from aiortc.sdp import candidate_from_sdp

from worldroom.webrtc.status import Carrier
from worldroom.worlds.errors import WorldroomError

LOOPBACK = ("127.0.0.1",)
_SERVER = re.compile(r"(stun|turns?):([A-Za-z0-9.-]+)(:[0-9]{1,5})?(\?transport=(?:udp|tcp))?")
MAX_RELAYS = 6
NO_RELAY = (
    "Relay only is set, and the homeserver names no TURN server that may be used. Ask its "
    "operator for one, or switch relay only off (WORLDROOM_RELAY_ONLY)."
)


@dataclass(frozen=True, slots=True)
class Relay:
    """One way to one TURN server."""

    host: str
    port: int
    over: Carrier
    username: str = field(repr=False)
    password: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class IceSettings:
    addresses: tuple[str, ...] | None = None
    """None means every address of this machine."""
    ports: range | None = None
    relay_only: bool = False
    widen_for_firefox: bool = False

    @classmethod
    def from_environment(cls, relay_only: bool | None = None) -> "IceSettings":
        if relay_only is None:
            relay_only = _read_relay_only(os.environ.get("WORLDROOM_RELAY_ONLY", ""))
        return cls(
            _read_addresses(os.environ.get("WORLDROOM_ICE_ADDRESSES", "")),
            _read_ports(os.environ.get("WORLDROOM_ICE_PORTS", "")),
            relay_only,
        )

    def for_one_machine(self) -> "IceSettings":
        """Loopback, unless the user chose addresses."""
        return self if self.addresses else replace(self, addresses=LOOPBACK, widen_for_firefox=True)

    def for_offer(self, sdp: str) -> "IceSettings":
        # Firefox never pairs with a loopback candidate, so it needs the machine's own address.
        if self.widen_for_firefox and re.search(r"^o=mozilla", sdp, re.MULTILINE):
            return replace(self, addresses=None)
        return self

    def may_reach(self, host: str) -> bool:
        """With loopback addresses alone, nothing is sent, or looked up, anywhere else."""
        confined = self.addresses is not None and all(map(_is_loopback, self.addresses))
        return not confined or _is_loopback(host)

    def reachable_servers(self, servers: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Those of the RTCIceServer objects' URLs that are well-formed and may be reached."""
        narrowed = [
            server | {"urls": list(filter(self._is_reachable, server["urls"]))}
            for server in servers
        ]
        return [server for server in narrowed if server["urls"]]

    def _is_reachable(self, url: str) -> bool:
        uri = _SERVER.fullmatch(url)
        return bool(uri and self.may_reach(uri[2]) and not (uri[1] == "stun" and uri[4]))

    def relays(self, servers: list[dict[str, Any]]) -> list[Relay]:
        """In the order to try them: one each over UDP, TCP and TLS, and then the next of each."""
        ways: dict[Carrier, list[Relay]] = {"udp": [], "tcp": [], "tls": []}
        for server in self.reachable_servers(servers):
            for uri in filter(None, map(_SERVER.fullmatch, server["urls"])):
                for over in _carriers(uri):
                    login = (server["username"], server["credential"])
                    if (relay := Relay(*_address(uri), over, *login)) not in ways[over]:
                        ways[over].append(relay)
        turns = itertools.chain.from_iterable(itertools.zip_longest(*ways.values()))
        return list(filter(None, turns))[:MAX_RELAYS]

    def stun_server(self, servers: list[dict[str, Any]]) -> tuple[str, int] | None:
        """Never a default one. A TURN server answers STUN as well."""
        urls = (url for server in self.reachable_servers(servers) for url in server["urls"])
        for uri in filter(None, map(_SERVER.fullmatch, urls)):
            if uri[1] == "stun" or "udp" in _carriers(uri):
                return _address(uri)
        return None

    def usable_candidate(self, line: str) -> RTCIceCandidate | None:
        """Leaves out .local names, which take a second each to fail. Such a browser reaches us,
        and is then known by the address that it sent from."""
        with contextlib.suppress(AssertionError, ValueError, IndexError):
            candidate = candidate_from_sdp(line.removeprefix("a=").removeprefix("candidate:"))
            address = ipaddress.ip_address(candidate.ip)
            one_host = not (address.is_multicast or address.is_unspecified)
            udp = candidate.protocol.lower() == "udp" and 0 < candidate.port < 2**16
            if udp and one_host and candidate.component == 1 and self.may_reach(candidate.ip):
                return candidate
        return None


def _address(uri: re.Match[str]) -> tuple[str, int]:
    return uri[2], int(uri[3][1:]) if uri[3] else 5349 if uri[1] == "turns" else 3478


def _carriers(uri: re.Match[str]) -> list[Carrier]:
    """A URI that names no transport allows each (RFC 5928). aioice has no TURN over DTLS."""
    transport = (uri[4] or "").removeprefix("?transport=")
    if uri[1] == "turns":
        return [] if transport == "udp" else ["tls"]
    plain: list[Carrier] = ["udp", "tcp"]
    return [over for over in plain if uri[1] == "turn" and transport in ("", over)]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _read_addresses(text: str) -> tuple[str, ...] | None:
    addresses = tuple(dict.fromkeys(filter(None, (part.strip() for part in text.split(",")))))
    for address in addresses:
        try:
            parsed = ipaddress.ip_address(address)
            if parsed.is_unspecified or parsed.is_multicast:
                raise ValueError(address)
            family = socket.AF_INET if parsed.version == 4 else socket.AF_INET6
            with socket.socket(family, socket.SOCK_DGRAM) as probe:
                probe.bind((address, 0))
        except (ValueError, OSError):
            raise WorldroomError(
                f"WORLDROOM_ICE_ADDRESSES names {address!r}, which is no IP address of this "
                "machine. List its own addresses, separated by commas."
            ) from None
    return addresses or None


def _read_relay_only(text: str) -> bool:
    word = text.strip().lower()
    if word in ("1", "true", "yes", "on"):
        return True
    if word in ("", "0", "false", "no", "off"):
        return False
    raise WorldroomError(f"WORLDROOM_RELAY_ONLY is {text!r}. Give 1 or 0.")


def _read_ports(text: str) -> range | None:
    if not text.strip():
        return None
    if found := re.fullmatch(r"\s*([0-9]{1,5})(?:\s*-\s*([0-9]{1,5}))?\s*", text):
        low, high = int(found[1]), int(found[2] or found[1])
        if 0 < low <= high < 2**16:
            return range(low, high + 1)
    raise WorldroomError(
        f"WORLDROOM_ICE_PORTS is {text!r}. Give a range of UDP ports, such as 50000-50200."
    )
