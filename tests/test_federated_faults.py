"""Real processes on two federating Synapses, with the people and the host on different ones."""

import asyncio
import itertools
import signal

import pytest
from namespaces import run_apart

from commands import Shell
from federation import two_servers
from waiting import until
from worldroom.matrix import rooms
from worldroom.matrix.state import CHECKPOINT


@pytest.fixture
def servers(tmp_path):
    with two_servers(tmp_path) as both:
        yield both


async def test_no_acknowledged_edit_is_lost_to_kills_or_an_outage(servers, user, floor, tmp_path):
    here, there = servers
    owner, guest = await user("owner", here), await user("guest", here)
    accounts = [await there.register(name) for name in ("first", "second")]
    shells = [Shell(tmp_path / name) for name in ("first", "second")]
    await asyncio.gather(*map(Shell.log_in, shells, accounts))
    bots = [account.user_id for account in accounts]
    room_id = await owner.create_world("W", scene=floor, public=True, hosts=bots)
    acknowledged, numbers = {}, itertools.count()

    async def keep_editing(world):
        while True:
            card = await world.spawn({"n": (number := next(numbers))})
            acknowledged[card.id] = {"n": number}
            await world.edit(card.id, edited=True)
            acknowledged[card.id] = {"n": number, "edited": True}

    async def some_more_edits():
        count = len(acknowledged)
        await until(lambda: editing.done() or len(acknowledged) > count + 5)
        assert not editing.done(), editing.exception()

    def assert_nothing_lost(world):
        for card_id, spec in acknowledged.items():
            assert world.cards[card_id].spec.items() >= spec.items()

    async with (
        shells[0].service("host", room_id) as first,
        shells[1].service("host", room_id) as second,
        guest.join(room_id, can_host=False) as world,
    ):
        services = dict(zip(bots, (first, second), strict=True))
        editing = asyncio.create_task(keep_editing(world))
        spare = world._stay.visit.peer.spare
        await until(lambda: spare.link and spare.link.is_open)
        await asyncio.gather(*(asyncio.to_thread(server.stop) for server in servers))
        await some_more_edits()  # with no homeserver at all
        await services.pop(world.host).stop(signal.SIGKILL)
        [(standby, survivor)] = services.items()
        await until(lambda: world.host == standby)
        await some_more_edits()
        assert_nothing_lost(world)
        assert len(world.cards) <= len(acknowledged) + 1  # and nothing was made twice
        await survivor.stop(signal.SIGKILL)  # now everyone is dead, and no checkpoint was written
        editing.cancel()
        await asyncio.wait([editing])

    await asyncio.gather(*(asyncio.to_thread(server.start) for server in servers))
    async with shells[bots.index(standby)].service("host", room_id) as restarted:
        async with guest.join(room_id, can_host=False) as world:
            assert_nothing_lost(world)
        assert (await restarted.stop()).status == 0

    async def checkpoint_has_arrived():
        return await rooms.read_event(owner._session, room_id, CHECKPOINT, standby)

    await until(checkpoint_has_arrived, limit_s=60)
    async with owner.join(room_id) as world:  # an empty disk, on the other server
        assert_nothing_lost(world)


def test_a_partition_makes_two_hosts_and_healing_makes_one_world(tmp_path):
    seen = run_apart("partition.py", tmp_path)
    assert seen["hosts_apart"] == seen["bots"]
    assert len(set(seen["hosts_healed"])) == 1
    left, right = seen["cards_healed"]
    assert left == right and set(left) == {"shared", "made left", "made right"}
    assert left["shared"] in ("left", "right")
    assert seen["history_of_shared"] == [["before", "left", "right"]] * 2
