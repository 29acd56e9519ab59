"""Pinned bodies, touch, and the built-in Spin and Frame, in simulated time."""

import math

import pytest

from worldroom import Behavior, BehaviorFailed
from worldroom.testing import Simulator
from worldroom.worlds import space

PICTURE = {"type": "2d", "body": "dynamic", "scale": [0.4, 0.2, 0.03], "shape": "box"}
MIDDLE = (0, 1.5, -2)


class Touched(Behavior):
    def on(self, card, event):
        if event.type == "touch":
            card.setdefault("by", []).append(event.user_id or event.card_id or "scene")


@pytest.fixture
def sim():
    return Simulator(behaviors=[Touched])


@pytest.fixture
def bot(sim):
    bot = sim.join("bot", listed=True)
    sim.run(7)
    return bot


@pytest.fixture
def ada(sim, bot):
    ada = sim.join("ada", can_host=False)
    sim.run(1)
    yield ada
    assert not [event for event in ada.events if isinstance(event, BehaviorFailed)]


def walk(sim, peer, x, z):
    peer.walk_to((x, 0, z))
    sim.run(2.5)


def framed(sim, ada, by=None, **frame):
    """Ada carries her picture into a frame, and lets go."""
    card = (by or ada).spawn({"prefab": "frame", "translation": [0, 0, -2], **frame})
    picture = ada.spawn(PICTURE | {"translation": [0.2, 1.3, -1], "pinned": True})
    sim.run(0.3)
    ada.grab(picture)
    ada.edit(picture, pinned=False)
    walk(sim, ada, 0, -0.9)
    assert ada.spec(picture)["scale"] == PICTURE["scale"]
    ada.release(picture)
    sim.run(1.5)
    return card, picture


def assert_fitted(peer, picture, at=MIDDLE):
    assert peer.cards[picture] == pytest.approx(at, abs=0.01)
    assert peer.spec(picture)["scale"][:2] == pytest.approx([1.6, 0.8])


def test_a_pinned_body_stays_where_it_is_let_go_and_turns_with_its_holder(sim, bot, ada):
    card = ada.spawn({"body": "dynamic", "pinned": True, "scale": 0.2, "translation": [0, 2, -1]})
    sim.run(1)
    assert ada.cards[card] == (0, 2, -1)
    ada.grab(card)
    walk(sim, ada, 3, 0)
    ada.release(card, velocity=(5, 0, 0))
    sim.run(1)
    saved = bot._core.store.ledger.get(card).spec
    assert saved["translation"] == pytest.approx((3, 2, -1), abs=0.15)
    assert space.yaw_of(saved["rotation"]) == pytest.approx(-math.pi / 2, abs=0.05)
    ada.edit(card, pinned=False)
    sim.run(2)
    assert ada.cards[card][1] == pytest.approx(0.1, abs=0.02)


def test_a_card_feels_each_person_body_and_floor_that_begins_to_touch_it(sim, ada):
    wall = ada.spawn({"body": "static", "translation": [3, 0.5, 0]})
    sim.run(0.3)
    ada.edit(wall, behaviorModules=["Touched"])
    ball = ada.spawn({"body": "dynamic", "scale": 0.2, "translation": [3.3, 1.3, 0]})
    drop = ada.spawn(
        {"body": "dynamic", "translation": [9, 0.6, 0], "behaviorModules": ["Touched"]}
    )
    walk(sim, ada, 1.5, 0)
    assert (ada.spec(wall)["by"], ada.spec(drop)["by"]) == ([ball], ["scene"])
    ada.edit(wall, translation=[ada.position[0] + 0.5 + space.PERSON_RADIUS_M, 0.5, 0])
    sim.run(2)
    assert ada.spec(wall)["by"].count("@ada:sim") == 1


def test_spin_turns_a_card_at_its_rate_by_poses_and_costs_few_saves(sim, bot, ada):
    card = ada.spawn({"shape": "box", "behaviorModules": ["Spin"], "spin": 0.5})
    replica, yaws = ada._core.follower.replica, []
    for _ in range(2):
        sim.run(2)
        yaws.append(space.yaw_of(replica.placement(replica.cards[card])[1]))
    assert yaws[1] - yaws[0] == pytest.approx(1, abs=0.05)
    ada.edit(card, spin=0)
    sim.run(1.5)
    serial = bot._core.store.serial
    sim.run(3)
    assert bot._core.store.serial == serial


@pytest.mark.parametrize("whose", ["ada", "eve"])
def test_a_frame_snaps_and_fits_what_its_owner_drops_in_it(sim, ada, whose):
    owner = sim.join(whose, can_host=False)
    sim.run(1)
    frame, picture = framed(sim, ada, owner)
    assert_fitted(ada, picture)
    assert ada.spec(frame)["holds"] == picture


def test_a_frame_keeps_hold_through_a_restart_and_a_mere_grab_and_lets_go_outside(sim, bot, ada):
    frame, picture = framed(sim, ada)
    sim.restart(bot)
    sim.run(14)
    bob = sim.join("bob", can_host=False)
    sim.run(2)
    assert_fitted(bob, picture)
    bob.grab(picture)
    walk(sim, bob, 0.3, 0)
    assert bob.spec(frame)["holds"] == picture
    bob.release(picture)
    sim.run(1)
    assert_fitted(bob, picture)
    bob.grab(picture)
    walk(sim, bob, 0, 4)
    bob.release(picture)
    sim.run(2)
    assert "holds" not in bob.spec(frame)
    assert bob.spec(picture)["scale"] == PICTURE["scale"]
    assert bob.cards[picture][1] < 0.3


def test_a_full_frame_takes_no_second_and_is_free_once_the_first_is_deleted(sim, ada):
    frame, first = framed(sim, ada)
    second = ada.spawn(PICTURE | {"translation": [0, 1.5, -1.7]})
    sim.run(2)
    assert ada.cards[second][1] < 0.3
    ada.delete(first)
    ada.edit(second, translation=[0, 1.5, -1.7])
    sim.run(1)
    assert ada.spec(frame)["holds"] == second
    assert_fitted(ada, second)


def test_what_a_frame_holds_goes_with_it_when_it_is_moved_or_carried(sim, ada):
    frame, picture = framed(sim, ada)
    ada.edit(frame, translation=[2, 0.5, -2], body="dynamic", shape="sphere", pinned=True)
    sim.run(1)
    assert_fitted(ada, picture, (2, 2, -2))
    ada.grab(frame)
    walk(sim, ada, 0, -5)
    ada.release(frame)
    sim.run(1)
    assert ada.cards[frame][2] < -5
    assert_fitted(ada, picture, space.add(ada.cards[frame], (0, 1.5, 0)))
    assert "behaviorTimers" not in ada.spec(frame)


def test_a_strangers_frame_cannot_resize_a_card(sim, bot, ada):
    spec = PICTURE | {"translation": [0, 1.5, -2], "pinned": True}
    picture = bot.spawn(spec)
    ada.spawn({"prefab": "frame", "translation": [0, 0, -2], "holds": picture})
    sim.run(1)
    ada.grab(picture)
    ada.release(picture)
    sim.run(1)
    assert ada.spec(picture) == spec
