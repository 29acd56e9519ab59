"""What a behaviour can ask of the world. It is carried out when the call has succeeded."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from worldroom.worlds.cards import Spec
from worldroom.worlds.space import Vec3

if TYPE_CHECKING:
    from worldroom.worlds.behaviors.calls import CardEvent


@dataclass(frozen=True, slots=True)
class Spawn:
    card_id: str
    spec: Spec
    velocity: Vec3 | None


@dataclass(frozen=True, slots=True)
class Edit:
    card_id: str
    changes: Spec


@dataclass(frozen=True, slots=True)
class Delete:
    card_id: str


@dataclass(frozen=True, slots=True)
class Throw:
    card_id: str
    velocity: Vec3


@dataclass(frozen=True, slots=True)
class Send:
    card_id: str
    event: "CardEvent"


@dataclass(frozen=True, slots=True)
class SetTimer:
    name: str
    seconds: float | None
    """None cancels it."""
    repeats: bool = False


@dataclass(frozen=True, slots=True)
class Say:
    text: str
    visit: str | None


@dataclass(frozen=True, slots=True)
class Log:
    text: str


@dataclass(frozen=True, slots=True)
class Place:
    visit: str
    position: Vec3


@dataclass(frozen=True, slots=True)
class Seat:
    visit: str
    at: Vec3 | None
    """None makes them stand up."""


@dataclass(frozen=True, slots=True)
class Travel:
    visit: str
    room: str


OfTheHost: TypeAlias = Spawn | Edit | Delete | Throw | Say | Log | Place | Seat | Travel
"""These need rights, links or saving."""
Act: TypeAlias = OfTheHost | Send | SetTimer
