"""Turns parts into triangles, within the limits."""

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.accessors import Accessors
from worldroom.worlds.gltf.meaning import shapes
from worldroom.worlds.gltf.meaning.shapes import Box, OfMesh, Part, Round, Shape
from worldroom.worlds.gltf.meshes import (
    Soup,
    decode_mesh,
    drawn_meshes,
    instance_matrices,
    merged,
    used_vertices,
)
from worldroom.worlds.gltf.refusals import too_many
from worldroom.worlds.gltf.schema import Node, Root
from worldroom.worlds.gltf.tree import Placed

MIN_AREA_M2 = 1e-12
MAX_HULL_TRIANGLES = 2000
"""A larger mesh is solid as it is."""
MAX_TRIANGLES_HULLED = 200_000
BATCH = 100_000
"""Rows handled at once in double precision, which bounds the scratch memory."""

_NOTHING: Soup = (np.empty((0, 3), np.float32), np.empty((0, 3), np.uint32))


class Solids:
    """Makes each shape once, and counts every copy against the limit on triangles."""

    def __init__(self, root: Root, accessors: Accessors, nodes: list[Placed]) -> None:
        self.reach_m = limits.MAX_COORDINATE_M
        self._root, self._accessors = root, accessors
        self._soups: dict[Shape, Soup] = {}
        self._copied = self._decoded = self._hulled = 0
        self.drawn: list[Part] = []
        """Every mesh in the scene."""
        for mesh, users in drawn_meshes(root, nodes).items():
            shape = OfMesh(mesh)
            # Solid or not, a damaged mesh is refused here and never reaches a viewer.
            self._soups[shape] = decode_mesh(root, accessors, mesh)
            self.drawn += [
                Part(shape, user, instance_matrices(root, accessors, user)) for user in users
            ]

    def soup(self, shape: Shape) -> Soup:
        if shape not in self._soups:
            self._soups[shape] = self._make(shape)
        return self._soups[shape]

    def count(self, part: Part) -> int:
        return len(self.soup(part.shape)[1]) * len(part.matrices)

    def triangles(self, parts: list[Part], frame: NDArray[np.float64] | None = None) -> Soup:
        """Possibly none. All have an area, and every vertex is used and within reach.

        They are in world space, or in that of `frame`, which has no scale.
        """
        copies: dict[Shape, list[NDArray[np.float64]]] = {}
        for part in parts:
            if count := self.count(part):
                copies.setdefault(part.shape, []).append(part.matrices)
                self._copied = _within_limit(self._copied + count)
        if not copies:
            return _NOTHING
        into = np.eye(4) if frame is None else np.linalg.inv(frame)
        vertices, triangles = merged(
            [
                _stamp(self.soup(shape), into @ np.concatenate(matrices), self.reach_m)
                for shape, matrices in copies.items()
            ]
        )
        triangles = triangles[_have_area(vertices, triangles)]
        if not len(triangles):
            return _NOTHING
        rows, triangles = used_vertices(triangles, len(vertices))
        return vertices[rows], triangles

    def _make(self, shape: Shape) -> Soup:
        if isinstance(shape, Box):
            return shapes.box_soup()
        if isinstance(shape, Round):
            return shapes.round_soup(shape)
        if shape.convex:
            soup = self.soup(OfMesh(shape.mesh))
            if not 0 < len(soup[1]) <= MAX_HULL_TRIANGLES:
                return soup
            self._hulled += len(soup[1])
            if self._hulled > MAX_TRIANGLES_HULLED:
                raise too_many(
                    "or more triangles in convex colliders", self._hulled, MAX_TRIANGLES_HULLED
                )
            return shapes.hull_soup(soup)
        # No node draws this mesh. Asking as if one did holds it to the limits before it is decoded.
        if not drawn_meshes(self._root, [Placed(Node(mesh=shape.mesh), np.eye(4), 0, None)]):
            return _NOTHING
        soup = decode_mesh(self._root, self._accessors, shape.mesh)
        self._decoded = _within_limit(self._decoded + len(soup[1]))
        return soup


def check_reach(
    points: NDArray[np.float64], what: str, reach_m: float = limits.MAX_COORDINATE_M
) -> None:
    reach = float(np.abs(points).max())
    # Negated, so that the NaN of an overflow is refused as well.
    if not reach <= reach_m:
        distance = f"{reach:,.0f} m" if reach < 1e12 else "immensely far"
        raise BadModel(
            f"{what} lies {distance} from the origin, and the limit is {reach_m:,.0f} m. "
            "Check that the units are metres, and move or remove what is far away."
        )


def _within_limit(triangles: int) -> int:
    if triangles > limits.MAX_TRIANGLES:
        raise too_many("or more solid triangles", triangles, limits.MAX_TRIANGLES)
    return triangles


def _stamp(mesh: Soup, matrices: NDArray[np.float64], reach_m: float) -> Soup:
    """One copy of the mesh for each matrix."""
    points, faces = mesh
    vertices = np.empty((len(matrices), len(points), 3), np.float32)
    linear = matrices[:, :3, :3].transpose(0, 2, 1)
    step = max(BATCH // len(matrices), 1)
    for start in range(0, len(points), step):
        moved = points[start : start + step] @ linear + matrices[:, None, :3, 3]
        check_reach(moved, "part of the scene", reach_m)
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
