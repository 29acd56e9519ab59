"""What the seat and the car look like. Each stands on its origin and faces -Z."""

import math

from worldroom.worlds.behaviors.builtin.driving import HALF_LENGTH_M, HALF_WIDTH_M, WHEELS
from worldroom.worlds.cards import Spec
from worldroom.worlds.space import ORIGIN, Vec3

CAR_SEATS: tuple[Vec3, ...] = ((-0.38, 0.56, 0.3), (0.38, 0.56, 0.3))
"""The driver's, and the passenger's."""
_PAINT, _CREAM, _CHROME, _BLACK = "#d6402f", "#f4ead5", "#c9ced4", "#23252b"
_LEATHER, _WOOD, _CLOTH = "#8a5633", "#a9744a", "#3f7f8c"
_SIDEWAYS = (0.0, 0.0, round(math.pi / 2, 5))
_SIDES = (-1, 1)
_WHEEL_M = 0.68


def _piece(shape: str, size: Vec3, at: Vec3, color: str, turn: Vec3 = ORIGIN) -> Spec:
    spec: Spec = {"shape": shape, "scale": list(size), "color": color}
    spec["translation"] = [round(number, 3) for number in at]
    return spec if turn == ORIGIN else spec | {"rotation": list(turn)}


def _solid(size: Vec3, at: Vec3, color: str) -> Spec:
    return _piece("box", size, at, color) | {"body": "static"}


def _body() -> list[Spec]:
    width_m, length_m = 2 * HALF_WIDTH_M - 0.24, 2 * HALF_LENGTH_M - 0.1
    parts = [
        _solid((width_m, 0.34, length_m), (0, 0.33, 0), _PAINT),
        _solid((width_m, 0.36, 0.8), (0, 0.68, -0.9), _PAINT),
        _solid((width_m, 0.36, 0.66), (0, 0.68, 0.97), _PAINT),
        _piece("box", (0.3, 0.01, 0.8), (0, 0.862, -0.9), _CREAM),
        _piece("box", (0.3, 0.01, 0.66), (0, 0.862, 0.97), _CREAM),
        _piece("box", (width_m - 0.2, 0.02, 1.14), (0, 0.505, 0.07), _BLACK),
        _piece("box", (0.62, 0.14, 0.04), (0, 0.53, -1.55), _BLACK),
        _piece("box", (width_m - 0.2, 0.16, 0.1), (0, 0.8, -0.46), _BLACK),
        _piece("cylinder", (0.03, width_m - 0.09, 0.03), (0, 1.09, -0.5), _CHROME, _SIDEWAYS),
        _piece("cylinder", (0.3, 0.03, 0.3), (-0.38, 0.84, -0.3), _LEATHER, (1.1, 0, 0)),
        _piece("cylinder", (0.23, 0.035, 0.23), (-0.38, 0.84, -0.3), _BLACK, (1.1, 0, 0)),
        _piece("cylinder", (0.08, 0.05, 0.08), (-0.38, 0.84, -0.3), _CHROME, (1.1, 0, 0)),
    ]
    for end in _SIDES:  # the rounded nose and tail, and their bumpers
        parts += [
            _piece(
                "cylinder", (0.72, width_m - 0.004, 0.52), (0, 0.5, end * 1.3), _PAINT, _SIDEWAYS
            ),
            _piece("capsule", (0.12, 0.8, 0.12), (0, 0.28, end * 1.56), _CHROME, _SIDEWAYS),
        ]
    return parts


def _side(side: int) -> list[Spec]:
    x, y, z = CAR_SEATS[side > 0]
    parts = [
        _solid((0.1, 0.3, 1.14), (side * 0.73, 0.65, 0.07), _PAINT),
        _piece("cylinder", (0.03, 0.26, 0.03), (side * 0.72, 0.97, -0.545), _CHROME, (0.36, 0, 0)),
        _piece("sphere", (0.24, 0.24, 0.14), (side * 0.54, 0.66, -1.51), "#fff4c2"),
        _piece("sphere", (0.26, 0.13, 0.1), (side * 0.54, 0.64, 1.53), "#ffb02e"),
        _piece("box", (0.56, 0.1, 0.52), (x, y - 0.05, z - 0.08), _LEATHER),
        _piece("box", (0.56, 0.56, 0.12), (x, y + 0.24, z + 0.26), _LEATHER, (0.16, 0, 0)),
    ]
    for east, _, south in (wheel for wheel in WHEELS if wheel[0] * side > 0):
        hub = (east, _WHEEL_M / 2, south)
        parts += [
            _piece("cylinder", (_WHEEL_M, 0.24, _WHEEL_M), hub, _BLACK, _SIDEWAYS),
            _piece("cylinder", (0.38, 0.26, 0.38), hub, _CREAM, _SIDEWAYS),
        ]
    return parts


CAR: Spec = {
    "name": "car",
    "behaviorModules": ["Car"],
    "body": "kinematic",
    "hidden": True,
    "parts": [*_body(), *_side(-1), *_side(1)],
}
CHAIR: Spec = {
    "name": "seat",
    "behaviorModules": ["Seat"],
    "sitAt": [0, 0.46, 0.04],
    "parts": [
        _solid((0.52, 0.05, 0.5), (0, 0.385, 0), _WOOD),
        _piece("box", (0.46, 0.05, 0.44), (0, 0.435, -0.01), _CLOTH),
        _solid((0.52, 0.26, 0.04), (0, 0.76, 0.23), _WOOD),
        *(
            _piece("box", (0.05, tall, 0.05), (side * 0.23, tall / 2, z), _WOOD)
            for side in _SIDES
            for z, tall in ((-0.22, 0.36), (0.23, 0.92))
        ),
    ],
}
