"""A person's shape, and where it fits.

The body is a column of spheres that starts a step's height above the feet, so it passes over
whatever can be stepped on, and rays find the ground below it. Walls push only sideways, which is
why nothing can be climbed by pressing into it. Rapier's own controller is not used: it takes any
slope for ground, and its sweeps sink into large triangles.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

import rapier3d as rapier

from worldroom.worlds import space
from worldroom.worlds.physics import Physics
from worldroom.worlds.space import PERSON_HEIGHT_M, PERSON_RADIUS_M, Vec3

MAX_STEP_M = 0.35
MAX_SLOPE = math.radians(45)
CROUCHED_HEIGHT_M = 1.2
STRIDE_M = 0.1
"""The longest move that is checked at once: under the knees' radius, so no wall is skipped."""
UP: Vec3 = (0.0, 1.0, 0.0)
DOWN: Vec3 = (0.0, -1.0, 0.0)
REACH_M = MAX_STEP_M + 0.01
WALKABLE = math.cos(MAX_SLOPE) - 0.003
"""The least upward part of the normal of ground."""

_KNEES_RADIUS_M = 0.15
"""Narrower than the chest, so that on steep stairs the next step but one is not a wall."""
_KNEES_M = REACH_M + _KNEES_RADIUS_M
_CHEST_M = CROUCHED_HEIGHT_M - PERSON_RADIUS_M
_HEAD_M = PERSON_HEIGHT_M - PERSON_RADIUS_M
_CROUCHED = ((_CHEST_M, PERSON_RADIUS_M), (_KNEES_M, _KNEES_RADIUS_M))
_STANDING = ((_HEAD_M, PERSON_RADIUS_M), ((_HEAD_M + _CHEST_M) / 2, PERSON_RADIUS_M), *_CROUCHED)
_TOES_M = PERSON_RADIUS_M - 0.03
_TOES = tuple((math.cos(n * math.pi / 4), 0.0, math.sin(n * math.pi / 4)) for n in range(8))
_SCALP_M = 0.05
"""A ceiling may reach this far into the head, and still be a ceiling."""
_TOLERANCE_M = 0.002
_MAX_PUSHES = 6

Push: TypeAlias = tuple[float, float]
"""Along x and z."""
_NO_WAY_OUT: Push = (math.inf, math.inf)


class Capsule:
    """Call `enter` before anything else, each tick."""

    solid: Physics

    def __init__(self) -> None:
        self.height = PERSON_HEIGHT_M
        self.work = 0
        """Counts queries, which is how a search keeps to its budget without a clock."""
        self.snags: Sequence[Vec3] = ()
        """Places that a search must keep off: they passed its trial, yet stopped the walker."""
        self._support: Vec3 = (0.0, 0.0, 0.0)
        self._filter: rapier.QueryFilter | None = None

    def enter(self, solid: Physics, feet: Vec3) -> None:
        """A card that has appeared through the body's middle is not solid until it is left.

        A mesh stays solid if nothing else is underfoot, since it may be the floor too.
        """
        self.solid, self._queries, self._filter = solid, solid.queries(), None
        spine = rapier.Ray((feet[0], feet[1] + REACH_M, feet[2]), UP)
        length_m = self.height - REACH_M - _SCALP_M
        if self._queries.cast_ray(spine, length_m, True) is None:
            return
        through: set[rapier.ColliderHandle] = set()
        self._queries.intersect_ray(spine, length_m, True, lambda handle, _: through.add(handle))
        # The scene's collider is the only one with no body.
        self._filter = rapier.QueryFilter(
            predicate=lambda handle, collider: handle not in through or collider.parent is None
        )
        if self.surface(*feet, REACH_M) is None:
            self._filter = rapier.QueryFilter(
                predicate=lambda handle, collider: (
                    handle not in through or collider.shape.shape_type == rapier.ShapeType.TRIMESH
                )
            )

    def cast(self, origin: Vec3, direction: Vec3, reach_m: float) -> float | None:
        self.work += 1
        hit = self._queries.cast_ray(rapier.Ray(origin, direction), reach_m, False, self._filter)
        return hit[1] if hit else None

    def sees(self, eye: Vec3, point: Vec3) -> bool:
        """Whether nothing is between them."""
        direction = (point[0] - eye[0], point[1] - eye[1], point[2] - eye[2])
        return eye == point or self.cast(eye, direction, 1.0) is None

    def surface(self, x: float, y: float, z: float, depth_m: float) -> tuple[float, Vec3] | None:
        """The height and upward normal of the first one from a step above y to a depth below."""
        self.work += 1
        ray = rapier.Ray((x, y + REACH_M, z), DOWN)
        reach_m = REACH_M + depth_m + _TOLERANCE_M
        hit = self._queries.cast_ray_and_get_normal(ray, reach_m, False, self._filter)
        if hit is None:
            return None
        return y + REACH_M - hit[1].toi, hit[1].normal.to_tuple()

    def underfoot(self, x: float, y: float, z: float, depth_m: float) -> float | None:
        """The height of ground under the middle of the feet."""
        found = self.surface(x, y, z, depth_m)
        if found is None or found[1][1] < WALKABLE:
            return None
        self._support = (x, found[0], z)
        return found[0]

    def ground(self, x: float, y: float, z: float, depth_m: float) -> float | None:
        """Failing the middle of the feet, the toes carry them over a crack or an edge."""
        floor = self.underfoot(x, y, z, depth_m)
        return self._toehold(x, y, z, depth_m) if floor is None else floor

    def is_underside(self, feet: Vec3, step: Vec3) -> bool:
        """Whether what a ray took for a step up is inside something too high to step on."""
        top = feet[1] + REACH_M
        rises = step[1] > feet[1] + 0.02
        return rises and not self.sees((feet[0], top, feet[2]), (step[0], top, step[2]))

    def carrier(self) -> int | None:
        """The entity that the ground last found belongs to, or None for the scene."""
        x, y, z = self._support
        hit = self.solid.cast_ray((x, y + 0.01, z), DOWN, 0.02)
        return hit.entity if hit else None

    def is_clear(self, x: float, y: float, z: float, margin_m: float = 0.0) -> bool:
        """Quick and cautious: whether a ball around the whole body touches nothing."""
        self.work += 1
        radius = (self.height - REACH_M) / 2
        centre = (x, y + REACH_M + radius, z)
        return not self._queries.project_point(centre, False, self._filter, radius + margin_m)

    def box_is_clear(self, centre: Vec3, halves: Vec3) -> bool:
        self.work += 2
        touched: list[rapier.ColliderHandle] = []

        def note(collider: rapier.ColliderHandle) -> bool:
            touched.append(collider)
            return False

        box = rapier.SharedShape.cuboid(*halves)
        self._queries.intersect_shape(rapier.Isometry3(centre), box, note, self._filter)
        return not touched

    def has_headroom(self, feet: Vec3) -> bool:
        """Whether someone who crouches there can stand up."""
        x, y, z = feet
        above = _STANDING[:2]
        return all(self._overlap((x, y + up, z), radius - 0.01) is None for up, radius in above)

    def may_be_carried(self, feet: Vec3, to: Vec3) -> bool:
        """Whether the head passes through nothing on the way."""
        head, way = (feet[0], feet[1] + self.height - 0.2, feet[2]), space.subtract(to, feet)
        if (length_m := math.hypot(*way)) < 1e-6:
            return True
        hit = self.solid.cast_ray(head, space.scaled(way, 1 / length_m), length_m)
        # After a late pose, the card in the way may be the cabin, which has already moved on.
        return hit is None or (hit.entity is not None and length_m > 0.2)

    def is_trapped(self, feet: Vec3) -> bool:
        """Whether no stride leads anywhere."""
        strides = (self.walk(feet, space.scaled(toe, STRIDE_M), 0.0) for toe in _TOES)
        return not any(found and math.dist(found[0], feet) > STRIDE_M / 2 for found in strides)

    def stride(
        self, feet: Vec3, offset: Vec3, depth_m: float, *, toes: bool = True
    ) -> tuple[Vec3, bool] | None:
        """Where a short move ends, and whether on the ground. None if there is no room.

        It slides along walls, steps up, and follows the ground down as far as `depth_m`.
        """
        x, y, z = feet[0] + offset[0], feet[1] + offset[1], feet[2] + offset[2]
        pushed_m = 0.0
        for _ in range(_MAX_PUSHES):
            floor, push = self.underfoot(x, y, z, depth_m), None
            if floor is None:
                floor = self._toehold(x, y, z, depth_m) if toes else None
                push = self._off_cliff(x, y if floor is None else floor, z)
                if push and floor is not None and floor < y and not self._off_cliff(x, y, z):
                    floor = push = None  # the toes do not pull the feet down into a slope
            elif self.is_underside((feet[0], y, feet[2]), (x, floor, z)):
                floor = None
            level = y if floor is None else floor
            push = push or self._off_walls(x, level, z, rising=offset[1] > 0)
            if push is None:
                knees = feet[1] + _KNEES_M
                if pushed_m and not self.sees((feet[0], knees, feet[2]), (x, level + _KNEES_M, z)):
                    return None
                return (x, level, z), floor is not None
            pushed_m += math.hypot(*push)
            if pushed_m > PERSON_RADIUS_M:
                return None
            x, z = x + push[0], z + push[1]
        return None

    def walk(
        self, feet: Vec3, offset: Vec3, depth_m: float = REACH_M, *, toes: bool = True
    ) -> tuple[Vec3, bool] | None:
        """A level `stride`. Someone already squeezed may edge away, but not through anything."""
        if found := self.stride(feet, offset, depth_m, toes=toes):
            return found
        x, y, z = feet
        if self._off_walls(x, y, z, rising=False) is None:
            return None
        if length := math.hypot(*offset):
            reach = 1 + _KNEES_RADIUS_M / length
            heights = (REACH_M, _CHEST_M, self.height - PERSON_RADIUS_M)
            if any(self.cast((x, y + up, z), offset, reach) is not None for up in heights):
                return None
        x, z = x + offset[0], z + offset[2]
        floor = self.ground(x, y, z, depth_m)
        return (x, y if floor is None else floor, z), floor is not None

    def _toehold(self, x: float, y: float, z: float, depth_m: float) -> float | None:
        best: Vec3 | None = None
        for toe in _TOES:
            east, south = x + toe[0] * _TOES_M, z + toe[2] * _TOES_M
            found = self.surface(east, y, south, depth_m)
            if found is None or found[1][1] < WALKABLE or (best and found[0] <= best[1]):
                continue
            if self.cast((x, y + REACH_M, z), toe, _TOES_M) is None:  # not inside a cliff
                best = self._support = (east, found[0], south)
        return best[1] if best else None

    def _off_cliff(self, x: float, y: float, z: float) -> Push | None:
        """Downhill, if the feet are in a slope that is too steep."""
        found = self.surface(x, y, z, 0.0)
        if found is None or found[1][1] >= WALKABLE or found[0] < y + _TOLERANCE_M:
            return None
        height, (east, up, south) = found
        share = (height - y) * up / (1 - up * up)
        return east * share, south * share

    def _off_walls(self, x: float, y: float, z: float, *, rising: bool) -> Push | None:
        if self.is_clear(x, y, z):
            return None
        for up, radius in _STANDING if self.height > CROUCHED_HEIGHT_M else _CROUCHED:
            if (away := self._overlap((x, y + up, z), radius - _TOLERANCE_M)) is None:
                continue
            level = math.hypot(away[0], away[2])
            if level < _TOLERANCE_M or (rising and -away[1] > 2 * level):
                return _NO_WAY_OUT
            share = math.sqrt(radius * radius - away[1] * away[1]) / level - 1
            return away[0] * share, away[2] * share
        return None

    def _overlap(self, centre: Vec3, radius: float) -> Vec3 | None:
        """From the nearest surface to the centre, if that is within the radius."""
        self.work += 1
        found = self._queries.project_point(centre, False, self._filter, radius)
        if found is None:
            return None
        x, y, z = found[1].point.to_tuple()
        away = (centre[0] - x, centre[1] - y, centre[2] - z)
        return away if math.hypot(*away) < radius else None
