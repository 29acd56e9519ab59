"""Python behaviours on the production core, in simulated time."""

import math

import pytest

from worldroom import Behavior, BehaviorFailed, CardChanged, CardSaid, CardUsed
from worldroom.replication import messages
from worldroom.testing import Simulator


class Count(Behavior):
    def step(self, card, dt):
        card["n"] = card.get("n", 0) + 1


class Diary(Behavior):
    def setup(self, card):
        card.setdefault("seen", []).append("setup")

    def on(self, card, event):
        card["seen"].append(event.name or event.type)


class Stage:
    """A bot that hosts, and a member."""

    def __init__(self, *kinds):
        self.sim, self.kinds = Simulator(), kinds
        self.bot = self.join("bot", listed=True)
        self.sim.run(7)
        self.ada = self.join("ada", can_host=False)
        self.sim.run(1)

    def join(self, name, **how):
        peer = self.sim.join(name, **how)
        install(peer, *self.kinds)
        return peer

    def wearing(self, *names, by=None, **spec):
        card = (by or self.ada).spawn({"behaviorModules": list(names), **spec})
        self.sim.run(0.5)
        return card

    def do(self, command, by=None):
        (by or self.ada)._send(command)
        self.sim.run(0.5)

    def faults(self):
        return [event for event in self.ada.events if isinstance(event, BehaviorFailed)]


def install(peer, *kinds):
    peer._core.repertoire.installed = {kind.__name__: kind for kind in kinds}


def once(act):
    class Once(Behavior):
        def setup(self, card):
            act(self.world, card)

    return Once


def test_step_runs_twenty_times_a_second_and_adds_nothing_else_to_the_spec():
    stage = Stage(Count)
    card = stage.wearing("Count")
    before = stage.ada.spec(card)["n"]
    stage.sim.run(5)
    after = stage.ada.spec(card)
    assert after == {"behaviorModules": ["Count"], "n": pytest.approx(before + 100, abs=2)}


@pytest.mark.parametrize("order", ["AB", "BA"])
def test_behaviours_run_in_the_order_that_their_card_lists(order):
    def mark(self, card, _=None):
        card["trace"] = (card.get("trace", "") + type(self).__name__)[:8]

    stage = Stage(*(type(name, (Behavior,), {"setup": mark, "step": mark}) for name in "AB"))
    assert stage.ada.spec(stage.wearing(*order))["trace"] == order * 4


def test_a_card_is_told_what_happens_to_it_and_to_its_parts():
    stage = Stage(Diary)
    card = stage.wearing("Diary", translation=[5, 0, 0])
    stage.ada.spawn({"parent": card, "body": "trigger", "scale": 2})
    ball = stage.ada.spawn({"body": "dynamic", "scale": 0.2, "translation": [5, 0.1, 0]})
    stage.sim.run(1)
    stage.ada.grab(ball)
    stage.ada.release(ball)
    stage.do(messages.Delete(0, ball))
    stage.do(messages.Use(0, card, "hover"))
    stage.do(messages.Use(0, card))
    stage.do(messages.Edit(0, card, {"name": "diary"}))
    stage.bot._core.hear_chat("@ada:sim", "hello", stage.sim.now)
    bob = stage.join("bob", can_host=False)
    stage.sim.run(1)
    stage.sim.leave(bob)
    stage.sim.run(1)
    seen = "setup enter drop exit hover use edit chat arrive depart"
    assert stage.ada.spec(card)["seen"] == seen.split()
    assert CardUsed(card, stage.ada._core.me.visit, "@ada:sim", "") in stage.ada.events


@pytest.mark.parametrize(
    ("spec", "reason"), [({"layers": ["walk"]}, "pointer"), ({"translation": [20, 0, 0]}, "nearer")]
)
def test_a_card_cannot_be_used_from_afar_or_outside_the_pointer_layer(spec, reason):
    stage = Stage(Diary)
    card = stage.wearing("Diary", **spec)
    stage.do(messages.Use(0, card))
    assert reason in stage.ada.refusals[0]
    assert stage.ada.spec(card)["seen"] == ["setup"]


def test_a_rebuilt_card_keeps_its_identity_and_parts_and_starts_again():
    stage = Stage(Diary)
    card = stage.wearing("Diary", old=1)
    part = stage.ada.spawn({"parent": card, "translation": [0, 1, 0]})
    stage.do(messages.Rebuild(0, card, {"behaviorModules": ["Diary"], "translation": [2, 0, 0]}))
    assert stage.ada.spec(card).keys() == {"behaviorModules", "translation", "seen"}
    assert stage.ada.spec(card)["seen"] == ["setup", "edit"]
    assert stage.ada.cards[part] == (2, 1, 0)


def test_counters_and_timers_go_on_after_a_crash_and_setup_does_not_rewind_them():
    class Clock(Diary):
        def setup(self, card):
            card.setdefault("seen", [])
            self.world.every(4, "beat")
            if "once" not in card["seen"]:
                self.world.after(13, "once")

    stage = Stage(Count, Clock)
    stage.join("heir", power=50)
    card = stage.wearing("Count", "Clock")
    stage.sim.run(5.5)
    count = stage.ada.spec(card)["n"]
    stage.sim.crash(stage.bot)
    stage.sim.run(7.5)
    spec = stage.ada.spec(card)
    assert stage.ada.host == "@heir:sim"
    assert count < spec["n"] < count + 100
    told = [each for each in spec["seen"] if each != "arrive"]
    assert told == ["beat", "host", "beat", "beat", "once"]


def test_a_behaviour_that_the_new_host_lacks_lies_still_with_its_data():
    stage = Stage(Count)
    heir = stage.sim.join("heir", power=50)
    card = stage.wearing("Count")
    stage.sim.run(2)
    stage.sim.leave(stage.bot)
    stage.sim.run(2)
    still = stage.ada.spec(card)["n"]
    stage.sim.run(2)
    assert stage.ada.spec(card)["n"] == still > 40
    assert not stage.faults()
    install(heir, Count)
    stage.sim.run(1)
    assert stage.ada.spec(card)["n"] > still


def test_behaviours_save_under_the_second_mark_so_that_no_edit_is_outranked():
    stage = Stage(Count)
    card = stage.wearing("Count")
    ledger = stage.bot._core.store.ledger
    spawned, serial = ledger.get(card), stage.bot._core.store.serial
    stage.sim.run(10)
    assert ledger.get(card).edit == spawned.edit
    assert 9 <= stage.bot._core.store.serial - serial <= 10


def test_one_that_raises_is_stopped_on_that_card_alone_until_the_card_is_edited():
    class Share(Behavior):
        def step(self, card, dt):
            card["n"] = card.get("n", 0) + 1
            self.world.say("about to divide", "nobody")
            card["share"] = 1 / card["by"]

    stage = Stage(Share)
    bad = stage.ada.spawn({"behaviorModules": ["Share"], "by": 0})
    good = stage.ada.spawn({"behaviorModules": ["Share"], "by": 2})
    stage.sim.run(1)
    line = Share.step.__code__.co_firstlineno + 3
    assert stage.faults() == [BehaviorFailed("Share", bad, "It raised ZeroDivisionError.", line)]
    assert "n" not in stage.ada.spec(bad)
    assert stage.ada.spec(good)["n"] > 10
    again = stage.join("ada", can_host=False)
    stage.sim.run(1)
    assert stage.faults()[0] in again.events
    stage.do(messages.Edit(0, bad, {"by": 4}))
    assert stage.ada.spec(bad)["share"] == 0.25


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"n": math.nan}, "finite"),
        ({"n": object()}, "'n' cannot be set"),
        ({"scale": -1}, "scale"),
        ({"a": "x" * 20_000, "b": "x" * 20_000}, "32 KiB"),
        ({"parent": "nothing"}, "no card"),
        ({"voiceZone": "stage"}, "power 50"),
        ({"noSave": True}, "saved"),
    ],
)
def test_an_invalid_change_stops_it_and_leaves_the_card_as_it_was(changes, reason):
    stage = Stage(once(lambda world, card: card.update(changes, fine=1)))
    card = stage.wearing("Once")
    assert reason in stage.faults()[0].message
    assert stage.ada.spec(card) == {"behaviorModules": ["Once"]}


def test_a_behaviour_has_the_rights_of_its_cards_owner():
    stage = Stage(once(lambda world, card: world.delete(card["target"])))
    bots, adas = stage.bot.spawn({}), stage.ada.spawn({})
    stage.wearing("Once", target=bots)
    assert "power 50" in stage.faults()[0].message
    stage.wearing("Once", target=adas, by=stage.bot)
    assert bots in stage.ada.cards
    assert adas not in stage.ada.cards
    assert stage.bot._core.store.ledger.get(adas).spec is None


@pytest.mark.parametrize("offspring", [{}, {"behaviorModules": ["Breed"]}])
def test_spawning_without_end_is_stopped_short_of_the_owners_quota(offspring):
    class Breed(Behavior):
        def step(self, card, dt):
            self.world.spawn(offspring)

    stage = Stage(Breed)
    stage.wearing("Breed")
    stage.sim.run(11)
    count = len(stage.ada.cards)
    stage.sim.run(1)
    assert 100 <= len(stage.ada.cards) == count < 250
    assert "Spawn fewer" in stage.faults()[0].message


def test_cards_that_answer_each_other_for_ever_do_not_hold_up_the_tick():
    class Echo(Behavior):
        def on(self, card, event):
            card["n"] = card.get("n", 0) + 1
            self.world.send(card.id, "again", {"n": card["n"]})

    stage = Stage(Echo)
    card = stage.wearing("Echo")
    stage.do(messages.Use(0, card))
    assert 8 < stage.ada.spec(card)["n"] <= 8 * 12


def test_a_card_speaks_to_all_or_to_one_and_puts_people_in_their_place():
    def act(world, card):
        visit = next(visit for visit, who in world.people().items() if who.user_id == card.owner)
        world.say("all")
        world.say("one", visit)
        world.place(visit, (30, 0, 0))

    stage = Stage(once(act))
    card = stage.wearing("Once", name="Sign")
    assert [e.text for e in stage.ada.events if isinstance(e, CardSaid)] == ["all", "one"]
    assert [e for e in stage.bot.events if isinstance(e, CardSaid)] == [
        CardSaid(card, "Sign", "all", "@ada:sim")
    ]
    assert stage.bot.people["@ada:sim"] == pytest.approx((30, 0, 0), abs=0.05)


@pytest.mark.parametrize("body", [None, "kinematic", "static"])
def test_a_step_moves_a_card_and_its_parts_for_everyone(body):
    class Drift(Behavior):
        def step(self, card, dt):
            card["translation"][0] += dt

    stage = Stage(Drift)
    card = stage.wearing("Drift", translation=[5, 0, 0], body=body)
    part = stage.ada.spawn({"parent": card, "translation": [0, 1, 0]})
    stage.sim.run(2.5)
    assert stage.ada.cards[part] == pytest.approx((8, 1, 0), abs=0.25)


def test_a_prefab_becomes_cards_all_at_once_or_not_at_all():
    stage = Stage()
    tree = {"color": "red", "parts": [{"name": "top", "translation": [0, 1, 0]}]}
    stage.do(messages.Define(0, "prefab", "post", tree))
    assert "power 50" in stage.ada.refusals.pop()
    stage.do(messages.Define(0, "prefab", "post", tree), by=stage.bot)
    zone = {"parts": [{"prefab": "post"}, {"voiceZone": "stage"}]}
    stage.do(messages.Define(0, "prefab", "zone", zone), by=stage.bot)
    stage.do(messages.Define(0, "prefab", "post", {"parts": [{"prefab": "zone"}]}), by=stage.bot)
    assert "contain itself" in stage.bot.refusals.pop()
    stage.do(messages.Spawn(0, "a", {"prefab": "zone"}))
    stage.do(messages.Spawn(0, "b", {"prefab": "none"}))
    assert len(stage.ada.refusals) == 2
    assert not stage.ada.cards
    stage.do(messages.Spawn(0, "c", {"prefab": "post", "translation": [3, 0, 0]}))
    assert stage.ada.spec("c") == {"prefab": "post", "color": "red", "translation": [3, 0, 0]}
    assert sorted(stage.ada.cards.values()) == [(3, 0, 0), (3, 1, 0)]


def test_the_spec_of_a_card_that_a_step_moves_is_resent_seldom_and_is_right_once_it_stops():
    class Slide(Behavior):
        def step(self, card, dt):
            card["translation"][0] = min(card["translation"][0] + 0.125, 5)

    stage = Stage(Slide)
    card = stage.wearing("Slide", translation=[0, 0, 0])
    stage.sim.run(2)
    assert stage.ada.spec(card)["translation"] == [5, 0, 0]
    assert stage.ada.events.count(CardChanged(card)) <= 3
