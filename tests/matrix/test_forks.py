"""Events that are sent at once. Sync then describes one branch, and not the room."""

import asyncio
from functools import partial

import pytest
from chatting import Member

from forking import overtaken
from waiting import until
from worldroom.matrix import rooms
from worldroom.matrix.session import v3
from worldroom.matrix.state import CONFIG, RoomState, StateEvent, Unsigned

NAME, LEVELS = "m.room.name", "m.room.power_levels"


@pytest.fixture
async def room(user, stack, tmp_path):
    """An owner, a moderator, and a way to hold either's event back."""
    clients = await asyncio.gather(user("owner"), user("mod"))
    made = await clients[0]._session.request("POST", v3("createRoom"), {"preset": "public_chat"})
    owner, mod = [await Member.of(stack, each, made["room_id"]) for each in clients]
    await owner.set_power(mod.user_id, 50)
    await until(lambda: owner.watch.state.power(mod.user_id) == 50)
    return owner, mod, lambda who, *event: overtaken(tmp_path, who.client, made["room_id"], *event)


@pytest.fixture
def readings(monkeypatch):
    made, read_state = [], rooms.read_state

    async def counted(session, room_id):
        made.append(session.user_id)
        return await read_state(session, room_id)

    monkeypatch.setattr(rooms, "read_state", counted)
    return made


def name_in(member):
    return member.watch.state.content(NAME).get("name")


async def test_a_message_that_crosses_a_ban_does_not_lift_it_for_a_moment(room):
    owner, mod, hold = room
    watch, seen = owner.watch, []
    async with hold(owner, "m.room.message", {"msgtype": "m.text", "body": "crossed"}):
        path = v3("rooms", watch.state.room_id, "ban")
        await owner.client._session.request("POST", path, {"user_id": mod.user_id})
        await until(lambda: not watch.state.is_joined(mod.user_id))
        watch._listeners.append(lambda _: seen.append(watch.state.is_joined(mod.user_id)))
    await until(lambda: owner.lines)
    assert set(seen) == {False}


async def test_of_two_writes_to_one_key_the_homeservers_choice_holds_and_not_the_last_to_come(room):
    owner, mod, hold = room
    heard = []
    with owner.client._account.listening(heard.append):
        async with hold(owner, NAME, {"name": "first"}, ""):
            await owner.write(NAME, {"name": "second"})
            await until(lambda: name_in(owner) == "second")
            heard.clear()
        await until(lambda: any(batch.rooms for batch in heard) and owner.watch._batches.empty())
    chosen = await rooms.read_event(mod.client._session, owner.watch.state.room_id, NAME)
    assert name_in(owner) == chosen["name"] == "second"


async def test_a_write_that_crosses_its_senders_demotion_is_undone(room):
    owner, mod, hold = room
    levels = owner.watch.state.content(LEVELS)
    demoted = levels | {"users": levels["users"] | {mod.user_id: 0}}
    async with hold(owner, LEVELS, demoted, ""):
        await mod.write(CONFIG, {"bridge": True})
        await until(lambda: owner.watch.state.is_bridged)
    await until(lambda: not owner.watch.state.is_bridged)


async def test_writes_in_turn_cost_no_reading(room, readings):
    owner, mod, _ = room
    await mod.send("By its echo, the room's making is old news.")
    await until(lambda: not mod.watch._in_doubt.is_set() and mod.watch._meanwhile is None)
    readings.clear()
    for name in "abc":
        await owner.write(NAME, {"name": name})
    await until(lambda: name_in(mod) == "c")
    assert mod.user_id not in readings


def test_a_ban_is_taken_at_once_whatever_it_replaces():
    member = partial(StateEvent, "m.room.member", "@eve:x", "@eve:x")
    state = RoomState("!r", [member({"membership": "join"}, event_id="$renamed")])
    ban = member({"membership": "ban"}, event_id="$ban", unsigned=Unsigned("$joined"))
    assert state.follow([ban]) == ([ban], True)
    assert not state.is_joined("@eve:x")
