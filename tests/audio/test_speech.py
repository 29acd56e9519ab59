import av
import numpy as np
import pytest

import signals
from signals import RATE, level_db, tone, tone_db, write_wav
from worldroom import Refused
from worldroom.audio import speech
from worldroom.client.voice_queues import MAX_UNREAD_FRAMES, Readers, Stream


def at_rate(rate, channels):
    wave = 0.2 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)
    return np.tile(wave[:, None], channels).astype(np.float32)


def encoded(path, codec):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=RATE, layout="stereo")
        frame = av.AudioFrame.from_ndarray(at_rate(RATE, 2).reshape(1, -1), "flt", "stereo")
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize(
    "make",
    [
        lambda folder: write_wav(folder / "phone.wav", at_rate(8000, 1), 8000),
        lambda folder: write_wav(folder / "Café 1: 50%.WAV", at_rate(44_100, 2), 44_100),
        lambda folder: write_wav(folder / "no ending", at_rate(96_000, 6), 96_000),
        lambda folder: encoded(folder / "a.flac", "flac"),
        lambda folder: encoded(folder / "a.ogg", "libopus"),
        lambda folder: encoded(folder / "a.mp3", "mp3"),
        lambda folder: encoded(folder / "a.m4a", "aac"),
    ],
)
def test_a_file_of_any_rate_and_channels_keeps_its_pitch_level_and_length(make, tmp_path):
    samples = speech.read_file(make(tmp_path))
    assert samples.dtype == np.float32 and samples.shape == (pytest.approx(RATE, abs=1200),)
    assert tone_db(samples, 440, 5) == pytest.approx(level_db(tone(440)), abs=1)


def test_what_is_no_sound_file_is_refused_by_name(tmp_path, monkeypatch):
    real = write_wav(tmp_path / "real.wav", tone(440))
    (tmp_path / "empty.wav").touch()
    (tmp_path / "notes.mp3").write_text("Dear Ada,\n" * 100)
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile real.wav\n")
    monkeypatch.chdir(tmp_path)
    causes = dict.fromkeys(["empty.wav", "notes.mp3", "list.ffconcat"], "not a sound file")
    for name, cause in (causes | {"hello there": "No such file", "": "directory"}).items():
        with pytest.raises(Refused, match=f"{name}.*{cause}"):
            speech.read_file(tmp_path / name)
    monkeypatch.setattr(speech, "MAX_FILE_MINUTES", 0.01)
    with pytest.raises(Refused, match="minutes long"):
        speech.read_file(real)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (np.zeros(960, np.int16), "integers"),
        (np.zeros((960, 2), np.float32), r"\(960, 2\)"),
        (np.array([0, np.nan]), "nan"),
        (np.array([0, -np.inf]), "inf"),
        (tone(440) * 32768, "reach 6553"),
        (b"RIFF", "bytes"),
        (None, "NoneType"),
        (0.5, "float"),
        ([[0.1], [0.1, 0.2]], "list"),
    ],
)
def test_bad_samples_are_refused_with_the_cause(given, cause):
    with pytest.raises(Refused, match=f"{cause}.*Give float32 mono"):
        speech.checked_samples(given)


def test_samples_are_copied_and_clipped():
    given = signals.noise()
    assert not np.shares_memory(speech.checked_samples(given), given)
    for form in ([0.5, -1.5], np.array([[0.5], [-1.5]])):
        samples = speech.checked_samples(form)
        assert samples.dtype == np.float32 and samples.tolist() == [0.5, -1]


async def test_a_slow_reader_loses_the_oldest_and_is_told_once(caplog):
    readers = Readers(int)
    stream = Stream(readers)
    for n in range(MAX_UNREAD_FRAMES + 5):
        readers.publish(n)
    readers.close(None)
    assert [n async for n in stream] == list(range(5, MAX_UNREAD_FRAMES + 5))
    assert caplog.text.count("oldest is being dropped") == 1
