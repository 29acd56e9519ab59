"""Writing a member's claim or avatar, which in a room made by Third Room share one event."""

import asyncio
from typing import Any
from weakref import WeakValueDictionary

from worldroom.matrix import rooms
from worldroom.matrix.session import PATIENCE_S, Session
from worldroom.matrix.state import RoomState

_turns: WeakValueDictionary[tuple[Session, str], asyncio.Lock] = WeakValueDictionary()


async def write_own(
    session: Session,
    state: RoomState,
    kind: str,
    content: dict[str, Any],
    patience_s: float = PATIENCE_S,
) -> None:
    room_id, me = state.room_id, session.user_id
    if state.type_for(kind) == kind:
        return await rooms.write_event(session, room_id, kind, me, content, patience_s)
    # On entering, both are written at about the same time, and sync has brought neither.
    async with _turns.setdefault((session, room_id), asyncio.Lock()):
        event = (await rooms.read_state(session, room_id)).as_written(kind, me, content)
        await rooms.write_event(session, room_id, *event, patience_s)
