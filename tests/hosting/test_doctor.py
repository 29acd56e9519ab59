"""`worldroom doctor` on a real Synapse and coturn: healthy, and with one fault after another."""

import asyncio
import contextlib
import json
import os
import shutil
import socket
from dataclasses import replace

import aiohttp
import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from inviting import host_bot
from webrtc.turn import SECRET, coturn, ice_server

import worldroom
from commands import Shell
from waiting import until
from worldroom.audio import openal, opus
from worldroom.client import logins
from worldroom.hosting.doctor import checks, machine, rates, relay
from worldroom.hosting.doctor.account import check_discovery
from worldroom.hosting.doctor.examination import NAMES, examine
from worldroom.hosting.settings import Ice, Matrix, Settings, Web, Worlds
from worldroom.matrix import rooms
from worldroom.matrix.login import Login, token_login
from worldroom.matrix.session import v3
from worldroom.matrix.signalling import send_signal
from worldroom.matrix.state import CHECKPOINT, WORLD
from worldroom.testing import Homeserver
from worldroom.webrtc.ice import LOOPBACK, IceSettings

CONFINED = IceSettings(LOOPBACK)


@pytest.fixture(autouse=True)
def no_sound_card(monkeypatch):
    monkeypatch.setenv("ALSOFT_DRIVERS", "null")


@pytest.fixture(scope="module")
def turn(tmp_path_factory):
    with coturn(tmp_path_factory.mktemp("coturn")) as (port, _):
        yield f"127.0.0.1:{port}"


@pytest.fixture(scope="module")
def limited(tmp_path_factory, turn):
    """It names the TURN server, and takes three events at once and then one a second."""
    config = {
        "turn_uris": [f"turn:{turn}"],
        "turn_shared_secret": SECRET,
        "rc_message": {"per_second": 1, "burst_count": 3},
    }
    with Homeserver(tmp_path_factory.mktemp("synapse"), config=config) as server:
        yield server


async def store(data_dir, account, **changes):
    login = await token_login(account.homeserver, account.user_id, account.access_token)
    await logins.store_login(data_dir, msgspec.structs.replace(login, **changes))


async def doctor(data_dir, **sections):
    """By name."""
    settings = Settings(data_dir=data_dir, **{"ice": Ice(addresses=LOOPBACK)} | sections)
    return {check.name: check async for check in examine(settings)}


def faults(found):
    return {name: check.advice for name, check in found.items() if check.ran and not check.ok}


def not_run(found):
    return [name for name, check in found.items() if not (check.ran or check.ok)]


@contextlib.contextmanager
def held_udp_ports(count):
    for start in range(33_000, 60_000, 1000):
        with contextlib.ExitStack() as stack:
            try:
                for port in range(start, start + count):
                    holder = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                    holder.bind(("127.0.0.1", port))
            except OSError:
                continue
            yield range(start, start + count)
            return


@contextlib.asynccontextmanager
async def proxy(homeserver, meddle):
    """`meddle(request)` may answer in the homeserver's place."""

    async def handle(request):
        if (answer := await meddle(request)) is not None:
            return answer
        kept = {key: request.headers[key] for key in {"Authorization"} & set(request.headers)}
        url, data = homeserver.url + request.raw_path, await request.read()
        async with aiohttp.request(request.method, url, data=data, headers=kept) as real:
            body = await real.read()
            return web.Response(body=body, status=real.status, content_type=real.content_type)

    app = web.Application(client_max_size=2**23)
    app.router.add_route("*", "/{path:.*}", handle)
    async with TestServer(app) as server:
        yield str(server.make_url("")).rstrip("/")


async def test_a_healthy_set_up_passes_and_is_left_as_it_was(
    limited, register, data_dir, tmp_path, floor
):
    account = await register("bot", limited)
    await store(data_dir, account)
    config = tmp_path / "host.toml"
    config.write_text(f'[matrix]\nuser_id = "{account.user_id}"\npassword = "{account.password}"')
    async with worldroom.connect() as client:
        session = client._session
        room_id = await client.create_world("W", scene=floor, hosts=[client.user_id])
        await send_signal(session, {client.user_id: "*"}, "m.waiting", {})
        newest = v3("rooms", room_id, "messages") + "?dir=b&limit=1"
        before = (await session.request("GET", newest))["chunk"][0]["event_id"]

        result = await Shell(data_dir).run("doctor", "--config", config, "--json")
        found = {check["name"]: check for check in result.json["checks"]}
        assert list(found) == ["settings", *NAMES] and result.stderr == ""
        assert all(check["ok"] for check in found.values())
        assert "over UDP" in found["TURN"]["seen"] and "over TCP" in found["TURN"]["seen"]
        assert "1 world" in found["rights"]["seen"] and not found["rights"]["advice"]
        assert account.access_token not in result.stdout and account.password not in result.stdout

        assert (await session.request("GET", newest))["chunk"][0]["event_id"] == before
        assert await rooms.joined_rooms(session) == [room_id]
        waiting = (await session.request("GET", v3("sync")))["to_device"]["events"]
        assert [event["type"] for event in waiting] == ["m.waiting"]


async def test_it_names_each_of_many_faults_at_once(homeserver, register, user, data_dir, floor):
    async def meddle(request):
        if (request.content_length or 0) > 2**20:
            return web.Response(status=413, text="<html>nginx</html>")
        if "/media/download/" in request.path:
            return web.Response(status=404, text="<html>nginx</html>")
        if request.path.endswith("/turnServer"):
            return web.json_response({"uris": ["turn://127.0.0.1"], "ttl": 60})
        return None

    account, ada = await asyncio.gather(register("bot"), user("ada"))
    bot_id = [account.user_id]
    powerless, closed, bare, invited = [
        await ada.create_world(name, scene=floor, public=name == "Weak", hosts=hosts)
        for name, hosts in (("Weak", []), ("Closed", []), ("Bare", bot_id), ("New", bot_id))
    ]
    await rooms.write_event(ada._session, bare, WORLD, "", {})
    async with proxy(homeserver, meddle) as url:
        await store(data_dir, account, homeserver=url)
        async with worldroom.connect() as bot:
            for room_id in (powerless, bare):
                await rooms.join_world(bot._session, room_id)
        data_dir.chmod(0o755)
        (data_dir / "login.json").chmod(0o644)
        with socket.create_server(("127.0.0.1", 0)) as taken, held_udp_ports(12) as ports:
            found = await doctor(
                data_dir,
                web=Web(listen=f"127.0.0.1:{taken.getsockname()[1]}"),
                ice=Ice(ports, LOOPBACK),
                worlds=Worlds(rooms=(powerless, closed, bare, invited, "#no:localhost")),
            )
    expected = {
        "disk": "chmod 600",
        "web port": "in use",
        "UDP ports": "Only 0 of",
        "media": "/_matrix/client/v1/media/",
        "upload limit": "client_max_body_size",
        "TURN": "turn://127.0.0.1",
        "rights": "4 rooms",
        f"rights in {powerless}": f"has power 0 and needs 50, so nothing is saved. Have its admin "
        f"run: worldroom adopt '{powerless}' --host {account.user_id}",
        f"rights in {closed}": "may not join",
        f"rights in {bare}": "worldroom set-scene",
        "rights in #no:localhost": "There is no room",
    }
    assert faults(found).keys() == expected.keys() and not_run(found) == []
    for name, words in expected.items():
        assert words in found[name].advice
    assert "not joined it yet" in found[f"rights in {invited}"].advice


async def test_what_cannot_be_checked_says_so_and_does_not_pass(
    homeserver, register, data_dir, tmp_path, monkeypatch
):
    result = await Shell(data_dir).run("doctor")
    assert (result.status, result.stderr) == (1, "worldroom: 1 check failed: login.\n")
    assert "FAIL  login          You are not logged in" in result.stdout
    assert "skip  TURN           Not checked. Mend 'login' first." in result.stdout
    assert not data_dir.exists()

    (config := tmp_path / "host.toml").write_text("[web]\nlisten = 80")
    result = await Shell(data_dir).run("doctor", "--config", config, "--json")
    first, *others = json.loads(result.stdout)["checks"]
    assert result.status == 1 and "line 2" in first["advice"]
    assert not any(check["ok"] for check in (first, *others))

    account, after_login = await register("bot"), list(NAMES[NAMES.index("login") + 1 :])
    found = await doctor(data_dir, matrix=Matrix(account.user_id, homeserver.url, "wrong"))
    assert "Wrong user name or password" in faults(found).pop("login")
    await store(data_dir, account, device_id="OTHER")
    assert "no call would arrive" in faults(await doctor(data_dir))["login"]
    await store(data_dir, account, access_token="syt_dead")
    found = await doctor(data_dir)
    assert list(faults(found)) == ["login"] and not_run(found) == after_login

    with socket.create_server(("127.0.0.1", 0)) as mute:
        await store(data_dir, account, homeserver=f"http://127.0.0.1:{mute.getsockname()[1]}")
        settings = Settings(data_dir=data_dir, ice=Ice(addresses=LOOPBACK))
        found = {}
        async for check in examine(settings):
            found[check.name] = check
            if check.name == "UDP ports":
                monkeypatch.setattr(checks, "LIMIT_S", 0.2)
    assert list(faults(found)) == ["discovery"] and not_run(found) == ["login", *after_login]
    assert "No answer came" in found["discovery"].advice


async def test_discovery_follows_the_user_id_as_people_do(homeserver, data_dir):
    async def well_known(_):
        return web.json_response(delegation)

    app, delegation = web.Application(), {"m.homeserver": {"base_url": homeserver.url}}
    app.router.add_get("/.well-known/matrix/client", well_known)
    async with TestServer(app) as site:
        user_id = f"@bot:127.0.0.1:{site.port}"
        settings = Settings(data_dir, matrix=Matrix(user_id), ice=Ice(addresses=LOOPBACK))
        found = await check_discovery(settings, None)
        assert homeserver.url in found.seen and not found.advice
        delegation.clear()
        with pytest.raises(worldroom.WorldroomError, match=r"Cannot reach|matrix\.homeserver"):
            await check_discovery(settings, None)
        found = await check_discovery(settings, Login(homeserver.url, user_id, "D", "token"))
        assert "/.well-known/matrix/client" in found.advice


async def test_a_running_host_is_no_fault_and_keeps_its_allowance(
    register, data_dir, floor, monkeypatch
):
    await store(data_dir, await register("bot"))
    found = await doctor(data_dir)
    assert all(check.ok for check in found.values())
    assert found["TURN"].advice and "no world yet" in found["rights"].seen

    monkeypatch.setattr(rates, "WORLDS_BY_DEFAULT", 0)
    monkeypatch.setattr(rates, "_measure", None)
    async with worldroom.connect() as client:
        room_id = await client.create_world("W", scene=floor, hosts=[client.user_id])
        async with host_bot(client, room_id) as bot:
            listen = bot.url.removeprefix("http://")
            with held_udp_ports(12) as ports:
                outside = Web(listen, public_url=f"{bot.url}/elsewhere")
                found = await doctor(data_dir, web=outside, ice=Ice(ports, LOOPBACK))
            assert faults(found) == {} and "A running host" in found["web port"].seen
            assert "Check the proxy" in found["web port"].advice
            assert "so 12 fit" in found["UDP ports"].advice
            assert "while the host is stopped" in found["rate limits"].advice
            of_another = await doctor(data_dir.with_name("other"), web=Web(listen))
            assert "in use" in faults(of_another)["web port"]

            large = {"version": 1, "url": "mxc://a/b", "sha256": "0" * 64, "size": 45 * 2**20}
            await rooms.write_event(client._session, room_id, CHECKPOINT, client.user_id, large)
            found = faults(
                await doctor(data_dir, ice=Ice(range(50_000, 50_002), LOOPBACK, "", True))
            )
            assert "45.0 MiB already" in found["upload limit"] and "Relay only" in found["TURN"]
            found = faults(await doctor(data_dir, ice=Ice(range(50_000, 50_002), LOOPBACK)))
            assert "has 2 ports" in found["UDP ports"]


async def test_the_rate_limit_is_measured_in_a_room_of_its_own(limited, user, floor, monkeypatch):
    bot = await user("bot", limited)
    session, room_id = bot._session, await bot.create_world("W", scene=floor)
    # Looking costs nothing, however often.
    await until(lambda: is_free(session, room_id))
    assert [await rates._wait_now(session, room_id) for _ in range(6)] == [0] * 6

    monkeypatch.setattr(rates, "EXIT_WAIT_S", 2)
    with pytest.raises(worldroom.WorldroomError, match=r"took \d+ events? and then.*override_rate"):
        await rates.check_rates(session, [room_id] * 200, 32, [], in_use=False)
    assert await rooms.joined_rooms(session) == [room_id]

    async def check_while_held_back():
        await rates._send(session, room_id)
        await rates.check_rates(session, [room_id], 32, [], in_use=True)

    monkeypatch.setattr(rates, "PATIENCE_S", 0.01)
    with pytest.raises(worldroom.WorldroomError, match="too slow to save 1 world"):
        await until(check_while_held_back)

    free = await user("free")
    worlds = [await free.create_world("W", scene=floor)] * 13
    found = await rates.check_rates(free._session, worlds, 32, [], in_use=False)
    assert "took 13 events" in found.seen and not found.advice


async def is_free(session, room_id):
    return await rates._wait_now(session, room_id) == 0


async def test_each_way_to_a_turn_server_is_tried_with_data(turn, tmp_path, monkeypatch):
    async def fault(*servers):
        with pytest.raises(worldroom.WorldroomError) as raised:
            await relay.check_relays(list(servers), CONFINED)
        return str(raised.value)

    good = ice_server(f"turn:{turn}?transport=udp")
    assert "turn_shared_secret" in await fault(good | {"credential": "wrong"})
    assert "certificate is not trusted" in await fault(ice_server(f"turns:{turn}"))
    found = await relay.check_relays([good], replace(CONFINED, relay_only=True))
    assert "over UDP" in found.seen and "transport=tcp" in found.advice
    with coturn(tmp_path, "--denied-peer-ip=127.0.0.1-127.0.0.2") as (port, _):
        assert "no data passes" in await fault(ice_server(f"turn:127.0.0.1:{port}"))

    outside = await relay.check_relays([ice_server("turn:turn.invalid")], CONFINED)
    assert "not tried" in outside.seen
    monkeypatch.setattr(relay, "ANSWER_S", 0.2)
    with socket.socket(type=socket.SOCK_DGRAM) as deaf:
        deaf.bind(("127.0.0.1", 0))
        silent = ice_server(f"turn:127.0.0.1:{deaf.getsockname()[1]}?transport=udp")
        assert "does not answer" in await fault(silent)


def test_faults_of_the_disk_and_the_codec_and_a_mere_lack_of_sound(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(worldroom.WorldroomError, match="Cannot write in"):
        machine.check_disk(tmp_path / "file" / "data")
    monkeypatch.setattr(machine, "LEAST_FREE_BYTES", 2 * shutil.disk_usage(tmp_path).total)
    with pytest.raises(worldroom.WorldroomError, match="Make room"):
        machine.check_disk(tmp_path)

    (theirs := tmp_path / "theirs").mkdir()
    if os.geteuid() == 0:
        os.chown(theirs, 65534, -1)
        advice = "sudo -u '#65534'"
    else:
        monkeypatch.setattr(machine, "LEAST_FREE_BYTES", 0)
        (theirs / "login.json").touch(mode=0o400)
        advice = "chown -R"
    with pytest.raises(worldroom.WorldroomError, match=advice):
        machine.check_disk(theirs)

    monkeypatch.setattr(openal, "_load", lambda: None)
    assert "A host needs no more" in machine.check_audio().advice
    monkeypatch.setattr(opus.Encoder, "encode", lambda *_: b"")
    with pytest.raises(worldroom.WorldroomError, match="does not come back through Opus"):
        machine.check_audio()
