import struct

import pytest
from pictures import BLUE, RED, animation, picture, svg, upright_photo, video

from worldroom.storage.pictures import MAX_SVG_BYTES, read_picture
from worldroom.worlds.errors import BadModel

WIDE, TALL, SQUARE = [1, 0.5, 1], [0.5, 1, 1], [1, 1, 1]
PROLOGUE = '<?xml version="1.0"?>\r\n<!-- <b>Café</b> -->\r\n<!DOCTYPE svg [<!ENTITY a "b">]>\r\n'
BOXED = PROLOGUE + svg('viewBox="0,0, 40 20"').decode()
HUGE = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", 9000, 9000)


@pytest.fixture
def read(tmp_path):
    def read(data):
        (path := tmp_path / "Mon été.TXT").write_bytes(data)
        return read_picture(path)

    return read


@pytest.mark.parametrize(
    ("make", "kind", "scale"),
    [
        (lambda: picture("PNG"), "image/png", WIDE),
        (lambda: picture("JPEG", progressive=True) + b"a phone's trailer", "image/jpeg", WIDE),
        (upright_photo, "image/jpeg", TALL),
        (lambda: picture("WEBP", (32, 64)), "image/webp", TALL),
        (lambda: animation([RED, BLUE]), "image/gif", SQUARE),
        (lambda: video([RED]), "video/webm", WIDE),
        (lambda: video([RED], "mp4", "libx264"), "video/mp4", WIDE),
        (lambda: BOXED.encode("utf-8-sig"), "image/svg+xml", WIDE),
        (lambda: BOXED.encode("utf-16"), "image/svg+xml", WIDE),
        (lambda: svg('width="1in" height="144pt" viewBox="0 0 9 9"'), "image/svg+xml", TALL),
        (lambda: svg('width="100%" height="100%" viewBox="5 5 1e1 20"'), "image/svg+xml", TALL),
        (lambda: svg(""), "image/svg+xml", SQUARE),
    ],
)
def test_type_and_proportions_come_from_the_content(read, make, kind, scale):
    found = read(make())
    assert (found.media_type, found.scale) == (kind, scale)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: b"some words", "not a PNG"),
        (lambda: b"<!DOCTYPE html><html><svg></svg>", "web page"),
        (lambda: picture("BMP"), "Save it as PNG"),
        (lambda: b"\0\0\0\x18ftypheic", "HEIC"),
        (lambda: picture("PNG")[:-20], "cut short"),
        (lambda: picture("JPEG")[:-20], "cut short"),
        (lambda: picture("WEBP")[:-20], "cut short"),
        (lambda: b"GIF89a", "cut short"),
        (lambda: video([RED], "mp4", "libx264")[:200], "cut short"),
        (lambda: video([RED], "mp4", "mpeg4"), "mpeg4.*H.264"),
        (lambda: HUGE, "9,000 by 9,000"),
        (lambda: svg("", "\n<g>"), "line 2"),
        (lambda: svg("", " " * MAX_SVG_BYTES), "4 MiB"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(read, make, cause):
    with pytest.raises(BadModel, match=f"Mon été.TXT: .*{cause}"):
        read(make())


def test_a_folder_or_a_missing_file_is_refused(tmp_path):
    for path in (tmp_path, tmp_path / "gone.png"):
        with pytest.raises(BadModel, match="Check the path"):
            read_picture(path)
