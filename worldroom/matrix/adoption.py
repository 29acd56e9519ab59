"""Readying a room that was not made as a world. Each step writes only what is lacking."""

from collections.abc import Sequence
from typing import Any

from worldroom.matrix import creation, rooms
from worldroom.matrix.posts import object_at
from worldroom.matrix.session import Session
from worldroom.matrix.state import (
    CHECKPOINT,
    CLAIM,
    CONFIG,
    CONFIG_VERSION,
    MAX_LISTED_HOSTS,
    WORLD,
    WORLD_MEMBER,
    RoomState,
    creators_outrank_all,
)
from worldroom.replication.room import TRUSTED_POWER
from worldroom.worlds.errors import Refused, WorldroomError

POWER_LEVELS = "m.room.power_levels"


async def check_adoption(
    session: Session, room: str, hosts: Sequence[str], *, has_scene: bool
) -> RoomState:
    """All that can be checked before anything is uploaded or written."""
    state = await rooms.read_joined(session, room)
    if state.replacement:
        raise Refused(f"This room was upgraded. Adopt its successor, {state.replacement}")
    for host in hosts:
        await creation.check_user(session, host)
        if _membership(state, host) == "ban":
            raise Refused(f"{host} is banned from this room. Lift that first.")
    needs = [0]
    if levels_for_a_world(state, hosts):
        needs += [power_to_open(state), _power_to_host(state)]
    if config_with(state, hosts):
        needs.append(state.power_to_write(CONFIG))
    if has_scene or not state.scene_url:
        needs.append(state.power_to_write(WORLD))
    if (power := state.power(session.user_id)) < max(needs):
        raise Refused(
            f"Adopting this room takes power {max(needs)}, and you have {power:.0f}. "
            "Ask a room admin."
        )
    return state


async def adopt(
    session: Session, state: RoomState, hosts: Sequence[str], scene_url: str | None
) -> None:
    """The invitations come last, so that a bot finds the world ready."""
    scene = with_scene(state, scene_url) if scene_url else None
    changes = (POWER_LEVELS, levels_for_a_world(state, hosts)), (CONFIG, config_with(state, hosts))
    for kind, content in (*changes, (WORLD, scene)):
        if content:
            await rooms.write_event(session, state.room_id, kind, "", content)
    for host in dict.fromkeys(hosts):
        if _membership(state, host) not in ("join", "invite"):
            await _invite(session, state.room_id, host)


def power_to_open(state: RoomState) -> int:
    """Nobody may set a level above their own."""
    has_levels = (POWER_LEVELS, "") in state.events
    return max(state.power_to_write(POWER_LEVELS), _guarded(state)) if has_levels else 100


def levels_for_a_world(state: RoomState, hosts: Sequence[str] = ()) -> dict[str, Any] | None:
    """None if they need no change. A level that the room has set itself stays."""
    old = state.content(POWER_LEVELS)
    users, events = dict(object_at(old, "users")), object_at(old, "events")
    create = state.events["m.room.create", ""]
    if (POWER_LEVELS, "") not in state.events and not creators_outrank_all(
        create.content.get("room_version")
    ):
        users[create.sender] = 100
    needed = _power_to_host(state)
    users |= {host: needed for host in hosts if state.power(host) < needed}
    ours = {WORLD_MEMBER: 0, CLAIM: 0, CHECKPOINT: TRUSTED_POWER}
    ours |= dict.fromkeys((WORLD, CONFIG), _guarded(state))
    if users == object_at(old, "users") and all(
        kind in events or state.power_to_write(kind) == level for kind, level in ours.items()
    ):
        return None
    return old | {"users": users, "events": ours | events}


def config_with(state: RoomState, hosts: Sequence[str]) -> dict[str, Any] | None:
    """None if it lists them already."""
    listed = state.to_room().rules.hosts
    if set(hosts) <= set(listed):
        return None
    together = list(dict.fromkeys((*listed, *hosts)))
    if len(together) > MAX_LISTED_HOSTS:
        raise Refused(f"A world lists at most {MAX_LISTED_HOSTS} hosts. Name fewer.")
    return {"version": CONFIG_VERSION} | state.content(CONFIG) | {"hosts": together}


def with_scene(state: RoomState, url: str) -> dict[str, Any]:
    content = state.content(WORLD) | {"scene_url": url}
    content.pop("scene_preview_url", None)  # it shows the old scene
    return content


def _guarded(state: RoomState) -> int:
    """The level of an event that the room names nowhere, but no less than trust takes."""
    return max(TRUSTED_POWER, state.power_to_write(""))


def _power_to_host(state: RoomState) -> int:
    is_set = CHECKPOINT in object_at(state.content(POWER_LEVELS), "events")
    return max(TRUSTED_POWER, state.power_to_write(CHECKPOINT) if is_set else 0)


def _membership(state: RoomState, user_id: str) -> object:
    return state.content("m.room.member", user_id).get("membership")


async def _invite(session: Session, room_id: str, host: str) -> None:
    try:
        await session.call(lambda nio: nio.room_invite(room_id, host))
    except WorldroomError as error:
        raise Refused(
            f"The world is ready, but {host} could not be invited. {error} "
            "Check that account, and run this again."
        ) from None
