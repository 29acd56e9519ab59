"""Turning the bridge to a room's group call on and off. Each step writes only what is lacking."""

import secrets
from typing import Any, TypeAlias

from worldroom.matrix.adoption import POWER_LEVELS
from worldroom.matrix.posts import object_at
from worldroom.matrix.session import Session, v3
from worldroom.matrix.state import BRIDGE, CALL, CALL_MEMBER, CONFIG, CONFIG_VERSION, RoomState
from worldroom.replication.room import TRUSTED_POWER

Event: TypeAlias = tuple[str, str, dict[str, Any]]
"""Type, state key and content."""


def power_to_switch(state: RoomState) -> int:
    return max(TRUSTED_POWER, state.power_to_write(CONFIG))


async def switching(session: Session, state: RoomState, on: bool, power: float) -> list[Event]:
    """What to write, in order, with that much power."""
    events: list[Event] = []
    levels = state.content(POWER_LEVELS)
    named = object_at(levels, "events")
    closed = [it for it in (CALL, CALL_MEMBER) if it not in named and state.power_to_write(it) > 0]
    if on and closed and levels and power >= state.power_to_write(POWER_LEVELS):
        events.append((POWER_LEVELS, "", levels | {"events": named | dict.fromkeys(closed, 0)}))
    if on and power >= state.power_to_write(CALL) and not await _has_call(session, state.room_id):
        call = {"m.type": "m.voice", "m.intent": "m.room", "m.name": "World Call"}
        events.append((CALL, "conf-" + secrets.token_hex(7), call))
    if on != state.is_bridged:
        config = {"version": CONFIG_VERSION} | state.content(CONFIG) | {BRIDGE: on}
        events.append((CONFIG, "", config))
    return events


def outcome(state: RoomState, on: bool, written: list[Event]) -> str:
    """`state` is from before."""
    if not on:
        return "The bridge is off."
    said = "The bridge is on. Whoever joins this room's call is in the world."
    needed = state.power_to_write(CALL_MEMBER)
    if needed > 0 and not any(kind == POWER_LEVELS for kind, _, _ in written):
        return f"{said} Joining it takes power {needed}. An admin can set {CALL_MEMBER} to 0."
    return said


async def _has_call(session: Session, room_id: str) -> bool:
    events = await session.request("GET", v3("rooms", room_id, "state"))
    calls = (object_at(event, "content") for event in events if event.get("type") == CALL)
    return any(call and "m.terminated" not in call for call in calls)
