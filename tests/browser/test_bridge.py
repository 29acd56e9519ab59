"""hydrogen and matrix-js-sdk in a bridged call. By their names, amy calls the bot, and it zoe."""

import asyncio
import math
from functools import partial

import pytest
from browser import calling
from browser.calling import HEARD_DB, UNHEARD_DB, Stranger, place_of
from chatting import Member
from inviting import host_bot

from signals import hear_until, left_over_right_db, speaking, tone, tone_db
from waiting import near, until
from worldroom.cli.bridge import set_bridge
from worldroom.hosting.settings import Chat, Invitations, Worlds
from worldroom.matrix import rooms
from worldroom.matrix.session import v3
from worldroom.matrix.state import CALL_MEMBER, CONFIG
from worldroom.worlds import space

AMY_HZ, ZOE_HZ, PAT_HZ = 400, 700, 1500


@pytest.fixture
def chromium_flags():
    return calling.FLAGS


@pytest.fixture
def call(stack, browse, homeserver):
    return partial(Stranger.joining, stack, browse, homeserver)


def both_are_heard(samples):
    return min(tone_db(samples, AMY_HZ), tone_db(samples, ZOE_HZ)) > -45


@pytest.mark.parametrize("chromium_flags", [[*calling.FLAGS, calling.STEREO]], ids=["stereo"])
async def test_hydrogen_calls_and_is_called_and_its_avatars_walk_and_talk_among_ours(
    hosted, user, enter, call
):
    room_id, owner, host = hosted
    bot = host.host
    await set_bridge(owner._session, room_id, True)
    pat, *accounts = await asyncio.gather(user("pat"), user("amy"), user("zoe"))
    world, amy, zoe = await asyncio.gather(
        enter(pat, room_id),
        call(accounts[0], "hydrogen", room_id, AMY_HZ, [-2, 0, 0]),
        call(accounts[1], "hydrogen", room_id, at=[2, 0, 0]),
    )
    await until(lambda: near(place_of(world, amy.user_id), (-2, 0, 0), 0.01))
    await until(lambda: near(place_of(world, zoe.user_id), (2, 0, 0), 0.01))
    await until(lambda: zoe.run("call.peers().length === 2"))
    await zoe.run(f"call.unmute(tone({ZOE_HZ}))")  # which takes a second offer, from her
    heard = await hear_until(world, both_are_heard)
    assert tone_db(heard[:, 0], AMY_HZ) > tone_db(heard[:, 1], AMY_HZ) + 2
    assert tone_db(heard[:, 1], ZOE_HZ) > tone_db(heard[:, 0], ZOE_HZ) + 2

    async def has_only_pat_in_her_mix():
        pats, *others = [max(await amy.levels(bot, hz)) for hz in (PAT_HZ, ZOE_HZ, AMY_HZ)]
        return pats > HEARD_DB and max(others) < UNHEARD_DB

    async with speaking(world, tone(PAT_HZ)):
        await amy.until_hearing(bot, PAT_HZ, lambda left, right: right > left + 3)
        await zoe.until_hearing(bot, PAT_HZ, lambda left, right: left > right + 3)
        await zoe.until_hearing(amy.user_id, AMY_HZ)
        await until(has_only_pat_in_her_mix)
        await amy.run(f"stock.turn({math.pi})")
        await amy.until_hearing(bot, PAT_HZ, lambda left, right: left > right + 3)
    [turned] = [each.rotation for each in world.people.values() if each.user_id == amy.user_id]
    assert near(space.rotated((0, 0, -1), turned), (0, 0, 1), 0.01)

    await zoe.run("call.leave()")
    await amy.move(await amy.run("stock.avatar"), (2, 0, -1))
    await world.me.walk_to((0, 0, -1))
    await until(lambda: near(place_of(world, amy.user_id), (2, 0, -1), 0.01))
    await until(lambda: place_of(world, zoe.user_id) is None)
    await hear_until(world, lambda samples: left_over_right_db(samples) < -2)

    async def sees_pat_alone():
        places = list((await amy.seen(bot, "avatar")).values())
        return len(places) == 1 and near(places[0], world.me.position, 0.01)

    await until(sees_pat_alone)
    assert await amy.run("stock.faults") == await zoe.run("stock.faults") == []


async def test_js_sdk_wakes_a_bot_both_ways_stands_at_the_spawn_and_obeys_bans_and_the_switch(
    user, enter, call, stack, floor
):
    owner, account, *accounts = await asyncio.gather(*map(user, ("pat", "bot", "amy", "zoe")))
    room_id = await owner.create_world("W", scene=floor, public=True, hosts=[account.user_id])
    await rooms.join_world(account._session, room_id)
    settings = {
        "invitations": Invitations(users=("@nobody:localhost",)),
        "worlds": Worlds(sleep_after_s=1),
        "chat": Chat(commands_per_minute=600),
    }
    bot = await stack.enter_async_context(host_bot(account, None, **settings))
    pat, member = [await Member.of(stack, each, room_id) for each in (owner, await user("bob"))]
    assert "you have 0" in await member.ask("!world bridge on")
    assert "is off" in await member.ask("!world bridge")
    assert "The bridge is on" in await pat.ask("!world bridge ON")
    [resident] = bot.residents
    assert resident.stay is None

    amy, zoe = await asyncio.gather(
        call(accounts[0], "jsSdk", room_id, AMY_HZ), call(accounts[1], "jsSdk", room_id, ZOE_HZ)
    )
    await until(
        lambda: resident.stay and len(resident.stay.visit.peer.follower.replica.roster) == 2
    )
    world = await enter(owner, room_id)
    assert place_of(world, amy.user_id) == place_of(world, zoe.user_id) == (0, 0, 0)
    await hear_until(world, both_are_heard)
    async with speaking(world, tone(PAT_HZ)):
        await asyncio.gather(*(each.until_hearing(account.user_id, PAT_HZ) for each in (amy, zoe)))

    await owner._session.request("POST", v3("rooms", room_id, "ban"), {"user_id": zoe.user_id})
    await until(lambda: place_of(world, zoe.user_id) is None)
    await hear_until(world, lambda it: tone_db(it, ZOE_HZ) < -70 < tone_db(it, AMY_HZ))
    assert await pat.ask("!world bridge off") == "The bridge is off."
    await until(lambda: place_of(world, amy.user_id) is None)
    await until(lambda: pat.watch.state.content(CALL_MEMBER, account.user_id) == {"m.calls": []})
    assert pat.watch.state.content(CONFIG)["hosts"] == [account.user_id]


async def test_crates_change_hands_nonsense_harms_nothing_and_the_bridge_follows_the_host(
    user, enter, call, floor
):
    owner, first, second, account = await asyncio.gather(*map(user, ("pat", "bot", "bot", "amy")))
    hosts = [first.user_id, second.user_id]
    room_id = await owner.create_world("W", scene=floor, public=True, hosts=hosts, encrypted=True)
    await set_bridge(owner._session, room_id, True)
    async with first.join(room_id, avatar=False) as host:
        world, amy = await asyncio.gather(
            enter(owner, room_id), call(account, "hydrogen", room_id, at=[3, 0, 0])
        )
        # With no microphone she offers data alone, and the bridge adds its audio.
        async with speaking(world, tone(PAT_HZ)):
            await amy.until_hearing(first.user_id, PAT_HZ)
        await enter(second, room_id, avatar=False)
        crate = await hand_a_crate_to_and_fro(world, amy, first.user_id)
        await talk_nonsense(world, amy, first.user_id, crate)
        await be_refused(owner, host, amy, first.user_id, crate)
        await amy.run("stock.create('mirror-ball', [6, 0.5, 0])")
        [old_ball] = await until(lambda: world.cards.keys() - {crate})

    await until(lambda: world.host == second.user_id)
    await until(lambda: world.cards.keys() - {crate, old_ball} and old_ball not in world.cards)
    assert len(world.cards) == 2 and near(place_of(world, amy.user_id), (3, 0, 0), 0.01)
    async with speaking(world, tone(PAT_HZ)):
        await amy.until_hearing(second.user_id, PAT_HZ)
    assert await amy.peers() == [second.user_id] and await amy.run("stock.faults") == []
    await amy.run("call.leave()")
    await until(lambda: list(world.cards) == [crate])


async def shown_crate(amy, bot, unlike=None):
    async def found():
        return (await amy.seen(bot, "small-crate")).keys() - {unlike}

    [nid] = await until(found)
    return nid


async def hand_a_crate_to_and_fro(world, amy, bot):
    nid = await amy.run("stock.create('small-crate', [3, 0.5, -2])")
    [crate] = await until(lambda: list(world.cards))
    card = world.cards[crate]
    assert (card.owner, card.spec["noSave"], card.spec["scale"]) == (amy.user_id, True, 1)
    await amy.move(nid, (1.5, 0.5, -1))
    await until(lambda: near(world.cards[crate].position, (1.5, 0.5, -1), 0.01))
    assert await amy.seen(bot, "small-crate") == {}

    await world.grab(crate)
    ours = await shown_crate(amy, bot)
    await until(lambda: amy.run(f"!stock.own.has({nid})"))
    await world.release(crate)
    await until(lambda: world.cards[crate].holder is None and world.cards[crate].position[1] < 0.55)

    copy = await amy.run(f"stock.take({ours})")
    await amy.move(copy, (3, 1.5, -1.5))
    await until(lambda: near(world.cards[crate].position, (3, 1.5, -1.5), 0.1))
    assert world.cards[crate].holder == amy.user_id and list(world.cards) == [crate]
    await amy.move(copy, (3, 0.5, -1.5))
    await shown_crate(amy, bot)
    await until(lambda: world.cards[crate].holder is None)
    await until(lambda: amy.run(f"!stock.own.has({copy})"))
    return crate


async def talk_nonsense(world, amy, bot, crate):
    [person], nid = await amy.seen(bot, "avatar"), await shown_crate(amy, bot)
    voice, own = await amy.run(f"[stock.voices['{bot}'], stock.avatar]")
    one, nan = (1).to_bytes(4), bytes.fromhex("7fc00000")
    bodies = [
        (200, b"?"),
        (0, b"\xff" * 4),
        (0, one + (own + 2**20).to_bytes(4) + b"\x06teapot" + bytes(4)),
        (0, one + (own + 2**20 + 1).to_bytes(4) + b"\x0bsmall-crate" + bytes(4)),
        (2, one + (own + 2**20 + 1).to_bytes(4) + b"\x00\x02" + one),
        (2, one + own.to_bytes(4) + b"\x00\x07" + nan * 2 + bytes.fromhex("7f7fffff")),
        (2, one + nid.to_bytes(4) + b"\x00\x02" + bytes.fromhex("42c80000")),
        (1, one + nid.to_bytes(4)),
        (9, bytes(4)),
        (9, person.to_bytes(4)),
        (9, voice.to_bytes(4)),
    ]
    packets = [[], [2], *([action, *bytes(12), *body] for action, body in bodies)]
    await amy.run("(packets) => packets.forEach((each) => stock.broadcast(each))", packets)

    async def shown_afresh():
        has_voice = await amy.run(f"stock.voices['{bot}']") != voice
        return has_voice and (now := await amy.seen(bot, "avatar")) and person not in now

    await until(shown_afresh)
    assert list(world.cards) == [crate] and near(world.cards[crate].position, (3, 0.5, -1.5), 0.3)
    assert near(place_of(world, amy.user_id), (3, 0, 0), 0.01)


async def be_refused(owner, world, amy, bot, crate):
    """She may neither grab nor make cards for a while."""
    session, room_id = owner._session, world.room_id
    config = await rooms.read_event(session, room_id, CONFIG)

    async def allow(rights):
        await rooms.write_event(session, room_id, CONFIG, "", config | {"rights": rights})
        await until(lambda: world._stay.visit.peer.room.rules.grab == rights["grab"])

    await allow({"grab": 50, "spawn": 50})
    ball = await amy.run("stock.create('small-ball', [5, 1, 0])")
    nid = await shown_crate(amy, bot)
    copy = await amy.run(f"stock.take({nid})")
    await amy.move(copy, (3, 2, -1.5))
    await shown_crate(amy, bot, unlike=nid)
    await until(lambda: amy.run(f"!stock.own.has({copy})"))
    assert list(world.cards) == [crate] and world.cards[crate].position[1] < 0.6
    await amy.run(f"stock.delete({ball})")
    await allow({"grab": 0})
