"""Behaviours at their edges: authors' slips, members' worst cards, and timers under strain."""

import asyncio

import numpy as np
import pytest
from mayhem import Mayhem

from worldroom import Behavior, Refused, WorldroomError
from worldroom.replication import messages
from worldroom.testing import Simulator
from worldroom.worlds.behaviors import director
from worldroom.worlds.behaviors.changes import what_is_new


def start(*kinds):
    sim = Simulator(behaviors=kinds)
    bot = sim.join("bot", listed=True)
    sim.run(7)
    ada = sim.join("ada", can_host=False)
    sim.run(1)
    return sim, bot, ada


def wear(peer, name, **spec):
    return peer.spawn({"behaviorModules": [name], **spec})


def test_slips_in_a_step_stop_that_card_and_not_the_host():
    class Slip(Behavior):
        def step(self, card, dt):
            if card["slip"] < 2:
                card.update([{"v": np.zeros(3)}, {"\ud800": 1}][card["slip"]])
            else:
                raise [Refused(7), asyncio.CancelledError()][card["slip"] - 2]

    class Unmade(Behavior):
        def __init__(self):
            raise OSError

        def setup(self, card): ...

    sim, _, ada = start(Slip, Unmade)
    for slip in range(4):
        wear(ada, "Slip", slip=slip)
    wear(ada, "Unmade")
    sim.run(1)
    expected = (
        "this ndarray",
        "plain JSON",
        ": 7",
        "raised Cancelled",
        "constructor raised OSError",
    )
    assert [sum(words in fault for fault in sim.faults) for words in expected] == [1] * 5


async def waits(self, card, dt): ...
def lacks_dt(self, card): ...
def yields(self, card):
    yield


@pytest.mark.parametrize(
    ("method", "function", "advice"),
    [
        ("step", waits, "cannot be async"),
        ("step", lacks_dt, r"Write `def step\(self, card, dt\)`"),
        ("setup", yields, "cannot yield"),
        ("job", lacks_dt, "must be async"),
        ("__init__", lacks_dt, "has the wrong parameters"),
    ],
)
def test_a_method_that_could_never_work_is_named_when_it_is_installed(method, function, advice):
    with pytest.raises(WorldroomError, match=rf"line \d+: Lamp.{method} .*{advice}"):
        Simulator(behaviors=[type("Lamp", (Behavior,), {method: function})])


class Bell(Behavior):
    def on(self, card, event):
        if event.type == "use":
            self.world.after(0.2, "a")
            self.world.after(0.2, "b")
            for _ in range(card.get("noise", 0)):
                self.world.send(card.id, "noise")
        elif event.type == "timer":
            card["rung"] = card.get("rung", "") + event.name
            self.world.cancel("b")


@pytest.mark.parametrize("noise", [0, 190])
def test_a_timer_rings_through_a_full_queue_and_not_once_it_is_cancelled(noise):
    sim, bot, ada = start(Bell)
    card = wear(ada, "Bell", noise=noise)
    sim.run(0.5)
    ada.use(card)
    for _ in range(20):
        sim.run(0.02)
        for sender in range(noise):
            bot._core.hear_chat(f"@{sender}:sim", "hello", sim.now)
    sim.run(3)
    assert ada.spec(card)["rung"] == "a"


def test_a_beat_that_was_set_by_a_clock_far_ahead_goes_on():
    sim, _, ada = start(Bell)
    card = wear(ada, "Bell", behaviorTimers={"Bell": {"a": [sim.now + 86_400, 1]}})
    sim.run(2.7)
    assert ada.spec(card)["rung"] == "aaa"


def test_what_a_use_spawns_and_deletes_is_on_disk_when_answered_and_can_be_undone():
    class Swap(Behavior):
        def on(self, card, event):
            if event.type == "use":
                card["made"] = self.world.spawn({})
                self.world.delete(card["victim"])

    sim, bot, ada = start(Swap)
    victim = bot.spawn({})
    card = wear(bot, "Swap", victim=victim)
    sim.run(0.5)
    command = ada._send(messages.Use(0, card))
    sim.run_until(lambda: command in ada._answers)
    assert sum(each.by == ada.user_id for each in bot._disk.versions.values()) == 3
    bot._send(messages.Undo(0, ada.user_id, 0))
    sim.run(2)
    assert ada.cards.keys() == {card, victim}
    assert "made" not in ada.spec(card)


def test_a_members_heavy_cards_take_turns_and_slow_nobody_elses():
    class Churn(Behavior):
        def step(self, card, dt):
            card["n"] = card.get("n", 0) + 1

    sim, bot, ada = start(Churn)
    cards = [wear(ada, "Churn", data="x" * 30_000) for _ in range(20)]
    own = wear(bot, "Churn", data="x" * 30_000)
    sim.run(3)
    live = bot._core.host.world.cards
    assert live[own].spec["n"] > 55
    assert all(1 <= live[card].spec["n"] <= 5 for card in cards)


def test_a_members_jobs_make_way_for_those_of_someone_with_more_power(monkeypatch):
    running = set()

    class Feed(Behavior):
        async def job(self, job):
            running.add(job.card_id)
            try:
                await asyncio.sleep(1000)
            finally:
                running.remove(job.card_id)

    monkeypatch.setattr(director, "MAX_JOBS", 2)
    sim, bot, ada = start(Feed)
    with sim:
        first, _ = wear(ada, "Feed"), wear(ada, "Feed")
        sim.run(0.5)
        own = wear(bot, "Feed")
        sim.run(0.5)
        assert running == {first, own}


def test_a_card_with_no_room_for_its_note_does_not_stop_a_frame():
    sim, bot, ada = start()
    frame = wear(bot, "Frame", body="trigger", scale=2, translation=[5, 1, 0])
    thing = {"body": "dynamic", "translation": [5, 0.5, 0]}
    ada.spawn(thing | {"data": "x" * 32_720})
    sim.run(1)
    small = ada.spawn(thing | {"scale": 0.2, "translation": [5, 1.5, 0]})
    sim.run(1)
    assert (sim.faults, ada.refusals, ada.spec(frame).get("holds")) == ([], [], small)


def test_a_card_that_is_made_static_in_the_hand_is_told_of_its_release():
    class Last(Behavior):
        def on(self, card, event):
            card["held"] = {"grab": True, "release": False}.get(event.type, card.get("held"))

    sim, _, ada = start(Last)
    card = wear(ada, "Last", body="dynamic", translation=[0, 1, 2])
    ada.grab(card)
    sim.run(0.5)
    assert ada.spec(card)["held"] is True
    ada.edit(card, body="static")
    sim.run(0.5)
    assert ada.spec(card)["held"] is False


def test_true_in_place_of_one_is_a_change_at_any_depth():
    spec = {"a": [1], "b": {"c": [True]}, "d": [1.0]}
    assert what_is_new(spec, {"a": [True], "b": {"c": [1]}, "d": [1]}).keys() == {"a", "b"}


def test_scripts_hear_what_happened_while_they_and_their_cards_were_loading():
    sim, bot, ada = start()
    sim.leave(ada)
    bot.define_behavior("Log", "function on(c, e) { c.seen = [...c.seen, e.type] }")
    card = wear(bot, "Log", seen=[], body="trigger", scale=50)
    sim.run(1)
    bot.edit(card, seen=[])
    sim.run(2)
    bot = sim.restart(bot)
    sim.run(10)
    assert bot.spec(card)["seen"] == ["edit", "host", "arrive", "enter"]


def test_random_cards_commands_and_faults_break_nothing_and_leave_nothing_behind():
    assert Mayhem(30).run().sim.faults
