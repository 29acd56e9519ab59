"""The world as a behaviour sees it and acts on it, in Python and from JavaScript alike."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from random import Random
from typing import Any

from worldroom.worlds import cards, space
from worldroom.worlds.behaviors import acts, effort
from worldroom.worlds.behaviors.active import ActiveCard, Surroundings
from worldroom.worlds.behaviors.calls import Call, CardEvent
from worldroom.worlds.cards import Spec
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.sightings import Person, RayHit
from worldroom.worlds.space import Vec3

MAX_ACTS_PER_CALL = 200
MAX_TEXT = 1000
MAX_FOUND = 1000
MAX_TIMER_S = 366 * 86_400
MIN_PERIOD_S = 0.05
MAX_SEAT_OFFSET_M = 10.0


class CardWorld:
    """A behaviour's `world`. It reads at once, and what it asks for is done after the call.

    A bad argument raises Refused. An act on a card or a person that has gone does nothing.
    """

    def __init__(
        self,
        surroundings: Surroundings,
        wearers: Mapping[str, Collection[str]],
        rng: Random,
        work: effort.Effort,
    ) -> None:
        self._surroundings = surroundings
        self._wearers = wearers
        """By behaviour, the IDs of its cards."""
        self._rng = rng
        self._effort = work
        self._time = 0.0
        self._call: Call | None = None

    # Reading

    @property
    def time(self) -> float:
        """The clock that all in the world share, in seconds since 1970."""
        return self._time

    def random(self) -> float:
        """From 0 to below 1. In the simulator, one seed always gives the same numbers."""
        return self._rng.random()

    def people(self) -> dict[str, Person]:
        """By visit ID: everyone with an avatar."""
        return self._surroundings.people()

    def power(self, user_id: str) -> float:
        """Their power level in the room. It is minus infinity for one who is not in it."""
        return self._surroundings.power(user_id)

    def card(self, card_id: str) -> ActiveCard | None:
        """Any card, to read."""
        card = self._live(card_id)
        return None if card is None else ActiveCard(card, self._surroundings, False)

    def cards(
        self, *, name: str | None = None, behavior: str | None = None, under: str | None = None
    ) -> list[ActiveCard]:
        """Up to 1,000 cards to read: those with that name, with that behaviour, and at any depth
        under that card. Given only a name, it looks at every card in the world."""
        everything = self._surroundings.world.cards
        found: Collection[LiveCard] = everything.values()
        if under is not None:
            found = list(top.family())[1:] if (top := self._live(under)) else []
        elif behavior is not None:
            ids = self._wearers.get(_text(behavior, "A behaviour's name"), ())
            found = list(filter(None, map(everything.get, ids)))
        matching = [
            card
            for card in found
            if (name is None or card.spec.get("name") == name)
            and (behavior is None or behavior in card.form.behaviors)
        ]
        if self._call is not None:
            work = effort.CARD_SEEN * len(found) + len(matching)
            self._effort.spend(self._call.role.card.owner, work)
        return [ActiveCard(card, self._surroundings, False) for card in matching[:MAX_FOUND]]

    def cast_ray(
        self, origin: Iterable[float], direction: Iterable[float], reach: float = 1000.0
    ) -> RayHit | None:
        """The first part of the scene or body within `reach` metres, but for this card's own."""
        start, way = _point(origin, "An origin"), _vector(direction, "A direction")
        if not (1e-9 < (length := math.hypot(*way)) < math.inf and _is_within(reach, 0, math.inf)):
            raise Refused("A ray needs a direction that is not (0, 0, 0), and a reach from 0.")
        world, own = self._surroundings.world, self._current().role.card
        self._effort.spend(own.owner, effort.RAY)
        way, reach_m = space.scaled(way, 1 / length), min(reach, 4 * space.BOUND_M)
        hit = world.physics.cast_ray(start, way, reach_m, but=(own.carrier or own).entity)
        if hit is None:
            return None
        return RayHit(
            space.add(start, space.scaled(way, hit.distance)),
            hit.normal if hit.distance > 0 else space.scaled(way, -1),
            hit.distance,
            None if hit.entity is None else world.card_of[hit.entity].id,
        )

    # Cards, with the rights of this card's owner

    def spawn(self, spec: Mapping[str, Any], velocity: Iterable[float] | None = None) -> str:
        """Returns the new card's ID. It belongs to this card's owner."""
        thrown = None if velocity is None else _vector(velocity, "A velocity")
        card_id = f"{self._rng.getrandbits(64):016x}"
        self._ask(acts.Spawn(card_id, _spec(spec), thrown))
        return card_id

    def edit(self, card_id: str, changes: Mapping[str, Any]) -> None:
        """Replaces those keys of another card's spec."""
        self._ask(acts.Edit(_text(card_id, "A card's ID"), _spec(changes)))

    def delete(self, card_id: str) -> None:
        """Deletes a card, which may be this one, and all its parts."""
        self._ask(acts.Delete(_text(card_id, "A card's ID")))

    def throw(self, card_id: str, velocity: Iterable[float]) -> None:
        """Gives a dynamic body a velocity, in m/s, and takes it out of any hand."""
        self._ask(acts.Throw(_text(card_id, "A card's ID"), _vector(velocity, "A velocity")))

    def send(self, card_id: str, name: str, data: Any = None) -> None:
        """Gives that card's behaviours a `message` event. `data` is any JSON."""
        cards.check_json({"data": data})
        sender = self._current().role.card
        event = CardEvent(
            "message",
            user_id=sender.owner,
            card_id=sender.id,
            name=_text(name, "A message's name"),
            data=cards.plain(data),
        )
        self._ask(acts.Send(_text(card_id, "A card's ID"), event))

    # Timers, which are saved in the card

    def after(self, seconds: float, name: str) -> None:
        """Gives this behaviour a `timer` event then. It replaces a timer of that name, except in
        `setup`, where one that is running is left as it is."""
        self._ask(acts.SetTimer(_timer_name(name), _seconds(seconds, 0)))

    def every(self, seconds: float, name: str) -> None:
        """As `after`, again and again. One that has this name and period keeps its beat."""
        self._ask(acts.SetTimer(_timer_name(name), _seconds(seconds, MIN_PERIOD_S), True))

    def cancel(self, name: str) -> None:
        """Ends a timer, if there is one."""
        self._ask(acts.SetTimer(_timer_name(name), None))

    # People

    def say(self, text: str, visit: str | None = None) -> None:
        """Shows a line under the card's name to all who are inside, or to one."""
        to = None if visit is None else _text(visit, "A visit")
        self._ask(acts.Say(_text(text, "What a card says"), to))

    def log(self, text: str) -> None:
        """Shows a line to the script's author and the card's owner, if they are inside."""
        self._ask(acts.Log(_text(str(text)[:MAX_TEXT], "A line")))

    def place(self, visit: str, position: Iterable[float]) -> None:
        """Puts someone's feet there."""
        self._ask(acts.Place(_text(visit, "A visit"), _point(position, "A position")))

    def seat(self, visit: str, at: Iterable[float] = space.ORIGIN) -> None:
        """Seats someone on this card, facing its -Z, until they get up. `at` is the point under
        their hips, in metres along the card's axes. Their controls become `steer` events."""
        if math.hypot(*(offset := _vector(at, "A seat's place"))) > MAX_SEAT_OFFSET_M:
            raise Refused(f"A seat must be within {MAX_SEAT_OFFSET_M:.0f} m of its card.")
        self._ask(acts.Seat(_text(visit, "A visit"), offset))

    def unseat(self, visit: str) -> None:
        """Makes someone who sits on this card get up."""
        self._ask(acts.Seat(_text(visit, "A visit"), None))

    def travel(self, visit: str, room: str) -> None:
        """Offers someone the way to another world. Their client decides whether to go."""
        self._ask(acts.Travel(_text(visit, "A visit"), _text(room, "A room")))

    def _live(self, card_id: object) -> LiveCard | None:
        return self._surroundings.world.cards.get(card_id) if isinstance(card_id, str) else None

    def _current(self) -> Call:
        if self._call is None:
            raise Refused("A behaviour's world works only within setup, step and on.")
        return self._call

    def _ask(self, act: acts.Act) -> None:
        if len(asked := self._current().acts) >= MAX_ACTS_PER_CALL:
            raise Refused(
                f"One call may ask the world for {MAX_ACTS_PER_CALL} things. Spread them over time."
            )
        asked.append(act)


def _is_within(value: object, low: float, high: float) -> bool:
    return space.is_number(value) and low <= value <= high


def _vector(value: Iterable[float], what: str) -> Vec3:
    if isinstance(value, list | tuple) and len(value) == 3 and all(map(space.is_number, value)):
        return float(value[0]), float(value[1]), float(value[2])
    raise Refused(f"{what} must be three finite numbers.")


def _point(value: Iterable[float], what: str) -> Vec3:
    if not space.in_bounds(point := _vector(value, what)):
        raise Refused(f"{what} must be within ±{space.BOUND_M:.0f} m.")
    return point


def _text(value: object, what: str) -> str:
    if isinstance(value, str) and len(value) <= MAX_TEXT:
        return value.encode(errors="replace").decode()
    raise Refused(f"{what} must be text of at most {MAX_TEXT:,} characters.")


def _spec(spec: Mapping[str, Any]) -> Spec:
    fields = dict(spec) if isinstance(spec, Mapping) else spec
    cards.read_form(fields)
    copied: Spec = cards.plain(fields)
    return copied


def _seconds(value: float, least: float) -> float:
    if not _is_within(value, least, MAX_TIMER_S):
        raise Refused(f"A timer takes a number of seconds from {least} to a year's.")
    return float(value)


def _timer_name(name: object) -> str:
    if isinstance(name, str) and re.fullmatch(r"[ -~]{1,100}", name):
        return name
    raise Refused("A timer's name must be 1 to 100 characters of plain ASCII.")
