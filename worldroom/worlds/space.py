"""Points, rotations and the size of the world. Metres, Y up."""

import math
from typing import Literal, TypeAlias, TypeGuard

Vec3: TypeAlias = tuple[float, float, float]
Quat: TypeAlias = tuple[float, float, float, float]
"""x, y, z, w."""
Stance: TypeAlias = Literal["stand", "crouch", "sit", "fly"]

ORIGIN: Vec3 = (0.0, 0.0, 0.0)
UPRIGHT: Quat = (0.0, 0.0, 0.0, 1.0)
BOUND_M = 8000.0
"""No coordinate is larger: millimetres must fit 24 bits on the wire."""
PERSON_RADIUS_M = 0.3
PERSON_HEIGHT_M = 1.7
TICK_HZ = 60
TICK_S = 1 / TICK_HZ


def is_number(value: object) -> TypeGuard[float]:
    """True for a finite int or float. JSON integers can be too large for a float."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= 1e308


def add(a: Vec3, b: Vec3) -> Vec3:
    return (a[0] + b[0], a[1] + b[1], a[2] + b[2])


def subtract(a: Vec3, b: Vec3) -> Vec3:
    return (a[0] - b[0], a[1] - b[1], a[2] - b[2])


def scaled(vector: Vec3, factor: float) -> Vec3:
    return (vector[0] * factor, vector[1] * factor, vector[2] * factor)


def capped(vector: Vec3, length: float) -> Vec3:
    actual = math.hypot(*vector)
    return vector if actual <= length else scaled(vector, length / actual)


def in_bounds(point: Vec3) -> bool:
    return all(abs(coordinate) <= BOUND_M for coordinate in point)


def from_yaw(yaw: float) -> Quat:
    return (0.0, math.sin(yaw / 2), 0.0, math.cos(yaw / 2))


def yaw_of(rotation: Quat) -> float:
    x, y, z, w = rotation
    return math.atan2(2 * (w * y + x * z), 1 - 2 * (x * x + y * y))


def from_euler(about_x: float, about_y: float, about_z: float) -> Quat:
    """Turn about the world's X, then Y, then Z, as Microverse's cards do."""
    rotation = (math.sin(about_x / 2), 0.0, 0.0, math.cos(about_x / 2))
    rotation = after(from_yaw(about_y), rotation)
    return after((0.0, 0.0, math.sin(about_z / 2), math.cos(about_z / 2)), rotation)


def from_turn(turn: Vec3) -> Quat:
    """About that axis, by its length in radians."""
    if not (angle := math.hypot(*turn)):
        return UPRIGHT
    return (*scaled(turn, math.sin(angle / 2) / angle), math.cos(angle / 2))


def inverse(rotation: Quat) -> Quat:
    return (-rotation[0], -rotation[1], -rotation[2], rotation[3])


def rotated(vector: Vec3, rotation: Quat) -> Vec3:
    return after(after(rotation, (*vector, 0.0)), inverse(rotation))[:3]


def after(second: Quat, first: Quat) -> Quat:
    ax, ay, az, aw = second
    bx, by, bz, bw = first
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )
