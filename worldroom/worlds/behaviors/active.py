"""A card as a Python behaviour holds it."""

from collections.abc import Iterator, MutableMapping
from typing import Any, Protocol

from worldroom.worlds import space
from worldroom.worlds.behaviors.calls import GONE
from worldroom.worlds.behaviors.changes import copied
from worldroom.worlds.cards import Spec
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.sightings import Person
from worldroom.worlds.simulation import Simulation
from worldroom.worlds.space import Quat, Vec3


class Surroundings(Protocol):
    """What the host lets behaviours read."""

    @property
    def world(self) -> Simulation: ...

    def people(self) -> dict[str, Person]: ...

    def holder(self, card: LiveCard) -> str | None: ...

    def power(self, user_id: str) -> float: ...


class ActiveCard(MutableMapping[str, Any]):
    """A card's spec, as a dict, for the length of one call. A behaviour may change its own."""

    __slots__ = ("_card", "_own", "_surroundings", "_writable")

    def __init__(self, card: LiveCard, surroundings: Surroundings, writable: bool) -> None:
        self._card = card
        self._surroundings = surroundings
        self._writable = writable
        self._own: Spec = {}
        """What was set, and a copy of each list or object that was read and so may be changed."""

    @property
    def id(self) -> str:
        return self._card.id

    @property
    def owner(self) -> str:
        """A user ID."""
        return self._card.owner

    @property
    def holder(self) -> str | None:
        """A user ID."""
        return self._surroundings.holder(self._card)

    @property
    def position(self) -> Vec3:
        """In the world, and as of now, also while it moves."""
        return self._surroundings.world.substance.pose_of(self._card)[0]

    @property
    def rotation(self) -> Quat:
        """As `position`."""
        return self._surroundings.world.substance.pose_of(self._card)[1]

    @property
    def scale(self) -> Vec3:
        """In the world, as three numbers."""
        return self._card.frame.scale

    @property
    def bounds(self) -> tuple[Vec3, Vec3]:
        """The corners of a box around a dynamic body, in metres along its own axes. For any other
        card, of a box as large as its scale."""
        body = self._surroundings.world.substance.dynamic_shapes.get(self._card.entity)
        halves = body.halves if body else space.scaled(self.scale, 0.5)
        centre = body.placement[0] if body else space.ORIGIN
        return space.subtract(centre, halves), space.add(centre, halves)

    def __bool__(self) -> bool:
        """True even with an empty spec, so that `if card := world.card(...)` is right."""
        return True

    def get(self, key: str, default: Any = None) -> Any:
        if key in self._own:
            value = self._own[key]
        elif type(value := self._card.spec.get(key, GONE)) in (dict, list):
            value = self._own[key] = copied(value)
        return default if value is GONE else value

    def __getitem__(self, key: str) -> Any:
        if (value := self.get(key, GONE)) is GONE:
            raise KeyError(key)
        return value

    def __setitem__(self, key: str, value: Any) -> None:
        if not self._writable:
            raise TypeError("This card can only be read. Change it with world.edit.")
        self._own[key] = value

    def __delitem__(self, key: str) -> None:
        self[key]
        self[key] = GONE

    def __iter__(self) -> Iterator[str]:
        return (key for key, value in (self._card.spec | self._own).items() if value is not GONE)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"ActiveCard({self.id!r}, {dict(self)!r})"
