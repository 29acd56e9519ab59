"""People as the host's physics knows them: triggers notice them, and they push light bodies."""

import math
from collections.abc import Callable

from worldroom.worlds import space
from worldroom.worlds.bodies import Bodies
from worldroom.worlds.colliders import upright_capsule
from worldroom.worlds.entities import Entities
from worldroom.worlds.physics import Physics
from worldroom.worlds.space import Quat, Vec3

MAX_PUSH_MPS = 8.0
_MIN_PUSH_MPS = 0.2
_AHEAD = 1.2
"""A pushed body goes this much faster than its pusher, as friction slows it until the next pose."""
_MAX_PUSHED = 32
_REACH = upright_capsule(space.PERSON_RADIUS_M + 0.15, space.PERSON_HEIGHT_M + 0.2)
_REACH_ABOVE_FEET_M = _REACH.halves[1] - 0.2
"""It goes below the feet, or its round end would pass over small things."""


class People:
    def __init__(self, physics: Physics, bodies: Bodies, entities: Entities) -> None:
        self.stirred = False
        """Someone moved, came or went. Whoever reads it clears it."""
        self._physics = physics
        self._bodies = bodies
        self._entities = entities

    def add(self, tick: int) -> int:
        entity = self._entities.create(space.ORIGIN, space.UPRIGHT, tick)
        self._entities.is_person[entity] = True
        self._physics.add_person(entity, space.ORIGIN)
        return entity

    def remove(self, entity: int, tick: int) -> None:
        self._physics.remove(entity)
        self._entities.destroy(entity, tick)
        self.stirred = True

    def move(self, entity: int, feet: Vec3, rotation: Quat) -> None:
        self._entities.move(entity, feet, rotation)
        self._physics.glide(entity, feet)
        self.stirred = True

    def push(self, feet: Vec3, velocity: Vec3, gives_way: Callable[[int], bool]) -> None:
        """Sends what someone walks into away from them, along the ground."""
        if math.hypot(velocity[0], velocity[2]) < _MIN_PUSH_MPS:
            return
        middle = feet[0], feet[1] + _REACH_ABOVE_FEET_M, feet[2]
        for entity in filter(gives_way, self._physics.loose_in(_REACH.shape, middle, _MAX_PUSHED)):
            pace = space.capped((velocity[0], 0.0, velocity[2]), MAX_PUSH_MPS)
            x, _, z = space.subtract(self._entities.pose(entity)[0], feet)
            away = space.scaled((x, 0.0, z), 1 / max(math.hypot(x, z), 1e-6))
            own = self._bodies.velocity(entity)
            wanted = _AHEAD * _dot(pace, away)
            if wanted > 0 and (lack := wanted - _dot(own, away)) > 0:
                self._bodies.launch(entity, space.add(own, space.scaled(away, lack)))


def _dot(a: Vec3, b: Vec3) -> float:
    return sum(space.stretched(a, b))
