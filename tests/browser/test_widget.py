"""The page as a widget, in a frame with Element's sandbox and on another origin."""

import asyncio
import json

import pytest
from aiohttp.test_utils import unused_port
from browser.tab import position_in
from browser.widgets import Element
from playwright.async_api import expect

from commands import Shell
from waiting import next_event, until
from worldroom import Chat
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
    world = await enter(bob, room_id, can_host=False)

    element = Element(ada, room_id)
    element.approves = lambda capability: "to_device" not in capability
    tab = await element.open(stack, browse)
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
    await tab.hold("KeyW", till=lambda x, y, z: z < -1)
    await until(lambda: position_in(world, ada.user_id)[2] < -1)

    heard = asyncio.create_task(next_event(world.events(), Chat))
    await tab.say("hello from the frame")
    assert await heard == Chat(ada.user_id, "hello from the frame")
    await world.say("<b>hello</b>")
    await expect(tab.frame.get_by_role("log")).to_contain_text("<b>hello</b>")

    async with tab.page.context.expect_page() as popped:
        await tab.frame.get_by_role("button", name="Pop out").click()
    assert (await popped.value).url.replace("!", "%21") == link

    ours = [each for each in element.console if listen in each.location["url"]]
    said = [json.dumps([await part.json_value() for part in each.args]) for each in ours]
    assert not [each for each in said if "turn-secret" in each or "hello" in each]


async def test_the_widget_enters_an_encrypted_world(user, enter, floor, stack, browse, site):
    ada, bot = await asyncio.gather(user("ada"), user("bot"))
    room_id = await ada.create_world("Floor", scene=floor, encrypted=True, hosts=[bot.user_id])
    host = await enter(bot, room_id, avatar=False)
    await announce(bot._account, host._stay.watch.state, site)
    tab = await Element(ada, room_id).open(stack, browse)
    assert (await tab.until_standing())["host"] == bot.user_id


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
