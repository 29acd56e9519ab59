"""Portals and cameras, from a browser."""

import asyncio
import io

import numpy as np
from browser.props import GREEN, RED, block, columns_of
from browser.tab import card
from pictures import BLUE, picture
from PIL import Image
from playwright.async_api import expect

from waiting import near, next_event, until
from worldroom import Chat
from worldroom.matrix import rooms
from worldroom.matrix.session import v3
from worldroom.worlds import space

PRESS_AGAIN_BEFORE_THE_ANSWER = """
for (const type of ["mousedown", "mouseup", "mousedown"]) {
  document.pointerLockElement.dispatchEvent(new MouseEvent(type, { bubbles: true }));
}
"""


def portal_to(room, z):
    return {"prefab": "portal", "portal": room, "translation": [0, 0, z]}


async def test_a_walk_through_a_portal_changes_world_and_one_put_on_you_only_offers_to(
    hosted, enter, visit, floor
):
    home, owner, host = hosted
    garden = await owner.create_world("Garden", scene=floor, public=True)
    gardener, _ = await asyncio.gather(
        enter(owner, garden, avatar=False), host.spawn(portal_to(garden, -7))
    )
    await gardener.spawn(portal_to(home, 0))
    ada, tab = await visit(home)
    await tab.page.evaluate("window.loaded = 'once'")

    await tab.keyboard.down("KeyW")
    await tab.until(lambda seen: seen["room_id"] != home)
    await tab.keyboard.up("KeyW")
    arrived = await tab.until_standing()
    assert arrived["room_id"] == garden and near(arrived["me"]["position"], (0, 0, 0), 0.1)
    assert await tab.page.evaluate("window.loaded") == "once"
    await until(lambda: gardener.people and not host.people)

    # She has arrived inside the portal that leads back.
    await expect(tab.page.locator("#offer-address")).to_have_text(f"{home} “Floor”")
    await tab.page.reload()
    assert (await tab.until_standing())["room_id"] == garden
    await expect(tab.page.locator("#offer-words")).to_contain_text("R to join")

    async def is_home():
        await tab.keyboard.press("KeyR")
        return (await tab.snapshot())["room_id"] == home

    await until(is_home)
    await until(lambda: host.people and not gardener.people)
    assert sorted(await rooms.joined_rooms(ada._session)) == sorted([home, garden])


async def test_a_photo_arrives_in_the_room_and_a_picture_snaps_into_a_frame(
    hosted, visit, tmp_path
):
    room_id, owner, host = hosted
    for color, x in ((RED, -1.5), (GREEN, 1.5)):
        (tmp_path / "block.glb").write_bytes(block(color))
        model = await owner.upload_model(tmp_path / "block.glb")
        await host.spawn(model | {"translation": [x, 0.5, 3]})
    camera = await host.spawn(
        {"prefab": "camera", "translation": [0, 1.4, -1.5], "rotation": [0, np.pi, 0]}
    )
    ada, tab = await visit(room_id, paint=True)
    await tab.keyboard.press("KeyV")
    await tab.until(lambda seen: seen["models"]["drawn"] == 2 and seen["me"]["aimed"] == camera.id)
    # The blocks are behind her, so only the viewfinder can show them, as a mirror would.
    (red,), (green,) = [await until(lambda c=c: columns_of(tab, c)) for c in (RED, GREEN)]
    assert 0.5 < red < green

    await expect(tab.page.locator("#prompt")).to_contain_text("Take a photo and post it")
    told = asyncio.create_task(next_event(host.events(), Chat))
    await tab.keyboard.press("KeyR")
    await expect(tab.page.locator("#offer-words")).to_contain_text("R to cancel")
    await expect(tab.page.get_by_role("img", name="The photo that you posted")).to_be_visible()
    assert await told == Chat(ada.user_id, "Took a photo")

    timeline = await owner._session.request("GET", v3("rooms", room_id, "messages") + "?dir=b")
    (post,) = [each["content"] for each in timeline["chunk"] if each["type"] == "m.room.message"]
    data = await owner._account.assets.fetch(post["url"], lambda *_: None)
    photo = Image.open(io.BytesIO(data))
    assert (post["msgtype"], photo.format, photo.size) == ("m.image", "JPEG", (1440, 1080))
    assert post["info"] == {"mimetype": "image/jpeg", "size": len(data), "w": 1440, "h": 1080}
    row = np.asarray(photo)[620] > 128
    assert (tuple(row[1100]), tuple(row[340])) == (RED, GREEN)
    sky = np.asarray(photo)[480].astype(int)
    assert abs(sky[720] - sky[40]).sum() > 60, "her own head is in the middle of the picture"

    await aim_the_camera(tab, host, camera)
    (tmp_path / "blue.png").write_bytes(picture("PNG", halves=(BLUE, BLUE)))
    await frame_a_picture(tab, host, await owner.upload_picture(tmp_path / "blue.png"))


async def aim_the_camera(tab, host, camera):
    """It faced her, and still does once she has looked up and to the left with it."""
    await tab.lock_pointer()
    before = await tab.me()
    await tab.page.evaluate(PRESS_AGAIN_BEFORE_THE_ANSWER)
    await tab.until(lambda seen: seen["me"]["held"] == camera.id)
    await tab.turn_to(1, before["pitch"] + 0.5)
    ahead = (-np.sin(1) * np.cos(0.5), np.sin(0.5), -np.cos(1) * np.cos(0.5))
    at_arms_length = -np.sin(1) * np.cos(before["pitch"] + 0.5)
    await until(lambda: abs(host.cards[camera.id].position[0] - at_arms_length) < 0.05)
    await tab.page.mouse.up()

    def back_of_it():
        rotation = host.cards[camera.id].spec["rotation"]
        return len(rotation) == 4 and space.rotated((0, 0, 1), rotation)

    await until(lambda: back_of_it() and near(back_of_it(), ahead, 0.2))


async def frame_a_picture(tab, host, keys):
    """She walks right up to the frame, as people do, with the picture still at arm's length."""
    facing_her = {"rotation": [0, -np.pi / 2, 0]}
    loose = {"body": "dynamic", "pinned": True, "scale": [0.4, 0.3, 1], "translation": [2, 1.6, 0]}
    await host.spawn({"prefab": "frame", "translation": [4, 0, 0]} | facing_her)
    # However late a slow page hears that the key is up, this stops her before the frame.
    rail = {"body": "static", "hidden": True, "scale": [0.2, 0.9, 4], "translation": [3.3, 0.45, 0]}
    await host.spawn(rail)
    art = await host.spawn(keys | loose | facing_her)
    await tab.look_at(art.position)
    await tab.until(lambda seen: seen["me"]["aimed"] == art.id)
    await tab.page.mouse.down()
    await tab.until(lambda seen: seen["me"]["held"] == art.id)
    await tab.hold("KeyW", till=lambda x, y, z: x > 2.8)
    await until(lambda: host.cards[art.id].position[0] > 3.8)
    await tab.page.mouse.up()
    await tab.until(lambda seen: near(card(seen, art.id)["position"], (4, 1.5, 0), 0.005))
    assert near(host.cards[art.id].spec["scale"][:2], (1.6, 1.2), 0.001)

    # From farther back, the blurred edges of a slow page's picture would be over 5 cm.
    behind = await host.spawn(rail | {"translation": [1.3, 0.45, 0]})
    await tab.until(lambda seen: card(seen, behind.id)["position"])
    await tab.hold("KeyS", till=lambda x, y, z: x < 2)

    async def is_drawn_as_wide_as_the_opening():
        shot = np.asarray(Image.open(io.BytesIO(await tab.page.screenshot())).convert("RGB"), int)
        wide = (abs(shot - BLUE[:3]).max(axis=2) < 8).any(axis=0).sum()
        per_m = len(shot) / 2 / np.tan(np.radians(30)) / (4 - (await tab.me())["camera"][0])
        return abs(wide / per_m - 1.6) < 0.05

    await until(is_drawn_as_wide_as_the_opening)
