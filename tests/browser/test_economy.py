"""What equal things and crowds cost to draw, and that a world which is left is freed."""

import asyncio

from browser.props import GREEN, block, upload
from page import walkers
from page.rig import COUNT_INSTEAD_OF_DRAWING, DRAWS_IN_A_FRAME
from pictures import picture

from waiting import until
from worldroom.matrix import rooms
from worldroom.matrix.state import CONFIG, WORLD_MEMBER
from worldroom.worlds.builtin import default_avatar


async def spawn_many(world, count, spec):
    places = [[n % 40 - 20, 3, -5 - n // 40] for n in range(count)]
    for first in range(0, count, 100):
        batch = places[first : first + 100]
        await asyncio.gather(*(world.spawn(spec | {"translation": at}) for at in batch))


async def travel(tab, room_id):
    """From inside a portal, which offers its world."""

    async def has_gone():
        await tab.keyboard.press("KeyR")
        return (await tab.snapshot())["room_id"] == room_id

    await until(has_gone)


def on_the_gpu(seen):
    return seen["drawing"]["geometries"], seen["drawing"]["textures"]


async def test_equal_cards_share_draw_calls_and_a_world_that_is_left_is_freed(
    hosted, enter, visit, floor, stack, tmp_path
):
    home, owner, bot = hosted
    hall = await owner.create_world("Hall", scene=floor, public=True)
    limits = {"commands_per_second": 5000, "cards_per_member": 2000}
    await rooms.write_event(owner._session, hall, CONFIG, "", {"version": 1, "limits": limits})
    worn = {"avatar_url": await owner._account.assets.upload("a.glb", default_avatar())}
    await rooms.write_event(owner._session, hall, WORLD_MEMBER, owner.user_id, worn)
    (tmp_path / "a.png").write_bytes(picture("PNG"))
    host, poster, crate, _ = await asyncio.gather(
        enter(owner, hall, avatar=False),
        owner.upload_picture(tmp_path / "a.png"),
        upload(owner, block(GREEN)),
        bot.spawn({"prefab": "portal", "portal": hall}),
    )
    await bot.spawn({"type": "2d", "translation": [0, 2, -5]})  # all blank cards share a texture
    _, tab = await visit(home, script=COUNT_INSTEAD_OF_DRAWING, paint=True)
    before = on_the_gpu(await tab.until(lambda seen: seen["texts"]["loaded"]))
    await asyncio.gather(travel(tab, hall), spawn_many(host, 1000, {"shape": "box"}))
    await tab.until(lambda seen: seen["status"] == "inside" and len(seen["cards"]) == 1000)
    cubes = await tab.page.evaluate(DRAWS_IN_A_FRAME)
    assert 2 < cubes < 20

    wrapped = {"shape": "box", "textureLocation": poster["textureLocation"]}
    for spec in (crate, poster, wrapped, {"type": "text", "text": "Exit"}):
        await spawn_many(host, 25, spec)
    await tab.until(lambda seen: (seen["models"]["drawn"], seen["pictures"]["drawn"]) == (25, 50))
    # Models and textured boxes, each with shadows; two kinds of flat card, and the nearest 8 alone.
    assert await tab.page.evaluate(DRAWS_IN_A_FRAME) == cubes + 2 * 2 + 2 + 8

    crowd = asyncio.create_task(walkers.walk(host, [owner.user_id] * 3, 8))
    stack.callback(crowd.cancel)
    await tab.until(lambda seen: sum(one["avatar"] == "custom" for one in seen["people"]) == 3)
    await host.spawn({"prefab": "portal", "portal": home})
    await travel(tab, home)
    seen = await tab.until(lambda seen: seen["status"] == "inside" and on_the_gpu(seen) == before)
    assert (seen["models"]["loaded"], seen["pictures"]["loaded"]) == (0, 0)
