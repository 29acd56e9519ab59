"""Building in a world, from a browser, while another peer watches and builds too."""

import asyncio
import base64
import contextlib
import hashlib
import json
import math
import re
from urllib.parse import quote

import numpy as np
from browser.axe import serious_findings
from browser.tab import card as drawn_card
from browser.tab import person
from pictures import RED, picture, svg, video
from playwright.async_api import expect
from sounding import encode

from models import boxes_scene
from waiting import near, until

DESKTOP = {"width": 1100, "height": 640}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
BRING = """([how, files, clientX, clientY]) => {
  const data = new DataTransfer();
  for (const [name, text] of files) {
    data.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
  }
  const options = { bubbles: true, cancelable: true, clientX, clientY };
  document.querySelector("#canvas").dispatchEvent(how === "drop"
    ? new DragEvent("drop", { ...options, dataTransfer: data })
    : new ClipboardEvent("paste", { ...options, clipboardData: data }));
}"""
COUNTER = "function on(card, event) {\n  if (event.type === 'use') card.uses = %s;\n}\n"


class Builder:
    """A tab with the editor, and a peer that sees what it does."""

    def __init__(self, tab, peer):
        self.tab, self.page, self.peer = tab, tab.page, peer
        self.panel = tab.page.get_by_role("region", name="Editor")
        self.news = self.panel.locator("footer")
        self.press = tab.keyboard.press

    def button(self, name):
        return self.panel.get_by_role("button", name=name, exact=True)

    def field(self, label):
        return self.panel.get_by_label(label, exact=True)

    def named(self, name):
        return [card for card in self.peer.cards.values() if card.spec.get("name") == name]

    def spec(self, name):
        return next((card.spec for card in self.named(name)), {})

    async def bring(self, how, files, at=(0, 0)):
        texts = [(name, base64.b64encode(data).decode()) for name, data in files.items()]
        await self.page.evaluate(BRING, [how, texts, *at])

    async def until(self, **wanted):
        seen = await self.tab.until(lambda seen: wanted.items() <= (seen["editor"] or {}).items())
        return seen["editor"]

    async def gizmo(self):
        """Where its middle is, as of a frame that was drawn after the last change."""
        await self.page.evaluate("new Promise((done) => requestAnimationFrame(done))")
        return (await self.tab.until(lambda seen: seen["editor"]["gizmo"]))["editor"]["gizmo"]

    async def drag(self, tool, start, end):
        """In pixels from the gizmo's middle."""
        await self.button(tool).click()
        middle = await self.gizmo()
        await self.page.mouse.move(*np.add(middle, start))
        await self.page.mouse.down()
        await self.page.mouse.move(*np.add(middle, end), steps=2)
        await self.page.mouse.up()

    async def select(self, name):
        await self.button("Scene").click()
        await self.field("Search cards").fill(name)
        await self.panel.get_by_role("treeitem").first.click()

    async def answer(self, label, text):
        dialog = self.page.get_by_role("dialog")
        await dialog.get_by_label(label).fill(text)
        await self.press("Enter")
        await expect(dialog).to_be_hidden()

    async def write(self, source):
        await self.panel.locator(".cm-content").click()
        await self.press("Control+A")
        await self.tab.keyboard.insert_text(source)


async def test_one_logs_in_by_a_link_meets_another_builds_and_finds_it_all_after_a_reload(
    hosted, homeserver, site, user, browse, logged_in
):
    room_id, owner, bot = hosted
    ben = await user("ben")
    link = f"{site}/#/world/{quote(room_id, safe='')}"
    tab, bens = await asyncio.gather(browse(link, viewport=DESKTOP), logged_in(ben, room_id))
    await log_in(tab, homeserver, owner.user_id)
    await tab.until_standing()
    for each, other in ((tab, ben), (bens, owner)):
        await each.until(lambda seen, other=other: person(seen, other.user_id)["position"])
    me = Builder(tab, bot)
    await place_files(me)
    [model] = me.named("Büste")
    await bens.until(lambda seen: seen["models"]["drawn"] == 1)
    await drag_and_undo(me, bens)
    await bens.page.close()  # it would slow the rest
    await edit_one_card_together(me)
    await write_a_behaviour(me)
    await group_and_make_a_prefab(me)

    tab.page.on("dialog", lambda dialog: dialog.accept())
    async with tab.page.expect_event("dialog"):  # for the unsaved text
        await tab.page.reload()
    seen = await tab.until_standing()
    assert {card["id"] for card in seen["cards"]} == set(bot.cards)
    await tab.until(lambda seen: (seen["models"]["drawn"], seen["pictures"]["drawn"]) == (2, 4))
    await me.press("KeyN")
    await me.button("Code").click()
    await expect(me.panel.locator(".cm-content")).to_contain_text("card.uses = 'unsaved'")
    await me.button("Drop unsaved text").click()
    await tab.page.get_by_role("dialog").get_by_role("button", name="Drop").click()
    await expect(me.panel.locator(".cm-content")).to_contain_text("card.uses = 7")
    await me.select(model.id)
    await me.press("Enter")
    await expect(me.field("Place Z, in metres")).to_have_value("-5")
    await expect(me.field("Colour")).to_have_count(0)
    await expect(me.button("Detach Count")).to_be_visible()
    assert json.loads(await me.field("Data, as JSON").input_value())["uses"] == 7


async def log_in(tab, homeserver, user_id):
    name = user_id[1:].partition(":")[0]
    await tab.page.get_by_label("Homeserver").fill(homeserver.url)
    await tab.keyboard.press("Tab")
    await tab.page.get_by_label("User name").fill(name)
    await tab.page.get_by_label("Password").fill(homeserver._synapse.password(name))
    await tab.keyboard.press("Enter")


async def place_files(me):
    loaded = "performance.getEntriesByType('resource').map(({ name }) => name).join()"
    assert "/editor-" not in await me.page.evaluate(loaded)
    in_centimetres = boxes_scene([((100, 50, 100), (200, 450, 200))], spawn=None)
    await me.bring("drop", {"Büste.PNG": in_centimetres, "notes.glb": b"Dear all"}, (550, 400))
    await expect(me.page.locator("#deliveries")).to_contain_text(
        "notes.glb was not added. It is no"
    )
    model = await until(lambda: me.spec("Büste"))
    assert model["dataSha256"] == hashlib.sha256(in_centimetres).hexdigest()
    assert (model["dataScale"], model["dataTranslation"]) == (0.005, [-0.75, -0.25, -0.75])
    # The camera looks down by 0.15, and 80 of 320 pixels are a further 0.143.
    x, y, z = (await me.tab.me())["camera"]
    assert near(model["translation"], (x, 0, z - y / math.tan(0.293)), 0.05)

    files = {
        "photo.jpg": picture("PNG"),
        "logo.svg": svg('width="20" height="40"'),
        "clip.webm": video([RED]),
        "hum.wav": encode(np.zeros(4800, np.float32)),
    }
    await me.bring("drop", dict(list(files.items())[:3]), (150, 340))
    await me.bring("paste", {"hum.wav": files["hum.wav"]})
    await until(lambda: me.spec("hum").get("sound"))
    assert [me.spec(name)["scale"] for name in ("photo", "logo")] == [[1.6, 0.8, 1], [0.8, 1.6, 1]]
    assert me.spec("clip")["textureSha256"] == hashlib.sha256(files["clip.webm"]).hexdigest()
    assert len(me.peer.cards) == 5
    assert "/editor-" in (names := await me.page.evaluate(loaded)) and "/code-" not in names


async def drag_and_undo(me, onlooker):
    mouse, [model] = me.page.mouse, me.named("Büste")
    start = model.spec["translation"]
    await me.page.get_by_role("button", name="Build").click()
    await me.select("buste")
    before = await me.until(selected=model.id)
    x, y = await me.gizmo()
    await mouse.move(x + 45, y)
    await mouse.down()
    await mouse.move(x + 100, y + 20, steps=3)
    await until(lambda: me.spec("Büste")["translation"][0] > start[0] + 0.2)  # while it is held
    await me.peer.edit(model.id, mass=3)
    await mouse.move(x + 200, y + 20, steps=3)
    await mouse.up()
    await me.until(undo=before["undo"] + 1)
    moved = await until(lambda: me.spec("Büste")["translation"][0] > 2 and me.spec("Büste"))
    assert moved["translation"][1:] == start[1:] and moved["translation"][0] * 10 % 1 < 1e-6
    await onlooker.until(lambda seen: drawn_card(seen, model.id)["position"][0] > 2)

    await me.press("Control+Z")
    await until(lambda: me.spec("Büste")["translation"] == start)
    assert me.spec("Büste")["mass"] == 3
    await me.until(redo=1)
    await me.press("Control+Shift+Z")
    await me.until(redo=0)
    await me.peer.edit(model.id, translation=[1, 0, -3])
    await me.tab.until(lambda seen: [1, 0, -3] in [card["position"] for card in seen["cards"]])
    await me.press("Control+Z")
    await expect(me.news).to_contain_text("translation changed by someone else")
    assert me.spec("Büste")["translation"] == [1, 0, -3]

    await mouse.click(300, 60)
    await me.until(selected=None)
    await mouse.move(300, 60)
    await mouse.down()
    await mouse.move(340, 60)
    await mouse.up()
    assert math.isclose((await me.tab.me())["yaw"], -0.1, abs_tol=0.01)
    await mouse.click(400, 300)
    await me.until(selected=model.id)


async def edit_one_card_together(me):
    [model] = me.named("Büste")
    await me.button("Card").click()
    await me.field("Label").fill("Mine")
    await me.peer.edit(model.id, text="Theirs", translation=[1, 0, -4])
    await expect(me.field("Place Z, in metres")).to_have_value("-4")
    await expect(me.field("Label")).to_have_value("Mine")
    data = me.field("Data, as JSON")
    await data.fill(json.dumps(json.loads(await data.input_value()) | {"score": 1}))
    await me.peer.edit(model.id, mass=9, translation=[1, 0, -5])
    await expect(me.field("Place Z, in metres")).to_have_value("-5")
    await me.field("Turn Y, in degrees").fill("120")
    await me.field("Size X").fill("0")
    await me.press("Enter")
    await expect(me.panel.get_by_role("alert")).to_contain_text("three positive numbers")
    await expect(me.field("Size X")).to_have_value("0")
    spec = await until(lambda: me.spec("Büste")["rotation"][1] and me.spec("Büste"))
    assert (spec["text"], spec["score"], spec["mass"]) == ("Mine", 1, 9)
    assert spec["rotation"] == [0, 0.866025, 0, 0.5]
    assert await serious_findings(me.page) == []
    await me.press("Escape")
    await expect(me.field("Size X")).to_have_value("1")


async def write_a_behaviour(me):
    mistakes, marked = me.panel.locator(".mistakes"), me.panel.locator(".cm-lintRange-error")
    await me.button("Code").click()
    await me.button("New script").click()
    await me.answer("Name", "Count")
    await me.write(COUNTER % "1 +")
    await me.press("Control+S")
    await expect(mistakes).to_contain_text("Line 2 SyntaxError")
    await expect(marked.first).to_contain_text("if")
    await me.write(COUNTER % "missing")
    await me.button("Save").click()
    await me.button("Attach to “Büste”").click()
    await me.button("Use it").click()
    await expect(mistakes).to_contain_text("Line 2 ReferenceError")
    await expect(mistakes).to_contain_text("Stopped on “Büste”")

    await me.write(COUNTER % "7")
    await me.peer.define_behavior("Count", COUNTER % "'theirs'")
    await me.press("Control+S")
    await expect(me.panel.get_by_role("alert")).to_contain_text("another version of Count")
    assert await serious_findings(me.page) == []
    await me.button("Replace it with mine").click()
    await expect(mistakes).to_be_empty()
    await me.button("Use it").click()
    await until(lambda: me.spec("Büste").get("uses") == 7)
    await me.write(COUNTER % "'unsaved'")
    await expect(me.field("Script")).to_contain_text("Count (unsaved)")


async def group_and_make_a_prefab(me):
    [model], [photo] = me.named("Büste"), me.named("photo")
    await me.peer.edit(model.id, scale=[2, 1, 0.5])
    await me.peer.edit(photo.id, translation=[1.3, 2, -3])
    await me.select("photo")
    await me.press("Enter")
    await expect(me.field("Place Z, in metres")).to_have_value("-3")
    await me.button("Parent: None").click()
    await me.page.get_by_role("dialog").get_by_role("button", name="Büste").click()
    await until(lambda: me.spec("photo").get("parent") == model.id)
    size = me.spec("photo")["scale"]
    await me.drag("Scale", (0, 0), (120, 0))
    await until(lambda: np.allclose(me.spec("photo")["scale"], np.multiply(size, 2), rtol=0.001))
    await me.drag("Turn", (0, -35), (0, 35))
    await until(lambda: me.named("photo")[0].rotation[0] > 0.1)
    assert np.allclose(me.named("photo")[0].rotation[1:3], 0, atol=0.003)
    await me.drag("Move", (-45, 0), (-150, 30))
    # In its turned and stretched parent, it has gone along the world's X alone.
    await until(lambda: me.named("photo")[0].position[0] < 0.5)
    assert near(me.named("photo")[0].position[1:], (2, -3), 0.002)

    await me.select(model.id)
    await me.press("Enter")
    await me.button("Save as a prefab").click()
    await me.answer("Name", "Monument")
    await me.button("Add").click()
    await me.button("Monument").click()
    await until(lambda: len({card.spec.get("parent") for card in me.named("photo")}) == 2)


async def test_a_member_builds_on_a_phone_and_by_keys_through_a_change_of_host(
    user, enter, visit, floor
):
    owner, bot = await asyncio.gather(user("owner"), user("bot"))
    room_id, elsewhere = await asyncio.gather(
        *(owner.create_world(name, scene=floor, public=True, hosts=[bot.user_id]) for name in "AB")
    )
    async with contextlib.AsyncExitStack() as first_host:
        await first_host.enter_async_context(bot.join(room_id, avatar=False))
        owners = await enter(owner, room_id, avatar=False)
        await owners.spawn({"name": "statue", "shape": "box", "translation": [-3, 0.5, -6]})
        _, tab = await visit(room_id, **PHONE)
        me = Builder(tab, owners)
        await drag_a_body_by_touch(me)
        await me.field("Name").fill("crate")
        await tab.until(lambda seen: seen["standby"] == owner.user_id)
    await tab.until(lambda seen: seen["host"] == owner.user_id)
    await me.press("Enter")
    await until(lambda: me.named("crate"))
    await copy_and_restore_a_group_by_keys(me)

    await me.select("statue")
    await me.button("Card").click()
    await expect(me.panel).to_contain_text("Only its owner and moderators may change it")
    for absent in (me.field("Name"), me.button("Delete"), me.button("Move"), me.button("Code")):
        await expect(absent).to_have_count(0)
    assert (await me.until(open=True))["gizmo"] is None

    await enter(bot, elsewhere, avatar=False)
    await owners.spawn({"prefab": "portal", "portal": elsewhere, "translation": [0, 0, 5]})
    await me.select("portal")

    async def has_gone():
        await me.press("KeyR")  # uses the portal, and then takes its offer
        return (await tab.snapshot())["room_id"] != room_id

    await until(has_gone)
    await expect(me.panel).to_have_count(0)
    await tab.until_standing()
    await me.press("KeyN")
    await me.until(open=True, selected=None, undo=0, redo=0)


async def drag_a_body_by_touch(me):
    await me.page.get_by_role("button", name="Build").tap()
    await expect(me.button("door")).to_be_visible()
    assert await serious_findings(me.page) == []
    sheet = await me.panel.bounding_box()
    assert (sheet["x"], sheet["width"]) == (0, 390) and sheet["y"] > 400
    await me.button("Box").tap()
    await me.field("Body").select_option("dynamic")
    await me.until(undo=2)
    x, y = await me.gizmo()
    cdp = await me.page.context.new_cdp_session(me.page)
    for kind, rise in (("touchStart", 60), ("touchMove", 100), ("touchMove", 220)):
        points = [{"x": x, "y": y - rise}]
        await cdp.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    await until(lambda: me.named("box")[0].position[1] > 1.5)
    await asyncio.sleep(0.7)  # long enough to fall
    await until(lambda: me.named("box")[0].position[1] > 1.5)
    assert "pinned" not in me.spec("box"), "a page that died now would leave it in the air"
    await cdp.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    await me.until(undo=3)
    await until(lambda: me.spec("box")["translation"][1] < 0.6)
    await expect(me.field("Place Y, in metres")).to_have_value(re.compile(r"^0\.[45]"))
    await me.button("Undo").tap()
    await expect(me.news).to_have_text("Undo: changed “box”.")


async def copy_and_restore_a_group_by_keys(me):
    def doors():
        return [card for card in me.peer.cards.values() if card.spec.get("prefab") == "door"]

    others = len(me.peer.cards)
    await me.press("Escape")
    await me.press("KeyB")
    await me.tab.tab_to(me.button("door"))
    await me.press("Enter")
    [door] = await until(doors)
    await me.until(selected=door.id)
    size, x = len(me.peer.cards) - others, door.spec["translation"][0]
    for key in ("Shift+ArrowRight", "ArrowLeft", "Digit2", "Shift+ArrowRight", "ArrowRight"):
        await me.press(key)
    await until(lambda: np.allclose(doors()[0].spec["rotation"], [0, 0.5**0.5, 0, 0.5**0.5]))
    assert math.isclose(doors()[0].spec["translation"][0], x + 0.4, abs_tol=0.001)

    await me.press("Control+D")
    await expect(me.news).to_contain_text("Copied")
    await until(lambda: len(doors()) == 2 and len(me.peer.cards) == others + 2 * size)
    await me.press("Delete")
    await until(lambda: len(me.peer.cards) == others + size)
    await me.press("Control+Z")
    await expect(me.news).to_contain_text("brought back")
    await until(lambda: len(doors()) == 2 and len(me.peer.cards) == others + 2 * size)
    await me.press("KeyR")
    await until(lambda: [bool(each.spec.get("open")) for each in doors()] == [False, True])

    await me.tab.tab_to(me.button("Scene"))
    await me.press("Enter")
    await me.tab.tab_to(me.panel.get_by_role("tree"))
    for key in ("Home", "ArrowDown", "ArrowRight", "ArrowRight"):
        await me.press(key)
    await expect(me.panel.get_by_role("treeitem", selected=True)).to_have_attribute(
        "aria-level", "2"
    )
    assert await serious_findings(me.page) == []
