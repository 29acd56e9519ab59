import json
import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from aiohttp import web
from browser.tab import PATIENCE_S, VIEWPORT, Tab
from playwright.async_api import async_playwright, expect

from studio import CHROMIUM_FLAGS
from worldroom.hosting.web import listening_socket, serving
from worldroom.matrix.login import password_login

VIEWER = Path(__file__).parents[2] / "viewer"


REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) => {
  reportError(new Error(`CSP: ${event.violatedDirective} blocked ${event.blockedURI}`));
});
"""

# Software rendering takes every core that it can get, and leaves none for the host.
SLOW_DISPLAY = """
const nextFrame = requestAnimationFrame;
requestAnimationFrame = (draw) => setTimeout(() => nextFrame(draw), 150);
"""

# For tests that look at no pixel. The page still builds, compiles, uploads and counts everything.
NO_PAINT = """
for (const name of ["Arrays", "Elements", "ArraysInstanced", "ElementsInstanced"]) {
  WebGL2RenderingContext.prototype[`draw${name}`] = () => {};
}
"""

expect.set_options(timeout=PATIENCE_S * 1000)


@pytest.fixture(scope="session")
def npm():
    """Runs npm in the viewer's folder, with its packages installed."""

    def run(*arguments):
        done = subprocess.run(["npm", *arguments], cwd=VIEWER, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    if not (VIEWER / "node_modules").exists():
        run("ci")
    return run


@pytest.fixture
def chromium_flags():
    """A module may override this, to add flags of its own."""
    return []


@pytest.fixture(scope="session")
async def launch():
    """`await launch(flags)` starts a Chromium."""
    executable = os.environ.get("WORLDROOM_CHROMIUM") or shutil.which("chromium")
    assert executable, "Install Chromium, or set WORLDROOM_CHROMIUM to its path."
    async with async_playwright() as playwright:
        yield lambda flags: playwright.chromium.launch(
            executable_path=executable, args=CHROMIUM_FLAGS + flags
        )


@pytest.fixture(scope="session")
async def shared_chromium(launch):
    async with await launch([]) as browser:
        yield browser


@pytest.fixture
async def chromium(shared_chromium, launch, chromium_flags):
    if not chromium_flags:
        yield shared_chromium
        return
    async with await launch(chromium_flags) as browser:
        yield browser


@pytest.fixture
async def browse(chromium):
    """`await browse(url)` opens a `Tab` in a fresh profile, or in that of the tab `beside`.

    Other options are those of Playwright's `new_context`. A page's error or CSP violation fails
    the test.
    """
    errors, profiles = [], []

    async def browse(url, *, prepare=None, script=None, paint=False, beside=None, **options):
        if not beside:
            profiles.append(await chromium.new_context(**{"viewport": VIEWPORT} | options))
        page = await (beside.page.context if beside else profiles[-1]).new_page()
        page.on("pageerror", lambda error: errors.append(error.stack or error.message))
        await page.add_init_script(REPORT_VIOLATIONS + SLOW_DISPLAY + (script or ""))
        if not paint:
            await page.add_init_script(NO_PAINT)
        if prepare:
            await prepare(page)
        await page.goto(url)
        return Tab(page)

    yield browse
    for profile in profiles:
        await profile.close()
    assert errors == []


@pytest.fixture
def visit(user, serve, browse):
    """`await visit(room_id)` is a new account, ada, and her tab, standing in that world."""

    async def visit(room_id, **options):
        ada = await user("ada")
        tab = await browse(await serve(ada, room_id), **options)
        await tab.until_standing()
        return ada, tab

    return visit


@pytest.fixture
async def site(stack):
    """The URL of the viewer with no login of its own, as `worldroom host` serves it."""
    listener = stack.enter_context(listening_socket("127.0.0.1", 0))
    return await stack.enter_async_context(serving(web.Application(), listener))


@pytest.fixture
def logged_in(site, browse, stored_login):
    """`await logged_in(client, room_id)` is a tab of the site, on a new device of that account.

    With no room it is the lobby.
    """

    async def logged_in(client, room=None, *, script="", **options):
        address = f"{site}/#/world/{quote(room, safe='')}" if room else f"{site}/"
        return await browse(address, script=await stored_login(client) + script, **options)

    return logged_in


@pytest.fixture
def stored_login(homeserver):
    """`await stored_login(client)` is a script that gives a profile a login, the first time."""

    async def stored_login(client):
        name = client.user_id[1:].partition(":")[0]
        login = await password_login(homeserver.url, name, homeserver._synapse.password(name))
        keys = ("homeserver", "user_id", "device_id", "access_token")
        stored = json.dumps({"version": 1} | {key: getattr(login, key) for key in keys})
        return f"""
        if (location.protocol === "http:" && !localStorage.seeded) {{
          localStorage.seeded = true;
          localStorage["worldroom.login"] = {json.dumps(stored)};
        }}
        """

    return stored_login
