"""A phone, with no keys and no mouse."""

import asyncio
import itertools

import pytest
from browser.axe import serious_findings
from browser.fingers import PHONE, Fingers, middle_of
from browser.tab import card
from playwright.async_api import expect

from waiting import next_event, until
from worldroom.replication.events import Chat

CRATE = {"shape": "box", "body": "dynamic", "pinned": True, "translation": [0.6, 1.3, -2]}
SAFE_AREA = "Emulation.setSafeAreaInsetsOverride"
BOXES = """
[...(document.querySelector(":modal") ?? document.body)
  .querySelectorAll("button, summary, select, input, #stick, #prompt")]
  .filter((each) => each.checkVisibility())
  .map((each) => [each.id || each.textContent, each.closest("label") ?? each])
  .map(([name, each]) => [name, each.getBoundingClientRect().toJSON()])
"""


async def assert_all_can_be_tapped(page, notch=0):
    """On the screen, 44 pixels each way, and clear of each other."""
    boxes, size = await page.evaluate(BOXES), page.viewport_size
    assert len(boxes) > 3
    for name, box in boxes:
        assert name == "prompt" or min(box["width"], box["height"]) >= 44, name
        assert box["left"] >= notch and box["right"] <= size["width"] - notch, name
        assert box["top"] >= 0 and box["bottom"] <= size["height"], name
    for (one, a), (other, b) in itertools.combinations(boxes, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        assert min(across, down) < 0.5, (one, other)


async def test_a_visit_by_touch(hosted, enter, visit):
    room_id, owner, bot = hosted
    crate, _, (ada, tab) = await asyncio.gather(
        bot.spawn(CRATE), enter(owner, room_id), visit(room_id, **PHONE)
    )
    page, fingers = tab.page, await Fingers.on(tab.page)

    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    await expect(page.locator("#hint")).to_contain_text("Stick")
    await button("Got it").tap()
    await expect(page.locator("#prompt")).to_have_text("Tap Carry to pick it up")
    await assert_all_can_be_tapped(page)
    assert await serious_findings(page) == []
    await fingers.tap(button("Carry"))
    await tab.until(lambda seen: card(seen, crate.id)["holder"] == ada.user_id)

    await fingers.put(0, *await middle_of(page.locator("#stick")))
    await fingers.slide(0, 0, -40)
    await tab.until(lambda seen: seen["me"]["position"][2] < -1)
    await fingers.put(1, 60, 500)
    await fingers.slide(1, 262, 0)
    seen = await tab.until(lambda seen: seen["me"]["position"][0] > 1)
    assert seen["me"]["yaw"] == pytest.approx(-1.57, abs=0.01)
    await fingers.tap(button("Drop"))
    await until(lambda: bot.cards[crate.id].holder is None)
    await fingers.lift(1)
    await fingers.lift(0)
    await bot.delete(crate.id)
    await fingers.put(0, *await middle_of(button("Jump")))
    await tab.until(lambda seen: seen["me"]["position"][1] > 0.3)
    await fingers.lift(0)
    await tab.until_standing()

    await page.set_viewport_size({"width": 844, "height": 390})
    await fingers.session.send(SAFE_AREA, {"insets": {"left": 47, "right": 47}})
    await button("Add").tap()
    await button("car").tap()
    await expect(page.locator("#prompt")).to_contain_text("Tap Use: Get in")
    await assert_all_can_be_tapped(page, notch=47)
    await fingers.session.send(SAFE_AREA, {"insets": {}})
    await fingers.tap(button("Use"))
    await expect(page.locator("#offer")).to_have_text("Steer with the stick · Tap Use to get up")
    heading = (await tab.me())["heading"]
    await fingers.put(0, *await middle_of(page.locator("#stick")))
    await fingers.slide(0, 30, -30)
    await tab.until(lambda seen: abs(seen["me"]["heading"] - heading) > 0.2)
    await fingers.lift(0)
    await fingers.tap(button("Use"))
    await tab.until(lambda seen: seen["me"]["stance"] == "stand")

    # What an on-screen keyboard leaves of the page.
    await page.set_viewport_size({"width": 390, "height": 480})
    events = bot.events()
    await button("Chat").tap()
    await expect(page.get_by_label("Message")).to_be_focused()
    await page.keyboard.insert_text("hello")
    await assert_all_can_be_tapped(page)
    await button("Send").tap()
    assert await next_event(events, Chat) == Chat(ada.user_id, "hello")

    await page.set_viewport_size(PHONE["viewport"])
    await button("People").tap()
    await page.locator("#people summary").tap()
    await button("Mute owner").tap()
    await expect(page.locator("#people summary")).to_have_text("ownermuted")
    await assert_all_can_be_tapped(page)
    await button("Settings").tap()
    await assert_all_can_be_tapped(page)
    await button("Close").tap()
    await button("Unmute").tap()
    await expect(page.locator("#voice-words")).to_contain_text("microphone")
