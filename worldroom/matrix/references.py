"""The ways in which people name a room."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote

from worldroom.worlds.errors import WorldroomError

_ID_OR_ALIAS = re.compile(r"![!-~]+|#[^:\s\x00]+:[A-Za-z0-9.\[\]:-]+")
_MAX_BYTES = 255
_MAX_VIA = 10
_LINKS = (
    (re.compile(r"matrix:r/([^/]+).*", re.I), "#"),
    (re.compile(r"matrix:roomid/([^/]+).*", re.I), "!"),
    (re.compile(r"(?:https?://)?matrix\.to/#/([^/]+).*", re.I), ""),
    (re.compile(r"(?:https?://[^/]+)?/world/([^/]+)/?", re.I), ""),
)


@dataclass(frozen=True, slots=True)
class RoomReference:
    id_or_alias: str
    via: tuple[str, ...]
    """Servers that are in the room. From room version 12 an ID names none."""


def shareable(room_id: str, member: str) -> str:
    """A reference that works from any server."""
    return room_id if ":" in room_id else f"{room_id}?via={member.split(':', 1)[1]}"


def read_reference(text: str) -> RoomReference:
    name, _, query = text.strip().partition("?")
    for pattern, sigil in _LINKS:
        if link := pattern.fullmatch(name):
            name = sigil + unquote(link[1])
            break
    if not (name.isprintable() and _ID_OR_ALIAS.fullmatch(name)) or len(name.encode()) > _MAX_BYTES:
        raise WorldroomError(
            f"{text[:200]!r} names no room. Give an ID (!…), an alias (#name:example.org) or a "
            "matrix.to link, in single quotes so that the shell leaves it alone."
        )
    via = parse_qs(query).get("via", [])[:_MAX_VIA]
    if name.startswith("!") and ":" in name:
        via.append(name.split(":", 1)[1])
    return RoomReference(name, tuple(dict.fromkeys(via)))
