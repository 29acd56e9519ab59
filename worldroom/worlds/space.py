"""Points, rotations and the size of the world. Metres, Y up."""

import math
from typing import Literal, TypeAlias, TypeGuard

Vec3: TypeAlias = tuple[float, float, float]
Quat: TypeAlias = tuple[float, float, float, float]
"""x, y, z, w."""
Stance: TypeAlias = Literal["stand", "crouch", "sit", "fly"]

Placement: TypeAlias = tuple[Vec3, Quat]

ORIGIN: Vec3 = (0.0, 0.0, 0.0)
UPRIGHT: Quat = (0.0, 0.0, 0.0, 1.0)
AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
UNMOVED: Placement = (ORIGIN, UPRIGHT)
BOUND_M = 8000.0
"""No coordinate is larger: millimetres must fit 24 bits on the wire."""
PERSON_RADIUS_M = 0.3
PERSON_HEIGHT_M = 1.7
TICK_HZ = 60
TICK_S = 1 / TICK_HZ


def is_number(value: object) -> TypeGuard[float]:
    """True for a finite int or float. JSON integers can be too large for a float."""
    if type(value) is float:
        return -1e308 <= value <= 1e308
    return isinstance(value, (int, float)) and not isinstance(value, bool) and abs(value) <= 1e308


def add(a: Vec3, b: Vec3) -> Vec3:
    return (a[0] + b[0], a[1] + b[1], a[2] + b[2])


def subtract(a: Vec3, b: Vec3) -> Vec3:
    return (a[0] - b[0], a[1] - b[1], a[2] - b[2])


def scaled(vector: Vec3, factor: float) -> Vec3:
    return (vector[0] * factor, vector[1] * factor, vector[2] * factor)


def stretched(vector: Vec3, factors: Vec3) -> Vec3:
    return (vector[0] * factors[0], vector[1] * factors[1], vector[2] * factors[2])


def clamped(vector: Vec3, low: float, high: float) -> Vec3:
    x, y, z = vector
    return (min(max(x, low), high), min(max(y, low), high), min(max(z, low), high))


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


def within(outer: Placement, inner: Placement) -> Placement:
    """Where `inner`, given in the frame of `outer`, is. It stays in bounds."""
    position = add(outer[0], rotated(inner[0], outer[1]))
    return clamped(position, -BOUND_M, BOUND_M), after(outer[1], inner[1])


def between(start: Placement, end: Placement, part: float) -> Placement:
    """For rotations that differ little."""
    position = add(start[0], scaled(subtract(end[0], start[0]), part))
    side = math.copysign(part, sum(a * b for a, b in zip(start[1], end[1], strict=True)))
    x, y, z, w = (a * (1 - part) + b * side for a, b in zip(start[1], end[1], strict=True))
    length = math.hypot(x, y, z, w)
    return position, (x / length, y / length, z / length, w / length)
