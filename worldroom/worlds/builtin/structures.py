"""Open stonework that people walk through or along, and that casts the best shadows."""

from random import Random

import numpy as np

from worldroom.worlds.builtin import palette as p
from worldroom.worlds.builtin.canvas import Canvas
from worldroom.worlds.builtin.furniture import column
from worldroom.worlds.builtin.nature import foliage
from worldroom.worlds.builtin.shapes import Floats, Shape, arc, ball, box, grid, lathe, post, rod

ARCH_M = 4.0


def rotunda(canvas: Canvas) -> None:
    """A copper dome on eight columns, on two steps of 0.15 m that reach 4.6 m from its axis."""
    steps = [(4.6, 0), (4.6, 0.15), (4.15, 0.15), (4.15, 0.3), (2.2, 0.3)]
    canvas.add(lathe(steps, 24), p.MARBLE * 0.9, shade=0.25)
    for outer, inner, colour in ((2.2, 1.9, p.TEAL), (1.9, 0.7, p.STONE), (0.7, 0, p.GOLD)):
        canvas.add(lathe([(outer, 0.3), (inner, 0.3)], 24), colour)
    for number in range(8):
        column(canvas.at(0, 0.3, 0, 22.5 + 45 * number).at(0, 0, 3.45), 4.1, 0.3)
    canvas.add(lathe([(3.0, 5.0), (3.0, 4.4), (3.9, 4.4), (3.9, 4.65)], 24), p.MARBLE)
    canvas.add(lathe([(3.9, 4.65), (3.9, 4.95)], 24), p.CLAY)
    canvas.add(lathe([(3.9, 4.95), (4.25, 5.15), (4.25, 5.3), (3.5, 5.45)], 24), p.MARBLE)
    dome = lathe(arc(3.6, 5.3, 0, 90, 6), 24)
    ribs = np.where(np.arange(len(dome.corners)) % 2, 1.0, 1.22)[:, None, None]
    canvas.add(dome, p.TEAL * ribs, p.GLOSSY, shade=0.2)
    canvas.add(lathe(arc(3.0, 5.0, 90, 0, 4), 24), p.PLASTERS[6])
    finial = [(0.5, 8.8), (0.4, 9.1), (0.12, 9.3), (0.26, 9.6), (0.07, 9.85), (0, 10.7)]
    canvas.add(lathe(finial, 8), p.GOLD, p.GLOSSY)
    canvas.add(post(0.03, (4.3, 8.0)), p.IRON)
    canvas.at(0, 4.1, 0).add(ball(0.28, 10), p.LAMPLIGHT, p.GLOWING)


def pergola(canvas: Canvas, bays: int, vine: Floats, rng: Random) -> None:
    """Runs along +X from the origin in bays of 3 m, and is 3.6 m wide."""
    length = 3.0 * bays
    for z in (-1.8, 1.8):
        canvas.add(box((-0.7, length + 0.7), (3.0, 3.24), (z - 0.1, z + 0.1)), p.WOOD)
        for bay in range(bays + 1):
            column(canvas.at(3.0 * bay, 0, z), 3.0, 0.2)
            if rng.random() < 0.7:
                for shift in (-0.45, 0.4):
                    spot = canvas.at(3.0 * bay + shift, 3.35 + 0.2 * rng.random(), z)
                    leaves = vine if shift > 0 else p.LEAF
                    foliage(spot, 0.6 + 0.3 * rng.random(), leaves, rng, tall=0.6)
    for x in np.arange(-0.3, length + 0.4, 0.6).tolist():
        canvas.add(box((x - 0.08, x + 0.08), (3.24, 3.38), (-2.4, 2.4)), p.WOOD * 1.3)


def balustrade(canvas: Canvas, length: float) -> None:
    """Runs along +X from the origin."""
    canvas.add(box((0, length), (0, 0.14), (-0.18, 0.18)), p.MARBLE)
    canvas.add(box((0, length), (0.8, 0.94), (-0.18, 0.18)), p.MARBLE)
    baluster = lathe([(0.07, 0.14), (0.14, 0.34), (0.06, 0.8)], 4)
    count = round(length / 0.42)
    for number in range(count):
        canvas.at((number + 0.5) * length / count, 0, 0).add(baluster, p.MARBLE, shade=0.2)


def arcade(canvas: Canvas, arches: int) -> None:
    """A wall of arches along +X. Railings, too high to jump, let the sun in and nobody out."""
    length, radius, spring, top = arches * ARCH_M, 1.55, 2.5, 4.7
    canvas.add(box((0, length), (-0.5, 0.6), (-0.25, 0.25)), p.SAND, shade=0.4)
    canvas.add(box((0, length), (top, top + 0.2), (-0.45, 0.45)), p.MARBLE)
    canvas.add(box((0, length), (top + 0.2, top + 0.32), (-0.55, 0.55)), p.ROOF)
    canvas.add(box((0, length), (2.35, 2.4), (-0.03, 0.03)), p.IRON)
    half = ARCH_M / 2
    for number in range(arches + 1):
        foot = canvas.at(number * ARCH_M, 0, 0)
        foot.add(post(2 * (half - radius), (-0.5, spring - 0.15)), p.STONE, shade=0.3)
        foot.add(post(2 * (half - radius) + 0.16, (spring - 0.15, spring)), p.MARBLE)
    for number in range(arches):
        arch = canvas.at(number * ARCH_M + half, 0, 0)
        arch.add(_arch(radius, spring, top), p.PLASTERS[4])
        for x in np.linspace(-1.2, 1.2, 7).tolist():
            arch.add(rod((x, 0.6, 0), (x, 2.9 - 0.2 * x * x, 0), 0.035), p.IRON)


def _arch(radius: float, spring: float, top: float) -> Shape:
    """Front, underside and back. Its ends are open, as they would show as hairlines in a row."""
    curve = [(-ARCH_M / 2, spring), *arc(radius, spring, 180, 0, 10), (ARCH_M / 2, spring)]
    rows = [[(x, top, -0.35), (x, y, -0.35), (x, y, 0.35), (x, top, 0.35)] for x, y in curve]
    return Shape(grid(np.array(rows))[:, ::-1])
