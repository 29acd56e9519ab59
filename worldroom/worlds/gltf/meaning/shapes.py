"""The shapes of colliders, and their triangles. The viewer makes the same ones."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import rapier3d as rapier
from numpy.typing import NDArray

from worldroom.worlds.gltf.meshes import Soup
from worldroom.worlds.gltf.tree import Placed

SIDES = 24
RINGS_PER_CAP = 6
MAX_THICKNESS_OF_FLAT = 1e-3
"""As a share of its length."""

_BOX_FACES = ((0, 4, 6, 2), (1, 3, 7, 5), (0, 1, 5, 4), (2, 6, 7, 3), (0, 2, 3, 1), (4, 5, 7, 6))


@dataclass(frozen=True, slots=True)
class Box:
    """One metre across. Its size is in the matrix of its part."""


@dataclass(frozen=True, slots=True)
class Round:
    """About the Y axis. A sphere is a capsule with no length."""

    kind: Literal["capsule", "cylinder"]
    bottom_radius: float
    top_radius: float
    length: float
    """Without a capsule's caps."""


@dataclass(frozen=True, slots=True)
class OfMesh:
    mesh: int
    convex: bool = False


Shape = Box | Round | OfMesh


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    """Copies of a shape on a node."""

    shape: Shape
    placed: Placed
    matrices: NDArray[np.float64]
    """Shape (n, 4, 4), to world space."""


def box_soup() -> Soup:
    corners = [[(corner >> axis & 1) - 0.5 for axis in range(3)] for corner in range(8)]
    faces = [face for a, b, c, d in _BOX_FACES for face in ((a, b, c), (a, c, d))]
    return np.array(corners, np.float32), np.array(faces, np.uint32)


def round_soup(shape: Round) -> Soup:
    """Rings from the bottom up. Those at the poles make some triangles with no area."""
    radii, heights = np.array(_profile(shape)).T[:, :, None]
    around = np.arange(SIDES) * (2 * math.pi / SIDES)
    rings = np.broadcast_arrays(radii * np.cos(around), heights, radii * np.sin(around))
    here = np.arange((len(radii) - 1) * SIDES, dtype=np.uint32).reshape(-1, SIDES)
    beside = np.roll(here, -1, axis=1)
    faces = np.stack([here, here + SIDES, beside + SIDES, here, beside + SIDES, beside], axis=2)
    return np.stack(rings, axis=2).reshape(-1, 3).astype(np.float32), faces.reshape(-1, 3)


def hull_soup(soup: Soup) -> Soup:
    """A flat mesh is left as it is, since libraries differ on its hull."""
    points, faces = soup
    a, b, c = points[faces.T].astype(np.float64)
    normals = np.cross(b - a, c - a)
    normal = normals[np.linalg.norm(normals, axis=1).argmax()]
    thickness = np.ptp(points @ normal) / np.linalg.norm(normal)
    if not thickness > MAX_THICKNESS_OF_FLAT * np.ptp(points, axis=0).max():
        return soup
    try:
        hull = rapier.SharedShape.convex_hull(points).as_convex_polyhedron()
    except rapier.MeshConversionError:
        return soup
    return soup if hull is None else hull.to_trimesh()


def _profile(shape: Round) -> list[tuple[float, float]]:
    """The radius and height of each ring."""
    bottom, top, half = shape.bottom_radius, shape.top_radius, shape.length / 2
    if shape.kind == "cylinder":
        return [(0, -half), (bottom, -half), (top, half), (0, half)]
    angles = [ring * math.pi / 2 / RINGS_PER_CAP for ring in range(RINGS_PER_CAP + 1)]
    return [(bottom * math.sin(a), -half - bottom * math.cos(a)) for a in angles] + [
        (top * math.sin(a), half + top * math.cos(a)) for a in reversed(angles)
    ]
