"""Bounding boxes, and counting how many meet in one place."""

import math
from collections import defaultdict
from itertools import product
from typing import TypeAlias

from worldroom.worlds.space import Quat, Vec3

Box: TypeAlias = tuple[Vec3, Vec3]
"""The lowest corner and the highest."""

_MARGIN_M = 0.005
"""Bodies that only touch cost as much as those that overlap."""


def box_around(halves: Vec3, is_round: bool, position: Vec3, rotation: Quat) -> Box:
    (a, b, c), (x, y, z, w) = halves, rotation
    dx = abs(0.5 - y * y - z * z) * a + abs(x * y - z * w) * b + abs(x * z + y * w) * c
    dy = abs(x * y + z * w) * a + abs(0.5 - x * x - z * z) * b + abs(y * z - x * w) * c
    dz = abs(x * z - y * w) * a + abs(y * z + x * w) * b + abs(0.5 - x * x - y * y) * c
    dx, dy, dz = 2 * dx + _MARGIN_M, 2 * dy + _MARGIN_M, 2 * dz + _MARGIN_M
    if is_round:
        radius = max(halves) + _MARGIN_M
        dx, dy, dz = min(dx, radius), min(dy, radius), min(dz, radius)
    x, y, z = position
    return (x - dx, y - dy, z - dz), (x + dx, y + dy, z + dz)


class Arrivals:
    """The boxes let in during one tick, of which Rapier knows nothing until it steps.

    Offer them largest first. Each goes in a grid whose cells are a few times its own size, so a
    box meets few cells and the work stays in proportion to the number of boxes.
    """

    def __init__(self) -> None:
        self._grids: dict[float, defaultdict[tuple[int, ...], list[Box]]] = {}

    def admit(self, box: Box, size_m: float, allowed: int) -> bool:
        """Adds the box, unless it overlaps more than `allowed` of those added before."""
        own_cell_m = math.ldexp(2.0, math.frexp(size_m)[1])
        if own_cell_m not in self._grids:
            self._grids[own_cell_m] = defaultdict(list)
        near: list[list[Box]] = []
        own: list[list[Box]] = []
        for cell_m, grid in self._grids.items():
            cells = [grid[key] for key in _cells(box, cell_m)]
            near += cells
            if cell_m == own_cell_m:
                own = cells
        if sum(map(len, near)) > allowed and _overlaps_more(box, near, allowed):
            return False
        for cell in own:
            cell.append(box)
        return True


def _cells(box: Box, cell_m: float) -> "product[tuple[int, int, int]]":
    (x0, y0, z0), (x1, y1, z1) = box
    return product(
        range(int(x0 // cell_m), int(x1 // cell_m) + 1),
        range(int(y0 // cell_m), int(y1 // cell_m) + 1),
        range(int(z0 // cell_m), int(z1 // cell_m) + 1),
    )


def _overlaps_more(box: Box, cells: list[list[Box]], allowed: int) -> bool:
    (x0, y0, z0), (x1, y1, z1) = box
    met: set[int] = set()  # by identity: a box is in several cells, and two boxes can be equal
    for cell in cells:
        for other in cell:
            (a0, b0, c0), (a1, b1, c1) = other
            if a0 < x1 and x0 < a1 and c0 < z1 and z0 < c1 and b0 < y1 and y0 < b1:
                met.add(id(other))
                if len(met) > allowed:
                    return True
    return False
