import asyncio
import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from waiting import until
from worldroom import Refused, WorldInfo, WorldroomError
from worldroom.matrix import creation, media, rooms, state
from worldroom.matrix.references import read_reference
from worldroom.matrix.session import Session, v3
from worldroom.matrix.state import RoomState, StateEvent
from worldroom.replication.room import Rules
from worldroom.worlds.acoustics import Acoustics


async def plain_room(client, **request):
    return (await client._session.request("POST", v3("createRoom"), request))["room_id"]


async def failure_of_joining(client, room):
    with pytest.raises(WorldroomError) as caught:
        async with client.join(room):
            pass
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "name", "via"),
    [
        (" !abc ", "!abc", ()),
        ("!abc?via=a.org&via=b.org", "!abc", ("a.org", "b.org")),
        ("!abc:old.org:8448", "!abc:old.org:8448", ("old.org:8448",)),
        ("#plätz:a.org", "#plätz:a.org", ()),
        ("matrix:r/pl%C3%A4tz:a.org?action=join", "#plätz:a.org", ()),
        ("matrix:roomid/abc/e/event?via=a.org", "!abc", ("a.org",)),
        ("https://matrix.to/#/%23plaza%3Aa.org", "#plaza:a.org", ()),
        ("https://matrix.to/#/!abc/$event?via=a.org", "!abc", ("a.org",)),
        ("https://thirdroom.io/world/#plaza:a.org", "#plaza:a.org", ()),
        ("/world/!abc:a.org", "!abc:a.org", ("a.org",)),
    ],
)
def test_every_way_of_naming_a_room_is_understood(text, name, via):
    reference = read_reference(text)
    assert (reference.id_or_alias, reference.via) == (name, via)


@pytest.mark.parametrize(
    "text", ["", "plaza", "#plaza", "@ada:a.org", "!" + "a" * 300, "#\x1b:a.org"]
)
def test_what_names_no_room_is_refused(text):
    with pytest.raises(WorldroomError, match="names no room"):
        read_reference(text)


@pytest.mark.parametrize("version", ["9", "10", "11", "12"])
async def test_a_world_works_in_each_room_version(version, user, enter, floor):
    owner, admin = await asyncio.gather(user("owner"), user("admin"))
    plan = await creation.plan_world(owner._session, "W", None, True, [])
    scene_url = await owner._account.assets.upload_scene(floor)
    room_id = await creation.create_world(
        owner._session, replace(plan, room_version=version), scene_url
    )
    levels = await rooms.read_event(owner._session, room_id, "m.room.power_levels")
    levels["users"][admin.user_id] = 9000 if version == "12" else 60
    await rooms.write_event(owner._session, room_id, "m.room.power_levels", "", levels)
    found = await rooms.read_state(owner._session, room_id)
    assert found.content("m.room.create")["room_version"] == version
    assert found.power(owner.user_id) == (math.inf if version == "12" else 100)

    first = await enter(admin, room_id)
    card = await first.spawn({})
    second = await enter(owner, room_id)
    await until(lambda: first.host == second.host == owner.user_id and card.id in second.cards)


async def test_create_writes_the_documented_state_and_list_shows_only_worlds(user):
    ada, bot = await asyncio.gather(user("ada"), user("bot"))
    await plain_room(ada, name="Ordinary")
    alias = ada.user_id[1:].split(":")[0]
    room_id = await ada.create_world("Plätze", alias=alias, hosts=[bot.user_id])
    assert await ada.list_worlds() == [WorldInfo(room_id, "Plätze")]
    found = await rooms.join_world(bot._session, f"#{alias}:localhost")
    assert found.room_id == room_id and found.to_room().standing(bot.user_id) == (True, True, 0)
    needed = [state.WORLD, state.CONFIG, state.CHECKPOINT, state.WORLD_MEMBER, state.CLAIM]
    assert [found.power_to_write(kind) for kind in needed] == [50, 50, 50, 0, 0]
    with pytest.raises(Refused, match="is taken"):
        await bot.create_world("Again", alias=alias)


async def test_a_failed_create_leaves_no_room_alias_or_invitation(user, tmp_path):
    ada, bot = await asyncio.gather(user("ada"), user("bot"))
    (tmp_path / "notes.glb").write_text("not a model")
    for options, cause in [
        ({"scene": tmp_path / "notes.glb"}, "notes.glb: this is not a glTF"),
        ({"scene": tmp_path / "missing.glb"}, "missing.glb: No such file"),
        ({"scene": tmp_path}, "folder"),
        ({"hosts": ["bot"]}, "no user ID"),
        ({"hosts": ["@nobody:localhost"]}, "no account"),
        # This one fails only after the room exists: the server federates with nobody.
        ({"hosts": [bot.user_id, "@bot:127.0.0.1:9"]}, "could not be invited"),
    ]:
        with pytest.raises(WorldroomError, match=cause):
            await ada.create_world("W", alias="never-made", **options)
        assert await rooms.joined_rooms(ada._session) == []
    assert "invite" not in (await bot._session.request("GET", v3("sync"))).get("rooms", {})
    assert await ada.create_world("W", alias="never-made")


async def test_an_interrupted_create_leaves_no_room(user, monkeypatch):
    ada = await user("ada")
    real_request, made = Session.request, []

    async def interrupt(session, method, path, *rest):
        if not path.endswith("createRoom"):
            return await real_request(session, method, path, *rest)
        creating.cancel()
        made.append(await real_request(session, method, path, *rest))
        return made[0]

    monkeypatch.setattr(Session, "request", interrupt)
    creating = asyncio.create_task(ada.create_world("W"))
    await asyncio.wait([creating])
    assert made and await rooms.joined_rooms(ada._session) == []


async def test_a_room_that_cannot_be_entered_says_why_and_is_not_joined(user):
    ada, bob = await asyncio.gather(user("ada"), user("bob"))
    banned = await ada.create_world("Banned", public=True)
    await ada._session.call(lambda nio: nio.room_ban(banned, bob.user_id))
    invited = await plain_room(ada, invite=[bob.user_id], creation_content={"type": "m.space"})
    for room, cause in [
        (await ada.create_world("Private"), f"Ask a member to invite {bob.user_id}"),
        (banned, "banned"),
        ("!" + "x" * 43, "was not found"),
        ("!gone:localhost", "was not found"),
        ("#gone:localhost", "There is no room"),
        (await plain_room(ada, preset="public_chat"), "not a world"),
        (invited, "not a world"),
    ]:
        assert cause in await failure_of_joining(bob, room)
    assert await rooms.joined_rooms(bob._session) == []
    assert invited in (await bob._session.request("GET", v3("sync")))["rooms"]["invite"]
    assert "not a world" in await failure_of_joining(ada, invited)
    assert invited in await rooms.joined_rooms(ada._session)

    # Only a member can tell whether a room of no type was adopted. Leaving would lose the way in.
    untyped = await plain_room(ada, invite=[bob.user_id])
    assert "accepted the invitation" in await failure_of_joining(bob, untyped)
    assert await rooms.joined_rooms(bob._session) == [untyped]


async def test_only_those_with_power_change_the_scene(user, floor):
    ada, bob = await asyncio.gather(user("ada"), user("bob"))
    with pytest.raises(Refused, match="power 50"):
        await bob.set_scene(await ada.create_world("W", public=True), floor)


async def test_media_needs_a_login_reports_progress_and_has_limits(user):
    session = (await user("ada"))._session
    data, up, down = bytes(range(256)) * 8192, [], []
    url = await media.upload(session, data, "é.glb", lambda *step: up.append(step))
    assert await media.download(session, url, len(data), lambda *step: down.append(step)) == data
    for steps in (up, down):
        assert len(steps) > 3 and steps == sorted(steps) and steps[-1] == (len(data), len(data))
    with pytest.raises(WorldroomError, match="larger than"):
        await media.download(session, url, len(data) - 1, print)
    with pytest.raises(Refused, match=r"51.0 MiB.*50.0 MiB"):
        await media.upload(session, bytes(51 * 2**20), "big.glb", print)
    with pytest.raises(WorldroomError, match="not an mxc"):
        await media.download(session, "mxc://../../v3/sync", 1, print)
    async with Session(session.homeserver) as anonymous:
        with pytest.raises(Refused):
            await media.download(anonymous, url, len(data), print)


KEYS = "type room_version additional_creators users users_default events state_default hosts"
KEYS += " limits rights commands_per_second spawn membership displayname scene_url @a:x"
content = st.dictionaries(
    st.sampled_from(KEYS.split()),
    st.recursive(
        st.sampled_from([None, True, -5, 1.5, "12", "join", "@a:x", "²", "9" * 5000]),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("@a:x"), inner),
        max_leaves=3,
    ),
)


@given(content)
def test_state_of_any_shape_gives_a_usable_room(junk):
    kinds = ["m.room.create", "m.room.power_levels", state.WORLD, state.CONFIG]
    events = [StateEvent(kind, "", "@a:x", junk) for kind in kinds]
    events.append(StateEvent("m.room.member", "@a:x", "@a:x", junk | {"membership": "join"}))
    found = RoomState("!r", events)
    room = found.to_room()
    assert isinstance(room.trusts("@a:x"), bool) and isinstance(found.display_name("@a:x"), str)
    assert room.rules.commands_per_second >= 1 and isinstance(room.scene_url, str)


def test_a_power_level_in_a_string_counts_as_room_version_9_allows():
    levels = StateEvent("m.room.power_levels", "", "@a:x", {"users": {"@b:x": " 60"}})
    assert RoomState("!r", [levels]).power("@b:x") == 60


def test_config_format_1_is_read_and_a_bad_value_costs_only_itself():
    config = {
        "version": 1,
        "hosts": ["@bot:x", 7],
        "limits": {"commands_per_second": 5, "cards_per_member": "many"},
        "rights": {"spawn": 10, "grab": 1, "edit_all": 100},
    }
    room = RoomState("!r", [StateEvent(state.CONFIG, "", "@a:x", config)]).to_room()
    assert room.rules == Rules(("@bot:x",), 5, 500, 10, 1, 100)


def test_the_distance_model_is_read_in_hundredths_and_kept_in_range():
    voice = {"reference_cm": 150, "rolloff_percent": "loud", "earshot_cm": 10**9}
    config = StateEvent("dev.worldroom.config", "", "@a:x", {"voice": voice})
    assert RoomState("!r", [config]).to_room().rules.acoustics == Acoustics(1.5, 1, 60)
