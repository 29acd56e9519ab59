import asyncio
import contextlib
import time

import numpy as np
import pytest
import sounding
from sounding import SoundStage, encode

import worldroom
from signals import hear_until, left_over_right_db, level_db, noise, tone, tone_db, write_wav
from waiting import until
from worldroom.client import sound_clips
from worldroom.client.archives import export_world, import_world

FAST_S = 1001.7


def hears(hz, db, within_db=2):
    return lambda heard: abs(tone_db(heard, hz) - db) < within_db


def lacks(hz):
    return lambda heard: tone_db(heard, hz) < -70


async def test_cards_sound_from_where_they_are(hosted, user, enter, tmp_path, caplog):
    room_id, owner, bot = hosted
    ada = await user("ada")
    world = await enter(ada, room_id)
    hiss = await owner.upload_sound(write_wav(tmp_path / "Süßes Rauschen.WAV", noise()))
    note = await owner.upload_sound(write_wav(tmp_path / "note.wav", tone(1000)))
    broken = await owner._account.assets.upload("broken.mp3", b"not a sound")
    for url in (broken, "mxc://localhost/missing"):
        await bot.spawn({"sound": url})
    card = await bot.spawn({"sound": hiss, "translation": [-2, 1.6, 0]})
    await until(lambda: card.id in world.cards)
    assert not world._stay._soundscape._clips._entries, "nobody listens yet"

    await hear_until(world, lambda heard: left_over_right_db(heard) > 6)
    await bot.edit(card.id, translation=[2, 1.6, 0])
    await hear_until(world, lambda heard: left_over_right_db(heard) < -6)
    await bot.edit(card.id, sound=note, translation=[0, 1.6, -2])
    await hear_until(world, hears(1000, -17, 4))  # the note may start partway through this
    near = await hear_until(world, hears(1000, -17, 4))
    await bot.edit(card.id, sound={"url": note, "volume": 0.5}, translation=[0, 1.6, -10])
    await hear_until(world, hears(1000, tone_db(near, 1000) - 20, 1))
    await until(lambda: caplog.text.count("is not played") == 2)

    await ada.block(bot._stay.visit.peer.me.user_id)
    await hear_until(world, lacks(1000))
    await ada.unblock(bot._stay.visit.peer.me.user_id)
    await hear_until(world, hears(1000, -37, 4))
    await bot.edit(card.id, sound={"url": note, "start": world.time - 5})
    await hear_until(world, lacks(1000))

    async with contextlib.aclosing(world.listen()) as stream, asyncio.timeout(60):
        while True:  # a slow machine may miss one
            await bot.edit(card.id, sound={"url": note, "start": (start := world.time + 0.3)})
            levels = []
            while not levels or world.time < start + 1.3:
                levels.append(level_db(await anext(stream)))
            if (loud := sum(level > -40 for level in levels)) >= 49:
                break
    assert loud <= 52

    await export_world(owner._account, room_id, archive := tmp_path / "world.zip")
    copy = await enter(owner, await import_world(owner._account, archive))
    moved = copy.cards[card.id].spec["sound"]["url"]
    assert moved != note
    assert await ada._account.assets.fetch(moved) == (tmp_path / "note.wav").read_bytes()

    (tmp_path / "words.mp3").write_text("not a sound")
    for name, cause in (("words.mp3", "not MP3"), ("absent.mp3", "cannot be read")):
        with pytest.raises(worldroom.WorldroomError, match=f"{name}: .*{cause}"):
            await owner.upload_sound(tmp_path / name)


async def lag_s(world):
    """Of the sweep that it hears, behind the first host's clock. A stall only adds to it."""
    async with contextlib.aclosing(world.listen()) as stream, asyncio.timeout(30):
        while True:
            frame = (await anext(stream))[:, 0]
            lag = sounding.sweep_lag_s(frame, time.time() + FAST_S + 0.02)
            if level_db(frame) > -30 and abs(lag) < 0.04:
                return lag


async def test_late_joiners_and_a_new_host_hear_a_scene_in_step(user, enter, tmp_path):
    stage = SoundStage()
    stage.sound(encode(sounding.sweep(), "mp3", "mp3"))
    stage.sound(encode(tone(200, 0.1)), [0, 1.6, -0.5], gain=0.1)
    stage.sound(encode(tone(500, 0.5)), source={"loop": False}, gain=0.1)
    (scene := tmp_path / "scene.glb").write_bytes(stage.glb())
    owner, bot, ada = await asyncio.gather(user("owner"), user("bot"), user("ada"))
    room_id = await owner.create_world("Music", scene=scene, public=True, hosts=[bot.user_id])
    async with bot.join(room_id, avatar=False) as first:
        first._stay.visit.peer.store.clock._ahead_s += FAST_S
        heir = await enter(owner, room_id)
        await hear_until(heir, hears(500, -37), seconds=0.1)
        await hear_until(heir, lambda heard: lacks(500)(heard) and hears(200, -37, 4)(heard))
        await lag_s(heir)
    await until(lambda: heir.host == owner.user_id)
    late = await enter(ada, room_id)
    await asyncio.gather(lag_s(heir), lag_s(late))
    assert late.time == pytest.approx(time.time() + FAST_S, abs=0.1)


async def test_the_loudest_play_and_the_nearest_get_the_memory(user, enter, tmp_path, monkeypatch):
    stage, pitches = SoundStage(), range(500, 4500, 200)
    for rank, hz in reversed(list(enumerate(pitches))):
        stage.sound(encode(tone(hz, 0.1, 0.05)), [0, 1.6, -1 - rank / 10])
    (scene := tmp_path / "scene.glb").write_bytes(stage.glb())
    owner = await user("owner")
    world = await enter(owner, await owner.create_world("Choir", scene=scene))

    def only(count):
        expected = np.arange(len(pitches)) < count
        return lambda heard: all([tone_db(heard, hz) > -60 for hz in pitches] == expected)

    await hear_until(world, only(16))
    monkeypatch.setattr(sound_clips, "MAX_DECODED_BYTES", 3 * 4 * 4800)
    await hear_until(world, only(3))
