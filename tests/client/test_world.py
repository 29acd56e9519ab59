"""The Python API, on real Synapse and real aiortc."""

import asyncio
import logging
import math

import pytest

import worldroom
from models import boxes_scene, flat_scene
from waiting import near, next_event, until
from worldroom.matrix import rooms
from worldroom.matrix.state import WORLD, WORLD_MEMBER
from worldroom.testing import Homeserver
from worldroom.worlds.builtin import default_avatar

CUBE = {"shape": "box", "body": "dynamic", "translation": [0, 3, 0]}


@pytest.fixture
async def pair(hosted, user, enter):
    clients = await asyncio.gather(user("ada"), user("bob"))
    return [await enter(client, hosted[0]) for client in clients]


def seen(viewer, other):
    person = viewer.people.get(other.me.visit)
    return person and person.position


async def settled(world, card_id):
    await until(lambda: "rotation" in world.cards[card_id].spec)
    return world.cards[card_id].position


async def test_peers_agree_on_the_host_and_see_each_other_walk_and_jump(hosted, pair):
    ada, bob = pair
    assert ada.host == bob.host == hosted[2].host and ada.host.startswith("@bot")
    await asyncio.gather(ada.me.walk_to((3, 0, 4)), bob.me.walk_to([-2, 0, 1]))
    assert near(ada.me.position, (3, 0, 4), 0.06)
    await until(lambda: near(seen(bob, ada), ada.me.position, 0.002))
    await until(lambda: near(seen(ada, bob), bob.me.position, 0.002))
    assert sorted(person.name for person in ada.people.values()) == ["ada", "bob"]
    ada.me.jump()
    await until(lambda: seen(bob, ada)[1] > 0.3)


async def test_a_thrown_cube_rests_within_a_centimetre_for_all(hosted, pair):
    ada, bob = pair
    card = await ada.spawn(CUBE, velocity=(4, 1, -2))
    await until(lambda: card.id in bob.cards and card.id in hosted[2].cards)
    places = [await settled(world, card.id) for world in (hosted[2], ada, bob)]
    assert places[0][0] > 2 and places[0][1] == pytest.approx(0.5, abs=0.01)
    assert all(near(place, places[0], 0.01) for place in places)


async def test_of_two_simultaneous_grabs_exactly_one_wins(pair):
    card = await pair[0].spawn(CUBE)
    for order in (pair, pair[::-1]):
        results = await asyncio.gather(*(w.grab(card.id) for w in order), return_exceptions=True)
        [winner] = [world for world, result in zip(order, results, strict=True) if result is None]
        [refusal] = filter(None, results)
        holder = winner.people[winner.me.visit].user_id
        assert isinstance(refusal, worldroom.Refused) and holder in refusal.reason
        await until(lambda holder=holder: all(w.cards[card.id].holder == holder for w in pair))
        await winner.release(card.id)
        assert winner.cards[card.id].holder is None


async def test_a_cube_stays_and_is_dropped_when_its_creator_leaves(hosted, user, enter):
    bob = await enter(await user("bob"), hosted[0])
    events = bob.events()
    async with (await user("ada")).join(hosted[0]) as ada:
        card = await ada.spawn(CUBE)
        await ada.grab(card.id)
    assert (await next_event(events, worldroom.Arrived)).visit == ada.me.visit
    assert (await next_event(events, worldroom.Departed)).visit == ada.me.visit
    assert (await settled(bob, card.id))[1] == pytest.approx(0.5, abs=0.01)
    assert bob.cards[card.id].holder is None
    with pytest.raises(worldroom.WorldroomError, match="left this world"):
        await ada.spawn(CUBE)


async def test_someone_who_walks_out_of_view_is_deleted_from_it_and_comes_back(pair):
    ada, bob = pair
    await asyncio.gather(ada.me.walk_to((36, 0, 0)), bob.me.walk_to((-36, 0, 0)))
    await until(lambda: seen(ada, bob) is None and seen(bob, ada) is None)
    assert bob.me.visit in ada.people
    await asyncio.gather(ada.me.walk_to((29, 0, 0)), bob.me.walk_to((-29, 0, 0)))
    await until(lambda: near(seen(ada, bob), (-29, 0, 0), 0.06))


async def test_a_new_scene_reaches_those_inside(hosted, pair, tmp_path):
    room_id, owner, _ = hosted
    ada, bob = pair
    (tmp_path / "Höher Platz.GLB").write_bytes(flat_scene(height=7, spawn=(5, 7, 5)))
    events = ada.events()
    url = await owner.set_scene(room_id, tmp_path / "Höher Platz.GLB")
    assert (await next_event(events, worldroom.SceneChanged)).url == url
    await ada.me.walk_to((7, 7, 5))
    await until(lambda: near(seen(bob, ada), (7, 7, 5), 0.06))


async def test_the_host_keeps_its_scene_when_the_new_one_is_broken(hosted, user, enter, caplog):
    room_id, owner, bot = hosted
    for url in ("http://127.0.0.1:9/scene.glb", await owner._account.assets.upload("x", b"junk")):
        await rooms.write_event(owner._session, room_id, WORLD, "", {"scene_url": url})
        await until(lambda url=url: f"({url}) did not load" in caplog.text)
    ada = await enter(await user("ada"), room_id)
    await ada.me.walk_to((1, 0, 0))
    assert ada.host == bot.host and near(ada.me.position, (1, 0, 0), 0.06)


async def test_a_world_with_a_broken_scene_and_no_host_says_so(user):
    ada = await user("ada")
    room_id = await ada.create_world("Broken")
    await rooms.write_event(ada._session, room_id, WORLD, "", {"scene_url": "mxc://localhost/gone"})
    with pytest.raises(worldroom.WorldroomError, match=r"does not have it.*set-scene"):
        async with ada.join(room_id):
            pass


async def test_a_spec_comes_back_as_stored_and_rights_are_checked(hosted, pair, enter):
    ada, bob = pair
    spec = {"name": "<b>é😀</b>", "color": None, "mine": {"n": 2**53 + 1, "list": [1.5, None]}}
    card = await ada.spawn(spec)
    assert card.spec == spec and card.position == (0, 0, 0)
    await ada.edit(card.id, name="crate", scale=[2, 2, 2], card_id="just data")
    edited = spec | {"name": "crate", "scale": [2, 2, 2], "card_id": "just data"}
    assert ada.cards[card.id].spec == edited
    with pytest.raises(worldroom.Refused, match="power 50"):
        await bob.delete(card.id)
    with pytest.raises(worldroom.Refused, match="finite"):
        await ada.edit(card.id, translation=[math.nan, 0, 0])
    await (await enter(hosted[1], hosted[0])).delete(card.id)
    await until(lambda: not ada.cards)
    with pytest.raises(worldroom.Refused, match="no card"):
        await ada.grab(card.id)


async def test_a_blocked_walk_raises_and_a_cancelled_one_stops(user, enter, tmp_path):
    boxes = [((-50, -1, -50), (50, 0, 50)), ((1, 0, -50), (2, 3, 50))]
    (tmp_path / "wall.glb").write_bytes(boxes_scene(boxes))
    ada = await user("ada")
    world = await enter(ada, await ada.create_world("Wall", scene=tmp_path / "wall.glb"))
    with pytest.raises(worldroom.WorldroomError, match="in the way"):
        await world.me.walk_to((5, 0, 0))
    walk = asyncio.create_task(world.me.walk_to((-40, 0, 0)))
    await until(lambda: world.me.position[0] < 0)
    walk.cancel()
    await asyncio.wait([walk])
    stopped_at = world.me.position
    await asyncio.sleep(0.3)
    assert near(world.me.position, stopped_at, 0.01)


async def test_a_listed_bot_takes_over_from_a_person_and_hands_back(user, enter, floor):
    owner, bot, guest = await asyncio.gather(user("owner"), user("bot"), user("guest"))
    room_id = await owner.create_world("W", scene=floor, public=True, hosts=[bot.user_id])
    first, second = await enter(owner, room_id), await enter(guest, room_id)
    assert first.host == second.host == owner.user_id
    card = await second.spawn({"name": "kept"})
    await second.me.walk_to((2, 0, 0))
    async with bot.join(room_id, avatar=False) as hosting:
        await until(lambda: first.host == second.host == bot.user_id and card.id in hosting.cards)
        await until(lambda: near(seen(first, second), (2, 0, 0), 0.06))
    await second.edit(card.id, name="edited between hosts")
    assert second.host == owner.user_id
    await until(lambda: first.cards[card.id].spec == {"name": "edited between hosts"})


async def test_with_nobody_to_host_joining_says_how_to_start_one(user, monkeypatch):
    monkeypatch.setattr("worldroom.client.visit.HOST_WAIT_S", 1)
    ada = await user("ada")
    with pytest.raises(worldroom.WorldroomError, match="worldroom host"):
        async with ada.join(await ada.create_world("Empty"), can_host=False):
            pass


async def test_a_kick_ends_the_visit_and_leaving_still_does_not_raise(hosted, user):
    room_id, owner, bot = hosted
    client = await user("ada")
    async with client.join(room_id) as ada:
        await until(lambda: bot.people)
        events = ada.events()
        await owner._session.call(lambda nio: nio.room_kick(room_id, client.user_id))
        with pytest.raises(worldroom.Refused, match="no longer in"):
            await next_event(events, worldroom.Chat)
        await until(lambda: not bot.people)


async def test_a_programs_own_error_comes_through_and_no_task_is_left(hosted, register, data_dir):
    account = await register("ada")
    options = {"homeserver": account.homeserver, "access_token": account.access_token}
    await until(lambda: hosted[2].host)
    with pytest.raises(KeyError):
        async with worldroom.connect(**options) as client, client.join(hosted[0]):
            raise KeyError("mine")

    def running(name):
        return [task for task in asyncio.all_tasks() if task.get_coro().__qualname__ == name]

    assert (len(running("Visit.run")), len(running("RoomWatch._or_end"))) == (1, 3)  # the bot's
    await until(lambda: not running("Switchboard._run"))


async def test_an_avatar_follows_its_owner_and_entering_again_writes_nothing(
    hosted, user, tmp_path
):
    room_id, owner, _ = hosted
    (tmp_path / "me.glb").write_bytes(default_avatar())
    ada = await user("ada")

    async def state():
        return await rooms.read_state(owner._session, room_id)

    url = await ada.set_avatar(tmp_path / "me.glb")
    async with ada.join(room_id):
        before = await state()
    assert before.content(WORLD_MEMBER, ada.user_id) == {"avatar_url": url}
    async with ada.join(room_id):
        assert (await state()).events == before.events
        changed = await ada.set_avatar(tmp_path / "me.glb")
        assert (await state()).avatar_url(ada.user_id) == changed != url


async def test_the_whole_path_under_synapses_default_rate_limits(tmp_path, user, caplog):
    caplog.set_level(logging.DEBUG)
    with Homeserver(tmp_path / "limited", rate_limits=True) as server:
        owner, bot, guest = [await user(name, server) for name in ("owner", "bot", "guest")]
        room_id = await owner.create_world("Plaza", public=True, hosts=[bot.user_id])
        async with (
            bot.join(room_id, avatar=False),
            owner.join(room_id) as ada,
            guest.join(room_id) as bob,
        ):
            card = await ada.spawn(CUBE)
            await ada.me.walk_to((3, 0, 4))
            await until(lambda: near(seen(bob, ada), (3, 0, 4), 0.06) and card.id in bob.cards)
            heard = ada.events()
            for number in range(12):  # past the burst of 10
                await bob.say(f"line {number}")
            lines = [(await next_event(heard, worldroom.Chat)).text for _ in range(12)]
            assert lines == [f"line {number}" for number in range(12)]
    assert "SackChunk" in caplog.text  # the libraries' debug logs were captured too
    assert "syt_" not in caplog.text
