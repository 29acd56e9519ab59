"""Mouth, a made-up network and a jitter buffer, with real Opus on a made-up clock."""

import functools
from collections import deque
from random import Random

import numpy as np
import pytest
from msgspec.structs import replace

import signals
from signals import FRAME, RATE, level_db, longest_gap_ms, silence, tone, tone_db
from worldroom.audio import jitter
from worldroom.audio.jitter import JitterBuffer
from worldroom.audio.mouth import TAIL_FRAMES, Mouth
from worldroom.audio.opus import Decoder
from worldroom.replication.voice.packets import VoicePacket

BEEP_EVERY_S = 0.5


def spoken(samples, first_sequence=0, first_timestamp=0):
    """(when it was sent, packet)."""
    mouth, sent = Mouth(), []
    for n, frame in enumerate(signals.frames_of(np.concatenate([samples, silence(0.2)]))):
        if said := mouth.say(frame, n * 0.02):
            sequence = (first_sequence + len(sent)) % 2**16
            timestamp = (first_timestamp + said.timestamp) % 2**32
            packet = VoicePacket(sequence, timestamp, said.payload, said.level, said.marker)
            sent.append((n * 0.02, packet))
    return sent


def troubled(sent, seed, start=0.0, end=1e9, loss=0.05, jitter_s=0.06):
    rng = Random(seed)
    return [
        (at + rng.uniform(0, jitter_s) if start <= at < end else at, packet)
        for at, packet in sent
        if not (start <= at < end and rng.random() < loss)
    ]


def played(arrivals, buffer=None):
    """Sample n plays at n / RATE."""
    buffer, frames = buffer or JitterBuffer(), []
    due = deque(sorted(arrivals, key=lambda arrival: arrival[0]))
    for n in range(round((due[-1][0] + 1) / 0.02)):
        while due and due[0][0] <= n * 0.02:
            buffer.push(*due.popleft()[::-1])
        frame = buffer.pull(n * 0.02)
        frames.append(silence(0.02) if frame is None else frame)
    return np.concatenate(frames)


@functools.cache
def hum_with_beeps():
    """Twelve seconds with no pause in which to catch up."""
    bar = tone(200, BEEP_EVERY_S, 0.05)
    bar[: 3 * FRAME] += tone(2000, 0.06, 0.4)
    return spoken(np.tile(bar, 24))


def beep_delays_ms(heard, every_s=BEEP_EVERY_S):
    loud = np.flatnonzero(np.abs(heard) > 0.25)
    starts = loud[np.diff(loud, prepend=-RATE) > 0.15 * RATE] / RATE
    return 1000 * (starts - every_s * np.arange(len(starts)))


def sounding_s(heard):
    return np.sum(signals.frame_levels_db(heard) > -35) * 0.02


def test_silence_costs_no_packets_and_time_runs_on_through_it():
    assert spoken(silence(1)) == spoken(signals.noise(1, rms=0.0005)) == []
    sent = spoken(np.concatenate([silence(1), tone(440, 0.2), silence(2), tone(440, 0.2)]))
    assert len(sent) == 2 * (10 + TAIL_FRAMES)
    [first, second] = [packet for _, packet in sent if packet.marker]
    assert second.timestamp - first.timestamp == round(2.2 * RATE)
    assert first.level == 17


@pytest.mark.parametrize("hz", [60, 440, 5000])
def test_a_tone_comes_through_unfiltered(hz):
    steady = played(spoken(tone(hz)))[RATE // 4 : RATE]
    assert tone_db(steady, hz) == pytest.approx(level_db(tone(hz)), abs=0.7)


def test_on_a_clean_network_the_delay_is_short_and_nothing_is_made_up():
    buffer = JitterBuffer()
    delays = beep_delays_ms(played(hum_with_beeps(), buffer))
    assert len(delays) == 24 and delays.max() < 70 and delays[-1] < 60
    assert buffer.concealed == jitter.MAX_CONCEALED_FRAMES  # at the end, in silence


@pytest.mark.parametrize("seed", range(5))
def test_loss_and_jitter_leave_no_gap_and_the_delay_comes_back(seed):
    heard = played(troubled(hum_with_beeps(), seed, start=2, end=7))
    delays = beep_delays_ms(heard)
    assert longest_gap_ms(heard) <= 20 and len(delays) == 24
    assert 70 < delays[8:14].mean() < 130
    assert delays[-1] < 60


def test_after_a_stall_nothing_is_lost_and_the_delay_comes_back():
    stalled = [(2.9 if 2.1 < at < 2.9 else at, packet) for at, packet in hum_with_beeps()]
    delays = beep_delays_ms(played(stalled))
    assert len(delays) == 24 and delays.max() > 350 and delays[-1] < 60


def test_a_lost_packet_is_recovered_from_the_next():
    sent = spoken(signals.speech())

    def error(lost, mend):
        whole, lossy = Decoder(), Decoder()
        for _, packet in sent[lost - 10 : lost]:
            whole.decode(packet.payload, FRAME), lossy.decode(packet.payload, FRAME)
        truth = whole.decode(sent[lost][1].payload, FRAME)
        return np.sum((mend(lossy, sent[lost + 1][1].payload) - truth) ** 2)

    losses = range(10, 150, 5)
    recovered = sum(error(n, lambda d, after: d.recover(after, FRAME)) for n in losses)
    assert recovered < sum(error(n, lambda d, _: d.conceal(FRAME)) for n in losses) / 4

    lossy = played([each for n, each in enumerate(sent) if n % 20 != 10])
    assert signals.likeness(signals.speech(), lossy) > 0.94


@pytest.mark.parametrize("phase_s", [0.001, 0.008, 0.015])
def test_under_steady_loss_it_waits_for_the_packet_that_mends_it(phase_s, monkeypatch):
    recover, calls = Decoder.recover, []
    monkeypatch.setattr(Decoder, "recover", lambda *given: calls.append(1) or recover(*given))
    arrivals = [(at + phase_s + 0.06 * (at < 1), packet) for at, packet in hum_with_beeps()]
    played([each for n, each in enumerate(arrivals) if n < 300 or n % 15])
    assert len(calls) >= 17  # of 21


@pytest.mark.parametrize("pace", [0.99, 1.01])
def test_it_follows_a_clock_that_drifts(pace):
    heard = played([(at * pace, packet) for at, packet in hum_with_beeps()])
    delays = beep_delays_ms(heard, BEEP_EVERY_S * pace)
    assert longest_gap_ms(heard) == 0 and len(delays) == 24 and delays.max() < 85


def test_numbers_that_wrap_and_packets_that_repeat_change_nothing():
    said = signals.speech()
    wrapping = spoken(said, 2**16 - 30, 2**32 - RATE)
    assert np.allclose(played(wrapping + wrapping), played(spoken(said)))


@pytest.mark.parametrize("seed", range(4))
def test_no_first_syllable_is_clipped(seed):
    word = np.concatenate([tone(2000, 0.02, 0.4), tone(300, 0.1, 0.1), silence(0.88)])
    # Each word's first packet is overtaken by its second.
    sent = [(at + 0.03 * packet.marker, packet) for at, packet in spoken(np.tile(word, 8))]
    heard = played(troubled(sent, seed, loss=0, jitter_s=0.01))
    assert len(beep_delays_ms(heard, 1)) == 8


@pytest.mark.parametrize("jump", [-RATE, 7, 3 * RATE, 2**31])
def test_a_new_numbering_goes_on_at_once(jump):
    buffer, frames = JitterBuffer(), []
    for n, (at, packet) in enumerate(spoken(tone(440, 2))):
        if n == 50 and abs(jump) <= RATE:  # a larger jump is noticed without being told
            buffer.start_over()
        if n >= 50:
            packet = replace(packet, timestamp=(packet.timestamp + jump) % 2**32)
        buffer.push(packet, at)
        frames.append(buffer.pull(at))
    heard = np.concatenate([silence(0.02) if frame is None else frame for frame in frames])
    assert longest_gap_ms(heard) <= 40 and sounding_s(heard) > 1.9


@pytest.mark.parametrize("frames_in_packet", [0.5, 2, 3])
def test_packets_of_other_lengths_play(frames_in_packet):
    encoder, size = Mouth()._encoder, int(FRAME * frames_in_packet)
    packets = [
        ((n + 1) * size / RATE, VoicePacket(n, n * size, encoder.encode(part)))
        for n, part in enumerate(tone(440, 2.4).reshape(-1, size))
    ]
    assert longest_gap_ms(played(packets[:20] + packets[21:])) <= 60
    heard = played(packets)
    assert longest_gap_ms(heard) == 0
    assert sounding_s(heard) == pytest.approx(2.45, abs=0.12)


@pytest.mark.parametrize("seed", range(3))
def test_rubbish_gives_bounded_sound_and_the_voice_after_it_plays(seed):
    rng, buffer, timestamp = Random(seed), JitterBuffer(), 0
    for n in range(200):
        for _ in range(rng.choice([0, 1, 5])):
            timestamp += rng.choice([0, 1, 120, FRAME, FRAME, -FRAME, RATE // 2, 2**31])
            payload = rng.randbytes(rng.choice([0, 1, 2, 80, 600]))
            packet = VoicePacket(n, timestamp % 2**32, payload, marker=rng.random() < 0.1)
            buffer.push(packet, n * 0.02 - 5)
        frame = buffer.pull(n * 0.02 - 5)
        assert frame is None or (frame.shape == (FRAME,) and np.abs(frame).max() <= 1)
    heard = played(spoken(tone(440, 4), first_timestamp=2**30), buffer)
    assert tone_db(heard[3 * RATE : 4 * RATE], 440) > -19


def test_a_flood_is_held_only_up_to_the_limit():
    buffer, (_, packet) = JitterBuffer(), hum_with_beeps()[30]
    for n in range(2 * jitter.MAX_PACKETS):
        buffer.push(replace(packet, sequence=n, timestamp=n * FRAME), 0.0)
    frames = sum(buffer.pull(n * 0.02) is not None for n in range(3 * jitter.MAX_PACKETS))
    assert 0 < frames <= jitter.MAX_PACKETS + jitter.MAX_CONCEALED_FRAMES
