"""From a target as a user gives it to a few straight legs."""

import math
from collections.abc import Iterator

from worldroom.worlds import space
from worldroom.worlds.scene import Seat
from worldroom.worlds.space import ORIGIN, Vec3
from worldroom.worlds.walking.capsule import DOWN, REACH_M, UP, Capsule
from worldroom.worlds.walking.search import Leg, NoWay, TooFar, search
from worldroom.worlds.walking.strolls import Task, is_straight

_MAX_SURFACES = 32
"""Looked at above a target, and again below it."""
_SEAT_RINGS_M = (0.7, 1.3)


def plan(capsule: Capsule, start: Vec3, goal: Vec3 | Seat) -> Task[list[Leg]]:
    """At least one leg. Raises NoWay, with a message for the user."""
    if isinstance(goal, Seat):
        where, goals = f"the seat {goal.name!r:.100}", _beside(capsule, goal, start)
    else:
        where, goals = "({:g}, {:g}, {:g})".format(*goal), floor_for(capsule, goal)
    if not goals:
        raise NoWay(f"There is no floor with room to stand at {where}. Choose another target.")
    if (yield from is_straight(capsule, start, goals[0])):
        return [Leg(goals[0], False)]
    try:
        way = yield from search(capsule, start, goals)
    except TooFar:
        raise NoWay(
            f"No way to {where} was found: too much is in the way to search further. "
            "If there is one, walk it in stages."
        ) from None
    except NoWay:
        raise NoWay(
            f"There is no way on foot to {where}: a wall, a gap or a high step is in the way. "
            "Choose another target."
        ) from None
    return (yield from straightened(capsule, way))


def straightened(capsule: Capsule, way: list[Leg]) -> Task[list[Leg]]:
    """Skips the strides that a straight line can do without, by doubling and then halving."""
    legs, at = [], 0
    while at < len(way) - 1:
        good, bad = at + 1, len(way)
        while good + 1 < bad:
            trial = min(2 * good - at, bad - 1) if bad == len(way) else (good + bad) // 2
            if (yield from is_straight(capsule, way[at].end, way[trial].end)):
                good = trial
            else:
                bad = trial
        legs.append(way[good])
        at = good
    return legs


def floor_for(capsule: Capsule, target: Vec3) -> list[Vec3]:
    """The nearest place to stand above or below it. A floor above counts as twice as far."""
    x, y, z = target
    heights = [y, *_surfaces(capsule, (x, y + 0.01, z), DOWN), *_surfaces(capsule, target, UP)]
    for height in sorted(heights, key=lambda height: max(y - height, 2 * (height - y))):
        if feet := standing(capsule, (x, height, z)):
            return [feet]
    return []


def _surfaces(capsule: Capsule, point: Vec3, direction: Vec3) -> Iterator[float]:
    x, y, z = point
    for _ in range(_MAX_SURFACES):
        if (distance := capsule.cast((x, y, z), direction, 2 * space.BOUND_M)) is None:
            return
        yield y + distance * direction[1]
        y += (distance + 0.01) * direction[1]


def standing(capsule: Capsule, point: Vec3) -> Vec3 | None:
    """Where someone stands who is put within a step of the floor there."""
    for _ in range(4):  # from the underside of a slab to its top
        found = capsule.stride(point, ORIGIN, REACH_M)
        if found is None or not found[1]:
            break
        if math.dist(point, found[0]) < 0.01:
            return found[0]
        point = found[0]
    return None


def _beside(capsule: Capsule, seat: Seat, start: Vec3) -> list[Vec3]:
    """The places from which it can be sat on, nearest to the start first."""
    x, y, z = seat.position
    places = [start] if math.dist(start, seat.position) <= _SEAT_RINGS_M[-1] else []
    for radius in _SEAT_RINGS_M:
        for eighth in range(8):
            angle = seat.yaw + eighth * math.pi / 4
            east, south = x - radius * math.sin(angle), z - radius * math.cos(angle)
            floor = capsule.underfoot(east, y, south, 1.5)
            if floor is not None and (feet := standing(capsule, (east, floor, south))):
                places.append(feet)
    # Not through a wall, unless the seat's own collider hides it from every side.
    lap = (x, y + 0.6, z)
    in_sight = [feet for feet in places if capsule.sees((feet[0], lap[1], feet[2]), lap)]
    return sorted(in_sight or places, key=lambda feet: math.dist(feet, start))
