"""Other people's clients in a room's group call. viewer/interop/ is their page."""

import functools
import subprocess
import tempfile
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import TestServer

from waiting import until
from worldroom.matrix import rooms
from worldroom.matrix.login import password_login

VIEWER = Path(__file__).parents[2] / "viewer"
FLAGS = ["--autoplay-policy=no-user-gesture-required", "--allow-loopback-in-peer-connection"]
STEREO = "--force-fieldtrials=WebRTC-Audio-OpusDecodeStereoByDefault/Enabled/"
"""Without it, Chromium plays a stereo mix in mono, unless the page has asked for stereo."""
HEARD_DB, UNHEARD_DB = -55, -75


@functools.cache
def _built():
    folder = tempfile.TemporaryDirectory()
    # Vite allows one build of a project at a time. Each worker has a folder of its own to fill.
    build = ["npx", "vite", "build", "--bypass-lock", "--config", "interop/vite.config.js"]
    if not (VIEWER / "interop/node_modules").exists():
        subprocess.run(["npm", "ci"], cwd=VIEWER / "interop", check=True)
    subprocess.run([*build, "--outDir", folder.name], cwd=VIEWER, check=True)
    return folder


class Stranger:
    def __init__(self, page, user_id):
        self.page, self.user_id = page, user_id
        self.run = page.evaluate

    @classmethod
    async def joining(cls, stack, browse, homeserver, client, sdk, room_id, hz=None, at=None):
        await rooms.join_world(client._session, room_id)
        name = client.user_id[1:].partition(":")[0]
        device = await password_login(homeserver.url, name, homeserver._synapse.password(name))
        app = web.Application()
        app.router.add_static("/", _built().name)
        server = await stack.enter_async_context(TestServer(app))
        # Only with that permission does Chromium offer its loopback address.
        page = (await browse(str(server.make_url("/index.html")), permissions=["microphone"])).page
        login = {
            "homeserver": device.homeserver,
            "userId": device.user_id,
            "deviceId": device.device_id,
            "accessToken": device.access_token,
        }
        wishes = {"sdk": sdk, "login": login, "roomId": room_id, "hz": hz, "at": at}
        await page.evaluate("wishes => join(wishes)", wishes)
        return cls(page, device.user_id)

    async def levels(self, sender, hz):
        """Left and right, in dB, of what one peer sends."""
        return await self.run("([who, hz]) => levels(who, hz)", [sender, hz])

    async def until_hearing(self, sender, hz, condition=lambda left, right: True):
        async def heard():
            left, right = await self.levels(sender, hz)
            return max(left, right) > HEARD_DB and condition(left, right)

        await until(heard)

    async def peers(self):
        return await self.run("call.peers().map((peer) => peer.userId)")

    async def seen(self, sender, prefab):
        """Positions by network ID, without the avatar that carries the mix."""
        found, voices = await self.run("[[...stock.seen.values()], stock.voices]")
        return {
            each["nid"]: each["values"][:3]
            for each in found
            if (each["sender"], each["prefab"]) == (sender, prefab) and each["values"]
            if each["nid"] != voices.get(sender) or sender == self.user_id
        }

    async def move(self, nid, to, mps=5):
        await self.run(f"stock.move({nid}, {list(to)}, {mps})")


def place_of(world, user_id):
    return next((each.position for each in world.people.values() if each.user_id == user_id), None)
