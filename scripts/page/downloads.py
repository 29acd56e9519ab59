"""What a page fetches before its first frame of the world, with an empty cache."""

import json
from collections import Counter
from urllib.parse import quote, urlsplit

from aiohttp import web
from playwright.async_api import Request

from page.rig import STANDING, Rig, read, until
from worldroom.hosting.web import listening_socket, serving

TARGET_BYTES = 1_500_000


async def first_frame(rig: Rig) -> bool:
    owner = await rig.user("owner")
    room_id = await owner.create_world("Plaza", public=True, hosts=[owner.user_id])
    await rig.host(owner, room_id)
    listener = rig.stack.enter_context(listening_socket("127.0.0.1", 0))
    site = await rig.stack.enter_async_context(serving(web.Application(), listener))
    served = await _count(rig, "served", await rig.serve(room_id))
    address = f"{site}/#/world/{quote(room_id, safe='')}"
    direct = await _count(rig, "direct", address, await _stored_login(rig))
    return max(served, direct) < TARGET_BYTES


async def _stored_login(rig: Rig) -> str:
    login = await rig.server._synapse.account(rig.name("visitor"))
    keys = ("homeserver", "user_id", "device_id", "access_token")
    stored = json.dumps({"version": 1} | {key: getattr(login, key) for key in keys})
    return f'if (location.protocol === "http:") localStorage["worldroom.login"] ??= {stored!r};'


async def _count(rig: Rig, kind: str, url: str, script: str = "") -> int:
    """HTTP responses as they were sent, with their headers, until the visitor stands there."""
    page = await rig.page(script)
    requests: list[Request] = []
    page.context.on("requestfinished", lambda request: requests.append(request))
    await page.goto(url)
    await until(page, STANDING)
    scene = (await read(page, "seen.scene")).rpartition("/")[2]
    sizes: Counter[str] = Counter()
    for request in [each for each in requests if each.url.startswith("http")]:
        path, size = urlsplit(request.url).path, await request.sizes()
        part = "scene" if scene in path else "crypto" if "crypto" in path else "rest"
        sizes[part] += size["responseBodySize"] + size["responseHeadersSize"]
    await page.close()
    print(
        f"Before the {kind} page's first frame: {sizes['rest'] / 1e6:.2f} MB, besides "
        f"{sizes['scene'] / 1e6:.2f} MB of scene and {sizes['crypto'] / 1e6:.2f} MB of crypto. "
        f"The target is under {TARGET_BYTES / 1e6} MB"
    )
    return sizes["rest"]
