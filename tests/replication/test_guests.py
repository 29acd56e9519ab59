from dataclasses import replace

import pytest

from worldroom.replication import signals
from worldroom.replication.errors import ProtocolError
from worldroom.replication.messages import Address, Describe
from worldroom.replication.roles import Wishes
from worldroom.replication.room import GuestLink, Room, Rules
from worldroom.testing import Simulator
from worldroom.testing.simulated_peer import Disk

CUBE = {"shape": "box", "body": "dynamic", "translation": [1, 0.5, 0]}
BOT, MOD = "@bot:sim", "@mod:sim"
PLAIN, BUILDING = "a" * 8, "b" * 8
LINKS = {PLAIN: GuestLink(MOD, BOT, 1000), BUILDING: GuestLink(MOD, BOT, 1000, build=True)}


def guest_id(link, name):
    return f"guest:{link}:{name.encode().hex():0>16}:{name}"


def world(**rules):
    sim = Simulator(0)
    bot, mod = sim.join("bot", listed=True), sim.join("mod", power=50, can_host=False)
    sim._change_room(guest_links=LINKS, rules=replace(sim._room.rules, **rules))
    sim.run_until(lambda: bot.is_host and mod._core.follower.host)
    return sim, bot, mod


def come(sim, link, name, wishes=None):
    guest = sim._start(guest_id(link, name), wishes or Wishes(can_host=False), Disk(), None)
    sim.run(1.5)
    return guest


def inside(host):
    return {each.rpartition(":")[2] for each in host._core.host.roster.values()} - {"sim"}


def test_a_guest_plays_but_builds_nothing_whatever_power_0_may_do():
    sim, bot, mod = world(edit_all=0, define=0)
    cube = mod.spawn(CUBE)
    ann = come(sim, PLAIN, "Ann")
    ann.grab(cube)
    sim.run(0.5)
    assert not ann.refusals
    assert bot._core.follower.replica.cards[cube].state.holder == ann.user_id
    ann.spawn(CUBE), ann.edit(cube, name="mine"), ann.delete(cube)
    ann.define_prefab("Crate", CUBE)
    ann._send(Describe(0, "behavior", "Secret"))
    sim.run(0.5)
    assert ["does not let you build" in each for each in ann.refusals] == [True] * 5
    assert list(bot.cards) == [cube]


def test_the_guests_of_a_building_link_share_one_quota_and_own_only_their_own():
    sim, bot, mod = world(spawn=50, cards_per_member=2)
    bea, cy = come(sim, BUILDING, "Bea"), come(sim, BUILDING, "Cy")
    hers, his = bea.spawn(CUBE), cy.spawn(CUBE)
    sim.run(0.5)
    bea.edit(hers, name="mine"), bea.delete(his), bea.spawn(CUBE), mod.spawn(CUBE)
    sim.run(0.5)
    of_another, over_quota = bea.refusals
    assert "Cy (guest) takes power 50" in of_another and "guests of each link 2" in over_quota
    assert len(bot.cards) == 3

    sim._change_room(rules=replace(sim._room.rules, spawn=51))  # more than the link's maker has
    sim.run(0.5)
    cy.delete(his)
    sim.run(0.5)
    assert "does not let you build" in cy.refusals[0]


@pytest.mark.parametrize(
    "change",
    [
        {"guest_links": {BUILDING: LINKS[BUILDING]}},
        {"guest_links": LINKS | {PLAIN: GuestLink(MOD, BOT, expires_s=15)}},
        {"guest_links": LINKS | {PLAIN: GuestLink("@gone:sim", BOT, 1000)}},
        {"banned_guests": frozenset({guest_id(PLAIN, "Ann").split(":")[2]})},
    ],
    ids=["revoked", "expired", "maker-gone", "banned"],
)
def test_the_host_puts_out_a_guest_who_would_stay(change):
    sim, bot, _ = world()
    come(sim, PLAIN, "Ann"), come(sim, BUILDING, "Bea")
    assert inside(bot) == {"Ann", "Bea"} and sim.now < 15
    sim._change_room(**change)
    sim.run(16 - sim.now)
    assert inside(bot) == {"Bea"}


def test_a_guest_is_never_unseen_or_a_standby_and_follows_a_failover():
    sim, bot, _ = world()
    ann = come(sim, PLAIN, "Ann", Wishes(avatar=False, can_host=True))
    assert inside(bot) == {"Ann"} and not bot._core.follower.standbys
    second = sim.join("second", power=50)
    sim.run_until(lambda: ann._core.follower.standbys)
    sim.run(1)
    sim.crash(bot)
    sim.run_until(lambda: second.is_host and inside(second) == {"Ann"}, 10)


def test_only_the_links_own_bot_vouches_and_only_while_it_is_trusted():
    members = {BOT: 50, MOD: 50, "@eve:sim": 0}
    eves = {"e" * 8: GuestLink("@eve:sim", BOT, 1000), "f" * 8: GuestLink(MOD, "@eve:sim", 1000)}
    room = Room("!r", "", members, rules=Rules(), guest_links=LINKS | eves)
    ann = guest_id(PLAIN, "Ann")
    bot, mod, eve = (Address(each, "D", "0" * 16) for each in members)
    assert room.caller(bot, ann) == Address(ann, "D", "0" * 16)
    assert room.route(Address(ann, "D", "0" * 16)) == bot
    assert (room.power(ann), room.trusts(ann), room.name(ann)) == (0, False, "Ann (guest)")
    for account, claimed in (
        (mod, ann),
        (eve, ann),
        (bot, MOD),
        (bot, guest_id("e" * 8, "Ann")),
        (eve, guest_id("f" * 8, "Ann")),
        (bot, guest_id(PLAIN, "A\nn")),
    ):
        assert room.caller(account, claimed) is None
    assert replace(room, members=members | {BOT: 49}).caller(bot, ann) is None


def test_a_guests_signal_is_malformed_to_a_peer_that_overlooks_the_voucher():
    ann = Address(guest_id(PLAIN, "Ann"), "D", "0" * 16)
    content = signals.push_signal("!r", ann, None, signals.Probe())
    envelope, _ = signals.pull_signal(signals.Probe.event_type, content)
    assert (envelope.guest, envelope.visit) == (ann.user_id, ann.visit)
    del content[signals.GUEST_KEY]
    with pytest.raises(ProtocolError, match="sender_session_id"):
        signals.pull_signal(signals.Probe.event_type, content)
