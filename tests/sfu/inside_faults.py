"""Janus servers that fail or are set up wrongly. test_through_janus.py runs this."""

import asyncio
import signal
import subprocess

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from client.test_voice import ears, hears
from hosting.test_monitoring import Scraper
from janus_server import SECRET
from sfu.rig import janus_bot

from signals import hear_until, speaking, tone
from waiting import until
from worldroom.hosting.doctor import sfus
from worldroom.hosting.settings import Ice, Janus, Settings
from worldroom.webrtc.ice import LOOPBACK
from worldroom.webrtc.sfu.janus_session import open_session


async def rooms_on(server):
    async with open_session("Janus", server.url, SECRET) as session:
        return (await session.ask(await session.begin(), {"request": "list"}))["list"]


def is_by_janus(world):
    return any(seat and seat.sfu for seat in ears(world).slots) and world.connection.sfu


async def test_voice_outlasts_each_way_in_which_janus_fails(
    start_janus, user, enter, floor, caplog
):
    servers = [start_janus(), start_janus()]
    owner, account, guest = await asyncio.gather(user("owner"), user("bot"), user("guest"))
    hosts = [account.user_id]
    room_ids = [await owner.create_world("W", scene=floor, public=True, hosts=hosts) for _ in "ab"]
    for room_id in room_ids:
        await account._session.request("POST", f"/_matrix/client/v3/join/{room_id}", {})
    async with janus_bot(account, None, *servers) as bot:
        scrape = Scraper(bot)

        async def reads(**wanted):
            values = await scrape()
            return all([values[f"sfu_{k} {n}"] for n in "12"] == v for k, v in wanted.items())

        await until(lambda: reads(up=[1, 1]))
        ada, bob = [await enter(each, room_ids[0], can_host=False) for each in (owner, guest)]
        stream = bob.listen()

        async def is_heard(hz, *, by_janus):
            async with speaking(ada, tone(hz)):
                await until(lambda: is_by_janus(bob) == ears(ada).sfu.only == by_janus)
                await hear_until(bob, hears(hz))

        await is_heard(500, by_janus=True)
        first = int((await scrape())["sfu_calls 2"] > 0)
        used, other = servers[first], servers[1 - first]
        async with guest.join(room_ids[1], can_host=False) as elsewhere:
            hearing = elsewhere.listen()
            await until(lambda: reads(calls=[1, 2] if first else [2, 1]))
            await hearing.aclose()
        await until(lambda: rooms_are(other, 0))

        used.kill()
        await until(lambda: reads(calls=[2, 0] if first else [0, 2]))
        await is_heard(700, by_janus=True)
        assert f"Janus at {used.url} closed the connection" in caplog.text

        other.process.send_signal(signal.SIGSTOP)
        await is_heard(900, by_janus=False)
        await until(lambda: reads(up=[0, 0], outages_total=[1, 1]))
        assert f"Janus at {other.url} has not answered" in caplog.text
        other.process.send_signal(signal.SIGCONT)
        await until(lambda: f"Janus at {other.url} works again" in caplog.text)
        await is_heard(1100, by_janus=True)
        assert len(await rooms_on(other)) == 1

        other.kill()
        await is_heard(1300, by_janus=False)
        await asyncio.to_thread(used.start)
        await is_heard(1500, by_janus=True)
        assert (await scrape())["sfu_people"] == 2 and used.url not in scrape.text
        await stream.aclose()
    assert await rooms_on(used) == [] and SECRET not in caplog.text


async def rooms_are(server, count):
    return len(await rooms_on(server)) == count


def drop_udp(ports):
    rules = f"add table ip cut; add chain ip cut in {{ type filter hook input priority 0; }}; add rule ip cut in udp dport {ports} drop"  # noqa: E501
    subprocess.run(["nft", rules], check=True)


@pytest.fixture
def walled(start_janus):
    """Its ports for voice are below those that links get."""
    yield start_janus(media='rtp_port_range = "10000-10100"')
    subprocess.run(["nft", "flush", "ruleset"], check=True)


async def test_a_world_leaves_a_janus_whose_packets_are_cut(
    walled, start_janus, user, enter, floor, monkeypatch
):
    monkeypatch.setattr("worldroom.client.sfu_desk.CONNECT_S", 2)
    owner, account, guest = await asyncio.gather(user("owner"), user("bot"), user("guest"))
    room_id = await owner.create_world("W", scene=floor, public=True, hosts=[account.user_id])
    async with janus_bot(account, room_id, walled, start_janus()):
        cut, sound = account._account.sfus.servers
        sound.calls += 100  # as if it were far busier
        await until(lambda: cut.is_up and sound.is_up)
        ada, bob = [await enter(each, room_id, can_host=False) for each in (owner, guest)]
        stream = bob.listen()
        async with speaking(ada, tone(500)):
            await until(lambda: is_by_janus(bob) and ears(ada).sfu.only)
        assert cut.calls == 2
        drop_udp("10000-10100")
        async with speaking(ada, tone(900)):
            await hear_until(bob, hears(900))
            assert cut.is_up and not is_by_janus(bob)
            await until(lambda: sound.calls == 102 and is_by_janus(bob))
        await stream.aclose()


async def doctor(*urls, secret=SECRET):
    return await sfus.check_sfus(Settings(ice=Ice(addresses=LOOPBACK), janus=Janus(urls, secret)))


async def test_the_doctor_names_each_server_and_its_fault(start_janus, janus, walled, monkeypatch):
    [healthy, careless] = await doctor(janus.url, start_janus(secret="").url)
    assert (healthy.name, healthy.ok, healthy.advice) == ("Janus 1", True, "")
    assert careless.ok and "any secret" in careless.advice
    assert await rooms_on(janus) == []
    [refused] = await doctor(janus.url, secret="a-wrong-guess")
    assert not refused.ok and "refuses the secret" in refused.advice
    assert "a-wrong-guess" not in refused.advice

    async def redirect(_):
        raise web.HTTPFound(janus.url.replace("ws:", "http:"))

    app = web.Application()
    app.router.add_get("/moved", redirect)
    monkeypatch.setattr(sfus, "ECHO_S", 1.5)
    drop_udp("10000-10100")
    async with TestServer(app) as plain:
        faults = {
            "ws://127.0.0.1:1": "cannot be reached",
            f"ws://127.0.0.1:{plain.port}": "is no WebSocket",
            f"ws://127.0.0.1:{plain.port}/moved": "is no WebSocket",
            f"wss://127.0.0.1:{plain.port}": "TLS",
            "ws://janus.invalid": "loopback alone",
            start_janus(videoroom='admin_key = "other"').url: "admin_key",
            start_janus(nat="full_trickle = true").url: "full_trickle",
            walled.url: "no voice gets through",
        }
        for (url, cause), check in zip(faults.items(), await doctor(*faults), strict=True):
            assert not check.ok and url in check.advice and cause in check.advice, check
