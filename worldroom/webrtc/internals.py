"""Every private call into aiortc and aioice. Both are pinned, and tests/webrtc guards each use."""

import asyncio
import contextlib
import random
import socket
from typing import Any

from aioice import Candidate, Connection, ice
from aioice.candidate import candidate_foundation, candidate_priority
from aiortc import RTCPeerConnection

from worldroom.webrtc.ice import LOOPBACK, IceSettings
from worldroom.worlds.errors import WorldroomError

GATHER_TIMEOUT_S = 2
"""How long a dead STUN or TURN server delays a call."""
_RECEIVE_BUFFER_BYTES = 256 * 1024


def choose_sockets(connection: RTCPeerConnection, settings: IceSettings) -> None:
    """aioice binds a random port on every address but loopback, and has no option for either.

    Call after the channels are made and before the offer or answer.
    """
    assert connection.sctp is not None
    agent: Any = connection.sctp.transport.transport._connection
    gather_relays = agent.get_component_candidates

    async def gather(component: int, addresses: list[str]) -> list[Candidate]:
        wanted = () if settings.relay_only else settings.addresses or (*addresses, *LOOPBACK)
        bound = [found for host in wanted if (found := await _bind(agent, host, settings.ports))]
        if wanted and not bound:
            raise WorldroomError(
                "No UDP port is free for a link. Widen WORLDROOM_ICE_PORTS: each link takes one."
            )
        relayed, *reflexive = await asyncio.gather(
            gather_relays(component, [], GATHER_TIMEOUT_S),
            *(_ask_stun(agent, protocol) for protocol in bound),
        )
        local = [protocol.local_candidate for protocol in bound]
        return [*local, *filter(None, reflexive), *relayed]

    agent.get_component_candidates = gather


def is_overfilled(connection: RTCPeerConnection) -> bool:
    """aiortc reassembles a message of any length. This says that one has passed 1 MiB."""
    return connection.sctp is not None and connection.sctp._advertised_rwnd < 0


def has_unacknowledged_data(connection: RTCPeerConnection) -> bool:
    sctp = connection.sctp
    return sctp is not None and bool(
        sctp._data_channel_queue or sctp._outbound_queue or sctp._sent_queue
    )


async def _bind(agent: Connection, host: str, ports: range | None) -> ice.StunProtocol | None:
    loop = asyncio.get_running_loop()
    # A random start, so that the search does not grow with the number of links.
    start = random.randrange(len(ports)) if ports else 0
    for port in [*ports[start:], *ports[:start]] if ports else [0]:
        try:
            transport, protocol = await loop.create_datagram_endpoint(
                lambda: ice.StunProtocol(agent), local_addr=(host, port)
            )
        except OSError:
            continue
        transport.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES
        )
        foundation = candidate_foundation("host", "udp", host)
        bound_port = transport.get_extra_info("sockname")[1]
        priority = candidate_priority(1, "host")
        protocol.local_candidate = Candidate(
            foundation=foundation,
            component=1,
            transport="udp",
            priority=priority,
            host=host,
            port=bound_port,
            type="host",
        )
        agent._protocols.append(protocol)
        return protocol
    return None


async def _ask_stun(agent: Connection, protocol: ice.StunProtocol) -> Candidate | None:
    host = protocol.local_candidate.host
    if agent.stun_server and ":" not in host and not host.startswith("127."):
        with contextlib.suppress(Exception):  # a link may well work without it
            asking = ice.server_reflexive_candidate(protocol, agent.stun_server)
            return (await asyncio.wait_for(asking, GATHER_TIMEOUT_S))[0]
    return None
