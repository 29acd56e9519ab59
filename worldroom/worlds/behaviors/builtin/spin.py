"""A card that turns."""

import math

from worldroom.worlds import space
from worldroom.worlds.behaviors.active import ActiveCard
from worldroom.worlds.behaviors.authoring import Behavior
from worldroom.worlds.cards import MAX_SPIN_PER_S, Spec
from worldroom.worlds.errors import Refused
from worldroom.worlds.space import Quat, Vec3


class Spin(Behavior):
    """`spin` is in radians a second: one number about the card's own Y, or one for each axis."""

    def step(self, card: ActiveCard, dt: float) -> None:
        if any(rates := _rates(card.get("spin"))) and card.get("body") != "dynamic":
            turn = space.from_turn(space.scaled(rates, dt))
            x, y, z, w = space.after(_rotation(card.get("rotation")), turn)
            length = math.hypot(x, y, z, w)
            card["rotation"] = [round(part / length, 6) for part in (x, y, z, w)]


def _rates(spin: object) -> Vec3:
    rates = [0, 1, 0] if spin is None else [0, spin, 0] if space.is_number(spin) else spin
    is_vector = isinstance(rates, list) and len(rates) == 3 and all(map(space.is_number, rates))
    if is_vector and isinstance(rates, list) and math.hypot(*rates) <= MAX_SPIN_PER_S:
        return rates[0], rates[1], rates[2]
    raise Refused(
        f"A card's spin must be a number or three, of up to {MAX_SPIN_PER_S:.0f} radians a second."
    )


def _rotation(given: list[float] | None) -> Quat:
    if given is None:
        return space.UPRIGHT
    return space.from_euler(*given) if len(given) == 3 else (given[0], given[1], given[2], given[3])


BEHAVIORS: tuple[type[Behavior], ...] = (Spin,)
PREFABS: dict[str, Spec] = {}
