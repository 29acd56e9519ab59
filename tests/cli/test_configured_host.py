"""A host that starts from a config file, and what its log holds."""

import json
import subprocess
import sys
from pathlib import Path

import aiohttp

from commands import Shell
from waiting import next_event
from worldroom import Chat
from worldroom.client.logins import stored_login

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
    homeserver, register, user, enter, floor, tmp_path
):
    bot, owner = await register("bot"), await user("owner")
    room_id = await owner.create_world("W", scene=floor, hosts=[bot.user_id])
    password = homeserver._synapse.password(bot.user_id[1:].partition(":")[0])
    path, shell = tmp_path / "etc" / "host.toml", Shell(tmp_path / "unused", WORLDROOM_DATA_DIR="")
    assert (await shell.run("config", path, "--json")).json == {"file": str(path)}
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
