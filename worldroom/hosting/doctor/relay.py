"""The homeserver's TURN servers: a real allocation on each, and data through it both ways."""

import asyncio
import contextlib
import secrets
import socket
import ssl
from collections.abc import AsyncIterator
from typing import Any

from aioice import stun, turn

from worldroom.hosting.doctor.checks import Finding
from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited
from worldroom.matrix.session import Session, v3
from worldroom.webrtc.ice import NO_RELAY, IceSettings, Relay
from worldroom.worlds.errors import WorldroomError

ANSWER_S = 3.0
"""For each step. A link itself waits 2 s for its relay."""
_RESEND_S = 0.1
_NONE = (
    "Without one, people can enter only if this host's UDP ports are open to them, and their "
    "network lets UDP out. For the others, set turn_uris on the homeserver."
)
_NO_DATA = (
    "it gives a relay at {}, but no data passes. Open its min-port to max-port for UDP, and check "
    "its external-ip and denied-peer-ip"
)
_REFUSALS = {
    401: "it refuses the homeserver's credentials. Make coturn's static-auth-secret the same as "
    "Synapse's turn_shared_secret, and check both clocks",
    486: "this account has used up its allocations. Raise coturn's user-quota and total-quota",
    508: "it has no relay port left. Widen coturn's min-port to max-port",
}


class _End(asyncio.DatagramProtocol):
    transport: Any

    def __init__(self) -> None:
        self.senders: dict[bytes, tuple[str, int]] = {}
        self.is_refused = False
        self.closed = asyncio.Event()

    @property
    def address(self) -> tuple[str, int]:
        host, port = self.transport.get_extra_info("sockname")[:2]
        return host, port

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    def datagram_received(self, data: bytes, addr: tuple[Any, ...]) -> None:
        if len(self.senders) < 16:
            self.senders[data] = addr[0], addr[1]

    def error_received(self, exc: Exception) -> None:
        self.is_refused |= isinstance(exc, stun.TransactionFailed)


async def check_turn(session: Session, ice: IceSettings) -> Finding:
    return await check_relays(await _named_servers(session), ice)


async def check_relays(servers: list[dict[str, Any]], ice: IceSettings) -> Finding:
    relays = ice.relays(servers)
    if not relays:
        return _without_relays(servers, ice)
    faults = dict(zip(relays, await asyncio.gather(*(_try(r, ice) for r in relays)), strict=True))
    working = [relay for relay in relays if faults[relay] is None]
    advice = [
        f"{_listed([relay for relay in relays if faults[relay] == fault])}: {fault}."
        for fault in dict.fromkeys(filter(None, faults.values()))
    ]
    if not working:
        raise WorldroomError(" ".join(["No TURN server relays.", *advice]))
    if all(relay.over == "udp" for relay in relays):
        advice.append("For people whose network blocks UDP, list it with ?transport=tcp as well.")
    return Finding(f"Data passed both ways through {_listed(working)}.", " ".join(advice))


async def _named_servers(session: Session) -> list[dict[str, Any]]:
    """Not through `TurnServers`, which takes a failure for "none"."""
    try:
        named = await session.request("GET", v3("voip", "turnServer"))
    except (LoggedOut, RateLimited):
        raise
    except MatrixError:
        return []
    login = {"username": named.get("username", ""), "credential": named.get("password", "")}
    return [login | {"urls": named["uris"]}] if named.get("uris") else []


def _without_relays(servers: list[dict[str, Any]], ice: IceSettings) -> Finding:
    if ice.relay_only:
        raise WorldroomError(NO_RELAY)
    if IceSettings().relays(servers):
        why = "Its ICE addresses keep this host on loopback. Name others to use them."
        return Finding("The homeserver's TURN servers were not tried.", why)
    if unusable := [url for s in servers for url in s["urls"] if not url.startswith("stun:")]:
        raise WorldroomError(
            f"The homeserver names {unusable[0][:200]!r}, which cannot be used. Write its "
            "turn_uris like turn:turn.example.org:3478?transport=udp"
        )
    return Finding("The homeserver names no TURN server.", _NONE)


def _listed(relays: list[Relay]) -> str:
    return ", ".join(f"{each.host}:{each.port} over {each.over.upper()}" for each in relays)


async def _try(relay: Relay, ice: IceSettings) -> str | None:
    """What is wrong with it, if anything."""
    try:
        async with _allocated(relay) as near:
            if await _reaches_a_socket(near, ice):
                return None
            # Many servers refuse peers on their own network, where this machine may be.
            async with _allocated(relay) as far:
                near.is_refused = False
                if await _exchange(near, far, far.address):
                    return None
            return _NO_DATA.format(near.address[0])
    except stun.TransactionFailed as error:
        code = error.response.error_code
        return _REFUSALS.get(code or 0, f"it refuses with error {code}. See its log")
    except ssl.SSLError:
        return "its TLS certificate is not trusted here. Give it a valid one for that name"
    except socket.gaierror:
        return "that name is not known. Check turn_uris on the homeserver"
    except (OSError, stun.TransactionError):
        return "it does not answer. Check that it runs, and that firewalls let this through"


@contextlib.asynccontextmanager
async def _allocated(relay: Relay) -> AsyncIterator[_End]:
    async with asyncio.timeout(ANSWER_S):
        _, end = await turn.create_turn_endpoint(
            _End,
            (relay.host, relay.port),
            relay.username,
            relay.password,
            ssl=relay.over == "tls",
            transport="udp" if relay.over == "udp" else "tcp",
        )
    try:
        yield end
    finally:
        end.transport.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(end.closed.wait(), ANSWER_S / 3)


async def _reaches_a_socket(near: _End, ice: IceSettings) -> bool:
    """As a direct peer would, which also tries the firewall before the relay's own port."""
    relayed, seen_as = near.address[0], near.transport.get_extra_info("related_address")[0]
    is_v6 = ":" in relayed
    own = [each for each in ice.addresses or ("0.0.0.0", "::") if (":" in each) == is_v6]
    if ice.relay_only or not (own and ice.may_reach(relayed) and ice.may_reach(seen_as)):
        return False
    loop = asyncio.get_running_loop()
    transport, far = await loop.create_datagram_endpoint(_End, local_addr=(own[0], 0))
    with contextlib.closing(transport):
        return await _exchange(near, far, (seen_as, far.address[1]))


async def _exchange(near: _End, far: _End, far_address: tuple[str, int]) -> bool:
    """A relay lets in only addresses that it has sent to. NAT may make the far port another."""
    question, answer = secrets.token_bytes(1000), secrets.token_bytes(1000)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(ANSWER_S):
            while answer not in far.senders and not near.is_refused:
                if sender := near.senders.get(question):
                    near.transport.sendto(answer, sender)
                else:
                    near.transport.sendto(b"open", far_address)
                    far.transport.sendto(question, near.address)
                await asyncio.sleep(_RESEND_S)
    return answer in far.senders
