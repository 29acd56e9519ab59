"""Finding, joining, listing and writing to world rooms."""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited, Unreachable
from worldroom.matrix.posts import text_at
from worldroom.matrix.references import RoomReference, read_reference
from worldroom.matrix.session import PATIENCE_S, Session, v3
from worldroom.matrix.state import WORLD, RoomState, StateEvent, read_state_events
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.scene_cards import plain_name

MAX_CHAT_BYTES = 32_000
"""A whole event may be 65,536 bytes."""
BOT_MARK = "dev.worldroom.bot"
"""In a host bot's own member event, by which bots that have no power yet know of each other."""
_PARALLEL_READS = 8
_JOIN_TIMEOUT_S = 120.0
_NO_WORLD = "is an ordinary room, not a world. Make it one with: worldroom adopt ROOM"


@dataclass(frozen=True, slots=True)
class Preview:
    room_id: str
    name: str
    """Empty if it has none, or if only members may know it."""
    reference: str
    """Names this very room, whatever becomes of the alias that it was found by."""


async def joined_rooms(session: Session) -> list[str]:
    return list((await session.call(lambda nio: nio.joined_rooms())).rooms)


async def read_state(session: Session, room_id: str) -> RoomState:
    events = await session.request("GET", v3("rooms", room_id, "state"))
    return RoomState(room_id, read_state_events(events))


async def read_event(session: Session, room_id: str, event_type: str, key: str = "") -> Any:
    """The content of one state event, empty if there is none or we may not see it."""
    try:
        return await session.request("GET", v3("rooms", room_id, "state", event_type, key))
    except MatrixError as error:
        if error.status in (403, 404):
            return {}
        raise


async def read_past_event(session: Session, room_id: str, event_id: str) -> StateEvent:
    for event in read_state_events(
        [await session.request("GET", v3("rooms", room_id, "event", event_id))]
    ):
        return event
    raise Refused(f"{event_id} is not a state event of this world.")


async def write_event(
    session: Session,
    room_id: str,
    event_type: str,
    key: str,
    content: dict[str, Any],
    patience_s: float = PATIENCE_S,
) -> None:
    await session.call(
        lambda nio: nio.room_put_state(room_id, event_type, content, key), patience_s
    )


def checked_chat(text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise Refused("A chat message must be text, and not empty. Write something.")
    text = text.encode(errors="replace").decode()
    if len(text.encode()) > MAX_CHAT_BYTES:
        raise Refused(f"A chat message may hold {MAX_CHAT_BYTES:,} bytes. Split it.")
    return text


def chat_content(text: str) -> dict[str, Any]:
    return {"msgtype": "m.text", "body": checked_chat(text)}


async def say(session: Session, room_id: str, text: str) -> None:
    """In plain text, whatever the room."""
    content = chat_content(text)
    await session.call(lambda nio: nio.room_send(room_id, "m.room.message", content))


async def list_worlds(session: Session) -> list[tuple[str, str]]:
    """(room ID, name), by name. Reads no sync, so it takes nothing from the device's inbox."""
    slots = asyncio.Semaphore(_PARALLEL_READS)

    async def describe(room_id: str) -> tuple[str, str] | None:
        async with slots:
            create = await read_event(session, room_id, "m.room.create")
            if not await _is_world(session, room_id, create):
                return None
            name = (await read_event(session, room_id, "m.room.name")).get("name")
            return room_id, name if isinstance(name, str) else ""

    found = await asyncio.gather(*map(describe, await joined_rooms(session)))
    return sorted(filter(None, found), key=lambda world: (world[1].casefold(), world[0]))


async def join_world(session: Session, room: str) -> RoomState:
    """Joins if need be. A room that turns out to be no world is left again, unless that would
    lose an invitation."""
    reference = read_reference(room)
    name = reference.id_or_alias
    reference = await _resolve(session, reference)
    room_id = reference.id_or_alias
    newcomer = room_id not in await joined_rooms(session)
    was_invited = False
    if newcomer:
        was_invited = (await _check_summary(session, reference, name)).get("membership") == "invite"
        await _join(session, reference, name)
    state = await read_state(session, room_id)
    if not (state.is_world or await _replaces_a_world(session, state)):
        if was_invited:
            raise WorldroomError(f"You have accepted the invitation, but {name} {_NO_WORLD}")
        if newcomer:
            with contextlib.suppress(WorldroomError):
                await session.call(lambda nio: nio.room_leave(room_id))
        raise WorldroomError(f"{name} {_NO_WORLD}")
    return state


async def read_joined(session: Session, room: str) -> RoomState:
    """The state of any room that the account is in."""
    given = read_reference(room)
    room_id = (await _resolve(session, given)).id_or_alias
    if room_id not in await joined_rooms(session):
        raise Refused(f"You are not in {given.id_or_alias}. Join it in your Matrix client first.")
    return await read_state(session, room_id)


async def accept_invitation(session: Session, room_id: str, inviter: str) -> None:
    """As a host bot. Synapse copies the request's keys into the member event."""
    reference = RoomReference(room_id, (inviter.partition(":")[2],))
    await _join(session, reference, room_id, {BOT_MARK: True})


async def preview_world(session: Session, room: str) -> Preview:
    """Joins nothing. Raises if the room is known to be no world."""
    try:
        given = read_reference(room)
    except WorldroomError:
        raise Refused(f"{room[:100]!r} is not a room's ID, alias or link.") from None
    found = await _resolve(session, given)
    room_id = found.id_or_alias
    if create := await read_event(session, room_id, "m.room.create"):
        if not await _is_world(session, room_id, create):
            raise WorldroomError(f"{given.id_or_alias} {_NO_WORLD}")
        name = (await read_event(session, room_id, "m.room.name")).get("name")
    else:
        name = (await _check_summary(session, found, given.id_or_alias)).get("name")
    shown = plain_name(name) if isinstance(name, str) else ""
    return Preview(room_id, shown, f"{room_id}?{_via(found, 'via')}")


async def _is_world(session: Session, room_id: str, create: dict[str, Any]) -> bool:
    """As `RoomState.is_world`, without reading all of the state."""
    if create.get("type") == WORLD:
        return True
    return bool(text_at(await read_event(session, room_id, WORLD), "scene_url"))


async def _replaces_a_world(session: Session, new: RoomState) -> bool:
    """An upgrade carries over a room's type, and not the scene that made an adopted one a world."""
    if not new.predecessor:
        return False
    tombstone = await read_event(session, new.predecessor, "m.room.tombstone")
    is_named = tombstone.get("replacement_room") == new.room_id
    return is_named and await _is_world(session, new.predecessor, {})


async def _resolve(session: Session, reference: RoomReference) -> RoomReference:
    alias = reference.id_or_alias
    if not alias.startswith("#"):
        return reference
    try:
        found = await session.call(lambda nio: nio.room_resolve_alias(alias))
    except (LoggedOut, RateLimited):
        raise
    except MatrixError:
        raise Refused(f"There is no room {alias}. Check its spelling and its server.") from None
    except Unreachable as error:
        await joined_rooms(session)  # raises if it is our own homeserver that fails
        server = alias.split(":", 1)[1]
        raise Unreachable(f"{server} did not answer for {alias}. Check its spelling.") from error
    return RoomReference(found.room_id, (*reference.via, *found.servers[:10]))


async def _check_summary(session: Session, reference: RoomReference, name: str) -> Any:
    """Refuses a room of another type, such as a space. One of no type may have been adopted, which
    only its members can tell."""
    path = f"/_matrix/client/v1/room_summary/{quote(reference.id_or_alias, safe='')}"
    try:
        summary = await session.request("GET", f"{path}?{_via(reference, 'via')}")
    except (MatrixError, Unreachable):
        return {}
    if summary.get("room_type") not in (WORLD, None):
        raise WorldroomError(f"{name} {_NO_WORLD}")
    return summary


async def _join(
    session: Session, reference: RoomReference, name: str, content: dict[str, Any] | None = None
) -> None:
    # nio's join() has no `via`. Homeservers before Matrix 1.12 call it server_name.
    path = f"{v3('join', reference.id_or_alias)}?{_via(reference, 'via', 'server_name')}"
    try:
        await session.request("POST", path, content or {}, _JOIN_TIMEOUT_S)
    except (LoggedOut, RateLimited):
        raise
    except MatrixError as error:
        if error.status == 403 and "banned" in error.detail:
            raise Refused(f"You are banned from {name}. Ask one of its moderators.") from None
        if error.status == 403:
            raise Refused(
                f"{name} is private, or closed to you ({error.detail.rstrip('.')}). "
                f"Ask a member to invite {session.user_id}."
            ) from None
        raise Refused(
            f"The room {name} was not found. Check the ID. For a room on another server, use its "
            "alias or add ?via=THAT.SERVER to the ID."
        ) from None


def _via(reference: RoomReference, *keys: str) -> str:
    return urlencode([(key, server) for key in keys for server in reference.via])
