"""The sync loop. It delivers what happens from now on, and nothing from before."""

import asyncio
import contextlib
import json
import logging
import random
import secrets
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, TypeAlias
from urllib.parse import urlencode

import msgspec

from worldroom.matrix.encryption.signatures import ONE_TIME_KEY
from worldroom.matrix.errors import LoggedOut, RateLimited
from worldroom.matrix.ignoring import IGNORE_LIST
from worldroom.matrix.invitations import Invitation, read_invitations
from worldroom.matrix.posts import Post, object_at, read_post
from worldroom.matrix.session import Session, v3
from worldroom.matrix.state import StateEvent, read_state_events
from worldroom.replication.signals import GUEST_KEY, SIGNAL_TYPES
from worldroom.worlds.errors import WorldroomError

ENCRYPTED = "m.room.encrypted"
TURN = "dev.worldroom.turn"
"""To-device, between bots: the sender is seeing to someone's chat commands."""
CALL_TYPES = (*SIGNAL_TYPES, "m.call.negotiate")
"""The last is for the bridge."""
LONG_POLL_S = 30
FIRST_RETRY_S = 0.5
MAX_RETRY_S = 15.0
MAX_SIGNAL_DEPTH = 16
_MAX_DRAIN_ROUNDS = 1000
_NOTHING = {"not_types": ["*"]}

log = logging.getLogger(__name__)


class ChatLine(msgspec.Struct, frozen=True):
    sender: str
    text: str
    guest: str = ""
    """For whom the sender says that it speaks. `RoomWatch` checks that."""
    encrypted: bool = False
    post: Post | None = None


class RoomNews(msgspec.Struct, frozen=True):
    state: list[StateEvent]
    chat: list[ChatLine]
    redacted: list[str] = []
    """Event IDs. Sync does not send a state event again when it is redacted."""
    limited: bool = False
    """More was said than one sync brings."""


class ToDevice(msgspec.Struct, frozen=True):
    sender: str
    type: str
    content: dict[str, Any]
    encrypted: bool = False
    """It came by Olm from the very device that its content names, or from this one."""


class SealedEvent(msgspec.Struct, frozen=True):
    room_id: str
    sender: str
    event_id: str
    content: dict[str, Any]
    origin_server_ts: int = 0


class Sealed(msgspec.Struct, frozen=True):
    """The part of a sync that is for whoever holds the device's keys."""

    to_device: list[dict[str, Any]]
    events: list[SealedEvent]
    changed_users: list[str]
    """Their devices are not what they were."""
    one_time_keys: int
    fallback_used: bool
    is_backlog: bool
    """It waited while we were away: its room keys count, and its signals do not."""


Unsealed: TypeAlias = ToDevice | tuple[str, ChatLine]
"""A signal, or a room ID and a line said there."""
Unseal: TypeAlias = Callable[[Sealed], Awaitable[list[Unsealed]]]


class Batch(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    since: str | None = None
    """Where the next sync starts."""
    rooms: dict[str, RoomNews] = {}
    signals: list[ToDevice] = []
    problem: str | None = None
    """Why the last sync failed."""
    logged_out: bool = False
    gap: bool = False
    """Batches may have been missed, so room state must be read again."""
    ignore_list_changed: bool = False
    invitations: list[Invitation] = []

    def signals_of(self, room_id: str) -> list[ToDevice]:
        return self._signals_by_room.get(room_id, [])

    @cached_property
    def _signals_by_room(self) -> dict[str, list[ToDevice]]:
        """Each of a bot's thousands of rooms looks at each batch."""
        found: dict[str, list[ToDevice]] = {}
        for each in self.signals:
            room_id = each.content.get("room_id" if each.type == TURN else "conf_id")
            if isinstance(room_id, str):
                found.setdefault(room_id, []).append(each)
        return found

    def including(self, unsealed: list[Unsealed]) -> "Batch":
        rooms, signals = dict(self.rooms), list(self.signals)
        for each in unsealed:
            if isinstance(each, ToDevice):
                signals.append(each)
            else:
                room_id, line = each
                news = rooms.get(room_id, RoomNews([], []))
                rooms[room_id] = msgspec.structs.replace(news, chat=[*news.chat, line])
        return msgspec.structs.replace(self, rooms=rooms, signals=signals)


async def _no_keys(sealed: Sealed) -> list[Unsealed]:
    return []


async def sync_until_logged_out(
    session: Session, since: str | None, deliver: Callable[[Batch], None], unseal: Unseal = _no_keys
) -> None:
    retry_s = FIRST_RETRY_S
    while True:
        try:
            if since is None:
                batch = Batch(await _present_moment(session, unseal))
            else:
                # After a failure, ask for an answer at once, so that recovery is seen at once.
                wait_s = LONG_POLL_S if retry_s == FIRST_RETRY_S else 0
                body = await _sync(session, since, wait_s, _filter())
                batch = read_batch(body, session.user_id)
                batch = batch.including(await unseal(_read_sealed(body, session.user_id)))
        except LoggedOut as error:
            deliver(Batch(since, problem=str(error), logged_out=True))
            return
        except Exception as error:
            known = isinstance(error, WorldroomError)
            problem = str(error) if known else f"The homeserver's sync is unreadable: {error!r}"
            if retry_s == FIRST_RETRY_S:
                log.warning("%s Retrying.", problem)
            deliver(Batch(since, problem=problem))
            asked_s = min(error.retry_after_s, 300) if isinstance(error, RateLimited) else 0
            await asyncio.sleep(max(asked_s, retry_s * random.uniform(0.7, 1)))
            retry_s = min(2 * retry_s, MAX_RETRY_S)
        else:
            deliver(batch)
            since, retry_s = batch.since, FIRST_RETRY_S


def read_batch(body: dict[str, Any], user_id: str) -> Batch:
    """Events are read one by one, so that a malformed one costs only itself."""
    rooms = {}
    for room_id, room in _rooms(body):
        timeline = _events(room, "timeline")
        state = read_state_events(_events(room, "state") + timeline)
        chat = list(filter(None, map(read_plain_chat, _since_joining(timeline, user_id))))
        limited = room.get("timeline", {}).get("limited") is True
        rooms[room_id] = RoomNews(state, chat, _redacted(timeline), limited)
    signals = []
    for event in _events(body, "to_device"):
        if str(event.get("type")) in (*CALL_TYPES, TURN) and is_shallow(event.get("content")):
            try:
                plain = msgspec.json.encode(event | {"encrypted": False})
                signals.append(msgspec.json.decode(plain, type=ToDevice))
            except (msgspec.MsgspecError, UnicodeError, RecursionError):
                continue
    changed = any(event.get("type") == IGNORE_LIST for event in _events(body, "account_data"))
    since, invitations = str(body["next_batch"]), read_invitations(body, user_id)
    return Batch(since, rooms, signals, ignore_list_changed=changed, invitations=invitations)


async def pending_invitations(session: Session) -> list[Invitation]:
    """A sync from no token takes nothing out of the device's inbox."""
    wanted = _filter() | _never_cached()
    wanted["room"] = dict.fromkeys(("state", "timeline", "ephemeral", "account_data"), _NOTHING)
    return read_invitations(await _sync(session, None, 0, wanted), session.user_id)


def read_chat(
    sender: str,
    event_type: object,
    content: dict[str, Any],
    *,
    encrypted: bool = False,
    event: SealedEvent | dict[str, Any] | None = None,
) -> ChatLine | None:
    """`event` is the one that `content` came in."""
    if event_type != "m.room.message" or not isinstance(content.get("body"), str):
        return None
    text = content["body"].encode(errors="replace").decode()
    named = content.get(GUEST_KEY)
    guest = named[:255].encode(errors="replace").decode() if isinstance(named, str) else ""
    fields = msgspec.structs.asdict(event) if isinstance(event, SealedEvent) else event or {}
    return ChatLine(sender, text, guest, encrypted, read_post(fields, content))


def read_plain_chat(event: dict[str, Any]) -> ChatLine | None:
    content = object_at(event, "content")
    return read_chat(str(event.get("sender")), event.get("type"), content, event=event)


def read_sealed_event(room_id: str, event: dict[str, Any]) -> SealedEvent | None:
    if event.get("type") == ENCRYPTED and event.get("content") and "state_key" not in event:
        with contextlib.suppress(msgspec.MsgspecError, UnicodeError, RecursionError):
            placed = msgspec.json.encode(event | {"room_id": room_id})
            return msgspec.json.decode(placed, type=SealedEvent)
    return None


def is_shallow(value: object, levels: int = MAX_SIGNAL_DEPTH) -> bool:
    """JSON that could just be read may be too deep to write again, for a page or a process."""
    if not isinstance(value, dict | list):
        return True
    inside = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(is_shallow(each, levels - 1) for each in inside)


def _read_sealed(body: dict[str, Any], user_id: str, is_backlog: bool = False) -> Sealed:
    events = []
    for room_id, room in _rooms(body):
        for event in _since_joining(_events(room, "timeline"), user_id):
            if sealed := read_sealed_event(room_id, event):
                events.append(sealed)
    lists = body.get("device_lists") or {}
    unused = body.get("device_unused_fallback_key_types")
    return Sealed(
        [event for event in _events(body, "to_device") if event.get("type") == ENCRYPTED],
        events,
        [user for key in ("changed", "left") for user in lists.get(key) or ()],
        (body.get("device_one_time_keys_count") or {}).get(ONE_TIME_KEY, 0),
        unused is not None and ONE_TIME_KEY not in unused,
        is_backlog,
    )


async def _present_moment(session: Session, unseal: Unseal) -> str:
    """A sync token for now, with the signals that waited for this device thrown away."""
    since = None
    no_rooms = _filter(rooms=[]) | _never_cached()
    for _ in range(_MAX_DRAIN_ROUNDS):
        body = await _sync(session, since, 0, no_rooms)
        await unseal(_read_sealed(body, session.user_id, is_backlog=True))
        since = str(body["next_batch"])
        if not _events(body, "to_device"):
            break
    assert since is not None
    return since


def _never_cached() -> dict[str, object]:
    """Synapse answers a repeated request from a cache, with a token minutes old. A made-up event
    type makes the request a new one."""
    return {"presence": {"not_types": ["*", secrets.token_hex(8)]}}


def _filter(**room: object) -> dict[str, object]:
    room |= {"ephemeral": _NOTHING, "account_data": _NOTHING, "timeline": {"limit": 100}}
    return {"presence": _NOTHING, "account_data": {"types": [IGNORE_LIST]}, "room": room}


async def _sync(session: Session, since: str | None, wait_s: int, wanted: object) -> Any:
    # Not nio's sync(), whose parser takes the batch as a whole and drops some state events.
    query = {"timeout": wait_s * 1000, "filter": json.dumps(wanted), "set_presence": "offline"}
    path = f"{v3('sync')}?{urlencode(query | ({'since': since} if since else {}))}"
    return await session.request("GET", path, timeout_s=wait_s + 20)


def _rooms(body: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    sections = (body.get("rooms", {}).get(section, {}) for section in ("leave", "join"))
    return [room for section in sections for room in section.items()]


def _events(parent: dict[str, Any], section: str) -> list[dict[str, Any]]:
    return [event for event in parent.get(section, {}).get("events", []) if isinstance(event, dict)]


def _redacted(timeline: list[dict[str, Any]]) -> list[str]:
    redactions = (event for event in timeline if event.get("type") == "m.room.redaction")
    # Room version 11 moved the key into the content.
    places = (place for event in redactions for place in (event, event.get("content")))
    found = (place.get("redacts") for place in places if isinstance(place, dict))
    return [event_id for event_id in found if isinstance(event_id, str) and event_id.isascii()]


def _since_joining(timeline: list[dict[str, Any]], user_id: str) -> list[dict[str, Any]]:
    """The first sync after joining a room brings some of its history."""
    events: list[dict[str, Any]] = []
    for event in timeline:
        content = event.get("content")
        if not isinstance(content, dict):
            continue
        if event.get("type") == "m.room.member" and event.get("state_key") == user_id:
            before = event.get("unsigned", {}).get("prev_content", {})
            if content.get("membership") == "join" != before.get("membership"):
                events.clear()
        events.append(event)
    return events
