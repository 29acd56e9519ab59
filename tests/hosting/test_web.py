"""The viewer's files, as served and as written to a folder."""

import json
import re

import aiohttp
import pytest
from aiohttp import web

from commands import Shell
from worldroom.hosting import site
from worldroom.hosting.web import listening_socket, serving
from worldroom.worlds.builtin import default_avatar, plaza
from worldroom.worlds.errors import WorldroomError

OWN = "'self' blob: data:"
HOMESERVERS = f"{OWN} https: http://localhost:* http://127.0.0.1:*"


@pytest.fixture
def server(stack):
    async def start(**options):
        listener = stack.enter_context(listening_socket("127.0.0.1", 0))
        url = await stack.enter_async_context(serving(web.Application(), listener, **options))
        return await stack.enter_async_context(aiohttp.ClientSession(url))

    return start


def directives(policy):
    return dict(each.split(" ", 1) for each in policy.split("; "))


def own_policy(page):
    head = page.partition("<script")[0]
    return directives(re.search(r'"Content-Security-Policy" content="([^"]+)"', head)[1])


@pytest.mark.parametrize(
    ("logins", "path", "reach", "framers"),
    [
        (True, "/", HOMESERVERS, "'none'"),
        (True, "/index.html", HOMESERVERS, "'none'"),
        (False, "/", OWN, "'none'"),
        (False, "/index.html", OWN, "'none'"),
        (True, "/widget.html", OWN, None),
    ],
)
async def test_only_a_login_page_reaches_out_and_only_the_widget_is_framed(
    server, logins, path, reach, framers
):
    response = await (await server(logins=logins)).get(path)
    assert response.status == 200
    sent = directives(response.headers["Content-Security-Policy"])
    assert (sent["connect-src"], sent.pop("frame-ancestors", None)) == (reach, framers)
    assert sent["script-src"] == "'self' 'wasm-unsafe-eval'"
    assert own_policy(await response.text()) == sent


async def test_files_come_compressed_and_only_hashed_ones_are_kept_for_ever(server):
    http = await server()
    page = await http.get("/")
    name = re.search(r'<script[^>]* src="\./([^"]+)"', await page.text())[1]
    script, scene = await http.get(f"/{name}"), await http.get("/default-scene.glb")
    plain = await http.get(f"/{name}", headers={"Accept-Encoding": "identity"})
    assert all("Content-Encoding" in each.headers for each in (page, script, scene))
    assert "Content-Encoding" not in plain.headers
    assert await script.read() == await plain.read() == (site.VIEWER_FOLDER / name).read_bytes()
    assert await scene.read() == plaza()
    assert "immutable" in script.headers["Cache-Control"]
    missing = await http.get("/assets/gone.js")
    assert missing.status == 404
    for each in (page, scene, missing, await http.get("/icon.svg")):
        assert each.headers["Cache-Control"] == "no-cache"


async def test_a_site_is_written_and_updated_but_never_over_another(tmp_path, data_dir):
    folder = tmp_path / "www" / "wörlds"
    written = await Shell(data_dir).run("site", folder, "--homeserver", "example.org", "--json")
    assert written.json == {"folder": str(folder)}
    assert (folder / "default-avatar.glb").read_bytes() == default_avatar()
    assert (folder / "default-scene.glb").read_bytes() == plaza()
    assert own_policy((folder / "index.html").read_text())["connect-src"] == HOMESERVERS
    assert own_policy((folder / "widget.html").read_text())["connect-src"] == OWN

    (folder / "assets" / "old.js").touch()
    site.write_site(folder, None)
    settings = json.loads((folder / "site.json").read_text())
    assert settings == {"version": 1, "homeserver": "example.org"}
    assert (folder / "assets" / "old.js").exists()

    mine = folder.parent / "index.html"
    mine.write_text("mine")
    with pytest.raises(WorldroomError, match=r"index\.html would be lost"):
        site.write_site(folder.parent, None)
    with pytest.raises(WorldroomError, match="Cannot write the site"):
        site.write_site(mine, None)
    assert mine.read_text() == "mine"
