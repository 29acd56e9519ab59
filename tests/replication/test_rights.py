from dataclasses import replace

import pytest

from waiting import near
from worldroom.replication import messages
from worldroom.testing import Simulator

CUBE = {"shape": "box", "body": "dynamic", "translation": [1, 0.5, 0]}


def world(seed=0):
    sim = Simulator(seed)
    bot = sim.join("bot", listed=True)
    ada, bob = sim.join("ada", can_host=False), sim.join("bob", can_host=False)
    cube = ada.spawn(CUBE)
    sim.run(7)
    assert cube in bob.cards
    return sim, bot, ada, bob, cube


def state(peer, card_id):
    return peer._core.follower.replica.cards[card_id].state


def test_of_two_simultaneous_grabs_exactly_one_wins_and_either_can():
    winners = set()
    for seed in range(8):
        sim, bot, ada, bob, cube = world(seed)
        ada.grab(cube), bob.grab(cube)
        sim.run(1)
        [winner] = [peer for peer in (ada, bob) if not peer.refusals]
        assert {state(peer, cube).holder for peer in (bot, ada, bob)} == {winner.user_id}
        winners.add(winner.user_id)
    assert len(winners) == 2


def test_a_held_card_goes_along_and_is_thrown_on_release():
    sim, bot, _, bob, cube = world()
    bob.grab(cube)
    sim.run(0.5)
    bob.walk_to((0, 0, 10))
    sim.run(5)
    assert near(bot.cards[cube], (1, 0.5, 10), 0.1)
    bob.release(cube, velocity=(6, 4, 0))
    sim.run(4)
    assert bot.cards[cube][0] > 5 and state(bot, cube).holder is None


def test_silence_ends_a_lease():
    sim, _, ada, bob, cube = world()
    bob.grab(cube)
    sim.run(1)
    sim.crash(bob)
    sim.run(5)
    ada.grab(cube)
    sim.run(1)
    assert state(ada, cube).holder == ada.user_id


def test_only_the_current_lease_releases():
    sim, bot, ada, bob, cube = world()
    bob.grab(cube)
    sim.run(1)
    old = state(bob, cube).lease
    bob.release(cube), bob.grab(cube), bob._send(messages.Release(0, cube, old))
    sim.run(1)
    ada.release(cube)
    sim.run(1)
    assert state(bot, cube).holder == bob.user_id
    assert len(bob.refusals) == len(ada.refusals) == 1


@pytest.mark.parametrize("change", ["delete", "freeze"])
def test_a_held_card_can_be_deleted_or_made_static_by_its_owner(change):
    sim, bot, ada, bob, cube = world()
    bob.grab(cube)
    sim.run(1)
    ada.delete(cube) if change == "delete" else ada.edit(cube, body="static")
    sim.run(1)
    assert not ada.refusals and not bot._core.host._grabs.by_entity
    assert cube not in bob.cards if change == "delete" else state(bob, cube).holder is None


def test_members_change_their_own_cards_and_moderators_anyones():
    sim, bot, ada, bob, cube = world()
    bob.edit(cube, name="mine"), bob.delete(cube), ada.edit(cube, color="red")
    sim.run(1)
    assert len(bob.refusals) == 2 and "power 50" in bob.refusals[0]
    assert state(bot, cube).spec["color"] == "red" and "name" not in state(bot, cube).spec
    sim.set_power(bob, 50)
    sim.run(1)
    bob.delete(cube)
    sim.run(1)
    assert not ada.cards


def test_nobody_can_take_anothers_card_by_reusing_its_id():
    sim, bot, ada, bob, cube = world()
    bob._send(messages.Spawn(0, cube, {}))
    sim.run(1)
    assert len(bob.refusals) == 1
    assert list(bot.cards) == [cube] and state(bot, cube).owner == ada.user_id


def test_a_flood_of_commands_is_refused_past_the_burst_and_the_link_stays():
    sim, bot, ada, bob, _ = world()
    for _ in range(200):
        bob.spawn({})
    ada.spawn({})
    sim.run(2)
    assert 90 <= len(bob.refusals) <= 100 and "50 commands a second" in bob.refusals[0]
    assert len(bot.cards) == 202 - len(bob.refusals) and bob.host and not ada.refusals


def test_the_rooms_config_sets_quota_and_rights():
    sim, _, ada, bob, cube = world()
    sim._change_room(rules=replace(sim._room.rules, cards_per_member=1, grab=10))
    sim.run(1)
    ada.spawn({}), ada.delete(cube), ada.spawn(CUBE), bob.grab(cube)
    sim.run(1)
    assert len(ada.refusals) == 1 and "1 cards" in ada.refusals[0] and len(ada.cards) == 1
    assert len(bob.refusals) == 1


def test_new_cards_have_a_daily_quota_so_that_tombstones_are_bounded():
    sim, _, _, bob, _ = world()
    sim._change_room(rules=replace(sim._room.rules, cards_per_member=1))
    sim.run(1)
    for _ in range(21):
        bob.delete(bob.spawn({}))
    sim.run(1)
    assert len(bob.refusals) == 2 and "20 new cards a day" in bob.refusals[0]


def test_a_teleport_is_corrected_and_never_seen():
    sim, _, ada, bob, _ = world()
    bob._core.follower.avatar.walker.place((40, 0, 0), 0)
    for _ in range(20):
        sim.run(0.05)
        assert near(ada.people[bob.user_id], (0, 0, 0), 0.02)
    assert near(bob.position, (0, 0, 0), 0.02)
    bob.walk_to((2, 0, 0))
    sim.run(2)
    assert near(ada.people[bob.user_id], (2, 0, 0), 0.06)


def test_someone_removed_from_the_room_is_dropped_at_once():
    sim, bot, ada, bob, _ = world()
    sim._change_room(members={bot.user_id: 50, ada.user_id: 0})
    sim.run(0.6)
    assert set(ada.people) == {bot.user_id}
    sim.run(10)
    assert bob.host is None


def test_someone_whose_server_is_denied_is_dropped_and_told_why():
    sim, bot, ada, bob, _ = world()
    members = {bot.user_id: 50, ada.user_id: 0}
    bot._core.set_room(replace(sim._room, members=members, denied={bob.user_id}), sim.now)
    sim.run(0.2)
    assert "server ACL" in bob._core.put_out and set(ada.people) == {bot.user_id}


def test_a_caretaker_cannot_put_anyone_out_for_good():
    sim = Simulator()
    eve, ada = sim.join("eve"), sim.join("ada", can_host=False)
    sim.run_until(lambda: ada.host)
    eve._core.set_room(replace(sim._room, members={eve.user_id: 0}, denied={ada.user_id}), sim.now)
    sim.run(0.2)
    assert ada.host is None and ada._core.put_out is None


def test_a_loss_of_power_ends_what_is_under_way():
    sim, bot, ada, _, cube = world()
    mod = sim.join("mod", power=50)
    sim._change_room(rules=replace(sim._room.rules, grab=10))
    sim.run_until(lambda: mod.host and bot._core.host.standbys.named)
    mod.grab(cube)
    mod._core.follower.avatar.walker.flying = True
    sim.run(1)
    assert mod.stance == "fly" and state(ada, cube).holder == mod.user_id
    sim.set_power(mod, 0)
    sim.run(0.5)
    assert mod.stance == "stand" and state(ada, cube).holder is None
    assert ada._core.follower.standbys == ()


def test_a_trusted_peer_acts_for_a_member_once_with_no_more_than_the_rights_of_both():
    sim, bot, ada, bob, cube = world()

    def behalf(peer, key):
        return messages.Behalf(peer.user_id, f"chat:{key}")

    for card_id in ("first", "again"):
        bot._send(messages.Spawn(0, card_id, {}, behalf=behalf(bob, 1)))
    bot._send(messages.Delete(0, cube, behalf(bob, 2)))
    bob._send(messages.Delete(0, cube, behalf(ada, 3)))
    sim.run(1)
    assert set(ada.cards) == {cube, "first"} and state(ada, "first").owner == bob.user_id
    assert "you have 0" in bot.refusals.pop() and "trusted" in bob.refusals.pop()
    sim.set_power(ada, 100)
    sim._change_room(rules=replace(sim._room.rules, edit_all=100))
    sim.run(1)
    bot._send(messages.Spawn(0, "hers", {}, behalf=behalf(ada, 4)))
    bot._send(messages.Delete(0, "first", behalf(ada, 5)))
    sim.run(1)
    assert len(bot.refusals) == 2 and all("you have 50" in each for each in bot.refusals)
