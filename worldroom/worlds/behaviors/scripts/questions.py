"""A script's `world`: each method, what it answers in JSON, and what it costs the host."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import msgspec

from worldroom.worlds.behaviors.active import ActiveCard
from worldroom.worlds.behaviors.card_world import CardWorld
from worldroom.worlds.behaviors.scripts import limits
from worldroom.worlds.errors import Refused

_SCAN_FUEL = 1_000
"""For each card that is looked at."""
_FOUND_FUEL = 40_000
"""For each card or person that is described."""
_RAY_FUEL = 100_000
_INFINITIES = {math.inf: msgspec.Raw(b"1e999"), -math.inf: msgspec.Raw(b"-1e999")}

_DIRECT: dict[str, Callable[..., object]] = {
    name: getattr(CardWorld, name)
    for name in (
        *("spawn", "delete", "throw", "send", "after", "every", "cancel"),
        *("say", "log", "place", "seat", "unseat", "travel"),
    )
}


class Questions:
    def __init__(self, world: CardWorld, charge: Callable[[int], None]) -> None:
        self._world = world
        self._charge = charge

    def answer(self, method: str, arguments: list[Any]) -> bytes:
        """Raises Refused."""
        if (function := _DIRECT.get(method) or _ADAPTED.get(method)) is None:
            raise Refused("The world has no such method.")
        least, most = _COUNTS[method]
        if not least <= len(arguments) <= most:
            count = f"{most}" if least == most else f"{least} to {most}"
            raise Refused(f"world.{method} takes {count} argument{'s' * (count != '1')}.")
        return msgspec.json.encode(
            [function(self._world if method in _DIRECT else self, *arguments)]
        )

    def time(self) -> float:
        return self._world.time

    def random(self) -> list[float]:
        return [self._world.random() for _ in range(limits.RANDOMS)]

    def power(self, user_id: object) -> object:
        if not isinstance(user_id, str):
            raise Refused("world.power takes a user ID, such as event.userId.")
        level = self._world.power(user_id)
        return _INFINITIES.get(level, level)

    def people(self) -> object:
        people = self._world.people()
        self._charge(_FOUND_FUEL * len(people))
        return {
            visit: {
                "visit": visit,
                "userId": person.user_id,
                "name": person.name,
                "position": person.position,
                "rotation": person.rotation,
                "stance": person.stance,
            }
            for visit, person in people.items()
        }

    def card(self, card_id: Any) -> object:
        card = self._world.card(card_id)
        return None if card is None else self._describe(card)

    def cards(self, wanted: Any = None) -> object:
        wanted = {} if wanted is None else wanted
        if not (isinstance(wanted, dict) and wanted.keys() <= {"name", "behavior", "under"}):
            raise Refused("world.cards takes an object with any of name, behavior and under.")
        self._charge(_SCAN_FUEL * len(self._world._surroundings.world.cards))
        found = self._world.cards(**wanted)
        self._charge(_SCAN_FUEL * 5 * len(found))
        described, size = [], 0
        for card in found:
            described.append(data := self._describe(card))
            if (size := size + len(data)) > limits.MAX_ANSWER_BYTES:
                raise Refused(
                    f"Those cards hold over {limits.MAX_ANSWER_BYTES // 1024} KiB. "
                    "Ask world.cards for fewer, by name, behavior or under."
                )
        return described

    def cast_ray(self, origin: Any, direction: Any, reach: Any = 1000.0) -> object:
        self._charge(_RAY_FUEL)
        hit = self._world.cast_ray(origin, direction, reach)
        return hit and {
            "position": hit.position,
            "normal": hit.normal,
            "distance": hit.distance,
            "cardId": hit.card_id,
        }

    def edit(self, card_id: Any, changes: Any) -> None:
        self._world.edit(card_id, changes)
        if (card := self._world._live(card_id)) is not None:  # all of it will be checked again
            self._charge(limits.BYTE_OUT_FUEL * len(msgspec.json.encode(card.spec)))

    def _describe(self, card: ActiveCard) -> msgspec.Raw:
        data = msgspec.json.encode(
            {
                "id": card.id,
                "owner": card.owner,
                "holder": card.holder,
                "position": card.position,
                "rotation": card.rotation,
                "scale": card.scale,
                "spec": card._card.spec,
            }
        )
        self._charge(_FOUND_FUEL + limits.BYTE_IN_FUEL * len(data))
        return msgspec.Raw(data)


def _counts(function: Callable[..., object]) -> tuple[int, int]:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    return sum(each.default is each.empty for each in parameters), len(parameters)


_ADAPTED: dict[str, Callable[..., object]] = {
    "time": Questions.time,
    "random": Questions.random,
    "power": Questions.power,
    "people": Questions.people,
    "card": Questions.card,
    "cards": Questions.cards,
    "edit": Questions.edit,
    "castRay": Questions.cast_ray,
}
_COUNTS = {name: _counts(function) for name, function in (_DIRECT | _ADAPTED).items()}
