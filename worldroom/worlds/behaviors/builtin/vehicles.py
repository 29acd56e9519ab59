"""Seats, and a car that its first sitter drives."""

import math
from dataclasses import asdict, replace

from worldroom.worlds import space
from worldroom.worlds.behaviors.active import ActiveCard
from worldroom.worlds.behaviors.authoring import Behavior
from worldroom.worlds.behaviors.builtin import coachwork, driving
from worldroom.worlds.behaviors.builtin.driving import Chassis, Drive
from worldroom.worlds.behaviors.calls import CardEvent
from worldroom.worlds.cards import Spec
from worldroom.worlds.errors import Refused
from worldroom.worlds.space import Vec3

KEEPS_PLACES_S = 15.0
"""How long after a change of host sitters may come back."""
TOP_SPEED_MPS = 10.0
MAX_TOP_SPEED_MPS = 20.0
CAR_SCALES = (0.5, 3.0)
_LOOK_EVERY_S = 0.1
_MAX_REWOUND_M = 50.0
"""A new host has a moving card where it was last saved."""
_MAX_SEAT_M = 10.0


class _Places(Behavior):
    """Using it takes the first free place. The card's `sitters` has a visit or null for each."""

    _prompt: str
    _full: str
    _keeps_until = -math.inf
    """Not in the card, or its owner could have it seat people whenever they liked."""

    def _places(self, card: ActiveCard) -> list[Vec3]:
        """Raises Refused if the card's settings are not valid."""
        raise NotImplementedError

    def setup(self, card: ActiveCard) -> None:
        self._places(card)
        card.setdefault("prompt", self._prompt)

    def on(self, card: ActiveCard, event: CardEvent) -> None:
        if event.type == "edit":
            self.setup(card)
        elif event.type == "use" and event.visit is not None:
            self._offer(card, event.visit)
        elif event.type == "stand":
            _note(card, [None if each == event.visit else each for each in self._sitters(card)])
        elif event.type == "host" and card.get("sitters"):
            self._keeps_until = self.world.time + KEEPS_PLACES_S
            self.world.every(_LOOK_EVERY_S, "sitters")
        elif event.type == "timer":
            self._seat_again(card)

    def _sitters(self, card: ActiveCard) -> list[str | None]:
        saved = card.get("sitters")
        visits = [*(saved if isinstance(saved, list) else ()), *[None] * len(self._places(card))]
        return [
            each if isinstance(each, str) else None for each in visits[: len(self._places(card))]
        ]

    def _seated(self, card: ActiveCard) -> list[str | None]:
        """Less those who are not here, or no longer sit near."""
        near = {
            visit
            for visit, person in self.world.people().items()
            if person.stance == "sit"
            and math.dist(person.position or card.position, card.position) < _MAX_REWOUND_M
        }
        return [visit if visit in near else None for visit in self._sitters(card)]

    def _offer(self, card: ActiveCard, visit: str) -> None:
        if visit not in self.world.people():
            return
        sitters = [None if each == visit else each for each in self._seated(card)]
        if None not in sitters:
            self.world.say(self._full, visit)
            return
        place = sitters.index(None)
        kept = [None if each == visit else each for each in self._sitters(card)]
        kept[place] = visit
        _note(card, kept)
        self.world.seat(visit, self._places(card)[place])

    def _seat_again(self, card: ActiveCard) -> None:
        """Those who sat under the last host arrive sitting, unless they have got up since."""
        seated, waits = self._seated(card), self.world.time < self._keeps_until
        for visit, at in zip(seated, self._places(card), strict=True):
            if visit is not None and waits:
                self.world.seat(visit, at)
        if not waits or seated == self._sitters(card):
            _note(card, seated)
            self.world.cancel("sitters")


class Seat(_Places):
    """One person sits on it, at `sitAt` in its frame: by default on its top, if it has a shape."""

    _prompt = "Sit"
    _full = "Someone is sitting here."

    def _places(self, card: ActiveCard) -> list[Vec3]:
        on_top = 1.0 if card.get("shape") == "capsule" else 0.5
        default = [0, on_top if card.get("shape") or card.get("body") else 0, 0]
        match default if card.get("sitAt") is None else card["sitAt"]:
            case [x, y, z] if all(map(space.is_number, (x, y, z))):
                if math.hypot(*(at := space.stretched((x, y, z), card.scale))) <= _MAX_SEAT_M:
                    return [at]
        raise Refused(
            f"A seat's sitAt must be three numbers, such as [0, 0.5, 0], that once scaled are "
            f"within {_MAX_SEAT_M:.0f} m of the card."
        )


class Car(_Places):
    """Its origin is on the ground under its middle, and it faces -Z. It has the key `drive` only
    while it is under way."""

    _prompt = "Get in"
    _full = "This car is full."

    def _places(self, card: ActiveCard) -> list[Vec3]:
        _top_speed(card)
        if card.get("body") != "kinematic" or card.get("parent") or card.get("motion"):
            raise Refused('A car must have "body": "kinematic", and no parent or motion.')
        if not all(CAR_SCALES[0] <= size <= CAR_SCALES[1] for size in card.scale):
            raise Refused("A car's scale must be from {:g} to {:g}.".format(*CAR_SCALES))
        return [space.stretched(at, card.scale) for at in coachwork.CAR_SEATS]

    def on(self, card: ActiveCard, event: CardEvent) -> None:
        if event.type not in ("edit", "use", "stand", "host", "timer", "steer"):
            return
        driver = self._sitters(card)[0]
        super().on(card, event)
        if event.type == "steer" and event.visit == driver:
            card["drive"] = asdict(replace(_drive_of(card), **event.data))
        elif event.type == "host" and card.get("drive"):
            card["drive"] = asdict(Drive())
        elif self._sitters(card)[0] != driver:  # which also lets one that hangs in the air down
            card["drive"] = asdict(replace(_drive_of(card), forward=0.0, right=0.0))

    def step(self, card: ActiveCard, dt: float) -> None:
        if card.get("drive") is None:
            return
        drive = _drive_of(card)
        if self._sitters(card)[0] is None:
            drive = replace(drive, forward=0.0, right=0.0)
        chassis = Chassis(self.world, (card.position, card.rotation), card.scale)
        drive, end = chassis.advance(driving.controlled(drive, _top_speed(card)))
        if end is not None:
            card["translation"] = [round(number, 4) for number in end[0]]
            card["rotation"] = [round(number, 5) for number in end[1]]
        if end is None and not (drive.forward or drive.right):
            del card["drive"]
        else:
            card["drive"] = {key: round(value, 3) for key, value in asdict(drive).items()}


def _note(card: ActiveCard, sitters: list[str | None]) -> None:
    if any(sitters):
        card["sitters"] = sitters
    else:
        card.pop("sitters", None)


def _top_speed(card: ActiveCard) -> float:
    top = TOP_SPEED_MPS if card.get("topSpeed") is None else card["topSpeed"]
    if space.is_number(top) and 1 <= top <= MAX_TOP_SPEED_MPS:
        return top
    raise Refused(f"A car's topSpeed must be a number from 1 to {MAX_TOP_SPEED_MPS:.0f}, in m/s.")


def _drive_of(card: ActiveCard) -> Drive:
    """Its owner may have written anything there."""
    saved = card.get("drive")

    def number(key: str, low: float, high: float) -> float:
        value = saved.get(key) if isinstance(saved, dict) else None
        return min(max(value, low), high) if space.is_number(value) else 0.0

    return Drive(
        forward=number("forward", -1, 1),
        right=number("right", -1, 1),
        wheel=number("wheel", -1, 1),
        speed=number("speed", -MAX_TOP_SPEED_MPS, MAX_TOP_SPEED_MPS),
        fall=number("fall", 0, driving.MAX_FALL_MPS),
    )


BEHAVIORS: tuple[type[Behavior], ...] = (Seat, Car)
PREFABS: dict[str, Spec] = {"seat": coachwork.CHAIR, "car": coachwork.CAR}
