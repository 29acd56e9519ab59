"""The page with no mouse, and with a mouse that it may not take."""

import asyncio

import pytest
from browser.axe import serious_findings
from browser.tab import card
from playwright.async_api import expect

from waiting import until

CRATE = {"shape": "box", "body": "dynamic", "pinned": True, "translation": [0.6, 1.3, -2]}
# Over the canvas axe cannot judge a contrast, and white is the worst that can be behind a panel.
WHITE_SKY = """
document.querySelector("canvas").style.opacity = 0;
document.querySelector("canvas").style.width = "1px";
document.body.style.background = "white";
"""
FOCUS_SHOWS = "(one) => one.matches(':focus') && getComputedStyle(one).outlineStyle === 'solid'"


async def test_a_visit_by_keys_alone_and_then_by_dragging(hosted, user, enter, serve, browse):
    room_id, owner, bot = hosted
    size = {"width": 1100, "height": 640}
    tab, ben, crate = await asyncio.gather(
        browse(await serve(owner, room_id), viewport=size, reduced_motion="reduce"),
        user("ben"),
        bot.spawn(CRATE),
    )
    page, press = tab.page, tab.keyboard.press
    await tab.until_standing()
    await page.evaluate(WHITE_SKY)

    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    async def inspect_dialog(name):
        await expect(page.get_by_role("dialog", name=name)).to_be_visible()
        assert await serious_findings(page) == []
        await press("Escape")
        await expect(page.get_by_role("dialog")).to_be_hidden()

    arrival = expect(page.locator("#news")).to_contain_text("ben arrived.")
    bens, _ = await asyncio.gather(enter(ben, room_id), arrival)
    await bens.say("hello")
    await press("KeyQ")
    await expect(page.locator("#prompt")).to_have_text("Q to drop · F to throw")
    await tab.keyboard.down("KeyJ")
    await tab.keyboard.down("KeyI")
    await tab.until(lambda seen: seen["me"]["yaw"] > 0.5 and seen["me"]["pitch"] > 0)
    await tab.keyboard.up("KeyJ")
    await tab.keyboard.up("KeyI")
    await press("KeyQ")
    await until(lambda: bot.cards[crate.id].holder is None)

    await tab.tab_to(page.locator("#people summary"))
    await press("Enter")
    await tab.tab_to(button("Ban ben"))
    await expect(page.get_by_role("log")).to_contain_text("hello")
    await expect(page.locator("#hint")).to_contain_text("I J K L")
    assert await serious_findings(page) == []
    await page.evaluate("document.body.style.setProperty('--panel', '#0004')")
    assert "color-contrast" in dict(await serious_findings(page)), "axe does see the sky"
    await page.evaluate("document.body.style.removeProperty('--panel')")
    await press("Enter")
    await inspect_dialog("Ban ben?")
    for tool, dialog in [("Add", "Add"), ("Settings", "Settings"), ("Help", "Controls")]:
        await tab.tab_to(button(tool))
        assert await button(tool).evaluate(FOCUS_SHOWS)
        await press("Enter")
        await inspect_dialog(dialog)
        await expect(button(tool)).to_be_focused()
    await expect(page.locator("#hint")).to_be_hidden()
    await expect(button("Help")).to_have_css("transition-duration", "0s")

    await tab.tab_to(button("Settings"), "Shift+Tab")
    await press("Enter")
    await tab.tab_to(page.get_by_label("Drag to look"))
    await press("Space")
    await page.reload()
    await tab.until_standing()
    await expect(page.locator("#hint")).to_be_hidden()
    await bot.edit(crate.id, translation=CRATE["translation"])
    await _a_drag_only_looks_and_a_click_carries(tab, crate.id, owner.user_id)


async def _a_drag_only_looks_and_a_click_carries(tab, crate, user_id):
    mouse, prompt = tab.page.mouse, tab.page.locator("#prompt")
    await expect(prompt).to_have_text("Click to carry")
    await mouse.move(500, 200)
    await mouse.down()
    await mouse.move(520, 200)
    await mouse.up()
    assert (await tab.me())["yaw"] == pytest.approx(-0.1)
    await expect(prompt).to_have_text("Click to carry")
    await mouse.click(520, 200)
    await tab.until(lambda seen: card(seen, crate)["holder"] == user_id)
    await expect(prompt).to_have_text("Click to drop · F to throw")
    await mouse.click(520, 200)
    await tab.until(lambda seen: card(seen, crate)["holder"] is None)
    assert await tab.page.evaluate("document.pointerLockElement") is None
