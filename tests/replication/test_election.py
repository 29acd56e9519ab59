import pytest

from waiting import near
from worldroom import CardRemoved, HostChanged
from worldroom.replication.room import Room, Rules
from worldroom.testing import Simulator

CUBE = {"shape": "box", "body": "dynamic", "translation": [0, 3, 0]}


def assert_one_world(peers):
    hosts = [peer for peer in peers if peer.is_host]
    assert len(hosts) == 1
    assert {peer.host for peer in peers} == {hosts[0].user_id}
    for peer in peers:
        others = {other.user_id for other in peers if other is not peer}
        assert set(peer.people) == others
        assert peer.cards == hosts[0].cards
    return hosts[0]


def test_rank_is_trust_then_listing_then_power():
    members = {"@bot:x": 50, "@bot2:x": 100, "@admin:x": 100, "@mod:x": 50, "@weak:x": 0, "@a:x": 9}
    room = Room("!r", "", members, rules=Rules(hosts=("@bot:x", "@bot2:x", "@weak:x")))
    order = [room.standing(f"@{name}:x") for name in ("bot", "admin", "mod", "weak", "a")]
    assert order == sorted(set(order), reverse=True)
    assert room.standing("@bot:x") == room.standing("@bot2:x")


def test_ordinary_members_claims_cannot_crowd_out_a_trusted_one():
    crowd = {f"@m{number}:x": number for number in range(1, 50)}
    room = Room(
        "!r", "", dict.fromkeys(crowd, 0) | {"@mod:x": 50}, crowd | {"@mod:x": 0, "@left:x": 99}
    )
    assert room.candidates() == ["@mod:x", "@m49:x", "@m48:x", "@m47:x", "@m46:x"]


def test_one_ordinary_member_alone_brings_a_world_to_life():
    sim = Simulator()
    ada = sim.join("ada")
    sim.run(3)
    assert ada.is_host and ada.host == ada.user_id


def test_peers_that_cannot_host_wait_for_one_who_can():
    sim = Simulator()
    ada = sim.join("ada", power=100, can_host=False)
    cube = ada.spawn(CUBE)
    sim.run(20)
    assert ada.host is None
    bob = sim.join("bob")
    sim.run(8)
    assert assert_one_world([ada, bob]) is bob and cube in ada.cards


@pytest.mark.parametrize("seed", range(10))
def test_of_peers_that_start_together_the_highest_ranked_hosts(seed):
    sim = Simulator(seed, state_delay_s=(0.02, 3))
    peers = [sim.join("ada"), sim.join("admin", power=100), sim.join("mod", power=50)]
    peers.append(sim.join("bot", listed=True))
    sim.run(12)
    assert assert_one_world(peers) is peers[-1]


def test_a_bot_that_arrives_takes_over_with_every_card_and_people_keep_their_places():
    sim = Simulator()
    admin, ada = sim.join("admin", power=100), sim.join("ada")
    cube, far = ada.spawn(CUBE), ada.spawn({"translation": [75, 0, 0]})
    ada.walk_to((4, 0, 4))
    sim.run(10)
    assert admin.is_host
    bot = sim.join("bot", listed=True)
    sim.run(5)
    assert assert_one_world([admin, ada, bot]) is bot
    assert near(bot.people[ada.user_id], (4, 0, 4), 0.06) and cube in bot.cards
    assert [event.host for event in ada.events if isinstance(event, HostChanged)] == [
        admin.user_id,
        None,
        bot.user_id,
    ]
    assert CardRemoved(cube) not in ada.events
    ada.walk_to((20, 0, 0))
    sim.run(8)
    assert far in ada.cards


def test_a_caretaker_gives_way_and_its_cards_are_not_handed_on():
    sim = Simulator()
    ada = sim.join("ada")
    ada.spawn(CUBE)
    sim.run(5)
    assert ada.cards
    mod = sim.join("mod", power=50)
    sim.run(6)
    assert assert_one_world([ada, mod]) is mod and not mod.cards


def test_an_equal_who_arrives_does_not_interrupt_the_host():
    sim = Simulator()
    first = sim.join("first", power=50)
    sim.run(3)
    others = [sim.join(f"mod{number}", power=50) for number in range(5)]
    again = sim.join("first")
    sim.run(10)
    assert first.is_host and not any(peer.is_host for peer in [*others, again])
    assert again.host == first.user_id


def test_a_promotion_moves_the_host():
    sim = Simulator()
    mod, ada = sim.join("mod", power=50), sim.join("ada")
    cube = ada.spawn(CUBE)
    sim.run(8)
    sim.set_power(ada, 100)
    sim.run(5)
    assert assert_one_world([mod, ada]) is ada and cube in ada.cards


@pytest.mark.parametrize("ending", ["leave", "crash"])
def test_when_the_host_goes_another_takes_over_with_the_cards_in_its_view(ending):
    sim = Simulator()
    bot, mod, ada = sim.join("bot", listed=True), sim.join("mod", power=50), sim.join("ada")
    sim.run(8)
    before = bot.spawn(CUBE)
    sim.run(5)
    getattr(sim, ending)(bot)
    between = ada.spawn({"name": "sent between hosts"})
    sim.run(3 if ending == "leave" else 14)
    assert assert_one_world([mod, ada]) is mod
    assert set(ada.cards) == {before, between} and not ada.refusals


def test_a_silent_follower_leaves_the_roster_and_comes_back_as_one_avatar():
    sim = Simulator()
    bot, ada = sim.join("bot", listed=True), sim.join("ada", can_host=False)
    ada.walk_to((5, 0, 0))
    sim.run(8)
    sim.isolate(ada)
    sim.run(3.5)
    assert ada.user_id in bot.people
    sim.run(1)
    assert not bot.people and ada.host is None
    sim.reconnect(ada)
    sim.run(6)
    assert near(bot.people[ada.user_id], (5, 0, 0), 0.06)
    assert len(bot._core.host.roster) == 2


def test_a_host_whose_successor_stops_before_answering_its_call_soon_hosts_again():
    sim = Simulator()
    admin = sim.join("admin", power=100)
    sim.run_until(lambda: admin.is_host)
    bot = sim.join("bot", listed=True)
    sim.run_until(lambda: not admin.is_host)
    sim.crash(bot)
    sim.run(12)
    assert admin.is_host
