"""Rooms that were not made as worlds."""

import asyncio

import pytest

from commands import Shell
from waiting import until
from worldroom import Refused, WorldInfo
from worldroom.cli.adopt import adopt
from worldroom.matrix import rooms
from worldroom.matrix.session import v3
from worldroom.matrix.state import CHECKPOINT, CLAIM, WORLD, WORLD_MEMBER

LEVELS = "m.room.power_levels"


async def make_room(client, **plan):
    return (await client._session.request("POST", v3("createRoom"), plan))["room_id"]


async def event_ids(client, room_id):
    state = await rooms.read_state(client._session, room_id)
    return {event.event_id for event in state.events.values()}


async def test_an_adopted_room_is_a_world_also_after_its_upgrade(user, enter, floor):
    ada, bob, bot = await asyncio.gather(user("ada"), user("bob"), user("bot"))
    room_id = await make_room(ada, name="Club", room_version="12", preset="public_chat")
    old = await rooms.read_event(ada._session, room_id, LEVELS)
    with pytest.raises(Refused, match="You are not in"):
        await adopt(bob._account, room_id, [], floor)

    shell = Shell(ada._account.data_dir)
    result = await shell.run("adopt", room_id, "--host", bot.user_id, "--scene", floor, "--json")
    assert result.json == {"room_id": room_id}
    new = await rooms.read_event(ada._session, room_id, LEVELS)
    assert new["users"] == {bot.user_id: 50} and old["events"].items() < new["events"].items()
    assert {**new, "users": 0, "events": 0} == {**old, "users": 0, "events": 0}
    before = await event_ids(ada, room_id)
    await adopt(ada._account, room_id, [bot.user_id], floor)
    assert await event_ids(ada, room_id) == before

    assert await ada.list_worlds() == [WorldInfo(room_id, "Club")]
    assert (await rooms.preview_world(bob._session, room_id)).name == "Club"
    await enter(bot, room_id, avatar=False)
    world = await enter(bob, room_id, can_host=False)
    card = await world.spawn({"name": "kept"})
    with pytest.raises(Refused, match="takes power 100, and you have 0"):
        await adopt(bob._account, room_id, [bob.user_id], None)
    path = v3("rooms", room_id, "upgrade")
    upgraded = (await ada._session.request("POST", path, {"new_version": "12"}))["replacement_room"]
    await until(lambda: world.room_id == upgraded and card.id in world.cards)

    await adopt(ada._account, upgraded, [ada.user_id], None)  # a creator may not be given a level
    state = await rooms.read_state(ada._session, upgraded)
    assert state.to_room().rules.hosts == (bot.user_id, ada.user_id)


async def test_a_third_room_world_keeps_its_scene_and_its_own_levels(user):
    ada, bot = await asyncio.gather(user("ada"), user("bot"))
    scene = {"scene_url": "mxc://localhost/theirs", "max_member_object_cap": 7}
    events = {WORLD: 50, "org.matrix.msc3815.member.world": 0, CHECKPOINT: 60, LEVELS: 100}
    room_id = await make_room(
        ada,
        room_version="9",
        creation_content={"type": WORLD},
        power_level_content_override={"events": events, "invite": 100},
        initial_state=[{"type": WORLD, "content": scene}],
    )
    before = await event_ids(ada, room_id)
    with pytest.raises(Refused, match="no account"):
        await adopt(ada._account, room_id, [bot.user_id, "@nobody:localhost"], None)
    assert await event_ids(ada, room_id) == before

    await adopt(ada._account, room_id, [bot.user_id], None)
    state = await rooms.join_world(bot._session, room_id)
    assert state.content(WORLD) == scene and state.power(ada.user_id) == 100
    assert state.to_room().standing(bot.user_id) == (True, True, 0)
    assert [state.power_to_write(kind) for kind in (WORLD_MEMBER, CLAIM, CHECKPOINT)] == [0, 0, 60]
