"""The commands, as real processes."""

import signal
import socket

import aiohttp
import pytest
from aiohttp.test_utils import unused_port

import worldroom
from commands import Shell
from models import flat_scene
from waiting import until
from worldroom.cli.output import transfers
from worldroom.matrix import rooms
from worldroom.matrix.state import WORLD
from worldroom.worlds.acoustics import Acoustics
from worldroom.worlds.builtin import default_avatar


@pytest.fixture
def shell(data_dir):
    return Shell(data_dir)


@pytest.fixture
async def account(shell, register):
    made = await register("ada")
    await shell.log_in(made)
    return made


async def status_of(url):
    try:
        async with aiohttp.ClientSession() as http, http.get(url) as response:
            return response.status
    except aiohttp.ClientError:
        return None


async def test_from_login_to_logout(shell, register, tmp_path):
    ada = await register("ada")
    login = ("login", ada.user_id, "--homeserver", ada.homeserver, "--password-stdin", "--json")
    assert "Wrong user name or password" in (await shell.run(*login, stdin=b"nope\n")).complaint
    from_notepad = b"\xef\xbb\xbf" + ada.password.encode() + b"\r\n"
    assert (await shell.run(*login, stdin=from_notepad)).json["user_id"] == ada.user_id
    assert (await shell.run("whoami", "--json")).json["user_id"] == ada.user_id

    scene, avatar = tmp_path / "Mein Café.GLB", tmp_path / "me.glb"
    scene.write_bytes(flat_scene())
    avatar.write_bytes(default_avatar())
    name = "Café \x1b[2J[bold]"
    voice = ("--earshot", 12, "--reference", 0.29, "--rolloff", 0)
    room_id = (await shell.run("create", name, "--scene", scene, *voice, "--json")).json["room_id"]
    async with worldroom.connect() as client:
        rules = (await rooms.read_state(client._session, room_id)).to_room().rules
        assert rules.acoustics == Acoustics(reference_m=0.29, rolloff=0, earshot_m=12)
        for bad in (61, float("nan"), "far"):
            with pytest.raises(worldroom.Refused, match="earshot must be from 1 to 60"):
                await client.create_world("W", earshot=bad)
    assert (await shell.run("list", "--json")).json == {
        "worlds": [{"room_id": room_id, "name": name}]
    }
    assert (await shell.run("list")).stdout == f"{room_id}  Café \\x1b[2J[bold]\n"
    for arguments in (("set-scene", room_id, scene), ("set-avatar", avatar)):
        assert (await shell.run(*arguments, "--json")).json["url"].startswith("mxc://")

    stored = (shell.data_dir / "login.json").read_bytes()
    assert (await shell.run("logout", "--json")).json == {"user_id": ada.user_id}
    assert "not logged in" in (await shell.run("whoami")).complaint
    (shell.data_dir / "login.json").write_bytes(stored)
    assert "Log in again" in (await shell.run("whoami")).complaint


async def test_each_failure_is_one_line_with_its_cause(shell, account, tmp_path):
    (tmp_path / "photo.glb").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(100))
    nowhere = f"http://127.0.0.1:{unused_port()}"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for arguments, cause in [
            (("login", "@a:b", "--homeserver", nowhere, "--password-stdin"), "Cannot reach"),
            (("create", "W", "--scene", "photo.glb"), "photo.glb: this is not a glTF"),
            (("set-avatar", "photo.glb"), "PNG"),
            (("join", "#gone:localhost"), "There is no room"),
            (("host", "#gone:localhost"), "There is no room"),
            (("join", "#gone:localhost", "--port", port), "port is in use"),
            (("demo", "--port", port), "port is in use"),
            (("host", "--listen", f"127.0.0.1:{port}"), "port is in use"),
        ]:
            assert cause in (await shell.run(*arguments, stdin=b"secret")).complaint


@pytest.mark.parametrize(
    "arguments",
    [
        ("fly",),
        ("create",),
        ("undo", "!r", "@a:b", "--since", "yesterday"),
        ("demo", "--port", "70000"),
        ("host", "--listen", "8080"),
        ("login", "@a:b", "--password-stdin", "--token-stdin"),
    ],
)
async def test_a_wrong_call_has_status_2(shell, arguments):
    result = await shell.run(*arguments)
    assert (result.status, result.stdout) == (2, "") and "Traceback" not in result.stderr


@pytest.mark.parametrize("order", [("join", "host"), ("host", "join")])
async def test_join_and_host_work_side_by_side_on_one_login(shell, account, user, enter, order):
    room_id = (await shell.run("create", "W", "--public", "--json")).json["room_id"]
    calls = {"join": ("join", room_id, "--no-open"), "host": ("host",)}
    async with shell.service(*calls[order[0]]) as first:
        guest = await enter(await user("guest"), room_id, can_host=False)
        card = await guest.spawn({"name": "kept"})
        async with shell.service(*calls[order[1]]) as second:
            host, join = (first, second) if order[0] == "host" else (second, first)
            assert host.ready["worlds"] == [room_id] == [join.ready["room_id"]]
            for url in (join.ready["url"], host.ready["url"] + "/readyz"):
                assert await status_of(url) == 200

            # The first both syncs and hosts. The second must take over both.
            stopped = await first.stop(signal.SIGTERM)
            assert (stopped.status, stopped.stdout, stopped.stderr) == (0, "", "")
            await guest.edit(card.id, name="still here")
            assert guest.host == account.user_id
            assert (await second.stop()).status == 0


async def test_undo_works_beside_a_host_on_the_same_login(shell, account, user, enter):
    room_id = (await shell.run("create", "W", "--public", "--json")).json["room_id"]
    async with shell.service("host", room_id):
        vandal = await user("vandal")
        world = await enter(vandal, room_id)
        await world.spawn({"name": "graffiti"})
        for since, cards in (("2999-01-01T00:00", 0), ("5m", 1)):
            undone = await shell.run("undo", room_id, vandal.user_id, "--since", since, "--json")
            assert undone.json == {"cards": cards}
        await until(lambda: not world.cards)


async def test_a_host_keeps_trying_a_world_that_fails_and_is_not_ready_meanwhile(
    shell, account, floor
):
    async with worldroom.connect() as client:
        room_id = await client.create_world("W", scene=floor)
        await rooms.write_event(client._session, room_id, WORLD, "", {"scene_url": "nonsense"})
        async with shell.service("host") as host:
            readiness = host.ready["url"] + "/readyz"
            assert host.ready["worlds"] == [] and await status_of(readiness) == 503
            await client.set_scene(room_id, floor)

            async def is_ready():
                return await status_of(readiness) == 200

            await until(is_ready)


async def test_a_killed_host_is_noticed_by_its_silence(shell, account, user, enter):
    room_id = (await shell.run("create", "W", "--public", "--json")).json["room_id"]
    async with shell.service("host", room_id) as host:
        guest = await enter(await user("guest"), room_id)
        assert guest.host == account.user_id
        await host.stop(signal.SIGKILL)
        await until(lambda: guest.host and guest.host.startswith("@guest"), limit_s=25)


async def test_a_host_whose_login_ends_is_not_ready_and_says_why(shell, account):
    room_id = (await shell.run("create", "W", "--json")).json["room_id"]
    async with shell.service("host", room_id) as host:
        assert (await shell.run("logout")).status == 0

        async def says_so():
            async with aiohttp.request("GET", host.ready["url"] + "/readyz") as answer:
                return answer.status == 503 and "Log in again" in await answer.text()

        await until(says_so, limit_s=60)
        assert await status_of(host.ready["url"] + "/healthz") == 200
        result = await host.stop()
    assert result.status == 0 and result.stderr.count("Log in again") == 1


async def test_the_demo_has_wandering_bots_returns_to_its_world_and_leaves_no_child(
    shell, tmp_path
):
    async with shell.service("demo", "--no-open") as demo:
        homeserver = demo.ready["homeserver"]
        assert await status_of(demo.ready["url"]) == 200
        assert "already running" in (await shell.run("demo", "--no-open")).complaint
        request = {"username": "ada", "password": "secret", "auth": {"type": "m.login.dummy"}}
        async with aiohttp.ClientSession() as http:
            await http.post(f"{homeserver}/_matrix/client/v3/register", json=request)
        login = {"homeserver": homeserver, "user_id": "ada", "password": "secret"}
        async with (
            worldroom.connect(**login, data_dir=tmp_path / "ada") as client,
            client.join(demo.ready["room_id"]) as world,
        ):
            assert world.host == "@host:localhost"
            seeded = set(world.cards)
            assert seeded >= {"welcome", "note", "portal", "popcorn", "picture", "car"}
            bots = {visit: who for visit, who in world.people.items() if visit != world.me.visit}
            [guide] = world.near(name="Guide bot")
            del bots[guide.id]
            assert len(bots) == 3
            mine = await world.spawn({"name": "mine"})
            await until(lambda: all(world.people[visit] != who for visit, who in bots.items()))
            other = world.cards["portal"].spec["portal"]
            directory = f"{homeserver}/_matrix/client/v3/directory/room/{other.replace('#', '%23')}"

            async def it_exists():
                return await status_of(directory) == 200

            await until(it_exists)
            async with client.join(other, can_host=False) as game:
                await until(lambda: "portal" in game.cards and len(game.people) == 3)
                assert game.cards["portal"].spec["portal"] == "#plaza:localhost"
                await until(lambda: game.cards["arena"].spec["players"])
        stopped = await demo.stop()
        assert (stopped.status, stopped.stderr) == (0, "")
        assert await status_of(homeserver) is None
    assert not (shell.data_dir / "login.json").exists()

    async with shell.service("demo", "--no-open") as again:
        assert again.ready["room_id"] == demo.ready["room_id"]
        assert again.ready["homeserver"] == homeserver
        async with (
            worldroom.connect(data_dir=tmp_path / "ada") as client,
            client.join(demo.ready["room_id"]) as world,
        ):
            assert world.cards.keys() == seeded | {mine.id}
        await again.stop(signal.SIGKILL)

        async def synapse_is_gone():
            return await status_of(again.ready["homeserver"]) is None

        await until(synapse_is_gone)


async def test_the_demo_stops_cleanly_while_it_is_still_starting(shell):
    process = await shell.spawn("demo", "--no-open")
    await until((shell.data_dir / "demo" / "synapse" / "homeserver.db").exists)
    process.send_signal(signal.SIGINT)
    assert await process.communicate() == (b"", b"") and process.returncode == 0
    port = (shell.data_dir / "demo" / "synapse" / "port").read_text()
    assert await status_of(f"http://127.0.0.1:{port}") is None


@pytest.mark.parametrize("terminal", [True, False])
def test_a_transfer_shows_progress_on_stderr(terminal, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    with transfers() as on_progress:
        for done in range(9):
            on_progress("[red]big.glb", done * 2**20, 8 * 2**20)
    shown = capsys.readouterr()
    assert shown.out == "" and "[red]big.glb" in shown.err
    assert "8.0/8.0 MiB" in shown.err if terminal else "50% of 8 MiB" in shown.err
