import json
from collections import Counter

import pytest

from models import flat_scene
from waiting import near
from worldroom import CardAdded, CardRemoved, SceneChanged
from worldroom.replication import poses, views
from worldroom.testing import Simulator

CUBE = {"shape": "box", "body": "dynamic", "translation": [0, 3, 0]}


def world(*names, **network):
    sim = Simulator(**network)
    peers = [sim.join("bot", listed=True), *(sim.join(name, can_host=False) for name in names)]
    while not all(peer.host for peer in peers):
        sim.run(1)
        assert sim.now < 120
    return sim, *peers


def frames(peer):
    return [poses.pull_frame(data) for channel, data in peer._received if channel == "poses"]


def test_someone_leaves_the_view_at_70_m_and_comes_back_at_60():
    sim, _, ada, bob = world("ada", "bob")
    for distance, seen in [(68, True), (72, False), (62, False), (58, True)]:
        bob.walk_to((distance, 0, 0))
        sim.run(25)
        assert near(ada.people[bob.user_id], bob.position, 0.002) == seen
        assert (ada.people[bob.user_id] is None) != seen


def test_a_part_that_joins_a_group_at_the_edge_of_the_view_shares_its_fate():
    sim, _, ada, bob = world("ada", "bob")
    known, unknown = (bob.spawn({"translation": [x, 0, 0]}) for x in (-55, 75))
    loose = bob.spawn({})
    sim.run(1)
    ada.walk_to((10, 0, 0))
    sim.run(6)
    assert set(ada.cards) == {known, loose}
    part = bob.spawn({"parent": known})
    bob.edit(loose, parent=unknown)
    sim.run(1)
    assert set(ada.cards) == {known, part}


def test_global_and_held_cards_are_seen_from_anywhere():
    sim, _, ada, bob = world("ada", "bob")
    beacon = bob.spawn({"global": True, "translation": [400, 0, 0]})
    far, held = bob.spawn({"translation": [400, 0, 0]}), bob.spawn(CUBE)
    bob.grab(held)
    bob.walk_to((90, 0, 0))
    sim.run(32)
    assert set(ada.cards) == {beacon, held} and far not in bob.cards
    assert near(ada.cards[held], bob.position, 5)
    bob.release(held)
    sim.run(1)
    assert set(ada.cards) == {beacon}
    about_held = [event for event in ada.events if event in (CardAdded(held), CardRemoved(held))]
    assert about_held == [CardAdded(held), CardRemoved(held)]


def test_a_still_world_sends_nothing_but_heartbeats():
    sim, bot, ada, bob = world("ada", "bob")
    ada.spawn(CUBE)
    bob.walk_to((3, 0, 0))
    sim.run(8)
    assert frames(ada)
    for peer in (bot, ada):
        peer._received.clear()
    sim.run(5)
    assert {json.loads(data)["type"] for peer in (bot, ada) for _, data in peer._received} == {
        "beat"
    }
    assert 15 <= len(ada._received) <= 21


@pytest.mark.parametrize("seed", range(5))
def test_everything_comes_to_rest_in_the_same_place_for_all_despite_heavy_loss(seed):
    sim, bot, ada, bob = world("ada", "bob", seed=seed, loss=0.3, delay_s=(0.01, 0.2))
    cube = ada.spawn(CUBE, velocity=(3, 2, 1))
    bob.walk_to((5, 0, -4))
    sim.run(20)
    assert bot.cards[cube] == ada.cards[cube] == bob.cards[cube]
    assert bot.cards[cube][0] > 2 and bot.cards[cube][1] == pytest.approx(0.5, abs=0.01)
    assert near(ada.people[bob.user_id], bob.position, 0.002)


def test_when_more_moves_than_fits_there_is_still_one_frame_per_send_and_nothing_starves():
    sim, _, *builders = world("ada", "bob", "cy", "di")
    ada = builders[0]
    for number in range(300):
        place = [number % 20 * 0.3, 100, number // 20 * 0.3]
        builders[number % 4].spawn(CUBE | {"scale": 0.1, "global": True, "translation": place})
    sim.run(1)
    ada._received.clear()
    sim.run(1)
    assert len(frames(ada)) == pytest.approx(20, abs=1)
    assert all(len(frame.records) == poses.MAX_RECORDS for frame in frames(ada))
    sent = Counter(entity for frame in frames(ada) for entity, _ in frame.records)
    assert len(sent) == 300


def test_a_newcomers_first_view_is_paced_nearest_first_and_given_whole():
    sim, _, ada = world("ada")
    for number in range(90):
        ada.spawn({"translation": [45 - number / 2, 0, 0], "note": "x" * 2000})
    sim.run(2)
    bob = sim.join("bob", can_host=False)
    while bob.host is None:
        assert not bob.cards
        sim.run(0.02)
    assert len(bob.cards) == 90
    batches = [data for channel, data in bob._received if b'"create"' in data]
    assert len(batches) > 3 and max(map(len, batches)) < views.FIRST_VIEW_BATCH_BYTES + 4000
    order = [entry["pose"][0] for data in batches for entry in json.loads(data)["create"]]
    assert order == sorted(order)


def test_a_late_pose_never_moves_a_card_that_took_an_old_ones_number():
    sim, _, ada = world("ada", seed=3, delay_s=(0.01, 0.6))
    for _ in range(15):
        falling = ada.spawn(CUBE | {"translation": [0, 30, 0]})
        sim.run(1)
        ada.delete(falling)
        fixed = ada.spawn({"translation": [1, 2, 3]})
        for _ in range(40):
            sim.run(0.05)
            assert ada.cards.get(fixed, (1, 2, 3)) == (1, 2, 3)
        assert fixed in ada.cards and falling not in ada.cards


def test_a_new_scene_puts_everyone_at_its_spawn_point_and_nobody_falls_through_meanwhile():
    sim, bot, ada = world("ada")
    sim.set_scene(flat_scene(size=10, height=20, spawn=(1, 20, 2)))
    sim.run(3)
    for peer in (bot, ada):
        assert peer.position == pytest.approx((1, 20, 2), abs=0.02)
        assert SceneChanged("mxc://sim/1") in peer.events


def test_someone_who_falls_off_the_edge_is_put_back():
    sim, _, ada = world("ada")
    sim.set_scene(flat_scene(size=4))
    sim.run(2)
    ada._core.follower.avatar.walker.place((3, 0, 0), 0)
    sim.run(2)
    assert ada.position[1] < -5
    sim.run(4)
    assert ada.position == pytest.approx((0, 0, 0), abs=0.02)


def test_a_static_card_blocks_the_way_until_it_is_deleted():
    sim, _, ada = world("ada")
    wall = ada.spawn({"body": "static", "translation": [3, 1, 0], "scale": [1, 2, 9]})
    sim.run(1)
    ada.walk_to((6, 0, 0))
    sim.run(2)
    assert abs(ada.position[2]) > 4
    sim.run(3)
    assert ada.position == pytest.approx((6, 0, 0), abs=0.06)
    ada.delete(wall)
    sim.run(1)
    ada.walk_to((0, 0, 0))
    sim.run(2.1)
    assert ada.position == pytest.approx((0, 0, 0), abs=0.06)
