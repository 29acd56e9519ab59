"""What an operator allows, and what one member can take from the others."""

from dataclasses import replace

import pytest

from worldroom.replication import messages
from worldroom.replication.effects import SendProbe
from worldroom.replication.host import CHAT_TOLD_AT_ONCE
from worldroom.replication.peer import FLOOD_PAUSE_S
from worldroom.replication.quotas import PLACES_FOR_THE_TRUSTED, Quotas
from worldroom.replication.room import Room
from worldroom.testing import Simulator

LARGE = {"data": "x" * 30_000}
GUESTS = [f"guest:{'0' * 8}:{n:016x}:Gil" for n in range(3)]


def world(**quotas):
    sim = Simulator()
    bot = sim.join("bot", listed=True, avatar=False)
    bot._core.wishes = replace(bot._core.wishes, quotas=Quotas(**quotas))
    lavish = replace(sim._room.rules, commands_per_second=10**6, cards_per_member=10**6)
    sim._change_room(rules=lavish)
    ada, bob = sim.join("ada", can_host=False, power=100), sim.join("bob", can_host=False)
    sim.run_until(lambda: ada.host and bob.host)
    return sim, bot, ada, bob


@pytest.mark.parametrize(
    ("key", "quota", "spec", "adas", "bobs"),
    [
        ("cards_per_person", 3, {}, 3, 1),
        ("cards_per_world", 3, {}, 3, 0),
        ("card_mib_per_person", 1, LARGE, 34, 1),
        ("card_mib_per_world", 1, LARGE, 34, 0),
        ("commands_per_person_per_second", 1, {}, 2, 1),
    ],
)
def test_no_power_or_config_passes_a_quota_and_the_refusal_names_it(key, quota, spec, adas, bobs):
    sim, bot, ada, bob = world(**{key: quota})
    cards = [ada.spawn(spec) for _ in range(adas + 1)]
    sim.run_until(lambda: ada.refusals)
    bob.spawn(spec)
    sim.run(1)
    assert len(bot._core.host.world.cards) == adas + bobs
    assert all(f"quotas.{key}" in each for each in ada.refusals + bob.refusals)
    ada.delete(cards[0])
    sim.run(1)
    again = ada.spawn(spec)
    sim.run_until(lambda: again in bot.cards)


def test_edits_cannot_grow_past_the_quota_and_may_always_shrink():
    sim, bot, ada, _ = world(card_mib_per_person=1)
    small, *large = [ada.spawn(spec) for spec in [{}] + [LARGE] * 34]
    ada.edit(small, **LARGE), ada.rebuild(small, dict.fromkeys(map(str, range(2700))))
    sim.run_until(lambda: len(ada.refusals) == 2)
    assert all("card_mib_per_person" in each for each in ada.refusals) and bot.spec(small) == {}
    ada.rebuild(large[0], {}), ada.edit(small, **LARGE)
    sim.run_until(lambda: bot.spec(small) == LARGE)


@pytest.mark.parametrize(
    ("caller", "linked", "elsewhere", "key"),
    [
        ("@a:x", ["@a:x"], 4, None),
        ("@a:x", ["@a:x"] * 2, 0, "visits_per_person"),
        ("@mod:x", ["@mod:x"] * 2, 0, "visits_per_person"),
        ("@a:x", ["@b:x"] * 4, 0, "people_per_world"),
        ("@a:x", ["@b:x"], 5, "people_per_host"),
        (GUESTS[0], GUESTS[1:], 0, "people_per_world"),
        ("@a:x", GUESTS[1:], 0, None),
        ("@mod:x", ["@b:x"] * 4, 100, None),
        ("@mod:x", ["@admin:x"] * PLACES_FOR_THE_TRUSTED, 0, "people_per_world"),
    ],
)
def test_who_finds_room(caller, linked, elsewhere, key):
    room = Room("!r", "", {"@a:x": 0, "@b:x": 0, "@mod:x": 50, "@admin:x": 100})
    quotas = Quotas(people_per_host=6, people_per_world=4, visits_per_person=2)
    refusal = quotas.refuse_link(caller, linked, elsewhere, room)
    assert refusal is None if key is None else f"quotas.{key}" in refusal.message


@pytest.mark.parametrize("spec", [LARGE, {"data": [0] * 600}])
def test_a_large_card_costs_several_commands(spec):
    sim, _, _, bob = world(commands_per_person_per_second=1)
    bob.edit(bob.spawn(spec), name="a small change")
    sim.run(1)
    [refusal] = bob.refusals
    assert "counts as 2" in refusal


def test_a_flood_of_poses_ends_the_link_and_keeps_that_account_out_for_a_while():
    sim, bot, ada, bob = world()
    frames = []
    sim._on_effect = lambda peer, each: (
        peer is bob and getattr(each, "channel", "") == "poses" and frames.append(each)
    )
    bob.walk_to((5, 0, 0))
    sim.run_until(lambda: frames)
    adas_link = ada._core.follower.link
    for _ in range(300):
        sim._network.send(bob, frames[0])
    sim.run(FLOOD_PAUSE_S - 1)
    assert list(bot.people) == [ada.user_id] and "too fast" in bob._core.problem
    sim.run_until(lambda: bob.host)
    assert ada._core.follower.link is adas_link


def test_an_accounts_links_share_one_allowance_that_a_new_link_does_not_renew():
    sim, _, _, bob = world(visits_per_person=2)
    for _ in range(8):
        for _ in range(1900):  # within what one link may send
            bob._core.links.send(bob._core.follower.link, messages.Beat(), sim.now)
        sim.run(0.1)
        if bob.host is None:
            break
        sim.leave(bob)
        bob = sim.restart(bob)
        sim.run_until(lambda bob=bob: bob.host)
    assert "too fast" in bob._core.problem


def test_one_who_ignores_refusals_is_cut_off_though_within_the_links_limits():
    sim, _, _, bob = world(commands_per_person_per_second=1, visits_per_person=2)
    for _ in range(3000):
        bob.spawn({})
    sim.run_until(lambda: bob.host is None, 8)
    assert len(bob.refusals) > 1000 and "too fast" in bob._core.problem


def test_a_flood_of_claims_brings_few_probes():
    sim, bot, _, bob = world()
    probes = []
    sim._on_effect = lambda peer, each: peer is bot and type(each) is SendProbe and probes.append(1)
    for number in range(200):
        bot._core.set_room(replace(sim._room, claims={bob.user_id: number}), sim.now)
        sim.run(0.02)
    assert 20 < len(probes) < 30


def test_a_flood_of_chat_reaches_behaviours_only_in_part_and_others_chat_whole(monkeypatch):
    sim, bot, ada, bob = world()
    told = []
    monkeypatch.setattr(bot._core.host.life.director, "tell_all", told.append)
    for peer in [bob] * 100 + [ada]:
        peer.say("hello")
    sim.run(1)
    assert [each.user_id for each in told] == [bob.user_id] * CHAT_TOLD_AT_ONCE + [ada.user_id]
