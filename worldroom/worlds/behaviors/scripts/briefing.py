"""Telling one machine of its calls, in JSON.

Parsing a spec is most of the cost of a simple step, so the machine keeps the specs of its steps in
numbered slots. One is sent again only once something else has changed it. A call is one of:

    slot                                        a step, with the same dt as the last
    [slot, dt]                                  a step
    [slot, argument, hook, ID, spec, forget]    slot is null unless the spec is to be kept, and
                                                forget empties all the slots first
"""

import msgspec

from worldroom.worlds.behaviors.calls import Call, CardEvent
from worldroom.worlds.cards import Spec
from worldroom.worlds.groups import LiveCard

_NUMBERS = frozenset((int, float))
_MAX_KEPT_BYTES = 256 * 1024
"""Of JSON. Then all is forgotten, and with it the cards that have gone."""


class Briefing:
    def __init__(self) -> None:
        self.spec_bytes = 0
        """Of the last call's card, roughly."""
        self.filled_a_slot = False
        """In the last call."""
        self._slots: dict[str, tuple[int, int]] = {}
        """By card ID: its slot, and the size of its spec."""
        self._specs: dict[str, Spec] = {}
        """By card ID: the very spec that its slot is a copy of."""
        self._kept_bytes = 0
        self._dt: object = None

    def write(self, call: Call) -> bytes:
        card, argument = call.role.card, call.argument
        self.filled_a_slot = False
        if call.hook != "step":
            told = _fields(argument) if isinstance(argument, CardEvent) else None
            data = msgspec.json.encode((None, told, call.hook, card.id, card.spec, False))
            self.spec_bytes = len(data)
            return data
        same_dt, self._dt = argument == self._dt, argument
        if forget := self._kept_bytes > _MAX_KEPT_BYTES:
            self._slots, self._specs, self._kept_bytes = {}, {}, 0
        elif self._specs.pop(card.id, None) is card.spec:
            slot, self.spec_bytes = self._slots[card.id]
            return msgspec.json.encode(slot if same_dt else (slot, argument))
        slot = self._slots[card.id][0] if card.id in self._slots else len(self._slots)
        data = msgspec.json.encode((slot, argument, "step", card.id, card.spec, forget))
        self.spec_bytes, self.filled_a_slot = len(data), True
        self._slots[card.id] = slot, len(data)
        self._kept_bytes += len(data)
        return data

    def note_step(self, card: LiveCard, before: Spec, changes: Spec, told_bytes: int) -> None:
        """After one that succeeded. Unless the card took just those changes, it is sent again."""
        spec = card.spec
        if len(spec) > len(before) or not _NUMBERS.issuperset(map(type, changes.values())):
            self._kept_bytes += told_bytes
            self._slots[card.id] = self._slots[card.id][0], len(msgspec.json.encode(spec))
        if spec == before | changes:
            self._specs[card.id] = spec


def _fields(event: CardEvent) -> dict[str, object]:
    return {
        "type": event.type,
        "visit": event.visit,
        "userId": event.user_id,
        "cardId": event.card_id,
        "part": event.part,
        "name": event.name,
        "text": event.text,
        "data": event.data,
        "position": event.position,
        "from": event.from_,
        "to": event.to,
    }
