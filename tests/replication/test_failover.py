"""Named scenarios on the simulator. Its seconds are made up, so it may assert on them."""

import pytest

from waiting import near
from worldroom import CardRemoved, Departed
from worldroom.replication import messages
from worldroom.replication.signals import Probe
from worldroom.testing import Simulator

CUBE = {"body": "dynamic", "translation": [0, 3, 0]}
FAR = {"translation": [500, 0, 0]}


def world(seed=0, **network):
    """A host, its two standbys in order, and a guest who cannot host."""
    sim = Simulator(seed, **network)
    bot = sim.join("bot", listed=True)
    sim.run(3)
    first, second = sim.join("first", power=100), sim.join("second", power=50)
    guest = sim.join("guest", can_host=False)
    sim.run(6)
    assert bot.is_host and guest._core.follower.standbys == (first._core.me, second._core.me)
    return sim, bot, first, second, guest


def saved(peer, card_id):
    version = peer._core.store.ledger.get(card_id)
    return version and version.spec


def history(peer, card_id):
    return [each.spec for each in peer._disk.versions.values() if each.card == card_id]


def seconds_until(sim, condition):
    start = sim.now
    while not condition():
        sim.run(0.05)
        assert sim.now - start < 60
    return sim.now - start


@pytest.mark.parametrize(("ending", "within_s"), [("crash", 4.5), ("leave", 0.3)])
def test_the_standby_takes_over_with_no_homeserver_and_nothing_blinks(ending, within_s):
    sim, bot, first, second, guest = world()
    cube, far = guest.spawn(CUBE), guest.spawn(FAR)
    guest.walk_to((4, 0, 4))
    sim.run(5)
    sim._network.homeserver_is_up = False
    getattr(sim, ending)(bot)
    assert seconds_until(sim, lambda: guest.host == second.host == first.user_id) < within_s
    assert saved(first, far) == FAR and CardRemoved(cube) not in guest.events
    sim.run(1)
    assert near(second.people[guest.user_id], (4, 0, 4), 0.06) and bot.user_id not in guest.people


def test_the_second_standby_takes_over_when_the_first_dies_too():
    sim, bot, first, second, guest = world()
    far = guest.spawn(FAR)
    sim.run(1)
    sim.crash(bot), sim.crash(first)
    assert seconds_until(sim, lambda: second.is_host) < 6
    sim.run(5)
    assert guest.host == second.user_id and saved(second, far) == FAR


@pytest.mark.parametrize("seed", range(20))
def test_commands_in_flight_when_the_host_dies_are_applied_exactly_once(seed):
    sim, bot, first, _, guest = world(seed)
    card = guest.spawn({})
    sim.run(1)
    ids = []
    for number in range(30):
        ids.append(guest._send(messages.Edit(0, card, {"n": number})))
        sim.run(0.025)
        if number == 10 + seed % 7:
            sim.crash(bot)
    guest.delete(card)
    sim.run(8)
    assert [spec.get("n") if spec is not None else "gone" for spec in history(first, card)] == [
        None,
        *range(30),
        "gone",
    ]
    assert all(guest._answers[each].error is None for each in ids) and not guest.refusals


def test_an_edit_waits_for_the_standbys_and_one_that_stalls_is_dropped_after_a_second():
    sim, _, first, second, guest = world()
    command = guest._send(messages.Spawn(0, "a", {}))
    seconds_until(sim, lambda: command in guest._answers)
    assert history(first, "a") == history(second, "a") == [{}]
    first._disk.full = True
    command = guest._send(messages.Spawn(0, "b", {}))
    assert 1 < seconds_until(sim, lambda: command in guest._answers) < 1.3
    assert guest._core.follower.standbys == (second._core.me,)
    first._disk.full = False
    sim.run(5)
    assert first._core.me in guest._core.follower.standbys and history(first, "b") == [{}]


def test_a_standby_that_alone_loses_the_host_does_not_depose_it():
    sim, bot, first, _, guest = world()
    sim._network.close(
        bot, next(i for i, v in bot._core.host._viewers.items() if v.user_id == first.user_id)
    )
    for _ in range(200):
        sim.run(0.05)
        assert not first.is_host and guest.host == bot.user_id
    assert first.host == bot.user_id


def test_a_lie_that_the_host_lives_delays_the_standby_by_a_second_at_most(monkeypatch):
    sim, bot, first, _, guest = world()
    spare, step = guest._core.spare, guest._core.spare.step
    monkeypatch.setattr(spare, "step", lambda _, now: step(now, now))
    monkeypatch.setattr(spare, "take", lambda _: None)
    sim.crash(bot)
    assert 4.7 < seconds_until(sim, lambda: first.is_host) < 5.1


def test_a_full_disk_refuses_edits_and_takes_back_the_one_that_found_it():
    sim, bot, first, _, guest = world()
    card = guest.spawn({"n": 1})
    sim.run(1)
    bot._disk.full = True
    guest.edit(card, n=2), guest.spawn({})
    sim.run(1)
    guest.delete(card)
    sim.run(1)
    assert len(guest.refusals) == 3 and all("disk" in reason for reason in guest.refusals)
    assert list(guest.cards) == [card] and guest.spec(card) == saved(first, card) == {"n": 1}
    bot._disk.full = False
    sim.run(2)
    guest.edit(card, n=3)
    sim.run(1)
    assert guest.spec(card) == {"n": 3}


def test_a_bot_with_a_low_term_deposes_a_laptop_with_a_high_one_edits_and_restarts():
    sim = Simulator()
    bot = sim.join("bot", listed=True)
    card = bot.spawn({"n": 0})
    sim.run(4)
    sim.leave(bot)
    laptop = sim.join("laptop", power=100)
    for number in range(1, 6):
        laptop.edit(card, n=number)
        sim.run(8)
        laptop = sim.restart(laptop)
    sim.run(8)
    sim.isolate(laptop)
    bot = sim.restart(bot)
    sim.run(8)
    assert bot.is_host and laptop.is_host and bot._core.store.term < laptop._core.store.term
    sim.reconnect(laptop)
    sim.run(8)
    assert laptop.host == bot.user_id and bot.spec(card) == {"n": 5}
    bot.edit(card, n="the bot's")
    sim.run(1)
    sim.crash(laptop)
    bot, laptop = sim.restart(bot), sim.restart(laptop)
    sim.run(12)
    assert bot.spec(card) == laptop.spec(card) == {"n": "the bot's"}


def test_bodies_that_settle_under_a_stale_host_do_not_undo_a_persons_edit():
    sim = Simulator()
    laptop = sim.join("laptop", power=100)
    sim.run(3)
    cube = laptop.spawn(CUBE | {"translation": [0, 30, 0]})
    sim.run(0.5)
    sim._write_checkpoint(laptop)  # with the cube still in the air
    laptop.edit(cube, name="edited", translation=[5, 0.5, 0])
    sim.run(1)
    sim.crash(laptop)
    bot = sim.join("bot", listed=True)
    sim.run(15)
    assert "name" not in bot.spec(cube) and bot.spec(cube)["translation"][1] < 1
    laptop = sim.restart(laptop)
    sim.run(8)
    assert laptop.host == bot.user_id and bot.spec(cube)["name"] == "edited"
    assert near(bot.cards[cube], (5, 0.5, 0), 0.05)


def test_one_account_hosting_from_two_devices_merges_and_keeps_the_loser_in_the_history():
    sim = Simulator()
    desk = sim.join("bot", listed=True)
    card, doomed = desk.spawn({"n": 0}), desk.spawn({})
    sim.run(3)
    lap = sim.join("bot")
    sim.run(3)
    sim.isolate(lap)
    sim.run(6)
    assert desk.is_host and lap.is_host
    desk.edit(card, n="desk"), lap.edit(card, n="lap"), desk.delete(doomed)
    made = {desk.spawn({}), lap.spawn({})}
    sim.run(2)
    sim.reconnect(lap)
    sim.run(10)
    assert desk.is_host != lap.is_host and set(desk.cards) == set(lap.cards) == {card, *made}
    assert desk.spec(card) == lap.spec(card)
    for peer in (desk, lap):
        assert {spec["n"] for spec in history(peer, card)} == {0, "desk", "lap"}


def test_a_host_that_restarts_at_once_with_an_empty_disk_gets_the_world_from_its_standby():
    sim, bot, _, _, guest = world()
    far = guest.spawn(FAR)
    sim.run(1)
    sim.crash(bot)
    bot = sim.join("bot")
    sim.run(15)
    assert guest.host == bot.user_id and saved(bot, far) == FAR


@pytest.mark.parametrize("seed", range(5))
def test_edits_during_the_handover_of_a_large_world_are_not_refused(seed):
    sim = Simulator(seed)
    admin, guest = sim.join("admin", power=100), sim.join("guest", can_host=False)
    sim.run(4)
    cards = [guest.spawn(FAR | {"data": "x" * 10_000}) for _ in range(60)]
    sim.run(4)
    bot = sim.join("bot", listed=True)
    for number in range(120):
        guest.edit(cards[number % 60], n=number)
        sim.run(0.05)
    sim.run(1)
    assert admin.host == bot.user_id and not guest.refusals
    assert [saved(bot, card)["n"] for card in cards] == list(range(60, 120))


def test_a_demoted_host_acknowledges_nothing_more_and_its_standby_goes_on():
    sim, bot, first, _, guest = world()
    card = guest.spawn(FAR)
    sim.run(1)
    sim.set_power(bot, 0)
    seconds_until(sim, lambda: not bot._core.room.trusts(bot.user_id))
    assert not bot.is_host
    guest.edit(card, n=1)
    sim.run(3)
    assert guest.host == first.user_id and saved(first, card)["n"] == 1


def test_a_caretaker_shows_saved_cards_locked_and_nothing_of_its_own_lasts():
    sim = Simulator()
    bot, ada = sim.join("bot", listed=True), sim.join("ada")
    sim.run(4)
    kept = ada.spawn(CUBE)
    sim.run(5)
    sim.leave(bot)
    sim.run(5)
    assert ada.is_host
    passing = ada.spawn({})
    ada.edit(passing, n=1), ada.edit(kept, n=1), ada.delete(kept), ada.grab(kept)
    sim.run(1)
    ada.release(kept, velocity=(5, 0, 0))
    sim.run(5)
    assert len(ada.refusals) == 2 and "caretaker" in ada.refusals[0] and ada.cards[kept][0] > 1
    bot = sim.restart(bot)
    sim.run(8)
    assert ada.host == bot.user_id and list(ada.cards) == [kept] and abs(ada.cards[kept][0]) < 0.1
    assert not any(history(peer, passing) for peer in (ada, bot))


def test_a_card_that_is_not_saved_survives_a_handover_and_not_a_restart():
    sim, bot, first, second, guest = world()
    fleeting, once_saved = guest.spawn({"noSave": True}), guest.spawn({})
    guest.edit(once_saved, noSave=True)
    sim.run(1)
    sim.leave(bot)
    sim.run(1)
    assert set(guest.cards) == {fleeting, once_saved} and not history(first, fleeting)
    sim.crash(second)
    first = sim.restart(first)
    sim.run(15)
    assert guest.host == first.user_id and not guest.cards


def lie(sim, liar, victims, seconds):
    """Says "I host" and answers no call."""
    sim.isolate(liar)
    for _ in range(seconds * 2):
        for victim in victims:
            victim._core.receive_signal(liar._core.me, 1, Probe(True, 2**40), sim.now)
        sim.run(0.5)


def test_a_member_who_lies_about_hosting_draws_nobody_from_a_trusted_host():
    sim, bot, first, second, guest = world()
    liar, term = sim.join("liar", can_host=False), bot._core.store.term
    newcomer = sim.join("newcomer", can_host=False)
    lie(sim, liar, [bot, first, second, guest, newcomer], 5)
    assert {peer.host for peer in (first, second, guest, newcomer)} == {bot.user_id}
    assert bot._core.store.term == term


def test_a_member_who_lies_about_hosting_keeps_nobody_out_of_an_empty_world():
    sim = Simulator()
    liar = sim.join("liar", power=10, can_host=False)
    ada, bob = sim.join("ada"), sim.join("bob", can_host=False)
    lie(sim, liar, [ada, bob], 25)
    assert ada.host == bob.host == ada.user_id


def test_a_caretaker_that_sends_people_nowhere_is_not_asked_again():
    sim = Simulator()
    sim.crash(absent := sim.join("admin", power=100))
    liar, ada = sim.join("liar", power=10), sim.join("ada")
    seconds_until(sim, lambda: ada.host == liar.user_id)
    [viewer] = [each for each in liar._core.host._viewers.values() if each.user_id == ada.user_id]
    liar._core.end(viewer.link, messages.Bye("moved", successor=absent._core.me), sim.now)
    sim.run(1)
    assert seconds_until(sim, lambda: ada.is_host) < 15


def test_someone_who_may_not_claim_does_not_split_the_world():
    sim = Simulator()
    sim._change_room(claim_power=50)
    ada = sim.join("ada")
    sim.run(20)
    assert not ada.is_host and "takes power 50" in ada._core.obstacle


def test_an_ordinary_member_is_no_standby_and_its_versions_are_ignored():
    sim, bot, _, _, guest = world()
    card = guest.spawn({"n": 1})
    ada = sim.join("ada")
    sim.run(4)
    held = bot._core.store.ledger.get(card)
    forged = type(held)(card, "0" * 5 + "f" * 31, held.owner, {"n": "forged"})
    ada._core.links.send(ada._core.follower.link, messages.Versions([forged]), sim.now)
    sim.run(1)
    assert guest.spec(card) == {"n": 1} and ada._core.me not in guest._core.follower.standbys


def test_a_killed_follower_leaves_every_roster_and_a_late_pose_does_not_bring_it_back():
    sim, bot, first, second, guest = world(delay_s=(0.01, 0.4))
    guest.walk_to((50, 0, 0))
    sim.run(1)
    sim.crash(guest)
    others = (bot, first, second)
    assert seconds_until(sim, lambda: not any(guest.user_id in p.people for p in others)) < 5
    for channel, data in list(first._received):
        if channel == "poses":
            first._core.receive(first._core.follower.link.id, channel, data, sim.now)
    sim.run(3)
    assert guest._core.me.visit not in first._core.follower.replica.people
    assert first.events.count(Departed(guest._core.me.visit, guest.user_id)) == 1


@pytest.mark.parametrize("has_avatar", [True, False])
def test_of_two_listed_bots_the_one_whose_turn_it_is_waits_for_an_empty_world(has_avatar):
    sim = Simulator()
    bots = [sim.join(name, listed=True, avatar=False) for name in "ab"]
    bots.sort(key=lambda bot: sim._room.lot(bot.user_id))
    sim.crash(bots[1])
    visitor = sim.join("visitor", can_host=False, avatar=has_avatar)
    sim.run(15)
    returning = sim.restart(bots[1])
    sim.run(8)
    assert bots[0].is_host and returning.host == bots[0].user_id
    sim.leave(visitor)
    sim.run(1)
    assert returning.is_host


def test_one_members_large_edits_starve_neither_answers_nor_newcomers():
    sim, _, _, _, guest = world()
    hog = sim.join("hog", can_host=False)
    cards = [hog.spawn({"data": "x" * 17_000}) for _ in range(30)]
    sim.run(5)
    newcomer, command = sim.join("newcomer", can_host=False), None
    for number in range(160):
        hog.edit(cards[number % 30], n=number)
        command = (
            guest._send(messages.Spawn(0, "mine", FAR | {"global": True}))
            if number == 150
            else command
        )
        sim.run(0.025)
    assert command in guest._answers and "mine" in guest.cards and newcomer.host


@pytest.mark.parametrize("seed", range(6))
def test_commands_during_a_merge_of_rivals_are_applied_once_and_to_the_merged_cards(seed):
    sim, bot, _first, second, guest = world(seed)
    sim.leave(second)
    card = guest.spawn({})
    sim.run(1)
    sim.isolate(bot)
    sim.run(6)
    for _ in range(40):
        guest.spawn(FAR | {"data": "x" * 20_000})
    guest.edit(card, apart=True)
    sim.run(3)
    sim.reconnect(bot)
    for number in range(200):
        guest.edit(card, n=number)
        sim.run(0.04)
    sim.run(3)
    assert guest.host == bot.user_id and guest.spec(card) == {"apart": True, "n": 199}
    assert sorted(spec["n"] for spec in history(bot, card) if "n" in spec) == list(range(200))


def test_a_member_cannot_keep_another_out_by_using_their_visit_id():
    sim, bot, first, _, guest = world()
    liar = sim.join("liar", can_host=False)
    sim.isolate(guest)
    sim.run(5)
    squatter = messages.Address(liar.user_id, "SIM", guest._core.me.visit)
    link = bot._core.admit(squatter, 1, sim.now)
    bot._core.receive(link, "control", messages.push_message(messages.Hello(1)), sim.now)
    sim.reconnect(guest)
    for _ in range(20):
        bot._core.receive(link, "control", messages.push_message(messages.Beat()), sim.now)
        sim.run(0.5)
    assert (
        guest.host == bot.user_id
        and first._core.follower.replica.roster[squatter.visit] == guest.user_id
    )


def test_an_undo_that_reached_the_standby_in_part_is_finished_by_it():
    sim, bot, first, second, guest = world()
    for _ in range(90):
        guest.spawn({"data": "x" * 2000})
    sim.run(2)
    for card in list(guest.cards):
        guest.delete(card)
    sim.run(0.01)
    since = int(sim.now * 1000)
    sim.run(2)
    command = second._send(messages.Undo(0, guest.user_id, since - 100))
    while not any(each.spec for each in first._core.store.ledger.current()):
        sim.run(0.005)
    sim.crash(bot)
    sim.run(8)
    assert 0 < second._answers[command].count < 90 and len(guest.cards) == 90


def test_a_card_made_lasting_just_before_a_handover_stays_so():
    sim, bot, first, _, guest = world()
    card = guest.spawn({"noSave": True})
    sim.run(1)
    bot.edit(card, noSave=False)
    sim._flush(bot)
    sim.leave(bot)
    sim.run(1)
    assert guest.spec(card) == saved(first, card) == {"noSave": False}


def test_commands_taken_back_whose_refusal_was_lost_are_applied_by_the_next_host():
    sim, bot, first, _, guest = world()
    card = guest.spawn({"n": 1})
    sim.run(1)
    bot._disk.full = True
    bot._disk_until = sim.now + 0.3  # both are under way when the write fails
    sim._network.cuts.add((bot, guest))
    guest.edit(card, n=2)
    made = guest.spawn({})
    sim.run(1)
    assert saved(first, card) == {"n": 1} and history(first, made) == [{}, None]
    sim.crash(bot)
    sim.run(8)
    assert guest.spec(card) == {"n": 2} and made in guest.cards and not guest.refusals
