"""Drops UDP with nftables, has two programs and a page meet, and prints what was seen. Run it only
in a network namespace of its own, as test_udp_blocked.py does.

UDP is left only between coturn's own relays, which on a real network never leaves its machine.
"""

import asyncio
import contextlib
import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from browser.conftest import CHROMIUM_FLAGS, NO_PAINT, SLOW_DISPLAY
from browser.tab import VIEWPORT, Tab
from netns import bring_up_loopback
from playwright.async_api import async_playwright
from webrtc.turn import SECRET, coturn

import worldroom
from models import flat_scene
from waiting import until
from worldroom.client.background import in_background
from worldroom.hosting.served import serve_page
from worldroom.hosting.web import listening_socket
from worldroom.testing import Homeserver

DROP_UDP = """
table inet firewall {
    chain input {
        type filter hook input priority 0
        ip saddr 127.0.0.2 ip daddr 127.0.0.2 accept
        meta l4proto udp drop
    }
}
"""
MORE_FLAGS = [
    "--allow-loopback-in-peer-connection",  # or it finds no network, and asks for no relay
    "--use-fake-ui-for-media-stream",
    "--use-fake-device-for-media-stream",
]


async def hum(world, hertz):
    second = 0.3 * np.sin(2 * np.pi * hertz * np.arange(48_000) / 48_000)
    while True:
        await world.speak(second.astype(np.float32))


async def pitch_heard(world):
    async with asyncio.timeout(30):
        async for frame in world.voices():
            spectrum = np.abs(np.fft.rfft(frame.samples, 960))
            if spectrum.max() > 100:
                return 50 * int(spectrum.argmax())


async def open_page(stack, client, room_id):
    enter = stack.enter_async_context
    listener = stack.enter_context(listening_socket("127.0.0.1", 0))
    watch = await enter(client._account.watch(room_id, in_person=True))
    url = await enter(serve_page(client._account, lambda: watch, listener))
    browser = await (await enter(async_playwright())).chromium.launch(
        executable_path=os.environ.get("WORLDROOM_CHROMIUM") or shutil.which("chromium"),
        args=CHROMIUM_FLAGS + MORE_FLAGS,
    )
    page = await (await enter(browser)).new_page(viewport=VIEWPORT)
    await page.add_init_script(SLOW_DISPLAY + NO_PAINT)
    await page.goto(url)
    return Tab(page)


async def main(folder, server):
    async with contextlib.AsyncExitStack() as stack:
        enter, clients = stack.enter_async_context, []
        for name, relay_only in (("ada", False), ("bob", True)):
            token = (await server.register(name)).access_token
            login = {"homeserver": server.url, "access_token": token, "relay_only": relay_only}
            clients.append(await enter(worldroom.connect(**login, data_dir=folder / name)))
        ada, bob = clients
        (folder / "floor.glb").write_bytes(flat_scene())
        room_id = await ada.create_world("W", scene=folder / "floor.glb", public=True)
        host = await enter(ada.join(room_id))
        follower = await enter(bob.join(room_id, can_host=False))
        card = await follower.spawn({})
        await until(lambda: card.id in host.cards)

        await enter(in_background(hum(follower, 1000)))
        async with in_background(hum(host, 500)):
            seen = {"pitches": await asyncio.gather(pitch_heard(host), pitch_heard(follower))}
            await until(lambda: follower.connection.audio_arrives)
            links = [follower.connection, host.connections[follower.me.visit], host.connection]
            seen["links"] = [dataclasses.asdict(link) for link in links]

        tab = await open_page(stack, bob, room_id)
        visit = (await tab.until_standing())["me"]["visit"]
        await tab.keyboard.press("m")
        await until(lambda: host.connections[visit].audio_arrives)
        shown = await tab.until(lambda it: it["cards"] and it["voice"]["received"] > 10)
        print(json.dumps(seen | {"page": shown["voice"]}))


if __name__ == "__main__":
    bring_up_loopback()
    subprocess.run(["nft", "-f", "-"], input=DROP_UDP, text=True, check=True)
    with coturn(Path(sys.argv[1])) as (port, _):
        uris = [f"turn:127.0.0.1:{port}?transport={each}" for each in ("udp", "tcp")]
        config = {"turn_uris": uris, "turn_shared_secret": SECRET}
        with Homeserver(Path(sys.argv[1]) / "server", config=config) as server:
            asyncio.run(main(Path(sys.argv[1]), server))
