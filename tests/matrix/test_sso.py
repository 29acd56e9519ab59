"""`worldroom login --sso` and its refreshes, against real Synapse and a real OpenID provider."""

import asyncio
import html
import re
from urllib.parse import urljoin

import aiohttp
import msgspec
import pytest
from aiohttp import web
from browser.providers import delegation, single_sign_on, synapse_with_provider

import worldroom
from commands import Result, Shell
from waiting import until
from worldroom.client import logins
from worldroom.matrix import oauth
from worldroom.matrix.errors import LoggedOut
from worldroom.matrix.login import revoke
from worldroom.matrix.session import v3

WHOAMI = v3("account", "whoami")


async def browse(url, name, *, comes_back=True, **choice):
    """Submits each form and follows Synapse's Continue. Gives the address at which it ends."""
    form = None
    # As a browser does, it keeps cookies for 127.0.0.1, and takes that for a secure origin.
    origin = urljoin(url, "/").rstrip("/")
    cookies = aiohttp.CookieJar(unsafe=True, quote_cookie=False, treat_as_secure_origin=origin)
    async with aiohttp.ClientSession(cookie_jar=cookies) as http:
        while comes_back or "/callback?state=" not in url:
            method = "GET" if form is None else "POST"
            async with http.request(method, url, data=form, allow_redirects=False) as response:
                page, onward, form = await response.text(), response.headers.get("Location"), None
            assert response.status < 400, url
            if "op.deviceInputForm" in page:  # where a denial leads
                break
            if not onward and (found := re.search(r"<form[^>]*>", page)):
                onward = "".join(re.findall(r'action="(.*?)"', found[0])) or url
                hidden = re.findall(r'type="hidden" name="(.*?)" value="(.*?)"', page)
                form = dict(hidden) or {"name": name, **choice}
            onward = onward or "".join(re.findall(r'<a href="(.*?)"[^>]*>Continue', page))
            if not onward:
                break
            url = urljoin(url, html.unescape(onward) if "&amp;" in onward else onward)
    return url


async def log_in_with_browser(url, user, name, previous=None, **choice):
    visits = []

    class Person:
        def show_code(self, page, _):
            visits.append(asyncio.create_task(browse(page, name, **choice)))

        show_link = show_code

    try:
        async with asyncio.timeout(60):
            return await logins.log_in(user, url, None, None, previous, guide=Person())
    finally:
        await asyncio.gather(*visits)


@pytest.fixture
async def command(data_dir, stack):
    """`await command(url)` starts a login, and gives its process and the address that it shows."""

    async def start(url):
        shell = Shell(data_dir, DISPLAY="", WAYLAND_DISPLAY="", BROWSER="")
        process = await shell.spawn("login", "ada", "--homeserver", url, "--sso", "--json")
        stack.callback(lambda: process.returncode is None and process.kill())
        assert b"Open this address" in (line := await process.stderr.readline()), line
        return process, (await process.stderr.readline()).decode().strip()

    return start


async def finished(process):
    """Its input stays open, as a terminal's does."""
    stdout, stderr = await asyncio.gather(process.stdout.read(), process.stderr.read())
    return Result(await process.wait(), stdout.decode(), stderr.decode())


async def work_through_refreshes(data_dir):
    """Three sessions and some commands ask at the same moments, until two tokens are used up."""
    first, tokens = await logins.stored_login(data_dir), set()
    async with first.session() as a, first.session() as b, worldroom.connect() as client:

        async def ask():
            answers = await asyncio.gather(*(s.request("GET", WHOAMI) for s in (a, a, b)))
            assert {answer["device_id"] for answer in answers} == {first.device_id}
            assert await client.list_worlds() == []
            tokens.add((await logins.stored_login(data_dir)).refresh_token)
            await asyncio.sleep(0.1)
            return len(tokens) > 2

        asking = asyncio.create_task(until(ask))
        while not asking.done():
            assert (await Shell(data_dir).run("whoami", "--json")).json["user_id"] == first.user_id
        await asking


async def test_single_sign_on_by_a_pasted_address_and_by_loopback(
    stack, tmp_path, data_dir, command
):
    url = await stack.enter_async_context(synapse_with_provider(tmp_path / "hs", single_sign_on))
    process, page = await command(url)
    address = await browse(page, "ada", comes_back=False)
    foreign = re.sub("state=[^&]*", "state=other", address)
    async with aiohttp.request("GET", foreign) as response:
        assert response.status == 400
    process.stdin.write(f"{foreign}\n '{address}'\r\n".encode())
    result = await finished(process)
    assert result.json["user_id"] == "@ada:localhost"
    assert result.stderr.count("not where this login ended") == 1
    await work_through_refreshes(data_dir)

    first = await logins.stored_login(data_dir)
    with pytest.raises(worldroom.Refused, match="logged in as @bob:localhost, not ada"):
        await log_in_with_browser(url, "ada", "bob", first)
    with pytest.raises(worldroom.Refused, match=r"Wrong user name.*--sso"):
        await logins.log_in("ada", url, "guess", None, first)
    again = await logins.store_login(data_dir, await log_in_with_browser(url, "ada", "ada", first))
    assert again.device_id == first.device_id
    await revoke(again)
    with pytest.raises(LoggedOut, match="refresh token does not exist"):
        async with again.session() as session:
            await session.request("GET", WHOAMI)


async def test_oauth_by_the_device_grant_and_by_a_code(
    stack, tmp_path, data_dir, command, monkeypatch
):
    url = await stack.enter_async_context(synapse_with_provider(tmp_path / "hs", delegation))
    with pytest.raises(worldroom.Refused, match=r"takes no passwords.*--sso"):
        await logins.log_in("ada", url, "password", None, None)
    process, page = await command(url)
    await browse(page, "ada")
    result = await finished(process)
    assert result.json["user_id"] == "@ada:localhost"
    assert f"the code {page.partition('user_code=')[2]}" in result.stderr
    await work_through_refreshes(data_dir)  # this provider ends a login that repeats a refresh

    last = await logins.stored_login(data_dir)
    await logins.log_out(data_dir)
    with pytest.raises(LoggedOut, match="invalid_grant"):
        await oauth.refresh(last.oauth, last.refresh_token)
    with pytest.raises(worldroom.Refused, match="denied in the browser"):
        await log_in_with_browser(url, "ada", "ada", deny="")

    provider = await oauth.find_provider(url)

    async def without_device_grant(_):
        return msgspec.structs.replace(provider, device_authorization_endpoint=None)

    monkeypatch.setattr(oauth, "find_provider", without_device_grant)
    with pytest.raises(worldroom.Refused, match="denied in the browser"):
        await log_in_with_browser(url, "ada", "ada", deny="")
    login = await log_in_with_browser(url, "ada", "ada")
    assert (login.user_id, bool(login.refresh_token)) == ("@ada:localhost", True)


async def test_a_homeserver_with_passwords_only_says_so(homeserver):
    with pytest.raises(worldroom.Refused, match="no single sign-on"):
        await log_in_with_browser(homeserver.url, "ada", "ada")


async def test_a_login_service_that_is_impatient_odd_or_closed(website, monkeypatch):
    polls, waits, real_sleep = [], [], asyncio.sleep
    code = {"device_code": "d", "user_code": "U", "expires_in": 600}

    async def answer(request):
        if request.path == "/token":
            error = polls.pop(0)
            return web.json_response({"error": error}, status=400 if error else 502)
        if request.path == "/register":
            return web.json_response({"error": "invalid_client_metadata"}, status=400)
        if request.path.endswith("/auth_metadata"):
            return web.json_response(msgspec.to_builtins(provider))
        return web.json_response({"flows": [], "versions": [], **code})

    async def sleep(seconds):
        waits.append(seconds)
        await real_sleep(0)

    url = await website(answer)
    provider = oauth.Provider(url, f"{url}/token", f"{url}/register", url, url)
    client = oauth.OAuthClient("c", provider.token_endpoint, url)
    code["verification_uri"] = "file:///page"
    with pytest.raises(worldroom.WorldroomError, match="no https:// address"):
        await oauth.device_grant(provider, client, "D", pytest.fail)
    code["verification_uri"] = url
    polls += ["authorization_pending", "slow_down", "", "expired_token"]
    with monkeypatch.context() as patch, pytest.raises(worldroom.Refused, match="code expired"):
        patch.setattr(asyncio, "sleep", sleep)
        await oauth.device_grant(provider, client, "D", lambda *_: None)
    assert [wait for wait in waits if wait] == [5, 5, 10, 20]
    with pytest.raises(worldroom.Refused, match="invalid_client_metadata"):
        await log_in_with_browser(url, "ada", "ada")
