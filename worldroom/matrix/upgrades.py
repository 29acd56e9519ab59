"""Room upgrades. A link between two rooms counts only if each names the other."""

import contextlib

from worldroom.matrix import rooms
from worldroom.matrix.encryption.signatures import MEGOLM
from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited, Unreachable
from worldroom.matrix.session import Session
from worldroom.matrix.state import CONFIG, ENCRYPTION, WORLD, RoomState, StateEvent
from worldroom.worlds.errors import Refused, WorldroomError

MAX_GENERATIONS = 8


class NoSuccessor(WorldroomError):
    """The tombstone leads to no continuation of this world."""


async def successor(session: Session, old: RoomState) -> RoomState:
    """Joins the room that replaces `old`. Any other error than NoSuccessor may pass with time."""
    room_id, server = old.replacement, old.events["m.room.tombstone", ""].sender.split(":", 1)[1]
    was_member = room_id in await rooms.joined_rooms(session)
    try:
        new = await rooms.join_world(session, f"{room_id}?via={server}")
    except (Refused, Unreachable):
        raise
    except WorldroomError as error:
        raise NoSuccessor(str(error)) from None
    if new.predecessor != old.room_id or new.room_id == old.room_id:
        if not was_member:
            await session.call(lambda nio: nio.room_leave(new.room_id))
        raise NoSuccessor(f"{room_id} does not name this room as its predecessor.")
    await _keep_encrypted(session, old, new)
    if not await furnish(session, new):
        raise WorldroomError("It has no scene until someone with power 50 enters it.")
    return new


async def furnish(session: Session, new: RoomState) -> bool:
    """Copies config and scene into an upgraded room. Returns whether it now has a scene."""
    if new.scene_url or not new.predecessor or not new.to_room().trusts(session.user_id):
        return bool(new.scene_url)
    for old in await predecessors(session, new):
        if old.scene_url:
            await _keep_encrypted(session, old, new)
            for kind in (CONFIG, WORLD):  # the scene last, as it marks the work done
                if old.content(kind) and not new.content(kind):
                    await rooms.write_event(session, new.room_id, kind, "", old.content(kind))
            return True
    return False


async def _keep_encrypted(session: Session, old: RoomState, new: RoomState) -> None:
    """A homeserver's upgrade carries encryption over. One made by hand may not."""
    if not old.is_encrypted or new.is_encrypted:
        return
    content = old.content(ENCRYPTION) | {"algorithm": MEGOLM}
    try:
        await rooms.write_event(session, new.room_id, ENCRYPTION, "", content)
    except (LoggedOut, RateLimited):
        raise
    except MatrixError:
        raise WorldroomError(
            "This world was encrypted, and its new room is not. Ask a room admin to turn that on."
        ) from None
    new.apply([StateEvent(ENCRYPTION, "", session.user_id, content)])


async def predecessors(session: Session, state: RoomState) -> list[RoomState]:
    """Newest first, as far back as this account can see."""
    found: list[RoomState] = []
    needs_more = not (state.checkpoints() and state.scene_url)
    while state.predecessor and len(found) < MAX_GENERATIONS:
        old = await _read(session, state, may_join=needs_more)
        if old is None or old.replacement != state.room_id:
            break
        found.append(state := old)
    return found


async def _read(session: Session, new: RoomState, may_join: bool) -> RoomState | None:
    try:
        if may_join:
            with contextlib.suppress(Refused):
                server = new.events["m.room.create", ""].sender.split(":", 1)[1]
                return await rooms.join_world(session, f"{new.predecessor}?via={server}")
        return await rooms.read_state(session, new.predecessor)
    except (LoggedOut, RateLimited, Unreachable):
        raise
    except WorldroomError:
        return None


async def continues_in(session: Session, room_id: str, others: list[str]) -> bool:
    """Whether one of `others`, which we have joined, replaces that room."""
    new = (await rooms.read_event(session, room_id, "m.room.tombstone")).get("replacement_room")
    if new not in others or new == room_id:
        return False
    return (await rooms.read_state(session, new)).predecessor == room_id
