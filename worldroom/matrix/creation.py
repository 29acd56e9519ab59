"""Making a world room: whole, or not at all."""

import asyncio
import contextlib
import secrets
from dataclasses import dataclass, field
from typing import Any

from worldroom.matrix import rooms, state
from worldroom.matrix.encryption.signatures import MEGOLM
from worldroom.matrix.errors import MatrixError, Unreachable
from worldroom.matrix.login import USER_ID
from worldroom.matrix.session import Session, v3
from worldroom.replication.room import TRUSTED_POWER
from worldroom.worlds.acoustics import EARSHOT_M, REFERENCE_M, ROLLOFF
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.space import is_number

ROOM_VERSIONS = ("9", "10", "11", "12")
MAX_NAME_BYTES = 255
_MARK = "dev.worldroom.creation"
"""A random value in the create event, by which a failed attempt finds its own room."""


@dataclass(frozen=True, slots=True)
class Plan:
    name: str
    alias: str | None
    """In full: #name:server."""
    public: bool
    hosts: tuple[str, ...]
    room_version: str


@dataclass(frozen=True, slots=True)
class Contents:
    """What a world starts with. It goes in the one request that makes the room."""

    preview_url: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """Further keys of the config event."""
    checkpoint: dict[str, Any] | None = None
    """The content of the creator's pointer."""
    encrypted: bool = False


def first_settings(
    fly: bool, earshot: float | None, reference: float | None, rolloff: float | None
) -> dict[str, Any]:
    """Keys of the config event. Those of voice are in hundredths, since it holds no floats."""
    voice = {}
    for key, value, (low, high) in (
        ("earshot_cm", earshot, EARSHOT_M),
        ("reference_cm", reference, REFERENCE_M),
        ("rolloff_percent", rolloff, ROLLOFF),
    ):
        if is_number(value) and low <= value <= high:
            voice[key] = round(100 * value)
        elif value is not None:
            name = key.partition("_")[0]
            raise Refused(f"A world's {name} must be from {low:g} to {high:g}. Choose another.")
    return ({"rights": {"fly": 0}} if fly else {}) | ({"voice": voice} if voice else {})


async def plan_world(
    session: Session, name: str, alias: str | None, public: bool, hosts: list[str]
) -> Plan:
    """Checks all that can be checked before anything is uploaded or made."""
    encoded = name.encode(errors="replace")
    if not name.strip() or len(encoded) > MAX_NAME_BYTES or encoded.decode() != name:
        raise Refused(
            f"A world's name must be 1 to {MAX_NAME_BYTES} bytes of text. Choose another."
        )
    if len(hosts) > state.MAX_LISTED_HOSTS:
        raise Refused(f"A world lists at most {state.MAX_LISTED_HOSTS} hosts. Name fewer.")
    for host in hosts:
        await check_user(session, host)
    full_alias = None if alias is None else await _free_alias(session, alias)
    return Plan(name, full_alias, public, tuple(dict.fromkeys(hosts)), await _version(session))


async def create_world(
    session: Session, plan: Plan, scene_url: str, contents: Contents | None = None
) -> str:
    mark = secrets.token_hex(8)
    before = set(await rooms.joined_rooms(session))
    body = _request(session.user_id, plan, scene_url, contents or Contents(), mark)
    # Shielded, since the homeserver goes on making the room when we stop waiting for it.
    creating = asyncio.ensure_future(session.request("POST", v3("createRoom"), body))
    invited: list[str] = []
    try:
        room_id: str = (await asyncio.shield(creating))["room_id"]
        for host in plan.hosts:
            if host != session.user_id:
                await _invite(session, room_id, host)
                invited.append(host)
    except BaseException:
        with contextlib.suppress(WorldroomError):
            await creating
        with contextlib.suppress(WorldroomError):
            for made in set(await rooms.joined_rooms(session)) - before:
                if (await rooms.read_event(session, made, "m.room.create")).get(_MARK) == mark:
                    await _abandon(session, made, plan.alias, invited)
        raise
    return room_id


def _request(
    creator: str, plan: Plan, scene_url: str, contents: Contents, mark: str
) -> dict[str, Any]:
    users = dict.fromkeys(plan.hosts, TRUSTED_POWER) | {creator: 100}
    admin_only = ("power_levels", "history_visibility", "tombstone", "server_acl", "encryption")
    events = {f"m.room.{name}": 100 for name in admin_only}
    if state.creators_outrank_all(plan.room_version):
        del users[creator]  # naming a creator fails half-way through making the room
        events["m.room.tombstone"] = 150
    events |= dict.fromkeys((state.WORLD, state.CONFIG, state.CHECKPOINT), TRUSTED_POWER)
    events |= dict.fromkeys((state.WORLD_MEMBER, state.CLAIM, state.CALL, state.CALL_MEMBER), 0)
    config = contents.settings | {"version": state.CONFIG_VERSION, "hosts": list(plan.hosts)}
    preview = {"scene_preview_url": contents.preview_url} if contents.preview_url else {}
    initial = (
        (state.ENCRYPTION, "", {"algorithm": MEGOLM} if contents.encrypted else None),
        (state.CHECKPOINT, creator, contents.checkpoint),
        (state.CONFIG, "", config),
        (state.WORLD, "", {"scene_url": scene_url} | preview),
    )
    request = {
        "name": plan.name,
        "room_version": plan.room_version,
        "preset": "public_chat" if plan.public else "private_chat",
        "creation_content": {"type": state.WORLD, _MARK: mark},
        "power_level_content_override": {"users": users, "events": events},
        "initial_state": [
            {"type": kind, "state_key": key, "content": content}
            for kind, key, content in initial
            if content is not None
        ],
    }
    return request | ({"room_alias_name": plan.alias[1:].split(":")[0]} if plan.alias else {})


async def _version(session: Session) -> str:
    capabilities = (await session.request("GET", v3("capabilities"))).get("capabilities", {})
    versions = capabilities.get("m.room_versions", {})
    if versions.get("default") in ROOM_VERSIONS:
        return str(versions["default"])
    if shared := [version for version in ROOM_VERSIONS if version in versions.get("available", {})]:
        return shared[-1]
    raise Refused("This homeserver offers no room version from 9 to 12. Ask for it to be updated.")


async def _free_alias(session: Session, alias: str) -> str:
    server = session.user_id.split(":", 1)[1]
    local, _, given_server = alias.strip().removeprefix("#").partition(":")
    full = f"#{local}:{server}"
    usable = local and local.isprintable() and not set(local) & set(" ?/")
    if not usable or len(full.encode()) > 255 or given_server not in ("", server):
        raise Refused(f"{alias!r} cannot be an alias here. Use one word, as in #plaza:{server}")
    try:
        await session.request("GET", v3("directory", "room", full))
    except MatrixError as error:
        if error.status != 404:
            raise
        return full
    raise Refused(f"The alias {full} is taken. Choose another.")


async def check_user(session: Session, user_id: str) -> None:
    if not USER_ID.fullmatch(user_id) or len(user_id) > 255:
        raise Refused(f"{user_id!r} is no user ID. Name a host as in @bot:example.org")
    # Synapse lets one invite an account that does not exist. Other errors prove nothing, as a
    # server may keep its profiles private.
    try:
        await session.request("GET", v3("profile", user_id))
    except MatrixError as error:
        if error.status == 404:
            raise Refused(f"There is no account {user_id}. Register it, or check it.") from None
    except Unreachable:
        pass


async def _invite(session: Session, room_id: str, host: str) -> None:
    try:
        await session.call(lambda nio: nio.room_invite(room_id, host))
    except WorldroomError as error:
        raise Refused(
            f"{host} could not be invited, so no world was made. {error} "
            "Check that account, or leave it out."
        ) from None


async def _abandon(session: Session, room_id: str, alias: str | None, invited: list[str]) -> None:
    """Matrix cannot delete a room. One with no members, invitations or alias is out of reach."""
    steps: list[tuple[str, str, dict[str, str]]] = []
    if alias:
        steps.append(("DELETE", v3("directory", "room", alias), {}))
    steps += [("POST", v3("rooms", room_id, "kick"), {"user_id": user}) for user in invited]
    steps += [("POST", v3("rooms", room_id, action), {}) for action in ("leave", "forget")]
    for step in steps:
        with contextlib.suppress(WorldroomError):
            await session.request(*step)
