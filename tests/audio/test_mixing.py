"""Real OpenAL, rendering to memory."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest

import signals
from signals import RATE, frames_of, left_over_right_db, level_db, noise, tone, tone_db
from worldroom.audio.devices import Cleaner
from worldroom.audio.frames import Sound
from worldroom.audio.mixer import MAX_SOUNDS, Limiter, Mixer
from worldroom.audio.panning import HrtfPanner, PlainPanner
from worldroom.client.voice_hearing import MAX_VOICE_PEAK, MAX_VOICE_RMS
from worldroom.worlds import space

LEFT, RIGHT, AHEAD, BEHIND = (-3, 0, 0), (3, 0, 0), (0, 0, -3), (0, 0, 3)


@pytest.fixture
def new_mixer():
    made = []
    yield lambda kind=HrtfPanner: made.append(Mixer(kind())) or made[-1]
    for mixer in made:
        mixer.close()


def mixed(mixer, samples, position, yaw=0.0, gain=1.0):
    head = space.ORIGIN, space.from_yaw(yaw)
    frames = [mixer.mix([Sound(1, frame, position, gain)], head) for frame in frames_of(samples)]
    return np.concatenate(frames)


@pytest.mark.parametrize("kind", [HrtfPanner, PlainPanner])
def test_noise_from_the_left_is_louder_there_until_the_head_turns(new_mixer, kind):
    mixer = new_mixer(kind)
    assert left_over_right_db(mixed(mixer, noise(), LEFT)) > 6
    assert left_over_right_db(mixed(mixer, noise(), LEFT, yaw=math.pi)) < -6
    facing = mixed(mixer, signals.speech(), LEFT, yaw=math.pi / 2)
    assert abs(left_over_right_db(facing)) < 1
    assert level_db(facing) == pytest.approx(level_db(signals.speech()), abs=2)


def test_the_hrtf_tells_ahead_from_behind_and_never_clicks(new_mixer):
    ahead, behind = (mixed(new_mixer(), noise(), place) for place in (AHEAD, BEHIND))
    assert level_db(ahead) - level_db(behind) > 1
    assert tone_db(mixed(new_mixer(), tone(440), LEFT)[RATE // 10 :], 8000, 4000) < -100


def test_a_sound_with_no_position_is_left_as_it_is(new_mixer):
    stereo = np.stack([tone(440), tone(900)], axis=1)
    assert np.array_equal(mixed(new_mixer(), stereo, None, gain=0.5), stereo / 2)


def test_listeners_in_one_process_do_not_disturb_each_other(new_mixer):
    alone = mixed(new_mixer(), noise(0.2), LEFT)
    first, second, frames = new_mixer(), new_mixer(), []
    for frame in frames_of(noise(0.2)):
        frames.append(mixed(first, frame, LEFT))
        mixed(second, tone(440, 0.02), RIGHT)
        HrtfPanner().close()
    assert np.array_equal(np.concatenate(frames), alone)


def test_sources_come_and_go_for_ever_and_the_faintest_are_left_out(new_mixer):
    mixer, frame = new_mixer(), noise(0.02, rms=0.01)
    for n in range(30):  # more than the 256 that OpenAL has
        heard = mixer.mix([Sound((n, k), frame, LEFT) for k in range(10)], space.UNMOVED)
    assert level_db(heard) > -25
    quiet = [Sound(k, frame * 0, None) for k in range(MAX_SOUNDS)]
    assert not new_mixer().mix([Sound("faint", frame, None, 0.5), *quiet], space.UNMOVED).any()


def test_a_screaming_or_broken_voice_leaves_another_at_its_level(new_mixer):
    mixer, limiter, frames = new_mixer(), Limiter(MAX_VOICE_PEAK, MAX_VOICE_RMS), []
    scream = np.sign(tone(3000))
    for calm, loud in zip(frames_of(tone(440)), frames_of(scream), strict=True):
        sounds = [Sound(1, calm, AHEAD), Sound(2, limiter.limit(loud), LEFT)]
        frames.append(mixer.mix([*sounds, Sound(3, calm * np.nan, RIGHT)], space.UNMOVED))
    alone = tone_db(mixed(new_mixer(), tone(440), AHEAD), 440)
    assert tone_db(np.concatenate(frames), 440) == pytest.approx(alone, abs=1)
    assert np.abs(mixed(mixer, scream, LEFT, gain=4)).max() <= 1
    after = [limiter.limit(frame) for frame in frames_of(tone(440))]
    assert np.array_equal(after[-1], frames_of(tone(440))[-1])


@pytest.mark.parametrize("head_start", [0, 10])
def test_the_speakers_echo_is_taken_out_and_ones_own_voice_stays(head_start):
    """With a head start, the speakers played while the microphone was still opening."""
    far, own = np.tile(signals.speech(), 2), signals.speech("And what do you say to that?")
    near = np.concatenate([signals.silence(0.06), far / 2, signals.silence(1), own])
    far = np.pad(far, (0, len(near) - len(far)))
    cleaner, frames = Cleaner(), []
    for _ in range(head_start):
        cleaner.note_played(np.zeros((signals.FRAME, 2), np.float32))
    for played, captured in zip(frames_of(far), frames_of(near), strict=True):
        cleaner.note_played(np.stack([played, played], axis=1))
        frames.append(cleaner.clean(captured))
    clean, echo = np.concatenate(frames), slice(4 * RATE, 6 * RATE)
    assert level_db(clean[echo]) < level_db(near[echo]) - 25
    assert level_db(clean[-len(own) :]) > level_db(own) - 4


def test_a_host_loads_no_sound_library_and_loading_one_leaves_path_alone():
    program = (
        "import os, sys, worldroom.client.stay, worldroom.audio.openal as al\n"
        "assert not {'openal', 'pywebrtc_audio'} & sys.modules.keys()\n"
        "al.library(); print(os.environ['PATH'])"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert printed.stdout.strip() == os.environ["PATH"], printed.stderr
