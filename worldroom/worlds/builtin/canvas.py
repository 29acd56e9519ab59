"""Collects coloured shapes into one mesh, with one draw call for each material."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds.builtin.shapes import Floats, Shape

MATTE = "matte"


def rgb(srgb: int) -> Floats:
    """The linear colour, as glTF wants it, of a colour written 0xRRGGBB."""
    c = np.array([srgb >> 16, srgb >> 8 & 255, srgb & 255]) / 255
    linear: Floats = np.where(c <= 0.04045, c / 12.92, ((c + 0.055) / 1.055) ** 2.4)
    return linear


@dataclass(frozen=True, slots=True, eq=False)
class Batch:
    material: str
    positions: NDArray[np.float32]
    normals: NDArray[np.int8]
    """Scaled to 127, which makes the file a quarter smaller, and padded to four bytes."""
    colours: NDArray[np.uint8]
    """Linear RGBA."""
    indices: NDArray[np.uint32]


@dataclass(frozen=True, slots=True, eq=False)
class Canvas:
    """A frame of reference to draw in. Frames made by `at` draw into the same mesh."""

    _matrix: Floats = field(default_factory=lambda: np.eye(4))
    _quads: dict[str, list[Floats]] = field(default_factory=dict)
    """By material, arrays of shape (n, 4, 9): position, normal (zero if flat) and colour."""

    def at(self, x: float, y: float, z: float, turn: float = 0.0) -> "Canvas":
        """A frame moved to this point, then turned about +Y by `turn` degrees."""
        cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))
        step = np.array([[cos, 0, sin, x], [0, 1, 0, y], [-sin, 0, cos, z], [0, 0, 0, 1]])
        return Canvas(self._matrix @ step, self._quads)

    def add(self, shape: Shape, colour: Floats, material: str = MATTE, shade: float = 0.0) -> None:
        """`colour` is one colour, or one for each quad with shape (n, 1, 3).

        `shade` darkens the shape's foot by that fraction, in place of ambient occlusion.
        """
        turn = self._matrix[:3, :3].T
        rows = np.zeros((len(shape.corners), 4, 9))
        rows[..., :3] = shape.corners @ turn + self._matrix[:3, 3]
        if shape.normals is not None:
            rows[..., 3:6] = shape.normals @ turn
        rows[..., 6:] = colour
        if shade:
            y = shape.corners[..., 1:2]
            rows[..., 6:] *= 1 - shade * (y.max() - y) / np.ptp(y)
        self._quads.setdefault(material, []).append(rows)

    def batches(self) -> Iterator[Batch]:
        for material, parts in self._quads.items():
            yield _weld(material, np.concatenate(parts))


def joined(batches: Sequence[Batch]) -> Batch:
    """Batches of one material as one, with their vertices in order."""
    starts = np.cumsum([0] + [len(batch.positions) for batch in batches[:-1]]).tolist()
    return Batch(
        batches[0].material,
        np.concatenate([batch.positions for batch in batches]),
        np.concatenate([batch.normals for batch in batches]),
        np.concatenate([batch.colours for batch in batches]),
        np.concatenate([b.indices + start for b, start in zip(batches, starts, strict=True)]),
    )


def _weld(material: str, quads: Floats) -> Batch:
    points, normals = quads[..., :3], quads[..., 3:6]
    flat = np.cross(points[:, 2] - points[:, 0], points[:, 3] - points[:, 1])[:, None]
    normals = np.where(normals.any(axis=2, keepdims=True), normals, flat)
    normals /= np.maximum(np.linalg.norm(normals, axis=2, keepdims=True), 1e-30)
    colours = np.clip(quads[..., 6:], 0, 1) * 255
    # Rounding lets corners that differ only by arithmetic noise merge; adding 0 clears any -0.
    rows = np.concatenate([points.round(4), (normals * 127).round(), colours.round()], axis=2) + 0.0

    triangles = rows[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 9)
    a, b, c = triangles[..., :3].transpose(1, 0, 2)
    has_area = np.linalg.norm(np.cross(b - a, c - a), axis=1) > 1e-9
    corners = np.ascontiguousarray(triangles[has_area].reshape(-1, 9), np.float32)
    _, first, indices = np.unique(
        corners.view("V36").ravel(), return_index=True, return_inverse=True
    )
    vertices = corners[first]
    rgba = np.c_[vertices[:, 6:], np.full(len(vertices), 255)].astype(np.uint8)
    padded = np.c_[vertices[:, 3:6], np.zeros(len(vertices))].astype(np.int8)
    return Batch(material, vertices[:, :3], padded, rgba, indices.astype(np.uint32))
