"""Random commands, built-ins with random data, and behaviours that act on each other mid-round.

python tests/mayhem.py FIRST COUNT    runs those seeds, and prints each that fails
"""

import contextlib
import logging
import sys
import traceback
from random import Random

from worldroom import Behavior, Refused
from worldroom.replication import messages
from worldroom.testing import Simulator
from worldroom.worlds.behaviors.builtin import BEHAVIORS, PREFABS
from worldroom.worlds.ledger import check_version

TURNS = 120
NAMES = [*BEHAVIORS, "Imp", "Imp", "Imp", "Elf", "Elf", "Frame"]
SETTINGS = (
    *("spin", "target", "message", "open", "swing", "hinge", "slide", "closeAfter", "closing"),
    *("lock", "displaced", "pressed", "link", "linkText", "portal", "label", "sitAt", "sitters"),
    *("drive", "topSpeed", "holds", "placedBy", "camera", "cameraSince", "cameraLabel"),
    *("editable", "text", "prompt", "behaviorTimers"),
)
ODD = (None, True, False, 0, 1, -1, 0.5, 1e308, -1e308, 1e-320, 2**70, "", "a", "\0" * 900, [], {})
ELF = """
function act(card) {
  const all = world.cards({}), other = all[Math.floor(world.random() * all.length)];
  const n = Math.floor(world.random() * 40);
  if (n == 0) world.delete(other.id);
  if (n == 1) world.edit(other.id, {behaviorModules: ["Imp", "Elf"]});
  if (n == 2) world.spawn({behaviorModules: ["Spin"], parent: card.id});
  if (n == 3) world.send(other.id, "toggle", null);
  if (n == 4) world.after(0.1, "t");
  if (n == 5) card.translation = [world.random(), 1, 0];
  if (n == 6) card.n = world.random();
}
function step(card) { if (world.random() < 0.2) act(card) }
function on(card) { act(card) }
"""


def random_spec(rng, ids):
    def vector():
        return [rng.choice([0, 1, rng.uniform(-2, 2), rng.uniform(0, 2)]) for _ in range(3)]

    def anything():
        odd, card = rng.choice(ODD), rng.choice(ids)
        timers = {name: {rng.choice(["move", "count", "t"]): [0, 0.2]} for name in NAMES}
        keys = ["card", "at", "scale", "share", "speed", "forward", "fall", "translation"]
        mixed = {key: rng.choice([rng.choice(ODD), card, vector(), [odd, None]]) for key in keys}
        return rng.choice([odd, odd, card, vector(), [odd] * 3, mixed, timers, "#a:b"])

    makers = {
        "translation": lambda: rng.choice([vector()] * 9 + [[7999, 7999, 0]]),
        "rotation": vector,
        "scale": lambda: rng.choice([0.3, 0.3, 1, 2, 2, 1e-320, 1e300]),
        "body": lambda: rng.choice([None, "static", "kinematic", "dynamic", "dynamic", "trigger"]),
        "parent": lambda: rng.choice([None, *ids]),
        "behaviorModules": lambda: rng.sample(NAMES, rng.randint(0, 3)),
        "pinned": lambda: rng.random() < 0.7,
        "noSave": lambda: rng.random() < 0.3,
        "name": lambda: rng.choice(["leaf", "cap", "face", "\1" * 2000]),
        "type": lambda: rng.choice(["text", "2d", None]),
    }
    spec = {key: makers[key]() for key in rng.sample(list(makers), rng.randint(0, 4))}
    return spec | {key: anything() for key in rng.sample(SETTINGS, rng.choice([0, 0, 1, 3]))}


class Imp(Behavior):
    def step(self, card, dt):
        if self.world.random() < 0.15:
            self.on(card, None)

    def on(self, card, event):
        world, rng = self.world, Random(self.world.random())
        ids = [each.id for each in world.cards()] or [card.id]
        for _ in range(rng.choice([0, 0, 1, 3])):
            other, visit = rng.choice([card.id, rng.choice(ids)]), rng.choice([*world.people(), ""])
            spec = random_spec(rng, ids)
            method, *arguments = rng.choice(
                [
                    (world.delete, other),
                    (world.edit, other, spec),
                    (world.spawn, spec, (0, 1, 0)),
                    (world.throw, other, (1, 2, 0)),
                    (world.send, other, "toggle", spec),
                    (world.after, 0.1, "t"),
                    (world.seat, visit),
                    (world.place, visit, (0, 0, 0)),
                    (world.say, "\0" * 1000),
                    (world.cast_ray, (0, 3, 0), (0.1, -1, 0)),
                    (card.update, spec),
                    (card.update, {"translation": [rng.random(), 1, 0]}),
                ]
            )
            with contextlib.suppress(Exception):
                method(*arguments)


class Mayhem:
    def __init__(self, seed):
        self.rng, self.sim = Random(seed), Simulator(seed, behaviors=[Imp])
        self.sim._tick_s = 1 / 30
        self.sim._on_effect = self.watch
        self.peers = [self.sim.join("bot", listed=True)]
        self.sim.run(7)
        self.peers += [self.sim.join("mod", power=50), self.sim.join("ada")]
        self.sim.run(1)
        self.peers[1].define_behavior("Elf", ELF)

    def run(self):
        with self.sim as sim:
            for _ in range(TURNS):
                self.act(self.rng.choice(self.peers))
                if self.rng.random() < 0.03:
                    self.fault(self.rng.choice(self.peers))
                sim.run(self.rng.choice([0, 0.02, 0.2]))
            self.calm_down()
            self.check()
        return self

    def watch(self, peer, effect):
        data = getattr(effect, "data", b"")
        if peer.is_host and data[:1] == b"{" and b'"view"' in data[:20].lower():
            messages.pull_from_host(data)

    def act(self, peer):
        rng, ids = self.rng, sorted(peer.cards) or ["none"]
        card, spec = rng.choice(ids), random_spec(rng, ids)
        wearing = {"behaviorModules": rng.sample(NAMES, 2)}
        command = rng.choice(
            [
                lambda: peer.spawn(spec | wearing),
                lambda: peer.spawn(spec | wearing),
                lambda: peer.spawn(spec | {"body": "dynamic"}),
                lambda: peer.spawn(spec | {"prefab": rng.choice(sorted(PREFABS))}),
                lambda: peer.edit(card, **spec),
                lambda: peer.edit(card, **spec),
                lambda: peer.rebuild(card, spec | wearing),
                lambda: peer.use(card, text=rng.choice([None, "photo", "\0" * 1000])),
                lambda: peer.use(card),
                lambda: peer.delete(card),
                lambda: [peer.grab(each) for each in rng.sample(ids, min(len(ids), 5))],
                lambda: peer.release(card),
                lambda: peer.steer(1, rng.uniform(-1, 1)),
                lambda: peer.say("hello"),
            ]
        )
        with contextlib.suppress(Refused):
            command()

    def fault(self, peer):
        match self.rng.choice(["crash", "leave", "disk", "undo", "define", "isolate"]):
            case "crash" | "leave" as how:
                getattr(self.sim, how)(peer)
                self.sim.run(self.rng.choice([0, 5]))
                self.peers[self.peers.index(peer)] = self.sim.restart(peer)
            case "disk":
                peer._disk.full = not peer._disk.full
            case "undo":
                self.peers[1]._send(messages.Undo(0, peer.user_id, 0))
            case "define":
                self.peers[1].define_behavior("Elf", self.rng.choice([ELF, None]))
            case "isolate":
                self.sim.isolate(peer)

    def calm_down(self):
        self.sim._installed = {}
        for peer in self.peers:
            peer._disk.full, peer._core.repertoire.installed = False, {}
            self.sim.reconnect(peer)
        self.sim.run(6)  # a standby may be about to take over
        self.sim.run_until(lambda: all(peer.host == "@bot:sim" for peer in self.peers), 120)
        self.sim.run(2)

    def check(self):
        """With every card gone, all ledgers agree, and nothing of the cards is kept."""
        bot, host = self.peers[0], self.peers[0]._core.host
        for version in bot._core.store.ledger.snapshot():
            check_version(version, self.sim.now)
        for fault in self.sim.faults:
            assert "It raised" not in fault, fault
        bot.define_behavior("Elf", None)
        for _ in range(60):
            for card in [card for card in host.world.cards.values() if card.parent is None][:20]:
                bot.delete(card.id)
            self.sim.run(1)
            if not host.world.cards:
                break
        self.sim.run(2)
        ledger, cast = bot._core.store.ledger, host.life.director.cast
        assert not any(version.spec is not None for version in ledger.current())
        assert ledger.digest == self.peers[1]._core.store.ledger.digest
        assert not any(peer.cards for peer in self.peers)
        backlog = host.life._deeds.backlog
        assert not (backlog.unsaved or backlog.untold or backlog.moving or cast.alarms._due)
        assert not (cast.roles or cast.wearers or cast.listeners or cast.steppers or cast.pending)
        assert not (cast.stopped or host.world.physics.feeling or host.world.triggers.zones)


if __name__ == "__main__":
    logging.disable()
    first, count = map(int, sys.argv[1:])
    found = 0
    for seed in range(first, first + count):
        try:
            Mayhem(seed).run()
        except Exception:
            found += 1
            print(f"seed {seed}: {traceback.format_exc(-5)}", flush=True)
    print(f"{count - found} of {count} seeds kept every promise")
    sys.exit(bool(found))
