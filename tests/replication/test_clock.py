import pytest

from worldroom.replication.clock import WorldClock
from worldroom.testing import Simulator

FAST_S = 1234.5


def ahead_s(sim, peer):
    return peer._core.store.clock.read(sim.now) - sim.now


def test_the_first_hosts_time_outlasts_it_and_reaches_late_joiners():
    sim = Simulator(delay_s=(0.005, 0.02))
    bot = sim.join("bot", listed=True)
    bot._core.store.clock.tell(sim.now + FAST_S, True, sim.now)
    sim.run(2)
    ada = sim.join("ada", power=50)
    sim.run(5)
    sim.crash(bot)
    sim.run(8)
    assert ada.is_host
    taken_over_s = ahead_s(sim, ada)
    bob = sim.join("bob", can_host=False)
    ada._core.follower.ears.hearing = bob._core.follower.ears.hearing = True
    sim.run(20)
    assert ahead_s(sim, ada) == pytest.approx(taken_over_s, abs=1e-6)
    assert [taken_over_s, ahead_s(sim, bob)] == pytest.approx([FAST_S] * 2, abs=0.05)


def test_late_messages_do_not_set_it_back_but_a_slower_host_does_in_time():
    clock = WorldClock()
    assert clock.read(0) is None
    for now, late_s in enumerate((0.8, 0.01, 0.3)):
        clock.hear(round((100 + now - late_s) * 1000), True, now)
    assert clock.read(10) == pytest.approx(109.99)
    for now in range(3, 19):
        clock.hear((99 + now) * 1000, True, now)
    assert clock.read(20) == 119


def test_only_another_caretaker_keeps_a_caretakers_time():
    clock = WorldClock()
    clock.hear(5000, False, 0)
    assert clock.tell(100, False, 1) == 6000
    assert clock.tell(100, True, 1) == 100_000
