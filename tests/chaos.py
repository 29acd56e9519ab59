"""Random faults on the simulator, and the promises that must hold afterwards.

python tests/chaos.py FIRST COUNT    runs those seeds, and prints each that fails
"""

import multiprocessing
import sys
import traceback
from collections import Counter
from random import Random

from worldroom.replication import messages
from worldroom.testing import Simulator

FAULTS = 12
HEALING_S = 120
CALM_S = 3


class Broken(AssertionError):
    pass


def require(holds, promise):
    if not holds:
        raise Broken(promise)


class Chaos:
    def __init__(self, seed):
        self.rng = rng = Random(seed)
        self.sim = sim = Simulator(
            seed,
            loss=rng.choice([0, 0, 0.02, 0.1]),
            delay_s=(0.005, rng.choice([0.03, 0.25])),
            state_delay_s=(0.02, rng.choice([0.3, 0.3, 5])),
        )
        sim._tick_s = 0.1
        sim._checkpoint_every_s = rng.choice([4, 15, 60])
        sim._on_effect = self.watch
        self.peers = [sim.join("bot", listed=True), sim.join("mod", power=50)]
        for name in rng.sample(["admin", "bot2", "mod", "ada", "bob"], rng.randint(1, 3)):
            power = {"admin": 100, "mod": 50}.get(name, 0)
            self.peers.append(
                sim.join(name, power=power, listed=name == "bot2", can_host=name != "bob")
            )
        self.saved_commands = set()
        self.acknowledged = []
        self.edits = 0

    def run(self):
        self.play(self.rng.uniform(0, 4))
        for _ in range(FAULTS):
            self.fault()
            self.play(self.rng.choice([0.05, 0.5, 1.5, 6]))
        self.heal()
        return self

    @property
    def running(self):
        return [peer for peer in self.peers if peer._running]

    def play(self, seconds):
        for _ in range(3):
            if self.running:
                self.act(self.rng.choice(self.running))
            self.sim.run(seconds / 3)

    def act(self, peer):
        self.edits += 1
        card = self.rng.choice(sorted(peer.cards) or [None])
        action = self.rng.choice(["spawn", "spawn", "edit", "edit", "edit", "delete", "grab"])
        if card is None or action == "spawn":
            place = [self.edits % 7 * 2, 0.6, self.edits // 7 * 2]
            spec = {"translation": place, "body": self.rng.choice([None, None, "dynamic"])}
            command = messages.Spawn(0, f"card{self.edits}", spec)
        elif action == "edit":
            command = messages.Edit(0, card, {"n": self.edits})
        elif action == "delete":
            command = messages.Delete(0, card)
        else:
            peer.grab(card)
            return
        self.saved_commands.add((peer, peer._send(command)))

    def fault(self):
        rng, sim, network = self.rng, self.sim, self.sim._network
        hosts = [peer for peer in self.running if peer.is_host]
        peer, other = rng.choice(hosts * 3 + self.peers), rng.choice(self.peers)
        match rng.choice(
            [
                "crash",
                "leave",
                "restart",
                "restart",
                "cut",
                "cut",
                "isolate",
                "mend",
                "mend",
                "power",
                "rollback",
                "outage",
                "disk",
            ]
        ):
            case "crash":
                sim.crash(peer)
            case "leave" if peer._running:
                sim.leave(peer)
            case "restart":
                self.restart(other)
            case "cut":
                network.cuts.add(rng.choice([(peer, other), (other, peer)]))
            case "isolate":
                sim.isolate(peer)
            case "mend":
                self.mend()
            case "power":
                sim.set_power(peer, rng.choice([0, 50, 100]))
            case "rollback":
                sim._roll_back(peer, rng.randint(1, 3), rng.uniform(0, 6))
            case "outage":
                network.homeserver_is_up = False
            case "disk":
                peer._disk.full = True

    def restart(self, peer):
        self.peers[self.peers.index(peer)] = self.sim.restart(peer)

    def mend(self):
        network = self.sim._network
        network.cuts.clear(), network.isolated.clear()
        network.homeserver_is_up = True
        for peer in self.peers:
            peer._disk.full = False

    def heal(self):
        """Everyone comes back. Whoever could save gets that power again, so every disk is heard."""
        self.mend()
        self.sim._network.loss = 0
        for peer in list(self.peers):
            self.restore_power(peer)
            if not peer._running:
                self.restart(peer)
        self.sim.run(max(0, *(peer._state_until - self.sim.now for peer in self.peers)))
        for peer in self.peers:  # one who had not yet heard of its demotion may have saved since
            self.restore_power(peer)
        deadline, calm_since = self.sim.now + HEALING_S, None
        while calm_since is None or self.sim.now - calm_since < CALM_S:
            self.sim.run(1)
            try:
                self.check()
                calm_since = calm_since or self.sim.now
            except Broken:
                calm_since = None
                if self.sim.now > deadline:
                    raise

    def restore_power(self, peer):
        if peer._disk.versions and not self.sim._room.trusts(peer.user_id):
            self.sim.set_power(peer, 50)

    def watch(self, peer, effect):
        """At each acknowledgement, the edit must already be on a disk."""
        is_edit = isinstance(effect, messages.Answer) and (peer, effect.id) in self.saved_commands
        welcome = peer._core.follower.welcome
        if is_edit and not effect.error and welcome and welcome.saving:
            command = f"{peer._core.me.visit}:{effect.id}"
            disks = [each._disk.versions.values() for each in self.peers]
            found = [version for disk in disks for version in disk if version.command == command]
            self.acknowledged += found
            require(found, "an acknowledged edit is on no disk")

    def check(self):
        hosts = [peer for peer in self.peers if peer.is_host]
        require(len(hosts) == 1, f"one host, not {len(hosts)}")
        [host] = hosts
        standing = self.sim._room.standing
        best = max(standing(peer.user_id) for peer in self.peers if peer._core.wishes.can_host)
        require(standing(host.user_id) == best, "nobody present outranks the host")
        present = {peer._core.me.visit: peer.user_id for peer in self.peers}
        cards = view_of(host)
        for peer in self.peers:
            require(peer._core.follower.host == host._core.me, "everyone follows the host")
            require(peer._core.follower.replica.roster == present, "no ghost, and nobody missing")
            require(view_of(peer) == cards, "equal cards, and one holder for each, everywhere")
            require(not peer._core.follower.outbox._unanswered, "every command is answered")
        if host._core.host.saving:
            self.check_saved(host._core.store.ledger, cards)

    def check_saved(self, ledger, cards):
        saved = {
            version.card: version.spec for version in ledger.current() if version.spec is not None
        }
        require(
            {card: state.spec for card, state in cards.items()} == saved,
            "what is shown is what is saved",
        )
        for version in self.acknowledged:
            held = ledger.get(version.card)
            require(
                held and held.edit >= version.edit,
                "an acknowledged edit is present, or was outdone",
            )
            if held.edit == version.edit:
                same = (held.spec or {}).get("n") == (version.spec or {}).get("n")
                require(
                    same and (held.spec is None) == (version.spec is None), "physics undoes no edit"
                )
        stamped = {
            (v.command, v.edit)
            for peer in self.peers
            for v in peer._disk.versions.values()
            if v.command
        }
        by_host = Counter((command, edit[10:26]) for command, edit in stamped if command[0] != "-")
        # One that a full disk made the host take back may rightly be applied again.
        by_host.subtract(
            (command[1:], edit[10:26]) for command, edit in stamped if command[0] == "-"
        )
        require(max(by_host.values(), default=1) <= 1, "no host applies a command twice")


def view_of(peer):
    return {card: seen.state for card, seen in peer._core.follower.replica.cards.items()}


def failure_of(seed):
    try:
        Chaos(seed).run()
    except Broken as broken:
        return f"seed {seed}: {broken}"
    except Exception:
        return f"seed {seed}: {traceback.format_exc()}"
    return None


def failures(seeds):
    with multiprocessing.get_context("spawn").Pool() as pool:
        for failure in filter(None, pool.imap(failure_of, seeds, chunksize=5)):
            yield f"{failure}\n  replay with: make simulate FIRST={failure.split()[1][:-1]} SEEDS=1"


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    found = 0
    for failure in failures(range(first, first + count)):
        found += 1
        print(failure, flush=True)
    print(f"{count - found} of {count} seeds kept every promise")
    sys.exit(bool(found))
