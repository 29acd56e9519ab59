"""Trying a walk without taking it, by the same rules as a real one."""

import math
from collections.abc import Generator
from typing import NamedTuple, TypeAlias, TypeVar

from worldroom.worlds.space import Vec3
from worldroom.worlds.walking.capsule import REACH_M, STRIDE_M, Capsule

T = TypeVar("T")
Task: TypeAlias = Generator[None, None, T]
"""Work that may be put aside until the next tick wherever it yields."""

MAX_DROP_M = 4.0
SNAG_M = 0.2
_OPEN_STRIDE_M = 0.25
_STRIDES_OFF_AN_EDGE = 5
_MAX_STRIDES = 16
_SMOOTH_M = 0.11
"""A stride that rises or falls by more has met a step."""
_FALL_M = 0.25


class Stroll(NamedTuple):
    trail: list[Vec3]
    """Where the feet were after each stride."""
    drop_m: float
    """Of the last one."""


def is_straight(capsule: Capsule, start: Vec3, end: Vec3) -> Task[bool]:
    """Whether a straight line leads there with no sliding or dropping, and not along an edge."""
    feet, on_toes_m = start, 0.0
    while (left_m := math.hypot(end[0] - feet[0], end[2] - feet[2])) > 1e-3:
        yield
        east, south = (end[0] - feet[0]) / left_m, (end[2] - feet[2]) / left_m
        if not on_toes_m and (ahead := _open_stride(capsule, feet, east, south, left_m)):
            feet = ahead
            continue
        length = min(left_m, STRIDE_M)
        found = _stride(capsule, feet, east * length, south * length)
        if found is None or not found[1]:
            return False
        x, _, z = found[0]
        if math.hypot(x - feet[0] - east * length, z - feet[2] - south * length) > 0.01:
            return False
        # What the toes reach depends on the length of a stride, so they are trusted on the level.
        if on_toes_m and abs(found[0][1] - feet[1]) > _SMOOTH_M:
            return False
        feet = found[0]
        on_toes_m = on_toes_m + length if capsule.underfoot(*feet, 0.0) is None else 0.0
        if on_toes_m > 0.55:
            return False
    return abs(feet[1] - end[1]) <= REACH_M


def stroll(capsule: Capsule, feet: Vec3, x: float, z: float, *, may_drop: bool) -> Stroll | None:
    """A short walk towards x and z, as far as it gets. None unless it ends on firm ground.

    It slides along walls, which is what finds a door that is narrower than the search's cells.
    """
    trail: list[Vec3] = []
    east = south = 0.0
    for _ in range(_MAX_STRIDES):
        if (left_m := math.hypot(x - feet[0], z - feet[2])) < 1e-3:
            break
        east, south = (x - feet[0]) / left_m, (z - feet[2]) / left_m
        length = min(left_m, STRIDE_M)
        ahead = _open_stride(capsule, feet, east, south, left_m)
        found = (ahead, True) if ahead else _stride(capsule, feet, east * length, south * length)
        if found is None or math.dist(feet, found[0]) < length / 8:
            break
        if not found[1]:
            return _drop(capsule, trail, found[0], east, south) if may_drop else None
        trail.append(feet := found[0])
    # From over a crack or an edge, it goes on to the far side or the foot.
    for _ in range(_STRIDES_OFF_AN_EDGE):
        if capsule.underfoot(*feet, 0.0) is not None:
            return Stroll(trail, 0.0) if trail else None
        if (found := _stride(capsule, feet, east * STRIDE_M, south * STRIDE_M)) is None:
            break
        if not found[1]:
            return _drop(capsule, trail, found[0], east, south) if may_drop else None
        trail.append(feet := found[0])
    return None


def _stride(capsule: Capsule, feet: Vec3, east: float, south: float) -> tuple[Vec3, bool] | None:
    """At a step it goes in quarters: a full stride can skip a corner that a slow walker meets."""
    found = capsule.walk(feet, (east, 0.0, south))
    if found is None or any(math.dist(found[0], snag) < SNAG_M for snag in capsule.snags):
        return None
    if abs(found[0][1] - feet[1]) <= _SMOOTH_M:
        return found
    for _ in range(4):
        if (found := capsule.walk(feet, (east / 4, 0.0, south / 4))) is None or not found[1]:
            break
        feet = found[0]
    return found


def _open_stride(
    capsule: Capsule, feet: Vec3, east: float, south: float, left_m: float
) -> Vec3 | None:
    """A long stride for two queries, where nothing is near."""
    length = min(left_m, _OPEN_STRIDE_M)
    x, z = feet[0] + east * length, feet[2] + south * length
    y = capsule.underfoot(x, feet[1], z, _SMOOTH_M)
    if y is None or y - feet[1] > _SMOOTH_M or not capsule.is_clear(x, y, z, 0.1):
        return None
    return None if capsule.is_underside(feet, (x, y, z)) else (x, y, z)


def _drop(
    capsule: Capsule, trail: list[Vec3], top: Vec3, east: float, south: float
) -> Stroll | None:
    if capsule.surface(*top, MAX_DROP_M) is None:
        return None
    # A little further, so that a walker who stops just short is over the edge too.
    found = capsule.stride(top, (east * STRIDE_M, 0.0, south * STRIDE_M), 0.0) or (top, False)
    while not found[1]:
        lower = capsule.stride(found[0], (0.0, -_FALL_M, 0.0), 0.0)
        if lower is None or lower[0][1] < top[1] - MAX_DROP_M - 0.01:
            return None
        found = lower
    return Stroll([*trail, found[0]], max(top[1] - found[0][1], 0.01))
