"""A browser among other people."""

import asyncio

import pytest
from browser.tab import person, position_in
from playwright.async_api import expect

from models import Model, boxes_scene
from waiting import near, next_event, until
from worldroom.matrix import media, rooms
from worldroom.replication.events import Chat

MEMBER = "org.matrix.msc3815.world.member"


async def test_a_browser_meets_python_peers(hosted, user, enter, visit, tmp_path):
    room_id, owner, bot = hosted
    ben, (ada, tab) = await asyncio.gather(user("ben"), visit(room_id))
    owners, bens = await asyncio.gather(enter(owner, room_id), enter(ben, room_id))
    assert (await tab.snapshot())["host"] == bot.host
    await expect(tab.status).to_have_text("Connected")
    await expect(tab.page.locator("#people .name")).to_have_text(["ada", "ben", "owner"])
    await expect(tab.page.locator("#host")).to_have_text("Hosted by bot")
    await expect(tab.page.locator("#caretaker")).to_be_hidden()

    await asyncio.gather(owners.me.walk_to((-2, 0, -2)), bens.me.walk_to((2, 0, -2)))
    for client, world in [(owner, owners), (ben, bens)]:
        await tab.until(
            lambda seen, user_id=client.user_id, feet=world.me.position: near(
                person(seen, user_id)["position"], feet, 0.01
            )
        )
    assert sorted(await tab.page.locator(".tag").all_text_contents()) == ["ben", "owner"]

    feet = await tab.hold("ArrowDown", "KeyD", till=lambda x, y, z: x > 1 and z > 1)
    await until(
        lambda: all(near(position_in(world, ada.user_id), feet, 0.01) for world in (owners, bens))
    )

    async def layer(name):
        return int(await tab.page.locator(".tag", has_text=name).evaluate("t => t.style.zIndex"))

    assert await layer("ben") > await layer("owner"), "the nearer name is on top"
    await tab.page.locator("#people summary", has_text="ben").click()
    await expect(tab.page.locator("#people").get_by_role("button")).to_have_text(["Mute", "Block"])

    await _an_avatar_changes_live_and_a_broken_one_falls_back(tab, owner, room_id, tmp_path)
    await _someone_who_walks_out_of_view_goes_and_comes_back(tab, ada, owner, owners)
    await _chat_goes_both_ways_and_markup_stays_text(tab, ada, bot, [owner, ben], bens)


async def _someone_who_walks_out_of_view_goes_and_comes_back(tab, ada, owner, owners):
    await asyncio.gather(
        owners.me.walk_to((0, 0, 22)), tab.hold("ShiftLeft", "KeyW", till=lambda x, y, z: z < -52)
    )
    await tab.until(lambda seen: person(seen, owner.user_id)["position"] is None)
    await until(lambda: position_in(owners, ada.user_id) is None)
    await expect(tab.page.locator("#people .name")).to_have_text(["ada", "ben", "owner"])

    await tab.hold("ShiftLeft", "KeyS", till=lambda x, y, z: z > -36)
    await tab.until(
        lambda seen: near(person(seen, owner.user_id)["position"], owners.me.position, 0.01)
    )


async def _chat_goes_both_ways_and_markup_stays_text(tab, ada, bot, twins, bens):
    name, markup = "<b>ada</b>", "<img src=x onerror=alert(1)> &amp; wasd"
    for twin in twins:
        path = f"/_matrix/client/v3/profile/{twin.user_id}/displayname"
        await twin._session.request("PUT", path, {"displayname": name})
    for twin in twins:
        await expect(tab.page.locator("#people")).to_contain_text(f"{name} ({twin.user_id})")
    before, events = await tab.me(), bot.events()

    await tab.say(markup)
    assert await next_event(events, Chat) == Chat(ada.user_id, markup)
    await bens.say(markup)
    lines = [f"ada {markup}", f"{name} ({twins[1].user_id}) {markup}"]
    await expect(tab.page.get_by_role("log").locator("p")).to_have_text(lines)
    assert await tab.page.locator("img, b").count() == 0

    after = await tab.snapshot()
    assert after["me"]["position"] == pytest.approx(before["position"], abs=1e-9)
    assert after["cards"] == []
    await tab.hold("KeyW", till=lambda x, y, z: z < before["position"][2] - 0.5)


async def _an_avatar_changes_live_and_a_broken_one_falls_back(tab, owner, room_id, tmp_path):
    requests = []
    tab.page.on("request", lambda request: requests.append(request.url))

    async def shows(state):
        return await tab.until(lambda seen: person(seen, owner.user_id)["avatar"] == state)

    async def wear(url):
        await rooms.write_event(owner._session, room_id, MEMBER, owner.user_id, {"avatar_url": url})

    async def upload(data):
        return await media.upload(owner._session, data, "avatar.glb", lambda *_: None)

    geometries = (await shows("default"))["drawing"]["geometries"]
    (tmp_path / "tower.glb").write_bytes(boxes_scene([((0, 0, 0), (9, 40, 9))], spawn=None))
    await owner.set_avatar(tmp_path / "tower.glb")
    await shows("custom")
    await tab.until(lambda seen: seen["drawing"]["geometries"] == geometries + 1)

    await wear(await upload(b"no model"))
    seen = await shows("failed")
    assert seen["drawing"]["geometries"] == geometries
    assert person(seen, owner.user_id)["position"] is not None

    origin = tab.page.url.partition("#")[0]
    await wear(f"{origin}elsewhere.glb")
    await shows("default")
    await wear(await upload(_model_with_texture(f"{origin}elsewhere.png")))
    await shows("custom")
    assert [url for url in requests if "elsewhere" in url] == []


def _model_with_texture(uri):
    model = Model()
    texture = model.add("textures", {"source": model.add("images", {"uri": uri})})
    paint = {"pbrMetallicRoughness": {"baseColorTexture": {"index": texture}}}
    corners = [(0, 0, 0), (1, 0, 0), (0, 2, 0)]
    model.node(mesh=model.mesh(corners, material=model.add("materials", paint)))
    return model.glb()
