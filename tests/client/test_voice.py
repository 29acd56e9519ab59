"""Python to Python, through a host, on real Synapse and real aiortc."""

import asyncio
import contextlib
import math
import time

import numpy as np
import pytest

import signals
import worldroom
from signals import hear_until, left_over_right_db, level_db, noise, speaking, tone, tone_db
from waiting import near, until
from worldroom.audio import openal
from worldroom.client import voice_devices
from worldroom.matrix import rooms
from worldroom.matrix.session import v3
from worldroom.matrix.state import CONFIG
from worldroom.worlds.acoustics import Acoustics

HEARD_DB = -50


def ears(world):
    return world._follower.ears


def packets_sent(world):
    """To the host, or to its SFU."""
    return max(ears(world).sent, ears(world).sfu.sent)


def hears(hz):
    return lambda heard: tone_db(heard, hz) > HEARD_DB


async def stand(world, at, seen_by):
    await world.me.walk_to(at, sprint=True)
    await until(lambda: near(seen_by.people[world.me.visit].position, world.me.position, 0.01))


@pytest.fixture
async def pair(hosted, user, enter):
    clients = await asyncio.gather(user("ada"), user("bob"))
    return await asyncio.gather(*(enter(client, hosted[0], can_host=False) for client in clients))


async def test_a_voice_comes_from_its_side_as_loud_as_the_model_says(hosted, pair):
    ada, bob = pair
    await stand(ada, (-2, 0, 0), bob)
    async with speaking(ada, noise()):
        for ahead, side in (((0, 1.6, -9), 1), ((0, 1.6, 9), -1)):
            bob.me.look_at(ahead)
            await hear_until(bob, lambda heard, side=side: side * left_over_right_db(heard) > 6)

    def at_level(gain):
        wanted = level_db(tone(1000)) + 20 * math.log10(gain)
        return lambda heard: abs(signals.typical_db(heard) - wanted) < 2

    bob.me.look_at((-9, 1.6, 0))
    async with speaking(ada, tone(1000)):
        await hear_until(bob, at_level(1))
        await stand(ada, (-7, 0, 0), bob)
        await hear_until(bob, at_level(Acoustics().gain(7)))
        bob.audio.set_volume(ada.people[ada.me.visit].user_id, 2)
        await hear_until(bob, at_level(2 * Acoustics().gain(7)))
    for user_id, volume in (("ada", 1), ("@a:b", -1), ("@a:b", math.nan), ("@a:b", "loud")):
        with pytest.raises(worldroom.Refused):
            bob.audio.set_volume(user_id, volume)


async def test_of_six_the_four_nearest_are_heard_and_beyond_earshot_only_the_stage(
    hosted, user, enter
):
    room_id, owner, bot = hosted
    clients = [owner, *await asyncio.gather(*(user("choir") for _ in range(5)))]
    choir = await asyncio.gather(*(enter(each, room_id, can_host=False) for each in clients))
    await until(lambda: len(bot.people) == 6)
    distances, pitches = [6, 5.5, 1.5, 2, 2.5, 3], [400, 600, 800, 1000, 1200, 1400]
    await asyncio.gather(
        *(stand(w, (0, 0, -d), bot) for w, d in zip(choir, distances, strict=True))
    )

    def only(wanted):
        return lambda heard: [hz for hz in pitches if hears(hz)(heard)] == wanted

    async with contextlib.AsyncExitStack() as singing:
        for world, hz in zip(choir, pitches, strict=True):
            await singing.enter_async_context(speaking(world, tone(hz, amplitude=0.1)))
        await until(lambda: all(person.speaking for person in bot.people.values()))
        await hear_until(bot, only(pitches[2:]))

        state = await rooms.read_state(owner._session, room_id)
        config = state.content(CONFIG) | {"voice": {"earshot_cm": 100}}
        await rooms.write_event(owner._session, room_id, CONFIG, "", config)
        stream = bot.listen()
        await until(lambda: not any(person.speaking for person in bot.people.values()))
        await hear_until(bot, lambda heard: not heard.any(), seconds=0.1)
        received, sent = ears(bot).received, packets_sent(choir[2])
        await until(lambda: packets_sent(choir[2]) > sent + 15)
        assert ears(bot).hearing and ears(bot).received == received
        await stream.aclose()

        assert choir[0].audio.may_stage and not choir[1].audio.may_stage
        choir[0].audio.stage = choir[1].audio.stage = True
        heard = await hear_until(bot, lambda heard: only([400])(heard) and level_db(heard) > -24)
        assert np.array_equal(heard[:, 0], heard[:, 1])


async def test_speech_arrives_whole_and_in_turn_and_silence_costs_nothing(hosted, pair, tmp_path):
    ada, bob = pair
    assert not ears(bob).hearing
    started = time.monotonic()
    await ada.speak(signals.silence(0.2))
    assert time.monotonic() - started > 0.19 and ears(ada).sent == 0

    frames, voices = [], bob.voices()

    async def record():
        async for frame in voices:
            frames.append(frame)

    def has_heard(hz):
        return any(tone_db(frame.samples, hz, 100) > -20 for frame in frames)

    recording = asyncio.create_task(record())
    async with speaking(ada, tone(3000, 40)):
        await until(lambda: has_heard(3000) and bob.people[ada.me.visit].speaking)
    await until(lambda: not bob.people[ada.me.visit].speaking)

    said, sent = signals.speech("Mind the gap"), ears(ada).sent
    file = signals.write_wav(tmp_path / "said.wav", np.stack([said, said], axis=1))
    await asyncio.gather(ada.speak(file), ada.speak(tone(5000, 0.2)))
    await until(lambda: has_heard(5000))
    assert ears(ada).sent - sent <= len(said) / signals.FRAME + 16
    await voices.aclose()
    await recording
    await until(lambda: not ears(bob).hearing)
    assert {(frame.visit, frame.user_id) for frame in frames} == {
        (ada.me.visit, ada.people[ada.me.visit].user_id)
    }
    pitches = [np.argmax(np.abs(np.fft.rfft(frame.samples))) * 50 for frame in frames]
    words = [frame.samples for frame, hz in zip(frames, pitches, strict=True) if hz < 2000]
    energy_db = [10 * math.log10(np.sum(np.square(each))) for each in (words, said)]
    assert energy_db[0] == pytest.approx(energy_db[1], abs=3)
    loud = [hz for hz, frame in zip(pitches, frames, strict=True) if level_db(frame.samples) > -25]
    assert min(loud[loud.index(5000) :]) > 2000

    await until(lambda: not ada._stay.voice._is_speaking)
    sent = ears(ada).sent
    for piece in tone(440, 0.4).reshape(50, -1):  # of 8 ms each
        await ada.speak(piece)
    await until(lambda: not ada._stay.voice._is_speaking)
    assert ears(ada).sent - sent == 20 + 5

    with pytest.raises(worldroom.Refused, match="No such file"):
        await ada.speak("hello")
    with pytest.raises(worldroom.WorldroomError, match="avatar=False"):
        await hosted[2].speak(said)


async def test_voice_outlasts_its_host_and_its_room_and_ends_with_a_kick(user, enter, floor):
    owner, bot, guest = await asyncio.gather(user("owner"), user("bot"), user("guest"))
    room_id = await owner.create_world("Floor", scene=floor, public=True, hosts=[bot.user_id])
    async with bot.join(room_id, avatar=False):
        ada, bob = await asyncio.gather(enter(owner, room_id), enter(guest, room_id))
        stream, talk = bob.listen(), asyncio.create_task(bob.speak(tone(700, 170)))
        await hear_until(ada, hears(700))

    async def both_are_heard(hz):
        await until(lambda: ada.host == bob.host == owner.user_id)
        async with speaking(ada, tone(hz)), asyncio.timeout(30):
            while not hears(hz)(await signals.record(stream, 0.2)):
                pass
        await hear_until(ada, hears(700))

    await both_are_heard(1100)
    path = v3("rooms", room_id, "upgrade")
    new_id = (await owner._session.request("POST", path, {"new_version": "12"}))["replacement_room"]
    await until(lambda: ada.room_id == bob.room_id == new_id)
    await both_are_heard(1500)

    await owner._session.call(lambda nio: nio.room_kick(new_id, guest.user_id))
    for ended in (talk, signals.record(stream, 600), bob.speak(tone(440)), bob.audio.unmute()):
        with pytest.raises(worldroom.Refused, match="no longer in"):
            await ended
    await hear_until(ada, lambda heard: not heard.any(), seconds=0.1)


async def test_without_openal_it_says_so_once_and_goes_on(hosted, user, monkeypatch, caplog):
    monkeypatch.setattr(openal, "_load", lambda: None)
    monkeypatch.setattr(voice_devices, "_told_of_openal", False)
    async with (await user("ada")).join(hosted[0]) as ada:
        stream = ada.listen()
        assert not await ada.audio.play() and not await ada.audio.unmute()
        assert await ada.audio.speakers() == [] and ada.audio.muted and not ada.audio.playing
        assert ada.audio.problem.count("To install it") == 1
        async with speaking(ada, tone(440)):
            await hear_until(hosted[2], hears(440))
    assert caplog.text.count("OpenAL Soft") == 1
    frames = [frame async for frame in stream]
    assert {(frame.shape, frame.dtype.name) for frame in frames} == {((960, 2), "float32")}
    assert not np.any(frames)
