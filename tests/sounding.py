"""Sound files, and scenes that play them."""

import base64
import functools
import io
import math
import random
import struct

import av
import numpy as np

from models import Model
from signals import RATE, tone

FORMATS = {
    "WAV": ("wav", "pcm_s16le", 48_000, 1),
    "WAV of 24 bits": ("wav", "pcm_s24le", 96_000, 2),
    "WAV of floats": ("wav", "pcm_f32le", 22_050, 2),
    "WAV of 8 bits": ("wav", "pcm_u8", 8000, 1),
    "MP3": ("mp3", "mp3", 44_100, 2),
    "MP3 at 24 kHz": ("mp3", "mp3", 24_000, 1),
    "MP3 at 8 kHz": ("mp3", "mp3", 8000, 2),
    "Opus": ("ogg", "libopus", 48_000, 1),
    "Vorbis": ("ogg", "vorbis", 44_100, 2),
}
DIALECTS = ("KHR_audio_emitter", "KHR_audio", "first KHR_audio", "OMI", "Hubs", "older Hubs")
SWEEP_S = 4
URL = "mxc://example.org/sound"


def encode(samples, container="wav", codec="pcm_s16le", rate=RATE, channels=1):
    """`samples` is mono, at `rate`."""
    file, layout = io.BytesIO(), {1: "mono", 2: "stereo", 6: "5.1"}[channels]
    frame = av.AudioFrame.from_ndarray(np.tile(samples, (channels, 1)), "fltp", layout)
    frame.rate, frame.pts = rate, 0
    with av.open(file, "w", container, options={"fflags": "bitexact"}) as opened:
        stream = opened.add_stream(codec, rate, {"strict": "experimental"}, layout=layout)
        opened.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


@functools.cache
def sample_file(name):
    """Half a second of 1 kHz, at -17 dB."""
    rate = FORMATS[name][2]
    return encode(tone(1000 * RATE / rate, 0.5 * rate / RATE), *FORMATS[name])


def sweep():
    """Its pitch tells the place in it: 1 kHz at the start, and 1 Hz more each millisecond."""
    times = np.arange(SWEEP_S * RATE) / RATE
    return (0.2 * np.sin(2 * np.pi * (1000 * times + 500 * times**2))).astype(np.float32)


def sweep_lag_s(samples, ended_s):
    """How far a short mono stretch of `sweep` is behind where it should be at that time."""
    spectrum = np.abs(np.fft.rfft(samples * np.hanning(len(samples)), RATE))
    place_s = spectrum[1000:5000].argmax() / 1000 + len(samples) / RATE / 2
    return math.remainder(ended_s - place_s, SWEEP_S)


def ogg_page(packets, granule=0, first=False):
    """Of packets under 255 bytes. Its checksum is wrong."""
    head = struct.pack("<5sBqIIIB", b"OggS", 2 * first, granule, 1, 0, 0, len(packets))
    return head + bytes(map(len, packets)) + b"".join(packets)


@functools.cache
def refused_files():
    """By name: the file, and part of the reason."""
    opus = ogg_page([b"OpusHead\1\2" + bytes(9)], first=True) + ogg_page([b"OpusTags"])
    vorbis = b"\1vorbis" + struct.pack("<IBI12xBB", 0, 2, 8000, 0xD6, 1)
    wav, short = sample_file("WAV"), tone(440, 0.1)
    return {
        "empty": (b"", "not MP3"),
        "a web page": (b"<!doctype html>" * 100, "not MP3"),
        "FLAC": (encode(short, "flac", "flac"), "not MP3"),
        "compressed WAV": (encode(short, codec="adpcm_ms"), "not MP3"),
        "surround": (encode(short, channels=6), "neither mono nor stereo"),
        "a header alone": (wav[:30], "damaged"),
        "a click": (encode(short[:100]), "under 20 ms"),
        "one sample a second": (wav[:24] + struct.pack("<I", 1) + wav[28:], "sample rate"),
        "a long MP3": ((b"\xff\xe3\x18\xc0" + bytes(68)) * 9000, "over 10 minutes"),
        # These claim one second.
        "hours of Opus": (opus + ogg_page([b"\x1b\2"] * 255, RATE) * 200, "over 10 minutes"),
        "hours of Vorbis": (
            ogg_page([vorbis], first=True) + ogg_page([b"\0"] * 255, 8000) * 200,
            "over 10 minutes",
        ),
        "a page in a page": (opus + ogg_page([ogg_page([b"\x1b\2"] * 9)], RATE), "damaged"),
    }


def spoiled_files(count):
    rng = random.Random(0)
    for _ in range(count):
        data = bytearray(sample_file(rng.choice(list(FORMATS)))[: rng.choice((60, 3000, 20_000))])
        for _ in range(rng.randrange(4)):
            data[rng.randrange(min(len(data), rng.choice((60, 300))))] = rng.randrange(256)
        yield bytes(data)


class SoundStage(Model):
    """A floor with its spawn point at the origin."""

    def __init__(self):
        super().__init__()
        corners = [(-99, 0, -99), (-99, 0, 99), (99, 0, 99), (99, 0, -99)]
        self.node(mesh=self.mesh(corners, [(0, 1, 2), (0, 2, 3)]))
        self.node(extensions={"OMI_spawn_point": {}})

    def sound(self, file, at=None, name="KHR_audio_emitter", source=(), gain=1, **positional):
        """`file` is bytes or a URI. With no place it is global."""
        empty = {"audio": [], "sources": [], "emitters": []}
        tables = self.json.setdefault("extensions", {}).setdefault(name, empty)
        index = len(tables["audio"])
        tables["audio"].append(self.stored(file))
        tables["sources"].append({"audio": index, "loop": True, "autoPlay": True} | dict(source))
        kind = {"type": "positional", "positional": positional} if at else {"type": "global"}
        tables["emitters"].append({"sources": [index], "gain": gain} | kind)
        if at:
            self.node(translation=at, extensions={name: {"emitter": index}})
        else:
            scene = self.json["scenes"][0].setdefault("extensions", {})
            scene.setdefault(name, {"emitters": []})["emitters"].append(index)

    def stored(self, file):
        return {"uri": file} if isinstance(file, str) else {"bufferView": self.view(file)}

    def hubs(self, components, **fields):
        self.node(extensions={"MOZ_hubs_components": components}, **fields)


def data_uri(data):
    return "data:audio/wav;base64," + base64.b64encode(data).decode()


def scene_of(files):
    stage = SoundStage()
    for file in files:
        stage.sound(file)
    return stage.glb()


def scene_in(dialect):
    """The same in each: a global one-shot at `URL`, then a loop in a cone at (1, 2, 3)."""
    stage, wav, at = SoundStage(), sample_file("WAV"), [1, 2, 3]
    unit = 90 if "Hubs" in dialect else math.pi / 2
    cone = {"coneInnerAngle": unit, "coneOuterAngle": 3 * unit, "coneOuterGain": 0.2}
    cone |= {"refDistance": 2, "rolloffFactor": 3}
    if "Hubs" in dialect:
        for audio, params in (
            ({"src": URL, "loop": False}, {"audioType": "stereo", "gain": 1}),
            ({"src": data_uri(wav)}, cone | {"gain": 0.25}),
        ):
            both = {"audio": audio, "audio-params": params}
            if dialect == "older Hubs":
                both = {"audio": {"volume": params.pop("gain")} | audio | params}
            stage.hubs(both, translation=at, rotation=[0, 1, 0, 0])
    elif dialect.startswith("KHR"):
        stage.sound(URL, name=dialect, source={"loop": False})
        stage.sound(wav, at, dialect, {"gain": 0.5}, 0.5, **cone)
    else:
        name, sources, emitter = "KHR_audio", "sources", "emitter"
        if dialect == "OMI":
            name, sources, emitter = "OMI_audio_emitter", "audioSources", "audioEmitter"
        loop = {"type": "positional", "source": 1, "playing": True, "loop": True, "gain": 0.25}
        emitters = [{"type": "global", "source": 0, "playing": True}, loop | cone]
        files = [stage.stored(URL), stage.stored(wav)]
        stage.json["extensions"] = {name: {sources: files, f"{emitter}s": emitters}}
        stage.json["scenes"][0]["extensions"] = {name: {f"{emitter}s": [0]}}
        stage.node(translation=at, extensions={name: {emitter: 1}})
    return stage.glb()


def odd_scene():
    """Nine sounds that cannot play, and then four that can."""
    stage, at = SoundStage(), [0, 1, 0]
    for file in ("https://example.org/radio.mp3", b"not a sound", "data:;base64,A"):
        stage.sound(file)
    for source in ({"autoPlay": False}, {"audio": 99}, {"gain": "loud"}):
        stage.sound(URL, source=source)
    stage.sound(URL, at, distanceModel=["cubic"])
    stage.sound(URL, [9000, 0, 0])
    stage.hubs({"audio": 7})
    stage.sound(URL, at, distanceModel="linear", maxDistance=11, rolloffFactor=5)
    stage.sound(URL, at, distanceModel="exponential", rolloffFactor=2)
    stage.sound(URL, at, distanceModel="linear", refDistance=0, maxDistance=0, gain=1e6)
    stage.sound(URL, source={"autoPlay": None, "autoplay": True})
    source = stage.json["extensions"]["KHR_audio_emitter"]["sources"][-1]
    source["extensions"] = {"OMI_audio_opus": {"audio": source.pop("audio")}}
    return stage.glb()


def crowded_scene():
    """Asks for a hundred million sounds."""
    stage = SoundStage()
    stage.sound(sample_file("WAV"))
    stage.json["extensions"]["KHR_audio_emitter"]["emitters"][0]["sources"] *= 10_000
    stage.json["scenes"][0]["extensions"]["KHR_audio_emitter"]["emitters"] *= 10_000
    return stage.glb()
