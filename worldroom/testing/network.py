"""The simulator's clock, links and signals: seeded loss, delay and cuts in either direction."""

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from random import Random

from worldroom.replication.effects import Send, SendVoice
from worldroom.replication.messages import PROTOCOL_VERSION, Bye
from worldroom.testing.simulated_peer import SimulatedPeer

_RESEND_S = 0.3
"""What a lost packet costs a reliable message."""
_SIGNAL_DELAY_S = (0.01, 0.15)


@dataclass(slots=True)
class _Wire:
    """One direction of one link."""

    to: SimulatedPeer
    link: int
    ordered_until: float = 0.0
    drops_voice: bool = False
    stuck: list[Send] = field(default_factory=list)
    """Reliable messages that wait for a cut to heal."""


class Network:
    def __init__(self, rng: Random, loss: float, delay_s: tuple[float, float]) -> None:
        self.now = 0.0
        self.loss = loss
        self.homeserver_is_up = True
        self.isolated: set[SimulatedPeer] = set()
        self.cuts: set[tuple[SimulatedPeer, SimulatedPeer]] = set()
        self._rng = rng
        self._delay_s = delay_s
        self._wires: dict[tuple[SimulatedPeer, int], _Wire] = {}
        self._agenda: list[tuple[float, int, SimulatedPeer, Callable[[], None]]] = []
        self._order = itertools.count()

    def at(self, when: float, peer: SimulatedPeer, action: Callable[[], None]) -> None:
        heapq.heappush(self._agenda, (when, next(self._order), peer, action))

    def step(self, until: float, after: Callable[[SimulatedPeer], None]) -> bool:
        """Does the next thing. If none is due by then, it moves the clock there and is False."""
        if not self._agenda or self._agenda[0][0] > until:
            self.now = until
            return False
        self.now, _, peer, action = heapq.heappop(self._agenda)
        if peer._running:
            action()
            after(peer)
        return True

    def reaches_homeserver(self, peer: SimulatedPeer) -> bool:
        return self.homeserver_is_up and peer not in self.isolated

    def signal(self, sender: SimulatedPeer, to: SimulatedPeer, act: Callable[[], None]) -> None:
        if self.homeserver_is_up and self._passes(sender, to) and self._rng.random() >= self.loss:
            self.at(self.now + self._rng.uniform(*_SIGNAL_DELAY_S), to, act)

    def call(self, caller: SimulatedPeer, link: int, host: SimulatedPeer) -> None:
        self.signal(caller, host, partial(self._offer, caller, link, host))

    def close(self, peer: SimulatedPeer, link: int) -> None:
        self._wires.pop((peer, link), None)

    def send(self, sender: SimulatedPeer, send: Send) -> None:
        wire = self._wires.get((sender, send.link))
        if wire is None:
            return
        if not self._passes(sender, wire.to):
            if send.channel == "control":
                wire.stuck.append(send)
        elif send.channel == "control":
            for each in (*wire.stuck, send):
                arrival = self.now + self._rng.uniform(*self._delay_s)
                while self._rng.random() < min(self.loss, 0.99):
                    arrival += _RESEND_S
                wire.ordered_until = max(arrival, wire.ordered_until)
                self.at(wire.ordered_until, wire.to, partial(self._deliver, wire, each))
            wire.stuck.clear()
        elif self._rng.random() >= self.loss:
            arrival = self.now + self._rng.uniform(*self._delay_s)
            self.at(arrival, wire.to, partial(self._deliver, wire, send))

    def send_voice(self, sender: SimulatedPeer, send: SendVoice) -> None:
        wire = self._wires.get((sender, send.link))
        if wire is None or wire.drops_voice or not self._passes(sender, wire.to):
            return
        if self._rng.random() >= self.loss:
            deliver = partial(wire.to._core.receive_voice, wire.link, send.slot, send.packet)
            arrival = self.now + self._rng.uniform(*self._delay_s)
            self.at(arrival, wire.to, partial(deliver, arrival))

    def _passes(self, sender: SimulatedPeer, to: SimulatedPeer) -> bool:
        return not (sender in self.isolated or to in self.isolated or (sender, to) in self.cuts)

    def _offer(self, caller: SimulatedPeer, link: int, host: SimulatedPeer) -> None:
        verdict = host._core.admit(caller._core.me, PROTOCOL_VERSION, self.now)
        if isinstance(verdict, Bye):
            self.signal(host, caller, lambda: caller._core.link_closed(link, verdict, self.now))
            return

        def connect() -> None:
            if link not in caller._core.links.by_id:  # it gave up, and hangs up
                hang_up = partial(host._core.link_closed, verdict, Bye("leaving"))
                self.signal(caller, host, lambda: hang_up(self.now))
            elif host._running and verdict in host._core.links.by_id:
                self._wires[caller, link] = _Wire(host, verdict)
                self._wires[host, verdict] = _Wire(caller, link)
                caller._core.link_opened(link, self.now)
                self.at(self.now, host, lambda: host._core.link_opened(verdict, self.now))

        self.signal(host, caller, connect)

    def _deliver(self, wire: _Wire, send: Send) -> None:
        wire.to._received.append((send.channel, send.data))
        wire.to._core.receive(wire.link, send.channel, send.data, self.now)
