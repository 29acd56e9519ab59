"""Who and what is inside each trigger."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

from worldroom.worlds.colliders import Collider
from worldroom.worlds.physics import Physics
from worldroom.worlds.space import Placement

MAX_OCCUPANTS = 2000
"""In all triggers together. Further ones go unnoticed."""
QUERIES_PER_TICK = 32
"""More triggers than this take turns."""
_HITS_PER_QUERY = 50
"""So many colliders met cost as much as one more query."""
STAY_TICKS = 6
"""What is seen once counts as inside for this long, so that every viewer hears of it."""


@dataclass(slots=True)
class Zone:
    id: str
    name: str
    colliders: tuple[Collider, ...]
    locate: Callable[[], Placement]
    carrier: int | None = None
    """The entity that it is fixed to, which does not count as inside."""
    seen_at: dict[int, int] = field(default_factory=dict)
    """By entity, the tick."""


class Triggers:
    def __init__(self, physics: Physics) -> None:
        self.zones: OrderedDict[str, Zone] = OrderedDict()
        self.revision = 0
        """Rises whenever anything enters or leaves."""
        self._physics = physics
        self._occupants = 0
        self._looks_due = 0
        self._quiet_since = 0

    def put(self, zone: Zone) -> None:
        """What was inside an earlier one of that ID stays, until it is seen to be outside."""
        if (old := self.zones.get(zone.id)) is not None:
            zone.seen_at = old.seen_at
        self.zones[zone.id] = zone

    def remove(self, zone_id: str) -> None:
        if (zone := self.zones.pop(zone_id, None)) is not None:
            self._note(zone, {})

    def step(self, tick: int, stirred: bool) -> None:
        """`stirred` says that something moved, came or went since the last tick."""
        if stirred:
            self._quiet_since = tick
        if tick - self._quiet_since <= STAY_TICKS:
            self._looks_due = len(self.zones)
        queries, left = 0, min(self._looks_due, len(self.zones))
        while left and queries < QUERIES_PER_TICK:
            zone = next(iter(self.zones.values()))
            self.zones.move_to_end(zone.id)
            queries += max(1, len(zone.colliders)) + self._look(zone, tick) // _HITS_PER_QUERY
            left -= 1
        self._looks_due = left

    def _look(self, zone: Zone, tick: int) -> int:
        """Returns how many colliders it met."""
        room = MAX_OCCUPANTS - self._occupants + len(zone.seen_at)
        inside = {entity: at for entity, at in zone.seen_at.items() if tick - at < STAY_TICKS}
        placement, hits = zone.locate(), 0
        for collider in zone.colliders:
            for entity in self._physics.movers_in(collider, placement, room):
                hits += 1
                if entity != zone.carrier and (entity in inside or len(inside) < room):
                    inside[entity] = tick
        self._note(zone, inside)
        return hits

    def _note(self, zone: Zone, inside: dict[int, int]) -> None:
        self.revision += inside.keys() != zone.seen_at.keys()
        self._occupants += len(inside) - len(zone.seen_at)
        zone.seen_at = inside
