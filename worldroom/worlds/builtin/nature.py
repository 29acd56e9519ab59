"""Plants, and the country around the town."""

import math
from random import Random

import numpy as np

from worldroom.worlds.builtin import palette as p
from worldroom.worlds.builtin.canvas import Canvas
from worldroom.worlds.builtin.shapes import Floats, arc, grid, lathe, quads, revolve, rod

MEADOW_Y = -0.3
"""Far enough below the paving never to show through it."""


def foliage(canvas: Canvas, radius: float, colour: Floats, rng: Random, tall: float = 0.8) -> None:
    """One faceted clump of leaves, about the origin."""
    sides = 7 if radius > 1 else 6
    rings = revolve(arc(radius, 0, -90, 90, sides - 2), sides)
    bumps = np.array([[0.86 + 0.28 * rng.random() for _ in range(sides)] for _ in rings[1:-1]])
    rings[1:-1] *= np.c_[bumps, bumps[:, 0]][:, :, None]
    clump = quads(grid(rings)).scaled(1, tall, 1)
    colours = p.mottled(colour, len(clump.corners), rng, 0.14)
    canvas.at(0, 0, 0, 360 * rng.random()).add(clump, colours, shade=0.4)


def tree(canvas: Canvas, leaves: Floats, rng: Random) -> None:
    """A shade tree in a stone kerb. The crown is 3 m in radius, and clears people's heads."""
    canvas.add(lathe([(1.15, 0), (1.15, 0.3), (0.92, 0.3), (0.92, 0.2)], 8), p.MARBLE, shade=0.3)
    canvas.add(lathe([(0.95, 0.22), (0, 0.32)], 8), p.DARK_LEAF)
    canvas.add(lathe([(0.36, 0.2), (0.23, 0.7), (0.19, 2.4), (0.1, 4.6)], 6), p.WOOD * 0.8)
    foliage(canvas.at(0, 5.4, 0), 1.85, leaves * 1.12, rng)
    start = 360 * rng.random()
    for limb in range(4):
        side = canvas.at(0, 0, 0, start + 90 * limb)
        height = 3.8 + 0.8 * rng.random()
        side.add(rod((0, 2.1, 0), (0, height, 1.4), 0.15), p.WOOD * 0.8)
        foliage(side.at(0, height, 1.45), 1.15 + 0.25 * rng.random(), leaves, rng)


def cypress(canvas: Canvas, height: float, rng: Random) -> None:
    outline = [(0.2, 0), (0.2, 0.07), (0.75, 0.11), (1, 0.3), (0.7, 0.65), (0, 1)]
    spire = lathe(outline, 6).scaled(height / 8, height, height / 8)
    canvas.add(spire, p.mottled(p.DARK_LEAF, len(spire.corners), rng, 0.15), shade=0.4)


def potted_shrub(canvas: Canvas, colour: Floats, rng: Random) -> None:
    canvas.add(lathe([(0.28, 0), (0.45, 0.55), (0.5, 0.66), (0, 0.66)], 7), p.ROOF, shade=0.3)
    foliage(canvas.at(0, 1.0, 0), 0.6, colour, rng)


def draw_country(canvas: Canvas, rng: Random) -> None:
    """A meadow that rises into hills, which fade to blue as if through haze."""
    radii = (260, 220, 190, 165, 140, 120, 100, 85, 70, 55, 0)
    rings = revolve([(radius, 0) for radius in radii], 40)
    rings[..., 1] = _ground_height(rings[..., 0], rings[..., 2])
    cells = grid(rings)
    distance = np.linalg.norm(cells[..., ::2], axis=2, keepdims=True)
    haze = np.clip((distance - 70) / 140, 0, 1)
    fields = np.array([rng.choice([p.MEADOW, p.MEADOW, p.LEAF, p.GOLD * 0.8]) for _ in cells])
    green = (fields[:, None] + p.MEADOW) / 2
    canvas.add(quads(cells), green * (1 - haze) + p.HAZE * haze)

    # Only the west side is open to view.
    for number in range(26):
        angle, reach = math.radians(130 * rng.random() - 65), 44 + 45 * rng.random()
        x, z = -reach * math.cos(angle), reach * math.sin(angle)
        spot = canvas.at(x, float(_ground_height(np.array(x), np.array(z))) - 0.4, z)
        if number % 3:
            cypress(spot, 6 + 4 * rng.random(), rng)
        else:
            foliage(spot.at(0, 1.5, 0), 2.2 + rng.random(), p.LEAF, rng)


def _ground_height(x: Floats, z: Floats) -> Floats:
    rise = np.clip((np.hypot(x, z) - 70) / 150, 0, 1) ** 1.4
    ridges = np.sin(x / 31 + 1) * np.cos(z / 37) + 0.5 * np.sin(x / 13 + z / 17)
    return np.asarray(MEADOW_Y + rise * (34 + 14 * ridges), np.float64)
