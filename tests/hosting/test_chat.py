"""Running a world from its room's chat."""

import asyncio
import io
import json
import zipfile

import pytest
from chatting import Member
from inviting import host_bot
from nio.crypto.attachments import decrypt_attachment

from models import boxes_scene, flat_scene
from waiting import until
from worldroom.cli.adopt import adopt
from worldroom.hosting.chat import answers, things, turns
from worldroom.hosting.settings import Chat, Invitations
from worldroom.matrix import avatars, media, rooms
from worldroom.matrix.session import v3
from worldroom.matrix.state import CONFIG, ENCRYPTION, WORLD
from worldroom.replication.signals import GUEST_KEY

CRATE = boxes_scene([((0, 0, 0), (1, 1, 1))], spawn=None)
BRISK = Chat(commands_per_minute=600)


def asleep(account, chat=BRISK):
    """A bot that takes invitations enters no world until it is needed."""
    return host_bot(account, None, invitations=Invitations(users=("@nobody:localhost",)), chat=chat)


async def download(client, url):
    return await media.download(client._session, url, 2**24, lambda *_: None)


@pytest.fixture(autouse=True)
def no_wait_for_another_host(monkeypatch):
    monkeypatch.setattr("worldroom.replication.election.SHORT_WAIT_S", 0)


@pytest.fixture
async def world(user, stack, floor, request):
    """(room ID, its owner, the account of its bot, which is not running)"""
    ada, bot = await asyncio.gather(user("ada"), user("bot"))
    encrypted = getattr(request, "param", "") == "encrypted"
    plan = {"scene": floor, "public": True, "encrypted": encrypted, "hosts": [bot.user_id]}
    room_id = await ada.create_world("W", **plan)
    await rooms.join_world(bot._session, room_id)
    return room_id, await Member.of(stack, ada, room_id), bot


async def test_an_ordinary_encrypted_room_becomes_a_world_and_is_run_from_its_chat(user, stack):
    owner, guest, account = await asyncio.gather(user("ada"), user("bob"), user("bot"))
    path = v3("profile", guest.user_id, "displayname")
    await guest._session.request("PUT", path, {"displayname": "Bob Ó"})
    sealed = {"type": ENCRYPTION, "content": {"algorithm": "m.megolm.v1.aes-sha2"}}
    plan = {"room_version": "12", "preset": "public_chat", "initial_state": [sealed]}
    room_id = (await owner._session.request("POST", v3("createRoom"), plan))["room_id"]
    ada, bob = [await Member.of(stack, each, room_id) for each in (owner, guest)]
    allowed = Invitations(users=(ada.user_id,))
    bot = await stack.enter_async_context(host_bot(account, None, invitations=allowed, chat=BRISK))
    await owner._session.call(lambda nio: nio.room_invite(room_id, account.user_id))
    [greeting] = await until(lambda: ada.lines)
    assert "power 50" in greeting.text and greeting.post.msgtype == "m.notice"

    scene = await ada.post("Höhle 1.GLB", flat_scene())
    assert "!world scene" in (await ada.answer(scene)).text
    assert "I need power 50" in await ada.ask("!world scene")
    assert "you have 0" in await bob.ask("!world scene", scene)
    await ada.set_power(account.user_id, 50)
    said = await ada.ask(" !World  SCENE ")
    assert "Höhle 1.GLB is the scene" in said and "not encrypted" in said
    assert f"{bot.url}/#/world/" in said and "worldroom adopt" in said
    await until(lambda: ada.watch.state.to_room().rules.hosts == (account.user_id,))
    assert await download(owner, ada.watch.state.scene_url) == flat_scene()
    assert "Nobody" in await bob.ask("!world who")
    [resident] = bot.residents
    assert resident.stay is None

    assert "worldroom adopt" in await bob.ask("!world avatar", scene)
    await adopt(owner._account, room_id, [], None)
    await avatars.choose_avatar(guest._session, "mxc://localhost/older")
    await until(lambda: resident.watch.state.avatar_url(bob.user_id))
    assert "your avatar" in (await bob.answer(await bob.post("a.vrm", CRATE, "!world avatar"))).text
    world = await stack.enter_async_context(guest.join(room_id, can_host=False))
    worn = (await rooms.read_state(guest._session, room_id)).avatar_url(bob.user_id)
    assert await download(owner, worn) == CRATE
    assert f"Bob Ó ({bob.user_id})" in await ada.ask("!world who")

    await ada.write(CONFIG, ada.watch.state.content(CONFIG) | {"limits": {"cards_per_member": 1}})
    assert "is an object of yours" in await bob.ask("!world object @room's crate")
    [card] = await until(lambda: list(world.cards.values()))
    assert card.spec["name"] == "@room's crate" and card.position[2] < -1.5
    assert "allows each member 1 cards" in await bob.ask("!world object")
    listed = await ada.ask("!world objects bob ó")
    assert card.id in listed and bob.user_id in listed and "@room" not in listed

    exported = (await ada.answer(await ada.send("!world export"))).post.attachment
    seal = exported.seal
    data = decrypt_attachment(await download(owner, exported.url), seal.key, seal.sha256, seal.iv)
    [saved] = json.loads(zipfile.ZipFile(io.BytesIO(data)).read("world.json"))["cards"]
    assert (saved["id"], saved["owner"]) == (card.id, bob.user_id)
    assert "takes power 50" in await bob.ask("!world export")

    way_back = "!world" + (await bob.ask("!world clear")).partition("!world")[2]
    await until(lambda: not world.cards)
    assert "takes power 50" in await bob.ask(way_back)
    assert (await ada.ask(way_back)).endswith(": 1")
    await until(lambda: card.id in world.cards)

    def spoil(file):
        file["hashes"]["sha256"] = "A" * 43

    assert "hash" in (await ada.answer(await ada.post("b.glb", CRATE, "!world scene", spoil))).text
    before = len(await ada.answers())
    await ada.send_in_the_clear("!world clear all")
    assert "Did you mean !world link?" in await ada.ask("!world lnk")
    assert len(await ada.answers()) == before + 1 and card.id in world.cards


@pytest.mark.parametrize("world", ["encrypted"], indirect=True)
async def test_commands_run_once_across_restarts_and_a_kill_before_the_answer(world, monkeypatch):
    room_id, ada, account = world
    async with asleep(account):
        first = await ada.post("crate.glb", CRATE, "!world object one")
        await ada.answer(first)
    second, deleted = await ada.send("!world object two"), await ada.send("!world object never")
    await ada.client._session.call(lambda nio: nio.room_redact(room_id, deleted))
    await ada.send("!world object notice", msgtype="m.notice")
    await ada.send("!world object edit", **{"m.new_content": {"body": "!world object edit"}})
    await ada.send("!world object guest", **{GUEST_KEY: "guest:x"})

    async def killed_before_answering():
        reached = asyncio.Event()

        async def hang(*_):
            reached.set()
            await asyncio.Future()

        with monkeypatch.context() as patch:
            patch.setattr(answers.Answers, "send", hang)
            async with asleep(account):
                await asyncio.wait_for(reached.wait(), 30)

    await killed_before_answering()
    async with asleep(account):
        listing = await ada.send("!world objects")
        assert (await ada.answer(listing)).text.startswith("Objects: 2\n")
    clear = await ada.send("!world clear")
    await killed_before_answering()
    async with (
        asleep(account, Chat(commands=False)),
        ada.client.join(room_id, can_host=False) as inside,
    ):
        later = await inside.spawn({"name": "made since"})
        assert list(inside.cards) == [later.id]
    async with asleep(account):
        await ada.answer(clear)
        left = await ada.send("!world objects")
        assert later.id in (await ada.answer(left)).text
        monkeypatch.setattr(things, "LATE_MS", -60_000)  # as if sent before that was made
        assert "nothing to clear" in (await ada.answer(late := await ada.send("!world clear"))).text
    assert [each for _, each in await ada.answers()] == [first, second, listing, clear, left, late]


async def test_one_of_two_bots_acts_and_the_other_takes_over(world, user, monkeypatch):
    for name in ("BEAT_S", "SILENCE_S", "SETTLE_S", "DEFER_S"):
        monkeypatch.setattr(turns, name, getattr(turns, name) / 4)
    room_id, ada, account = world
    other = await user("other")
    await adopt(ada.client._account, room_id, [other.user_id], None)
    await rooms.join_world(other._session, room_id)
    best, second = sorted((account, other), key=lambda bot: -ada.watch.room().lot(bot.user_id))
    send, takes_s = answers.Answers.send, 1.3 * turns.SILENCE_S

    async def slowly(*arguments):
        await asyncio.sleep(takes_s)
        await send(*arguments)

    monkeypatch.setattr(answers.Answers, "send", slowly)
    async with asleep(second):
        async with asleep(best):
            await ada.answer(slow := await ada.send("!world help"))
        takes_s = 0
        await ada.answer(alone := await ada.send("!world link"))
    assert await ada.answers() == [(best.user_id, slow), (second.user_id, alone)]


async def test_a_flood_waits_or_is_refused_while_another_mends_a_broken_scene(
    world, user, stack, floor
):
    room_id, ada, account = world
    await ada.write(WORLD, {"scene_url": "mxc://localhost/gone"})
    eve = await Member.of(stack, await user("eve"), room_id)
    flood = [await eve.send("!world help") for _ in range(13)]
    async with asleep(account, Chat(commands_per_minute=3)):
        await eve.answer(flood[2])
        local = {"msgtype": "m.file", "filename": "x.glb", "url": floor.as_uri()}
        assert "not an mxc:// URL" in await ada.ask("!world scene", **local)
        broken = await ada.post("x.glb", b"glTF and no more", "!world scene")
        assert (await ada.answer(broken)).text.startswith("x.glb: ")
        mended = await ada.post("y.glb", flat_scene(20), "!world scene")
        assert "is the scene now" in (await ada.answer(mended)).text
        assert await download(ada.client, ada.watch.state.scene_url) == flat_scene(20)
    by_then = [each for _, each in await ada.answers() if each in flood]
    assert by_then == flood[: len(by_then)] and len(by_then) < 10

    flood += [await eve.send("!world help") for _ in range(len(by_then))]
    async with asleep(account):
        assert "did not run" in (await eve.answer(flood[-1])).text
    async with asleep(account):
        await eve.answer(last := await eve.send("!world link"))
    answered = [each for _, each in await ada.answers() if each in (*flood, last)]
    assert answered == [*flood[: len(by_then) + 10], flood[-1], last]
