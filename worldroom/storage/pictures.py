"""What a picture or a video is, by its content, and whether a page can show it. All of it blocks.

The limits are those of viewer/src/drawing/card/image.ts.
"""

import codecs
import io
import math
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from xml.parsers import expat

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf.media import image_size

MAX_BYTES = 64 * 2**20
MAX_SVG_BYTES = 4 * 2**20
MAX_PIXELS = 2**26
MAX_VIDEO_PIXELS = 4096 * 2304
_PROLOGUE_BYTES = 65_536
_SIGNATURES = (
    (rb"\x89PNG", "image/png"),
    (rb"\xff\xd8\xff", "image/jpeg"),
    (rb"GIF8", "image/gif"),
    (rb"RIFF....WEBP", "image/webp"),
    (rb"\x1aE\xdf\xa3", "video/webm"),
    (rb"....ftyp(?!hei|hev|m[is]f1|avi[fs]|M4A)", "video/mp4"),
)
_LOOKALIKES = (
    (rb"....ftyp(hei|hev|m[is]f1|avi[fs])", "a HEIC or AVIF picture. Save it as JPEG"),
    (rb"BM|II\*\0|MM\0\*|8BPS", "a BMP, TIFF or Photoshop file. Save it as PNG"),
    (rb"%PDF", "a PDF file. Save a page of it as PNG or SVG"),
    (rb"\x1f\x8b", "compressed with gzip. If it is an .svgz file, save it as plain SVG"),
    (rb"glTF", "a model. Upload it with client.upload_model"),
    (rb"ID3|OggS|RIFF....WAVE|....ftypM4A", "a sound. Upload it with client.upload_sound"),
    (rb"RIFF....AVI ", "an AVI video. Convert it to MP4 or WebM"),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype )?html", "a web page. Save the picture itself"),
    (rb"version https://git-lfs", "a Git LFS pointer. Run git lfs pull"),
    (rb"\Z", "empty. Save it again"),
)
_VIDEO_FORMATS = {"h264", "vp8", "vp9", "av1"}
_SVG_LENGTH = re.compile(r"\s*([0-9.eE+-]{0,30}[0-9])([a-z]*)\s*")
_SVG_UNITS = {"": 1, "px": 1, "pt": 96 / 72, "pc": 16, "in": 96, "em": 16, "ex": 8}
_SVG_UNITS |= {"cm": 96 / 2.54, "mm": 96 / 25.4}
_DAMAGED = "it is damaged or cut short. Save it again."


@dataclass(frozen=True, slots=True)
class Picture:
    data: bytes
    media_type: str
    aspect: float
    """Width over height, as it is shown."""

    @property
    def scale(self) -> list[float]:
        """Of a card that it fills, with a longer side of one metre."""
        sides = (min(self.aspect, 1.0), min(1 / self.aspect, 1.0), 1.0)
        return [max(round(side, 4), 0.0001) for side in sides]


def read_picture(path: Path) -> Picture:
    """Raises BadModel, naming the file."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadModel(f"{path}: it cannot be read ({cause}). Check the path.") from None
    try:
        return _measure(data)
    except BadModel as error:
        raise BadModel(f"{path}: {error}") from None


def media_type(data: bytes) -> str | None:
    if kind := _first_match(_SIGNATURES, data):
        return kind
    head = data[:_PROLOGUE_BYTES]
    is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = head.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    tags = (found[1] for found in re.finditer(r"(?s)<!--.*?(?:-->|\Z)|<(?:\w+:)?(\w+)", text))
    is_svg = text.lstrip().startswith("<") and next(filter(None, tags), None) == "svg"
    return "image/svg+xml" if is_svg else None


def _first_match(table: tuple[tuple[bytes, str], ...], data: bytes) -> str | None:
    return next((kind for start, kind in table if re.match(start, data[:64], re.DOTALL)), None)


def _measure(data: bytes) -> Picture:
    if (kind := media_type(data)) is None:
        found = _first_match(_LOOKALIKES, data)
        raise BadModel(
            f"it is {found or 'not a PNG, JPEG, WebP, GIF, SVG, WebM or MP4 file. Convert it'}."
        )
    if len(data) > (most := MAX_SVG_BYTES if kind == "image/svg+xml" else MAX_BYTES):
        raise BadModel(f"it is larger than {most // 2**20} MiB. Make it smaller.")
    if kind == "image/svg+xml":
        return Picture(data, kind, _svg_aspect(data))
    aspect = _video_aspect(data) if kind.startswith("video") else _bitmap_aspect(data, kind)
    return Picture(data, kind, aspect)


def _bitmap_aspect(data: bytes, kind: str) -> float:
    if kind == "image/gif":
        size = struct.unpack_from("<HH", data, 6) if len(data) > 13 else None
    else:
        size = image_size(memoryview(data))
    width, height = map(int, size or (0, 0))
    if width * height > MAX_PIXELS:
        raise BadModel(
            f"it has {width:,} by {height:,} pixels, and may have {MAX_PIXELS:,} in all. "
            "Scale it down."
        )
    if not (width and height and _is_whole(data, kind)):
        raise BadModel(_DAMAGED)
    return height / width if kind == "image/jpeg" and _lies_on_its_side(data) else width / height


def _is_whole(data: bytes, kind: str) -> bool:
    """Cameras and editors add bytes of their own after the end."""
    if kind == "image/webp":
        return len(data) >= 8 + int.from_bytes(data[4:8], "little")
    if kind == "image/jpeg":
        return b"\xff\xd9" in data
    return (b"IEND" if kind == "image/png" else b"\0;") in data


def _lies_on_its_side(jpeg: bytes) -> bool:
    """Whether its Exif orientation has it turned a quarter, as in a phone's upright photos."""
    if (start := jpeg.find(b"Exif\0\0", 0, _PROLOGUE_BYTES)) < 0:
        return False
    tiff = memoryview(jpeg)[start + 6 :]
    order = "<" if jpeg.startswith(b"II", start + 6) else ">"
    try:
        (table,) = struct.unpack_from(order + "I", tiff, 4)
        (count,) = struct.unpack_from(order + "H", tiff, table)
        for index in range(count):
            tag, value = struct.unpack_from(order + "H6xH", tiff, table + 2 + 12 * index)
            if tag == 0x0112:
                return value in (5, 6, 7, 8)
    except struct.error:
        pass
    return False


def _video_aspect(data: bytes) -> float:
    import av

    try:
        with av.open(io.BytesIO(data), "r", metadata_errors="replace") as container:
            if not container.streams.video:
                raise BadModel("it has no picture. Upload a sound with client.upload_sound.")
            stream = container.streams.video[0]
            codec = stream.codec_context
            if codec is None or codec.codec.canonical_name not in _VIDEO_FORMATS:
                raise BadModel(
                    f"browsers do not all play its format ({codec.name if codec else 'unknown'}). "
                    "Convert it to H.264, VP8, VP9 or AV1."
                )
            if codec.width * codec.height > MAX_VIDEO_PIXELS:
                raise BadModel("it is larger than 4K. Scale it down.")
            frame = next(container.decode(stream))
            aspect = frame.width * float(stream.sample_aspect_ratio or 1) / frame.height
            return 1 / aspect if frame.rotation % 180 == 90 else aspect
    except (av.FFmpegError, StopIteration, OSError, ValueError):
        raise BadModel(_DAMAGED) from None


def _svg_aspect(data: bytes) -> float:
    """1 if it states no size."""
    elements: list[dict[str, str]] = []
    # It fetches no entity, and bounds how far those in the file expand.
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda _, given: None if elements else elements.append(given)
    try:
        parser.Parse(data.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise BadModel(f"it is not valid SVG ({error}). Correct it, or save it again.") from None
    root = elements[0]
    box = re.split(r"[\s,]+", root.get("viewBox", "").strip())[2:4]
    for sides in ([root.get("width", ""), root.get("height", "")], [*box, "", ""][:2]):
        width, height = map(_svg_length, sides)
        if width > 0 and height > 0 and 0 < width / height < math.inf:
            return width / height
    return 1.0


def _svg_length(text: str) -> float:
    found = _SVG_LENGTH.fullmatch(text)
    try:
        return float(found[1]) * _SVG_UNITS.get(found[2], 0) if found else 0
    except ValueError:
        return 0
