"""Who is in the room's group call, and the host's own entry there."""

import logging
import math
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from worldroom.client.watch import RoomWatch
from worldroom.matrix import rooms
from worldroom.matrix.session import Session
from worldroom.matrix.state import CALL_MEMBER, RoomState
from worldroom.replication.allowance import Allowance
from worldroom.worlds.errors import WorldroomError

VALID_S, RENEW_S = 900.0, 600.0
"""A host that dies stays listed this long. Stock clients take an hour."""
LINGER_S = 30.0
"""The entry outlasts the last caller's, so that someone who comes and goes costs few events."""
MAX_DEVICES_EACH = 2
MARK = "dev.worldroom.bridge"
_ECHO_S = 15.0
_MAX_NAME = 255

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Device:
    """One run of one client, in one conference."""

    conference: str
    user_id: str
    device_id: str
    session_id: str
    expires_ms: int = field(default=0, compare=False)


def devices_in(state: RoomState) -> list[Device]:
    """Of joined members, expired or not, and the newest event's first. Each member is in one
    conference at most. Other hosts' entries are left out."""
    found = []
    events = (event for event in state.events.values() if event.type == CALL_MEMBER)
    for event in sorted(events, key=lambda event: -event.origin_server_ts):
        if state.is_joined(user_id := event.state_key):
            own = []
            for conference, entry in _entries(event.content):
                names = entry.get("device_id"), entry.get("session_id")
                expires_ms = entry.get("expires_ts")
                if all(map(_is_name, names)) and type(expires_ms) is int and MARK not in entry:
                    device_id, session_id = map(str, names)
                    own.append(Device(conference, user_id, device_id, session_id, expires_ms))
            own.sort(key=lambda device: -device.expires_ms)
            own = [it for it in own if it.device_id != "*" and it.conference == own[0].conference]
            found += own[:MAX_DEVICES_EACH]
    return found


class Entry:
    def __init__(self, session: Session, watch: RoomWatch) -> None:
        self.session_id = "s" + secrets.token_hex(7)
        self._session = session
        self._watch = watch
        self._written: frozenset[str] = frozenset()
        self._written_at = self._wanted_at = -math.inf
        self._writes = Allowance(1 / 30, 4, time.monotonic())
        """Checkpoints need most of what the homeserver allows."""

    @property
    def listed_in(self) -> set[str]:
        """The conferences in which others can see it."""
        entries = _entries(self._watch.state.content(CALL_MEMBER, self._session.user_id))
        return {name for name, entry in entries if entry.get("session_id") == self.session_id}

    async def keep(self, conferences: frozenset[str]) -> None:
        """Writes if that is due. Another client of this account may have written over it."""
        now = time.monotonic()
        if conferences:
            self._wanted_at = now
        elif now - self._wanted_at < LINGER_S:
            return
        age_s = now - self._written_at
        is_stale = age_s > RENEW_S or (age_s > _ECHO_S and self.listed_in != conferences)
        is_due = not conferences <= self._written or (bool(self._written) and is_stale)
        if is_due and self._writes.spend(1, now):
            try:
                await self._write(conferences)
            except WorldroomError as error:
                log.warning("The host cannot join the call in %s. %s", self._room_id, error)

    async def withdraw(self) -> None:
        if self._written:
            await self._write(frozenset())

    @property
    def _room_id(self) -> str:
        return self._watch.state.room_id

    async def _write(self, conferences: frozenset[str]) -> None:
        session, calls = self._session, dict[str, list[dict[str, Any]]]()
        for name, entry in _entries(self._watch.state.content(CALL_MEMBER, session.user_id)):
            is_successors = not conferences and entry.get("session_id") != self.session_id
            if MARK not in entry or is_successors:
                calls.setdefault(name, []).append(entry)
        ours = {
            "device_id": session.device_id,
            "session_id": self.session_id,
            "expires_ts": int(1000 * (time.time() + VALID_S)),
            "feeds": [{"purpose": "m.usermedia"}],
            MARK: True,
        }
        for name in sorted(conferences):
            calls.setdefault(name, []).append(ours)
        content = {"m.calls": [{"m.call_id": key, "m.devices": it} for key, it in calls.items()]}
        # Beforehand, since a request that is given up on may still take effect.
        self._written, self._written_at = self._written | conferences, time.monotonic()
        await rooms.write_event(session, self._room_id, CALL_MEMBER, session.user_id, content)
        self._written = conferences


def _entries(content: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for call in _objects(content.get("m.calls")):
        if _is_name(conference := call.get("m.call_id")):
            yield from ((str(conference), entry) for entry in _objects(call.get("m.devices")))


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _is_name(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= _MAX_NAME and value.isprintable()
