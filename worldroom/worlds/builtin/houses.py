"""The buildings around the square. Each is drawn with its front at z=0, facing +Z."""

import math
from random import Random

from worldroom.worlds.builtin import palette as p
from worldroom.worlds.builtin.canvas import Canvas
from worldroom.worlds.builtin.furniture import awning
from worldroom.worlds.builtin.shapes import (
    Floats,
    arc,
    ball,
    box,
    lathe,
    panel,
    post,
    prism,
    quads,
    rod,
)

STOREY_M = 2.9
DEPTH_M = 7.0
FOUNDATION_M = -2.0
"""Walls start underground, so they meet the meadow even where they stand on the terrace."""


def draw_street(canvas: Canvas, plots: list[tuple[float, int]], first: int, rng: Random) -> None:
    """Houses of the given (width, storeys), wall to wall along +X. `first` picks the colours."""
    x = 0.0
    for number, (width, storeys) in enumerate(plots, first):
        # Alternate houses stand forward, which breaks up the row and covers the paving's edge.
        front = canvas.at(x + width / 2, 0, 0.1 + 0.3 * (number % 2))
        _house(front, width, storeys, number, rng)
        x += width


def draw_clock_tower(canvas: Canvas) -> None:
    """Drawn about its own axis, 4.6 m wide."""
    canvas.add(post(4.6, (FOUNDATION_M, 15)), p.PLASTERS[4], shade=0.3)
    canvas.add(post(4.8, (FOUNDATION_M, 1.2)), p.STONE)
    for y in (5.2, 10.2, 14.9):
        canvas.add(post(5.0, (y, y + 0.3)), p.MARBLE)
    canvas.add(post(4.9, (18.2, 18.6)), p.MARBLE)
    canvas.add(lathe([(0, 18.6), (3.9, 18.6), (1.7, 20.2), (0, 24)], 4), p.TEAL, shade=0.25)
    canvas.at(0, 24.1, 0).add(ball(0.3, 8), p.GOLD, p.GLOSSY)
    bell = [(0, 16.2), (0.8, 16.2), (0.55, 16.6), (0.45, 17.3), (0.08, 17.6), (0.08, 18.2)]
    canvas.add(lathe(bell, 10), p.GOLD, p.GLOSSY)
    for turn in (0, 90, 180, 270):
        side = canvas.at(0, 0, 0, turn)
        side.at(1.8, 0, 1.8).add(post(0.8, (15.2, 18.2)), p.PLASTERS[4])
        side.at(0, 0, 1.9).add(post(0.3, (15.2, 18.2)), p.MARBLE)
        side.add(prism([(-0.35, 6.8), (0.35, 6.8), *arc(0.35, 8.5, 0, 180, 4)], (2, 2.34)), p.GLASS)
        _clock(side.at(0, 12.7, 2.3))
    _door(canvas.at(0, 0, 2.4), p.SHUTTERS[0])


def _clock(canvas: Canvas) -> None:
    canvas.add(prism(arc(1.6, 0, 0, 345, 23), (-0.1, 0.08)), p.IRON)
    canvas.add(prism(arc(1.42, 0, 0, 345, 23), (0, 0.14)), p.MARBLE)
    for x, y in arc(1.18, 0, 0, 330, 11):
        canvas.add(panel((x - 0.07, x + 0.07), (y - 0.07, y + 0.07), 0.18), p.IRON)
    # Five o'clock, to agree with the sun.
    canvas.add(rod((0, -0.15, 0.22), (0, 1.05, 0.22), 0.1), p.IRON)
    canvas.add(rod((0, 0, 0.22), (0.38, -0.66, 0.22), 0.13), p.IRON)


def _house(canvas: Canvas, width: float, storeys: int, number: int, rng: Random) -> None:
    half, height = width / 2, storeys * STOREY_M + 0.6 + 0.25 * (number % 3)
    plaster = p.PLASTERS[number % len(p.PLASTERS)]
    paint = p.SHUTTERS[number % len(p.SHUTTERS)]
    canvas.add(box((-half, half), (FOUNDATION_M, height), (-DEPTH_M, 0)), plaster, shade=0.3)
    canvas.add(box((-half, half), (0, 0.55), (0, 0.06)), p.SAND, shade=0.3)
    canvas.add(box((-half, half), (3.15, 3.3), (0, 0.1)), p.MARBLE)
    if number % 3 == 1:
        ridge = canvas.at(0, height, -DEPTH_M / 2)
        _roof(ridge, width, DEPTH_M, 0.75, plaster, rng)
        canvas.add(prism(arc(0.4, height + 0.8, 0, 324, 9), (0, 0.07)), p.GLASS)
    else:
        _roof(canvas.at(0, height, -DEPTH_M / 2, 90), DEPTH_M, width, 0.55, plaster, rng)
    chimney = canvas.at(half * 0.55, height, -2.2)
    chimney.add(post(0.6, (0, 2.7)), plaster * 0.85)
    chimney.add(post(0.8, (2.7, 2.85)), p.ROOF)

    bays = int(width / 2.15)
    for bay in range(bays):
        # The margin keeps doors and shutters clear of the next row, where two meet at a corner.
        x = (bay + 0.5) * (width - 0.6) / bays - half + 0.3
        if bay == number % bays:
            _door(canvas.at(x, 0, 0), paint)
        elif number % 2:
            _shop_window(canvas.at(x, 0, 0), (p.RED, p.TEAL, p.GOLD)[number % 3])
        else:
            _window(canvas.at(x, 1.1, 0), paint, rng)
        for storey in range(1, storeys):
            _window(canvas.at(x, storey * STOREY_M + 1.1, 0), paint, rng)


def _roof(
    canvas: Canvas, span: float, length: float, pitch: float, plaster: Floats, rng: Random
) -> None:
    """The ridge runs along Z, above the origin."""
    half, rise = span / 2, span / 2 * pitch
    gable = prism([(-half, 0), (half, 0), (0, rise)], (-length / 2 - 0.03, length / 2 + 0.03))
    canvas.add(gable, plaster)
    eave, end = half + 0.45, length / 2 + 0.35
    courses = math.ceil(eave / 0.9)
    clay = p.ROOF * (0.85 + 0.35 * rng.random())
    for turn in (0, 180):
        for course in range(courses):
            top, foot = eave * course / courses, eave * (course + 1) / courses
            high, low = rise - top * pitch, rise - foot * pitch
            outline = [(top, high), (foot, low), (foot, low + 0.24), (top, high + 0.14)]
            shade = 0.9 + 0.2 * rng.random()
            canvas.at(0, 0, 0, turn).add(prism(outline, (-end, end)), clay * shade)


def _window(canvas: Canvas, paint: Floats, rng: Random) -> None:
    """The origin is the middle of the sill."""
    canvas.add(panel((-0.48, 0.48), (0, 1.5), 0.02), p.MARBLE)
    panes = [panel(x, (0.08, 1.4), 0.04).corners for x in ((-0.39, -0.03), (0.03, 0.39))]
    if rng.random() < 0.16:
        canvas.add(quads(panes), p.LAMPLIGHT * 0.85, p.GLOWING, shade=0.35)
    else:
        canvas.add(quads(panes), p.GLASS * 1.5, p.GLOSSY, shade=0.6)
    shutters = [panel(x, (0.04, 1.46), 0.05).corners for x in ((-0.86, -0.48), (0.48, 0.86))]
    canvas.add(quads(shutters), paint)
    if rng.random() < 0.25:
        canvas.add(box((-0.5, 0.5), (-0.22, 0), (0, 0.26)), p.ROOF)
        flowers = lathe([(0.7, -0.04), (1, 0.1), (0, 0.28)], 6).scaled(0.55, 1, 0.18)
        canvas.at(0, 0, 0.15).add(flowers, p.BLOSSOM if rng.random() < 0.6 else p.LEAF)
    else:
        canvas.add(box((-0.56, 0.56), (-0.1, 0), (0, 0.16)), p.MARBLE)


def _shop_window(canvas: Canvas, cloth: Floats) -> None:
    canvas.add(box((-0.85, 0.85), (0.7, 2.5), (0, 0.05)), p.WOOD)
    panes = [panel(x, (0.8, 2.4), 0.07).corners for x in ((-0.76, -0.04), (0.04, 0.76))]
    canvas.add(quads(panes), p.LAMPLIGHT * 0.7, p.GLOWING, shade=0.5)
    awning(canvas.at(0, 3.05, 0), 1.85, 1.2, cloth)


def _door(canvas: Canvas, paint: Floats) -> None:
    for radius, depth, colour in ((0.78, 0.1, p.MARBLE), (0.6, 0.13, paint)):
        outline = [(-radius, 0), (radius, 0), *arc(radius, 1.85, 0, 180, 6)]
        canvas.add(prism(outline, (0, depth)), colour, shade=0.2)
    canvas.add(panel((-0.015, 0.015), (0, 2.43), 0.15), p.IRON)
