"""Walking up to something that takes room, and that may move meanwhile."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from worldroom.worlds import space
from worldroom.worlds.bulk import Bulk, ahead, yaw_towards
from worldroom.worlds.space import ORIGIN, TICK_HZ, Vec3
from worldroom.worlds.walking.capsule import REACH_M, Capsule
from worldroom.worlds.walking.journey import MAX_PLANS, Walk
from worldroom.worlds.walking.routes import floor_for, standing, straightened
from worldroom.worlds.walking.search import Leg, NoWay, search
from worldroom.worlds.walking.strolls import Task, is_straight

_TURNS = tuple(math.radians(turn) for turn in (0, 45, -45, 90, -90, 135, -135, 180))
_EYES_M = 1.5
_BELOW_M = 3.0
"""How far under a thing one may stand, and still be beside it."""
_SLACK_M = 0.5
"""How far it may move before that matters, from close by."""
_SPRINT_BEYOND_M = 2.5
_FIRST_REST_TICKS, _MAX_REST_TICKS = TICK_HZ, 16 * TICK_HZ
"""After a search that found no way, which is the costliest kind."""


@dataclass(frozen=True, slots=True)
class Aim:
    name: str
    bulk: Bulk
    gaps_m: tuple[float, ...]
    """From its surface to where one may stand, best first. With none, one walks into it."""


class Approach(Walk):
    """`locate` gives the aim as it is now, None to go on with the last, or why the walk ends.

    With `for_good` it never arrives: it rests, and sets out again when the aim moves.
    """

    def __init__(
        self, locate: Callable[[], Aim | str | None], *, sprint: bool, for_good: bool = False
    ) -> None:
        super().__init__(ORIGIN, sprint)
        self._locate = locate
        self._for_good = for_good
        self._aim: Aim | None = None
        """As it was when the way was planned."""
        self._plans = 0
        self._ticks_to_rest = 0
        self._next_rest_ticks = _FIRST_REST_TICKS

    def give_up(self, problem: str) -> None:
        super().end(problem)

    def end(self, problem: str | None) -> None:
        if not self._for_good:
            super().end(problem)
        elif problem is None:
            self._next_rest_ticks = _FIRST_REST_TICKS
        else:
            self._aim, self._ticks_to_rest = None, self._next_rest_ticks
            self._next_rest_ticks = min(2 * self._next_rest_ticks, _MAX_REST_TICKS)
            self.start_over()

    def start_over(self) -> None:
        super().start_over()
        self.arrived = False

    def stride(self, capsule: Capsule, feet: Vec3, grounded: bool, length_m: float) -> Vec3:
        if isinstance(aim := self._locate(), str):
            self.give_up(aim)
            return ORIGIN
        if self._ticks_to_rest:
            self._ticks_to_rest -= 1
            return ORIGIN
        if aim is not None and self._is_outdated(aim, feet):
            self._aim, self._plans, self._planned_from, self._snags = aim, 0, [], []
            self.start_over()
            if self._for_good:
                self.sprint = math.dist(feet, aim.bulk.centre) > aim.gaps_m[0] + _SPRINT_BEYOND_M
        if self._aim is None or self.arrived:
            return ORIGIN
        return super().stride(capsule, feet, grounded, length_m)

    def _is_outdated(self, aim: Aim, feet: Vec3) -> bool:
        if self._aim is None:
            return True
        moved_m = math.dist(aim.bulk.centre, self._aim.bulk.centre)
        slack_m = max(_SLACK_M, math.dist(feet, self._aim.bulk.centre) / 4)
        # A search is let finish, or a long one would never catch up with someone who walks.
        return self._planning is None and moved_m > slack_m

    def _plan(self, capsule: Capsule, feet: Vec3) -> None:
        assert self._aim is not None
        if self._planning is None:
            if (plans := self._plans) >= MAX_PLANS:
                raise NoWay("Something keeps getting in the way. Try again, or go elsewhere.")
            self._plans = plans + 1
            self._planned_from.append(feet)
            capsule.snags = self._snags
            self._planning = _way_to(capsule, feet, self._aim)
        super()._plan(capsule, feet)


def _way_to(capsule: Capsule, start: Vec3, aim: Aim) -> Task[list[Leg]]:
    if aim.gaps_m and _is_beside(capsule, start, aim):
        return [Leg(start, False)]
    back = yaw_towards(aim.bulk.centre, start)
    seen: list[Vec3] = []
    hidden: list[Vec3] = []
    for turn in _TURNS if aim.gaps_m else ():
        yield
        for feet in _places(capsule, aim, ahead(back + turn)):
            in_sight = _sees(capsule, feet, aim.bulk)
            if in_sight and not seen and (yield from is_straight(capsule, start, feet)):
                return [Leg(feet, False)]
            (seen if in_sight else hidden).append(feet)
    # Not behind a wall, unless its own colliders hide its middle from every side.
    if not (goals := seen or hidden or floor_for(capsule, aim.bulk.centre)):
        raise NoWay(f"There is no floor with room to stand by {aim.name}. Choose another target.")
    if not seen and (yield from is_straight(capsule, start, goals[0])):
        return [Leg(goals[0], False)]
    # What lies on something high may be in sight only from up there.
    below = [feet for feet in hidden if all(feet[1] < each[1] - REACH_M for each in goals)]
    for places in filter(None, (goals, below)):
        with contextlib.suppress(NoWay):
            way = yield from search(capsule, start, places)
            return (yield from straightened(capsule, way))
    raise NoWay(f"No way on foot to {aim.name} was found. Try from somewhere nearer.")


def _places(capsule: Capsule, aim: Aim, way: Vec3) -> Iterator[Vec3]:
    """The best on each level in that direction, since the nearest may be a table's top."""
    bulk, levels = aim.bulk, list[float]()
    for gap_m in aim.gaps_m:
        x, y, z = space.add(bulk.centre, space.scaled(way, bulk.edge_m(way) + gap_m))
        floor = capsule.underfoot(x, y, z, bulk.half_height_m + _BELOW_M)
        if floor is None or any(abs(floor - level) < REACH_M for level in levels):
            continue
        if feet := standing(capsule, (x, floor, z)):
            levels.append(floor)
            yield feet


def _is_beside(capsule: Capsule, feet: Vec3, aim: Aim) -> bool:
    bulk = aim.bulk
    east, up, south = space.subtract(bulk.centre, feet)
    gap_m = math.hypot(east, south) - bulk.edge_m(ahead(yaw_towards(bulk.centre, feet)))
    is_level = -REACH_M - bulk.half_height_m < up < _BELOW_M + bulk.half_height_m
    return gap_m < aim.gaps_m[0] + 0.1 and is_level and _sees(capsule, feet, bulk)


def _sees(capsule: Capsule, feet: Vec3, bulk: Bulk) -> bool:
    eyes = space.add(feet, (0.0, min(_EYES_M, capsule.height - 0.1), 0.0))
    gap = space.subtract(eyes, bulk.centre)
    if (length_m := math.hypot(*gap)) < 1e-3:
        return True
    way = space.scaled(gap, 1 / length_m)
    outside_m = min(bulk.edge_m(way) + 0.1, length_m)
    return capsule.sees(eyes, space.add(bulk.centre, space.scaled(way, outside_m)))
