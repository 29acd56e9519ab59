"""A worse network than loopback: a UDP relay that a link is made to go through."""

import asyncio
import contextlib
import math
import re
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from random import Random
from typing import Any

from worldroom.bench.person import Call
from worldroom.replication.allowance import Allowance

_CANDIDATE = re.compile(r"(?<=127\.0\.0\.1 )\d+(?= typ host)")
_BURST_BYTES = 3000


@dataclass(frozen=True, slots=True)
class Network:
    loss: float = 0.0
    """Of packets, each way."""
    round_trip_s: float = 0.0
    down_bytes_per_s: float = math.inf
    """What does not fit is lost."""


class Relay(asyncio.DatagramProtocol):
    """`network` may be changed at any time."""

    def __init__(self, network: Network, seed: int) -> None:
        self.network = network
        self._rng = Random(seed)
        self._loop = asyncio.get_running_loop()
        self._room = Allowance(0, _BURST_BYTES, time.monotonic())
        self._host = self._person = ("127.0.0.1", 0)

    def around(self, call: Call) -> Call:
        async def through_here(offer: str) -> str:
            self._person = _address_in(offer)
            answer = await call(_CANDIDATE.sub(self._port, offer))
            self._host = _address_in(answer)
            return _CANDIDATE.sub(self._port, answer)

        return through_here

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._port = str(transport.get_extra_info("sockname")[1])

    def datagram_received(self, data: bytes, sender: tuple[Any, ...]) -> None:
        network, is_down = self.network, sender != self._person
        if is_down and network.down_bytes_per_s < math.inf:
            self._room.per_second = network.down_bytes_per_s
            if not self._room.spend(len(data), time.monotonic()):
                return
        if self._rng.random() >= network.loss:
            to = self._person if is_down else self._host
            self._loop.call_later(network.round_trip_s / 2, self._pass_on, data, to)

    def _pass_on(self, data: bytes, to: tuple[str, int]) -> None:
        if not self._transport.is_closing():
            self._transport.sendto(data, to)


@contextlib.asynccontextmanager
async def relaying(network: Network, seed: int) -> AsyncIterator[Relay]:
    transport, relay = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: Relay(network, seed), local_addr=("127.0.0.1", 0)
    )
    with contextlib.closing(transport):
        yield relay


def _address_in(sdp: str) -> tuple[str, int]:
    return "127.0.0.1", int(_CANDIDATE.findall(sdp)[0])
