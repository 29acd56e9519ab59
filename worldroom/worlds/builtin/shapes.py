"""Simple solids, made of quads that are anticlockwise from outside.

A triangle is a quad that repeats a corner.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Span = tuple[float, float]
Outline = Sequence[tuple[float, float]]

# Corner i of a box takes x, y and z from the far end of each span where bits 0, 1 and 2 are set.
BOX_FACES = np.array(
    [(0, 4, 6, 2), (1, 3, 7, 5), (0, 1, 5, 4), (2, 6, 7, 3), (0, 2, 3, 1), (4, 5, 7, 6)]
)


@dataclass(frozen=True, slots=True, eq=False)
class Shape:
    corners: Floats
    """Shape (n, 4, 3)."""
    normals: Floats | None = None
    """One for each corner, of any length. None means flat faces."""

    def scaled(self, x: float, y: float, z: float) -> "Shape":
        factors = np.array([x, y, z])
        normals = None if self.normals is None else self.normals / factors
        return Shape(self.corners * factors, normals)


def quads(corners: ArrayLike) -> Shape:
    return Shape(np.asarray(corners, np.float64).reshape(-1, 4, 3))


def two_sided(shape: Shape) -> Shape:
    """For cloth, which has no inside."""
    return Shape(np.concatenate([shape.corners, shape.corners[:, ::-1]]))


def panel(x: Span, y: Span, z: float) -> Shape:
    """A rectangle that faces +Z."""
    return quads([(x[0], y[0], z), (x[1], y[0], z), (x[1], y[1], z), (x[0], y[1], z)])


def tile(x: Span, y: float, z: Span) -> Shape:
    """A rectangle that faces up."""
    return quads([(x[0], y, z[0]), (x[0], y, z[1]), (x[1], y, z[1]), (x[1], y, z[0])])


def box(x: Span, y: Span, z: Span) -> Shape:
    """Each span runs from low to high."""
    corners = np.array([(x[i & 1], y[i >> 1 & 1], z[i >> 2]) for i in range(8)], np.float64)
    return Shape(corners[BOX_FACES])


def post(width: float, y: Span) -> Shape:
    """A square box around the Y axis."""
    return box((-width / 2, width / 2), y, (-width / 2, width / 2))


def rod(start: ArrayLike, end: ArrayLike, width: float) -> Shape:
    """A square bar at any angle, with open ends."""
    origin = np.asarray(start, np.float64)
    along = np.asarray(end) - origin
    side = np.cross((0, 1, 0), along) if along[0] or along[2] else np.array([1.0, 0, 0])
    up = np.cross(along, side)
    axes = np.array([side / np.linalg.norm(side), up / np.linalg.norm(up), along])
    sides = box((-width / 2, width / 2), (-width / 2, width / 2), (0, 1)).corners[:4]
    return Shape(sides @ axes + origin)


def prism(outline: Outline, z: Span) -> Shape:
    """Extrudes an anticlockwise XY outline, all of which must be in sight of its first point."""
    back = [(x, y, z[0]) for x, y in outline]
    front = [(x, y, z[1]) for x, y in outline]
    faces = [(back[i - 1], back[i], front[i], front[i - 1]) for i in range(len(outline))]
    for i in range(1, len(outline) - 1):
        faces.append((front[0], front[i], front[i + 1], front[i + 1]))
        faces.append((back[0], back[i + 1], back[i], back[i]))
    return quads(faces)


def arc(radius: float, centre_y: float, start: float, end: float, steps: int) -> Outline:
    """Points on a circle about (0, centre_y), between angles in degrees."""
    angles = np.radians(np.linspace(start, end, steps + 1))
    return [(radius * math.cos(a), centre_y + radius * math.sin(a)) for a in angles]


def grid(points: Floats) -> Floats:
    """The quads between neighbours in a (rows, columns, 3) array."""
    corners = [points[:-1, :-1], points[:-1, 1:], points[1:, 1:], points[1:, :-1]]
    return np.stack(corners, axis=2).reshape(-1, 4, 3)


def revolve(profile: ArrayLike, sides: int) -> Floats:
    """Rings about the Y axis, one for each (radius, y), with a flat side towards +Z."""
    radius, y = np.asarray(profile, np.float64).T[:, :, None]
    angles = (np.arange(sides + 1) % sides + 0.5) * math.tau / sides
    x, z = radius * np.sin(angles), radius * np.cos(angles)
    return np.stack([x, np.broadcast_to(y, x.shape), z], axis=2)


def lathe(profile: Outline, sides: int) -> Shape:
    """A faceted solid from (radius, y) pairs that run up its outside."""
    return Shape(grid(revolve(profile, sides)))


def ball(radius: float, sides: int, squareness: float = 2.0) -> Shape:
    """A smooth sphere, which swells towards a rounded cube as `squareness` rises above 2."""
    rays = grid(revolve(arc(1, 0, -90, 90, sides // 2), sides))
    lengths = (np.abs(rays) ** squareness).sum(axis=2, keepdims=True) ** (1 / squareness)
    return Shape(radius * rays / lengths, np.sign(rays) * np.abs(rays) ** (squareness - 1))
