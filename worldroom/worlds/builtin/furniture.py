"""Things that stand in the square, each drawn about its own foot and facing +Z."""

import itertools
import math
from random import Random

import numpy as np

from worldroom.worlds.builtin import palette as p
from worldroom.worlds.builtin.canvas import Canvas
from worldroom.worlds.builtin.shapes import (
    Floats,
    ball,
    box,
    lathe,
    post,
    quads,
    rod,
    two_sided,
)

Point = tuple[float, float, float]


def fountain(canvas: Canvas) -> None:
    """2.9 m in radius. Its water is solid, like everything else."""
    basin = [(2.9, 0), (2.9, 0.14), (2.7, 0.14), (2.7, 0.48), (2.82, 0.52), (2.82, 0.64)]
    canvas.add(lathe([*basin, (2.42, 0.64), (2.42, 0.3)], 16), p.MARBLE, shade=0.35)
    for outer, inner, light in ((2.5, 1.9, 0.8), (1.9, 1.7, 1.5), (1.7, 0, 1.0)):
        canvas.add(lathe([(outer, 0.46), (inner, 0.46)], 16), p.WATER * light, p.GLOSSY)
    stem = [(0.6, 0.4), (0.55, 0.7), (0.28, 0.9), (0.36, 1.25), (0.25, 1.5)]
    bowl = [(1.0, 1.72), (1.3, 2.0), (1.3, 2.08), (1.15, 2.08), (1.1, 1.95)]
    top = [(0.25, 1.95), (0.15, 2.6), (0.55, 2.85), (0.65, 3.05), (0.55, 3.05), (0, 2.95)]
    canvas.add(lathe([*stem, *bowl, *top], 12), p.MARBLE, shade=0.3)
    canvas.add(lathe([(1.16, 2.03), (0, 2.03)], 12), p.WATER, p.GLOSSY)
    plume = [(0.05, 2.95), (0.07, 3.5), (0.17, 3.72), (0, 3.85)]
    canvas.add(lathe(plume, 6), p.SPRAY, p.GLOSSY)
    for start, reach, high, low, jets in ((1.25, 0.55, 2.06, 0.44, 8), (0.6, 0.3, 3.04, 2.0, 4)):
        path = [(0, high - (high - low) * t * t, start + reach * t) for t in np.linspace(0, 1, 5)]
        for jet, (a, b) in itertools.product(range(jets), itertools.pairwise(path)):
            canvas.at(0, 0, 0, jet * 360 / jets).add(rod(a, b, 0.05), p.SPRAY, p.GLOSSY)


def bench(canvas: Canvas) -> None:
    for z in (-0.2, -0.03, 0.14):
        canvas.add(box((-0.95, 0.95), (0.41, 0.46), (z, z + 0.14)), p.WOOD * 1.3)
    for y in (0.58, 0.76):
        canvas.add(box((-0.95, 0.95), (y, y + 0.14), (-0.27, -0.22)), p.WOOD * 1.3)
    for x in (-0.78, 0.72):
        canvas.add(box((x, x + 0.06), (0, 0.41), (-0.27, 0.24)), p.IRON)
        canvas.add(box((x, x + 0.06), (0, 0.88), (-0.33, -0.27)), p.IRON)


def lamp(canvas: Canvas) -> None:
    pole = [(0.2, 0), (0.17, 0.3), (0.09, 0.45), (0.06, 1.0), (0.045, 3.2), (0.17, 3.32), (0, 3.32)]
    canvas.add(lathe(pole, 6), p.IRON)
    canvas.add(lathe([(0.14, 3.32), (0.25, 3.8)], 6), p.LAMPLIGHT, p.GLOWING)
    canvas.add(lathe([(0, 3.8), (0.33, 3.8), (0.07, 4.02), (0, 4.2)], 6), p.IRON)


def awning(canvas: Canvas, width: float, reach: float, cloth: Floats) -> None:
    """Striped cloth that slopes down towards +Z from the origin, and ends in a valance."""
    drop = -0.42 * reach
    edges = np.linspace(-width / 2, width / 2, 2 * round(width * 1.4) + 2)
    for stripe, (a, b) in enumerate(itertools.pairwise(edges)):
        slope = [(a, 0, 0), (a, drop, reach), (b, drop, reach), (b, 0, 0)]
        hem = [slope[1], (a, drop - 0.18, reach), (b, drop - 0.18, reach), slope[2]]
        canvas.add(two_sided(quads([slope, hem])), p.MARBLE if stripe % 2 else cloth)


def stall(canvas: Canvas, cloth: Floats, rng: Random) -> None:
    for turn in (0, 180):
        side = canvas.at(0, 0, 0, turn)
        awning(side.at(0, 3.0, 0), 3.2, 1.3, cloth)
        for x in (-1.45, 1.45):
            side.at(x, 0, 1.05).add(post(0.09, (0, 2.52)), p.WOOD)
    canvas.add(box((-1.35, 1.35), (0, 0.85), (0.1, 1.0)), p.WOOD * 1.3, shade=0.4)
    for x, fruit in zip((-0.88, 0, 0.88), rng.sample([p.RED, p.GOLD, p.LEAF], 3), strict=True):
        crate = canvas.at(x, 0.85, 0.55)
        crate.add(post(0.74, (0, 0.14)), p.SAND)
        heap = lathe([(0.36, 0.14), (0.25, 0.3), (0, 0.38)], 7)
        crate.add(heap, p.mottled(fruit, len(heap.corners), rng, 0.25))


def bunting(canvas: Canvas, start: Point, end: Point) -> None:
    """A sagging string of flags between two points."""
    length = math.dist(start, end)
    t = np.linspace(0, 1, round(length / 0.6) + 1)[:, None]
    line = np.add(start, t * np.subtract(end, start)) - t * (1 - t) * (0, 0.22 * length, 0)
    for flag, (a, b) in enumerate(itertools.pairwise(line)):
        tip, edge = (a + b) / 2 - (0, 0.42, 0), (b - a) * 0.18
        cord = quads([a, b, np.add(b, (0, 0.025, 0)), np.add(a, (0, 0.025, 0))])
        canvas.add(two_sided(cord), p.IRON)
        cloth = (p.RED, p.MARBLE, p.TEAL, p.GOLD)[flag % 4]
        canvas.add(two_sided(quads([a + edge, tip, tip, b - edge])), cloth)


def column(canvas: Canvas, height: float, radius: float) -> None:
    canvas.add(post(radius * 2.7, (0, 0.22)), p.STONE)
    shaft = [(1.25, 0.22), (1, 0.4), (0.82, height - 0.36), (1.2, height - 0.16)]
    canvas.add(lathe([(r * radius, y) for r, y in shaft], 8), p.MARBLE, shade=0.15)
    canvas.add(post(radius * 2.5, (height - 0.16, height)), p.MARBLE)


def pier(canvas: Canvas, height: float) -> None:
    """The end of a balustrade, crowned with a ball."""
    canvas.add(post(0.6, (0, height)), p.STONE, shade=0.25)
    canvas.add(post(0.74, (height, height + 0.1)), p.MARBLE)
    canvas.at(0, height + 0.29, 0).add(ball(0.21, 8), p.MARBLE)
