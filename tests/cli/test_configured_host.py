"""A host that starts from a config file, and what its log holds."""

import asyncio
import contextlib
import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from commands import Shell
from waiting import next_event, until
from worldroom import Chat, WorldroomError
from worldroom.cli import config
from worldroom.client.installed import Installed
from worldroom.client.logins import store_login, stored_login
from worldroom.hosting import service
from worldroom.hosting.settings import Matrix, Settings
from worldroom.matrix.errors import MatrixError
from worldroom.matrix.login import Login, revoke

CHAT = "meet me at the old mill"
TOKEN = "syt_YWRh_abcdefghijklmnopqrst_0aB1cD"
CARELESS = f"""
import asyncio, logging, threading
from nio.events import Event
from worldroom.hosting.logs import hide_from_log, set_up_log
from worldroom.hosting.settings import Log
from worldroom import Refused

chat, token, log = {CHAT!r}, {TOKEN!r}, logging.getLogger("worldroom.test")
set_up_log(Log("debug", FORMAT))
hide_from_log("an opaque secret")

async def choke():
    try:
        int(chat)
    except ValueError as error:
        raise ExceptionGroup("both", [KeyError(chat), Refused("Our own words.")]) from error

async def main():
    asyncio.create_task(choke())
    asyncio.get_running_loop().call_soon(int, chat)
    await asyncio.sleep(0)
    await asyncio.sleep(0)

asyncio.run(main())
for _ in range(100):
    Event.parse_event(dict(type="m.room.message", content=dict(body=chat, msgtype=7)))
log.debug("Sent %s and an opaque secret, Bearer opaque to /x?access_token=opaque&y", token)
log.warning("Two\\nlines \\x1b[2J: %r", KeyError(chat), extra=dict(room_id="!room"))
log.warning("%d", chat)
thread = threading.Thread(target=int, args=[chat])
thread.start()
thread.join()
float(chat)
"""


def careless_log(form):
    script = CARELESS.replace("FORMAT", repr(form))
    logged = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert not any(each in logged for each in (CHAT, "old mill", TOKEN, "opaque", "\x1b")), logged
    return logged


def test_no_library_exception_or_careless_line_brings_a_token_or_chat_into_the_log():
    records = [json.loads(line) for line in careless_log("json").splitlines()]
    loggers = [each["logger"] for each in records]
    assert loggers.count("asyncio") == 2 and loggers.count("nio.events.misc") == 10
    traces = "\n".join(each.get("traceback", "") for each in records)
    assert all(each in traces for each in ("in choke", "KeyError", "Refused: Our own words."))
    [named] = [each for each in records if "room_id" in each]
    assert (named["level"], named["room_id"]) == ("warning", "!room")
    assert [each["message"] for each in records[-2:]] == ["A thread failed.", "The host failed."]
    assert " warning Two\\nlines \\x1b[2J: 'KeyError' room_id=!room\n" in careless_log("text")


async def test_a_generated_file_is_filled_in_checked_and_run(
    homeserver, register, user, enter, floor, tmp_path, capsys
):
    bot, owner = await register("bot"), await user("owner")
    room_id = await owner.create_world("W", scene=floor, hosts=[bot.user_id])
    password = homeserver._synapse.password(bot.user_id[1:].partition(":")[0])
    path, shell = tmp_path / "etc" / "host.toml", Shell(tmp_path / "unused", WORLDROOM_DATA_DIR="")
    config.command(path, json=True)
    assert json.loads(capsys.readouterr().out) == {"file": str(path)}
    (path.parent / "password.txt").write_text(f"{password}\n")
    text = path.read_text()
    for line, typed in {
        '#data_dir = "/var/lib/worldroom"': 'data_dir = "data"',
        '#user_id = "@worlds:example.org"': f'user_id = "{bot.user_id}"',
        '#homeserver = "https://matrix.example.org"': f'homeserver = "{homeserver.url}"',
        "#password_file": "password_file",
        '#public_url = "https://worlds.example.org"': 'public_url = "https://example.org/worlds"',
        '#level = "warning"': 'level = "debug"',
        '#format = "text"': 'format = "json"',
    }.items():
        text = text.replace(line, typed)
    path.write_text(text)
    checked = await shell.run("config", "--check", path)
    assert 'matrix.password = "(secret)"' in checked.stdout and password not in checked.stdout

    async with shell.service("host", room_id, "--config", path) as host:
        world = await enter(owner, room_id, can_host=False)
        assert world.host == bot.user_id
        events = world.events()
        await world.say(CHAT)
        await next_event(events, Chat)
        token = (await stored_login(path.parent / "data")).access_token
        async with aiohttp.ClientSession(host.ready["url"]) as http:
            assert (await http.get("/worlds/readyz")).status == 200
            assert (await http.get(f"/?a={CHAT}{token}{'a' * 9000}")).status == 400
        stopped = await host.stop()
    records = [json.loads(line) for line in stopped.stderr.splitlines()]
    assert stopped.status == 0 and any(each.get("room_id") == room_id for each in records)
    assert not any(each in stopped.stderr for each in (password, token, "mill"))


async def test_systemd_is_told_not_to_try_a_refused_login_again(homeserver, data_dir):
    as_service = (
        "sh",
        "-c",
        'SYSTEMD_EXEC_PID=$$ exec "$@"',
        "sh",
        sys.executable,
        "-m",
        "worldroom",
    )
    login = {"WORLDROOM_MATRIX_HOMESERVER": homeserver.url, "WORLDROOM_MATRIX_ACCESS_TOKEN": TOKEN}
    result = await Shell(data_dir, as_service, **login).run("host")
    unit = Path(__file__).parents[2] / "packaging" / "worldroom.service"
    assert f"\nRestartPreventExitStatus={result.status}\n" in unit.read_text()
    assert "token" in result.stderr and TOKEN not in result.stderr


@contextlib.asynccontextmanager
async def running(settings, *, waits):
    """Gives its task, and a way to wait until a route's answer holds some words."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"

        def says(path, status, words):
            async def does():
                with contextlib.suppress(aiohttp.ClientError):  # between two servers
                    async with aiohttp.request("GET", url + path) as answer:
                        return answer.status == status and words in await answer.text()

            return until(does)

        made = service.Service(settings, Installed(()), listener, lambda _: None)
        task = asyncio.create_task(made.run(waits=waits))
        try:
            yield task, says
        finally:
            task.cancel()
            await asyncio.wait([task])


async def test_a_host_waits_for_a_homeserver_behind_a_proxy_but_not_for_a_disk(
    stack, data_dir, monkeypatch
):
    proxy = await stack.enter_async_context(TestServer(web.Application(), host="127.0.0.1"))
    await store_login(data_dir, Login(f"http://127.0.0.1:{proxy.port}", "@a:x", "D", TOKEN))
    settings = Settings(data_dir, matrix=Matrix("@a:x", password="secret"))
    async with running(settings, waits=True) as (_, says):
        await says("/readyz", 503, "404")
        await says("/healthz", 200, "ok")
        await says("/metrics", 200, "worldroom_ready 0")
    async with running(settings, waits=False) as (task, _):
        with pytest.raises(MatrixError, match="404"):  # which systemd tries again
            await task

    def read_only(**_):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr("tempfile.TemporaryFile", read_only)
    async with running(settings, waits=True) as (task, _):
        with pytest.raises(WorldroomError, match=r"Cannot write .*: Read-only"):
            await task


async def test_a_host_with_a_password_logs_in_again_but_not_at_once_a_second_time(
    register, data_dir, monkeypatch, caplog
):
    monkeypatch.setattr(service, "LOGIN_PAUSE_S", 0)
    bot = await register("bot")
    settings = Settings(data_dir, matrix=Matrix(bot.user_id, bot.homeserver, bot.password))
    async with running(settings, waits=False) as (_, says):
        await says("/readyz", 200, "ok")
        first = await stored_login(data_dir)
        await revoke(first)
        await until(lambda: "Logged in again" in caplog.text)
        await says("/readyz", 200, "ok")
        second = await stored_login(data_dir)
        assert second.device_id == first.device_id
        await revoke(second)
        await until(lambda: re.search(r"itself in [23]\d\d s", caplog.text))
        await says("/readyz", 503, "does not accept this login")
