import asyncio
import itertools

import pytest
from aiohttp import web

import worldroom
from waiting import near, next_event, until
from worldroom.matrix import inbox, rooms, sync
from worldroom.matrix.device_files import DeviceFiles
from worldroom.matrix.session import Session
from worldroom.testing import Homeserver


def connect(account, **options):
    return worldroom.connect(
        homeserver=account.homeserver, access_token=account.access_token, **options
    )


async def test_chat_from_before_entering_is_never_replayed(hosted, register):
    room_id, owner, _ = hosted
    account = await register("ada")
    for round_ in range(3):  # a new member first, then one whose sync Synapse has cached
        await rooms.say(owner._session, room_id, "old")
        async with connect(account) as client:
            heard = []
            with client._account._inbox.listening(heard.append):
                async with client.join(room_id) as world:
                    events = world.events()
                    await rooms.say(owner._session, room_id, f"new {round_}")
                    chat = await next_event(events, worldroom.Chat)
            assert chat == worldroom.Chat(owner.user_id, f"new {round_}")
            news = [batch.rooms[room_id] for batch in heard if room_id in batch.rooms]
            assert [line.text for each in news for line in each.chat] == [chat.text]


async def test_play_goes_on_through_an_outage_and_chat_resumes_once(tmp_path, user, floor):
    with Homeserver(tmp_path / "server") as server:
        ada, bob = await user("ada", server), await user("bob", server)
        room_id = await ada.create_world("W", scene=floor, public=True)
        async with ada.join(room_id) as first, bob.join(room_id) as second:
            events = second.events()
            await first.say("before")
            assert (await next_event(events, worldroom.Chat)).text == "before"
            await asyncio.to_thread(server.stop)
            with pytest.raises(worldroom.WorldroomError, match="Cannot reach the homeserver"):
                await first.say("lost")
            await second.me.walk_to((2, 0, 0))
            await until(lambda: near(first.people[second.me.visit].position, (2, 0, 0), 0.06))
            await asyncio.to_thread(server.start)
            await first.say("after")
            assert (await next_event(events, worldroom.Chat)).text == "after"


async def test_backoff_doubles_up_to_a_bound_keeps_its_place_and_ends_with_the_token(
    website, monkeypatch
):
    failures = [
        lambda: web.Response(status=502),
        lambda: web.Response(text="<html>"),
        lambda: web.json_response({"rooms": 5}),
    ]
    script = [*itertools.islice(itertools.cycle(failures), 9)]
    script.append(lambda: web.json_response({"next_batch": "s2"}))
    script.append(lambda: web.json_response({"errcode": "M_UNKNOWN_TOKEN"}, status=401))
    asked, waits, batches, real_sleep = [], [], [], asyncio.sleep

    async def answer(request):
        asked.append(request.query["since"])
        return script.pop(0)()

    async def sleep(seconds):
        waits.append(seconds)
        await real_sleep(0)

    async with Session(await website(answer), "@a:x", "D", "token") as session:
        with monkeypatch.context() as patch:
            patch.setattr(asyncio, "sleep", sleep)
            await sync.sync_until_logged_out(session, "s1", batches.append)
    assert asked == ["s1"] * 10 + ["s2"]
    assert len(waits) == 9 and waits[0] <= 0.5 and 10 < waits[-1] <= 15 and max(waits) <= 15
    assert [bool(batch.problem) for batch in batches] == [True] * 9 + [False, True]
    assert batches[-1].logged_out


def test_a_malformed_event_costs_only_itself():
    good = {"type": "m.room.message", "sender": "@b:x", "content": {"body": "hi"}}
    timeline = [7, {"type": [], "content": 1}, good | {"content": {"body": 5}}, good]
    signal = {"type": "dev.worldroom.probe", "sender": "@b:x", "content": {}}
    signals = [signal | {"content": None}, signal | {"content": {"a": "\ud800"}}, signal]
    body = {
        "next_batch": "s",
        "rooms": {"join": {"!r": {"timeline": {"events": timeline}}}},
        "to_device": {"events": signals},
    }
    batch = sync.read_batch(body, "@a:x")
    assert batch.rooms["!r"].chat == [sync.ChatLine("@b:x", "hi")] and len(batch.signals) == 1


async def test_three_clients_share_one_device_and_go_on_when_the_one_that_syncs_exits(
    hosted, register, stack, enter
):
    room_id, owner, _ = hosted
    account = await register("ada")
    async with connect(account) as holder, holder.join(room_id):
        others = [await stack.enter_async_context(worldroom.connect()) for _ in range(2)]
        worlds = [await enter(client, room_id) for client in others]
        assert len(worlds[1].people) == 3
        assert not any(client._account._inbox._lock.is_locked for client in others)
        streams = [world.events() for world in worlds]
    for text in ("one", "two"):
        await rooms.say(owner._session, room_id, text)
        for stream in streams:
            assert (await next_event(stream, worldroom.Chat)).text == text
    assert sum(client._account._inbox._lock.is_locked for client in others) == 1
    for client in others:
        assert (await enter(client, room_id)).host


@pytest.mark.parametrize("name", ["lock", "doorway"])
async def test_a_device_file_that_cannot_be_written_is_named_and_outwaited(user, name, monkeypatch):
    monkeypatch.setattr(inbox, "_DISK_RETRY_S", 0.05)
    account = (await user("ada"))._account
    files = DeviceFiles(account.data_dir, account.session.user_id, account.session.device_id)
    getattr(files, name).mkdir()
    with pytest.raises(worldroom.WorldroomError, match=r"Cannot write in .*devices: "):
        await account.wait_until_live()
    getattr(files, name).rmdir()
    await until(lambda: account.problem is None)
    await account.wait_until_live()
