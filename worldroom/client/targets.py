"""From what a program names as a target to where that is now."""

import asyncio
import math
from collections.abc import Iterable
from typing import TypeAlias

from worldroom.client.arguments import card_id, vector
from worldroom.client.view import Card, Nearby, View
from worldroom.replication.hand import bulk_of
from worldroom.replication.replica import Replica, SeenCard
from worldroom.worlds import space
from worldroom.worlds.bulk import Bulk
from worldroom.worlds.errors import Refused
from worldroom.worlds.space import Vec3
from worldroom.worlds.walking.approach import Aim

Named: TypeAlias = str | Card | Nearby
"""A person or a card."""
Target: TypeAlias = Named | Iterable[float]

TALKING_M = 1.5
REJOIN_S = 5.0
"""After a change of host, how long those who are missing have to come back."""
_CHEST: Vec3 = (0.0, 1.0, 0.0)
_BESIDE_A_SHAPE_M = (0.7, 1.1, 1.7, 2.6, 4.0)
_BESIDE_A_POINT_M = (1.4, 2.0, 2.8, 4.0)
"""A model or a group is larger than its spec says."""


def read_target(target: Target, what: str) -> str | Vec3:
    """An ID or a point."""
    return id_of(target) if isinstance(target, Named) else vector(target, what)


def id_of(named: Named) -> str:
    return card_id(named.id if isinstance(named, Card | Nearby) else named)


def solid_card_at(replica: Replica, point: Vec3) -> str | None:
    solid = (card for card in replica.cards.values() if card.state.solid)
    at = (card for card in solid if math.dist(replica.placement(card)[0], point) < 0.05)
    return next((card.state.id for card in at), None)


class Tracker:
    """Keeps track of one person or card. Raises Refused unless it is in view at first."""

    def __init__(self, view: View, key: str, distance_m: float = TALKING_M) -> None:
        self._view = view
        self._key = key
        self._gaps_m = (distance_m, distance_m / 2, 0.0)
        self._replica = view.replica
        self._clock = asyncio.get_running_loop().time
        self._patient_until = -math.inf
        self.is_gone = False
        if not isinstance(first := self.locate(), Aim):
            raise Refused(
                f"Nobody and nothing in view has the ID {key}. Give a key of world.cards or "
                "world.people, or three numbers."
            )
        self.latest = first

    def locate(self) -> Aim | str | None:
        """None while it is out of sight, and a sentence once it is gone."""
        if (replica := self._view.replica) is not self._replica:
            self._replica, self._patient_until = replica, self._clock() + REJOIN_S
        if (card := replica.cards.get(self._key)) is not None:
            self.latest = _aim_at(replica, card)
        elif (person := self._view.person(self._key)) is None:
            self.is_gone = self._clock() >= self._patient_until
            return f"{self._key} is gone. Choose another target." if self.is_gone else None
        elif person.position is None:
            return None
        else:
            self.latest = Aim(
                person.user_id, Bulk(space.add(person.position, _CHEST)), self._gaps_m
            )
        return self.latest


def _aim_at(replica: Replica, card: SeenCard) -> Aim:
    bulk = bulk_of(replica, card)
    gaps_m = _BESIDE_A_SHAPE_M if any(bulk.halves) else _BESIDE_A_POINT_M
    return Aim(f"card {card.state.id}", bulk, () if card.form.body == "trigger" else gaps_m)
