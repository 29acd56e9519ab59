"""The built-in Button, Door, Link and Note, in simulated time."""

import math

import pytest

from worldroom import Behavior, CardSaid
from worldroom.testing import Simulator

AT = [0, 0, -3]
SHUT = pytest.approx((0, 1.11, -3), abs=0.002)
SWUNG = pytest.approx((-0.6, 1.11, -3.6), abs=0.002)


class Forger(Behavior):
    def on(self, card, event):
        if event.type == "use":
            self.world.send(card["target"], "open", card["data"])


class Yard:
    """A bot that hosts, ada who owns what is made, and bob."""

    def __init__(self):
        self.sim = Simulator(behaviors=[Forger])
        self.bot = self.sim.join("bot", listed=True)
        self.sim.run(7)
        self.ada, self.bob = (self.sim.join(name, can_host=False) for name in ("ada", "bob"))
        self.sim.run(1)

    def make(self, by=None, **spec):
        card = (by or self.ada).spawn({"translation": AT} | spec)
        self.sim.run(0.4)
        return card

    def part(self, parent, name):
        specs = {card: self.ada.spec(card) for card in self.ada.cards}
        return next(
            card
            for card, spec in specs.items()
            if (spec.get("parent"), spec.get("name")) == (parent, name)
        )

    def use(self, card, by=None, seconds=1.5, **how):
        (by or self.bob).use(card, **how)
        self.sim.run(seconds)

    def edit(self, card, seconds=0.4, **changes):
        self.ada.edit(card, **changes)
        self.sim.run(seconds)

    def heard(self, peer):
        return [event.text for event in peer.events if isinstance(event, CardSaid)]


@pytest.fixture
def yard():
    return Yard()


def test_a_doors_button_dips_and_swings_it_about_its_hinge_and_back_exactly(yard):
    door = yard.make(prefab="door")
    leaf, cap = yard.part(door, "leaf"), yard.part(yard.part(door, "button"), "cap")
    at_rest = yard.ada.cards[cap]
    yard.use(cap, seconds=0.25)
    assert math.dist(yard.ada.cards[cap], at_rest) > 0.02
    for _ in range(12):
        yard.sim.run(0.1)
        x, _, z = yard.ada.cards[leaf]
        assert math.hypot(x + 0.6, z + 3) == pytest.approx(0.6, abs=0.06)
    assert (yard.ada.cards[leaf], yard.ada.cards[cap]) == (SWUNG, at_rest)
    assert yard.ada.spec(door)["prompt"] == "Close"
    for seconds in (0.35, 0.1, 0.55, 0.2, 1.5):
        yard.use(leaf, seconds=seconds)
    assert yard.ada.cards[leaf] == SHUT
    assert yard.ada.spec(leaf)["translation"] == [0, 1.11, 0]
    assert "behaviorTimers" not in yard.ada.spec(door)
    assert not yard.sim.faults


def test_any_card_can_slide_and_it_closes_where_its_owner_last_put_it(yard):
    turned = {"rotation": [0, math.pi / 2, 0], "prompt": "Push"}
    door = yard.make(behaviorModules=["Door"], slide=[2, 0, 0], **turned)
    yard.use(door)
    assert yard.ada.cards[door] == pytest.approx((0, 0, -5), abs=0.002)
    yard.edit(door, 1, translation=[3, 0, -3])
    assert yard.ada.cards[door] == pytest.approx((3, 0, -5), abs=0.002)
    yard.edit(door, 1.5, open=False)
    spec = yard.ada.spec(door)
    assert (spec["translation"], spec["body"]) == ([3, 0, -3], "kinematic")
    assert spec.items() >= turned.items()


def test_a_door_goes_on_under_the_next_host_and_closes_by_its_timer(yard):
    yard.sim.join("heir", power=50)
    door = yard.make(prefab="door", closeAfter=4)
    leaf = yard.part(door, "leaf")
    yard.sim.run(1)
    yard.use(door, seconds=0.5)
    assert 0 < yard.ada.spec(leaf)["displaced"]["share"] < 1
    yard.sim.crash(yard.bot)
    yard.sim.run(7)
    assert (yard.ada.host, yard.ada.cards[leaf]) == ("@heir:sim", SWUNG)
    yard.sim.run(4)
    assert yard.ada.cards[leaf] == SHUT


def test_a_door_that_was_saved_in_mid_swing_finishes_after_a_restart(yard):
    door = yard.make(prefab="door")
    leaf = yard.part(door, "leaf")
    yard.use(door, seconds=0.5)
    yard.sim.leave(yard.bot)
    yard.sim.restart(yard.bot)
    yard.sim.run(12)
    assert yard.ada.cards[leaf] == SWUNG
    yard.edit(door, translation=[4, 0, -3])
    yard.use(door)
    assert yard.ada.cards[leaf] == pytest.approx((4, 1.11, -3), abs=0.002)


def test_a_lock_takes_power_from_both_the_presser_and_the_buttons_owner(yard):
    door = yard.make(prefab="door", lock=50)
    own, bobs = yard.part(door, "button"), yard.make(yard.bob, prefab="button", target=door)
    claim = {"user_id": yard.ada.user_id}
    forger = yard.make(yard.bob, behaviorModules=["Forger"], target=door, data=claim)
    for card in (door, own, bobs, forger):
        yard.use(card, seconds=0.5)
    yard.use(bobs, yard.ada, 0.5)
    assert yard.ada.spec(door)["open"] is False
    assert yard.heard(yard.bob) == ["It is locked, and takes power 50."] * 3
    assert yard.heard(yard.ada) == []
    yard.use(own, yard.ada, 0.5)
    assert yard.ada.spec(door)["open"] is True
    yard.sim.set_power(yard.bob, 50)
    yard.sim.run(0.5)
    yard.use(bobs, seconds=0.5)
    assert yard.ada.spec(door)["open"] is False


def test_a_button_finds_its_targets_by_name_in_its_group_or_by_id(yard):
    house = yard.make()
    near, other = (yard.make(prefab="door", parent=house, name=name) for name in ("a", "b"))
    namesake, far = yard.make(prefab="door", name="a"), yard.make(prefab="door")
    button = yard.make(prefab="button", parent=house, target=["a", far, "gone"], message="open")
    yard.use(button, seconds=0.5)
    yard.use(button, seconds=0.5)
    opened = [yard.ada.spec(door)["open"] for door in (near, other, namesake, far)]
    assert opened == [True, False, False, True]
    assert yard.heard(yard.bob) == ["Its target, gone, is not there."] * 2


def test_bad_settings_stop_the_behaviour_with_the_key_named(yard):
    bad = [
        ("Door", "slide", [1, 2]),
        ("Door", "hinge", [99, 0, 0]),
        ("Door", "swing", 90),
        ("Door", "closeAfter", "soon"),
        ("Door", "open", "yes"),
        ("Door", "lock", True),
        ("Note", "lock", "admins"),
        ("Button", "target", [7]),
        ("Button", "message", {}),
    ]
    for name, key, value in bad:
        yard.make(behaviorModules=[name], **{key: value})
        assert f"'s {key} must be" in yard.sim.faults.pop()


def test_a_link_shows_its_real_host_and_leaves_its_owners_words_alone(yard):
    link = yard.make(prefab="link", link="https://example.org/")
    face = yard.part(link, "face")
    assert yard.ada.spec(face)["text"] == "example.org"
    yard.edit(link, link="matrix:r/plaza:example.org")
    assert yard.ada.spec(face)["text"] == "matrix:r/plaza:example.org"
    yard.edit(face, text="Our shop")
    yard.edit(link, link="https://example.org/shop")
    yard.use(face, seconds=0.4)
    assert yard.ada.spec(face)["text"] == "Our shop"
    assert (yard.heard(yard.bob), yard.heard(yard.ada)) == (["https://example.org/shop"], [])


@pytest.mark.parametrize("closed", [{"lock": 50}, {"editable": False}])
def test_anyone_writes_on_a_note_until_its_owner_says_otherwise(yard, closed):
    note = yard.make(prefab="note", translation=[0, 1.5, -2])
    yard.use(note, seconds=0.4, text="milk\n<b>é</b>")
    yard.use(note, seconds=0.4)
    yard.edit(note, **closed)
    yard.use(note, seconds=0.4, text="mine now")
    assert yard.ada.spec(note)["text"] == "milk\n<b>é</b>"
    assert len(yard.heard(yard.bob)) == 1
    yard.use(note, yard.ada, 0.4, text="")
    assert yard.ada.spec(note)["text"] == ""
    assert yard.ada.cards[note] == pytest.approx((0, 1.5, -2))
