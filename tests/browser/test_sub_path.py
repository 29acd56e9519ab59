import asyncio

from browser.proxy import tls_proxy
from inviting import host_bot, invite


async def test_a_link_without_its_slash_works_whether_or_not_the_proxy_strips_the_path(
    user, floor, stack, browse, tmp_path
):
    owner, bot = await asyncio.gather(user("owner"), user("bot"))
    room_id = await owner.create_world("Floor", scene=floor, hosts=[bot.user_id])
    proxy = await stack.enter_async_context(tls_proxy(tmp_path))
    proxy.target = (await stack.enter_async_context(host_bot(bot, room_id, proxy.url))).url
    link = await invite(owner, room_id)
    assert "/worlds/#" in link
    for proxy.strips, name in ((True, "Ada"), (False, "Zoe")):
        tab = await browse(link.replace("/worlds/#", "/worlds#"), ignore_https_errors=True)
        await tab.page.get_by_label("Your name").fill(name)
        assert tab.page.url.startswith(f"{proxy.url}/")
    await tab.page.get_by_label("Your name").press("Enter")
    await tab.until_standing()
