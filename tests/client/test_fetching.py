"""Whatever a member names, the host asks only its homeserver for it."""

import asyncio
import json
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

import worldroom
from models import flat_scene
from waiting import until
from worldroom.matrix import media, rooms
from worldroom.matrix.redirects import is_public
from worldroom.matrix.session import Session
from worldroom.matrix.state import CHECKPOINT, WORLD

_opened = []
sys.addaudithook(
    lambda name, given: name == "open" and "never-read" in str(given[0]) and _opened.append(given)
)


@pytest.fixture
async def tripwire(stack):
    """A port on loopback, and the connections that it got."""
    calls = []
    server = await asyncio.start_server(lambda _, to: calls.append(to.close()), "127.0.0.1", 0)
    await stack.enter_async_context(server)
    return server.sockets[0].getsockname()[1], calls


async def test_no_url_in_state_a_card_or_a_model_is_followed(hosted, enter, tripwire, tmp_path):
    (room_id, owner, bot), (port, calls) = hosted, tripwire
    secret = tmp_path / "never-read.glb"
    secret.write_bytes(flat_scene())
    assert _opened  # so the hook does see this file
    _opened.clear()
    places = [f"http://127.0.0.1:{port}/a", f"//127.0.0.1:{port}/a", secret.as_uri(), str(secret)]
    tricks = [f"mxc://x/../../..{secret}", f"mxc://x@127.0.0.1:{port}/a", "mxc://../config"]
    tricks += ["mxc://x/%2e%2e", "mxc://x/a?b", "mxc://x/a\n"]
    world, peer = await enter(owner, room_id, can_host=False), bot._stay.visit.peer
    for url in places + tricks:
        for key in ("dataLocation", "textureLocation", "sound"):
            with pytest.raises(worldroom.Refused, match="mxc://"):
                await world.spawn({"type": "3d", "layers": ["walk"], key: url})
        with pytest.raises(worldroom.WorldroomError, match="not an mxc"):
            await bot._stay.account.assets.fetch(url)

    async def upload(uri):
        document = {"asset": {"version": "2.0"}, "buffers": [{"uri": uri, "byteLength": 4}]}
        return await owner._account.assets.upload("a.gltf", json.dumps(document).encode())

    indirect = [*await asyncio.gather(*map(upload, places)), f"mxc://127.0.0.1:{port}/a"]
    for url in indirect:
        await world.spawn({"type": "3d", "layers": ["walk"], "dataLocation": url})
    await until(lambda: len(peer.models._without) == len(indirect))
    for url in (places[0], places[2], indirect[2], indirect[-1]):
        pointer = {"version": 1, "url": url, "sha256": "0" * 64, "size": 9}
        await rooms.write_event(owner._session, room_id, CHECKPOINT, owner.user_id, pointer)
        await rooms.write_event(owner._session, room_id, WORLD, "", {"scene_url": url})
        await until(lambda url=url: url in (peer.scene.problem or ""))
    assert not calls and not _opened


async def test_a_download_follows_no_redirect_to_a_private_address(tripwire, stack):
    port, calls = tripwire
    hosts = ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433"]
    targets = ["/file", *(f"http://{host}:{port}/a" for host in hosts)]

    async def redirect(request):
        raise web.HTTPTemporaryRedirect(targets[int(request.match_info["n"])])

    async def file(_):
        return web.Response(body=b"data")

    app = web.Application()
    app.router.add_get("/_matrix/client/v1/media/download/x/{n}", redirect)
    app.router.add_get("/file", file)
    homeserver = await stack.enter_async_context(TestServer(app))
    async with Session(f"http://127.0.0.1:{homeserver.port}", "@a:x", "D", "token") as session:
        assert await media.download(session, "mxc://x/0", 100, lambda *_: None) == b"data"
        for number in (1, 2, 3):
            with pytest.raises(worldroom.Refused, match="private address"):
                await media.download(session, f"mxc://x/{number}", 100, lambda *_: None)
        with pytest.raises(worldroom.WorldroomError):
            await media.download(session, "mxc://x/4", 100, lambda *_: None)
    assert not calls


def test_which_addresses_are_public():
    private = ["10.0.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "::1", "fd00::1", "224.0.0.1"]
    private += ["64:ff9b::a00:1", "2002:a00:1::", "0x7f.1"]
    assert not any(map(is_public, private))
    assert all(map(is_public, ["1.2.3.4", "2a00::1", "64:ff9b::102:304"]))
