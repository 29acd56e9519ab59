"""How long a sound file is, without decoding it. viewer/src/sound/files.ts has the same rules.

Decoders differ by a few samples, and the place in a loop is the time modulo its length, so all
peers take the length from here. Packets are counted, since a header can claim any length.
"""

import re
import struct
from dataclasses import dataclass
from typing import Literal

from worldroom.worlds.errors import BadModel

RATE = 48_000
MAX_SOUND_BYTES = 32 * 2**20
MAX_SOUND_S = 600
MIN_SOUND_S = 0.02
MIN_RATE, MAX_RATE = 8000, 96_000
_MAX_CHUNKS = 64
_MAX_OGG_SEGMENTS = 1_000_000
_MP3_SEARCH_BYTES = 16 * 1024
_MP3_KBPS = (
    (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
    (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
)
_MP3_RATES = (44_100, 48_000, 32_000, 0)
_MP3_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_OPUS_FRAMES = (*(480, 960, 1920, 2880) * 3, *(480, 960) * 2, *(120, 240, 480, 960) * 4)
_PAGE = b"OggS\0"
_UNKNOWN = "it is not MP3, Ogg Vorbis, Ogg Opus or uncompressed WAV"
_TOO_LONG = f"it is over {MAX_SOUND_S // 60} minutes long"
_DAMAGED = "it is damaged"

Format = Literal["mp3", "ogg", "wav"]


class BadSound(BadModel):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}. Save it again as a shorter or plainer MP3, Ogg or WAV file.")
        self.cause = cause


@dataclass(frozen=True, slots=True)
class Measure:
    format: Format
    samples: int
    """At 48 kHz."""
    channels: int
    start: int
    end: int
    """Only the bytes between these were counted, so a decoder gets no others."""


def measure(data: bytes) -> Measure:
    """Raises BadSound."""
    if len(data) > MAX_SOUND_BYTES:
        raise BadSound(f"it is over {MAX_SOUND_BYTES // 2**20} MiB")
    try:
        if data.startswith(b"RIFF") and data.startswith(b"WAVE", 8):
            return _wav(data)
        return _ogg(data) if data.startswith(_PAGE) else _mp3(data)
    except (struct.error, IndexError):
        raise BadSound(_DAMAGED) from None


def _checked(kind: Format, count: int, rate: int, channels: int, start: int, end: int) -> Measure:
    if channels not in (1, 2):
        raise BadSound("it is neither mono nor stereo")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise BadSound(f"its sample rate is not from {MIN_RATE // 1000} to {MAX_RATE // 1000} kHz")
    if count > MAX_SOUND_S * rate:
        raise BadSound(_TOO_LONG)
    if count < MIN_SOUND_S * rate:
        raise BadSound(f"it is under {MIN_SOUND_S * 1000:.0f} ms long")
    return Measure(kind, count * RATE // rate, channels, start, end)


def _wav(data: bytes) -> Measure:
    at, channels, rate, bits = 12, 0, 0, 0
    for _ in range(_MAX_CHUNKS):
        name, size = struct.unpack_from("<4sI", data, at)
        at += 8
        if name == b"fmt " and not bits:
            coding, channels, rate, bits = struct.unpack_from("<HHI6xH", data, at)
            if coding == 0xFFFE:
                (coding,) = struct.unpack_from("<H", data, at + 24)
            if coding not in (1, 3) or bits not in (8, 16, 24, 32, 64):
                raise BadSound(_UNKNOWN)
        elif name == b"data" and bits and channels:
            end = min(at + size, len(data))  # what was written to a pipe claims the most it can
            return _checked("wav", (end - at) * 8 // (bits * channels), rate, channels, 0, end)
        at += size + size % 2
    raise BadSound(_DAMAGED)


def _mp3(data: bytes) -> Measure:
    """It ends with the first thing that is not a frame like those before."""
    at = 0
    if data.startswith(b"ID3"):
        at = 10 + sum((byte & 0x7F) << 7 * (3 - place) for place, byte in enumerate(data[6:10]))
    for sync in _MP3_SYNC.finditer(data, at, at + _MP3_SEARCH_BYTES):
        start = sync.start()
        size, rate, channels = _mp3_frame(data, start)
        if size and _mp3_frame(data, start + size)[1] == rate:
            break
    else:
        raise BadSound(_UNKNOWN)
    each, count, end = 1152 if rate >= 32_000 else 576, 0, start
    while count <= (MAX_SOUND_S + 1) * rate:
        size, next_rate, next_channels = _mp3_frame(data, end)
        if next_rate != rate or end + size > len(data):
            break
        count, end, channels = count + each, end + size, max(channels, next_channels)
    return _checked("mp3", count - _mp3_padding(data, start, each), rate, channels, start, end)


def _mp3_frame(data: bytes, at: int) -> tuple[int, int, int]:
    """Bytes, sample rate and channels, or zeros if no frame of layer III starts here."""
    if at + 4 > len(data) or not _MP3_SYNC.match(data, at):
        return 0, 0, 0
    version, fields = data[at + 1] >> 3 & 3, data[at + 2]
    kbps = _MP3_KBPS[version == 3][fields >> 4]
    rate = _MP3_RATES[fields >> 2 & 3] >> (2, 0, 1, 0)[version]
    if not (kbps and rate):
        return 0, 0, 0
    size = (144_000 if version == 3 else 72_000) * kbps // rate + (fields >> 1 & 1)
    return size, rate, 1 if data[at + 3] >> 6 == 3 else 2


def _mp3_padding(data: bytes, start: int, each: int) -> int:
    """The samples that an encoder's note in the first frame disowns, that frame's included."""
    is_mono = data[start + 3] >> 6 == 3
    at = start + 4 + ((32, 17) if each == 1152 else (17, 9))[is_mono]
    if not data.startswith((b"Xing", b"Info"), at):
        return 0
    at += 8 + sum(size for bit, size in enumerate((4, 4, 100, 4)) if data[at + 7] >> bit & 1)
    if not data.startswith((b"LAME", b"Lavf", b"Lavc"), at):
        return each
    both = int.from_bytes(data[at + 21 : at + 24])
    return each + (both >> 12 & 0xFFF) + (both & 0xFFF)


def _ogg(data: bytes) -> Measure:
    packets, granule, end = _ogg_packets(data)
    head = packets[0]
    if data.startswith(b"OpusHead", head):
        channels, skipped = struct.unpack_from("<BH", data, head + 9)
        rate, count = RATE, granule - skipped
        most = sum(_opus_samples(data, at) for at in packets[2:])
    elif data.startswith(b"\x01vorbis", head):
        channels, rate, blocks = struct.unpack_from("<BI12xB", data, head + 11)
        count, most = granule, (len(packets) - 3) * 2 ** (blocks >> 4) // 2
    else:
        raise BadSound(_UNKNOWN)
    found = _checked("ogg", min(count, most), rate, channels, 0, end)
    # Vorbis' short blocks are counted as long ones, so there is room for many of those.
    if most > 2 * MAX_SOUND_S * rate:
        raise BadSound(_TOO_LONG)
    return found


def _ogg_packets(data: bytes) -> tuple[list[int], int, int]:
    """Of the first stream, up to any other: where its packets start, its length, and its end."""
    packets: list[int] = []
    at, granule, segments, is_new = 0, 0, 0, True
    while data.startswith(_PAGE, at) and at + 27 <= len(data):
        flags, position, count = struct.unpack_from("<Bq12xB", data, at + 5)
        sizes, body = data[at + 27 : at + 27 + count], at + 27 + count
        end = body + sum(sizes)
        if end > len(data) or (at and (flags & 2 or data[at + 14 : at + 18] != data[14:18])):
            break
        segments += 1 + count
        # At a wrong checksum a decoder looks for the next page, and must find none uncounted.
        if segments > _MAX_OGG_SEGMENTS or data.find(_PAGE, at + 1, end + 4) >= 0:
            raise BadSound(_DAMAGED)
        for size in sizes:
            if is_new:
                packets.append(body)
            body, is_new = body + size, size < 255
        at, granule = end, max(granule, position)
    return packets, granule, at


def _opus_samples(data: bytes, at: int) -> int:
    """RFC 6716, section 3.1."""
    first, second = data[at : at + 2].ljust(2, b"\0")
    return _OPUS_FRAMES[first >> 3] * (1, 2, 2, second & 0x3F)[first & 3]
