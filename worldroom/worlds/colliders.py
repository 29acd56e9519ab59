"""Rapier's shapes, made from cards, models and pieces of a scene, and bodies made from those."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

import numpy as np
import rapier3d as rapier
from numpy.typing import NDArray

from worldroom.worlds import space
from worldroom.worlds.crowds import Box, box_around
from worldroom.worlds.remeshing import remeshed
from worldroom.worlds.scene import Piece
from worldroom.worlds.space import Placement, Vec3

DENSITY_KG_M3 = 10.0
"""That of an empty crate, so that a one-metre cube is light."""
LIGHT_KG = 50.0
"""People push a body up to this mass. A heavier one stops them."""
MAX_PIECES = 32
"""A dynamic body with more collides as their bounding box."""
MAX_MEETINGS_PER_PIECE = 8
"""So does one whose pieces each meet more of the others, on average, by their bounding boxes.
Two such heaps that touch would cost the product of their pieces."""
SIZE_M = (0.01, space.BOUND_M)
"""Beyond these, single-precision masses overflow or vanish."""
_HULL_DIRECTIONS = 128
_SAMPLED_TRIANGLES = 512
LOOK_TRIANGLES = 30
"""Counting a model's triangles in a box takes as long as stepping this many."""


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class Collider:
    shape: rapier.SharedShape
    halves: Vec3
    """Of a box about the shape's origin that holds it."""
    volume_m3: float
    placement: Placement = space.UNMOVED
    rolls: bool = False
    is_round: bool = False
    """It also fits in a ball as long as its box."""
    is_hull: bool = False
    """Or has one among its pieces. Its contacts cost several times those of a plain shape."""
    pieces: int = 1
    triangles: int = 0
    sample: NDArray[np.float32] | None = None
    """For some of its triangles, a column: the lowest corner, and the highest one negated."""

    def triangles_in(self, box: Box, owner: Placement) -> int:
        """An estimate of how many have bounds that reach into the box."""
        if self.sample is None:
            return self.triangles
        position, rotation = space.within(owner, self.placement)
        back, halves = space.inverse(rotation), space.scaled(space.subtract(box[1], box[0]), 0.5)
        centre = space.rotated(space.subtract(space.add(box[0], halves), position), back)
        low, high = box_around(halves, False, centre, back)
        bounds = np.array([*high, *space.scaled(low, -1)], np.float32)[:, None]
        inside = np.count_nonzero((self.sample < bounds).all(axis=0))
        return max(LOOK_TRIANGLES, int(inside) * self.triangles // self.sample.shape[1])

    def moved(self, placement: Placement) -> "Collider":
        return replace(self, placement=space.within(placement, self.placement))

    @property
    def radius_m(self) -> float:
        """Of a ball about its owner's origin that holds it."""
        return math.hypot(*self.placement[0]) + math.hypot(*self.halves)


@dataclass(frozen=True, slots=True)
class Body:
    kind: str
    colliders: tuple[Collider, ...]
    """At least one, and only one if it is dynamic."""
    mass_kg: float = 1.0


def dynamic_body(colliders: Sequence[Collider], mass_kg: float | None) -> Body:
    """`colliders` are convex."""
    whole = colliders[0] if len(colliders) == 1 else _compound(colliders)
    return Body("dynamic", (whole,), mass_kg or DENSITY_KG_M3 * whole.volume_m3)


def of_card(shape: str | None, scale: Vec3) -> Collider:
    x, y, z = space.clamped(scale, *SIZE_M)
    return _primitive(shape or "box", (x / 2, y if shape == "capsule" else y / 2, z / 2))


def of_pieces(pieces: Sequence[Piece], convex: bool) -> tuple[Collider, ...]:
    return tuple(_of_piece(piece, convex) for piece in pieces)


def of_triangles(vertices: NDArray[np.float32], triangles: NDArray[np.uint32]) -> Collider:
    box = of_bounds(vertices)
    centred = (vertices - box.placement[0]).astype(np.float32)
    whole = replace(box, shape=triangle_mesh(centred, triangles), triangles=len(triangles))
    if len(triangles) <= LOOK_TRIANGLES:
        return whole
    count = min(len(triangles), _SAMPLED_TRIANGLES)
    corners = centred[np.random.default_rng(0).choice(triangles, count, replace=False)]
    sample = np.hstack((corners.min(axis=1), -corners.max(axis=1))).T
    return replace(whole, sample=np.ascontiguousarray(sample))


def of_hull(vertices: NDArray[np.float32]) -> Collider:
    """Of a large mesh it keeps the farthest point in each of many directions."""
    box = of_bounds(vertices)
    points = (vertices - box.placement[0]).astype(np.float32)
    if len(points) > _HULL_DIRECTIONS:
        evened = points / np.array(box.halves, np.float32)
        points = points[np.unique([(evened @ way).argmax() for way in _directions()])]
    try:
        hull = rapier.SharedShape.convex_hull(points)
    except rapier.MeshConversionError:  # so thin that a box is as good
        return box
    volume_m3 = hull.mass_properties(1.0).mass
    if volume_m3 <= SIZE_M[0] ** 3:
        return box
    return replace(box, shape=hull, volume_m3=volume_m3, is_hull=True)


def of_bounds(points: NDArray[np.floating]) -> Collider:
    low, high = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    centre = space.scaled(space.add(low, high), 0.5)
    return of_card("box", space.subtract(high, low)).moved((centre, space.UPRIGHT))


def triangle_mesh(
    vertices: NDArray[np.float32], triangles: NDArray[np.uint32]
) -> rapier.SharedShape:
    # With one-sided internal edges, boxes fall through faces that are wound backwards.
    flags = rapier.TriMeshFlags.FIX_INTERNAL_EDGES_TWO_SIDED
    return rapier.SharedShape.trimesh(*remeshed(vertices, triangles), flags)


def _of_piece(piece: Piece, convex: bool) -> Collider:
    if (exact := piece.primitive) is not None:
        halves = space.clamped(exact.halves, SIZE_M[0] / 2, SIZE_M[1] / 2)
        return _primitive(exact.shape, halves, True).moved((exact.position, exact.rotation))
    return of_hull(piece.vertices) if convex else of_triangles(piece.vertices, piece.triangles)


def _compound(colliders: Sequence[Collider]) -> Collider:
    corners = np.array([box_around(c.halves, c.is_round, *c.placement) for c in colliders])
    box = of_bounds(corners.reshape(-1, 3))
    box = replace(box, volume_m3=sum(each.volume_m3 for each in colliders))
    if len(colliders) > MAX_PIECES or _mean_meetings(corners) > MAX_MEETINGS_PER_PIECE:
        return box
    parts: list[Any] = [
        ((space.subtract(each.placement[0], box.placement[0]), each.placement[1]), each.shape)
        for each in colliders
    ]
    rolls = any(each.rolls for each in colliders)
    box = replace(box, is_hull=any(each.is_hull for each in colliders))
    return replace(box, shape=rapier.SharedShape.compound(parts), pieces=len(parts), rolls=rolls)


def _mean_meetings(boxes: NDArray[np.float64]) -> float:
    starts_before = (boxes[:, None, 0] < boxes[None, :, 1]).all(axis=2)
    return float((starts_before & starts_before.T).sum()) / len(boxes) - 1


@lru_cache(maxsize=1024)
def _primitive(name: str, halves: Vec3, round_caps: bool = False) -> Collider:
    """The caps of a capsule stretch with it on a card, and stay round in a scene."""
    shape = _shape(name, halves, round_caps)
    volume_m3 = max(shape.mass_properties(1.0).mass, SIZE_M[0] ** 3)
    is_round = name in ("sphere", "capsule")
    is_hull = shape.shape_type == rapier.ShapeType.CONVEX_POLYHEDRON
    return Collider(shape, halves, volume_m3, space.UNMOVED, name != "box", is_round, is_hull)


def _shape(name: str, halves: Vec3, round_caps: bool) -> rapier.SharedShape:
    x, y, z = halves
    if name == "box":
        return rapier.SharedShape.cuboid(x, y, z)
    if name == "cylinder" and x == z:
        return rapier.SharedShape.cylinder(y, x)
    if name == "sphere" and x == y == z:
        return rapier.SharedShape.ball(x)
    if name == "capsule" and x == z and (y == 2 * x or (round_caps and y > x)):
        return rapier.SharedShape.capsule_y(y - x, x)
    try:  # Rapier's round shapes cannot be stretched
        return rapier.SharedShape.convex_hull((_outline(name) * halves).astype(np.float32))
    except rapier.MeshConversionError:
        return rapier.SharedShape.cuboid(x, y, z)


@cache
def _outline(shape: str) -> np.ndarray:
    """Points on the shape, from -1 to 1 on each axis."""
    if shape == "cylinder":
        rings = [(1.0, -1.0), (1.0, 1.0)]
    else:
        cap = 0.5 if shape == "capsule" else 1.0
        latitudes = np.linspace(0, 1.4, 4)
        rings = [(np.cos(a), s * (cap * np.sin(a) + 1 - cap)) for a in latitudes for s in (-1, 1)]
    around = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    return np.unique([(r * np.cos(a), y, r * np.sin(a)) for r, y in rings for a in around], axis=0)


@cache
def _directions() -> NDArray[np.float32]:
    """Spread evenly, along a spiral."""
    y = np.linspace(-1, 1, _HULL_DIRECTIONS)
    angle, radius = np.arange(_HULL_DIRECTIONS) * math.pi * (3 - math.sqrt(5)), np.sqrt(1 - y * y)
    return np.column_stack((radius * np.cos(angle), y, radius * np.sin(angle))).astype(np.float32)


def upright_capsule(radius_m: float, height_m: float) -> Collider:
    """It stands on its owner's origin."""
    shape = rapier.SharedShape.capsule_y(height_m / 2 - radius_m, radius_m)
    middle = (0.0, height_m / 2, 0.0), space.UPRIGHT
    return Collider(shape, (radius_m, height_m / 2, radius_m), 0.0, middle)


PERSON = upright_capsule(space.PERSON_RADIUS_M, space.PERSON_HEIGHT_M)
