"""The built-in Portal and Camera, in simulated time."""

import pytest

from worldroom import BehaviorFailed, CardSaid, PortalEntered
from worldroom.testing import Simulator

GARDEN = "#garden:example.org"
CAMERA = {"prefab": "camera", "translation": [0, 1.5, -2]}


@pytest.fixture
def sim():
    return Simulator()


@pytest.fixture
def bot(sim):
    bot = sim.join("bot", listed=True)
    sim.run(7)
    return bot


@pytest.fixture
def ada(sim, bot):
    ada = sim.join("ada", can_host=False)
    sim.run(1)
    return ada


def heard(peer, kind):
    return [event for event in peer.events if isinstance(event, kind)]


def signs(peer):
    return [peer.spec(card)["text"] for card in peer.cards if peer.spec(card).get("type") == "text"]


def test_a_portal_offers_its_room_once_to_one_who_walks_through_and_to_nobody_else(sim, bot, ada):
    portal = bot.spawn({"prefab": "portal", "portal": f" {GARDEN}\n", "translation": [0, 0, -3]})
    sim.run(1)
    bot.spawn({"body": "dynamic", "scale": 0.3, "translation": [0.6, 1, -3]})
    assert signs(ada) == [GARDEN] * 2
    ada.walk_to((0, 0, -6))
    bot.edit(portal, label="Garden")
    sim.run(3)
    assert ada.position[2] == pytest.approx(-6, abs=0.2)
    assert heard(ada, PortalEntered) == [PortalEntered(portal, GARDEN)]
    assert heard(bot, PortalEntered) == heard(bot, BehaviorFailed) == []
    assert signs(ada) == ["Garden"] * 2


def test_a_portal_with_no_room_tells_its_owner_and_works_once_it_has_one(sim, ada):
    portal = ada.spawn({"prefab": "portal", "translation": [0, 0, -3]})
    for room in ("garden", ["#a:b"], "https://example.org", "#" + "a" * 2000):
        sim.run(0.3)
        ada.edit(portal, portal=room)
    sim.run(0.3)
    assert ["needs a room" in each.message for each in heard(ada, BehaviorFailed)] == [True] * 5
    rooms = ["!abc", "matrix:r/a:b", "https://matrix.to/#/%23a:b", "https://c.io/world/#a:b"]
    for room in rooms:
        ada.edit(portal, portal=room)
        ada.use(portal)
        sim.run(0.3)
    assert [each.room for each in heard(ada, PortalEntered)] == rooms


def test_a_camera_counts_down_for_all_to_see_and_names_only_who_began(sim, bot, ada):
    camera = bot.spawn(CAMERA | {"text": "Smile"})
    sim.run(1)
    ada.use(camera, text="photo")
    sim.run(0.5)
    shot = bot.spec(camera)["camera"]
    bot.use(camera, text="photo")
    texts = []
    for _ in range(5):
        texts.append(bot.spec(camera)["text"])
        assert bot.spec(camera)["camera"] == (shot if len(texts) < 5 else {})
        sim.run(1)
    assert texts == ["3", "2", "1", "Click!", "Smile"]
    assert shot["visit"] == ada._core.me.visit
    assert "already" in heard(bot, CardSaid)[0].text
    assert bot.cards[camera] == pytest.approx((0, 1.5, -2), abs=0.01)


def test_one_without_a_page_is_told_that_photos_need_a_browser(sim, bot, ada):
    camera = ada.spawn(CAMERA)
    ada.use(camera)
    sim.run(1)
    assert ["need a browser" in line.text for line in heard(ada, CardSaid)] == [True]
    assert heard(bot, CardSaid) == []
    assert ada.spec(camera)["camera"] == {}


def test_each_person_has_one_camera_which_leaves_with_them(sim, bot, ada):
    fixed, bots, first = ada.spawn(CAMERA | {"noSave": False}), bot.spawn(CAMERA), ada.spawn(CAMERA)
    sim.run(1)
    second, third = ada.spawn(CAMERA), ada.spawn(CAMERA)
    sim.run(1)
    assert {fixed, bots, first, second, third} & bot.cards.keys() == {fixed, bots, third}
    sim.leave(ada)
    sim.run(1)
    assert {fixed, bots, third} & bot.cards.keys() == {fixed, bots}


def test_a_new_host_keeps_only_the_cameras_of_those_who_follow_it(sim, bot, ada):
    heir = sim.join("heir", listed=True)
    sim.run(3)
    host, heir = (bot, heir) if bot.is_host else (heir, bot)
    hosts, adas = host.spawn(CAMERA), ada.spawn(CAMERA | {"translation": [2, 1.5, -2]})
    sim.run(2)
    sim.crash(host)
    sim.run(10)
    assert heir.is_host and {hosts, adas} <= ada.cards.keys()
    sim.run(30)
    assert {hosts, adas} & ada.cards.keys() == {adas}
