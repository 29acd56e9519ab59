"""Counts and decodes the triangles of meshes, and the copies that instancing makes of them."""

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.accessors import Accessors
from worldroom.worlds.gltf.refusals import check_index, damaged, too_many
from worldroom.worlds.gltf.schema import (
    TRIANGLE_FAN,
    TRIANGLE_STRIP,
    TRIANGLES,
    Instancing,
    Node,
    Primitive,
    Root,
    typed,
)
from worldroom.worlds.gltf.tree import Placed, compose
from worldroom.worlds.space import Vec3

Soup = tuple[NDArray[np.float32], NDArray[np.uint32]]
"""Vertices (n, 3), and triangles (m, 3) that index them."""
Bounds = tuple[Vec3, Vec3]

_BATCH = 100_000


def drawn_meshes(root: Root, nodes: list[Placed]) -> dict[int, list[Placed]]:
    """The nodes that draw triangles, by mesh. Holds the limits from declared counts alone."""
    sizes = [sum(_count_triangles(root, part) for part in mesh.primitives) for mesh in root.meshes]
    users: dict[int, list[Placed]] = {}
    triangles = instances = 0
    for placed in nodes:
        mesh = placed.node.mesh
        if mesh is None or not sizes[mesh]:
            continue
        if copies := _count_instances(root, placed.node):
            users.setdefault(mesh, []).append(placed)
            triangles += sizes[mesh] * copies
            instances += copies
    if triangles > limits.MAX_TRIANGLES:
        raise too_many("triangles", triangles, limits.MAX_TRIANGLES)
    if instances > limits.MAX_INSTANCES:
        raise too_many("mesh instances", instances, limits.MAX_INSTANCES)
    return users


def count_drawn(root: Root, nodes: list[Placed]) -> tuple[int, int]:
    """Triangles, and the draw calls that they take."""
    triangles = calls = 0
    for mesh, users in drawn_meshes(root, nodes).items():
        parts = root.meshes[mesh].primitives
        copies = sum(_count_instances(root, user.node) for user in users)
        triangles += copies * sum(_count_triangles(root, part) for part in parts)
        calls += len(users) * len(parts)
    return triangles, calls


def drawn_bounds(root: Root, accessors: Accessors, nodes: list[Placed]) -> Bounds | None:
    """Of the triangles as stored, with no skin or morph. Decodes them all, so damage is refused."""
    extremes = []
    for mesh, users in drawn_meshes(root, nodes).items():
        points, _ = decode_mesh(root, accessors, mesh)
        matrices = np.concatenate([instance_matrices(root, accessors, user) for user in users])
        linear, step = matrices[:, :3, :3].transpose(0, 2, 1), max(_BATCH // len(matrices), 1)
        for start in range(0, len(points), step):
            moved = points[start : start + step] @ linear + matrices[:, None, :3, 3]
            extremes += [moved.min(axis=(0, 1)), moved.max(axis=(0, 1))]
    if not extremes:
        return None
    if not np.isfinite(extremes).all():
        raise damaged("its transforms take a mesh to infinity")
    return tuple(np.min(extremes, axis=0).tolist()), tuple(np.max(extremes, axis=0).tolist())


def decode_mesh(root: Root, accessors: Accessors, mesh: int) -> Soup:
    """In the mesh's own space, with only the vertices that its triangles use."""
    parts = [part for part in root.meshes[mesh].primitives if _count_triangles(root, part)]
    return merged([_decode_primitive(root, accessors, part) for part in parts])


def instance_matrices(root: Root, accessors: Accessors, placed: Placed) -> NDArray[np.float64]:
    """(n, 4, 4): where in the world the node draws each copy of its mesh."""
    attributes = instance_attributes(placed.node)
    if not attributes:
        return placed.matrix[None]
    count = _count_instances(root, placed.node)
    parts = [
        accessors.vectors(attributes[name], f"VEC{len(default)}")
        if name in attributes
        else np.broadcast_to(default, (count, len(default)))
        for name, default in (
            ("TRANSLATION", (0, 0, 0)),
            ("ROTATION", (0, 0, 0, 1)),
            ("SCALE", (1, 1, 1)),
        )
    ]
    return placed.matrix @ compose(*parts)


def merged(soups: list[Soup]) -> Soup:
    if len(soups) == 1:
        return soups[0]
    vertices = np.concatenate([points for points, _ in soups])
    triangles = np.concatenate([faces for _, faces in soups])
    row = offset = 0
    for points, faces in soups:
        triangles[row : row + len(faces)] += offset
        row += len(faces)
        offset += len(points)
    return vertices, triangles


def used_vertices(
    triangles: NDArray[np.uint32], count: int
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Which of `count` vertices the triangles use, and the triangles renumbered to match."""
    if count > triangles.size:
        # Sorting is slower for each index, but its cost does not depend on `count`.
        rows, inverse = np.unique(triangles, return_inverse=True)
        return rows, inverse.astype(np.uint32).reshape(-1, 3)
    used = np.zeros(count, bool)
    used[triangles] = True
    numbers = np.cumsum(used, dtype=np.uint32) - np.uint32(1)
    return np.flatnonzero(used).astype(np.uint32), numbers[triangles]


def _count_triangles(root: Root, primitive: Primitive) -> int:
    position = primitive.attributes.get("POSITION")
    if position is None:
        return 0
    corners = root.accessors[position if primitive.indices is None else primitive.indices].count
    if primitive.mode == TRIANGLES:
        return corners // 3
    return max(corners - 2, 0) if primitive.mode in (TRIANGLE_STRIP, TRIANGLE_FAN) else 0


def instance_attributes(node: Node) -> dict[str, int]:
    extension = (node.extensions or {}).get("EXT_mesh_gpu_instancing")
    return {} if extension is None else typed(extension, Instancing).attributes


def _count_instances(root: Root, node: Node) -> int:
    attributes = instance_attributes(node)
    if not attributes:
        return 1
    check_index(max(attributes.values()), root.accessors, "accessor")
    counts = {root.accessors[index].count for index in attributes.values()}
    if len(counts) > 1:
        raise damaged("the instancing attributes of a node differ in length")
    return counts.pop()


def _decode_primitive(root: Root, accessors: Accessors, primitive: Primitive) -> Soup:
    position = primitive.attributes["POSITION"]
    count = root.accessors[position].count
    if primitive.indices is None:
        corners = np.arange(count, dtype=np.uint32)
    else:
        corners = accessors.indices(primitive.indices)
    triangles = _assemble(corners, primitive.mode)
    if (highest := int(triangles.max())) >= count:
        raise damaged(f"a triangle's index is out of range: vertex {highest:,} of {count:,}")
    rows, triangles = used_vertices(triangles, count)
    return accessors.vectors(position, "VEC3", rows), triangles


def _assemble(corners: NDArray[np.uint32], mode: int) -> NDArray[np.uint32]:
    if mode == TRIANGLES:
        return corners[: len(corners) // 3 * 3].reshape(-1, 3)
    triangles = np.stack([corners[:-2], corners[1:-1], corners[2:]], axis=1)
    if mode == TRIANGLE_FAN:
        triangles[:, 0] = corners[0]
    else:
        # Every second triangle of a strip is listed clockwise.
        triangles[1::2] = triangles[1::2, ::-1].copy()
    return triangles
