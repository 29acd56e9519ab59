"""The default avatar: a small round robot, 1.7 m tall, that stands on y=0 and faces +Z.

It has no skin. Each part is a node with its origin at its joint and no rotation at rest, so a
viewer animates it by turning nodes about X, and recolours it through the material `tint`.
"""

from worldroom.worlds.builtin.canvas import Canvas, rgb
from worldroom.worlds.builtin.shapes import Floats, arc, ball, lathe, prism
from worldroom.worlds.builtin.writer import GlbWriter, material

TINT = "tint"
FACE = "face"

# Vertex colours multiply the tint, so greys give trim that suits any colour, in one draw call.
SHELL = rgb(0xFFFFFF)
TRIM = rgb(0xA8A8A8)
JOINT = rgb(0x505058)
SCREEN = rgb(0x18222E)
LIGHT = rgb(0xB8FFF4)
BLUSH = rgb(0xF08FA0)

HIP_Y = 0.64
SHOULDER_Y = 1.1
NECK_Y = 1.2


def default_avatar() -> bytes:
    """The avatar as a GLB file."""
    writer = GlbWriter([material(TINT, 0.5, grey=0.9), material(FACE, 1.0, unlit=True)])
    parts = [
        writer.node(name, canvas, translation=joint)
        for name, canvas, joint in (
            ("head", _head(), [0, NECK_Y, 0]),
            ("torso", _torso(), [0, HIP_Y, 0]),
            ("arm_left", _arm(1), [0.24, SHOULDER_Y, 0]),
            ("arm_right", _arm(-1), [-0.24, SHOULDER_Y, 0]),
            ("leg_left", _leg(), [0.1, HIP_Y, 0]),
            ("leg_right", _leg(), [-0.1, HIP_Y, 0]),
        )
    ]
    return writer.finish([writer.node("avatar", children=parts)])


def _pebble(
    canvas: Canvas,
    radii: tuple[float, float, float],
    colour: Floats,
    squareness: float = 2.6,
    finish: str = TINT,
) -> None:
    sides = 20 if max(radii) > 0.15 else 12 if max(radii) > 0.05 else 8
    canvas.add(ball(1, sides, squareness).scaled(*radii), colour, finish)


def _head() -> Canvas:
    canvas = Canvas()
    canvas.add(lathe([(0.06, -0.04), (0.06, 0.05)], 10), JOINT, TINT)
    _pebble(canvas.at(0, 0.215, 0), (0.24, 0.19, 0.195), SHELL, 3.4)
    canvas.add(lathe([(0.016, 0.39), (0.008, 0.45)], 6), JOINT, TINT)
    _pebble(canvas.at(0, 0.47, 0), (0.03, 0.03, 0.03), LIGHT, 2, FACE)

    # The screen is all but flat at its front, z=0.213, and the features stand just proud of it.
    _pebble(canvas.at(0, 0.21, 0.138), (0.185, 0.128, 0.075), SCREEN, 4.5, FACE)
    for side in (-1, 1):
        _pebble(canvas.at(side * 0.24, 0.21, 0), (0.035, 0.07, 0.07), JOINT)
        _pebble(canvas.at(side * 0.075, 0.24, 0.21), (0.028, 0.043, 0.01), LIGHT, 2, FACE)
        _pebble(canvas.at(side * 0.118, 0.175, 0.207), (0.023, 0.013, 0.007), BLUSH, 2, FACE)
    canvas.add(prism(arc(0.042, 0.175, 190, 350, 8), (0.205, 0.217)), LIGHT, FACE)
    return canvas


def _torso() -> Canvas:
    canvas = Canvas()
    _pebble(canvas.at(0, 0.04, 0), (0.16, 0.09, 0.12), JOINT)
    _pebble(canvas.at(0, 0.31, 0), (0.2, 0.24, 0.155), SHELL, 3)
    _pebble(canvas.at(0, 0.34, 0.14), (0.1, 0.075, 0.028), TRIM, 3.5)
    for x in (-0.045, 0, 0.045):
        _pebble(canvas.at(x, 0.34, 0.166), (0.014, 0.014, 0.008), JOINT, 2)
    # A pack, since the back is what one sees of oneself.
    _pebble(canvas.at(0, 0.33, -0.16), (0.135, 0.15, 0.07), TRIM, 4)
    _pebble(canvas.at(0, 0.28, -0.225), (0.085, 0.05, 0.018), JOINT, 4)
    return canvas


def _arm(side: int) -> Canvas:
    canvas = Canvas()
    _pebble(canvas, (0.066, 0.066, 0.066), TRIM, 2)
    _pebble(canvas.at(side * 0.015, -0.13, 0), (0.036, 0.13, 0.036), JOINT, 3)
    _pebble(canvas.at(side * 0.025, -0.29, 0), (0.056, 0.115, 0.058), SHELL)
    _pebble(canvas.at(side * 0.025, -0.435, 0.005), (0.048, 0.058, 0.056), JOINT, 2)
    return canvas


def _leg() -> Canvas:
    canvas = Canvas()
    _pebble(canvas.at(0, -0.13, 0), (0.072, 0.145, 0.076), SHELL)
    _pebble(canvas.at(0, -0.28, 0), (0.052, 0.06, 0.055), JOINT, 2)
    _pebble(canvas.at(0, -0.44, 0), (0.078, 0.145, 0.082), SHELL, 3)
    _pebble(canvas.at(0, 0.06 - HIP_Y, 0.035), (0.085, 0.06, 0.135), JOINT, 3.5)
    return canvas
