"""The rooms that a host would keep, and what it may do in each. Nothing is joined or written."""

import asyncio
import contextlib
import shlex
from dataclasses import dataclass, field
from urllib.parse import quote

from worldroom.client.checkpoints import read_pointer
from worldroom.hosting.doctor.checks import Check, Finding, counted
from worldroom.hosting.doctor.rates import is_trial_room
from worldroom.hosting.settings import Settings
from worldroom.matrix import rooms
from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited, Unreachable
from worldroom.matrix.guest_state import BOT_ADDRESS
from worldroom.matrix.session import Session
from worldroom.matrix.state import CALL_MEMBER, CHECKPOINT, SCRIPT_NOT_RUN, RoomState
from worldroom.replication.room import TRUSTED_POWER, Room
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.scene_cards import plain_name

_PARALLEL_READS = 8


@dataclass(slots=True)
class Survey:
    world_ids: list[str] = field(default_factory=list)
    """Those that it has joined."""
    trial_room_ids: list[str] = field(default_factory=list)
    """Left by a run that was cut short."""
    largest_checkpoint: int = 0
    rooms: list[Room] = field(default_factory=list)
    """Of the worlds."""
    is_whole: bool = False
    checks: list[Check] = field(default_factory=list)
    """One for each room of which there is something to say."""


async def check_worlds(session: Session, settings: Settings, survey: Survey) -> Finding:
    """Fills in `survey` as it goes, so that what was read counts even if time runs out."""
    joined, named = await rooms.joined_rooms(session), set[str]()
    slots = asyncio.Semaphore(_PARALLEL_READS)

    async def find(room: str) -> None:
        async with slots:
            if room_id := await _find_named(session, room, joined, survey):
                named.add(room_id)

    async def visit(room_id: str) -> None:
        async with slots:
            try:
                state = await rooms.read_state(session, room_id)
            except WorldroomError as error:
                survey.checks.append(_check(room_id, False, f"It cannot be read. {error}"))
                return
        if is_trial_room(state, session.user_id):
            survey.trial_room_ids.append(room_id)
        elif (state.is_world or room_id in named) and state.replacement not in joined:
            _examine(state, session.user_id, settings, survey)

    await asyncio.gather(*map(find, settings.worlds.rooms))
    keeps_all = settings.invitations.are_taken or not settings.worlds.rooms
    await asyncio.gather(*map(visit, joined if keeps_all else named))
    survey.is_whole = True
    return _sum_up(session.user_id, settings, survey, len(joined))


async def _find_named(session: Session, room: str, joined: list[str], survey: Survey) -> str | None:
    """Its ID, if the account is in it."""
    if room in joined:
        return room
    try:
        found = await rooms.preview_world(session, room)
        if found.room_id in joined:
            return found.room_id
        note = await _how_it_will_join(session, found)
    except WorldroomError as error:
        survey.checks.append(_check(room, False, str(error)))
    else:
        survey.checks.append(_check(room, True, note))
    return None


async def _how_it_will_join(session: Session, found: rooms.Preview) -> str:
    later = "Run this again once the host has joined it, to check its rights."
    room_id, _, via = found.reference.partition("?")
    try:
        path = f"/_matrix/client/v1/room_summary/{quote(room_id, safe='')}?{via}"
        summary = await session.request("GET", path)
    except (LoggedOut, RateLimited, Unreachable):
        raise
    except MatrixError as error:
        if error.errcode == "M_UNRECOGNIZED":
            return f"The homeserver cannot tell whether this account may join it. {later}"
        summary = {}
    if summary.get("membership") == "ban":
        raise WorldroomError(f"{session.user_id} is banned from it. Ask one of its moderators.")
    is_open = summary.get("join_rule") in ("public", "restricted", "knock_restricted")
    if not (is_open or summary.get("membership") == "invite"):
        raise WorldroomError(
            "It does not exist, or this account may not join it, so the host would not start. "
            f"Check the name, and have its admin run: {_adopt(room_id, session.user_id)}"
        )
    return f"This account has not joined it yet. {later}"


def _examine(state: RoomState, me: str, settings: Settings, survey: Survey) -> None:
    if state.is_world:
        survey.world_ids.append(state.room_id)
        survey.rooms.append(state.to_room())
    for event in state.checkpoints():
        with contextlib.suppress(WorldroomError):  # a host may have the cards from elsewhere
            size = read_pointer(event.content).size
            survey.largest_checkpoint = max(survey.largest_checkpoint, size)
    faults, notes = _faults(state, me), _notes(state, me, settings)
    if faults or notes:
        name = state.content("m.room.name").get("name")
        called = [f"This is {plain_name(name)!r}."] if isinstance(name, str) and name else []
        advice = " ".join(called + (faults or notes))
        survey.checks.append(_check(state.room_id, not faults, advice))


def _faults(state: RoomState, me: str) -> list[str]:
    room, adopt = state.to_room(), f"Have its admin run: {_adopt(state.room_id, me)}"
    if not state.is_world:
        return [f"It is an ordinary room, not a world. {adopt}"]
    if state.is_denied(me):
        return [f"Its server ACL shuts out {me.partition(':')[2]}. Ask its admin to allow that."]
    faults = []
    if not room.trusts(me):
        needed = max(TRUSTED_POWER, state.power_to_write(CHECKPOINT))
        faults.append(
            f"{me} has power {state.power(me):g} and needs {needed}, so nothing is saved."
        )
    if not room.can_be_found(me):
        faults.append("Nobody can find this host: it is not listed, and may not write a claim.")
    if faults:
        return [*faults, adopt]
    if not state.scene_url.startswith("mxc://"):
        has = "Its scene is no mxc:// URL" if state.scene_url else "It has no scene"
        return [f"{has}. Run: worldroom set-scene {shlex.quote(state.room_id)} FILE"]
    return []


def _notes(state: RoomState, me: str, settings: Settings) -> list[str]:
    power, notes = state.power(me), []
    if settings.chat.commands and power < state.power_to_post:
        notes.append(f"To answer chat commands, it needs power {state.power_to_post}.")
    if power < (needed := state.power_to_write(BOT_ADDRESS)):
        notes.append(f"To serve guest links, it needs power {needed}.")
    if state.is_encrypted and power < (needed := state.power_to_claim):
        notes.append(f"For widgets to reach it, it needs power {needed}.")
    if state.has_script:
        notes.append(SCRIPT_NOT_RUN)
    if state.is_bridged and power < (needed := state.power_to_write(CALL_MEMBER)):
        notes.append(f"To bridge the room's call, it needs power {needed}.")
    if me not in state.to_room().rules.hosts:
        notes.append(
            "This account is not among its listed hosts, so a person with more power would "
            f"host in its place. Have its admin run: {_adopt(state.room_id, me)}"
        )
    return notes


def _sum_up(me: str, settings: Settings, survey: Survey, room_count: int) -> Finding:
    faulty = sum(not check.ok for check in survey.checks)
    if faulty:
        raise WorldroomError(f"It cannot keep {counted(faulty, 'room')}. See the line of each.")
    if not (survey.world_ids or survey.checks):
        how = "Name one in worlds.rooms, or allow invitations with invitations.users."
        if settings.invitations.are_taken:
            how = f"A room's admin adds it with: worldroom adopt ROOM --host {me}"
        return Finding("This account is in no world yet.", how)
    is_full = settings.invitations.are_taken and room_count >= settings.worlds.max_rooms
    advice = "It takes no more invitations. Raise worlds.max_rooms." if is_full else ""
    return Finding(f"It may host and save {counted(len(survey.world_ids), 'world')}.", advice)


def _adopt(room_id: str, me: str) -> str:
    return f"worldroom adopt {shlex.quote(room_id)} --host {shlex.quote(me)}"


def _check(room: str, ok: bool, advice: str) -> Check:
    return Check(f"rights in {room}", ok, advice)
