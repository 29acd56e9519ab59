"""Where someone who gets up from a card can stand."""

import math
from collections.abc import Container

import rapier3d as rapier

from worldroom.worlds import space
from worldroom.worlds.physics import Physics
from worldroom.worlds.space import PERSON_HEIGHT_M, PERSON_RADIUS_M, Vec3
from worldroom.worlds.walking.capsule import DOWN, REACH_M, WALKABLE

_DISTANCES_M = (0.7, 1.1, 1.5, 2.0, 3.0, 4.0, 0.0)
_TURNS = tuple(math.radians(degrees) for degrees in (0, 90, -90, 45, -45, 135, -135, 180))
_MAX_DROP_M = 2.5
_EYES_M = 0.75
_BODY_M = PERSON_HEIGHT_M - REACH_M
_BODY = rapier.SharedShape.cylinder(_BODY_M / 2, PERSON_RADIUS_M + 0.05)
_NOT_PEOPLE = rapier.QueryFilter().exclude_sensors()


def free_ground(solid: Physics, seat: Vec3, yaw: float, own: Container[int]) -> Vec3 | None:
    """The nearest floor with room to stand and no wall on the way, if there is one within 4 m.

    The card's `own` entities are no wall, and are a floor only if there is no other.
    """
    on_the_card = None
    for distance_m in _DISTANCES_M:
        for turn in _TURNS:
            offset = space.rotated((0.0, REACH_M, -distance_m), space.from_yaw(yaw + turn))
            top = space.add(seat, offset)
            floor = solid.cast_ray(top, DOWN, REACH_M + _MAX_DROP_M)
            if floor is None or floor.distance == 0 or floor.normal[1] < WALKABLE:
                continue
            feet = (top[0], top[1] - floor.distance, top[2])
            if space.in_bounds(feet) and _has_room(solid, feet) and _sees(solid, seat, top, own):
                if floor.entity not in own:
                    return feet
                on_the_card = on_the_card or feet
    return on_the_card


def _has_room(solid: Physics, feet: Vec3) -> bool:
    touched: list[rapier.ColliderHandle] = []

    def note(collider: rapier.ColliderHandle) -> bool:
        touched.append(collider)
        return False

    middle = rapier.Isometry3(space.add(feet, (0.0, REACH_M + _BODY_M / 2, 0.0)))
    solid.queries().intersect_shape(middle, _BODY, note, _NOT_PEOPLE)
    return not touched


def _sees(solid: Physics, seat: Vec3, spot: Vec3, own: Container[int]) -> bool:
    """From both ends, since the card may hide a wall from one of them."""
    here, there = ((x, seat[1] + _EYES_M, z) for x, _, z in (seat, spot))
    if (length_m := math.dist(here, there)) == 0:
        return True
    hits = (
        solid.cast_ray(start, space.scaled(space.subtract(end, start), 1 / length_m), length_m)
        for start, end in ((here, there), (there, here))
    )
    return all(hit is None or hit.entity in own for hit in hits)
