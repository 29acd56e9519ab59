"""Real signals between Chromium and Python, measured at the page's speakers and at the host."""

import asyncio
import contextlib
import math

import numpy as np
import pytest
from browser.ears import TAP, hear_until
from webrtc.turn import coturn, ice_server

import signals
from signals import left_over_right_db, level_db, speaking, tone_db, typical_db
from waiting import until
from worldroom.matrix import rooms
from worldroom.matrix.state import CONFIG
from worldroom.worlds.acoustics import Acoustics

SILENT_DB = -80
# Nothing here is looked at, and voice must not depend on frames: a hidden tab gets none.
NO_FRAMES = "requestAnimationFrame = () => {};"
WORDS = "Please call me back."


@pytest.fixture
def chromium_flags(tmp_path):
    """The microphone says a few words and pauses, over and over."""
    said = np.concatenate([signals.speech(WORDS), signals.silence(1.5)])
    return [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        "--allow-loopback-in-peer-connection",  # with no other network, it would ask for no relay
        f"--use-file-for-fake-audio-capture={signals.write_wav(tmp_path / 'said.wav', said)}",
    ]


@pytest.fixture
async def stage(user, enter, floor, stack):
    """A listed bot hosts until `hosting` is closed. The owner stands by, with an avatar."""
    owner, bot = await asyncio.gather(user("owner"), user("bot"))
    room_id = await owner.create_world("Floor", scene=floor, public=True, hosts=[bot.user_id])
    hosting = await stack.enter_async_context(contextlib.AsyncExitStack())
    bots = await hosting.enter_async_context(bot.join(room_id, avatar=False))
    return room_id, owner, await enter(owner, room_id), bots, hosting


@pytest.fixture
def relayed_visit(user, serve, browse, monkeypatch, tmp_path):
    """A tab that remembers relay only, with a TURN server that is named over TCP alone."""

    async def servers():
        return [ice_server(f"turn:127.0.0.1:{port}?transport=tcp")]

    async def visit(room_id):
        ben = await user("ben")
        monkeypatch.setattr(ben._account.turn, "get", servers)
        remembered = "localStorage.setItem('worldroom.relay-only', 'true');"
        tab = await browse(await serve(ben, room_id), script=TAP + NO_FRAMES + remembered)
        await tab.until_standing()
        return tab

    with coturn(tmp_path) as (port, _):
        yield visit


async def set_acoustics(owner, room_id, host, **voice):
    config = {"version": 1, "hosts": [host], "voice": voice}
    await rooms.write_event(owner._session, room_id, CONFIG, "", config)


def jam(monkeypatch, owner, method):
    """Voice is lost on the first link that carries any, and on no later one."""
    carry, jammed = getattr(owner, method), []

    def drop(link_id, *rest):
        jammed[:] = jammed or [link_id]
        if link_id not in jammed:
            carry(link_id, *rest)

    monkeypatch.setattr(owner, method, drop)


async def check_that_the_page_places_a_voice(ada, tab, owner, owners):
    """At the end, the owner stands beyond earshot."""
    room_id, host = owners.room_id, owners.host
    await tab.page.evaluate("tap.context.suspend()")
    await tab.until(lambda seen: seen["voice"]["problem"] == "suspended")
    await tab.lock_pointer()
    await tab.until(lambda seen: seen["voice"]["problem"] is None)
    await tab.turn_to(0)
    x, y, z = (await tab.me())["position"]
    await owners.me.walk_to((x - 2, y, z))

    async with speaking(owners, signals.noise()):
        await hear_until(tab, lambda heard: level_db(heard) > -30 and left_over_right_db(heard) > 6)
        await tab.turn_to(math.pi)
        await hear_until(tab, lambda heard: left_over_right_db(heard) < -6)
    voice = (await tab.until(lambda seen: seen["voice"]["round_trip_ms"] is not None))["voice"]
    assert (voice["route"], voice["sent"]) == ("direct", 0)

    async with speaking(owners, signals.tone(600)):
        owners.audio.stage = True
        await hear_until(
            tab,
            lambda heard: (
                abs(left_over_right_db(heard)) < 0.1 and abs(tone_db(heard, 600) + 17) < 1
            ),
        )
        owners.audio.stage = False
        await hear_until(tab, lambda heard: left_over_right_db(heard) < -2)
        near_db = typical_db(await hear_until(tab, lambda heard: typical_db(heard) > -23))

        await owners.me.walk_to((x - 5, y, z))
        await set_acoustics(owner, room_id, host, reference_cm=100)
        far_db = near_db + 20 * math.log10(Acoustics(reference_m=1).gain(5))
        await tab.until(lambda seen: gains(seen) == pytest.approx([0.2], abs=0.02))
        await hear_until(tab, lambda heard: abs(typical_db(heard) - far_db) < 2)

        await ada.block(owner.user_id)
        await hear_until(tab, lambda heard: level_db(heard) < SILENT_DB)
        await ada.unblock(owner.user_id)
        await hear_until(tab, lambda heard: tone_db(heard, 600) > -40)

        await set_acoustics(owner, room_id, host, earshot_cm=400)
        seen = await tab.until(lambda seen: not seen["voice"]["arriving"])
        assert seen["voice"]["speaking"] == []
        await hear_until(tab, lambda heard: level_db(heard) < SILENT_DB)


async def test_the_page_hears_python_from_where_it_stands(stage, visit, monkeypatch):
    room_id, owner, owners, bots, hosting = stage
    ada, tab = await visit(room_id, script=TAP + NO_FRAMES)
    await check_that_the_page_places_a_voice(ada, tab, owner, owners)

    async with speaking(owners, signals.tone(600)):
        jam(monkeypatch, bots._stay.visit._switchboard, "send_voice")
        await set_acoustics(owner, room_id, bots.host)
        await tab.until(lambda seen: seen["voice"]["problem"] == "dead-down")
        await hear_until(tab, lambda heard: tone_db(heard, 600) > -40)
        await tab.until(lambda seen: seen["voice"]["problem"] is None)

    await hosting.aclose()
    await tab.until(lambda seen: seen["host"] == owner.user_id)
    said = signals.speech(WORDS)
    async with speaking(owners, said):
        await hear_until(tab, lambda heard: signals.likeness(said, heard) > 0.8, seconds=2)


def gains(snapshot):
    return [slot["gain"] for slot in snapshot["voice"]["slots"] if slot]


async def test_the_page_is_heard_by_python_and_by_another_page(
    stage, visit, relayed_visit, monkeypatch
):
    room_id, owner, owners, bots, hosting = stage
    (_, tab), other = await asyncio.gather(visit(room_id, script=NO_FRAMES), relayed_visit(room_id))
    adas_visit = (await tab.me())["visit"]
    host, arrived = bots._stay.visit.peer, []
    receive = host.receive_voice

    def note(link_id, slot, packet, now):
        arrived.append(packet)
        receive(link_id, slot, packet, now)

    monkeypatch.setattr(host, "receive_voice", note)
    said = signals.speech(WORDS)

    def is_said(heard):
        return level_db(heard) > -50 and signals.likeness(said, heard) > 0.7

    await other.keyboard.press("KeyX")
    await tab.keyboard.press("KeyM")
    await asyncio.gather(
        signals.hear_until(owners, is_said, seconds=3), hear_until(other, is_said, seconds=3)
    )

    voice = (await other.until(lambda seen: seen["voice"]["route"]))["voice"]
    assert (voice["route"], voice["relay_protocol"]) == ("relayed", "tcp")

    def pauses():
        """Over half a second of the sender's own time, with no packet."""
        steps = np.diff([packet.timestamp for packet in arrived]) % 2**32
        return np.flatnonzero(steps > signals.RATE / 2)

    await until(lambda: len(pauses()))
    before, after = arrived[pauses()[0] :][:2]
    assert (after.sequence - before.sequence) % 2**16 == 1
    assert before.level >= 60 > after.level

    await tab.keyboard.press("KeyM")
    await until(lambda: not bots.connections[adas_visit].audio_arrives)
    count = len(arrived)
    await signals.hear_until(owners, lambda heard: level_db(heard) < SILENT_DB, seconds=2)
    assert len(arrived) == count

    jam(monkeypatch, host, "receive_voice")
    await tab.keyboard.press("KeyM")
    await tab.until(lambda seen: seen["voice"]["problem"] == "dead-up")
    await signals.hear_until(owners, lambda heard: level_db(heard) > -40)

    await hosting.aclose()
    await tab.until(lambda seen: seen["host"] == owner.user_id and seen["voice"]["sent"] > 0)
    await other.until(lambda seen: seen["host"] == owner.user_id and seen["voice"]["arriving"])
    await hear_until(other, lambda heard: level_db(heard) > -40)
