"""The sockets and keys under a link: aioice's agent, and aiortc's SRTP."""

import asyncio
import contextlib
import errno
import random
import socket
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

import pylibsrtp
from aioice import Candidate, Connection, ice, stun
from aioice.candidate import candidate_foundation, candidate_priority
from aiortc import RTCDtlsTransport, RTCPeerConnection

from worldroom.webrtc.ice import LOOPBACK, NO_RELAY, IceSettings, Relay
from worldroom.webrtc.racing import first_to_succeed
from worldroom.webrtc.status import Carrier, Route
from worldroom.worlds.errors import WorldroomError

GATHER_TIMEOUT_S = 2
"""How long a dead STUN or TURN server delays a call."""
RELAY_ONLY_TIMEOUT_S = 8
HEAD_START_S = 0.3
"""How long one way to a TURN server has before the next is tried as well."""
MAX_UNSENT_BYTES = 16 * 1024
"""Voice that would wait behind more than this is dropped, as it would come too late."""
_RECEIVE_BUFFER_BYTES = 256 * 1024
_MAX_DATAGRAM_BYTES = 4096
_CHANNEL_DATA = struct.Struct("!HH")


class _Socket(ice.StunProtocol):
    """Hands SRTP and DTLS over at once, ahead of aioice's queue and of aiortc's task."""

    over: Carrier = "udp"
    is_stuck = False

    def __init__(self, agent: Connection, path: "Path") -> None:
        super().__init__(agent)
        self._path = path
        self._paired: tuple[Any, ...] | None = None

    def pause_writing(self) -> None:
        self.is_stuck = True

    def resume_writing(self) -> None:
        self.is_stuck = False

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_stuck = True
        super().connection_lost(exc)

    def datagram_received(self, data: Any, addr: tuple[Any, ...]) -> None:
        if not data:
            return
        if data[0] >= 20:  # RFC 7983
            if addr != self._paired:
                if not self.receiver.is_paired(self, addr[:2]):
                    return
                self._paired = addr
            path = self._path
            if data[0] < 64 and path.on_record(data):
                return
            if 128 <= data[0] < 192 and path.on_media is not None:
                path.on_media(data)
                return
        super().datagram_received(data, addr)


class Path:
    """Make it after the channels, before any SDP.

    aioice binds a random port on every address but loopback, and tries only one TURN server.
    """

    def __init__(
        self,
        connection: RTCPeerConnection | RTCDtlsTransport,
        settings: IceSettings,
        servers: list[dict[str, Any]],
        on_media: Callable[[bytes], None] | None,
    ) -> None:
        """With no `on_media`, SRTP is left to aiortc."""
        dtls: Any = connection
        if isinstance(connection, RTCPeerConnection):
            assert connection.sctp is not None
            dtls = connection.sctp.transport
        self.on_media = on_media
        self.on_record: Callable[[bytes], bool] = lambda _: False
        """Says whether it took a DTLS record."""
        self._dtls, self._agent = dtls, dtls.transport._connection
        self._agent.get_component_candidates = self._gather
        # Kept here, since reaching through aiortc's large objects is a tenth of a packet's cost.
        self._keys: pylibsrtp.Session | None = None
        self._nominated = self._agent._nominated
        self._pair: object = None
        self._route: tuple[_Socket, tuple[str, int], bool]
        self._settings = settings
        self._relays = settings.relays(servers)
        self._stun_server = settings.stun_server(servers)
        self._new_socket = partial(_Socket, self._agent, self)

    def describe(self) -> tuple[Route, Carrier, float | None] | None:
        """The round trip is that of ICE's own checks, which go every 5 s or so."""
        if (pair := self._agent._nominated.get(1)) is None:
            return None
        relayed = "relay" in (pair.local_candidate.type, pair.remote_candidate.type)
        route: Route = "relayed" if relayed else "direct"
        return route, pair.protocol.over, pair.stats.current_round_trip_time

    def take_control(self) -> None:
        """Of ICE, on a bare transport. That also makes this end the DTLS server."""
        self._agent.ice_controlling = True

    async def is_answered(self) -> bool:
        """One more of ICE's consent checks, which by themselves take 30 s to tell of a dead end."""
        if (pair := self._nominated.get(1)) is None:
            return False
        request = self._agent.build_request(pair, nominate=False)
        try:
            await self._agent._pair_request(pair, request, consent=True)
        except stun.TransactionError:
            return False
        return True

    def send(self, data: bytes, *, rtcp: bool) -> bool:
        """Encrypts and sends now, with no task. False if it was dropped."""
        if (keys := self._keys) is None and (keys := self._dtls._tx_srtp) is None:
            return False
        self._keys = keys
        try:
            data = keys.protect_rtcp(data) if rtcp else keys.protect(data)
        except (pylibsrtp.Error, ValueError):  # far out of sequence, or too long
            return False
        return self.send_datagram(data)

    def send_datagram(self, data: bytes) -> bool:
        if (pair := self._nominated.get(1)) is None:
            return False
        if pair is not self._pair:
            is_relayed = pair.protocol.local_candidate.type == "relay"
            self._pair, self._route = pair, (pair.protocol, pair.remote_addr, is_relayed)
        protocol, to, is_relayed = self._route
        if is_relayed:
            return _send_relayed(_turn_client(protocol), data, to)
        if protocol.is_stuck:
            return False
        protocol.transport.sendto(data, to)
        return True

    def decrypt(self, data: bytes, *, rtcp: bool) -> bytes | None:
        """None if it is forged, damaged or a repeat."""
        keys: pylibsrtp.Session | None = self._dtls._rx_srtp
        if keys is None:
            return None
        try:
            return keys.unprotect_rtcp(data) if rtcp else keys.unprotect(data)
        except (pylibsrtp.Error, ValueError):
            return None

    async def _gather(self, component: int, addresses: list[str]) -> list[Candidate]:
        if self._settings.relay_only:
            if relayed := await self._find_relay(RELAY_ONLY_TIMEOUT_S):
                return [relayed.local_candidate]
            raise WorldroomError(_NO_RELAY_ANSWERS if self._relays else NO_RELAY)
        wanted = self._settings.addresses or (*addresses, *LOOPBACK)
        bound = [found for host in wanted if (found := await self._bind(host))]
        if not bound:
            raise WorldroomError(
                "No UDP socket can be opened for a link. Check ice.addresses and ice.ports "
                "(WORLDROOM_ICE_ADDRESSES, WORLDROOM_ICE_PORTS), and the limit on open files."
            )
        async with asyncio.TaskGroup() as tasks:
            asking = [tasks.create_task(self._find_reflexive(each)) for each in bound]
            relayed = await self._find_relay(GATHER_TIMEOUT_S)
            if relayed and relayed.over != "udp":  # then STUN is unlikely to get through
                await asyncio.wait(asking, timeout=HEAD_START_S)
                for task in asking:
                    task.cancel()
        reflexive = [task.result() for task in asking if not task.cancelled()]
        own = [each.local_candidate for each in bound] + list(filter(None, reflexive))
        return [*own, relayed.local_candidate] if relayed else own

    async def _bind(self, host: str) -> _Socket | None:
        loop, ports = asyncio.get_running_loop(), self._settings.ports
        # A random start, so that the search does not grow with the number of links.
        start = random.randrange(len(ports)) if ports else 0
        for port in [*ports[start:], *ports[:start]] if ports else [0]:
            try:
                transport, protocol = await loop.create_datagram_endpoint(
                    self._new_socket, local_addr=(host, port)
                )
            except OSError as error:
                if error.errno in (errno.EADDRINUSE, errno.EACCES):  # Windows reserves some
                    continue
                return None
            transport.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES
            )
            transport.set_write_buffer_limits(MAX_UNSENT_BYTES)  # type: ignore[attr-defined]
            # asyncio asks for 256 KiB at each read, which costs four times the read itself.
            transport.max_size = _MAX_DATAGRAM_BYTES  # type: ignore[attr-defined]
            protocol.local_candidate = Candidate(
                foundation=candidate_foundation("host", "udp", host),
                component=1,
                transport="udp",
                priority=candidate_priority(1, "host"),
                host=host,
                port=transport.get_extra_info("sockname")[1],
                type="host",
            )
            self._agent._protocols.append(protocol)
            return protocol
        if ports:  # going on with loopback alone would make a link that fails for no clear reason
            raise WorldroomError(
                f"No UDP port is free in {ports[0]}-{ports[-1]}, and each link takes one. "
                "Whoever runs that peer can widen ice.ports (WORLDROOM_ICE_PORTS)."
            )
        return None

    async def _find_reflexive(self, protocol: _Socket) -> Candidate | None:
        """How a socket is seen from outside: as the operator says, or else as STUN does."""
        host, port = protocol.local_candidate.host, protocol.local_candidate.port
        if public := self._settings.public_address_of(host):
            return Candidate(
                foundation=candidate_foundation("srflx", "udp", host),
                component=1,
                transport="udp",
                priority=candidate_priority(1, "srflx"),
                host=public,
                port=port,
                type="srflx",
                related_address=host,
                related_port=port,
            )
        if self._stun_server and ":" not in host and not host.startswith("127."):
            with contextlib.suppress(Exception):  # a link may well work without it
                asking = ice.server_reflexive_candidate(protocol, self._stun_server)
                return (await asyncio.wait_for(asking, GATHER_TIMEOUT_S))[0]
        return None

    async def _find_relay(self, timeout_s: float) -> _Socket | None:
        attempts = [partial(self._allocate, relay) for relay in self._relays]
        found = await first_to_succeed(
            attempts, HEAD_START_S, timeout_s, discard=lambda spare: spare.transport.close()
        )
        if found:
            self._agent._protocols.append(found)
        return found

    async def _allocate(self, relay: Relay) -> _Socket:
        _, protocol = await ice.relayed_candidate(
            component=1,
            hide_related_address=self._settings.relay_only,
            protocol_factory=self._new_socket,
            turn_server=(relay.host, relay.port),
            turn_username=relay.username,
            turn_password=relay.password,
            turn_ssl=relay.over == "tls",
            turn_transport="udp" if relay.over == "udp" else "tcp",
        )
        assert isinstance(protocol, _Socket)
        protocol.over = relay.over
        # Or the kernel would take minutes of voice before we saw that the stream is stuck.
        if relay.over != "udp" and (option := getattr(socket, "TCP_NOTSENT_LOWAT", None)):
            stream = _turn_client(protocol).transport.get_extra_info("socket")
            with contextlib.suppress(OSError):
                stream.setsockopt(socket.IPPROTO_TCP, option, MAX_UNSENT_BYTES // 4)
        return protocol


_NO_RELAY_ANSWERS = (
    "Relay only is set, and no TURN server gave a relay. If UDP is blocked, TURN over TCP is "
    "needed: ask the homeserver's operator."
)


def _turn_client(protocol: Any) -> Any:
    return protocol.transport._TurnTransport__inner_protocol


def _send_relayed(turn: Any, data: bytes, to: tuple[str, int]) -> bool:
    """On the channel that ICE has bound, and that the link's other traffic keeps alive."""
    channel = turn.peer_to_channel.get(to)
    if channel is None or _is_stuck(turn.transport):
        return False
    turn._send(_CHANNEL_DATA.pack(channel, len(data)) + data)
    return True


def _is_stuck(transport: Any) -> bool:
    return bool(transport.is_closing() or transport.get_write_buffer_size() > MAX_UNSENT_BYTES)
