"""Logging in from the page, against real Synapse and a real OpenID provider."""

import asyncio
import contextlib
import functools
import http.server
import json
import sqlite3
import threading
from urllib.parse import parse_qs, quote

import aiohttp
import pytest
from browser import tiles
from browser.axe import serious_findings
from browser.providers import delegation, single_sign_on, synapse_with_provider
from playwright.async_api import expect

from compressed import draco_mesh, hills, require
from waiting import until
from worldroom.hosting.site import write_site

CLIENT = "/_matrix/client/v3"
NO_STORAGE = """
Object.defineProperty(window, "localStorage", {
  get() { throw new DOMException("Access is denied", "SecurityError"); },
});
"""


@pytest.fixture
def plain_server(tmp_path):
    """The URL at which Python's own web server has the folder `www`."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def compressed_floor():
    scene = tiles.Tiles()
    points, triangles = hills(4)
    scene.node(mesh=draco_mesh(scene, points * [1, 0, 1] - [2, 0, 2], triangles))
    texture = scene.texture(tiles.ktx2(tiles.GREEN), "ktx2", "KHR_texture_basisu")
    scene.tile(0, 1, scene.unlit(texture=texture), z=-2)
    require(scene, "KHR_texture_basisu")
    return scene.glb()


def button(tab, name):
    return tab.page.get_by_role("button", name=name, exact=True)


async def says(tab, words):
    await expect(tab.page.get_by_role("main")).to_contain_text(words)


async def stored(tab):
    return json.loads(await tab.page.evaluate("localStorage.getItem('worldroom.login')") or "null")


async def status_of(login, method="GET", path="account/whoami", body=None):
    url = f"{login['homeserver']}{CLIENT}/{path}"
    headers = {"Authorization": f"Bearer {login['access_token']}"}
    async with aiohttp.request(method, url, headers=headers, json=body) as response:
        return response.status


async def name_homeserver(tab, url):
    await tab.page.get_by_label("Homeserver").fill(url)
    await tab.keyboard.press("Tab")


async def try_password(tab, password):
    await tab.page.get_by_label("Password").fill(password)
    await tab.keyboard.press("Enter")


async def allow(tab, name):
    """On the provider's page."""
    await tab.page.get_by_label("Name", exact=True).fill(name)
    await button(tab, "Allow").click()


def outlive_sessions(synapse_folder):
    """As if days had passed. A short `session_lifetime` would end them at no chosen moment."""
    with contextlib.closing(sqlite3.connect(synapse_folder / "homeserver.db")) as database:
        living = "ultimate_session_expiry_ts IS NULL"
        if database.execute(f"SELECT 1 FROM refresh_tokens WHERE {living}").fetchall():
            with database:
                database.execute("UPDATE refresh_tokens SET ultimate_session_expiry_ts = 1")


async def key_stores(tab):
    names = await tab.page.evaluate("indexedDB.databases().then((all) => all.map((db) => db.name))")
    return [name for name in names if "matrix-sdk-crypto" in name]


async def work_through_refreshes(*tabs):
    """The tabs ask at the same moments, until each has been served with three tokens."""
    spent, served = [], {tab.page: set() for tab in tabs}

    def note(response):
        request = response.request
        if request.method == "POST" and request.url.endswith("/refresh"):
            spent.append(request.post_data_json["refresh_token"])
        elif request.method == "POST" and request.url.endswith("/token"):
            spent.extend(parse_qs(request.post_data)["refresh_token"])
        elif "/state/" in request.url and response.ok:
            served[response.frame.page].add(request.headers["authorization"])

    async def ask():
        await asyncio.gather(*(tab.keyboard.press("Enter") for tab in tabs))
        return all(len(tokens) >= 3 for tokens in served.values())

    async def make_room():
        await ask()
        login = await stored(tabs[0])
        return await status_of(login, "POST", "createRoom", {"room_alias_name": "chat"}) == 200

    async def aim_at(alias):
        for tab in tabs:
            await tab.page.get_by_label("A world's link or alias").fill(alias)

    for tab in tabs:
        tab.page.on("response", note)
    # Synapse has the alias before the state, and a page would enter a room that it cannot read.
    await aim_at("#nowhere:localhost")
    await until(make_room)
    # The lobby reads this room's state each time, finds that it is no world, and stays.
    await aim_at("#chat:localhost")
    await until(ask)
    assert len(spent) == len(set(spent)) >= 2


async def test_a_link_to_a_static_site_leads_through_the_form_into_the_world(
    homeserver, register, user, enter, browse, plain_server, tmp_path
):
    ada, owner = await register("ada"), await user("owner")
    (tmp_path / "floor.glb").write_bytes(compressed_floor())
    room_id = await owner.create_world(
        "Floor", scene=tmp_path / "floor.glb", public=True, encrypted=True
    )
    await enter(owner, room_id, avatar=False)
    write_site(tmp_path / "www" / "our worlds", homeserver.url)
    home = f"{plain_server}/our%20worlds/"
    sdk_may_load, console, workers = asyncio.Event(), [], []

    async def hold_back(route):
        await sdk_may_load.wait()
        await route.continue_()

    async def prepare(page):
        page.on("console", lambda message: console.append(message.text))
        page.on("worker", lambda worker: workers.append(worker.url.rpartition("/")[2]))
        scripts = (tmp_path / "www").glob("*/assets/*.js")
        [sdk] = [path for path in scripts if b"__js_sdk_entrypoint" in path.read_bytes()]
        await page.route(f"**/{sdk.name}", hold_back, times=1)

    tab = await browse(f"{home}#/world/{quote(room_id, safe='')}", prepare=prepare)
    await says(tab, "A world is waiting")
    sdk_may_load.set()
    other = await browse(home, beside=tab)
    await expect(tab.page.get_by_label("Homeserver")).to_have_value(homeserver.url)
    await expect(tab.page.get_by_label("User name")).to_be_focused()
    await tab.keyboard.type(ada.user_id)
    await try_password(tab, "wrong")
    await says(tab, "Wrong user name or password")
    assert await serious_findings(tab.page) == []
    await try_password(tab, ada.password)
    seen = await tab.until_standing()
    assert (seen["room_id"], seen["me"]["user_id"]) == (room_id, ada.user_id)
    assert {"draco.js", "basis.js"} <= set(workers)
    login = await stored(tab)
    assert await status_of(login) == 200 and await key_stores(tab)

    await button(other, "Log out").click()
    await says(other, "You have logged out")
    await tab.until_status("login")
    assert (await stored(tab), await status_of(login)) == (None, 401)

    async def keys_are_gone():
        return not await key_stores(tab)

    await until(keys_are_gone)
    unwanted = (ada.password, login["access_token"], "load texture")
    assert [line for line in console if any(each in line for each in unwanted)] == []


async def test_storage_that_is_damaged_or_blocked_and_a_frame_are_explained(
    browse, plain_server, tmp_path
):
    write_site(tmp_path / "www", None)
    (tmp_path / "www" / "site.json").unlink()
    (tmp_path / "www" / "frame.html").write_text('<iframe src="index.html"></iframe>')
    tab = await browse(plain_server, script="localStorage['worldroom.login'] = '{\"version\":1'")
    await says(tab, "is damaged. Log in again")
    await name_homeserver(tab, plain_server)
    await says(tab, "No Matrix homeserver answers")
    await tab.page.goto(f"{plain_server}/frame.html")
    framed = tab.page.frame_locator("iframe").get_by_role("status")
    await expect(framed).to_contain_text("in a tab of its own")
    await tab.page.add_init_script(NO_STORAGE)
    await tab.page.goto(plain_server)
    await expect(tab.status).to_contain_text("cannot keep your login")


async def test_single_sign_on_refreshes_in_two_tabs_and_keeps_its_device_over_an_expiry(
    site, browse, stack, tmp_path
):
    folder = tmp_path / "synapse"
    opening = asyncio.create_task(browse(f"{site}/?loginToken=of-a-stranger&sso=1"))
    url = await stack.enter_async_context(synapse_with_provider(folder, single_sign_on))
    tab = await opening
    await says(tab, "not started in this browser")
    assert tab.page.url == f"{site}/"

    await name_homeserver(tab, url)
    await tab.page.get_by_label("User name").fill("nobody")
    for words in ("Wrong user name", "Try again in 5 minutes"):
        await try_password(tab, "guess")
        await says(tab, words)
    await tab.page.evaluate("history.replaceState(null, '', '?quality=low#/')")
    await button(tab, "Continue with Acme <ID>").click()
    await allow(tab, "ada")
    await tab.page.get_by_role("link", name="Continue").click()
    await says(tab, "@ada:localhost")
    assert tab.page.url == f"{site}/?quality=low#/"
    other = await browse(site, beside=tab)
    await work_through_refreshes(tab, other)

    first = await stored(tab)

    async def ended():
        outlive_sessions(folder)  # each time, since a refresh may have been under way
        await tab.keyboard.press("Enter")
        return await button(other, "Log in again").is_visible()

    await until(ended)
    await button(other, "Log in again").click()
    await says(other, "Your login has expired")
    await button(other, "Continue with Acme <ID>").click()
    await other.page.get_by_role("link", name="Continue").click()
    await asyncio.gather(says(other, "No worlds yet"), says(tab, "No worlds yet"))
    assert (await stored(tab))["device_id"] == first["device_id"]


async def test_oauth_registers_refreshes_in_two_tabs_and_revokes(site, browse, stack, tmp_path):
    opening = asyncio.create_task(browse(f"{site}/#/"))
    url = await stack.enter_async_context(synapse_with_provider(tmp_path / "synapse", delegation))
    tab = await opening
    await name_homeserver(tab, url)
    await button(tab, "Continue with 127.0.0.1").click()
    await button(tab, "Deny").click()
    await says(tab, "The login was cancelled")
    await expect(tab.page.get_by_label("Password")).to_be_hidden()
    await expect(button(tab, "Continue with 127.0.0.1")).to_be_focused()
    await tab.keyboard.press("Enter")
    await allow(tab, "ada")
    await says(tab, "@ada:localhost")
    assert tab.page.url == f"{site}/#/"
    other = await browse(site, beside=tab)
    await work_through_refreshes(tab, other)

    async with tab.page.expect_request("**/revocation") as revocation:
        oauth = (await stored(tab))["oauth"]
        await button(tab, "Log out").click()
    await says(tab, "You have logged out")
    await other.until_status("login")
    [token] = parse_qs((await revocation.value).post_data)["token"]
    form = {"client_id": oauth["client_id"], "token": token}
    async with aiohttp.request("POST", oauth["metadata"]["introspection_endpoint"], data=form) as r:
        assert await r.json() == {"active": False}
