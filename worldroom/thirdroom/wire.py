"""Third Room's binary messages: big-endian, unpadded, one to a packet, and with no version."""

import math
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, TypeAlias

import mmh3

from worldroom.replication.errors import ProtocolError
from worldroom.worlds.space import ORIGIN, Quat, Vec3

MAX_PACKET_BYTES = 15_994
"""What a stock client can take, less the length of the sender's user ID."""
FIELDS = 10
"""Of an entity: position, velocity and quaternion. An eleventh only steers interpolation."""
_HEADER = struct.Struct(">BdI")
_U8, _U32, _F32 = struct.Struct(">B"), struct.Struct(">I"), struct.Struct(">f")
_MASKED = struct.Struct(">IH")
_VALUES = struct.Struct(">10fI")
_ALL_FIELDS = 0x7FF
"""Always sent. A stock client skips 44 bytes for an ID that it does not know, whatever the mask."""


class Action(IntEnum):
    CREATE = 0
    DELETE = 1
    CHANGED = 2
    SNAPSHOT = 3
    FULL_CHANGED = 4
    FULL_SNAPSHOT = 5
    INFORM = 7
    NEW_PEER = 8
    REMOVE_OWNERSHIP = 9


_BLOCKS: dict[int, str] = {
    Action.CREATE: "C",
    Action.DELETE: "D",
    Action.CHANGED: "U",
    Action.SNAPSHOT: "S",
    Action.FULL_CHANGED: "CUD",
    Action.FULL_SNAPSHOT: "CS",
    Action.NEW_PEER: "CS",
}


@dataclass(frozen=True, slots=True)
class Entities:
    """To be applied in this order."""

    creates: list[tuple[int, str]] = field(default_factory=list)
    """Network ID and prefab."""
    changes: list[tuple[int, dict[int, float]]] = field(default_factory=list)
    """Network ID, and finite values by their field's number."""
    deletes: list[int] = field(default_factory=list)
    is_greeting: bool = False


@dataclass(frozen=True, slots=True)
class Inform:
    """That entity is that user's avatar."""

    user_id: str
    nid: int


@dataclass(frozen=True, slots=True)
class Claim:
    """Everyone removes that entity, and the sender makes a copy of its own."""

    nid: int


Message: TypeAlias = Entities | Inform | Claim


@dataclass(frozen=True, slots=True)
class Shown:
    """One of our entities."""

    prefab: str
    position: Vec3
    rotation: Quat
    velocity: Vec3 = ORIGIN


def peer_index(user_id: str) -> int:
    return mmh3.hash(user_id.encode(), 0, signed=False) >> 16


def nid_of(local_id: int, user_id: str) -> int:
    return local_id << 16 | peer_index(user_id)


def pull(data: bytes) -> Message | None:
    """None for an action that means nothing here. Raises ProtocolError."""
    if len(data) > MAX_PACKET_BYTES:
        raise ProtocolError("a packet is too long")
    reader = _Reader(data)
    action, _, _ = reader.take(_HEADER)
    if action == Action.INFORM:
        return Inform(reader.text(), reader.u32())
    if action == Action.REMOVE_OWNERSHIP:
        return Claim(reader.u32())
    if action not in _BLOCKS:
        return None
    found = Entities(is_greeting=action == Action.NEW_PEER)
    for block in _BLOCKS[action]:
        for _ in range(reader.u32()):  # each entry takes bytes, so a false count soon fails
            _pull_entry(reader, block, found)
    return found


def push_greeting(shown: dict[int, Shown], time_ms: float) -> bytes:
    states = [_U32.pack(nid) + _values(each) for nid, each in shown.items()]
    return _header(Action.NEW_PEER, time_ms) + _creates(shown) + _block(states)


def push_creates(shown: dict[int, Shown], time_ms: float) -> bytes:
    return _header(Action.CREATE, time_ms) + _creates(shown)


def push_changes(shown: dict[int, Shown], time_ms: float) -> bytes:
    states = [_MASKED.pack(nid, _ALL_FIELDS) + _values(each) for nid, each in shown.items()]
    return _header(Action.CHANGED, time_ms) + _block(states)


def push_deletes(nids: Iterable[int], time_ms: float) -> bytes:
    return _header(Action.DELETE, time_ms) + _block([_U32.pack(nid) for nid in nids])


def push_inform(inform: Inform, time_ms: float) -> bytes:
    return _header(Action.INFORM, time_ms) + _text(inform.user_id) + _U32.pack(inform.nid)


def push_claim(claim: Claim, time_ms: float) -> bytes:
    return _header(Action.REMOVE_OWNERSHIP, time_ms) + _U32.pack(claim.nid)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def skip(self, count: int) -> bytes:
        if self._at + count > len(self._data):
            raise ProtocolError("a packet is cut short")
        self._at += count
        return self._data[self._at - count : self._at]

    def take(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack(self.skip(layout.size))

    def u32(self) -> int:
        return int.from_bytes(self.skip(4))

    def text(self) -> str:
        return self.skip(self.skip(1)[0]).decode(errors="replace")


def _pull_entry(reader: _Reader, block: str, found: Entities) -> None:
    nid = reader.u32()
    if block == "C":
        found.creates.append((nid, reader.text()))
        reader.skip(reader.u32())  # a script's data
    elif block == "D":
        found.deletes.append(nid)
    else:
        mask = int.from_bytes(reader.skip(2)) if block == "U" else _ALL_FIELDS
        if mask > _ALL_FIELDS:
            raise ProtocolError("an update names a field that there is not")
        values = {bit: reader.take(_F32)[0] for bit in range(FIELDS) if mask >> bit & 1}
        reader.skip(4 * (mask >> FIELDS))
        found.changes.append((nid, {bit: v for bit, v in values.items() if math.isfinite(v)}))


def _header(action: Action, time_ms: float) -> bytes:
    return _HEADER.pack(action, time_ms, 0)


def _block(entries: Sequence[bytes]) -> bytes:
    return _U32.pack(len(entries)) + b"".join(entries)


def _creates(shown: dict[int, Shown]) -> bytes:
    no_data = _U32.pack(0)
    return _block([_U32.pack(nid) + _text(each.prefab) + no_data for nid, each in shown.items()])


def _values(shown: Shown) -> bytes:
    return _VALUES.pack(*shown.position, *shown.velocity, *shown.rotation, 0)


def _text(text: str) -> bytes:
    encoded = text.encode()
    return _U8.pack(len(encoded)) + encoded
