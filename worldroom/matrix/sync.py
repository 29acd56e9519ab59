"""The sync loop. It delivers what happens from now on, and nothing from before."""

import asyncio
import json
import logging
import random
import secrets
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

import msgspec

from worldroom.matrix.errors import LoggedOut, RateLimited
from worldroom.matrix.ignoring import IGNORE_LIST
from worldroom.matrix.session import Session, v3
from worldroom.matrix.state import StateEvent, read_state_events
from worldroom.replication.signals import SIGNAL_TYPES
from worldroom.worlds.errors import WorldroomError

LONG_POLL_S = 30
FIRST_RETRY_S = 0.5
MAX_RETRY_S = 15.0
_MAX_DRAIN_ROUNDS = 1000
_NOTHING = {"not_types": ["*"]}

log = logging.getLogger(__name__)


class ChatLine(msgspec.Struct, frozen=True):
    sender: str
    text: str


class RoomNews(msgspec.Struct, frozen=True):
    state: list[StateEvent]
    chat: list[ChatLine]
    redacted: list[str] = []
    """Event IDs. Sync does not send a state event again when it is redacted."""


class ToDevice(msgspec.Struct, frozen=True):
    sender: str
    type: str
    content: dict[str, Any]


class Batch(msgspec.Struct, frozen=True, omit_defaults=True):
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


async def sync_until_logged_out(
    session: Session, since: str | None, deliver: Callable[[Batch], None]
) -> None:
    retry_s = FIRST_RETRY_S
    while True:
        try:
            if since is None:
                batch = Batch(await _present_moment(session))
            else:
                # After a failure, ask for an answer at once, so that recovery is seen at once.
                wait_s = LONG_POLL_S if retry_s == FIRST_RETRY_S else 0
                batch = read_batch(await _sync(session, since, wait_s, _filter()), session.user_id)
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
    for section in ("leave", "join"):
        for room_id, room in body.get("rooms", {}).get(section, {}).items():
            timeline = _events(room, "timeline")
            state = read_state_events(_events(room, "state") + timeline)
            rooms[room_id] = RoomNews(
                state, _chat_since_joining(timeline, user_id), _redacted(timeline)
            )
    signals = []
    for event in _events(body, "to_device"):
        if str(event.get("type")) in SIGNAL_TYPES:
            try:
                signals.append(msgspec.json.decode(msgspec.json.encode(event), type=ToDevice))
            except (msgspec.MsgspecError, UnicodeError, RecursionError):
                continue
    changed = any(event.get("type") == IGNORE_LIST for event in _events(body, "account_data"))
    return Batch(str(body["next_batch"]), rooms, signals, ignore_list_changed=changed)


async def _present_moment(session: Session) -> str:
    """A sync token for now, with the signals that waited for this device thrown away."""
    since = None
    # Synapse answers a repeated request from a cache, with a token minutes old. The made-up
    # event type makes this request a new one.
    no_rooms = _filter(rooms=[]) | {"presence": {"not_types": ["*", secrets.token_hex(8)]}}
    for _ in range(_MAX_DRAIN_ROUNDS):
        body = await _sync(session, since, 0, no_rooms)
        since = str(body["next_batch"])
        if not _events(body, "to_device"):
            break
    assert since is not None
    return since


def _filter(**room: object) -> dict[str, object]:
    room |= {"ephemeral": _NOTHING, "account_data": _NOTHING, "timeline": {"limit": 100}}
    return {"presence": _NOTHING, "account_data": {"types": [IGNORE_LIST]}, "room": room}


async def _sync(session: Session, since: str | None, wait_s: int, wanted: object) -> Any:
    # Not nio's sync(), whose parser takes the batch as a whole and drops some state events.
    query = {"timeout": wait_s * 1000, "filter": json.dumps(wanted), "set_presence": "offline"}
    path = f"{v3('sync')}?{urlencode(query | ({'since': since} if since else {}))}"
    return await session.request("GET", path, timeout_s=wait_s + 20)


def _events(parent: dict[str, Any], section: str) -> list[dict[str, Any]]:
    return [event for event in parent.get(section, {}).get("events", []) if isinstance(event, dict)]


def _redacted(timeline: list[dict[str, Any]]) -> list[str]:
    redactions = (event for event in timeline if event.get("type") == "m.room.redaction")
    # Room version 11 moved the key into the content.
    places = (place for event in redactions for place in (event, event.get("content")))
    found = (place.get("redacts") for place in places if isinstance(place, dict))
    return [event_id for event_id in found if isinstance(event_id, str) and event_id.isascii()]


def _chat_since_joining(timeline: list[dict[str, Any]], user_id: str) -> list[ChatLine]:
    """The first sync after joining a room brings some of its history."""
    lines: list[ChatLine] = []
    for event in timeline:
        content = event.get("content")
        if not isinstance(content, dict):
            continue
        if event.get("type") == "m.room.member" and event.get("state_key") == user_id:
            before = event.get("unsigned", {}).get("prev_content", {})
            if content.get("membership") == "join" != before.get("membership"):
                lines.clear()
        elif event.get("type") == "m.room.message" and isinstance(content.get("body"), str):
            text = content["body"].encode(errors="replace").decode()
            lines.append(ChatLine(str(event.get("sender")), text))
    return lines
