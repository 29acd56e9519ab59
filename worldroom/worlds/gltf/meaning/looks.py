"""Chooses the meshes that are solid in a scene that has no colliders."""

import re

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds.gltf.meaning.colliders import under
from worldroom.worlds.gltf.meaning.fields import extensions_of, hubs_components, table
from worldroom.worlds.gltf.meaning.shapes import Part
from worldroom.worlds.gltf.meaning.solids import Solids
from worldroom.worlds.gltf.tree import Placed

MIN_NAMED_SKY_M = 50.0
MIN_SKY_M = 100.0
SKY_ROUNDNESS = 0.05
_SKY_NAME = re.compile(r"sky[ _.-]?(box|dome|sphere)|^sky[0-9 _.]*\Z", re.IGNORECASE | re.ASCII)


def standing_still(
    parts: list[Part], nodes: list[Placed], animated: set[int], solids: Solids
) -> list[Part]:
    """Leaves out what is hidden, animated or skinned, and the sky."""
    left_out = under(nodes, animated | {placed.index for placed in nodes if _is_hidden(placed)})
    kept = [
        part
        for part in parts
        if part.placed.index not in left_out and part.placed.node.skin is None
    ]
    if len(kept) < 2:
        return kept
    bounds = _bounds(kept, solids)
    widths = (bounds[:, 1] - bounds[:, 0])[:, ::2].min(axis=1)
    named = under(nodes, {placed.index for placed in nodes if _is_named_sky(placed)})
    rows = [
        row
        for row, part in enumerate(kept)
        if not (part.placed.index in named and widths[row] >= MIN_NAMED_SKY_M)
    ]
    if len(rows) > 1:
        highest = rows[int(bounds[rows, 1, 1].argmax())]
        others = [row for row in rows if row != highest]
        if widths[highest] >= MIN_SKY_M and _is_dome(kept[highest], bounds[others], solids):
            rows = others
    return [kept[row] for row in rows]


def _is_hidden(placed: Placed) -> bool:
    visible = hubs_components(placed).get("visible")
    settings = (table(visible), table(extensions_of(placed).get("KHR_node_visibility")))
    return visible is False or any(setting.get("visible") is False for setting in settings)


def _is_named_sky(placed: Placed) -> bool:
    return "skybox" in hubs_components(placed) or bool(_SKY_NAME.search(placed.node.name))


def _bounds(parts: list[Part], solids: Solids) -> NDArray[np.float64]:
    """Shape (n, 2, 3): the low and high corners of a box round each part's own box."""
    boxes = {}
    for shape in {part.shape for part in parts}:
        points = solids.soup(shape)[0]
        boxes[shape] = (points.min(axis=0), points.max(axis=0))
    counts = [len(part.matrices) for part in parts]
    corners = np.repeat(np.array([boxes[part.shape] for part in parts], float), counts, axis=0)
    matrices = np.concatenate([part.matrices[:, :3] for part in parts])
    terms = matrices[:, None, :, :3] * corners[:, :, None, :]
    low, high = terms.min(axis=1).sum(axis=2), terms.max(axis=1).sum(axis=2)
    starts = np.cumsum([0, *counts[:-1]])
    return np.stack(
        (
            np.minimum.reduceat(low + matrices[:, :, 3], starts),
            np.maximum.reduceat(high + matrices[:, :, 3], starts),
        ),
        axis=1,
    )


def _is_dome(part: Part, others: NDArray[np.float64], solids: Solids) -> bool:
    """A half sphere over all else, or a sphere or cube in which all else floats."""
    if len(part.matrices) > 1:
        return False
    matrix = part.matrices[0]
    points = solids.soup(part.shape)[0] @ matrix[:3, :3].T + matrix[:3, 3]
    low, high = points.min(axis=0), points.max(axis=0)
    centre, (width, height, _) = (low + high) / 2, high - low
    middle = (others[:, 0].min(axis=0) + others[:, 1].max(axis=0)) / 2
    if not ((low < middle) & (middle < high))[::2].all() or others[:, 1, 1].max() >= high[1]:
        return False
    if height < 0.75 * width:
        centre[1] = low[1]
        if abs(2 * height / width - 1) > 2 * SKY_ROUNDNESS:
            return False
    elif others[:, 0, 1].min() < low[1] + height / 10:
        return False
    distances = np.linalg.norm(points - centre, axis=1)
    return bool(distances.min() >= (1 - SKY_ROUNDNESS) * distances.max())
