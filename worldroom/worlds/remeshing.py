"""Brings a mesh's triangles to the sizes that Rapier does well with."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

DETAIL_M = 0.04
MAX_PER_M3 = 8000
"""Triangles whose bounds reach into one cubic metre of a card's model."""
_PROBES, _SAMPLE = 64, 4000
_FEW_FINE_TRIANGLES = 1000
_MAX_EDGE_M = 100.0
_MAX_TRIANGLES_ADDED = 150_000

_Vertices: TypeAlias = NDArray[np.float32]
_Triangles: TypeAlias = NDArray[np.uint32]
_Mesh: TypeAlias = tuple[_Vertices, _Triangles]


def remeshed(vertices: _Vertices, triangles: _Triangles) -> _Mesh:
    longest = _edge_lengths(vertices, triangles).max(axis=1)
    if (fine := longest < DETAIL_M).sum() > _FEW_FINE_TRIANGLES:
        vertices, triangles = _without_detail(vertices, triangles, fine)
    if longest.max() > _MAX_EDGE_M:
        return _with_short_edges(vertices, triangles)
    return vertices, triangles


def thinned(vertices: _Vertices, triangles: _Triangles) -> _Mesh:
    """Leaves out the smallest triangles of a thicket, which would stall a body inside it."""
    if len(triangles) <= MAX_PER_M3:
        return vertices, triangles
    vertices, triangles = remeshed(vertices, triangles)
    while len(triangles) > MAX_PER_M3 and _peak_density(vertices, triangles) > MAX_PER_M3:
        largest_first = np.argsort(-_edge_lengths(vertices, triangles).max(axis=1), kind="stable")
        triangles = triangles[largest_first[: max(len(triangles) // 2, MAX_PER_M3)]]
    return vertices, triangles


def _peak_density(vertices: _Vertices, triangles: _Triangles) -> float:
    """An estimate, from cubes around some of the triangles."""
    corners = vertices[triangles[:: max(len(triangles) // _SAMPLE, 1)]]
    low, high = corners.min(axis=1), corners.max(axis=1)
    probes = corners[:: max(len(corners) // _PROBES, 1)].mean(axis=1)[:, None]
    touching = ((low < probes + 0.5) & (high > probes - 0.5)).all(axis=2)
    return float(touching.mean(axis=1).max()) * len(triangles)


def _without_detail(vertices: _Vertices, triangles: _Triangles, fine: NDArray[np.bool_]) -> _Mesh:
    """Merges the corners of fine triangles on a grid, and moves no other triangle. A box that
    lies on 200,000 triangles takes 0.4 s a tick."""
    loose = np.zeros(len(vertices), np.bool_)
    loose[triangles[fine]] = True
    loose[triangles[~fine]] = False
    points = vertices[loose]
    x, y, z = (np.floor(points / DETAIL_M).astype(np.int64) & 0xFFFFF).T
    _, cell, counts = np.unique(x << 40 | y << 20 | z, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(cell, axis) / counts for axis in points.T])
    renamed = np.empty(len(vertices), np.uint32)
    renamed[loose] = cell
    renamed[~loose] = np.arange(len(counts), len(counts) + len(vertices) - len(points))
    a, b, c = (merged := renamed[triangles]).T
    if not (whole := (a != b) & (b != c) & (c != a)).any():
        return vertices, triangles[:1]
    return np.concatenate((means.astype(np.float32), vertices[~loose])), merged[whole]


def _with_short_edges(vertices: _Vertices, triangles: _Triangles) -> _Mesh:
    """Halves long triangles. In single precision, a capsule sinks 15 cm into one that is 1 km
    long, and falls through one of 8 km."""
    waiting, added = triangles, 0
    done: list[NDArray[np.uint32]] = []
    while True:
        lengths = _edge_lengths(vertices, waiting)
        long = lengths.max(axis=1) > _MAX_EDGE_M
        added += (count := int(long.sum()))
        if count == 0 or added > _MAX_TRIANGLES_ADDED:
            return vertices, np.concatenate([*done, waiting])
        done.append(waiting[~long])
        first, rows = lengths[long].argmax(axis=1), np.flatnonzero(long)
        a, b, c = (waiting[rows, (first + n) % 3] for n in range(3))
        middle = np.arange(len(vertices), len(vertices) + count, dtype=np.uint32)
        vertices = np.concatenate((vertices, (vertices[a] + vertices[b]) / 2))
        waiting = np.concatenate((np.column_stack((a, middle, c)), np.column_stack((middle, b, c))))


def _edge_lengths(vertices: _Vertices, triangles: _Triangles) -> NDArray[np.float32]:
    """Column n is from corner n to the next."""
    corners = [vertices.take(triangles[:, n], axis=0) for n in range(3)]
    return np.column_stack([np.linalg.norm(corners[n - 2] - corners[n], axis=1) for n in range(3)])
