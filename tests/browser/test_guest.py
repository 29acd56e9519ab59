import asyncio
import contextlib
import time

import pytest
from browser.axe import serious_findings
from browser.proxy import tls_proxy
from browser.tab import person, position_in
from inviting import host_bot
from playwright.async_api import expect

from waiting import near, next_event, until
from worldroom import Chat
from worldroom.client.guest_links import list_links
from worldroom.matrix import rooms

CLIPBOARD = ["clipboard-read", "clipboard-write"]


@pytest.fixture
def chromium_flags():
    return ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


async def test_a_guest_visits_an_encrypted_world_through_a_proxy(
    user, floor, stack, serve, browse, tmp_path
):
    owner, first, second = await asyncio.gather(*map(user, ("owner", "first", "second")))
    hosts = [first.user_id, second.user_id]
    room_id = await owner.create_world("Floor", scene=floor, hosts=hosts, encrypted=True)
    hosting = await stack.enter_async_context(contextlib.AsyncExitStack())
    # With someone inside, the bot that serves guests does not take over.
    host = await hosting.enter_async_context(first.join(room_id))
    proxy = await stack.enter_async_context(tls_proxy(tmp_path))
    bot = await stack.enter_async_context(host_bot(second, room_id, proxy.url))
    proxy.target = bot.url

    moderator = await browse(await serve(owner, room_id), permissions=CLIPBOARD)
    desk = moderator.page
    await desk.get_by_role("button", name="Guests").click()
    await desk.get_by_label("Label").fill("<b>Friends</b>")
    await desk.get_by_label("Lasts").select_option("1 hour")
    assert await serious_findings(desk) == []
    await desk.get_by_role("button", name="Make a link").press("Enter")
    await desk.get_by_role("button", name="Copy").click()
    await expect(desk.get_by_role("dialog")).to_contain_text("<b>Friends</b>")
    await expect(desk.get_by_role("button", name="Copied")).to_be_visible()
    link = await desk.evaluate("navigator.clipboard.readText()")
    [made] = list_links(await rooms.read_state(owner._session, room_id))
    assert not made.build and 3000 < made.expires / 1000 - time.time() <= 3600
    await desk.keyboard.press("Escape")

    tab = await browse(link, ignore_https_errors=True)
    page, name = tab.page, tab.page.get_by_label("Your name")
    await expect(page.get_by_role("heading", name="Floor")).to_be_visible()
    await name.fill("0wner")
    await name.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("one like it")
    assert await serious_findings(page) == []
    await name.fill("Zoë")
    await name.press("Enter")
    await tab.until_standing()
    [zoe] = [each for each in host.people.values() if each.guest]
    assert (zoe.name, host.host) == ("Zoë (guest)", first.user_id)
    await tab.until(lambda seen: person(seen, owner.user_id).get("name") == "owner")
    await expect(page.get_by_role("button", name="Guests")).to_be_hidden()
    feet = await tab.hold("w", till=lambda x, y, z: abs(x) + abs(z) > 1)
    await until(lambda: near(position_in(host, zoe.user_id), feet, 0.01))

    events = host.events()
    await tab.say("Hello")
    assert await next_event(events, Chat) == Chat(zoe.user_id, "Hello")
    line = desk.locator("#chat-log .line", has_text="Hello")
    await expect(line).to_have_text("guest Zoë Hello")
    await host.say("Welcome")
    await expect(page.locator("#chat-log")).to_contain_text("first Welcome")
    await tab.keyboard.press("m")
    await until(lambda: any(each.guest and each.speaking for each in host.people.values()))

    await hosting.aclose()
    await expect(page.locator("#host")).to_have_text("Hosted by second")
    await tab.until_standing()

    row = desk.locator("#people summary", has_text="Zoë")
    for place in (row, line, desk.locator(".tag", has_text="Zoë")):
        await expect(place.locator(".badge")).to_have_text("guest")
    await row.click()
    await desk.get_by_role("button", name="Block Zoë").click()
    await expect(line).to_be_hidden()
    assert await owner.blocked() == []
    await desk.get_by_text("1 blocked").click()
    await desk.get_by_role("button", name="Unblock Zoë").click()
    await row.click()
    await desk.get_by_role("button", name="Kick Zoë").click()
    await desk.get_by_role("dialog").get_by_role("button", name="Kick").click()
    await tab.until_status("guest-removed")
    await expect(row).to_be_hidden()

    await desk.get_by_role("button", name="Guests").click()
    await desk.get_by_role("button", name="Revoke").click()
    await expect(desk.get_by_text("No link is open")).to_be_visible()
    await page.reload()
    await expect(page.get_by_text("A moderator has revoked this link")).to_be_visible()
