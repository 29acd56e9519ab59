"""Checking what a program passes to the public API."""

import re
from collections.abc import Iterable

from worldroom.worlds import cards, space
from worldroom.worlds.errors import Refused
from worldroom.worlds.space import Vec3


def vector(value: Iterable[float], what: str) -> Vec3:
    try:
        x, y, z = map(float, value)
        if space.in_bounds((x, y, z)) and not isinstance(value, str | bytes):
            return (x, y, z)
    except (TypeError, ValueError, OverflowError):
        pass
    raise Refused(f"{what} must be three numbers within ±{space.BOUND_M:.0f}, as in (3, 0, 4).")


def number(value: object, what: str, low: float, high: float) -> float:
    if (space.is_number(value) or isinstance(value, float)) and low <= value <= high:
        return float(value)
    raise Refused(f"{what} must be a number from {low:g} to {high:g}.")


def card_id(value: object) -> str:
    if isinstance(value, str) and re.match(cards.CARD_ID_PATTERN, value):
        return value
    raise Refused(f"There is no card {value!r:.100}. Give a card's id.")
