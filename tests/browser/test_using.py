"""Using, writing on and adding cards, from a browser."""

import re

from playwright.async_api import expect

from waiting import near, until

MARKUP = "<img src=x onerror=alert(1)> few"
RECORD_TABS = "window.opened = []; window.open = (...call) => { opened.push(call.map(String)) }"


async def test_a_door_is_opened_and_passed_and_a_note_and_a_link_are_added_and_used(hosted, visit):
    room_id, _, host = hosted
    door = await host.spawn({"prefab": "door", "translation": [0, 0, -2], "name": MARKUP})
    await host.edit(door.id, lock=50)
    ada, tab = await visit(room_id, script=RECORD_TABS)
    page, press = tab.page, tab.keyboard.press
    prompt, sheet, box = (
        page.locator("#prompt"),
        page.get_by_role("dialog"),
        page.locator("textarea"),
    )
    await press("KeyV")
    await tab.lock_pointer()

    def made(prefab):
        return next(
            (card for card in host.cards.values() if card.spec.get("prefab") == prefab), None
        )

    async def add(prefab):
        await press("KeyB")
        await sheet.get_by_role("button", name=prefab).focus()
        await press("Enter")

    await tab.look_at((0.76, 1.25, -1.87))
    await expect(prompt).to_have_text("R: Press")
    await press("KeyR")
    said = page.locator("#chat-log .card")
    await expect(said).to_have_text(f"card {MARKUP} It is locked, and takes power 50.")
    await host.edit(door.id, lock=None)
    await until(lambda: not any(card.spec.get("pressed") for card in host.cards.values()))
    await page.mouse.down()
    await page.mouse.up()
    await until(lambda: host.cards[door.id].spec["open"])
    await tab.turn_to(0)
    feet = await tab.hold("KeyW", till=lambda x, y, z: z < -4)

    await add("note")
    note = await until(lambda: made("note"))
    assert near(note.position, (feet[0], 1.6, feet[2] - 2), 0.3)
    await expect(sheet).to_be_hidden()
    await expect(prompt).to_have_text("R: Write · Hold click to carry")
    await press("KeyR")
    await box.fill("x" * 1001)
    await press("Enter")
    await expect(sheet).to_contain_text("Shorten it.")
    await expect(box).to_have_value("x" * 1001)
    await box.fill(MARKUP[:-3])
    count = len(host.cards)
    await tab.keyboard.type("few\n")
    await until(lambda: made("note").spec["text"] == MARKUP)
    await expect(sheet).to_be_hidden()
    assert len(host.cards) == count, "F and E made cubes while they were typed"
    await press("KeyR")
    await expect(box).to_have_value(MARKUP)
    await press("Escape")
    await press("KeyX")
    await until(lambda: not made("note"))

    await add("link")
    await box.fill("example.org/shop")
    await press("Enter")
    await expect(sheet).to_be_hidden()
    await expect(prompt).to_contain_text("https://example.org/shop")
    assert await page.evaluate("opened") == []
    await press("KeyR")
    opened = ["https://example.org/shop", "_blank", "noopener,noreferrer"]
    assert await page.evaluate("opened") == [opened]
    assert made("link").spec["link"] == opened[0]

    await host.define_prefab("crooked", {"prefab": "door", "swing": 90})
    await add("crooked")
    fault = page.locator("#chat-log .fault")
    await expect(fault).to_contain_text(re.compile(r"Door was stopped at line \d+: A door's swing"))

    await ada.block(host.host)
    await expect(said.first).to_be_hidden()
    await expect(fault).to_be_visible()
    await expect(page.locator("img")).to_have_count(0)
