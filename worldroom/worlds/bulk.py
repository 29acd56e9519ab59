"""How much room a card takes, as far as its spec tells."""

import math
from dataclasses import dataclass

from worldroom.worlds import space
from worldroom.worlds.space import Quat, Vec3


@dataclass(frozen=True, slots=True)
class Bulk:
    """A box in the world. It is a point for what has no shape, such as a model."""

    centre: Vec3
    rotation: Quat = space.UPRIGHT
    halves: Vec3 = space.ORIGIN

    @property
    def half_height_m(self) -> float:
        up = space.rotated((0.0, 1.0, 0.0), space.inverse(self.rotation))
        return sum(abs(part) * half for part, half in zip(up, self.halves, strict=True))

    def edge_m(self, way: Vec3) -> float:
        """From the centre to the surface, along a direction of unit length."""
        own = space.rotated(way, space.inverse(self.rotation))
        pairs = zip(own, self.halves, strict=True)
        return min(half / abs(part) for part, half in pairs if abs(part) > 1e-6)


def ahead(yaw: float, length_m: float = 1.0) -> Vec3:
    return (-length_m * math.sin(yaw), 0.0, -length_m * math.cos(yaw))


def yaw_towards(start: Vec3, point: Vec3) -> float:
    return math.atan2(start[0] - point[0], start[2] - point[2])
