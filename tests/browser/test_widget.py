"""The page as a widget, in a frame with Element's sandbox and on another origin."""

import asyncio
import base64
import json
import math
from urllib.parse import quote

import pytest
from aiohttp.test_utils import unused_port
from browser.expelling import expel
from browser.tab import position_in
from browser.test_editor import BRING
from browser.widgets import Element
from pictures import picture
from playwright.async_api import expect

from commands import Shell
from waiting import near, next_event, until
from worldroom import Chat
from worldroom.client.guest_links import list_links
from worldroom.hosting.announcing import WIDGET_EVENT, WIDGET_ID, announce
from worldroom.matrix import rooms
from worldroom.matrix.session import v3


async def links_posted(client, room_id):
    timeline = await client._session.request("GET", v3("rooms", room_id, "messages") + "?dir=b")
    bodies = (each["content"].get("body", "") for each in timeline["chunk"])
    return [body.partition("Walk in: ")[2] for body in bodies if "Walk in: " in body]


async def test_a_bot_adds_the_widget_and_one_enters_by_it_with_no_login(
    user, register, enter, floor, stack, browse, data_dir
):
    ada, bob, bot = await asyncio.gather(user("ada"), user("bob"), register("bot"))
    room_id = await ada.create_world("Floor", scene=floor, public=True, hosts=[bot.user_id])
    shell, listen = Shell(data_dir), f"127.0.0.1:{unused_port()}"
    await shell.log_in(bot)
    flags = ("--listen", listen, "--public-url", f"http://{listen}", "--announce")
    await stack.enter_async_context(shell.service("host", room_id, *flags))
    [link] = await until(lambda: links_posted(ada, room_id))
    element = Element(ada, room_id)
    element.approves = lambda capability: "to_device" not in capability
    world, tab = await asyncio.gather(
        enter(bob, room_id, can_host=False), element.open(stack, browse)
    )
    await tab.until_status("widget-refused")
    element.approves = lambda capability: True
    async with tab.page.expect_event("framenavigated"):
        await tab.frame.get_by_role("button", name="Ask again").click()
    assert (await tab.until_standing())["me"]["user_id"] == ada.user_id
    assert not any("send.state_event" in each for each in element.prompts[-1])

    await tab.page.mouse.move(320, 120)
    await tab.page.mouse.down()
    await tab.page.mouse.move(420, 120, steps=4)
    await tab.page.mouse.up()
    await tab.until(lambda seen: seen["me"]["yaw"] < -0.1)
    assert await tab.frame.evaluate("document.pointerLockElement") is None
    feet = await tab.hold("KeyW", till=lambda x, y, z: z < -1)
    await until(lambda: near(position_in(world, ada.user_id), feet, 0.01))

    heard = asyncio.create_task(next_event(world.events(), Chat))
    await tab.say("hello from the frame")
    assert await heard == Chat(ada.user_id, "hello from the frame")
    await world.say("<b>hello</b>")
    await expect(tab.frame.get_by_role("log")).to_contain_text("<b>hello</b>")

    async with tab.page.context.expect_page() as popped:
        await tab.frame.get_by_role("button", name="Pop out").click()
    assert (await popped.value).url.replace("!", "%21") == link
    await (await popped.value).close()

    await drop_pictures_and_post_a_photo(tab, element, ada, world)
    await invite_a_guest_and_kick(tab, ada, bob, room_id)

    ours = [each for each in element.console if listen in each.location["url"]]
    said = [json.dumps([await part.json_value() for part in each.args]) for each in ours]
    assert not [each for each in said if "turn-secret" in each or "hello" in each]


async def drop_pictures_and_post_a_photo(tab, element, ada, world):
    asked, png = len(element.prompts), picture("PNG")
    files = [(name, base64.b64encode(png).decode()) for name in ("a.png", "b.png")]
    await tab.frame.evaluate(BRING, ["drop", files, 40, 380])
    await until(lambda: len(world.cards) == 2)
    for card in world.cards.values():
        assert await ada._account.assets.fetch(card.spec["textureLocation"]) == png
    assert element.prompts[asked:] == [["org.matrix.msc4039.upload_file"]]

    me = await tab.me()
    (x, _, z), yaw = me["position"], me["yaw"]
    ahead = [x - 1.5 * math.sin(yaw), 1.4, z - 1.5 * math.cos(yaw)]
    await world.spawn({"prefab": "camera", "translation": ahead})
    await tab.keyboard.press("KeyV")
    await expect(tab.frame.locator("#prompt")).to_contain_text("Take a photo and post it")
    told = asyncio.create_task(next_event(world.events(), Chat))
    await tab.keyboard.press("KeyR")
    assert await told == Chat(ada.user_id, "Took a photo")


async def invite_a_guest_and_kick(tab, ada, bob, room_id):
    frame = tab.frame
    await frame.get_by_role("button", name="Guests").click()
    await frame.get_by_role("button", name="Make a link").click()
    await expect(frame.get_by_role("button", name="Copy")).to_be_visible()
    assert len(list_links(await rooms.read_state(ada._session, room_id))) == 1
    await tab.keyboard.press("Escape")
    await expel(frame, "Kick", "bob")
    member = await rooms.read_event(ada._session, room_id, "m.room.member", bob.user_id)
    assert (member["membership"], member["reason"]) == ("leave", "Shouting")


async def test_the_widget_enters_an_encrypted_world_and_has_its_client_open_other_rooms(
    user, enter, floor, stack, browse, site
):
    ada, bot = await asyncio.gather(user("ada"), user("bot"))
    room_id = await ada.create_world("Floor", scene=floor, encrypted=True, hosts=[bot.user_id])
    host = await enter(bot, room_id, avatar=False)
    await announce(bot._account, host._stay.watch.state, site)
    element = Element(ada, room_id)
    element.unloaded_members = [bot.user_id]
    tab = await element.open(stack, browse)
    assert (await tab.until_standing())["host"] == bot.user_id

    await host.spawn({"prefab": "portal", "portal": "#garden:localhost", "translation": [0, 0, 0]})
    await expect(tab.frame.locator("#offer-address")).to_have_text("#garden:localhost")
    await tab.page.mouse.click(320, 120)  # keys reach a frame only then

    async def has_opened():
        await tab.keyboard.press("KeyR")
        return element.opened

    assert (await until(has_opened))[0] == f"https://matrix.to/#/{quote('#garden:localhost')}"

    tombstone = {"replacement_room": "!new", "body": "Moved"}
    await rooms.write_event(ada._session, room_id, "m.room.tombstone", "", tombstone)
    await tab.frame.get_by_role("button", name="Open the new room").click()
    await until(lambda: element.opened[-1] == "https://matrix.to/#/!new?via=localhost")


@pytest.mark.parametrize("replacement", [{}, {"creatorUserId": "@mod:localhost", "url": "x"}])
async def test_a_world_is_announced_once_for_each_address_until_a_moderator_objects(
    hosted, replacement
):
    room_id, owner, host = hosted
    account, state = host._stay.visit.account, host._stay.watch.state
    for site in ("https://a.example", "https://a.example", "https://b.example"):
        await announce(account, state, site)
    await rooms.write_event(owner._session, room_id, WIDGET_EVENT, WIDGET_ID, replacement)
    await announce(account, state, "https://c.example")
    sites = [link.partition("/#")[0] for link in await links_posted(owner, room_id)]
    assert sites == ["https://b.example", "https://a.example"]
    path = v3("rooms", room_id, "state", WIDGET_EVENT, WIDGET_ID)
    assert await owner._session.request("GET", path) == replacement
