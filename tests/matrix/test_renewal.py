"""Renewing tokens and TURN credentials, against a server that fails when it is told to."""

import asyncio
import json

import pytest
from aiohttp import web

from waiting import until
from worldroom import WorldroomError
from worldroom.client import login_file, logins, renewal
from worldroom.matrix import media
from worldroom.matrix.errors import LoggedOut, Unreachable
from worldroom.matrix.login import Login
from worldroom.matrix.session import Session
from worldroom.matrix.signalling import TurnServers


def error(status, errcode, words=""):
    return web.json_response({"errcode": errcode, "error": words}, status=status)


class Server:
    """It takes one token at a time, and notes any that it is shown before the file has it."""

    def __init__(self, data_dir):
        self.valid, self.refreshes, self.requests, self.unstored = "a0", 0, 0, []
        self.takes_tokens, self.refusal, self.may_answer = True, None, asyncio.Event()
        self.may_answer.set()
        self._file = data_dir / "login.json"

    def stored(self):
        return json.loads(self._file.read_text())["access_token"]

    async def answer(self, request):
        self.requests += 1
        body = await request.read()
        if request.path.endswith("/refresh"):
            if self.refusal:
                return self.refusal()
            self.refreshes += 1
            await self.may_answer.wait()
            self.valid = f"a{self.refreshes}"
            return web.json_response({"access_token": self.valid, "expires_in_ms": 300_000})
        token = request.headers["Authorization"].removeprefix("Bearer ")
        if token != self.valid or not self.takes_tokens:
            return error(401, "M_UNKNOWN_TOKEN", "Token is not active")
        if token != self.stored():
            self.unstored.append(token)
        if request.path.endswith("/config"):
            self.valid = None  # just before the upload
        return web.json_response({"user_id": "@a:x", "content_uri": f"mxc://x/{len(body)}"})


@pytest.fixture
async def server(website, data_dir, monkeypatch):
    monkeypatch.setattr(renewal, "_PAUSE_S", -1)
    made = Server(data_dir)
    made.url = await website(made.answer)
    return made


@pytest.fixture
def session(server, data_dir, stack):
    async def open_session(refresh_token="r", **more):
        login = Login(server.url, "@a:x", "D", "a0", refresh_token, **more)
        return await stack.enter_async_context(
            (await logins.store_login(data_dir, login)).session()
        )

    return open_session


def ask(session):
    return session.request("GET", "/thing")


async def test_sessions_share_one_refresh_and_store_it_before_use(server, session):
    first, second = await session(), await session()
    server.valid = None
    by_nio = first.call(lambda nio: nio.whoami())
    await asyncio.gather(by_nio, *(ask(each) for each in (first, second) * 10))
    assert (server.refreshes, server.stored()) == (1, "a1")
    assert await media.upload(first, bytes(1000), "f", lambda *_: None) == "mxc://x/1000"
    assert (server.refreshes, server.unstored) == (2, [])


async def test_an_old_token_is_renewed_early_and_serves_on_if_that_fails(server, session):
    server.refusal = lambda: web.Response(status=502)
    early = await session(refresh_at=1.0)
    for _ in range(3):
        await ask(early)
    assert server.requests == 1 + 3
    server.refusal = None
    await ask(await session(refresh_at=1.0))
    assert (server.requests, server.stored()) == (4 + 2, "a1")


async def test_an_outage_or_a_full_disk_is_no_logout(server, session, monkeypatch):
    mine, server.valid = await session(), None
    for server.refusal in (
        lambda: web.Response(status=502),
        lambda: web.Response(status=404, text="no such backend"),
        lambda: web.Response(status=403, text="<html>"),
        lambda: web.json_response({"access_token": "two\nlines"}),
        lambda: web.json_response({"retry_after_ms": 60_000}, status=429),
        lambda: error(401, "M_USER_LOCKED"),
    ):
        with pytest.raises(Unreachable, match="could not be renewed"):
            await ask(mine)
    server.refusal = None

    def full(*_):
        raise WorldroomError("No space left on device.")

    with monkeypatch.context() as patch, pytest.raises(Unreachable, match="No space left"):
        patch.setattr(login_file, "write_record", full)
        await ask(mine)
    await ask(mine)
    assert (server.stored(), server.unstored) == ("a2", [])


async def test_a_refresh_outlasts_the_request_and_the_session_that_began_it(server, data_dir):
    login = Login(server.url, "@a:x", "D", "a0", "r", refresh_at=1.0)
    stored = await logins.store_login(data_dir, login)

    async def command():
        async with stored.session() as session:
            await ask(session)

    server.may_answer.clear()
    running = asyncio.create_task(command())
    await until(lambda: server.refreshes)
    running.cancel()
    asyncio.get_running_loop().call_later(0.05, server.may_answer.set)
    await asyncio.wait([running])
    assert running.cancelled() and server.stored() == "a1"


@pytest.mark.parametrize(
    ("refresh_token", "refusal", "reason"),
    [
        ("", None, "Token is not active"),
        ("r", None, "Token is not active"),
        ("r", lambda: error(403, "M_FORBIDDEN", "The session has expired"), "session has expired"),
    ],
)
async def test_a_dead_login_gives_the_reason_and_asks_no_more(
    server, session, refresh_token, refusal, reason
):
    mine, server.takes_tokens, server.refusal = await session(refresh_token), False, refusal
    with pytest.raises(LoggedOut, match=f"{reason}. Log in again"):
        await ask(mine)
    asked = server.requests
    for again in (ask(mine), mine.call(lambda nio: nio.whoami())):
        with pytest.raises(LoggedOut, match=reason):
            await again
    assert server.requests == asked <= 7


async def test_a_refresh_that_crosses_a_logout_is_an_outage_only_until_the_next(server, session):
    mine, server.valid = await session(), None
    server.refusal = lambda: error(404, "M_UNKNOWN", "No row found (access_tokens)")  # Synapse's
    with pytest.raises(Unreachable, match="could not be renewed"):
        await ask(mine)
    server.refusal = lambda: error(401, "M_UNKNOWN_TOKEN", "refresh token does not exist")
    with pytest.raises(LoggedOut, match="Log in again"):
        await ask(mine)


async def test_a_new_login_is_taken_up_for_the_same_device_and_left_alone_for_another(
    server, session, data_dir
):
    lasting, refreshing, server.valid = await session(""), await session(), "new"
    await logins.store_login(data_dir, Login(server.url, "@a:x", "D", "new"))
    await ask(lasting)
    await logins.store_login(data_dir, Login(server.url, "@a:x", "OTHER", "others", "r"))
    await ask(refreshing)
    assert (server.refreshes, server.stored()) == (1, "others")


async def test_turn_credentials_are_renewed_at_half_life_and_never_given_expired(website, stack):
    now, asked, is_up = 0, [], True
    stun, turn = "stun:127.0.0.1:9", "turn:127.0.0.1:9"

    async def answer(_):
        asked.append(now)
        granted = {"uris": [stun, turn], "username": str(now), "password": "p", "ttl": 3600}
        return web.json_response(granted, status=200 if is_up else 502)

    session = await stack.enter_async_context(Session(await website(answer), token="t"))
    servers = TurnServers(session, lambda: now)
    for now, is_up, urls, username in [  # noqa: B007 (the server and the clock read them)
        (0, True, [stun, turn], "0"),
        (1799, True, [stun, turn], "0"),
        (1800, True, [stun, turn], "1800"),
        (3600, False, [stun, turn], "1800"),
        (3601, False, [stun, turn], "1800"),
        (5400, False, [stun], "1800"),
        (5405, True, [stun, turn], "5405"),
        (100, True, [stun, turn], "100"),  # the clock was set back
    ]:
        for [server] in await asyncio.gather(servers.get(), servers.get()):
            assert (server["urls"], server["username"]) == (urls, username)
    assert asked == [0, 1800, 3600, 5400, 5405, 100]
