"""Which addresses, ports and servers a link may use."""

import contextlib
import ipaddress
import os
import re
import socket
from dataclasses import dataclass, replace
from typing import Any

from aiortc import RTCIceCandidate, RTCIceServer
from aiortc.sdp import candidate_from_sdp

from worldroom.worlds.errors import WorldroomError

LOOPBACK = ("127.0.0.1",)
_SERVER = re.compile(r"(stun|turns?):([A-Za-z0-9.-]+)(:[0-9]{1,5})?(\?transport=(?:udp|tcp))?")


@dataclass(frozen=True, slots=True)
class IceSettings:
    addresses: tuple[str, ...] | None = None
    """None means every address of this machine."""
    ports: range | None = None
    relay_only: bool = False
    widen_for_firefox: bool = False

    @classmethod
    def from_environment(cls) -> "IceSettings":
        return cls(
            _read_addresses(os.environ.get("WORLDROOM_ICE_ADDRESSES", "")),
            _read_ports(os.environ.get("WORLDROOM_ICE_PORTS", "")),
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

    def usable_servers(self, servers: list[dict[str, Any]]) -> list[RTCIceServer]:
        """aiortc uses the first STUN and the first TURN server. It is never left its default."""
        usable = []
        for server in self.reachable_servers(servers):
            found = filter(None, map(_SERVER.fullmatch, server["urls"]))
            for uri in sorted(found, key=lambda uri: uri[1] == "turns" or "tcp" in (uri[4] or "")):
                usable.append(RTCIceServer(uri[0], server["username"], server["credential"]))
                if uri[1] == "turn" and uri[4] != "?transport=tcp":  # it answers STUN as well
                    usable.append(RTCIceServer(f"stun:{uri[2]}{uri[3] or ''}"))
        return usable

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
