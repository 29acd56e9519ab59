"""Stairs, stances, seats, links, platforms and steps of one's own."""

import math
import os
from pathlib import Path

import pytest
from browser.tab import position_in
from playwright.async_api import expect

from models import BOX_FACES, Model
from waiting import near, until

CORPUS = os.environ.get("WORLDROOM_CORPUS")

# A key's release takes a while to arrive, so this lets each press walk for a counted time.
METER = """
window.ticksLeft = 0;
worldroom.me.add_step("meter", (move) => {
  if ((move.keys.forward || move.keys.right) && window.ticksLeft-- <= 0) move.end();
}, {before: "steer"});
"""


def hall(link):
    """Northwards: stairs up 1.4 m, then a tunnel. By the south wall: a link, a seat, a bad link."""
    model = Model()
    corners = [[(i >> axis & 1) for axis in range(3)] for i in range(8)]
    paint = model.add("materials", {"pbrMetallicRoughness": {"metallicFactor": 0}})
    faces = [triangle for a, b, c, d in BOX_FACES for triangle in ((a, b, c), (a, c, d))]
    cube = model.mesh(corners, faces, material=paint)

    def block(low, high, root=True):
        size = [end - start for start, end in zip(low, high, strict=True)]
        return model.node(root, mesh=cube, translation=low, scale=size)

    block((-5, -1, -8), (5, 0, 1))
    for low, high in [((-5, 0, 1), (5, 1, 2)), ((5, 0, -8), (6, 3, 2)), ((-6, 0, -8), (-5, 3, 2))]:
        block(low, high)
    # Each is 0.7 high in its parent, and so 0.35 m in the world.
    stairs = [block((-1, 0, -3), (1, 0.7 * (n + 1), -0.15 * n), root=False) for n in range(4)]
    model.node(children=stairs, translation=(0, 0, -2), scale=(2, 0.5, 2))
    block((-2, 2.7, -8), (2, 4, -5))
    block((-2, 0, -8), (2, 4, -7))
    block((3.6, 0, -1), (4.2, 0.45, -0.4))
    seat = {"back": [0, 0, 0.25], "knee": [0, 0, -0.25], "foot": [0, -0.45, -0.25]}
    model.node(translation=(3.9, 0.45, -0.7), extensions={"OMI_seat": seat})
    model.node(translation=(-4.9, 1.5, 0.5), extensions={"OMI_link": {"uri": link}})
    model.node(translation=(0, 1.5, 0.9), extensions={"OMI_link": {"uri": "javascript:fail()"}})
    model.node(extensions={"OMI_spawn_point": {}})
    model.json["extensionsUsed"] = ["OMI_seat", "OMI_link", "OMI_spawn_point"]
    return model.glb()


async def until_seen(tab, world, user_id, stance):
    """Until the page has the stance, and a Python peer sees it at the same place."""

    async def agreed():
        me = await tab.me()
        seen = next(one for one in world.people.values() if one.user_id == user_id)
        same = me["stance"] == seen.stance == stance and near(seen.position, me["position"], 0.01)
        return same and me["position"]

    return await until(agreed)


async def test_a_tour_of_stairs_tunnel_seat_links_and_sky(homeserver, user, enter, visit, tmp_path):
    link = f"{homeserver.url}/_matrix/client/versions?<b>"
    (scene := tmp_path / "hall.glb").write_bytes(hall(link))
    owner = await user("owner")
    room_id = await owner.create_world("Hall", scene=scene, public=True, fly=True)
    world = await enter(owner, room_id)
    ada, tab = await visit(room_id)
    offer, context = tab.page.locator("#offer"), tab.page.context

    await expect(offer).to_contain_text("not an http, https or matrix address")
    await tab.keyboard.press("KeyR")

    feet = await tab.hold("KeyW", till=lambda x, y, z: z < -4.65)
    assert feet == pytest.approx([0, 1.4, -4.7], abs=0.03)
    await expect(offer).to_be_hidden()
    await tab.hold("KeyC", "KeyW", till=lambda x, y, z: z < -6.65)
    assert near(await until_seen(tab, world, ada.user_id, "crouch"), (0, 1.4, -6.7), 0.03)
    await tab.hold("ShiftLeft", "KeyS", till=lambda x, y, z: z > 0.65)
    await until_seen(tab, world, ada.user_id, "stand")

    await tab.hold("ShiftLeft", "KeyA", till=lambda x, y, z: x < -4.65)
    await expect(offer).to_contain_text(link.replace("<b>", "%3Cb%3E"))
    assert context.pages == [tab.page]
    async with context.expect_page() as opening:
        await tab.keyboard.press("KeyR")
    opened = await opening.value
    await opened.wait_for_url("**/versions?*")
    assert await opened.evaluate("[opener, document.referrer]") == [None, ""]
    await opened.close()

    await tab.hold("ShiftLeft", "KeyD", till=lambda x, y, z: x > 4.65)
    await expect(offer).to_have_text("R to sit")
    await tab.keyboard.press("KeyR")
    assert near(await until_seen(tab, world, ada.user_id, "sit"), (3.9, 0.45, -0.7), 0.2)
    await expect(offer).to_have_text("R to get up")
    await tab.keyboard.press("KeyR")
    assert near(await until_seen(tab, world, ada.user_id, "stand"), (3.9, 0, -1.3), 0.2)

    await tab.keyboard.press("KeyG")
    await tab.keyboard.down("Space")
    await tab.until(lambda seen: seen["me"]["position"][1] > 4)
    await tab.keyboard.up("Space")
    assert (await until_seen(tab, world, ada.user_id, "fly"))[1] > 4
    await tab.keyboard.press("KeyG")
    assert (await tab.until_standing())["me"]["position"][1] == pytest.approx(0, abs=0.01)


async def test_a_platform_and_ones_own_steps_move_one_and_flying_is_refused(hosted, visit):
    room_id, _, bot = hosted
    deck = await bot.spawn({"body": "kinematic", "scale": [3, 0.4, 3]})
    ada, tab = await visit(room_id)
    notice = tab.page.locator("#notice")

    await tab.until(lambda seen: seen["me"]["riding"] == deck.id)
    await bot.edit(deck.id, translation=[4, 2, 0])
    await until(lambda: near(position_in(bot, ada.user_id), (4, 2.2, 0), 0.02))

    await tab.keyboard.press("KeyG")
    await expect(notice).to_have_text("This world does not let you fly.")

    await tab.page.evaluate("""
        worldroom.me.add_step("bad", (move) => { move.position[0] = NaN });
        worldroom.me.add_step("wind", (move) => {
          if (move.start[2] < 3) move.position[2] += 6 * move.seconds;
        });
    """)
    await expect(notice).to_contain_text('The walking step "bad" was removed')
    await until(lambda: near(position_in(bot, ada.user_id), (4, 0, 3), 0.11))


@pytest.mark.skipif(not CORPUS, reason="WORLDROOM_CORPUS is not set")
@pytest.mark.parametrize(
    "name",
    [
        "thirdroom-light.glb",
        "hubs-loading-environment.glb",
        "spoke-crater.glb",
        "microverse-artgallery.glb",
    ],
)
async def test_real_scenes_are_stood_and_walked_in(name, user, enter, visit):
    owner = await user("owner")
    room_id = await owner.create_world(name, scene=Path(CORPUS, name), public=True)
    world = await enter(owner, room_id)
    ada, tab = await visit(room_id)
    start = (await tab.me())["position"]
    await tab.page.evaluate(METER)

    reached = []
    for key in ["KeyW", "KeyS", "KeyS", "KeyW", "KeyA", "KeyD", "KeyD", "KeyA"]:
        await tab.page.evaluate("window.ticksLeft = 30")
        await tab.keyboard.down(key)
        await until(lambda: tab.page.evaluate("window.ticksLeft <= 0"))
        await tab.keyboard.up(key)
        reached.append((await tab.until_standing())["me"]["position"])
    assert max(math.dist(start[::2], feet[::2]) for feet in reached) > 1.4
    assert max(abs(feet[1] - start[1]) for feet in reached) < 1.5
    await until(lambda: near(position_in(world, ada.user_id), reached[-1], 0.01))
