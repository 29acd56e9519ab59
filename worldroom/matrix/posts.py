"""What a chat message holds beside its text. Any member's content may be of any shape."""

import re
from typing import Any
from urllib.parse import unquote

import msgspec

_MAX_FIELD = 1000
_MAX_MENTIONS = 8
_PILL = re.compile(r"""href=["'](?:https://matrix\.to/#/(?=@|%40)|matrix:u/)([^"'?/]{1,765})""")


class Seal(msgspec.Struct, frozen=True):
    """What opens an encrypted attachment, in base64."""

    key: str
    iv: str
    sha256: str


class Attachment(msgspec.Struct, frozen=True):
    name: str
    url: str
    """As the sender wrote it, so not always `mxc://`."""
    media_type: str = ""
    seal: Seal | None = None


class Post(msgspec.Struct, frozen=True, omit_defaults=True):
    event_id: str
    at_ms: int
    """By the clock of the sender's homeserver."""
    msgtype: str = ""
    reply_to: str = ""
    thread: str = ""
    is_edit: bool = False
    pills: tuple[str, ...] = ()
    """The users whom its own formatted text links to."""
    attachment: Attachment | None = None


def read_post(event: dict[str, Any], content: dict[str, Any]) -> Post | None:
    """`content` is the event's own, or what that was decrypted to."""
    event_id, at_ms = text_at(event, "event_id"), event.get("origin_server_ts")
    if not event_id or type(at_ms) is not int:
        return None
    relation = object_at(event, "content", "m.relates_to") or object_at(content, "m.relates_to")
    kind = relation.get("rel_type")
    # In a thread, clients name the message before as if it were replied to.
    is_reply = not (kind == "m.thread" and relation.get("is_falling_back") is True)
    return Post(
        event_id,
        at_ms,
        text_at(content, "msgtype"),
        text_at(relation, "m.in_reply_to", "event_id") if is_reply else "",
        text_at(relation, "event_id") if kind == "m.thread" else "",
        kind == "m.replace" or "m.new_content" in content,
        _pills(content.get("formatted_body")),
        _attachment(content),
    )


def object_at(value: object, *path: str) -> dict[str, Any]:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def text_at(value: object, *path: str) -> str:
    found = object_at(value, *path[:-1]).get(path[-1])
    return found[:_MAX_FIELD].encode(errors="replace").decode() if isinstance(found, str) else ""


def _pills(html: object) -> tuple[str, ...]:
    if not isinstance(html, str):
        return ()
    own = html.rpartition("</mx-reply>")[2].encode(errors="replace").decode()
    users = ("@" + unquote(link).removeprefix("@") for link in _PILL.findall(own))
    return tuple(dict.fromkeys(users))[:_MAX_MENTIONS]


def _attachment(content: dict[str, Any]) -> Attachment | None:
    # Beside a filename, the body is a caption.
    name = text_at(content, "filename") or text_at(content, "body")
    media_type = text_at(content, "info", "mimetype")
    if file := object_at(content, "file"):
        keys = text_at(file, "key", "k"), text_at(file, "iv"), text_at(file, "hashes", "sha256")
        return Attachment(name, text_at(file, "url"), media_type, Seal(*keys))
    url = text_at(content, "url")
    return Attachment(name, url, media_type) if url else None
