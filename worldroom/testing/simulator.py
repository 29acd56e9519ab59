"""The production core on a made-up clock and network. One seed always gives the same run."""

import heapq
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import Any

from worldroom.replication import effects, messages, poses
from worldroom.replication.effects import Effect
from worldroom.replication.events import Event
from worldroom.replication.messages import PROTOCOL_VERSION, Address, Answer, Bye, Command
from worldroom.replication.peer import Peer
from worldroom.replication.room import Room, Rules
from worldroom.replication.signals import Probe, Status
from worldroom.worlds.gltf import read_scene
from worldroom.worlds.ground import Ground, prepare_ground
from worldroom.worlds.scene import floor_scene
from worldroom.worlds.space import Vec3

_RESEND_S = 0.3
"""What a lost packet costs a reliable message."""
_SIGNAL_DELAY_S = (0.01, 0.15)


@dataclass(slots=True)
class _End:
    """Where one end of a link sends to."""

    peer: "SimulatedPeer"
    link: int
    ordered_until: float = 0.0


class SimulatedPeer:
    """From `Simulator.join`. Commands return at once, and take effect as the simulator runs."""

    def __init__(self, core: Peer, rng: Random) -> None:
        self.events: list[Event] = []
        self.refusals: list[str] = []
        self._core = core
        self._rng = rng
        self._ends: dict[int, _End] = {}
        self._running = True
        self._isolated = False
        self._state_until = 0.0
        self._received: list[tuple[str, bytes]] = []
        """The latest messages, for tests of the protocol itself."""

    @property
    def user_id(self) -> str:
        return self._core.me.user_id

    @property
    def is_host(self) -> bool:
        return self._core.host is not None

    @property
    def host(self) -> str | None:
        host = self._core.follower.host
        return host.user_id if host else None

    @property
    def people(self) -> dict[str, Vec3 | None]:
        """Others' positions by user ID, or None for those out of view."""
        replica = self._core.follower.replica
        seen = {visit: poses.position_of(person.pose) for visit, person in replica.people.items()}
        me = self._core.me.visit
        return {user: seen.get(visit) for visit, user in replica.roster.items() if visit != me}

    @property
    def cards(self) -> dict[str, Vec3]:
        """Positions by card ID, for those in view."""
        cards = self._core.follower.replica.cards
        return {card_id: poses.position_of(card.pose) for card_id, card in cards.items()}

    @property
    def position(self) -> Vec3:
        assert self._core.follower.avatar is not None
        return self._core.follower.avatar.walker.position

    def walk_to(self, target: Vec3) -> None:
        assert self._core.follower.avatar is not None
        self._core.follower.avatar.walker.head_for(target)

    def spawn(self, spec: Mapping[str, Any], *, velocity: Vec3 | None = None) -> str:
        """Returns the card's ID."""
        card_id = f"{self._rng.getrandbits(64):016x}"
        self._send(messages.Spawn(0, card_id, dict(spec), velocity))
        return card_id

    def edit(self, card_id: str, /, **changes: Any) -> None:
        self._send(messages.Edit(0, card_id, changes))

    def delete(self, card_id: str) -> None:
        self._send(messages.Delete(0, card_id))

    def grab(self, card_id: str) -> None:
        self._send(messages.Grab(0, card_id))

    def release(self, card_id: str, *, velocity: Vec3 | None = None) -> None:
        seen = self._core.follower.replica.cards.get(card_id)
        self._send(messages.Release(0, card_id, seen.state.lease if seen else 0, velocity))

    def _send(self, command: Command) -> None:
        self._core.follower.outbox.add(command)


class Simulator:
    """One room. `loss` is the share of packets and signals that are lost, `delay_s` the range of a
    packet's delay, and `state_delay_s` that of room state on its way to each peer.
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        loss: float = 0.0,
        delay_s: tuple[float, float] = (0.01, 0.04),
        state_delay_s: tuple[float, float] = (0.02, 0.3),
    ) -> None:
        self.now = 0.0
        self._rng = Random(seed)
        self._loss, self._delay_s, self._state_delay_s = loss, delay_s, state_delay_s
        self._room = Room(f"!{seed}:sim", "mxc://sim/0", {})
        self._scenes: dict[str, Ground] = {"mxc://sim/0": prepare_ground(floor_scene(1000.0))}
        self._peers: list[SimulatedPeer] = []
        self._agenda: list[tuple[float, int, SimulatedPeer, Callable[[], None]]] = []
        self._order = itertools.count()

    def join(
        self, name: str, *, power: int = 0, listed: bool = False, can_host: bool = True
    ) -> SimulatedPeer:
        """Starts a visit of @name:sim. A listed host bot gets at least power 50."""
        user_id = f"@{name}:sim"
        if user_id not in self._room.members:
            members = {**self._room.members, user_id: max(power, 50) if listed else power}
            hosts = (*self._room.rules.hosts, user_id) if listed else self._room.rules.hosts
            self._change_room(members=members, rules=Rules(hosts=hosts))
        me = Address(user_id, "SIM", f"{self._rng.getrandbits(64):016x}")
        rng = Random(self._rng.getrandbits(64))
        core = Peer(me, self._room, rng, self.now, avatar=True, can_host=can_host)
        peer = SimulatedPeer(core, self._rng)
        self._peers.append(peer)
        self._at(self.now, peer, partial(self._tick, peer))
        return peer

    def leave(self, peer: SimulatedPeer) -> None:
        peer._core.leave()
        self._flush(peer)
        self.crash(peer)

    def crash(self, peer: SimulatedPeer) -> None:
        peer._running = False

    def isolate(self, peer: SimulatedPeer) -> None:
        """Cuts its links and signals until `reconnect`. Room state still reaches it."""
        peer._isolated = True

    def reconnect(self, peer: SimulatedPeer) -> None:
        peer._isolated = False

    def set_power(self, peer: SimulatedPeer, power: int) -> None:
        self._change_room(members={**self._room.members, peer.user_id: power})

    def set_scene(self, gltf: bytes) -> None:
        url = f"mxc://sim/{len(self._scenes)}"
        self._scenes[url] = prepare_ground(read_scene(gltf))
        self._change_room(scene_url=url)

    def run(self, seconds: float) -> None:
        """Simulated seconds: it returns as soon as the work is done."""
        until = self.now + seconds
        while self._agenda and self._agenda[0][0] <= until:
            self.now, _, peer, action = heapq.heappop(self._agenda)
            if peer._running:
                action()
                self._flush(peer)
        self.now = until

    def _at(self, when: float, peer: SimulatedPeer, action: Callable[[], None]) -> None:
        heapq.heappush(self._agenda, (when, next(self._order), peer, action))

    def _tick(self, peer: SimulatedPeer) -> None:
        peer._core.advance(self.now, lambda _: False)
        self._at(peer._core.deadline, peer, partial(self._tick, peer))

    def _flush(self, peer: SimulatedPeer) -> None:
        for effect in peer._core.take_effects(self.now):
            self._carry_out(peer, effect)

    def _carry_out(self, peer: SimulatedPeer, effect: Effect) -> None:
        match effect:
            case effects.Send():
                self._send(peer, effect)
            case effects.Dial():
                for host in self._find(effect.to):
                    self._signal(peer, host, partial(self._offer, peer, effect.link, host))
            case effects.Close():
                peer._ends.pop(effect.link, None)
            case effects.SendProbe():
                for other in self._peers:
                    if other.user_id in effect.user_ids:
                        self._signal(peer, other, partial(self._ask, peer, other, effect.probe))
            case effects.SendStatus():
                for other in self._find(effect.to):
                    self._signal(peer, other, partial(self._ask, peer, other, effect.status))
            case effects.WriteClaim():
                self._change_room(claims={**self._room.claims, peer.user_id: next(self._order)})
            case effects.LoadScene(url=url):
                loaded = partial(peer._core.scene_loaded, url, self._scenes[url])
                self._at(self.now + self._rng.uniform(0.01, 0.5), peer, lambda: loaded(self.now))
            case Answer(error=str(reason)):
                peer.refusals.append(reason)
            case Event():
                peer.events.append(effect)

    # Matrix

    def _change_room(self, **changes: Any) -> None:
        room = self._room = replace(self._room, **changes)
        for peer in self._peers:
            arrival = self.now + self._rng.uniform(*self._state_delay_s)
            peer._state_until = max(peer._state_until, arrival)
            self._at(peer._state_until, peer, partial(self._learn, peer, room))

    def _learn(self, peer: SimulatedPeer, room: Room) -> None:
        peer._core.set_room(room, self.now)

    def _find(self, address: Address) -> list[SimulatedPeer]:
        return [peer for peer in self._peers if peer._core.me == address]

    def _signal(self, sender: SimulatedPeer, to: SimulatedPeer, act: Callable[[], None]) -> None:
        if not (sender._isolated or to._isolated or self._rng.random() < self._loss):
            self._at(self.now + self._rng.uniform(*_SIGNAL_DELAY_S), to, act)

    def _ask(self, sender: SimulatedPeer, to: SimulatedPeer, signal: Probe | Status) -> None:
        to._core.receive_signal(sender._core.me, PROTOCOL_VERSION, signal, self.now)

    # WebRTC

    def _offer(self, caller: SimulatedPeer, link: int, host: SimulatedPeer) -> None:
        verdict = host._core.admit(caller._core.me, PROTOCOL_VERSION, self.now)
        if isinstance(verdict, Bye):
            self._signal(host, caller, lambda: caller._core.link_closed(link, verdict, self.now))
            return

        def connect() -> None:
            caller._ends[link], host._ends[verdict] = _End(host, verdict), _End(caller, link)
            caller._core.link_opened(link, self.now)
            self._at(self.now, host, lambda: host._core.link_opened(verdict, self.now))

        self._signal(host, caller, connect)

    def _send(self, sender: SimulatedPeer, send: effects.Send) -> None:
        end = sender._ends.get(send.link)
        if end is None:
            return
        if sender._isolated or end.peer._isolated:
            if send.channel == "control":  # nothing can follow a reliable message that is stuck
                del sender._ends[send.link]
            return
        arrival = self.now + self._rng.uniform(*self._delay_s)
        if send.channel == "control":
            while self._loss < 1 and self._rng.random() < self._loss:
                arrival += _RESEND_S
            arrival = end.ordered_until = max(arrival, end.ordered_until)
        elif self._rng.random() < self._loss:
            return
        self._at(arrival, end.peer, partial(self._deliver, end, send))

    def _deliver(self, end: _End, send: effects.Send) -> None:
        end.peer._received.append((send.channel, send.data))
        del end.peer._received[:-5000]
        end.peer._core.receive(end.link, send.channel, send.data, self.now)
