"""A world in a room that was not made as one."""

import asyncio

from chatting import Member
from inviting import host_bot

from worldroom.cli.adopt import adopt
from worldroom.matrix import avatars
from worldroom.matrix.session import v3
from worldroom.worlds.builtin import default_avatar


async def test_the_bots_link_leads_into_an_adopted_room_where_the_newest_avatar_is_worn(
    user, stack, logged_in, stored_login, browse, floor
):
    owner, bot, ben = await asyncio.gather(*map(user, ["owner", "bot", "ben"]))
    plan = {"name": "Club", "preset": "public_chat"}
    room_id = (await owner._session.request("POST", v3("createRoom"), plan))["room_id"]
    await adopt(owner._account, room_id, [bot.user_id], floor)
    await stack.enter_async_context(host_bot(bot, room_id))
    chat = await Member.of(stack, owner, room_id)
    await avatars.choose_avatar(owner._session, "mxc://localhost/older")
    await chat.answer(await chat.post("me.glb", default_avatar(), "!world avatar"))
    link = (await chat.ask("!world link")).split()[2]

    lobby = await logged_in(owner)
    await lobby.page.get_by_role("link", name="Club").click()
    await lobby.until_standing()
    newcomer = await browse(link, script=await stored_login(ben))
    await newcomer.until_standing()
    await newcomer.until(
        lambda seen: (
            [each["user_id"] for each in seen["people"] if each["avatar"] == "custom"]
            == [owner.user_id]
        )
    )
