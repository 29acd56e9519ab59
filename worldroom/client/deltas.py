"""A stay's view as creates, updates and deletes, found by comparing it with what was last told."""

import asyncio
from typing import Any, TypeAlias

import msgspec

from worldroom.client.streams import Broadcast
from worldroom.client.view import Card, Kind, View
from worldroom.worlds import cards

Delta: TypeAlias = dict[str, Any]
_Fields: TypeAlias = dict[str, bytes]
"""As JSON, in which 1 and true differ."""

RATES = (0.1, 60.0)
_MAX_NAP_S = 0.25
"""So that even a slow stream ends soon after its stay."""


class Deltas:
    """It holds one view and no queue, however slowly it is read."""

    def __init__(self, view: View, stay_events: Broadcast, rate: float) -> None:
        self._view = view
        self._stay_events = stay_events
        self._period_s = 1 / rate
        self._due: float | None = None
        self._told: dict[Kind, dict[str, tuple[object, _Fields]]] = {"person": {}, "card": {}}
        self._cards: dict[str, Card] | None = None

    def __aiter__(self) -> "Deltas":
        return self

    async def __anext__(self) -> list[Delta]:
        loop = asyncio.get_running_loop()
        while not self._stay_events.closed:
            if self._due is not None and (left_s := self._due - loop.time()) > 1e-6:
                await asyncio.sleep(min(left_s, _MAX_NAP_S))
                continue
            is_first, self._due = self._due is None, loop.time() + self._period_s
            if (found := self._compare()) or is_first:
                return found
        raise self._stay_events.error or StopAsyncIteration

    def _compare(self) -> list[Delta]:
        found = self._changes("person", self._view.people())
        if (now := self._view.cards()) is not self._cards:
            self._cards = now
            found += self._changes("card", now)
        return found

    def _changes(self, kind: Kind, now: dict[str, Any]) -> list[Delta]:
        told = self._told[kind]
        gone = [key for key in told if key not in now]
        found: list[Delta] = [{"op": "delete", "kind": kind, "id": key} for key in gone]
        for key in gone:
            del told[key]
        for key, thing in now.items():
            was, before = told.get(key, (None, {}))
            if thing is was or (kind == "person" and thing == was):
                continue
            after = self._fields(thing, was, before)
            told[key] = (thing, after)
            fields = {
                name: msgspec.json.decode(value)
                for name, value in after.items()
                if value != before.get(name)
            }
            if fields:
                op = "update" if before else "create"
                found.append({"op": op, "kind": kind, "id": key, "fields": fields})
        return found

    def _fields(self, thing: Any, was: Any, before: _Fields) -> _Fields:
        names = [name for name in thing.__slots__ if name not in ("id", "spec")]
        fields = {name: msgspec.json.encode(getattr(thing, name)) for name in names}
        if not isinstance(thing, Card):
            return fields
        if was is not None and was.spec is thing.spec:
            return {"spec": before["spec"]} | fields
        # From the replica, since the user may have changed the card's copy.
        spec: cards.Spec = self._view.replica.cards[thing.id].state.spec
        return {"spec": msgspec.json.encode(spec)} | fields
