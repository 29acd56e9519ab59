"""Finds a safe place to start in a scene that marks none.

It looks down through the scene at a few hundred spots, takes the surface at each that is most
likely a floor, and chooses one near the middle at the usual height of those, with room around it.
"""

import math
import statistics
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds import space
from worldroom.worlds.physics import Physics
from worldroom.worlds.scene import Scene, SceneBody, Spawn
from worldroom.worlds.space import Vec3

DOWN = (0.0, -1.0, 0.0)
_OFFSETS_M = (0, 1, -1, 2, -2, 3, -3, 5, -5, 8, -8, 12, -12, 20, -20, 35, -35, 60, -60)
_LARGEST_FACES_TRIED = 40
_MAX_SURFACES = 64
"""At one spot, counted from the bottom."""
_LEVEL = 0.8
"""The upward part of the normal of the steepest floor."""
_TOUCHING_M = 0.02
_NEAR_ZERO_M = 0.5
_CENTRAL_M = 30.0
_COST_OF_HEIGHT = 4.0
"""A metre above or below the usual floor is as bad as this many from the middle."""
_COST_OF_A_BODY_M = 10.0
_ELBOW_ROOM_M = 0.6
_VIEW_M = 2.0
_AROUND = tuple((-math.sin(n * math.pi / 4), 0.0, -math.cos(n * math.pi / 4)) for n in range(8))
"""By yaw."""


class _Floor(NamedTuple):
    position: Vec3
    walled_in: bool
    """By the backs of faces: inside a house or a dome with thin walls, or inside a solid block."""


def find_floor(scene: Scene, solid: Physics, near: Vec3 | None = None) -> Spawn:
    surfaces = _Surfaces(scene)
    x, _, z = near or surfaces.middle
    floors = [
        floor
        for spot, column in surfaces.columns(x, z)
        if (floor := _floor_in(spot, column, solid))
    ]
    if not floors:
        x, y, z = scene.vertices[scene.vertices[:, 1].argmax()].tolist()
        return Spawn((x, y, z), 0.0)
    central = [floor for floor in floors if math.dist(floor.position[::2], (x, z)) <= _CENTRAL_M]
    usual = statistics.median_low(floor.position[1] for floor in central or floors)
    bodies = np.array([(*body.position[::2], _radius(body)) for body in scene.bodies]).reshape(
        -1, 3
    )

    def cost(floor: _Floor) -> tuple[bool, float]:
        at, rise = floor.position, abs(floor.position[1] - usual)
        crowded = (np.hypot(*(bodies[:, :2] - at[::2]).T) < bodies[:, 2] + _ELBOW_ROOM_M).any()
        far = math.hypot(at[0] - x, at[2] - z) + _COST_OF_HEIGHT * rise
        return floor.walled_in or rise > 1, far + _COST_OF_A_BODY_M * crowded

    places = [floor.position for floor in sorted(floors, key=cost)]
    roomy = (at for at in places if has_room(at, solid, _ELBOW_ROOM_M) and has_footing(at, solid))
    tight = (at for at in places if has_room(at, solid, space.PERSON_RADIUS_M))
    position = next(roomy, None) or next(tight, places[0])
    return Spawn(position, _open_yaw(position, solid))


def has_room(feet: Vec3, solid: Physics, radius_m: float) -> bool:
    """Above what a person can step over."""
    x, y, z = feet
    return not solid.cast_ray((x, y + 0.1, z), (0, 1, 0), space.PERSON_HEIGHT_M - 0.1) and not any(
        solid.cast_ray((x, y + height, z), way, radius_m)
        for height in (0.5, 0.75, 1.1, 1.6)
        for way in _AROUND
    )


def has_footing(feet: Vec3, solid: Physics) -> bool:
    """Neither at an edge nor on a beam."""
    knee = space.add(feet, (0, 0.4, 0))
    return all(
        solid.cast_ray(space.add(knee, space.scaled(way, space.PERSON_RADIUS_M)), DOWN, 0.8)
        for way in _AROUND[::2]
    )


def _radius(body: SceneBody) -> float:
    return max(float(np.abs(piece.vertices).max()) for piece in body.pieces)


def _open_yaw(feet: Vec3, solid: Physics) -> float:
    """-Z, unless that is to face a wall."""
    eyes = space.add(feet, (0, 1.5, 0))
    free = (n for n in (0, 4, 2, -2) if not solid.cast_ray(eyes, _AROUND[n], _VIEW_M))
    return next(free, 0) * math.pi / 4


def _floor_in(
    spot: tuple[float, float], column: list[tuple[float, float]], solid: Physics
) -> _Floor | None:
    """The one at about y = 0, where authors put the ground, or else the lowest."""
    floors = []
    for (y, up), (ceiling, above) in zip(column, [*column[1:], (math.inf, -1.0)], strict=True):
        if abs(up) < _LEVEL or ceiling - y < space.PERSON_HEIGHT_M + 0.05:
            continue
        position, walled_in = (spot[0], y, spot[1]), False
        if above > 0:
            # It sees the back of what is overhead, as from inside a solid or under the ground.
            if any(tilt < 0 and abs(height - y) < _TOUCHING_M for height, tilt in column):
                continue
            walled_in = _has_walls(position, solid)
            if not walled_in and not (above > 0.999 and abs(y) < _NEAR_ZERO_M):
                continue
        floors.append(_Floor(position, walled_in))
    near_zero = (floor for floor in floors if abs(floor.position[1]) < _NEAR_ZERO_M)
    return next(near_zero, floors[0] if floors else None)


def _has_walls(feet: Vec3, solid: Physics) -> bool:
    """On most sides, since a house has doors."""
    chest = space.add(feet, (0, 1.2, 0))
    hits = (solid.cast_ray(chest, way, 2 * space.BOUND_M) for way in _AROUND)
    return sum(hit is not None and abs(hit.normal[1]) < 0.5 for hit in hits) >= 5


class _Surfaces:
    """Rays say nothing of which way a face is wound, so this reads the triangles themselves."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        xs, zs = (scene.vertices[:, axis][scene.triangles.T] for axis in (0, 2))
        self._x, self._z = (xs.min(axis=0), xs.max(axis=0)), (zs.min(axis=0), zs.max(axis=0))
        areas = np.abs((xs[1] - xs[0]) * (zs[2] - zs[0]) - (xs[2] - xs[0]) * (zs[1] - zs[0]))
        count = min(_LARGEST_FACES_TRIED, len(areas))
        largest = np.sort(np.argpartition(-areas, count - 1)[:count])
        self._centres = np.stack((xs[:, largest], zs[:, largest]), axis=2).mean(axis=0).tolist()
        low, high = np.array([(x.min(), x.max()) for x in (xs, zs)], float).T
        x, z = (0.0, 0.0) if ((low < 0) & (high > 0)).all() else ((low + high) / 2).tolist()
        self.middle: Vec3 = (x, 0.0, z)
        """The origin, if the scene is around it."""

    def columns(
        self, x: float, z: float
    ) -> Iterator[tuple[tuple[float, float], list[tuple[float, float]]]]:
        """Spots about (x, z) and on the largest faces, each with the surfaces there."""
        lines = [([x + across for across in _OFFSETS_M], z + along) for along in _OFFSETS_M]
        for xs, line_z in lines + [([centre[0]], centre[1]) for centre in self._centres]:
            rows = np.flatnonzero((self._z[0] <= line_z) & (line_z <= self._z[1]))
            low, high = self._x[0][rows], self._x[1][rows]
            for spot_x in xs:
                if len(near := rows[(low <= spot_x) & (spot_x <= high)]) and (
                    column := self._column(near, spot_x, line_z)
                ):
                    yield (spot_x, line_z), column

    def _column(self, rows: NDArray[np.intp], x: float, z: float) -> list[tuple[float, float]]:
        """The height of each surface from the bottom up, and the upward part of its normal."""
        corners = self._scene.vertices[self._scene.triangles[rows].T] - np.array((x, 0.0, z))
        before, after = corners[[1, 2, 0]], corners[[2, 0, 1]]
        weights = before[..., 2] * after[..., 0] - before[..., 0] * after[..., 2]
        total = weights.sum(axis=0)
        inside = (np.abs(total) > 1e-12) & (weights * total >= -1e-9 * total * total).all(axis=0)
        a, b, c = corners = corners[:, inside]
        heights = (weights[:, inside] * corners[..., 1]).sum(axis=0) / total[inside]
        ups = total[inside] / np.linalg.norm(np.cross(b - a, c - a), axis=1)
        # Where a top touches an underside, the top comes last: it is stood on and not seen.
        order = np.argsort(heights + 1e-4 * (ups > 0))[:_MAX_SURFACES]
        return list(zip(heights[order].tolist(), ups[order].tolist(), strict=True))
