from playwright.async_api import expect


async def expel(frame, verb, name):
    """Kicks or bans someone from the list of people, for "Shouting"."""
    row, dialog = frame.locator("#people details", has_text=name), frame.get_by_role("dialog")
    await row.locator("summary").click()
    await row.get_by_role("button", name=verb).click()
    await dialog.get_by_label("Reason").fill("Shouting")
    await dialog.get_by_role("button", name=verb).click()
    await expect(frame.locator("#notice[data-tone=good]")).to_contain_text(name)
