"""Walking up to things, following and carrying, in simulated time."""

import asyncio
import math

import pytest
from simulated import acting

from models import boxes_scene
from waiting import near
from worldroom import Refused, TriggerEntered, WorldroomError
from worldroom.worlds import space

FLOOR = ((-40, -1, -40), (40, 0, 40))
WALL = ((-3, 0, -4.1), (3, 3, -4))
CRATE = {"name": "crate", "body": "dynamic", "scale": 0.4}


@pytest.fixture
def play():
    with acting(boxes_scene([FLOOR, WALL])) as play:
        yield play


def forward(world):
    return space.rotated((0, 0, -1), world.people[world.me.visit].rotation)


def test_walking_to_a_card_ends_beside_it_on_its_side_of_a_wall(play):
    async def script(world):
        solid = await world.spawn({"body": "static", "translation": [6, 1, 0], "scale": 2})
        await world.me.walk_to(solid.position)
        assert near(world.me.position, (4.3, 0, 0), 0.05) and near(forward(world), (1, 0, 0), 0.02)

        await world.me.walk_to((0, 0, -3.4))
        hidden = await world.spawn({"shape": "box", "translation": [0, 0.1, -4.3], "scale": 0.2})
        await world.me.walk_to(hidden)
        assert world.me.position[2] < -4.1 and near(world.me.position, hidden.position, 1)

        await world.spawn({"body": "static", "translation": [9, 0.4, 9], "scale": [3, 0.8, 3]})
        cup = await world.spawn({"shape": "box", "translation": [9, 0.85, 9], "scale": 0.1})
        await world.me.walk_to(cup.id, sprint=True)
        assert near(world.me.position, (9, 0, 9), 2.8)

        zone = await world.spawn({"body": "trigger", "translation": [14, 0.5, 9]})
        events = world.events()
        await world.me.walk_to(zone)
        assert await anext(e.trigger async for e in events if type(e) is TriggerEntered) == zone.id

    play(script, "bot")


def test_walking_to_what_is_gone_or_out_of_reach_says_so(play):
    async def script(world):
        far = await world.spawn({"shape": "box", "translation": [30, 0.5, 0]})
        walk = asyncio.create_task(world.me.walk_to(far))
        await asyncio.sleep(0.5)
        await world.delete(far.id)
        with pytest.raises(WorldroomError, match="is gone"):
            await walk
        with pytest.raises(Refused, match="Nobody and nothing in view"):
            await world.me.walk_to(far)
        adrift = await world.spawn({"shape": "box", "translation": [50, 0, 0]})
        with pytest.raises(WorldroomError, match="no floor"):
            await world.me.walk_to(adrift)
        for bad in (world.me.visit, adrift.id, "nobody", 7):
            with pytest.raises(Refused):
                await world.me.follow(bad)

    play(script, "bot")


def test_following_keeps_up_round_a_wall_and_through_failover_until_they_leave(play):
    play.add_standby()

    async def script(world, ada):
        following = asyncio.create_task(world.me.follow(ada.me.visit, distance=2))
        gaps = []

        async def lead(*places):
            for place in places:
                walk = asyncio.create_task(ada.me.walk_to(place))
                while not (await asyncio.wait([walk], timeout=0.1))[0]:
                    gaps.append(math.dist(world.me.position, ada.me.position))
            await asyncio.sleep(1.5)
            assert near(world.me.position, ada.me.position, 2.7) and not following.done()

        await lead((8, 0, 0), (0, 0, -7))
        assert max(gaps) < 5.5
        rested_at = world.me.position
        play.crash_host()
        await asyncio.sleep(7)
        assert near(world.me.position, rested_at, 0.002)
        await lead((-8, 0, -7))
        play.leave(ada)
        await asyncio.wait_for(following, 6)

    play(script, "bot", "ada")


def test_following_waits_where_there_is_no_way_and_stops_when_cancelled(play):
    async def script(world, ada):
        await ada.me.walk_to((5, 0, 0))
        pen = [
            await ada.spawn({"body": "static", "translation": [x, 1, z], "scale": [w, 2, d]})
            for x, z, w, d in ((3, 0, 0.2, 4), (7, 0, 0.2, 4), (5, 2, 4, 0.2), (5, -2, 4, 0.2))
        ]
        await asyncio.sleep(0.3)
        following = asyncio.create_task(world.me.follow(ada.me.visit, distance=1))
        await asyncio.sleep(0.2)
        assert near(world.me.position, (0, 0, 0), 0.1) and not following.done()
        await ada.delete(pen[0].id)
        await asyncio.sleep(4)
        assert near(world.me.position, (4, 0, 0), 0.2)
        following.cancel()
        await ada.me.walk_to((0, 0, 0))
        assert near(world.me.position, (4, 0, 0), 0.2)

    play(script, "bot", "ada")


def test_a_card_is_carried_in_front_put_down_and_thrown(play):
    async def script(world, ada):
        me = world.me
        await ada.me.walk_to((-2, 0, 3))
        crate = await ada.spawn(CRATE | {"translation": [4, 0.2, 0]})
        other = await ada.spawn(CRATE | {"translation": [0, 0.2, 9]})
        shelf = await ada.spawn({"body": "static", "translation": [-6, 0.7, 0], "scale": 1.4})
        await asyncio.sleep(0.3)
        with pytest.raises(Refused, match="not carrying"):
            await me.throw()
        with pytest.raises(Refused, match="dynamic"):
            await me.carry(shelf)
        await me.carry(crate)
        with pytest.raises(Refused, match="Put it down first"):
            await me.carry(other)
        for place in ((4, 0, 4), (4, 0, 1)):
            await me.walk_to(place)
            await asyncio.sleep(0.6)
            hand = space.add(space.add(place, (0, 1.1, 0)), space.scaled(forward(world), 0.88))
            assert me.carrying == crate.id and near(ada.cards[crate.id].position, hand, 0.05)

        await me.put_down(shelf)
        await asyncio.sleep(1)
        assert me.carrying is None and near(ada.cards[crate.id].position, (-6, 1.6, 0), 0.08)

        await me.carry(crate)
        with pytest.raises(Refused, match="too far"):
            await me.throw((500, 0, 0))
        await me.throw((6, 0.2, 6))
        misses = []
        for _ in range(100):
            await asyncio.sleep(0.02)
            misses.append(math.dist(ada.cards[crate.id].position, (6, 0.2, 6)))
        assert min(misses) < 0.6 and ada.cards[crate.id].holder is None

    play(script, "bot", "ada")


def test_a_place_inside_a_wall_is_refused_and_the_card_is_kept(play):
    async def script(world):
        crate = await world.spawn(CRATE | {"translation": [1, 0.2, 0]})
        await world.spawn({"body": "static", "translation": [0, 1.5, 3], "scale": [1, 3, 1]})
        await world.me.carry(crate)
        with pytest.raises(WorldroomError, match="in the way"):
            await world.me.put_down((0, 0, 3))
        assert world.me.carrying == crate.id
        await world.delete(crate.id)
        assert world.me.carrying is None

    play(script, "bot")


def test_an_idle_bot_naps_between_ticks_until_it_acts(play):
    async def script(world):
        doze, clock = world._stay.visit.walks.doze, asyncio.get_running_loop().time

        async def naps_within(ticks):
            return any([await doze.nap() for _ in range(ticks)])

        await asyncio.sleep(0.5)
        assert not await naps_within(29) and await naps_within(3)
        start = clock()
        assert await doze.nap() and clock() - start == pytest.approx(0.125)
        napping = asyncio.create_task(doze.nap())
        await asyncio.sleep(0.01)
        start = clock()
        walk = asyncio.create_task(world.me.walk_to((1, 0, 0)))
        assert await napping and clock() == start and not await naps_within(100)
        await walk
        world.me.add_step("wind", lambda move: None)
        assert not await naps_within(100)

    play(script, "bot")
