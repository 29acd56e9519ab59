"""What a scene means to the rules: what is solid, and where people start."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Spawn:
    position: tuple[float, float, float]
    yaw: float
    """Radians about +Y. At 0 an avatar faces -Z."""


@dataclass(frozen=True, slots=True, eq=False)
class Scene:
    """World-space triangles. All are finite, in range, and have an area."""

    vertices: NDArray[np.float32]
    """Shape (n, 3), metres."""
    triangles: NDArray[np.uint32]
    """Shape (m, 3), with m at least 1."""
    spawns: tuple[Spawn, ...]
    """As the file marks them, so possibly none."""


def floor_scene(size_m: float) -> Scene:
    """A level square about the origin."""
    corners = np.array([(-1, 0, -1), (-1, 0, 1), (1, 0, 1), (1, 0, -1)]) * size_m / 2
    return Scene(corners.astype(np.float32), np.array([(0, 1, 2), (0, 2, 3)], np.uint32), ())
