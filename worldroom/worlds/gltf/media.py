"""What an image or a sound is, from its first bytes: endings and declared types are often wrong."""

import re
import struct

_SIGNATURES = (
    (rb"\x89PNG", "image/png"),
    (rb"\xff\xd8\xff", "image/jpeg"),
    (rb"RIFF....WEBP", "image/webp"),
    (rb"\xabKTX 20", "image/ktx2"),
    (rb"....ftypavi[fs]", "image/avif"),
    (rb"GIF8", "image/gif"),
    (rb"BM", "image/bmp"),
    (rb"#\?(RADIANCE|RGBE)", "image/vnd.radiance"),
    (rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]", "audio/mpeg"),
    (rb"RIFF....WAVE", "audio/wav"),
    (rb"OggS", "audio/ogg"),
    (rb"IESNA", "application/x-ies-lm-63"),
)
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MAX_JPEG_SEGMENTS = 256


def media_type(data: memoryview) -> str | None:
    head = bytes(data[:16])
    return next((kind for start, kind in _SIGNATURES if re.match(start, head, re.DOTALL)), None)


def is_remote(uri: str) -> bool:
    """One letter before the colon is a Windows drive."""
    return bool(re.match(r"(?i)\s*(//|(?!file:)[a-z][a-z0-9+.-]+:)", uri))


def image_size(data: memoryview) -> tuple[int, int] | None:
    """Width and height in pixels, if the header says."""
    try:
        match media_type(data):
            case "image/png":
                return _pair(">II", data, 16)
            case "image/ktx2":
                return _pair("<II", data, 20)
            case "image/jpeg":
                return _jpeg_size(data)
            case "image/webp":
                return _webp_size(data)
            case "image/avif" if (at := bytes(data[:4096]).find(b"ispe")) >= 0:
                return _pair(">II", data, at + 8)
    except struct.error:
        pass
    return None


def _pair(layout: str, data: memoryview, offset: int) -> tuple[int, int]:
    first, second = struct.unpack_from(layout, data, offset)
    return first, second


def _jpeg_size(data: memoryview) -> tuple[int, int] | None:
    at = 2
    for _ in range(_MAX_JPEG_SEGMENTS):
        marker, length = _pair(">xBH", data, at)
        if marker in _JPEG_FRAMES:
            height, width = _pair(">HH", data, at + 5)
            return width, height
        at += 1 if marker == 0xFF else 2 + length
    return None


def _webp_size(data: memoryview) -> tuple[int, int]:
    kind = bytes(data[12:16])
    if kind == b"VP8 ":
        width, height = _pair("<HH", data, 26)
        return width & 0x3FFF, height & 0x3FFF
    if kind == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    low, high = _pair("<HI", data, 24)
    return (low | (high & 0xFF) << 16) + 1, (high >> 8) + 1
