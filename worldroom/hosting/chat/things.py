"""The commands that need the world awake. Its host judges each change as the sender's own."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterable
from pathlib import PurePosixPath

from worldroom.client.errands import whole_ledger
from worldroom.client.visit import Visit
from worldroom.hosting.chat import files, language, placing
from worldroom.hosting.chat.answers import Answer
from worldroom.hosting.chat.call import Call, power_to_be_trusted
from worldroom.hosting.chat.language import called, folded, plain
from worldroom.hosting.chat.telling import MAX_LISTED, listing
from worldroom.replication.messages import Behalf, Delete, Spawn, Undo
from worldroom.worlds import definitions, scene_cards
from worldroom.worlds.errors import Refused
from worldroom.worlds.ledger import Ledger, Version

UNDO_MS = 10 * 60_000
LATE_MS = 60_000
"""A `clear` spares what changed this long after it was sent. It allows for clocks that differ."""
MAX_CLEARING_S = 120
"""At the sender's rate of commands, which by default makes 6,000 objects."""
_BY_CHAT = "chat:"


@contextlib.asynccontextmanager
async def inside(call: Call) -> AsyncIterator[tuple[Visit, Ledger]]:
    call.require_world()
    call.require_of_bot(power_to_be_trusted(call.state))
    async with call.resident.awake() as stay:
        visit = await stay.present()
        yield visit, await whole_ledger(visit)


async def object_(call: Call) -> Answer:
    request = call.request
    call.require(call.state.to_room().rules.spawn, "Making objects")
    async with inside(call) as (visit, ledger):
        if ledger.get(request.key) is not None:
            return Answer("That file is an object of yours now.")
        taken = await files.take(call, placing.fit)
        name = plain(request.words) or PurePosixPath(taken.name).stem
        spec = taken.found.keys | {"name": name, "dataLocation": taken.url}
        spec |= await placing.place(visit, request.sender, taken.found.radius_m)
        await visit.command(Spawn(0, request.key, spec, behalf=_behalf(call)))
    return Answer(f"{name} is an object of yours now, at {_where(spec)}.{taken.notice}")


async def objects(call: Call) -> Answer:
    async with inside(call) as (_, ledger):
        found = _objects(ledger)
    if words := call.request.words:
        owner = _person(call, words, (each.owner for each in found))
        found = [each for each in found if each.owner == owner]
    found = _outermost(found)
    if not found:
        return Answer("There are no such objects." if words else "There are no objects.")
    newest = sorted(found, key=lambda each: each.at, reverse=True)[:MAX_LISTED]
    lines = [
        f"{_name(each) or 'unnamed'} [{each.card}], of {called(call.state, each.owner)}, "
        f"at {_where(each.spec or {})}"
        for each in newest
    ]
    return Answer(listing(f"Objects: {len(found):,}", lines, len(found)))


async def clear(call: Call) -> Answer:
    sender, rules = call.request.sender, call.state.to_room().rules
    rate = min(rules.commands_per_second, call.house.settings.quotas.commands_per_person_per_second)
    async with inside(call) as (visit, ledger):
        began_at = _first_deletion_at(call, ledger)
        found = [each for each in _objects(ledger) if _was_there(call, each, began_at)]
        chosen = _outermost(_chosen(call, found, must_match=began_at is None))
        if any(each.owner != sender for each in chosen):
            call.require(rules.edit_all, "Clearing others' objects")
        if not chosen and began_at is None:
            return Answer("There is nothing to clear.")
        due, left = chosen[: rate * MAX_CLEARING_S], len(chosen) - rate * MAX_CLEARING_S
        tried_at = int(time.time() * 1000) - 1000
        await _delete(call, visit, due, rate)
        since = language.write_time(began_at or _first_deletion_at(call, ledger) or tried_at)
    done = f"Objects cleared: {len(due):,}." if began_at is None else "The objects are cleared."
    more = f" {left:,} are left, so send it again." if left > 0 else ""
    return Answer(
        f"{done}{more} To bring them back, someone with power {rules.edit_all} can say: "
        f"!world undo {sender} since {since}"
    )


async def undo(call: Call) -> Answer:
    post = call.request.post
    call.require(call.state.to_room().rules.edit_all, "Undoing")
    words, since_ms = language.split_time(call.request.words, post.at_ms)
    if not words:
        raise Refused(
            "Say whose changes, and of how long, as in: !world undo @name:example.org 30m"
        )
    since_ms = max(0, post.at_ms - UNDO_MS) if since_ms is None else since_ms
    async with inside(call) as (visit, ledger):
        person, behalf = _person(call, words, (v.by for v in ledger.snapshot())), _behalf(call)
        what = f"what {called(call.state, person)} did since {language.write_time(since_ms)}"
        if ledger.has_applied(behalf.user_id, behalf.key):
            return Answer(f"I undid {what}.")
        count = (await visit.command(Undo(0, person, since_ms, behalf=behalf))).count
    return Answer(f"I undid {what}. Objects put back or removed: {count:,}")


def _behalf(call: Call, part: str = "") -> Behalf:
    return Behalf(call.request.sender, f"{_BY_CHAT}{call.request.key}:{part}")


def _was_there(call: Call, card: Version, began_at: int | None) -> bool:
    """A `clear` may run late, or again after a restart. An earlier command may be as late."""
    in_time = card.at < call.request.post.at_ms + LATE_MS or card.command.startswith(_BY_CHAT)
    return in_time and (began_at is None or card.at < began_at)


def _first_deletion_at(call: Call, ledger: Ledger) -> int | None:
    key = _behalf(call).key
    return min(
        (each.at for each in ledger.snapshot() if each.command.startswith(key)), default=None
    )


async def _delete(call: Call, visit: Visit, cards: list[Version], per_second: int) -> None:
    for start in range(0, len(cards), per_second):
        await asyncio.sleep(1 if start else 0)
        some = cards[start : start + per_second]
        deleting = (visit.command(Delete(0, v.card, behalf=_behalf(call, v.card))) for v in some)
        for outcome in await asyncio.gather(*deleting, return_exceptions=True):
            if isinstance(outcome, BaseException) and "There is no card" not in str(outcome):
                raise outcome


def _objects(ledger: Ledger) -> list[Version]:
    return [
        each
        for each in ledger.current()
        if each.spec is not None
        and not (scene_cards.is_scenes(each.card) or definitions.is_definition(each.card))
    ]


def _outermost(cards: list[Version]) -> list[Version]:
    """A group goes by its parent."""
    ids = {each.card for each in cards}
    return [each for each in cards if (each.spec or {}).get("parent") not in ids]


def _chosen(call: Call, found: list[Version], *, must_match: bool) -> list[Version]:
    request = call.request
    wanted = folded(request.words)
    if wanted in ("all", "everything"):
        return found
    own = [each for each in found if each.owner == request.sender]
    if wanted in ("", "me", "mine"):
        return own
    is_person = wanted.startswith("@") or set(request.post.pills) - {call.bot}
    if not is_person:
        if by_id := [each for each in found if each.card == request.words.strip("[]")]:
            return by_id
        if named := [each for each in found if folded(_name(each)) == wanted]:
            if not must_match:  # the sender's own of that name may have been the ones meant
                return [each for each in named if each.owner == request.sender]
            return [each for each in named if each.owner == request.sender] or named
    owners = (each.owner for each in found)
    person = language.find_person(call.state, request, request.words, call.bot, owners)
    if person is None and must_match:
        raise Refused(f"No object or person is called {plain(request.words)}. See: !world objects")
    return [each for each in found if each.owner == person]


def _person(call: Call, words: str, others: Iterable[str]) -> str:
    person = language.find_person(call.state, call.request, words, call.bot, filter(None, others))
    if person is None:
        raise Refused(f"I know nobody called {plain(words)}. Name them as in @name:example.org")
    return person


def _name(card: Version) -> str:
    return plain(str((card.spec or {}).get("name") or ""))


def _where(spec: dict[str, object]) -> str:
    place = spec.get("translation")
    metres = place if isinstance(place, list | tuple) else (0, 0, 0)
    return ", ".join(f"{round(each, 1) + 0.0:g}" for each in metres)
