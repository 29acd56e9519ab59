"""Posting a photo to a room."""

import asyncio
import struct
from datetime import UTC, datetime
from typing import Any

from nio.crypto.attachments import encrypt_attachment

from worldroom.matrix import media
from worldroom.matrix.session import Session
from worldroom.matrix.state import RoomState
from worldroom.worlds.errors import Refused

MAX_PHOTO_BYTES = 4 * 2**20
MAX_PHOTO_PIXELS = 4096
"""Each way."""
_CAPTION = "Took a photo"
_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)
"""Baseline, extended and progressive: the kinds that browsers read."""


async def photo_content(session: Session, state: RoomState, jpeg: bytes) -> dict[str, Any]:
    """Uploads it. What can be refused is refused first, since nobody can take an upload back."""
    width, height = jpeg_size(jpeg)
    if max(width, height) > MAX_PHOTO_PIXELS:
        raise Refused(f"A photo may be {MAX_PHOTO_PIXELS:,} pixels each way. Take a smaller one.")
    if state.power(session.user_id) < (needed := state.power_to_post):
        raise Refused(f"Posting in this room takes power {needed}. Ask a room admin.")
    name = f"photo-{datetime.now(UTC):%Y%m%d-%H%M%S}.jpg"
    content: dict[str, Any] = {
        "msgtype": "m.image",
        # Beside a filename, the body is a caption. It is also the line that those inside see.
        "body": _CAPTION,
        "filename": name,
        "info": {"mimetype": "image/jpeg", "size": len(jpeg), "w": width, "h": height},
    }
    if not state.is_encrypted:
        url = await media.upload(session, jpeg, name, lambda *_: None, "image/jpeg")
        return content | {"url": url}
    sealed, file = await asyncio.to_thread(encrypt_attachment, jpeg)
    url = await media.upload(session, sealed, "file", lambda *_: None, "application/octet-stream")
    return content | {"file": file | {"url": url}}


def jpeg_size(data: bytes) -> tuple[int, int]:
    """Width and height, from the frame header."""
    at = 2 if data.startswith(b"\xff\xd8") else len(data)
    while at + 9 <= len(data) and data[at] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">BHBHH", data, at + 1)
        if marker in _FRAME_MARKERS and width and height:
            return width, height
        at += 2 + length
    raise Refused("A photo must be a JPEG file.")
