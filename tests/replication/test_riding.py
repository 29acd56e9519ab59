"""Riding what the host moves, with poses that come late or not at all."""

import pytest

from waiting import near
from worldroom.testing import Simulator
from worldroom.worlds import space


@pytest.mark.parametrize("by", [(20, 0, 0), (0, 20, 0)])
def test_a_fast_cabin_keeps_its_passenger(by):
    sim = Simulator(loss=0.2)
    sim.join("bot", listed=True)
    ada = sim.join("ada", can_host=False)
    while not ada.host:
        sim.run(1)
    cabin = ada.spawn({"body": "kinematic", "translation": [0, 1, 5], "scale": [1, 0.1, 1]})
    for place, size in [
        ((0.5, 10, 0), (0.05, 20, 1)),
        ((-0.5, 10, 0), (0.05, 20, 1)),
        ((0, 20, 0), (1, 1, 1)),
    ]:
        ada.spawn({"parent": cabin, "body": "static", "translation": place, "scale": size})
    ada.edit(cabin, motion={"by": by, "seconds": 8})
    sim.run(3)
    while not near(ada.cards[cabin], (0, 1, 5), 0.2):
        sim.run(0.02)
        assert sim.now < 120
    ada._core.follower.avatar.walker.place(space.add(ada.cards[cabin], (0, 0.05, 0)), 0)
    furthest = 0
    for _ in range(40):
        sim.run(0.25)
        furthest = max(furthest, *ada.position)
    assert furthest > 19 and not ada.refusals
    assert near(ada.position, space.add(ada.cards[cabin], (0, 0.05, 0)), 0.5)
