"""The default avatar: a small round robot, 1.7 m tall, that stands on y=0 and faces +Z.

Its skeleton has Mixamo's names, so a viewer moves it as it does any other avatar. Each part is
drawn around its joint, and the material `tint` takes the wearer's colour.
"""

import numpy as np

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
THIGH_M = 0.28
SHIN_M = 0.27
WAIST_M = 0.1
SHOULDER_Y = 1.1
NECK_Y = 1.2
MOUTH = (0, 0.172, 0.211)
# Hubs' way of saying that a node swells as its wearer speaks.
SPEECH = {"MOZ_hubs_components": {"scale-audio-feedback": {"minScale": 1, "maxScale": 1.75}}}

Joint = tuple[str, tuple[float, float, float], Canvas, list["Joint"]]
"""A name, a place from the joint above, what is drawn there, and the joints below."""


def default_avatar() -> bytes:
    """The avatar as a GLB file."""
    writer = GlbWriter([material(TINT, 0.5, grey=0.9), material(FACE, 1.0, unlit=True)])
    parts: dict[int, tuple[Canvas, Floats]] = {}

    def add(joint: Joint, above: Floats) -> int:
        name, offset, canvas, below = joint
        place = above + offset
        children = [add(child, place) for child in below]
        extensions = SPEECH if name == "Mouth" else {}
        node = writer.node(name, translation=list(offset), children=children, extensions=extensions)
        parts[node] = (canvas, place)
        return node

    sides = (("Left", 1), ("Right", -1))
    mouth: Joint = ("Mouth", MOUTH, _mouth(), [])
    head: Joint = ("Head", (0, NECK_Y - HIP_Y - WAIST_M, 0), _head(), [mouth])
    spine: Joint = ("Spine", (0, WAIST_M, 0), _torso(), [head, *(_arm(*side) for side in sides)])
    hips = add(
        ("Hips", (0, HIP_Y, 0), _hips(), [spine, *(_leg(*side) for side in sides)]), np.zeros(3)
    )
    return writer.finish([hips, writer.skinned("robot", parts)])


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
    return canvas


def _mouth() -> Canvas:
    canvas = Canvas()
    canvas.add(prism(arc(0.042, 0.003, 190, 350, 8), (-0.006, 0.006)), LIGHT, FACE)
    return canvas


def _hips() -> Canvas:
    canvas = Canvas()
    _pebble(canvas.at(0, 0.04, 0), (0.16, 0.09, 0.12), JOINT)
    return canvas


def _torso() -> Canvas:
    canvas = Canvas().at(0, -WAIST_M, 0)
    _pebble(canvas.at(0, 0.31, 0), (0.2, 0.24, 0.155), SHELL, 3)
    _pebble(canvas.at(0, 0.34, 0.14), (0.1, 0.075, 0.028), TRIM, 3.5)
    for x in (-0.045, 0, 0.045):
        _pebble(canvas.at(x, 0.34, 0.166), (0.014, 0.014, 0.008), JOINT, 2)
    # A pack, since the back is what one sees of oneself.
    _pebble(canvas.at(0, 0.33, -0.16), (0.135, 0.15, 0.07), TRIM, 4)
    _pebble(canvas.at(0, 0.28, -0.225), (0.085, 0.05, 0.018), JOINT, 4)
    return canvas


def _arm(name: str, side: int) -> Joint:
    upper, lower, hand = Canvas(), Canvas(), Canvas()
    _pebble(upper, (0.066, 0.066, 0.066), TRIM, 2)
    _pebble(upper.at(0, -0.12, 0), (0.036, 0.11, 0.036), JOINT, 3)
    _pebble(lower, (0.042, 0.042, 0.042), JOINT, 2)
    _pebble(lower.at(0, -0.1, 0), (0.056, 0.105, 0.058), SHELL)
    _pebble(hand.at(0, -0.04, 0.005), (0.048, 0.058, 0.056), JOINT, 2)
    wrist: Joint = (f"{name}Hand", (0, -0.195, 0), hand, [])
    elbow: Joint = (f"{name}ForeArm", (0, -0.2, 0), lower, [wrist])
    return f"{name}Arm", (side * 0.24, SHOULDER_Y - HIP_Y - WAIST_M, 0), upper, [elbow]


def _leg(name: str, side: int) -> Joint:
    thigh, shin, foot = Canvas(), Canvas(), Canvas()
    _pebble(thigh.at(0, -0.12, 0), (0.072, 0.145, 0.076), SHELL)
    _pebble(shin, (0.056, 0.06, 0.06), JOINT, 2)
    _pebble(shin.at(0, -0.15, 0), (0.076, 0.135, 0.08), SHELL, 3)
    _pebble(foot.at(0, 0.06 - HIP_Y + THIGH_M + SHIN_M, 0.035), (0.085, 0.06, 0.135), JOINT, 3.5)
    ankle: Joint = (f"{name}Foot", (0, -SHIN_M, 0), foot, [])
    knee: Joint = (f"{name}Leg", (0, -THIGH_M, 0), shin, [ankle])
    return f"{name}UpLeg", (side * 0.1, 0, 0), thigh, [knee]
