import asyncio
import hashlib

import pytest

from downloads import CountingProxy
from models import boxes_scene
from waiting import near, next_event, until
from worldroom import Refused, TriggerEntered, WorldroomError

DOWN = (0, -1, 0)


@pytest.fixture
def block(tmp_path):
    def write(height):
        path = tmp_path / f"blöck {height}.GLB"
        path.write_bytes(boxes_scene([((-0.5, 0, -0.5), (0.5, height, 0.5))]))
        return path

    return write


async def reaches(world, x, z, height):
    async def is_so():
        return near((await world.cast_ray((x, 50, z), DOWN)).position, (x, height, z), 0.001)

    await until(is_so)


async def test_downloads_counted_at_the_homeserver(homeserver, user, stack, floor, block):
    proxy = await stack.enter_async_context(CountingProxy(homeserver))
    owner, bot = await asyncio.gather(user("owner"), user("bot", server=proxy))
    room_id = await owner.create_world("Yard", scene=floor, public=True, hosts=[bot.user_id])
    post, seat, other_seat = [await owner.upload_model(block(height)) for height in (1, 2, 3)]
    assert post["dataSha256"] == hashlib.sha256(block(1).read_bytes()).hexdigest()

    async with bot.join(room_id) as world:
        assert list(proxy.take().values()) == [1]
        places = [[5 + 2 * (n % 10), 0, 2 * (n // 10)] for n in range(100)]
        specs = [post | {"layers": ["walk"], "translation": place} for place in places]
        posts = await asyncio.gather(*map(world.spawn, specs))
        await asyncio.sleep(1)  # the burst of commands is spent
        await reaches(world, 23, 18, 1)
        assert proxy.take() == {post["dataLocation"]: 1}
        assert len({card.visual_hash for card in posts}) == 1

        group = await world.spawn({"translation": [-9, 0, 0], "scale": 2})
        post = await owner.upload_model(block(1))  # the same file, at another URL
        await world.spawn(post | {"parent": group.id, "body": "static", "translation": [0, 0, 2]})
        part = await world.spawn(seat | {"parent": group.id, "body": "static"})
        await reaches(world, -9, 0, 4)
        await reaches(world, -9, 4, 2)
        assert proxy.take() == {seat["dataLocation"]: 1}
        before = world.cards[group.id].visual_hash
        await world.edit(part.id, **other_seat)
        await reaches(world, -9, 0, 6)
        assert proxy.take() == {other_seat["dataLocation"]: 1}
        assert world.cards[group.id].visual_hash != before

    async with bot.join(room_id) as world:
        await reaches(world, -9, 0, 6)
        await reaches(world, 23, 18, 1)
        # A peer that can host always fetches the checkpoint, to see that it is still there.
        [checkpoint] = world._stay.visit.watch.state.checkpoints()
        assert proxy.take() == {checkpoint.content["url"]: 1}
        async with bot.join(room_id, can_host=False) as second:
            await second.me.walk_to((1, 0, 0))
        assert not proxy.take()


async def test_a_model_that_is_not_what_its_card_says_is_not_solid(hosted, enter, block, caplog):
    room_id, owner, _ = hosted
    world, model = await enter(owner, room_id, can_host=False), await owner.upload_model(block(2))
    await world.spawn(model | {"body": "static", "translation": [5, 0, 0], "dataSha256": "0" * 64})
    await world.spawn(model | {"body": "static", "translation": [9, 0, 0]})
    await reaches(world, 9, 0, 2)
    await until(lambda: "dataSha256" in caplog.text)
    await reaches(world, 5, 0, 0)

    truncated = block(3)
    truncated.write_bytes(truncated.read_bytes()[:-9])
    with pytest.raises(WorldroomError, match="blöck 3"):
        await owner.upload_model(truncated)


async def test_rays_and_triggers(hosted, enter):
    room_id, owner, bot = hosted
    world, events = await enter(owner, room_id, can_host=False), bot.events()
    wall = await world.spawn({"body": "static", "translation": [5, 1, 0], "scale": 2})
    gate = await world.spawn({"body": "trigger", "name": "Gate", "translation": [2, 1, 0]})
    hit = await bot.cast_ray((-3, 1, 0), (2, 0, 0))
    assert (hit.card_id, hit.distance, hit.position, hit.normal) == (
        wall.id,
        7,
        (4, 1, 0),
        (-1, 0, 0),
    )
    assert (await bot.cast_ray((0, 9, 0), DOWN)).card_id is None
    assert await bot.cast_ray((-3, 1, 0), (1, 0, 0), reach=6) is None
    with pytest.raises(Refused, match="direction"):
        await bot.cast_ray((0, 0, 0), (0, 0, 0))
    await world.me.walk_to((2, 0, 0))
    assert await next_event(events, TriggerEntered) == TriggerEntered(
        gate.id, "Gate", world.me.visit, None
    )
