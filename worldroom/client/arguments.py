"""Checking what a program passes to the public API."""

from collections.abc import Iterable

from worldroom.worlds import space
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
