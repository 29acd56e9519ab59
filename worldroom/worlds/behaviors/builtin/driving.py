"""How a car moves in one round. It is kinematic, so rays find its ground and what is in its way."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

from worldroom.worlds import space
from worldroom.worlds.behaviors.card_world import CardWorld
from worldroom.worlds.sightings import RayHit
from worldroom.worlds.space import Placement, Vec3

ROUND_S = 0.05
"""A glide takes a round's ticks whatever the clock says, so `dt` would make the pace uneven."""
HALF_WIDTH_M, HALF_LENGTH_M = 0.9, 1.6
WHEELS = ((-0.8, 0.0, -1.1), (0.8, 0.0, -1.1), (-0.8, 0.0, 1.1), (0.8, 0.0, 1.1))
MAX_DROP_M = 5.0
MAX_FALL_MPS = 20.0
SHOVES_KG = 200.0
_ACCELERATION_MPS2, _BRAKING_MPS2, _COASTING_MPS2, _CORNERING_MPS2 = 5.0, 14.0, 4.0, 12.0
_GRAVITY_MPS2 = 15.0
_REVERSE_SHARE = 0.4
_TIGHTEST_RADIUS_M = 3.5
_LOCKS_PER_S = 5.0
_MAX_TILT = math.radians(30)
_DRIVABLE = math.cos(math.radians(36))
"""The least upward part of the normal of ground."""
_KERB_M = 0.4
_FEELER_HEIGHTS_M = (_KERB_M, 0.75, 1.25)
_THINNEST_POST_M = 0.1
_SPRING_M = 0.05
_STILL_M = 0.001
_EDGE_M = space.BOUND_M - 50
_DOWN = (0.0, -1.0, 0.0)


@dataclass(frozen=True, slots=True)
class Drive:
    """A car under way."""

    forward: float = 0.0
    right: float = 0.0
    wheel: float = 0.0
    """It follows `right`."""
    speed: float = 0.0
    """In m/s, and below 0 in reverse."""
    fall: float = 0.0
    """In m/s."""


def controlled(drive: Drive, top_mps: float) -> Drive:
    """After one round of the pedals and the wheel."""
    if drive.forward * drive.speed < 0:
        goal, rate = 0.0, _BRAKING_MPS2
    elif drive.forward:
        goal = drive.forward * top_mps * (1 if drive.forward > 0 else _REVERSE_SHARE)
        rate = _ACCELERATION_MPS2
    else:
        goal, rate = 0.0, _COASTING_MPS2
    speed = _towards(drive.speed, goal, rate * ROUND_S)
    wheel = _towards(drive.wheel, drive.right, _LOCKS_PER_S * ROUND_S)
    return replace(drive, speed=speed, wheel=wheel)


class Chassis:
    """One car, for one round."""

    def __init__(self, world: CardWorld, placement: Placement, scale: Vec3) -> None:
        self._world = world
        self._start = placement
        self._scale = scale

    def advance(self, drive: Drive) -> tuple[Drive, Placement | None]:
        """Where it gets to, or None if it stays. Failing the turn, it goes straight, or stops."""
        radius_m = max(_TIGHTEST_RADIUS_M * self._scale[2], drive.speed**2 / _CORNERING_MPS2)
        way_m = drive.speed * ROUND_S
        fall = min(drive.fall + _GRAVITY_MPS2 * ROUND_S, MAX_FALL_MPS)
        tries = (way_m, -drive.wheel * way_m / radius_m), (way_m, 0.0), (0.0, 0.0)
        for far_m, turn in dict.fromkeys(tries):
            found = self._set_down(far_m, turn, fall * ROUND_S)
            if found is None or (far_m and not self._is_clear(found[0], far_m, turn)):
                continue
            end, airborne = found
            if not far_m and self._is_where_it_was(end):
                break
            return replace(drive, speed=drive.speed if far_m else 0.0, fall=fall * airborne), end
        return replace(drive, speed=0.0, fall=0.0), None

    def _set_down(self, far_m: float, turn: float, drop_m: float) -> tuple[Placement, bool] | None:
        """On its wheels there, and whether one is in the air. None if they cannot go there."""
        yaw = space.yaw_of(self._start[1])
        ahead = space.rotated((0.0, 0.0, -far_m), space.from_yaw(yaw + turn / 2))
        x, _, z = middle = space.add(self._start[0], ahead)
        if max(map(abs, middle)) > _EDGE_M:
            return None
        before = [self._point(self._start, wheel) for wheel in WHEELS]
        after = [self._point((middle, space.from_yaw(yaw + turn)), wheel) for wheel in WHEELS]
        climb_m = _KERB_M * self._scale[1] + abs(far_m) * math.tan(_MAX_TILT)
        rise_m = (
            far_m
            * (before[0][1] - before[2][1])
            / max(math.dist(before[0][::2], before[2][::2]), _STILL_M)
        )
        found = [
            self._ground((east, old[1], south), climb_m, rise_m)
            for old, (east, _, south) in zip(before, after, strict=True)
        ]
        # One that was put with a wheel over the edge must be able to drive away.
        if (lost := found.count(None)) and lost > min(self._count_hanging(before, climb_m), 2):
            return None
        floors = [old[1] if y is None else y for old, y in zip(before, found, strict=True)]
        drop_m += abs(far_m) * math.tan(_MAX_TILT) * (drop_m <= _GRAVITY_MPS2 * ROUND_S**2)
        heights = [max(y, old[1] - drop_m) for old, y in zip(before, floors, strict=True)]
        y, tilt = self._rest_on(heights, floors)
        return ((x, y, z), space.after(space.from_yaw(yaw + turn), tilt)), heights != floors

    def _rest_on(self, heights: list[float], floors: list[float]) -> tuple[float, space.Quat]:
        """The height and tilt that best fit the wheels' heights, with none sunk in its floor."""
        front_left, front_right, rear_left, rear_right = heights
        east_m, _, south_m = space.stretched(WHEELS[3], self._scale)
        limit = math.tan(_MAX_TILT)
        pitch = (front_left + front_right - rear_left - rear_right) / (4 * south_m)
        roll = (front_right + rear_right - front_left - rear_left) / (4 * east_m)
        pitch, roll = _towards(0, pitch, limit), _towards(0, roll, limit)
        tilt = space.after(
            space.from_turn((math.atan(pitch), 0.0, 0.0)),
            space.from_turn((0.0, 0.0, math.atan(roll))),
        )
        lowest = max(
            floor - roll * x + pitch * z
            for floor, (x, _, z) in zip(
                floors, (space.stretched(wheel, self._scale) for wheel in WHEELS), strict=True
            )
        )
        return max(sum(heights) / 4, lowest - _SPRING_M), tilt

    def _count_hanging(self, wheels: list[Vec3], climb_m: float) -> int:
        return sum(self._ground(wheel, climb_m) is None for wheel in wheels)

    def _ground(self, wheel: Vec3, climb_m: float, rise_m: float = 0.0) -> float | None:
        """Over what it shoves, a wheel keeps to the slope that it was on, which gives `rise_m`."""
        hit = self._world.cast_ray(space.add(wheel, (0, climb_m, 0)), _DOWN, climb_m + MAX_DROP_M)
        if hit is None:
            return None
        if self._gives_way(hit):
            return min(wheel[1] + rise_m, hit.position[1])
        return hit.position[1] if hit.distance > 0 else None

    def _is_clear(self, end: Placement, far_m: float, turn: float) -> bool:
        """Only what it moves into counts, so it can always back out of what has come to it."""
        lead_m = math.copysign(HALF_LENGTH_M, -far_m)
        count = math.ceil(abs(far_m) / _THINNEST_POST_M)
        stages = [space.between(self._start, end, (n + 1) / count) for n in range(count)]
        for y in _FEELER_HEIGHTS_M:
            nose = [(x, y, lead_m) for x in (-HALF_WIDTH_M, 0.0, HALF_WIDTH_M)]
            lines = [(self._point(self._start, at), self._point(end, at)) for at in nose]
            lines += [(self._point(at, nose[0]), self._point(at, nose[2])) for at in stages]
            for x in (-HALF_WIDTH_M, HALF_WIDTH_M) if turn else ():
                lines += pairwise(self._point(end, (x, y, z)) for z in (lead_m, -lead_m))
            if any(self._meets_wall(*line) for line in lines):
                return False
        return True

    def _meets_wall(self, one: Vec3, other: Vec3) -> bool:
        """Past something that it shoves, it looks from the other end."""
        for start, end in ((one, other), (other, one)):
            if (length_m := math.dist(start, end)) < 1e-6:
                return False
            if (hit := self._world.cast_ray(start, space.subtract(end, start), length_m)) is None:
                return False
            if not self._gives_way(hit):
                return hit.distance == 0 or hit.normal[1] < _DRIVABLE
        return False

    def _gives_way(self, hit: RayHit) -> bool:
        card = self._world.card(hit.card_id) if hit.card_id else None
        if card is None or card.get("body") != "dynamic" or card.get("pinned"):
            return False
        return bool((card.get("mass") or 10 * math.prod(card.scale)) <= SHOVES_KG)

    def _is_where_it_was(self, end: Placement) -> bool:
        return all(
            math.dist(self._point(self._start, wheel), self._point(end, wheel)) < _STILL_M
            for wheel in WHEELS
        )

    def _point(self, placement: Placement, local: Vec3) -> Vec3:
        offset = space.rotated(space.stretched(local, self._scale), placement[1])
        return space.add(placement[0], offset)


def _towards(value: float, goal: float, most: float) -> float:
    return goal if abs(goal - value) <= most else value + math.copysign(most, goal - value)
