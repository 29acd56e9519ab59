"""The floor: a compass rose in rings of stone, set in a field of square flags.

Tiles lie in one plane and meet corner to corner, so the floor has no lip, crack or overlap.
"""

from random import Random

import numpy as np

from worldroom.worlds.builtin import palette as p
from worldroom.worlds.builtin.canvas import Canvas
from worldroom.worlds.builtin.shapes import Floats, grid, quads

INLAY_M = 10
"""Half the side of the square that holds the rings. Flags are 1 m wide."""
SECTORS = 8 * INLAY_M
"""One for each flag that borders that square."""
ROSE_M = 3.0

# The outer radius of each ring, its colours in turn, and how many sectors one stone spans.
RINGS = (
    (3.15, (p.SLATE,), 4),
    (3.6, (p.MARBLE, p.TEAL), 2),
    (3.75, (p.SLATE,), 4),
    *((radius, (p.STONE,), 2) for radius in (4.3, 4.85, 5.4, 5.95)),
    (6.2, (p.CLAY,), 1),
    *((radius, (p.STONE,), 2) for radius in (6.8, 7.4, 8.0, 8.6)),
    (9.1, (p.CLAY, p.MARBLE), 1),
    (9.35, (p.SLATE,), 2),
)


def draw_floor(canvas: Canvas, x: tuple[int, int], z: tuple[int, int], rng: Random) -> None:
    _rose(canvas)
    inner = ROSE_M
    for row, (outer, colours, span) in enumerate(RINGS):
        stones = np.array([colours[i % len(colours)] for i in range(SECTORS // span)])
        shades = p.mottled(stones[:, None], len(stones), rng, 0.13).repeat(span, axis=0)
        _band(canvas, _circle(inner), _circle(outer), np.roll(shades, row % 2, axis=0))
        inner = outer
    _band(canvas, _circle(inner), _square(), p.mottled(p.CLAY, SECTORS, rng))

    cells = _cells(x, 0.0, z)
    centres = np.abs(cells.mean(axis=1)[:, ::2])
    outside = centres.max(axis=1) > INLAY_M
    on_band = (centres[outside].astype(int) % 5 == 0) & (centres[outside] > INLAY_M)
    colours_by_cell = np.where(on_band.any(axis=1)[:, None, None], p.MARBLE * 0.85, p.SAND)
    canvas.add(quads(cells[outside]), p.mottled(colours_by_cell, len(on_band), rng, 0.12))


def draw_chequers(
    canvas: Canvas, x: tuple[int, int], y: float, z: tuple[int, int], rng: Random
) -> None:
    cells = _cells(x, y, z)
    is_dark = np.floor(cells.mean(axis=1)[:, ::2]).sum(axis=1) % 2 == 0
    colours = np.where(is_dark[:, None, None], (p.CLAY + p.STONE) / 2, p.STONE)
    canvas.add(quads(cells), p.mottled(colours, len(cells), rng))


def _cells(x: tuple[int, int], y: float, z: tuple[int, int]) -> Floats:
    xs, zs = np.mgrid[x[0] : x[1] + 1, z[0] : z[1] + 1]
    return grid(np.stack([xs, np.full(xs.shape, y), zs], axis=2))


def _circle(radius: float) -> Floats:
    angles = np.arange(SECTORS + 1) % SECTORS * 2 * np.pi / SECTORS
    x, z = radius * np.sin(angles), radius * np.cos(angles)
    return np.stack([x, np.zeros(SECTORS + 1), z], axis=1)


def _square() -> Floats:
    """The corners of the flags around the inlay, in the order of `_circle`."""
    steps = np.arange(SECTORS + 1)

    def zigzag(phase: int) -> Floats:
        wave = np.abs((steps + phase) % SECTORS - SECTORS / 2) - SECTORS / 4
        return np.asarray(np.clip(wave, -INLAY_M, INLAY_M), np.float64)

    return np.stack([zigzag(-SECTORS // 4), np.zeros(SECTORS + 1), zigzag(0)], axis=1)


def _band(canvas: Canvas, inner: Floats, outer: Floats, colours: Floats) -> None:
    canvas.add(quads(grid(np.stack([outer, inner]))), colours)


def _rose(canvas: Canvas) -> None:
    rim, hub, centre = _circle(ROSE_M), _circle(ROSE_M * 0.36), np.zeros(3)
    step = SECTORS // 8
    for tip in range(0, SECTORS, step):
        notch = hub[tip + step // 2]
        canvas.add(quads([centre, rim[tip], notch, notch]), p.CLAY)
        canvas.add(quads([centre, notch, rim[tip + step], rim[tip + step]]), p.GOLD)
        field = [(notch, rim[i], rim[i + 1], rim[i + 1]) for i in range(tip, tip + step)]
        canvas.add(quads(field), p.MARBLE * 0.9)
