"""Looking at a point, as a rotation: Euler YXZ of the heading, the pitch and the head's turn."""

import math

from worldroom.worlds import space
from worldroom.worlds.space import Quat, Stance, Vec3

MAX_TURN = math.radians(75)
MAX_PITCH = math.radians(80)
"""Nearer to 90°, the heading and the turn could not be told apart on the wire."""
_EYES_M: dict[Stance, float] = {"stand": 1.6, "fly": 1.6, "crouch": 1.0, "sit": 0.75}
_TURN_PER_TICK = 2 * math.pi * space.TICK_S


def rotation(feet: Vec3, stance: Stance, yaw: float, point: Vec3 | None) -> Quat:
    if point is None:
        return space.from_yaw(yaw)
    pitch, turn = _angles(feet, stance, yaw, point)
    head = space.after(space.from_turn((pitch, 0.0, 0.0)), space.from_turn((0.0, 0.0, turn)))
    return space.after(space.from_yaw(yaw), head)


def facing(feet: Vec3, stance: Stance, yaw: float, point: Vec3 | None) -> Quat:
    """How the head itself is turned in the world."""
    pitch, turn = (0.0, 0.0) if point is None else _angles(feet, stance, yaw, point)
    return space.after(space.from_yaw(yaw + turn), space.from_turn((pitch, 0.0, 0.0)))


def heading(feet: Vec3, yaw: float, point: Vec3) -> float:
    """One tick of turning the body to face it."""
    return yaw + _within(_turn(feet, yaw, point), _TURN_PER_TICK)


def _angles(feet: Vec3, stance: Stance, yaw: float, point: Vec3) -> tuple[float, float]:
    east, up, south = space.subtract(point, feet)
    pitch = _within(math.atan2(up - _EYES_M[stance], math.hypot(east, south)), MAX_PITCH)
    return pitch, _within(_turn(feet, yaw, point), MAX_TURN)


def _turn(feet: Vec3, yaw: float, point: Vec3) -> float:
    east, _, south = space.subtract(point, feet)
    if math.hypot(east, south) < 0.01:
        return 0.0
    return math.remainder(math.atan2(-east, -south) - yaw, math.tau)


def _within(angle: float, limit: float) -> float:
    return min(max(angle, -limit), limit)
