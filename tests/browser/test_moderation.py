"""Keeping others at a distance: the bubble, blocking, kicking and banning."""

import asyncio

from browser.tab import person
from pictures import picture
from playwright.async_api import expect

from worldroom.matrix import media, rooms
from worldroom.matrix.session import v3

HOSTILE = "<img src=x> (guest)"


async def test_a_nuisance_is_kept_out_of_sight_then_kicked_then_banned(
    hosted, user, enter, serve, browse
):
    room_id, owner, _ = hosted
    tab, ben, pest = await asyncio.gather(
        browse(await serve(owner, room_id)), user("ben"), user("pest")
    )
    profile = v3("profile", pest.user_id, "displayname")
    await pest._session.request("PUT", profile, {"displayname": HOSTILE})
    bens, pests = await asyncio.gather(enter(ben, room_id), enter(pest, room_id))
    page, tags, dialog = tab.page, tab.page.locator(".tag"), tab.page.get_by_role("dialog")
    name = f"{HOSTILE} ({pest.user_id})"

    async def choose(verb, who):
        row = page.locator("#people details", has_text=who)
        if await row.get_attribute("open") is None:
            await row.locator("summary").click()
        await row.get_by_role("button", name=verb).click()

    async def member(client):
        return await rooms.read_event(owner._session, room_id, "m.room.member", client.user_id)

    await expect(tags).to_have_count(2)
    upper, lower = sorted(
        [await tag.bounding_box() for tag in await tags.all()], key=lambda b: b["y"]
    )
    assert upper["y"] + upper["height"] <= lower["y"], "both stand on the spawn point"
    await expect(tags.filter(has_text=name)).to_be_visible()
    assert await page.locator("img, .badge").count() == 0

    await page.get_by_role("button", name="Settings").click()
    await page.get_by_label("Personal bubble").select_option("Small, 1 m")
    await tab.keyboard.press("Escape")
    await expect(tags).to_have_count(0)
    await bens.me.walk_to((0, 0, -1.5))
    await expect(tags).to_have_text(["ben"])
    seen = await tab.until(lambda seen: person(seen, ben.user_id)["position"])
    assert person(seen, pest.user_id)["position"] is None

    url = await media.upload(pest._session, picture("PNG"), "a.png", lambda *_: None)
    await pests.spawn({"type": "2d", "textureLocation": url, "translation": [-1, 1.5, -4]})
    sign = {"type": "text", "text": "boo", "prompt": "Boo", "translation": [0.6, 1.3, -2]}
    await pests.spawn(sign)
    await expect(page.locator("#prompt")).to_have_text("R: Boo")
    shown = await tab.until(lambda seen: seen["texts"]["loaded"] and seen["pictures"]["loaded"])
    await choose("Block", name)
    await expect(page.locator("#prompt")).to_be_hidden()
    await tab.until(
        lambda seen: seen["drawing"]["draw_calls"] <= shown["drawing"]["draw_calls"] - 2
    )
    await page.get_by_text("1 blocked").click()
    await page.get_by_role("button", name="Unblock").click()
    await expect(page.locator("#prompt")).to_have_text("R: Boo")

    await choose("Kick", "ben")
    await dialog.get_by_role("button", name="Cancel").click()
    assert (await member(ben))["membership"] == "join"
    for verb, who, client, membership in [
        ("Kick", "ben", ben, "leave"),
        ("Ban", name, pest, "ban"),
    ]:
        await choose(verb, who)
        await dialog.get_by_label("Reason").fill("Shouting")
        await dialog.get_by_role("button", name=verb).click()
        await expect(page.locator("#notice[data-tone=good]")).to_contain_text(who)
        assert (await member(client)).items() >= {
            "membership": membership,
            "reason": "Shouting",
        }.items()
    await expect(page.locator("#people .name")).to_have_text(["owner"])
