"""The room keys that this device was given, and reading messages with them."""

from dataclasses import dataclass
from typing import Any

import msgspec
import vodozemac

from worldroom.matrix.encryption.signatures import MEGOLM
from worldroom.matrix.encryption.store import PICKLE_KEY, KeyStore, Shelf
from worldroom.matrix.sync import SealedEvent

ROOM_KEY = "m.room_key"
_REMEMBERED_INDEXES = 100
"""A message from before the latest so many of its session counts as a replay."""


class _Inbound(msgspec.Struct):
    pickle: str
    curve25519: str
    ed25519: str
    seen: dict[int, str] = {}
    """The event that each index came in."""


_INBOUND = Shelf("megolm", _Inbound, per_owner=1024)


class RoomKey(msgspec.Struct, frozen=True):
    algorithm: str
    room_id: str
    session_id: str
    session_key: str


class _Content(msgspec.Struct, frozen=True):
    algorithm: str
    session_id: str
    ciphertext: str


class _Payload(msgspec.Struct, frozen=True):
    type: str
    room_id: str
    content: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Plain:
    """With the keys of the device that its room key came from, which have yet to be checked."""

    type: str
    content: dict[str, Any]
    curve25519: str
    ed25519: str


class NoKey(Exception):
    """It may still come."""


class Megolm:
    """A key is filed under its sender, so it opens nobody else's messages."""

    def __init__(self, store: KeyStore) -> None:
        self._store = store

    def take_key(self, sender: str, curve25519: str, ed25519: str, content: object) -> None:
        try:
            key = msgspec.convert(content, RoomKey)
            session = vodozemac.InboundGroupSession(vodozemac.SessionKey(key.session_key))
        except (msgspec.ValidationError, ValueError):
            return
        name = f"{key.room_id} {key.session_id}"
        sound = key.algorithm == MEGOLM and key.session_id == session.session_id
        if sound and len(name) < 512 and not self._store.get(_INBOUND, sender, name):
            inbound = _Inbound(session.pickle(PICKLE_KEY), curve25519, ed25519)
            self._store.put(_INBOUND, inbound, sender, name)

    def decrypt(self, event: SealedEvent) -> Plain | None:
        """None for what is malformed, replayed, or taken from another room."""
        try:
            content = msgspec.convert(event.content, _Content)
            message = vodozemac.MegolmMessage.from_base64(content.ciphertext)
        except (msgspec.ValidationError, ValueError):
            return None
        name = f"{event.room_id} {content.session_id}"
        inbound = self._store.get(_INBOUND, event.sender, name)
        if inbound is None or content.algorithm != MEGOLM:
            raise NoKey
        session = vodozemac.InboundGroupSession.from_pickle(inbound.pickle, PICKLE_KEY)
        if message.message_index() < session.first_known_index:
            raise NoKey
        try:
            opened = session.decrypt(message)
            payload = msgspec.json.decode(opened.plaintext, type=_Payload)
        except (msgspec.MsgspecError, ValueError, RecursionError):
            return None
        if payload.room_id != event.room_id:
            return None
        if not _note(inbound.seen, opened.message_index, event.event_id):
            return None
        self._store.put(_INBOUND, inbound, event.sender, name)
        return Plain(payload.type, payload.content, inbound.curve25519, inbound.ed25519)


def _note(seen: dict[int, str], index: int, event_id: str) -> bool:
    """Whether that index is this event's. A sync that is taken over may bring an event again."""
    owner = seen.setdefault(index, event_id)
    if len(seen) > _REMEMBERED_INDEXES:
        del seen[min(seen)]
    return owner == event_id and index in seen
