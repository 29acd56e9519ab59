"""A person's shape, slid along what is solid."""

import math

import rapier3d as rapier

from worldroom.worlds import space
from worldroom.worlds.physics import Physics
from worldroom.worlds.space import PERSON_HEIGHT_M, PERSON_RADIUS_M, Vec3

MAX_STEP_M = 0.35
MAX_SLOPE = math.radians(45)
_SKIN_M = 0.01
_CENTRE_ABOVE_FEET = (0.0, PERSON_HEIGHT_M / 2 + _SKIN_M, 0.0)
_SHAPE = rapier.SharedShape.capsule_y(PERSON_HEIGHT_M / 2 - PERSON_RADIUS_M, PERSON_RADIUS_M)
_metres = rapier.CharacterLength.absolute
_CONTROLLER = rapier.KinematicCharacterController(
    offset=_metres(_SKIN_M),
    autostep=rapier.CharacterAutostep(_metres(MAX_STEP_M), _metres(0.1), False),
    max_slope_climb_angle=MAX_SLOPE,
    min_slope_slide_angle=MAX_SLOPE,
    snap_to_ground=_metres(MAX_STEP_M),
)


def slide(solid: Physics, feet: Vec3, motion: Vec3) -> tuple[Vec3, bool]:
    """How far a person gets, and whether they then touch anything below, however steep."""
    centre = rapier.Isometry3(space.add(feet, _CENTRE_ABOVE_FEET))
    queries = solid.queries()
    result = _CONTROLLER.move_shape(space.TICK_S, None, None, queries, _SHAPE, centre, motion)
    return result.translation.to_tuple(), result.grounded
