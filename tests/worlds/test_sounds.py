import contextlib
import math
from random import Random

import numpy as np
import pytest
import sounding
from sounding import URL, SoundStage

from signals import RATE, frame_levels_db, level_db, tone_db
from worldroom.audio.clips import decode, frame_at
from worldroom.hosting.tunes import tune
from worldroom.worlds import builtin
from worldroom.worlds.acoustics import VoiceZone
from worldroom.worlds.cards import read_form
from worldroom.worlds.errors import Refused
from worldroom.worlds.gltf import read_meaning, read_scene
from worldroom.worlds.gltf.inspection import inspect_model
from worldroom.worlds.sound_files import MAX_SOUND_BYTES, BadSound, measure
from worldroom.worlds.sounds import Playback
from worldroom.worlds.space import UPRIGHT


@pytest.mark.parametrize("name", sounding.FORMATS)
def test_a_file_decodes_to_what_it_measures_with_no_gap_at_either_end(name):
    data = sounding.sample_file(name)
    clip = decode(data, measure(data))
    # FFmpeg's Vorbis encoder rounds a length up to 64 samples.
    assert len(clip) == pytest.approx(RATE / 2, abs=70 if name == "Vorbis" else 0)
    assert clip.shape[1] == sounding.FORMATS[name][3]
    assert tone_db(clip, 1000) == pytest.approx(-17, abs=1)
    assert min(level_db(clip[:240]), level_db(clip[-240:])) > -20


def test_files_as_people_have_them_are_read():
    mp3, wav = sounding.sample_file("MP3"), sounding.sample_file("WAV")
    start, size = measure(mp3).start, wav.index(b"data") + 4
    cover = b"ID3\3\0\0\0\4\0\0" + b"\xff\xfb\x90\0" * 2**14
    for data in (
        mp3[start:],
        cover + bytes(100) + mp3[start:] + b"TAG" + bytes(125),
        wav[:size] + b"\xff" * 4 + wav[size + 4 :],
        wav + b"LIST\4\0\0\0INFO",
        sounding.sample_file("Opus") * 2,
    ):
        assert len(clip := decode(data, measure(data))) == RATE // 2
        assert tone_db(clip, 1000) == pytest.approx(-17, abs=1)


def test_a_file_that_is_no_sound_or_would_fill_memory_is_refused_undecoded():
    huge = bytes(MAX_SOUND_BYTES + 1), "over 32 MiB"
    for data, reason in (*sounding.refused_files().values(), huge):
        with pytest.raises(BadSound, match=reason):
            measure(data)


def test_a_spoiled_file_is_refused_or_stays_within_full_scale():
    played = 0
    floats = sounding.encode(np.float32([np.nan, np.inf, -1e30] * 999), codec="pcm_f32le")
    for data in (floats, *sounding.spoiled_files(150)):
        with contextlib.suppress(BadSound):
            assert np.abs(decode(data, measure(data))).max() <= 1
            played += 1
    assert 30 < played < 150


def test_a_loop_wraps_and_a_one_shot_is_silent_on_both_sides():
    clip = np.arange(1, 1001, dtype=np.float32)[:, None]
    assert frame_at(clip, 7998, True)[:4, 0].tolist() == [999, 1000, 1, 2]
    assert frame_at(clip, 7002, True)[:2, 0].tolist() == [3, 4]
    assert frame_at(clip, 998, False)[:4, 0].tolist() == [999, 1000, 0, 0]
    assert frame_at(clip, -2, True)[:4, 0].tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("dialect", sounding.DIALECTS)
def test_each_dialect_gives_the_same_sounds(dialect):
    found = inspect_model(sounding.scene_in(dialect))
    once, loop = found.meaning.scene.sounds
    assert found.warnings == ()
    assert (once.playback, once.spread) == (Playback(URL, 1, False), None)
    assert loop.playback == Playback(sounding.sample_file("WAV"), 0.25, True)
    ears = [(1, 2, 3), (1, 2, 1), (1, 2, -1), (5, 2, 3), (1, 2, 7)]
    gains = [1, 1, 0.25, 0.25 * 0.6, 0.25 * 0.2]
    assert [loop.spread.gain(each) for each in ears] == pytest.approx(gains)


def test_a_bad_sound_costs_only_itself_and_inspect_says_why():
    meaning = read_meaning(sounding.odd_scene())
    opus, linear, exponential, loud = meaning.scene.sounds
    assert [linear.spread.gain((x, 1, 0)) for x in (1, 6, 11, 50)] == [1, 0.5, 0, 0]
    assert exponential.spread.gain((4, 1, 0)) == 1 / 16
    assert (loud.playback.gain, opus.playback.file) == (10, URL)
    assert len(meaning.notes) == 8  # two are never fetched
    for reason in ("never fetched", "not MP3", "play by itself", "does not exist", "outside"):
        assert any(reason in note for note in meaning.notes)


def test_a_scene_has_256_sounds_and_one_copy_of_each_file():
    meaning = read_meaning(sounding.crowded_scene())
    assert len(meaning.scene.sounds) == 256
    assert len({id(each.playback.file) for each in meaning.scene.sounds}) == 1
    assert meaning.notes == ("A sound is ignored, as the scene has over 256.",)


def test_views_of_the_same_bytes_cannot_multiply_them():
    stage = SoundStage()
    stage.sound(sounding.sample_file("WAV") + bytes(2**22))
    for _ in range(40):
        stage.sound(b"")
        stage.json["bufferViews"][-1] = stage.json["bufferViews"][2]
    meaning = read_meaning(stage.glb())
    assert len(meaning.scene.sounds) == 15
    assert "over 64 MiB" in meaning.notes[0]


def test_hubs_zones_are_boxes_in_the_world():
    stage, turned = SoundStage(), [0, math.sqrt(0.5), 0, math.sqrt(0.5)]
    stage.hubs({"audio-zone": {}}, translation=[1, 2, 3], scale=[8, 4, -2], rotation=turned)
    stage.hubs({"audio-zone": {"inOut": False}})
    stage.hubs({"audio-zone": {"outIn": False}, "audio-params": {"gain": 0, "rolloffFactor": 0}})
    stage.hubs({"audio-zone": {}, "audio-params": {"gain": 1, "rolloffFactor": 0}})
    stage.hubs({"audio-zone": {"enabled": False}})
    room, *others = read_scene(stage.glb()).voice_zones
    assert room == VoiceZone((1, 2, 3), UPRIGHT, pytest.approx((1, 2, 4)))
    flags = [(zone.keeps_in, zone.keeps_out, zone.is_stage) for zone in others]
    assert flags == [(False, True, False), (True, False, False), (False, False, True)]
    for _ in range(300):
        stage.hubs({"audio-zone": {}})
    found = inspect_model(stage.glb())
    assert len(found.meaning.scene.voice_zones) == 256
    assert ["over 256" in warning for warning in found.warnings] == [True]


def test_a_cards_sound_loops_unless_it_has_a_start():
    for value, playback in (
        (URL, Playback(URL, 1, True)),
        ({"url": URL, "volume": 0.5, "start": 7.5}, Playback(URL, 0.5, False, 7.5)),
        ({"url": URL, "start": 7, "loop": True}, Playback(URL, 1, True, 7)),
    ):
        assert read_form({"sound": value}).sound == playback


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"url": "https://example.org/a.mp3"}, "upload_sound"),
        ({"volume": 50}, "volume from 0 to 1"),
        ({"gain": 1}, "takes url"),
        ({"loop": "yes"}, "takes url"),
        ({"loop": False}, "world.time"),
        ({"start": 1.7e12}, "in seconds"),
    ],
)
def test_a_cards_bad_sound_is_refused_with_advice(fields, advice):
    with pytest.raises(Refused, match=advice):
        read_form({"sound": {"url": URL} | fields})


def test_the_fountain_is_soft_and_steady_and_does_not_reach_the_middle():
    [fountain] = read_scene(builtin.plaza()).sounds
    data, gain = fountain.playback.file, fountain.playback.gain
    water = gain * decode(data, measure(data))[:, 0]
    assert -36 < level_db(water) < -30
    across_the_seam = np.tile(water, 2)[480:]
    assert np.ptp(frame_levels_db(across_the_seam)) < 12
    assert tone_db(water, 2200, within_hz=1900) > level_db(water) - 0.5
    assert max(tone_db(water, hz, 25) for hz in range(50, 6000, 50)) < level_db(water) - 10
    assert fountain.spread.gain((-7, 1.6, -7)) > 0.75
    for x, z, radius in ((0, 0, 4), (0, 6, 9)):
        ring = [(x + radius * math.cos(a), 1.6, z + radius * math.sin(a)) for a in range(44)]
        assert max(map(fountain.spread.gain, ring)) == 0


def test_the_bots_tunes_are_short_as_loud_as_speech_and_free_of_clicks():
    for seed in range(12):
        notes = tune(Random(seed))
        assert 0.3 < len(notes) / RATE < 3
        assert -23 < level_db(notes) < -13
        assert tone_db(notes, 14_000, within_hz=10_000) < -80
        assert max(abs(notes[0]), abs(notes[-1])) < 1e-4
