"""The production core on a made-up clock, network and disk. One seed always gives the same run."""

import functools
import itertools
import logging
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from worldroom.client.installed import Installed, Source
from worldroom.replication import effects
from worldroom.replication.effects import Effect
from worldroom.replication.events import Chat, Event
from worldroom.replication.messages import PROTOCOL_VERSION, Address, Answer, new_visit
from worldroom.replication.peer import Peer
from worldroom.replication.roles import Wishes
from worldroom.replication.room import Room
from worldroom.replication.signals import Probe, Status
from worldroom.testing.network import Network
from worldroom.testing.programs import Bot, Program
from worldroom.testing.seeding import CREATOR, read_seed
from worldroom.testing.simulated_loop import SimulatedLoop
from worldroom.testing.simulated_peer import Disk, SimulatedPeer
from worldroom.testing.simulated_troupe import describe
from worldroom.worlds import models
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.gltf import read_model, read_scene
from worldroom.worlds.ground import Ground, prepare_ground
from worldroom.worlds.ledger import Version
from worldroom.worlds.scene import Piece, floor_scene
from worldroom.worlds.space import TICK_S, is_number

_DISK_DELAY_S = (0.001, 0.04)
_DISK_RETRY_S = 1.0
_LOAD_DELAY_S = (0.01, 0.5)
_LOOK_EVERY_S = 0.05

log = logging.getLogger(__name__)


class Simulator:
    """One room. `loss` is the share of packets and signals that are lost, `delay_s` the range of a
    packet's delay, and `state_delay_s` that of room state on its way to each peer. Every
    peer has `behaviors` installed: classes that extend `Behavior`, and folders or files of them.
    `cards` is a template that the world starts with, whose owner is @creator:sim.
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        behaviors: Iterable[Source] = (),
        cards: str | os.PathLike[str] | None = None,
        loss: float = 0.0,
        delay_s: tuple[float, float] = (0.01, 0.04),
        state_delay_s: tuple[float, float] = (0.02, 0.3),
    ) -> None:
        self.faults: list[str] = []
        """Why each behaviour that was stopped was stopped, with its traceback."""
        self._installed = Installed(behaviors).kinds
        self._loop: SimulatedLoop | None = None
        self._rng = Random(seed)
        self._network = Network(self._rng, loss, delay_s)
        self._state_delay_s = state_delay_s
        self._room = Room(f"!{seed}:sim", "mxc://sim/0", {})
        self._checkpoints: Mapping[str, list[Version]] = {}
        self._past: list[tuple[Room, Mapping[str, list[Version]]]] = []
        self._scenes = {"mxc://sim/0": _floor()}
        self._models: dict[str, Piece | None] = {}
        self._peers: list[SimulatedPeer] = []
        self._claim_order = itertools.count()
        self._tick_s = TICK_S
        """A longer one slows motion, and lets many more seeds run."""
        self._checkpoint_every_s = 60.0
        self._on_effect: Callable[[SimulatedPeer, Effect], None] | None = None
        if cards is not None:
            versions, self._models = read_seed(Path(cards))
            self._checkpoints = {CREATOR: versions}
            self._change_room(members={CREATOR: 100})

    @property
    def now(self) -> float:
        return self._network.now

    def __enter__(self) -> "Simulator":
        return self

    def __exit__(self, *_: object) -> None:
        """Ends all bots and jobs."""
        for peer in self._peers:
            self.crash(peer)
        if self._loop is not None:
            self._loop.shut_down()
            self._loop = None

    def run(self, seconds: float) -> None:
        """Simulated seconds: it returns as soon as the work is done. It raises what a bot does."""
        if not (is_number(seconds) and seconds >= 0):
            raise WorldroomError(f"{seconds!r:.100} is no time to run for. Give seconds from 0.")
        until = self.now + seconds
        while self._loop is None and self._network.step(until, self._flush):
            pass
        if self._loop is not None:
            self._loop.run_until(until)

    def run_until(self, condition: Callable[[], object], seconds: float = 60.0) -> None:
        """Looks 20 times a simulated second. Raises TimeoutError if it is still false by then."""
        give_up_at = self.now + seconds
        while not condition():
            if self.now >= give_up_at:
                problem = f"It did not come true in {seconds:g} simulated seconds."
                refusals = [each for peer in self._peers for each in peer.refusals]
                raise TimeoutError("\n".join([problem, *refusals[-5:], *self.faults[-5:]]))
            self.run(_LOOK_EVERY_S)

    def join(
        self,
        name: str,
        *,
        bot: Bot | None = None,
        power: int = 0,
        listed: bool = False,
        can_host: bool = True,
        avatar: bool = True,
    ) -> SimulatedPeer:
        """Starts a visit of @name:sim, with an empty disk. A listed bot gets at least power 50.

        `bot` is called with a `World` once it is inside, and leaves by returning.
        """
        user_id, rules = f"@{name}:sim", self._room.rules
        if user_id not in self._room.members:
            members = {**self._room.members, user_id: max(power, 50) if listed else power}
            hosts = (*rules.hosts, user_id) if listed else rules.hosts
            names = {**self._room.names, user_id: name}
            self._change_room(members=members, names=names, rules=replace(rules, hosts=hosts))
        return self._start(user_id, Wishes(avatar, can_host), Disk(), bot)

    def restart(self, peer: SimulatedPeer) -> SimulatedPeer:
        """Crashes it if it still runs, and starts a new visit on the same disk and its bot."""
        self.crash(peer)
        bot = peer._program.bot if peer._program else None
        return self._start(peer.user_id, peer._core.wishes, peer._disk, bot)

    def leave(self, peer: SimulatedPeer) -> None:
        wishes, was_saving = peer._core.wishes, peer._core.host and peer._core.host.saving
        peer._core.leave(self.now)
        peer._core.wishes = wishes
        self._flush(peer)
        if not peer._disk.full:
            peer._disk.write(peer._unwritten)
        if was_saving:
            self._write_checkpoint(peer)
        self.crash(peer)

    def crash(self, peer: SimulatedPeer) -> None:
        peer._running = False
        self._peers = [each for each in self._peers if each is not peer]
        if peer._program is not None:
            peer._program.end()
        peer._troupe.end(self.now)

    def isolate(self, peer: SimulatedPeer) -> None:
        """Cuts its links and signals until `reconnect`. Room state still reaches it."""
        self._network.isolated.add(peer)

    def reconnect(self, peer: SimulatedPeer) -> None:
        self._network.isolated.discard(peer)

    def set_power(self, peer: SimulatedPeer, power: int) -> None:
        self._change_room(members={**self._room.members, peer.user_id: power})

    def set_scene(self, gltf: bytes) -> None:
        url = f"mxc://sim/{len(self._scenes)}"
        self._scenes[url] = prepare_ground(read_scene(gltf))
        self._change_room(scene_url=url)

    def upload_model(self, gltf: bytes) -> dict[str, Any]:
        """Returns the keys that make a card that model."""
        url = f"mxc://sim/model{len(self._models)}"
        self._models[url] = read_model(gltf)
        return {"type": "3d", "dataLocation": url}

    def _start(self, user_id: str, wishes: Wishes, disk: Disk, bot: Bot | None) -> SimulatedPeer:
        me = Address(user_id, "SIM", new_visit(user_id, f"{self._rng.getrandbits(32):08x}"))
        core = Peer(me, self._room, wishes, Random(self._rng.getrandbits(64)), self.now)
        core.repertoire.installed = self._installed
        peer = SimulatedPeer(core, disk, self._rng, self._say)
        peer._checkpoints = self._checkpoints
        peer._program = None if bot is None else Program(self, peer, bot)
        self._peers.append(peer)
        self._after(0, peer, self._tick)
        self._after(self._checkpoint_every_s, peer, self._checkpoint_if_hosting)
        return peer

    def _event_loop(self) -> SimulatedLoop:
        """Made for the first bot or job, so that a world without them needs no closing."""
        if self._loop is None:
            step = partial(self._network.step, after=self._flush)
            self._loop = SimulatedLoop(lambda: self.now, step)
        return self._loop

    def _after(
        self, seconds: float, peer: SimulatedPeer, act: Callable[..., None], *rest: Any
    ) -> None:
        self._network.at(self.now + seconds, peer, partial(act, peer, *rest))

    def _tick(self, peer: SimulatedPeer) -> None:
        peer._core.store.wall_s = self.now
        peer._troupe.step(in_loop=self._loop is not None)
        if peer._troupe.has_jobs:
            self._event_loop()
        peer._core.advance(self.now, _never)
        self._after(self._tick_s, peer, self._tick)

    def _flush(self, peer: SimulatedPeer) -> None:
        for effect in peer._core.take_effects(self.now):
            if self._on_effect is not None:
                self._on_effect(peer, effect)
            self._carry_out(peer, effect)

    def _carry_out(self, peer: SimulatedPeer, effect: Effect) -> None:
        network = self._network
        if peer._program is not None:
            peer._program.visit.hand_to_program(effect)
        match effect:
            case effects.Send():
                network.send(peer, effect)
            case effects.SendVoice():
                network.send_voice(peer, effect)
            case effects.HeardVoice():
                peer._heard.append(effect)
            case effects.Dial():
                for host in self._find(effect.to):
                    network.call(peer, effect.link, host)
            case effects.Close():
                network.close(peer, effect.link)
            case effects.SendProbe():
                for other in self._peers:
                    if other.user_id in effect.user_ids:
                        network.signal(peer, other, partial(self._ask, peer, other, effect.probe))
            case effects.SendStatus():
                for other in self._find(effect.to):
                    network.signal(peer, other, partial(self._ask, peer, other, effect.status))
            case effects.WriteClaim() if network.reaches_homeserver(peer):
                self._change_room(
                    claims={**self._room.claims, peer.user_id: next(self._claim_order)}
                )
            case effects.LoadScene():
                self._after(self._rng.uniform(*_LOAD_DELAY_S), peer, self._load_scene, effect.url)
            case effects.LoadModel():
                self._after(self._rng.uniform(*_LOAD_DELAY_S), peer, self._load_model, effect)
            case effects.LoadSaved():
                self._after(self._rng.uniform(*_LOAD_DELAY_S), peer, self._load_saved)
            case effects.WriteJournal():
                peer._unwritten += effect.versions
                self._on_disk(peer, self._write_journal, effect)
            case effects.ReadHistory():
                self._on_disk(peer, self._read_history, effect)
            case effects.BehaviorStopped():
                self.faults.append(describe(effect))
                log.warning("%s", self.faults[-1])
            case Answer():
                peer._answers[effect.id] = effect
                peer.refusals += [effect.error] if effect.error else []
            case Event():
                peer.events.append(effect)

    def _load_scene(self, peer: SimulatedPeer, url: str) -> None:
        peer._core.scene_loaded(url, self._scenes[url], self.now)

    def _load_model(self, peer: SimulatedPeer, load: effects.LoadModel) -> None:
        piece = self._models.get(load.key.model.url)
        collider = None if piece is None else models.build(load.key, piece, load.as_box)
        peer._core.model_loaded(load.key, collider)

    # The disk

    def _on_disk(self, peer: SimulatedPeer, act: Callable[..., None], effect: Effect) -> None:
        peer._disk_until = max(peer._disk_until, self.now + self._rng.uniform(*_DISK_DELAY_S))
        self._network.at(peer._disk_until, peer, partial(act, peer, effect))

    def _write_journal(self, peer: SimulatedPeer, write: effects.WriteJournal) -> None:
        if write.serial <= peer._core.store.journalled:
            return
        if peer._disk.full:
            peer._core.journal_failed("The host cannot write to its disk.")
            self._after(_DISK_RETRY_S, peer, self._write_journal, write)
            return
        count = write.serial - peer._core.store.journalled
        peer._disk.write(peer._unwritten[:count])
        del peer._unwritten[:count]
        peer._core.journal_written(write.serial)

    def _read_history(self, peer: SimulatedPeer, question: effects.ReadHistory) -> None:
        found = peer._disk.history(question.user_id, question.since_ms)
        peer._core.history_read(question, found, self.now)

    def _load_saved(self, peer: SimulatedPeer) -> None:
        peer._core.store.merge(peer._disk.versions.values(), from_journal=True)
        peer._core.store.loaded = peer._follows_checkpoints = True
        self._merge_checkpoints(peer)

    # Matrix

    def _say(self, sender: SimulatedPeer, text: str) -> None:
        for peer in self._peers:
            arrival = self.now + self._rng.uniform(*self._state_delay_s)
            peer._state_until = max(peer._state_until, arrival)
            self._network.at(peer._state_until, peer, partial(self._hear, peer, sender, text))

    def _hear(self, peer: SimulatedPeer, sender: SimulatedPeer, text: str) -> None:
        peer._core.hear_chat(sender.user_id, text, self.now)
        self._carry_out(peer, Chat(sender.user_id, text))

    def _checkpoint_if_hosting(self, peer: SimulatedPeer) -> None:
        if peer._core.host and peer._core.host.saving:
            self._write_checkpoint(peer)
        self._after(self._checkpoint_every_s, peer, self._checkpoint_if_hosting)

    def _write_checkpoint(self, peer: SimulatedPeer) -> None:
        if self._network.reaches_homeserver(peer) and self._room.trusts(peer.user_id):
            store = peer._core.store
            store.merge(self._checkpoints.get(peer.user_id, []))
            self._checkpoints = {**self._checkpoints, peer.user_id: store.ledger.snapshot()}
            self._change_room()

    def _merge_checkpoints(self, peer: SimulatedPeer) -> None:
        for versions in peer._checkpoints.values() if peer._follows_checkpoints else ():
            peer._core.store.merge(versions)

    def _change_room(self, **changes: Any) -> None:
        self._room = replace(self._room, **changes)
        self._past.append((self._room, self._checkpoints))
        for peer in self._peers:
            self._show_state(peer, self._past[-1])

    def _roll_back(self, peer: SimulatedPeer, steps: int, seconds: float) -> None:
        """State resolution shows one peer an earlier state for a while."""
        self._show_state(peer, self._past[max(0, len(self._past) - 1 - steps)])
        peer._state_until += seconds
        self._show_state(peer, self._past[-1])

    def _show_state(
        self, peer: SimulatedPeer, state: tuple[Room, Mapping[str, list[Version]]]
    ) -> None:
        arrival = self.now + self._rng.uniform(*self._state_delay_s)
        peer._state_until = max(peer._state_until, arrival)
        self._network.at(peer._state_until, peer, partial(self._learn, peer, *state))

    def _learn(
        self, peer: SimulatedPeer, room: Room, checkpoints: Mapping[str, list[Version]]
    ) -> None:
        peer._core.set_room(room, self.now)
        if checkpoints is not peer._checkpoints:
            peer._checkpoints = checkpoints
            self._merge_checkpoints(peer)

    def _find(self, address: Address) -> list[SimulatedPeer]:
        return [peer for peer in self._peers if peer._core.me == address]

    def _ask(self, sender: SimulatedPeer, to: SimulatedPeer, signal: Probe | Status) -> None:
        to._core.receive_signal(sender._core.me, PROTOCOL_VERSION, signal, self.now)


@functools.cache
def _floor() -> Ground:
    return prepare_ground(floor_scene(1000.0))


def _never(_link: int) -> bool:
    return False
