"""Walks the default scene's nodes and works out where each one is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.refusals import damaged, too_many
from worldroom.worlds.gltf.schema import Node, Root


@dataclass(frozen=True, slots=True, eq=False)
class Placed:
    node: Node
    matrix: NDArray[np.float64]
    """Finite, 4 by 4, from the node's space to the world's."""
    index: int
    parent: int | None
    """The index of its parent node, which is placed before it."""


def place_nodes(root: Root) -> list[Placed]:
    """The nodes of the default scene, depth first."""
    _check_forest(root.nodes)
    if not root.scenes or not root.nodes:
        return []
    local = _local_matrices(root.nodes)
    placed: dict[int, Placed] = {}
    pending: list[tuple[int, int | None]]
    pending = [(index, None) for index in reversed(root.scenes[root.scene].nodes)]
    while pending:
        index, parent = pending.pop()
        if index in placed:
            raise damaged(f"node {index} is in the scene twice")
        node = root.nodes[index]
        matrix = local[index] if parent is None else placed[parent].matrix @ local[index]
        if not np.isfinite(matrix).all():
            raise damaged(f"node {index} has a NaN or infinite transform")
        placed[index] = Placed(node, matrix, index, parent)
        pending += [(child, index) for child in reversed(node.children)]
    return list(placed.values())


def compose(translation: ArrayLike, rotation: ArrayLike, scale: ArrayLike) -> NDArray[np.float64]:
    """(n, 4, 4) matrices from n rows of each part.

    Quaternions are taken as written, unit or not, so that what is solid is what three.js draws.
    """
    x, y, z, w = np.asarray(rotation, np.float64).T
    matrices = np.zeros((len(x), 4, 4))
    matrices[:, 0, :3] = np.c_[1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)]
    matrices[:, 1, :3] = np.c_[2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)]
    matrices[:, 2, :3] = np.c_[2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)]
    matrices[:, :3, :3] *= np.asarray(scale, np.float64)[:, None, :]
    matrices[:, :3, 3] = translation
    matrices[:, 3, 3] = 1
    return matrices


def _local_matrices(nodes: tuple[Node, ...]) -> NDArray[np.float64]:
    matrices = compose(
        [node.translation for node in nodes],
        [node.rotation for node in nodes],
        [node.scale for node in nodes],
    )
    for index, node in enumerate(nodes):
        if node.matrix is not None:
            matrices[index, :3] = np.reshape(node.matrix, (4, 4), order="F")[:3]
    return matrices


def _check_forest(nodes: tuple[Node, ...]) -> None:
    """Covers nodes outside the default scene too, since viewers load every scene."""
    children: set[int] = set()
    for node in nodes:
        for child in node.children:
            if child in children:
                raise damaged(f"node {child} has two parents or is part of a cycle")
            children.add(child)
    level = [index for index in range(len(nodes)) if index not in children]
    reached = depth = 0
    while level:
        reached += len(level)
        depth += 1
        level = [child for index in level for child in nodes[index].children]
    if reached < len(nodes):
        raise damaged("its nodes form a cycle")
    if depth > limits.MAX_NODE_DEPTH:
        raise too_many("levels of nested nodes", depth, limits.MAX_NODE_DEPTH)
