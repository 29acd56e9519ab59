"""The account's allowance of events, against the worlds that need it.

No API tells a client its limits. Synapse keeps a leaky bucket per account, and looks at it before
it checks an event's rights, but fills it only with events that it accepts. So an event that must
be refused shows for nothing whether the bucket is full now. Its size and its rate show only when
it is filled.
"""

import asyncio
import contextlib
import secrets
import time
from dataclasses import dataclass

from worldroom.client.checkpoints import EVENTS_PER_S
from worldroom.client.keeper import CHECKPOINT_INTERVAL_S, EXIT_WAIT_S
from worldroom.hosting.doctor.checks import Finding, counted
from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited
from worldroom.matrix.session import PATIENCE_S, Session, v3
from worldroom.matrix.state import RoomState
from worldroom.worlds.errors import WorldroomError

WORLDS_BY_DEFAULT = 12
"""What Synapse's defaults can save while a host stops: 10 events at once, and one every 5 s."""
MAX_TRIAL_EVENTS = 40
_MARK = "dev.worldroom.doctor"


@dataclass(frozen=True, slots=True)
class _Allowance:
    at_once: int
    every_s: float

    @property
    def on_exit(self) -> int:
        return self.at_once + round(EXIT_WAIT_S / self.every_s)


def is_trial_room(state: RoomState, me: str) -> bool:
    create = state.events.get(("m.room.create", ""))
    return create is not None and create.sender == me and _MARK in create.content


async def check_rates(
    session: Session, world_ids: list[str], max_awake: int, left_over: list[str], in_use: bool
) -> Finding:
    """`in_use` says that another process has this login, whose allowance must be left alone."""
    if not world_ids:
        return Finding("No world needs any events yet.")
    busy, lift = min(len(world_ids), max_awake), _how_to_lift(session.user_id)
    wait_s = await _wait_now(session, world_ids[0])
    if wait_s > min(PATIENCE_S, max(CHECKPOINT_INTERVAL_S / busy, 1 / EVENTS_PER_S)):
        raise WorldroomError(
            f"The homeserver takes no event from this account for another {wait_s:.0f} s, which "
            f"is too slow to save {counted(busy, 'world')}. {lift}"
        )
    up_to = f"Up to {counted(busy, 'world')} may be awake."
    if busy <= WORLDS_BY_DEFAULT:
        if wait_s:
            return Finding(up_to, f"The account is at its limit just now. If that lasts: {lift}")
        return Finding(f"{up_to} The account is not held back, and Synapse's defaults are enough.")
    if in_use:
        return Finding(
            f"{up_to} The account is {'at its limit' if wait_s else 'not held back'} just now.",
            f"Synapse's defaults are enough for {WORLDS_BY_DEFAULT}. Measuring the limit would use "
            f"it up, so run this again while the host is stopped. {lift}",
        )
    tried = min(busy, MAX_TRIAL_EVENTS)
    found = await _measure(session, tried, left_over)
    if found is not None and found.on_exit < busy:
        raise WorldroomError(
            f"{up_to} The homeserver took {counted(found.at_once, 'event')} and then one every "
            f"{found.every_s:.1f} s, so a host that stops could save only {found.on_exit}. Lower "
            f"worlds.max_awake, or raise the limit. {lift}"
        )
    return Finding(
        f"{up_to} The homeserver took {found.at_once if found else tried} events at once."
    )


def _how_to_lift(me: str) -> str:
    return (
        "A Synapse admin lifts it for this account with POST "
        f"/_synapse/admin/v1/users/{me}/override_ratelimit and the body {{}}."
    )


async def _wait_now(session: Session, room_id: str) -> float:
    """No room takes state under the ID of another user than its sender."""
    try:
        return await _put(session, v3("rooms", room_id, "state", _MARK, "@doctor:invalid"))
    except LoggedOut:
        raise
    except MatrixError:
        return 0.0


async def _measure(session: Session, count: int, left_over: list[str]) -> _Allowance | None:
    """In a room of its own. None if the homeserver took them all."""
    room_id = left_over[0] if left_over else await _make_trial_room(session)
    try:
        for taken in range(0 if left_over else 1, count):  # making the room counts as one
            if wait_s := await _send(session, room_id):
                return _Allowance(taken, await _interval_s(session, room_id, wait_s))
        return None
    finally:
        # If this fails, the next run finds the room.
        if not ((task := asyncio.current_task()) and task.cancelling()):
            with contextlib.suppress(WorldroomError):
                await session.request("POST", v3("rooms", room_id, "leave"), {})
                await session.request("POST", v3("rooms", room_id, "forget"), {})


async def _interval_s(session: Session, room_id: str, wait_s: float) -> float:
    """The first wait is the interval less what has leaked out meanwhile. The second is whole."""
    freed_at = time.monotonic()
    while wait_s:
        if wait_s > EXIT_WAIT_S:
            return wait_s
        await asyncio.sleep(wait_s)
        freed_at, wait_s = time.monotonic(), await _send(session, room_id)
    return await _wait_now(session, room_id) + time.monotonic() - freed_at


async def _make_trial_room(session: Session) -> str:
    creation = {"m.federate": False, _MARK: True}
    body = {"name": "worldroom doctor", "preset": "private_chat", "creation_content": creation}
    return str((await session.request("POST", v3("createRoom"), body))["room_id"])


async def _send(session: Session, room_id: str) -> float:
    return await _put(session, v3("rooms", room_id, "send", _MARK, secrets.token_hex(8)))


async def _put(session: Session, path: str) -> float:
    """How long the homeserver asks us to wait, or 0 if it took the event."""
    try:
        async with session.stream("PUT", path, "{}", {"Content-Type": "application/json"}):
            return 0.0
    except RateLimited as limited:
        return limited.retry_after_s
