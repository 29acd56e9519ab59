"""Third Room's rooms and profiles, our worlds as it reads them, and the call's member events."""

import asyncio
import time

import pytest
import third_room
from third_room import P

from models import flat_scene
from waiting import until
from worldroom.cli.adopt import adopt
from worldroom.cli.bridge import set_bridge
from worldroom.matrix import rooms
from worldroom.matrix.session import v3
from worldroom.matrix.state import (
    CALL,
    CALL_MEMBER,
    CLAIM,
    GIVEN_AVATAR,
    SCRIPT_NOT_RUN,
    WORLD_MEMBER,
    RoomState,
    StateEvent,
    read_state_events,
)
from worldroom.thirdroom import membership
from worldroom.thirdroom.membership import Device, Entry, devices_in
from worldroom.worlds.builtin import default_avatar
from worldroom.worlds.errors import Refused


async def all_state(client, room_id):
    events = await client._session.request("GET", v3("rooms", room_id, "state"))
    return {(each["type"], each["state_key"]): each["content"] for each in events}


async def test_ordinary_members_host_and_enter_a_third_room_world_as_it_is(
    user, enter, tmp_path, caplog
):
    owner, ada, ben = await asyncio.gather(*map(user, ("owner", "ada", "ben")))
    room_id = await third_room.make_world(owner, flat_scene(), script_url="mxc://a/script")
    before = await all_state(owner, room_id)
    await third_room.make_profile(ada, "mxc://localhost/adas")
    await ben._session.request(
        "POST", v3("join", await third_room.make_profile(owner, "mxc://a/bait", "public_chat")), {}
    )

    hers = await enter(ada, room_id)
    await until(lambda: ada.user_id in hers._stay.watch.room().claims)
    await until(lambda: hers._stay.watch.state.avatar_url(ada.user_id))
    assert await ben._account._profile._find() == ""
    his = await enter(ben, room_id)
    assert hers.host == his.host == ada.user_id and SCRIPT_NOT_RUN in caplog.text
    assert await rooms.list_worlds(ben._session) == [(room_id, "Old world")]
    state = his._stay.watch.state
    assert (state.avatar_url(ada.user_id), state.avatar_url(ben.user_id)) == (
        "mxc://localhost/adas",
        "",
    )

    (tmp_path / "new.glb").write_bytes(default_avatar())
    url = await ada.set_avatar(tmp_path / "new.glb")
    await until(lambda: state.avatar_url(ada.user_id) == url)
    assert ada.user_id in state.to_room().candidates()

    # Its creator can save, and takes over what nobody else could.
    card = await (await enter(owner, room_id)).spawn({"shape": "box"})
    await until(lambda: his.host == owner.user_id and card.id in his.cards)
    assert before.items() <= (await all_state(owner, room_id)).items()


async def test_a_third_room_world_keeps_its_own_keys_when_it_is_readied_for_a_bot(user, floor):
    owner, bot = await asyncio.gather(user("owner"), user("bot"))
    kept = {"script_url": "mxc://a/script", "max_member_object_cap": 7}
    room_id = await third_room.make_world(owner, flat_scene(size=10), **kept)
    await adopt(owner._account, room_id, [bot.user_id], floor)
    state = await all_state(owner, room_id)
    assert kept.items() <= state[f"{P}.world", ""].items()
    levels = third_room.power_levels(owner.user_id)["events"]
    assert levels.items() <= state["m.room.power_levels", ""]["events"].items()


async def test_our_worlds_read_as_third_rooms_and_only_a_moderator_switches_the_bridge(user, floor):
    owner, ada = await asyncio.gather(user("owner"), user("ada"))
    room_id = await owner.create_world("W", scene=floor, public=True)
    assert not (await rooms.join_world(ada._session, room_id)).is_bridged
    state = await all_state(ada, room_id)
    assert state["m.room.create", ""]["type"] == f"{P}.world"
    assert await ada._account.assets.fetch(state[f"{P}.world", ""]["scene_url"]) == flat_scene()
    await rooms.write_event(ada._session, room_id, CALL_MEMBER, ada.user_id, {"m.calls": []})
    await rooms.write_event(ada._session, room_id, CALL, "conf-old", {"m.terminated": "call_ended"})

    with pytest.raises(Refused, match="takes power 50, and you have 0"):
        await set_bridge(ada._session, room_id, True)
    for on in (True, True, False, True):
        await set_bridge(owner._session, room_id, on)
        assert (await rooms.read_state(owner._session, room_id)).is_bridged == on
    state = await all_state(ada, room_id)
    [call] = [it for (kind, key), it in state.items() if kind == CALL and key != "conf-old"]
    assert call == {"m.type": "m.voice", "m.intent": "m.room", "m.name": "World Call"}


def test_a_claim_that_shares_its_event_does_not_undo_an_avatar_chosen_in_chat():
    def event(at, sender, kind, key, content):
        return StateEvent(kind, key, sender, content, at)

    levels = event(0, "@bot:x", "m.room.power_levels", "", third_room.power_levels("@bot:x"))
    state = RoomState("!r", [levels])
    state.apply([event(1, "@a:x", *state.as_written(WORLD_MEMBER, "@a:x", {"avatar_url": "old"}))])
    state.apply([event(2, "@bot:x", GIVEN_AVATAR, "a:x", {"avatar_url": "new"})])
    state.apply([event(3, "@a:x", *state.as_written(CLAIM, "@a:x", {"visit": "v"}))])
    assert (state.avatar_url("@a:x"), state.own_content(CLAIM, "@a:x")) == ("new", {"visit": "v"})


def listing(*devices):
    return {"m.calls": [{"m.call_id": "conf", "m.devices": list(devices)}]}


PHONE = {"device_id": "PHONE", "session_id": "s1", "expires_ts": 5}


async def test_the_hosts_entry_is_renewed_and_withdrawn_beside_its_accounts_other_devices(
    user, floor, stack, monkeypatch
):
    owner = await user("owner")
    session, room_id = owner._session, await owner.create_world("W", scene=floor)
    dead_host = PHONE | {"device_id": "OLD", membership.MARK: True}
    await rooms.write_event(session, room_id, CALL_MEMBER, owner.user_id, listing(PHONE, dead_host))
    watch = await stack.enter_async_context(owner._account.follow(room_id))
    entry = Entry(session, watch)

    def listed():
        return watch.state.content(CALL_MEMBER, owner.user_id)["m.calls"][0]["m.devices"]

    await entry.keep(frozenset({"conf"}))
    await until(lambda: entry.listed_in == {"conf"})
    phone, first = listed()
    assert phone == PHONE and first["feeds"] == [{"purpose": "m.usermedia"}]
    assert 0 < first["expires_ts"] / 1000 - time.time() <= membership.VALID_S
    await entry.keep(frozenset({"conf"}))
    assert await rooms.read_event(session, room_id, CALL_MEMBER, owner.user_id) == listing(
        PHONE, first
    )

    monkeypatch.setattr(membership, "RENEW_S", 0)
    await entry.keep(frozenset({"conf"}))
    await until(lambda: listed()[1]["expires_ts"] > first["expires_ts"])
    assert listed()[1]["session_id"] == first["session_id"]
    assert devices_in(watch.state) == [Device("conf", owner.user_id, "PHONE", "s1")]
    await entry.withdraw()
    await until(lambda: listed() == [PHONE])


@pytest.mark.parametrize(
    ("content", "count"),
    [
        (listing(PHONE), 1),
        (
            listing(*(PHONE | {"session_id": f"s{n}"} for n in range(9))),
            membership.MAX_DEVICES_EACH,
        ),
        (listing(PHONE | {"padding": "x" * 9000}), 0),
        (listing(7, None, PHONE | {"device_id": "*"}, PHONE | {"expires_ts": "5"}), 0),
        (listing(PHONE | {"session_id": ["s"]}, PHONE | {"device_id": "a\nb"}), 0),
        ({"m.calls": {"m.call_id": "conf"}}, 0),
        ({"m.calls": [{"m.call_id": 1, "m.devices": [PHONE]}, {"m.call_id": "c"}]}, 0),
    ],
)
def test_member_events_of_any_shape_are_read_safely(content, count):
    own = {"state_key": "@a:x", "sender": "@a:x"}
    events = [
        own | {"type": "m.room.member", "content": {"membership": "join"}},
        own | {"type": CALL_MEMBER, "content": content},
        {"type": CALL_MEMBER, "state_key": "@b:x", "sender": "@b:x", "content": listing(PHONE)},
    ]
    assert len(devices_in(RoomState("!r", read_state_events(events)))) == count
