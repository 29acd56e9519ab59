"""The lobby, by keyboard alone."""

import asyncio
import io
import json
import zipfile
from urllib.parse import unquote

from browser.axe import serious_findings
from browser.tab import Tab
from PIL import Image
from playwright.async_api import expect

from models import Model, boxes_scene
from waiting import until
from worldroom.matrix import avatars, media, rooms
from worldroom.matrix.session import v3
from worldroom.matrix.state import WORLD, WORLD_MEMBER

DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
HEAVY_CODE = """({
  three: "__THREE__" in window,
  crypto: performance.getEntriesByType("resource").some(({ name }) => name.endsWith(".wasm")),
})"""


async def reach(page, target, key="Enter"):
    """Presses Tab until it has the focus, and then the key."""
    await Tab(page).tab_to(target)
    await page.keyboard.press(key)


async def fill(page, target, text):
    await reach(page, target, "ControlOrMeta+a")
    await page.keyboard.insert_text(text)


def zipped_scene():
    """A floor whose buffer is a side file, named in another case than the archive has it."""
    model = Model()
    corners = [(-9, 2, -9), (-9, 2, 9), (9, 2, 9), (9, 2, -9)]
    model.node(mesh=model.mesh(corners, [(0, 1, 2), (0, 2, 3)]))
    buffers = [{"uri": "data/fl%C3%B6or.bin", "byteLength": len(model.binary)}]
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "deck/scene.GLTF", "\ufeff" + json.dumps(model.json | {"buffers": buffers})
        )
        archive.writestr("deck/Data/Flöor.bin", bytes(model.binary))
    return file.getvalue()


async def settings_of(client, room_id):
    """The room's state, but for what differs between any two rooms."""
    events = await client._session.request("GET", v3("rooms", room_id, "state"))
    own = ("scene_url", "scene_preview_url", "dev.worldroom.creation")
    return {
        event["type"]: {key: value for key, value in event["content"].items() if key not in own}
        for event in events
        if not event["state_key"]
    }


async def test_the_lobby_lists_worlds_answers_invitations_and_dresses_one(
    hosted, user, enter, logged_in, floor
):
    room_id, owner, _ = hosted
    ada = await user("ada")
    await enter(owner, room_id, can_host=False)
    attic = await ada.create_world("<b>Attic</b>", scene=floor, encrypted=True)
    await ada._session.request("POST", v3("createRoom"), {"name": "Book club"})
    tab = await logged_in(ada, viewport={"width": 1280, "height": 720})
    page = tab.page

    def button(name):
        return page.get_by_role("button", name=name)

    await expect(page.get_by_role("link", name="<b>Attic</b>")).to_contain_text("Enter to see")
    await expect(page.get_by_text("Book club")).to_be_hidden()
    await reach(page, page.get_by_text("Other rooms (1)"))
    await expect(page.get_by_text("Book club")).to_be_visible()

    cellar = await owner.create_world("Cellar", scene=floor)
    for each in (room_id, cellar):
        await owner._session.request("POST", v3("rooms", each, "invite"), {"user_id": ada.user_id})
    await expect(button("Decline Cellar")).to_be_visible()
    assert await serious_findings(page) == []
    await reach(page, button("Accept Floor"))
    await expect(page.get_by_role("link", name="Floor")).to_contain_text("owner is inside")
    await reach(page, button("Decline Cellar"))
    await expect(page.get_by_text("Cellar")).to_be_hidden()
    member = await rooms.read_event(owner._session, cellar, "m.room.member", ada.user_id)
    assert member["membership"] == "leave"
    assert await page.evaluate(HEAVY_CODE) == {"three": False, "crypto": False}

    await share_a_private_world(page, ada, attic, owner)

    async def worn():
        chosen = await ada._session.request("GET", avatars._path(ada._session))
        assert chosen.pop("chosen_at") > 0
        assert await rooms.read_event(ada._session, room_id, WORLD_MEMBER, ada.user_id) == chosen
        return chosen["avatar_url"]

    await reach(page, button("Avatar"))
    await expect(page.get_by_text("The default, which you wear now")).to_be_visible()
    assert (await page.evaluate(HEAVY_CODE))["three"]
    statue = boxes_scene([((0, 0, 0), (1, 2, 1))])
    for data, words in ((statue[:99], "cut short"), (statue, "me.GLB, not saved yet")):
        async with page.expect_file_chooser() as chooser:
            await reach(page, button("Choose a file"))
        await (await chooser.value).set_files({"name": "me.GLB", "mimeType": "", "buffer": data})
        await expect(page.get_by_role("dialog")).to_contain_text(words)
    assert await serious_findings(page) == []
    await reach(page, button("Wear it"))
    await expect(page.get_by_text("Your avatar is saved")).to_be_visible()
    assert await media.download(ada._session, await worn(), 2**20, lambda *_: None) == statue
    await reach(page, button("Avatar"))
    await expect(page.get_by_text("What you wear now")).to_be_visible()
    await reach(page, button("Use the default"))
    await expect(page.get_by_text("The default, not saved yet")).to_be_visible()
    await reach(page, button("Wear it"))
    await expect(page.get_by_text("default avatar again")).to_be_visible()
    assert await worn() == ""

    await fill(page, page.get_by_label("link or alias"), "#nowhere:" + ada.user_id.split(":", 1)[1])
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("There is no room #nowhere")).to_be_visible()
    await reach(page, button("Log out"))
    await expect(page.locator("body")).to_have_attribute("data-status", "login")


async def share_a_private_world(page, ada, room_id, friend):
    dialog = page.get_by_role("dialog")
    await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await reach(page, page.get_by_role("button", name="Share <b>Attic</b>"))
    await reach(page, dialog.get_by_role("button", name="Copy"))
    await expect(dialog).to_contain_text("Copied")
    link = unquote(await page.evaluate("navigator.clipboard.readText()"))
    assert link.startswith(f"{page.url}#/world/{room_id}")
    for typed, words in (("owner", "is no user ID"), (friend.user_id, "is invited")):
        await fill(page, dialog.get_by_label("Invite someone"), typed)
        await page.keyboard.press("Enter")
        await expect(dialog).to_contain_text(words)
    member = await rooms.read_event(ada._session, room_id, "m.room.member", friend.user_id)
    assert member["membership"] == "invite"
    assert await serious_findings(page) == []
    await page.keyboard.press("Escape")


async def test_a_world_made_from_a_dropped_file_is_the_same_as_pythons_and_is_hosted(
    user, enter, logged_in, floor
):
    ada, bot = await asyncio.gather(user("ada"), user("bot"))
    tab = await logged_in(ada, paint=True)
    page, dialog = tab.page, tab.page.get_by_role("dialog")
    await expect(page.get_by_text("No worlds yet")).to_be_visible()
    await page.evaluate(DROP, ["air.glb", list(Model().glb())])
    await expect(dialog).to_contain_text("“air.glb” cannot be a scene: it has nothing to stand")
    await page.evaluate(DROP, ["sun_deck.zip", list(zipped_scene())])
    await expect(dialog.get_by_role("img")).to_be_visible()
    await expect(page.get_by_label("Name")).to_have_value("Sun deck")
    await reach(page, page.get_by_label("Public"), "Space")
    await fill(page, page.get_by_label("Host bot"), bot.user_id.replace("@", "@no"))
    await page.keyboard.press("Enter")
    await expect(dialog).to_contain_text("There is no account @nobot")
    assert await serious_findings(page) == []
    assert await ada.list_worlds() == []

    await fill(page, page.get_by_label("Host bot"), bot.user_id)
    async with page.expect_event("load"):
        await page.keyboard.press("Enter")
    [made] = await ada.list_worlds()
    assert made.room_id in unquote(page.url)
    await page.goto(page.url.partition("#")[0])
    await expect(page.get_by_role("link", name="Sun deck").locator("img")).to_be_visible()
    twin = await ada.create_world("Sun deck", scene=floor, public=True, hosts=[bot.user_id])
    assert await settings_of(ada, made.room_id) == await settings_of(ada, twin)
    url = (await rooms.read_event(ada._session, made.room_id, WORLD))["scene_preview_url"]
    picture = Image.open(
        io.BytesIO(await media.download(ada._session, url, 2**20, lambda *_: None))
    )
    assert picture.getpixel((480, 10)) != picture.getpixel((480, 500))

    world = await enter(bot, made.room_id)
    assert (world.host, round(world.me.position[1], 1)) == (bot.user_id, 2)
    await fill(page, page.get_by_label("link or alias"), f"https://matrix.to/#/{made.room_id}")
    await page.keyboard.press("Enter")
    await until(lambda: len(world.people) == 2)
