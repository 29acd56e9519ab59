"""A room's state events, and what they mean. Any member's content may be of any shape."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import msgspec

from worldroom.matrix.guest_state import GUEST_BAN, GUEST_EVENTS, GUEST_LINK, well_formed
from worldroom.matrix.server_acl import SERVER_ACL, ServerAcl
from worldroom.replication.room import TRUSTED_POWER, GuestLink, Room, Rules
from worldroom.worlds.acoustics import EARSHOT_M, REFERENCE_M, ROLLOFF, Acoustics
from worldroom.worlds.guest_ids import MARK, read_guest

WORLD = "org.matrix.msc3815.world"
"""Both the room type and the event that names the scene."""
WORLD_MEMBER = "org.matrix.msc3815.world.member"
SPARE = "org.matrix.msc3815.member.world"
"""Third Room opens this type to every member by a slip of the pen, and never uses it. In its rooms
it holds a member's avatar and claim, whose own types take power 50 there."""
CALL = "org.matrix.msc3401.call"
CALL_MEMBER = "org.matrix.msc3401.call.member"
GIVEN_AVATAR = "dev.worldroom.avatar"
"""Its key is a user ID without the @, since with it only that user could write the event."""
CONFIG = "dev.worldroom.config"
CLAIM = "dev.worldroom.host"
CHECKPOINT = "dev.worldroom.checkpoint"
ENCRYPTION = "m.room.encryption"
CONFIG_VERSION = 1
BRIDGE = "bridge"
"""A key of the config event."""
SCRIPT_NOT_RUN = (
    "This world has a Third Room script, which worldroom cannot run. Its scene loads without it."
)
MAX_LISTED_HOSTS = 32
_MAX_URL_LENGTH = 1000
_ROTATION_MS = 7 * 24 * 3600 * 1000
_MAX_ROTATION_MESSAGES = 10_000


_OF_THE_ROOM = (
    WORLD,
    CONFIG,
    SERVER_ACL,
    *(f"m.room.{name}" for name in ("create", "name", "power_levels", "tombstone", "encryption")),
)
_OF_A_MEMBER = {
    CLAIM: ("visit", "device_id"),
    WORLD_MEMBER: ("avatar_url",),
    SPARE: ("visit", "device_id", "avatar_url"),
}
_MAX_CALL_MEMBER_BYTES = 8000
_OF_A_GIFT = ("avatar_url", "command")
_PERSONAL = ("m.room.member", *_OF_A_MEMBER, CALL_MEMBER, GIVEN_AVATAR, CHECKPOINT)
"""Each of these changes what the room says of one account alone."""


class Unsigned(msgspec.Struct, frozen=True, omit_defaults=True):
    replaces_state: str | None = None


class StateEvent(msgspec.Struct, frozen=True):
    type: str
    state_key: str
    sender: str
    content: dict[str, Any]
    origin_server_ts: int = 0
    event_id: str = ""
    unsigned: Unsigned = Unsigned()


def read_state_events(events: Iterable[object]) -> list[StateEvent]:
    """Keeps only what worldroom reads, since any member can write any amount of other state."""
    found = []
    for event in events:
        try:
            state = msgspec.json.decode(msgspec.json.encode(event), type=StateEvent)
        except (msgspec.MsgspecError, UnicodeError, RecursionError):
            continue
        own = state.state_key == state.sender
        if own and (keys := _OF_A_MEMBER.get(state.type)):
            kept = keys if state.content else ()
            content = {key: _text(state.content, key)[:_MAX_URL_LENGTH] for key in kept}
            found.append(msgspec.structs.replace(state, content=content))
        elif state.type == GIVEN_AVATAR:
            texts = {key: _text(state.content, key)[:_MAX_URL_LENGTH] for key in _OF_A_GIFT}
            found.append(msgspec.structs.replace(state, content=texts))
        elif own and state.type == CALL_MEMBER:
            fits = len(msgspec.json.encode(state.content)) <= _MAX_CALL_MEMBER_BYTES
            found.append(state if fits else msgspec.structs.replace(state, content={}))
        elif state.type in GUEST_EVENTS:
            content = well_formed(state.type, state.state_key, state.content)
            found.append(msgspec.structs.replace(state, content=content))
        elif (
            state.type == "m.room.member"
            or (own and state.type == CHECKPOINT)
            or (state.type in _OF_THE_ROOM and not state.state_key)
        ):
            found.append(state)
    return found


def creators_outrank_all(room_version: object) -> bool:
    number = str(room_version).rsplit(".", 1)[-1]
    return (number.isdecimal() and int(number) >= 12) or room_version == "org.matrix.hydra.11"


class RoomState:
    def __init__(self, room_id: str, events: Iterable[StateEvent]) -> None:
        self.room_id = room_id
        self.events: dict[tuple[str, str], StateEvent] = {}
        self._acl: ServerAcl | None = None
        self._room: Room | None = None
        self._changed_users: set[str] = set()
        """Since `_room` was made."""
        self.apply(events)

    def apply(self, events: Iterable[StateEvent]) -> None:
        for event in events:
            self.events[event.type, event.state_key] = event
            if event.type not in _PERSONAL:
                self._room = None
            elif self._room is not None and event.type in ("m.room.member", CLAIM, SPARE):
                self._changed_users.add(event.state_key)
            if event.type == SERVER_ACL:
                self._acl = None

    def follow(self, events: Iterable[StateEvent]) -> tuple[list[StateEvent], bool]:
        """Takes what sync brings. Gives what changed, and whether the state must be read afresh.

        When two events are sent at once, sync describes the later one's branch, and so may bring
        back what the earlier one replaced. An event therefore counts only if it replaces the one
        that is held. A ban counts in any case.
        """
        taken, doubts = [], {}
        for event in events:
            place = event.type, event.state_key
            held = self.events.get(place)
            if held is not None and held.event_id == event.event_id:
                doubts[place] = False  # any doubt came from history that leads up to it
                continue
            is_next = held is None or held.event_id == event.unsigned.replaces_state
            # A demotion undoes the writes that crossed it, and sync may never say so.
            doubts[place] = not is_next or event.type == "m.room.power_levels"
            is_ban = event.type == "m.room.member" and event.content.get("membership") == "ban"
            if is_next or is_ban:
                self.apply([event])
                taken.append(event)
        return taken, any(doubts.values())

    def content(self, event_type: str, state_key: str = "") -> dict[str, Any]:
        event = self.events.get((event_type, state_key))
        return event.content if event else {}

    @property
    def is_world(self) -> bool:
        """A room's type is fixed when it is made, so any other becomes a world by a scene."""
        return self.content("m.room.create").get("type") == WORLD or bool(self.scene_url)

    @property
    def is_encrypted(self) -> bool:
        return (ENCRYPTION, "") in self.events

    @property
    def rotation(self) -> tuple[int, int]:
        """How many milliseconds, and how many messages, one room key may serve."""
        asked = self.content(ENCRYPTION)
        return (
            min(_level(asked, "rotation_period_ms", _ROTATION_MS), _ROTATION_MS),
            min(_level(asked, "rotation_period_msgs", 100), _MAX_ROTATION_MESSAGES),
        )

    @property
    def scene_url(self) -> str:
        return _text(self.content(WORLD), "scene_url")[:_MAX_URL_LENGTH]

    @property
    def has_script(self) -> bool:
        """One of Third Room's, which nothing here runs."""
        return bool(_text(self.content(WORLD), "script_url"))

    @property
    def is_bridged(self) -> bool:
        """A moderator has told the host to take part in the room's group call."""
        return self.content(CONFIG).get(BRIDGE) is True

    @property
    def replacement(self) -> str:
        """The ID of the room that the tombstone names, if there is one."""
        return _room_id(self.content("m.room.tombstone"), "replacement_room")

    @property
    def predecessor(self) -> str:
        return _room_id(self.content("m.room.create").get("predecessor"), "room_id")

    def checkpoints(self) -> list[StateEvent]:
        """The homeserver checked each writer's power at the time, so it counts whatever their
        power is now. Where a room lets ordinary members write them, only trusted ones count."""
        guarded = self.power_to_write(CHECKPOINT) >= TRUSTED_POWER
        return [
            event
            for (event_type, _), event in self.events.items()
            if event_type == CHECKPOINT and (guarded or self.power(event.sender) >= TRUSTED_POWER)
        ]

    def is_joined(self, user_id: str) -> bool:
        """And not shut out by the server ACL."""
        joined = self.content("m.room.member", user_id).get("membership") == "join"
        return joined and not self.is_denied(user_id)

    def is_denied(self, user_id: str) -> bool:
        """Whether the server ACL shuts their homeserver out."""
        if (SERVER_ACL, "") not in self.events:
            return False
        self._acl = self._acl or ServerAcl(self.content(SERVER_ACL))
        return not self._acl.allows(user_id)

    def display_name(self, user_id: str) -> str:
        if guest := read_guest(user_id):
            return guest.display_name
        name = _text(self.content("m.room.member", user_id), "displayname") or user_id
        return f"{name} ({user_id})" if MARK in name.casefold() else name

    def type_for(self, kind: str) -> str:
        """The type of event in which a member keeps their CLAIM or WORLD_MEMBER in this room."""
        named = self.content("m.room.power_levels").get("events")
        return SPARE if isinstance(named, dict) and SPARE in named and kind not in named else kind

    def own_event(self, kind: str, user_id: str) -> StateEvent | None:
        found = (self.events.get((each, user_id)) for each in (self.type_for(kind), kind))
        return max(filter(None, found), key=lambda event: event.origin_server_ts, default=None)

    def own_content(self, kind: str, user_id: str) -> dict[str, Any]:
        event = self.own_event(kind, user_id)
        content = event.content if event else {}
        return {key: content[key] for key in _OF_A_MEMBER[kind] if content.get(key)}

    def as_written(
        self, kind: str, user_id: str, content: dict[str, Any]
    ) -> tuple[str, str, dict[str, Any]]:
        """The type, key and content that say this, and unsay nothing else."""
        if self.type_for(kind) == kind:
            return kind, user_id, content
        kept = self.own_content(WORLD_MEMBER if kind == CLAIM else CLAIM, user_id)
        if (worn := self.avatar_choice(user_id)) and worn.type == GIVEN_AVATAR:
            kept.pop("avatar_url", None)  # written again, it would be the newer
        return SPARE, user_id, kept | content

    @property
    def power_to_claim(self) -> int:
        return self.power_to_write(self.type_for(CLAIM))

    def avatar_choice(self, user_id: str) -> StateEvent | None:
        """The newer of a member's own choice, and one that a trusted bot wrote for them."""
        own = self.own_event(WORLD_MEMBER, user_id)
        if own and own.type == SPARE and not own.content.get("avatar_url"):  # only a claim
            own = None
        given = self.events.get((GIVEN_AVATAR, user_id[1:]))
        if not given or not given.content.get("avatar_url"):
            return own
        is_older = own is not None and own.origin_server_ts >= given.origin_server_ts
        return own if is_older or self.power(given.sender) < TRUSTED_POWER else given

    def avatar_url(self, user_id: str) -> str:
        choice = self.avatar_choice(user_id)
        return _text(choice.content, "avatar_url") if choice else ""

    def power(self, user_id: str) -> float:
        create = self.events.get(("m.room.create", ""))
        if create and creators_outrank_all(create.content.get("room_version")):
            others = create.content.get("additional_creators")
            if user_id == create.sender or (isinstance(others, list) and user_id in others):
                return math.inf
        if ("m.room.power_levels", "") not in self.events:
            return 100 if create and user_id == create.sender else 0
        levels = self.content("m.room.power_levels")
        return _level(levels.get("users"), user_id, _level(levels, "users_default", 0))

    def power_to_write(self, event_type: str) -> int:
        levels = self.content("m.room.power_levels")
        return _level(levels.get("events"), event_type, _level(levels, "state_default", 50))

    @property
    def power_to_post(self) -> int:
        levels = self.content("m.room.power_levels")
        kind = "m.room.encrypted" if self.is_encrypted else "m.room.message"
        return _level(levels.get("events"), kind, _level(levels, "events_default", 0))

    def to_room(self) -> Room:
        """What any member can write costs little, however large the room is."""
        if self._room is None:
            everyone = [key for kind, key in self.events if kind == "m.room.member"]
            self._room = self._with_people(self._empty_room(), everyone)
        elif self._changed_users:
            self._room = self._with_people(self._room, self._changed_users)
        self._changed_users = set()
        return self._room

    def _empty_room(self) -> Room:
        links, banned = {}, set()
        for (event_type, key), event in self.events.items():
            if event_type == GUEST_LINK and (link := event.content) and not link["revoked"]:
                links[key] = GuestLink(
                    event.sender, link["bot"], link["expires"] / 1000, link["build"]
                )
            elif event_type == GUEST_BAN and event.content.get("banned"):
                banned.add(key)
        powers = self.power_to_write(CHECKPOINT), self.power_to_claim
        room = Room(self.room_id, self.scene_url, {}, {}, self._rules(), *powers)
        return replace(room, guest_links=links, banned_guests=frozenset(banned))

    def _with_people(self, room: Room, user_ids: Iterable[str]) -> Room:
        members, claims, names = dict(room.members), dict(room.claims), dict(room.names)
        denied = set(room.denied)
        for user_id in user_ids:
            members.pop(user_id, None)
            claims.pop(user_id, None)
            names.pop(user_id, None)
            if self.is_joined(user_id):
                members[user_id], names[user_id] = self.power(user_id), self.display_name(user_id)
                claim = self.own_event(CLAIM, user_id)
                if claim and self.own_content(CLAIM, user_id) and claim.sender == user_id:
                    claims[user_id] = claim.origin_server_ts
            elif self.is_denied(user_id) and ("m.room.member", user_id) in self.events:
                denied.add(user_id)
        return replace(room, members=members, claims=claims, names=names, denied=frozenset(denied))

    def _rules(self) -> Rules:
        config, default = self.content(CONFIG), Rules()
        hosts, limits, rights = (config.get(key) for key in ("hosts", "limits", "rights"))
        listed = hosts[:MAX_LISTED_HOSTS] if isinstance(hosts, list) else []
        return Rules(
            hosts=tuple(user for user in listed if isinstance(user, str)),
            commands_per_second=max(
                1, _level(limits, "commands_per_second", default.commands_per_second)
            ),
            cards_per_member=_level(limits, "cards_per_member", default.cards_per_member),
            spawn=_level(rights, "spawn", default.spawn),
            grab=_level(rights, "grab", default.grab),
            edit_all=_level(rights, "edit_all", default.edit_all),
            fly=_level(rights, "fly", default.fly),
            stage=_level(rights, "stage", default.stage),
            define=_level(rights, "define", default.define),
            acoustics=_acoustics(config.get("voice")),
        )


def _acoustics(voice: object) -> Acoustics:
    """In hundredths, since an event holds no floats."""

    def read(key: str, default: float, low: float, high: float) -> float:
        return min(max(_level(voice, key, round(100 * default)) / 100, low), high)

    default = Acoustics()
    return Acoustics(
        read("reference_cm", default.reference_m, *REFERENCE_M),
        read("rolloff_percent", default.rolloff, *ROLLOFF),
        read("earshot_cm", default.earshot_m, *EARSHOT_M),
    )


def _text(content: dict[str, Any], key: str) -> str:
    value = content.get(key)
    return value if isinstance(value, str) else ""


def _room_id(content: object, key: str) -> str:
    value = _text(content, key) if isinstance(content, dict) else ""
    return value if re.fullmatch(r"![!->@-~]{1,254}", value) else ""


def _level(content: object, key: str, default: int) -> int:
    """Up to room version 9, a power level may be a number in a string."""
    value = content.get(key) if isinstance(content, dict) else None
    if isinstance(value, str) and re.fullmatch(r"\s*[+-]?[0-9]{1,16}\s*", value):
        return int(value)
    return value if type(value) is int else default
