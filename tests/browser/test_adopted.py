"""A world in a room that was not made as one."""

import asyncio

from chatting import Member
from inviting import host_bot
from playwright.async_api import expect

from worldroom.cli.adopt import adopt
from worldroom.matrix import avatars
from worldroom.matrix.session import v3
from worldroom.worlds.builtin import default_avatar


async def test_the_bots_link_leads_into_an_adopted_room_where_the_newest_avatar_is_worn(
    user, stack, stored_login, browse, floor
):
    owner, bot, ben = await asyncio.gather(*map(user, ["owner", "bot", "ben"]))
    plan = {"name": "Club", "invite": [ben.user_id]}
    room_id = (await owner._session.request("POST", v3("createRoom"), plan))["room_id"]
    await adopt(owner._account, room_id, [bot.user_id], floor)
    running = await stack.enter_async_context(host_bot(bot, room_id))
    chat = await Member.of(stack, ben, room_id)
    await avatars.choose_avatar(ben._session, "mxc://localhost/older")
    await chat.answer(await chat.post("me.glb", default_avatar(), "!world avatar"))
    link = (await chat.ask("!world link")).split()[2]
    await ben._session.call(lambda nio: nio.room_leave(room_id))
    await owner._session.call(lambda nio: nio.room_invite(room_id, ben.user_id))

    tab = await browse(link, script=await stored_login(ben))
    await tab.until_standing()
    await tab.until(lambda seen: [each["avatar"] for each in seen["people"]] == ["custom"])
    await tab.page.goto(f"{running.url}/")
    await expect(tab.page.get_by_role("link", name="Club")).to_be_visible()
