"""Decides what is solid, which is every mesh, and moves it into world space."""

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.accessors import Accessors
from worldroom.worlds.gltf.meshes import (
    Soup,
    decode_mesh,
    drawn_meshes,
    instance_matrices,
    merged,
    used_vertices,
)
from worldroom.worlds.gltf.schema import Root
from worldroom.worlds.gltf.tree import Placed

MIN_AREA_M2 = 1e-12
BATCH = 100_000
"""Rows handled at once in double precision, which bounds the scratch memory."""


def solid_triangles(root: Root, accessors: Accessors, nodes: list[Placed]) -> Soup:
    """At least one triangle. All have an area, and every vertex is used and in range."""
    soups = []
    for mesh, users in drawn_meshes(root, nodes).items():
        matrices = np.concatenate([instance_matrices(root, accessors, user) for user in users])
        soups.append(_stamp(decode_mesh(root, accessors, mesh), matrices))
    if soups:
        vertices, triangles = merged(soups)
        soups.clear()
        triangles = triangles[_have_area(vertices, triangles)]
        if len(triangles):
            rows, triangles = used_vertices(triangles, len(vertices))
            return vertices[rows], triangles
    raise BadModel(
        "the scene has no triangles, so there is nothing to stand on. "
        "Export it again with at least a floor."
    )


def check_reach(points: NDArray[np.float64], what: str) -> None:
    reach = float(np.abs(points).max())
    # Negated, so that the NaN of an overflow is refused as well.
    if not reach <= limits.MAX_COORDINATE_M:
        distance = f"{reach:,.0f} m" if reach < 1e12 else "immensely far"
        raise BadModel(
            f"{what} lies {distance} from the origin, and the limit is "
            f"{limits.MAX_COORDINATE_M:,.0f} m. Check that the units are metres, "
            "and move or remove what is far away."
        )


def _stamp(mesh: Soup, matrices: NDArray[np.float64]) -> Soup:
    """One copy of the mesh for each matrix."""
    points, faces = mesh
    vertices = np.empty((len(matrices), len(points), 3), np.float32)
    linear = matrices[:, :3, :3].transpose(0, 2, 1)
    step = max(BATCH // len(matrices), 1)
    for start in range(0, len(points), step):
        moved = points[start : start + step] @ linear + matrices[:, None, :3, 3]
        check_reach(moved, "part of the scene")
        vertices[:, start : start + step] = moved
    offsets = np.arange(len(matrices), dtype=np.uint32) * np.uint32(len(points))
    triangles = faces + offsets[:, None, None]
    # A mirror reverses the winding; undo that, so that floors still face up.
    mirrored = np.linalg.det(linear) < 0
    triangles[mirrored] = triangles[mirrored][:, :, ::-1]
    return vertices.reshape(-1, 3), triangles.reshape(-1, 3)


def _have_area(vertices: NDArray[np.float32], triangles: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """Judged after rounding to float32, which can itself flatten a small, distant triangle."""
    keep = np.empty(len(triangles), bool)
    for start in range(0, len(triangles), BATCH):
        a, b, c = vertices[triangles[start : start + BATCH].T].astype(np.float64)
        keep[start : start + BATCH] = np.linalg.norm(np.cross(b - a, c - a), axis=1) > (
            2 * MIN_AREA_M2
        )
    return keep
