import asyncio
import math

from waiting import near, until


async def test_a_bot_fetches_a_crate_and_follows_someone(hosted, user, enter):
    room_id, owner, _ = hosted
    bot = await user("fetcher")
    ada, world = await asyncio.gather(
        enter(owner, room_id, can_host=False), enter(bot, room_id, can_host=False)
    )
    table = await ada.spawn({"body": "static", "translation": [-3, 0.4, 0], "scale": [1, 0.8, 1]})
    crate = await ada.spawn(
        {"name": "crate", "body": "dynamic", "translation": [2, 0.2, 0], "scale": 0.4}
    )
    (found,) = await until(lambda: world.near(name="crate"))
    await world.me.carry(found)
    await world.me.put_down(table)
    await until(lambda: near(ada.cards[crate.id].position, (-3, 1, 0), 0.1))
    following = asyncio.create_task(world.me.follow(ada.me.visit))
    await ada.me.walk_to((0, 0, 5))
    await until(lambda: math.dist(world.me.position, ada.me.position) < 2.7)
    following.cancel()
