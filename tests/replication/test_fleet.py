"""How listed bots share worlds, in simulated time."""

from collections import Counter

from worldroom.replication import effects, standbys
from worldroom.replication.election import MAX_DEFER_S, Election
from worldroom.replication.messages import Address, Answer, Behalf, Spawn
from worldroom.replication.room import Room, Rules
from worldroom.replication.signals import RESERVE_MS, Probe
from worldroom.testing import Simulator


def room_of(room_id, bots):
    return Room(room_id, "", dict.fromkeys(bots, 50), rules=Rules(hosts=tuple(bots)))


def test_worlds_spread_evenly_and_only_a_newcomers_share_moves():
    bots, room_ids = [f"@bot{n}:x" for n in range(5)], [f"!{n}" for n in range(4000)]
    before, after = ([room_of(r, some).fleet() for r in room_ids] for some in (bots[:4], bots))
    assert all(900 < count < 1100 for count in Counter(each[0] for each in before).values())
    moved = [(old, new) for old, new in zip(before, after, strict=True) if old[0] != new[0]]
    assert 700 < len(moved) < 900
    assert all(new[:2] == [bots[4], old[0]] for old, new in moved)


def test_a_woken_bot_leaves_the_world_to_a_better_one_that_is_waking():
    room = room_of("!r", ["@a:x", "@b:x", "@c:x"])
    first, second, third = room.fleet()

    def hosts_at(me, waking=None):
        election = Election(Address(me, "D", "0" * 16), room, [], 0, woken=True)
        for now in (tenths / 10 for tenths in range(200)):
            election.probe_if_due(Probe(), now)
            if waking:
                election.note_waking(waking)
            if election.may_host(now, patient=False):
                return now

    assert hosts_at(first) < 1 < hosts_at(second) < 2 < hosts_at(third)
    assert hosts_at(second, waking=first) == MAX_DEFER_S
    assert hosts_at(second, waking=third) == hosts_at(second)


class Watched:
    def __init__(self):
        self.sim, self.answers, self.probes = Simulator(), [], []
        self.sim._on_effect = self._note
        self.host = self.sim.join("host", listed=True, avatar=False)
        self.mate = self.sim.join("mate", listed=True, avatar=False)
        self.sim.run_until(lambda: self.host.host and self.host.host == self.mate.host)
        self.sim.run(3)
        if self.mate.is_host:
            self.host, self.mate = self.mate, self.host
        self.sim.crash(self.mate)
        self.sim.run(20)
        self.probes.clear()
        self.ada = self.sim.join("ada", can_host=False)
        self.sim.run_until(lambda: self.ada.host)

    def _note(self, peer, effect):
        if isinstance(effect, Answer):
            self.answers.append(effect)
        elif isinstance(effect, effects.SendProbe) and effect.probe.hosting:
            self.probes.append(effect.probe)


def test_a_first_edit_is_acknowledged_only_once_the_waking_standby_has_it():
    seen = Watched()
    card = seen.ada.spawn({"name": "first"})
    seen.sim.run(0.5)
    assert not seen.answers
    mate = seen.sim.restart(seen.mate)
    seen.sim.run_until(lambda: seen.answers)
    assert mate._core.store.ledger.get(card) and mate._core.me in seen.ada._core.follower.standbys


def test_with_no_standby_to_be_had_edits_wait_once_and_the_reserves_are_called():
    seen = Watched()
    seen.ada.spawn({})
    seen.sim.run(standbys.AWAIT_BOT_S + 0.3)
    assert len(seen.answers) == 1
    seen.ada.spawn({})
    seen.sim.run(0.3)
    assert len(seen.answers) == 2
    assert not seen.probes[0].idle and seen.probes[-1].waited_ms >= RESERVE_MS

    seen.sim.restart(seen.mate)
    seen.sim.run_until(lambda: seen.ada._core.follower.standbys)
    seen.probes.clear()
    seen.sim.run(30)
    assert {probe.waited_ms for probe in seen.probes} == {0}


def test_an_empty_world_that_never_sleeps_goes_to_a_late_bot_that_ranks_first():
    sim, names = Simulator(), ["a", "b", "c", "d"]
    names.sort(key=lambda name: sim._room.lot(f"@{name}:sim"))
    bots = []
    for name in names:
        bots.append(sim.join(name, listed=True, avatar=False))
        sim.run(15)
        assert bots[-1].is_host


def test_an_edit_by_chat_waits_for_a_standby_although_nobody_is_inside():
    seen = Watched()
    seen.sim.leave(seen.ada)
    seen.sim.run(1)
    seen.host._send(Spawn(0, "by-chat", {}, behalf=Behalf(seen.ada.user_id, "chat:1")))
    seen.sim.run(0.5)
    assert not seen.answers
    mate = seen.sim.restart(seen.mate)
    seen.sim.run_until(lambda: seen.answers)
    assert seen.answers[0].error is None and mate._core.store.ledger.get("by-chat")
