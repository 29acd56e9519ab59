"""One bot in many rooms: invitations, sleep, faults and removal, on a real Synapse."""

import asyncio
import contextlib
import json
import shutil
import weakref
from pathlib import Path

import pytest
from inviting import host_bot

from waiting import until
from worldroom.client import keeper
from worldroom.client.background import in_background
from worldroom.hosting.invitations import allows
from worldroom.hosting.places import Places
from worldroom.hosting.settings import Chat, Invitations, Worlds
from worldroom.matrix import rooms
from worldroom.matrix.adoption import POWER_LEVELS
from worldroom.matrix.errors import Unreachable
from worldroom.matrix.session import v3
from worldroom.matrix.state import CHECKPOINT, CLAIM, WORLD
from worldroom.replication.messages import Address
from worldroom.replication.signals import Probe, Status, push_signal
from worldroom.storage.unsaved import UnsavedMark
from worldroom.worlds.errors import WorldroomError

FIXTURES = Path(__file__).parents[1] / "fixtures"
CALL_WAIT = "worldroom.hosting.resident._CALL_WAIT_S"
"""A world would wait so long for someone who has probed it and left."""


def drowsy_bot(client, inviters=(), **worlds):
    return host_bot(
        client,
        None,
        invitations=Invitations(users=inviters or ("@nobody:localhost",)),
        worlds=Worlds(**{"sleep_after_s": 0.2} | worlds),
        chat=Chat(commands=False),
    )


def resident(bot, room_id):
    return next((each for each in bot.residents if each.room_id == room_id), None)


async def until_asleep(*bots):
    def marks(bot):
        return list(bot._account.data_dir.glob("journals/*/unsaved"))

    await until(lambda: not any(marks(b) or any(r.stay for r in b.residents) for b in bots))


async def moderate(client, action, room_id, account):
    path = v3("rooms", room_id, action)
    await client._session.request("POST", path, {"user_id": account.user_id})


async def membership(client, room_id, user_id):
    return await rooms.read_event(client._session, room_id, "m.room.member", user_id)


async def look_from_the_lobby(client, room_id, bot_id):
    answers, session = [], client._session
    me = Address(session.user_id, session.device_id, "0" * 16)
    async with client._account.watch(room_id, in_person=False) as watch:
        with watch.listening(lambda update: answers.extend(update.signals)):
            content = push_signal(room_id, me, None, Probe(idle=True))
            await client._account.mail.signal(watch.state, {bot_id: "*"}, Probe.event_type, content)
            return (await until(lambda: answers))[0].signal


@pytest.mark.parametrize(
    ("users", "servers", "allowed"),
    [
        (("@Ada:Example.org",), (), True),
        (("@a*:example.org",), (), True),
        ((), ("example.org",), True),
        ((), ("*",), True),
        ((), ("*.example.org", "ample.org", "example.org.evil", "example.org:8448"), False),
        (("@ada:example.or", "ada", "@[a]da:example.org"), (), False),
        ((), (), False),
    ],
)
def test_the_allow_list_matches_whole_names(users, servers, allowed):
    assert allows(Invitations(users, servers), "@ada:example.org") is allowed


async def test_invitations_are_taken_from_those_allowed_up_to_their_quota(user, floor, stack):
    ada, eve, account = await asyncio.gather(user("ada"), user("eve"), user("bot"))

    def create(client):
        return client.create_world("W", scene=floor, hosts=[account.user_id])

    strangers, early = await create(eve), await create(ada)
    async with drowsy_bot(account, (ada.user_id,), max_rooms_per_inviter=2) as bot:
        await until(lambda: bot.worlds == [early])
        late = await create(ada)
        await until(lambda: bot.worlds == sorted([early, late]))
    stored = account._account.data_dir / "inviters.json"
    sample = json.loads((FIXTURES / "inviters-1.json").read_text())
    assert json.loads(stored.read_text()) == sample | {
        "rooms": dict.fromkeys((early, late), ada.user_id)
    }

    bot = await stack.enter_async_context(
        drowsy_bot(account, (ada.user_id,), max_rooms_per_inviter=2)
    )
    assert bot.worlds == sorted([early, late])
    third = await create(ada)

    async def is_declined():
        return "2 rooms" in (await membership(ada, third, account.user_id)).get("reason", "")

    await until(is_declined)
    await moderate(ada, "kick", early, account)
    await until(lambda: bot.worlds == [late])
    shutil.copy(FIXTURES / "inviters-1.json", stored)
    await moderate(ada, "invite", third, account)
    await until(lambda: bot.worlds == sorted([late, third]))
    assert (await membership(eve, strangers, account.user_id))["membership"] == "invite"
    assert not any(each.stay for each in bot.residents)


async def test_a_world_sleeps_saved_wakes_on_arrival_and_is_not_hurt_by_a_broken_one(
    user, floor, stack, monkeypatch
):
    monkeypatch.setattr("worldroom.client.visit.ANSWER_WAIT_S", 1)
    ada, account = await asyncio.gather(user("ada"), user("bot"))
    sound, broken = [
        await ada.create_world("W", scene=floor, encrypted=True, hosts=[account.user_id])
        for _ in range(2)
    ]
    await rooms.write_event(ada._session, broken, WORLD, "", {"scene_url": "mxc://localhost/no"})
    bot = await stack.enter_async_context(drowsy_bot(account, (ada.user_id,)))
    await until(lambda: len(bot.worlds) == 2)
    assert await look_from_the_lobby(ada, sound, account.user_id) == Status()
    assert resident(bot, sound).stay is None

    async def visit_broken():
        async with ada.join(broken, can_host=False) as world:
            return world.host

    waiting = asyncio.create_task(visit_broken())
    async with ada.join(sound, can_host=False) as world:
        assert world.host == account.user_id
        card = await world.spawn({"name": "kept"})
        physics = weakref.ref(resident(bot, sound).stay.visit.peer.host.world)
        assert "scene" in str(await until(lambda: resident(bot, broken).problem))
        assert resident(bot, sound).stay.visit.peer.host.world is physics()
        assert bot.residents.problem is None
    with pytest.raises(WorldroomError, match="scene"):
        await waiting
    with monkeypatch.context() as patch:
        patch.setattr(CALL_WAIT, 0)
        await ada.set_scene(broken, floor)
        await until(lambda: broken in bot.worlds)
        await until_asleep(bot)
    assert await rooms.read_event(ada._session, sound, CHECKPOINT, account.user_id)
    await until(lambda: physics() is None)

    # The new room is private, and the bot is invited only once the world has given up moving.
    upgrade = await ada._session.request(
        "POST", v3("rooms", sound, "upgrade"), {"new_version": "12"}
    )
    moved = upgrade["replacement_room"]
    await until(lambda: resident(bot, sound).stay)
    await until_asleep(bot)
    await moderate(ada, "invite", moved, account)
    await until(lambda: bot.worlds == sorted([broken, moved]))
    async with ada.join(moved, can_host=False) as world:
        assert world.cards[card.id].spec == {"name": "kept"}
        assert UnsavedMark(account._account.data_dir, moved).exists()


async def test_two_bots_wake_together_sleep_together_and_a_late_one_finds_the_people(
    user, floor, stack
):
    ada, *accounts = await asyncio.gather(user("ada"), user("one"), user("two"))
    ids = [each.user_id for each in accounts]
    room_id = await ada.create_world("W", scene=floor, hosts=ids)
    first = await stack.enter_async_context(drowsy_bot(accounts[0], (ada.user_id,)))
    await rooms.join_world(accounts[1]._session, room_id)
    await until(lambda: first.worlds)

    lot = resident(first, room_id).watch.room().lot

    def has_standby(world):
        """And its link is open, as a call that is left half-made keeps a bot awake for 20 s."""
        peer = world._stay.visit.peer
        is_linked = peer.spare.link and peer.spare.link.is_open
        return is_linked and {world.host, *(s.user_id for s in peer.follower.standbys)} == set(ids)

    async with ada.join(room_id, can_host=False) as world:
        second = await stack.enter_async_context(drowsy_bot(accounts[1]))
        await until(lambda: has_standby(world))
    await until_asleep(first, second)
    best, other = sorted((first, second), key=lambda bot: -lot(bot._account.session.user_id))
    async with ada.join(room_id, can_host=False) as world:
        await until(lambda: has_standby(world))
        stay = await stack.enter_async_context(resident(best, room_id).awake())
    await until_asleep(other)
    await until(lambda: stay.visit.peer.host and not stay.visit.peer.follower.standbys)
    async with resident(best, room_id).awake():  # as a chat command does
        await until(lambda: resident(other, room_id).stay)


async def test_a_bot_that_is_invited_and_not_listed_is_found_also_after_a_kick(
    user, floor, stack, monkeypatch
):
    ada, account = await asyncio.gather(user("ada"), user("bot"))
    room_id = await ada.create_world("W", scene=floor)
    bot = await stack.enter_async_context(drowsy_bot(account, (ada.user_id,)))
    levels = await rooms.read_event(ada._session, room_id, POWER_LEVELS)
    levels["users"][account.user_id] = 50
    await rooms.write_event(ada._session, room_id, POWER_LEVELS, "", levels)
    await moderate(ada, "invite", room_id, account)
    await until(lambda: rooms.read_event(ada._session, room_id, CLAIM, account.user_id))
    first = resident(bot, room_id)
    assert first.stay is None
    async with ada.join(room_id, can_host=False) as world:
        assert world.host == account.user_id
        for action in ("kick", "invite"):
            await moderate(ada, action, room_id, account)
        await until(lambda: (again := resident(bot, room_id)) is not first and again and again.stay)
        await until(lambda: world.host == account.user_id)
        await world.spawn({})
        await moderate(ada, "kick", room_id, account)
        await until(lambda: not bot.worlds)
    monkeypatch.setattr(CALL_WAIT, 0)
    await moderate(ada, "invite", room_id, account)
    await until(lambda: rooms.read_event(ada._session, room_id, CHECKPOINT, account.user_id))


async def test_a_named_room_that_is_closed_to_the_bot_holds_up_no_other(user, floor, monkeypatch):
    monkeypatch.setattr("worldroom.hosting.residents._FIRST_RETRY_S", 0.05)
    ada, account = await asyncio.gather(user("ada"), user("bot"))
    named = [await ada.create_world("W", scene=floor, hosts=[account.user_id]) for _ in range(2)]
    await moderate(ada, "kick", named[0], account)
    async with host_bot(account, None, worlds=Worlds(rooms=tuple(named))) as bot:
        assert bot.worlds == named[1:] and "private" in bot.residents.problem
        await moderate(ada, "invite", named[0], account)
        await until(lambda: bot.worlds == sorted(named) and not bot.residents.problem)


async def test_a_checkpoint_that_failed_is_made_at_the_next_start_and_few_worlds_are_awake(
    user, floor, monkeypatch
):
    ada, account = await asyncio.gather(user("ada"), user("bot"))
    first, second = [
        await ada.create_world("W", scene=floor, hosts=[account.user_id]) for _ in range(2)
    ]

    async def fail(*_):
        raise Unreachable("The media repository is down.")

    def pointer():
        return rooms.read_event(ada._session, first, CHECKPOINT, account.user_id)

    with monkeypatch.context() as outage:
        outage.setattr(keeper, "upload_checkpoint", fail)
        outage.setattr("worldroom.hosting.resident.GIVE_WAY_S", 0.1)
        async with drowsy_bot(account, (ada.user_id,), sleep_after_s=600, max_awake=1) as bot:
            await until(lambda: len(bot.worlds) == 2)
            async with ada.join(first, can_host=False) as world:
                await world.spawn({})
            async with ada.join(second, can_host=False):
                assert resident(bot, first).stay is None
    assert not await pointer()

    upload, is_saving = keeper.upload_checkpoint, asyncio.Event()

    async def slowly(*arguments):
        is_saving.set()
        await asyncio.sleep(0.5)
        return await upload(*arguments)

    monkeypatch.setattr(keeper, "upload_checkpoint", slowly)
    monkeypatch.setattr(CALL_WAIT, 0)
    async with drowsy_bot(account) as bot:
        await until(is_saving.is_set)
        assert resident(bot, second).stay is None
    assert await pointer()  # though it was stopped while the world fell asleep


async def test_one_account_in_every_awake_world_gives_a_place_up_but_not_to_itself():
    places = Places(max_awake=4)

    async def wait_for_a_place(account):
        async with places.taking({account}):
            await asyncio.Future()

    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        shared = await enter(places.taking({"eve", "bob"}))
        own = [await enter(places.taking({"eve"})) for _ in range(3)]
        for account, gives_way in (("eve", False), ("ada", True)):
            await enter(in_background(wait_for_a_place(account)))
            await asyncio.sleep(0)
            assert not places.take_back(shared)
            assert places.take_back(own[0]) is gives_way
