"""The state events that concern guests. See docs/protocol.md."""

import hashlib
import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

GUEST_LINK = "dev.worldroom.guest_link"
GUEST_BAN = "dev.worldroom.guest_ban"
BOT_ADDRESS = "dev.worldroom.address"
MAX_LABEL_LENGTH = 60
_LINK_ID_LENGTH = 8


class LinkContent(msgspec.Struct, frozen=True):
    version: Literal[1]
    sha256: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
    bot: Annotated[str, Meta(pattern="^@", max_length=255)]
    expires: Annotated[int, Meta(ge=0, lt=2**46)]
    """In milliseconds since 1970."""
    build: bool = False
    revoked: bool = False
    label: Annotated[str, Meta(max_length=MAX_LABEL_LENGTH)] = ""


class _Ban(msgspec.Struct, frozen=True):
    version: Literal[1]
    banned: bool


class _Address(msgspec.Struct, frozen=True):
    version: Literal[1]
    url: Annotated[str, Meta(pattern=r"^https?://[^\s?#]+\Z", max_length=500)]


GUEST_EVENTS: dict[str, tuple[str, type[msgspec.Struct]]] = {
    GUEST_LINK: ("[0-9a-f]{8}", LinkContent),
    GUEST_BAN: ("[0-9a-f]{16}", _Ban),
    BOT_ADDRESS: ("@.+", _Address),
}
"""The form of each type's state key and content."""


def well_formed(event_type: str, state_key: str, content: object) -> dict[str, Any]:
    """The content with every known key and no other, or else nothing."""
    key_form, form = GUEST_EVENTS[event_type]
    try:
        kept: dict[str, Any] = msgspec.to_builtins(msgspec.convert(content, form))
    except (msgspec.ValidationError, UnicodeError):
        return {}
    return kept if re.fullmatch(key_form, state_key) else {}


def hash_token(room_id: str, token: str) -> tuple[str, str]:
    """The link's ID and its `sha256`. With the room in it, a copy in another room opens nothing."""
    digest = hashlib.sha256(f"{room_id} {token}".encode(errors="replace")).hexdigest()
    return digest[:_LINK_ID_LENGTH], digest
