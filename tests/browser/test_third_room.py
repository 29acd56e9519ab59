"""A room that Third Room made, from a browser."""

import asyncio

import third_room
from browser.tab import person
from playwright.async_api import expect

from models import Model, flat_scene
from waiting import until
from worldroom.worlds.builtin import default_avatar


def scene_with_portal(uri):
    model = Model()
    model.json["extensionsUsed"] = ["MX_spawn_point", "OMI_link"]
    corners = [(-9, 0, -9), (-9, 0, 9), (9, 0, 9), (9, 0, -9)]
    model.node(mesh=model.mesh(corners, [(0, 1, 2), (0, 2, 3)]))
    model.node(extensions={"MX_spawn_point": {}})
    model.node(translation=[0, 1, 1], extensions={"OMI_link": {"uri": uri}})
    return model.glb()


async def test_a_member_hosts_the_profiles_avatar_is_worn_the_script_named_and_a_portal_taken(
    user, enter, logged_in
):
    owner, ada, ben = await asyncio.gather(*map(user, ("owner", "ada", "ben")))
    alias = owner.user_id[1:].partition(":")[0]
    garden = await third_room.make_world(owner, flat_scene(), alias)
    scene = scene_with_portal(f"matrix:r/{alias}:localhost")
    home = await third_room.make_world(owner, scene, script_url="mxc://a/script")
    await third_room.make_profile(ada, await third_room.upload(ada, default_avatar()))
    gardener, _ = await asyncio.gather(enter(owner, garden), enter(ben, home))

    tab = await logged_in(ada, home)
    await expect(tab.page.locator("#notice")).to_contain_text("Third Room script cannot run here")
    await tab.until_standing()
    await tab.until(lambda seen: person(seen, ada.user_id)["avatar"] == "custom")
    await expect(tab.page.locator("#offer-address")).to_have_text(f"{garden} “Old world”")

    async def has_arrived():
        await tab.keyboard.press("KeyR")
        return (await tab.snapshot())["room_id"] == garden

    await until(has_arrived)
    await until(lambda: len(gardener.people) == 2)
