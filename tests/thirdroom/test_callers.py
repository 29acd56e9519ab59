"""Several people in a bridged call, on real connections and with no browser."""

import asyncio
import contextlib

import pytest
from visitor import Visitor

from waiting import near, until
from worldroom.cli.bridge import set_bridge
from worldroom.client.background import in_background
from worldroom.matrix import rooms
from worldroom.matrix.state import CALL_MEMBER
from worldroom.thirdroom import bridge, caller, line, wire


@pytest.fixture
async def join(hosted, user, stack):
    """`await join("amy")` is a visitor. Such a name is below the bot's, so she calls it."""
    room_id, owner, host = hosted
    await set_bridge(owner._session, room_id, True)

    async def join(name, within=stack):
        client = await user(name)
        await rooms.join_world(client._session, room_id)
        visitor = Visitor(client._account, room_id, host.host)
        visitor.heard = []
        visitor.on_data = lambda data: visitor.heard.append(wire.pull(data))
        await within.enter_async_context(in_background(visitor.run()))
        return visitor

    return join


async def stand(visitor, world, at):
    def is_there():
        visitor.put(1, "avatar", at)
        found = (each for each in world.people.values() if each.user_id == visitor.user_id)
        return visitor.heard and any(near(each.position, at, 0.01) for each in found)

    await until(is_there)


async def take(visitor, nid, local_id, to):
    visitor.send(wire.push_claim(wire.Claim(nid), 0))
    return visitor.put(local_id, "small-crate", to)


async def test_a_claim_to_anothers_object_is_a_grab_only_if_it_is_free_and_within_reach(
    hosted, join
):
    world = hosted[2]
    amy, ann = await asyncio.gather(join("amy"), join("ann"))
    await asyncio.gather(stand(amy, world, (0, 0, 0)), stand(ann, world, (12, 0, 0)))
    nid = amy.put(2, "small-crate", (0, 2, -1))
    [crate] = await until(lambda: list(world.cards))

    copy = await take(ann, nid, 2, (12, 2, -1))
    await until(lambda: wire.Claim(copy) in ann.heard)
    amy.put(2, "small-crate", (1, 2, -1), is_new=False)
    await until(lambda: near(world.cards[crate].position, (1, 2, -1), 0.01))
    assert wire.Claim(nid) not in amy.heard and list(world.cards) == [crate]

    await stand(ann, world, (2, 0, 0))
    held = await take(ann, nid, 3, (2, 2, -1))
    await until(lambda: world.cards[crate].holder == ann.user_id and wire.Claim(nid) in amy.heard)
    await until(lambda: near(world.cards[crate].position, (2, 2, -1), 0.1))
    copy = await take(amy, held, 3, (0, 2, -1))
    await until(lambda: wire.Claim(copy) in amy.heard)
    assert world.cards[crate].holder == ann.user_id and wire.Claim(held) not in ann.heard


async def test_floods_are_hung_up_on_and_the_others_stay(hosted, join, caplog, monkeypatch):
    monkeypatch.setattr(caller, "BYTES_PER_S", 50_000)
    world = hosted[2]
    visitors = await asyncio.gather(*map(join, ("amy", "ann", "abe", "ada")))
    await asyncio.gather(*(stand(each, world, (0, 0, 0)) for each in visitors))
    texter, claimer, updater, bystander = visitors
    empty_updates = b"\x02" + bytes(12) + (2000).to_bytes(4) + bytes(6 * 2000)

    def are_out():
        if texter.connection and not texter.connection.is_backed_up:
            texter.connection.send("x" * 15_000)
        claimer.send(wire.push_claim(wire.Claim(0), 0))
        updater.send(empty_updates)
        return [each.user_id for each in world.people.values()] == [bystander.user_id]

    await until(are_out)
    await until(lambda: caplog.text.count("too much, too fast") == 3)


async def test_made_up_calls_take_no_place_and_whoever_had_to_wait_is_called_back(
    hosted, join, user, monkeypatch, caplog
):
    room_id, _, world = hosted
    monkeypatch.setattr(bridge, "MAX_CALLERS", 1)
    monkeypatch.setattr(line, "CALL_BACK_S", 0.2)
    ghost = await user("zed")
    await rooms.join_world(ghost._session, room_id)
    device = {"device_id": "GONE", "session_id": "s", "expires_ts": 2**52}
    calls = [{"m.call_id": f"made-up-{number}", "m.devices": [device]} for number in range(9)]
    async with contextlib.AsyncExitStack() as first:
        await stand(await join("amy", first), world, (0, 0, 0))
        ann = await join("ann")
        await until(lambda: f"{ann.user_id} has to wait" in caplog.text)
        await rooms.write_event(
            ghost._session, room_id, CALL_MEMBER, ghost.user_id, {"m.calls": calls}
        )
        assert len(world.people) == 1
    await stand(ann, world, (1, 0, 0))
    state = world._stay.watch.state
    await until(lambda: len(state.content(CALL_MEMBER, world.host)["m.calls"]) == 2)
