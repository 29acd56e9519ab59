"""Which addresses, ports and servers a link may use."""

import contextlib
import ipaddress
import itertools
import os
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from aiortc import RTCIceCandidate
from aiortc.sdp import candidate_from_sdp

from worldroom.webrtc.status import Carrier
from worldroom.worlds.errors import WorldroomError

_Value = TypeVar("_Value")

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
    public_address: str | None = None

    @classmethod
    def from_environment(cls, relay_only: bool | None = None) -> "IceSettings":
        if relay_only is None:
            relay_only = _variable("WORLDROOM_RELAY_ONLY", read_switch)
        return cls(
            _variable("WORLDROOM_ICE_ADDRESSES", _read_addresses),
            _variable("WORLDROOM_ICE_PORTS", read_ports),
            bool(relay_only),
            public_address=_variable("WORLDROOM_ICE_PUBLIC_ADDRESS", read_public_address),
        )

    def public_address_of(self, host: str) -> str | None:
        """Where NAT shows that local address, with its ports unchanged."""
        public = self.public_address
        return (
            public
            if public and (":" in public) == (":" in host) and not _is_loopback(host)
            else None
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
            udp = candidate.protocol.lower() == "udp" and 0 < candidate.port < 2**16
            if udp and candidate.component == 1 and self._may_check(candidate.ip):
                return candidate
        return None

    def _may_check(self, ip: str) -> bool:
        """The far end chooses where our checks go. A LAN's addresses have to stay among them."""
        address = ipaddress.ip_address(ip)
        address = getattr(address, "ipv4_mapped", None) or address
        if address.is_loopback:
            return self.addresses is None or any(map(_is_loopback, self.addresses))
        is_peer = not (address.is_multicast or address.is_unspecified or address.is_link_local)
        return is_peer and self.may_reach(ip)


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


def read_own_address(text: str) -> str:
    """Raises ValueError, as the other readers do."""
    try:
        parsed = ipaddress.ip_address(text)
        if parsed.is_unspecified or parsed.is_multicast:
            raise ValueError(text)
        family = socket.AF_INET if parsed.version == 4 else socket.AF_INET6
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((text, 0))
    except (ValueError, OSError):
        raise ValueError(
            "That is no IP address of this machine. List its own, or none for all. An address "
            "that NAT forwards to it belongs in ice.public_address (WORLDROOM_ICE_PUBLIC_ADDRESS)."
        ) from None
    return text


def read_public_address(text: str) -> str:
    with contextlib.suppress(ValueError):
        parsed = ipaddress.ip_address(text)
        if not (parsed.is_unspecified or parsed.is_multicast or parsed.is_loopback or "%" in text):
            return str(parsed)
    raise ValueError("Give the one IP address that others reach this machine by, with no port.")


def read_ports(text: str) -> range:
    if found := re.fullmatch(r"([0-9]{1,5})(?:\s*[-:\u2013]\s*([0-9]{1,5}))?", text):
        low, high = int(found[1]), int(found[2] or found[1])
        if 0 < low <= high < 2**16:
            return range(low, high + 1)
    raise ValueError('Give a range of UDP ports from low to high, such as "50000-50200".')


def read_switch(text: str) -> bool:
    if text.lower() in ("1", "true", "yes", "on"):
        return True
    if text.lower() in ("0", "false", "no", "off"):
        return False
    raise ValueError("Give true or false.")


def _read_addresses(text: str) -> tuple[str, ...] | None:
    return tuple(map(read_own_address, dict.fromkeys(text.replace(",", " ").split()))) or None


def _variable(name: str, read: Callable[[str], _Value]) -> _Value | None:
    text = os.environ.get(name, "").strip()
    try:
        return read(text) if text else None
    except ValueError as error:
        raise WorldroomError(f"{name} is {text!r}. {error}") from None
