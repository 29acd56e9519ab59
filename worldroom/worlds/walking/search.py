"""A* from both ends, over cells that are discovered by trying to walk into them.

Nothing is prepared, so a search costs what it explores, whatever the scene's size, and sees the
cards as they are now. A cell is 0.5 m across, once on each storey. Level, empty floor is taken in
tiles of 2 and 8 m.
"""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from worldroom.worlds.space import PERSON_RADIUS_M, Vec3
from worldroom.worlds.walking.capsule import REACH_M, Capsule
from worldroom.worlds.walking.strolls import Task, is_straight, stroll

CELL_M = 0.5
MAX_WORK = 720_000
_WORK_TO_FIND_A_DROP = 120_000
"""More, once all that can be walked to from the goal is known not to include the start."""
_TILES_M = (8.0, 2.0)
_LEVEL_WITHIN_M = 0.1
_SAME_STOREY_M = 0.3
_GREED = 1.3
"""Gives up the shortest way, by at most this factor, to look at far fewer."""
_DROP_COST = 5.0
"""Metres of detour that are better than a drop of 1 m. It grows with the square."""
_AROUND = tuple((east, south) for east in (-1, 0, 1) for south in (-1, 0, 1) if east or south)

Square: TypeAlias = tuple[float, int, int]
"""A cell or a tile: its size, and its column and row among those of that size."""


class NoWay(Exception):
    pass


class TooFar(NoWay):
    pass


class Leg(NamedTuple):
    end: Vec3
    drops: bool


@dataclass(slots=True, eq=False)
class Node:
    feet: Vec3
    cost: float
    parent: "Node | None"
    via: Sequence[Vec3] = ()
    dropped: bool = False


class _Tiles:
    def __init__(self, capsule: Capsule) -> None:
        self._capsule = capsule
        self._open: dict[tuple[Square, int], bool] = {}

    def square_at(self, x: float, y: float, z: float) -> Square:
        """The largest open tile there, or else the cell."""
        level = round(y / _LEVEL_WITHIN_M)
        for size in _TILES_M:
            square = (size, math.floor(x / size), math.floor(z / size))
            if (is_open := self._open.get((square, level))) is None:
                is_open = self._open[square, level] = self._survey(square, level * _LEVEL_WITHIN_M)
            if is_open:
                return square
        return (CELL_M, math.floor(x / CELL_M), math.floor(z / CELL_M))

    def _survey(self, square: Square, y: float) -> bool:
        size, column, row = square
        capsule, west, north = self._capsule, column * size, row * size
        low, high = y + REACH_M - _LEVEL_WITHIN_M, y + capsule.height + _LEVEL_WITHIN_M
        centre = (west + size / 2, (low + high) / 2, north + size / 2)
        half = size / 2 + PERSON_RADIUS_M
        if not capsule.box_is_clear(centre, (half, (high - low) / 2, half)):
            return False
        last = round(size / CELL_M)
        lines = (0, last, *range(1, last))  # the corners first, as they fail soonest
        corners = itertools.product(lines[:2], repeat=2)
        for i, j in itertools.chain(corners, itertools.product(lines, repeat=2)):
            floor = capsule.underfoot(west + i * CELL_M, y, north + j * CELL_M, _LEVEL_WITHIN_M)
            if floor is None or floor > y + _LEVEL_WITHIN_M:
                return False
        return True


class _Side:
    """What has been reached from one end. A move is tried only when it is the most promising."""

    def __init__(
        self, capsule: Capsule, tiles: _Tiles, ends: Sequence[Vec3], aim: Vec3, *, backwards: bool
    ) -> None:
        self.work = 0
        self._capsule, self._tiles, self._aim, self._backwards = capsule, tiles, aim, backwards
        self._reached: dict[Square, list[Node]] = {}
        self._order = itertools.count()
        self.frontier: list[tuple[float, int, Node, tuple[float, float] | None]] = []
        """Priority, order, and a node with the x and z to try from it, or None to take it."""
        for feet in ends:
            self._offer(Node(feet, 0.0, None), None)

    def reached(self, square: Square, feet: Vec3) -> Node | None:
        """A node that stands for that place. Opposite corners of a cell may have a wall between."""
        for node in self._reached.get(square, ()):
            near = square[0] > CELL_M or math.dist(node.feet, feet) < CELL_M
            if near and abs(node.feet[1] - feet[1]) < _SAME_STOREY_M:
                return node
        return None

    def advance(self) -> tuple[Square, Node] | None:
        """Tries one move, and gives what it reached if that is new."""
        _, _, node, towards = heapq.heappop(self.frontier)
        self._capsule.work += 1
        if towards is not None:
            guess = (towards[0], node.feet[1], towards[1])
            if self.reached(self._tiles.square_at(*guess), guess):
                return None
            if (moved := self._try(node, *towards)) is None:
                return None
            node = moved
            if node.dropped:  # it costs more than was thought, so it waits its turn
                self._offer(node, None)
                return None
        square = self._tiles.square_at(*node.feet)
        if self.reached(square, node.feet):
            return None
        self._reached.setdefault(square, []).append(node)
        self._offer_exits(square, node)
        return square, node

    def _try(self, node: Node, x: float, z: float) -> Node | None:
        start = node.feet
        found = stroll(self._capsule, start, x, z, may_drop=not self._backwards)
        if found is None:
            return None
        *via, feet = found.trail
        if self._backwards and any(abs(y - start[1]) > 0.02 for _, y, _ in found.trail):
            if self.reached(self._tiles.square_at(*feet), feet):
                return None
            # The toes let one down where they would not let one up.
            forwards = stroll(self._capsule, feet, start[0], start[2], may_drop=False)
            if forwards is None or math.dist(forwards.trail[-1], start) > 0.05:
                return None
            via = forwards.trail[-2::-1]
        cost = node.cost + math.dist(start, feet) + _DROP_COST * found.drop_m**2
        return Node(feet, cost, node, via, found.drop_m > 0)

    def _offer_exits(self, square: Square, node: Node) -> None:
        size, column, row = square
        y = node.feet[1]
        if size == CELL_M:
            for east, south in _AROUND:
                x, z = (column + east + 0.5) * size, (row + south + 0.5) * size
                if not self.reached((CELL_M, column + east, row + south), (x, y, z)):
                    self._offer(node, (x, z))
            return
        for (x, z), outside in _borders(square):
            cost = node.cost + math.hypot(x - node.feet[0], z - node.feet[2])
            self._offer(Node((x, y, z), cost, node), outside)

    def _offer(self, node: Node, towards: tuple[float, float] | None) -> None:
        x, y, z = node.feet
        cost = node.cost
        if towards is not None:
            cost += math.hypot(towards[0] - x, towards[1] - z)
            x, z = towards
        left = math.hypot(self._aim[0] - x, self._aim[2] - z) + abs(self._aim[1] - y)
        heapq.heappush(self.frontier, (cost + _GREED * left, next(self._order), node, towards))


def _borders(tile: Square) -> Iterator[tuple[tuple[float, float], tuple[float, float]]]:
    """The middles of each cell along a tile's edges, and of the cell just outside it."""
    size, column, row = tile
    west, north, span = column * size + CELL_M / 2, row * size + CELL_M / 2, size - CELL_M
    for index in range(round(size / CELL_M)):
        x, z = west + index * CELL_M, north + index * CELL_M
        yield (x, north), (x, north - CELL_M)
        yield (x, north + span), (x, north + size)
        yield (west, z), (west - CELL_M, z)
        yield (west + span, z), (west + size, z)


def search(capsule: Capsule, start: Vec3, goals: Sequence[Vec3]) -> Task[list[Leg]]:
    """The way from the start to one of the goals, both included. Raises NoWay."""
    tiles = _Tiles(capsule)
    out = _Side(capsule, tiles, [start], goals[0], backwards=False)
    back = _Side(capsule, tiles, goals, start, backwards=True)
    while out.frontier:
        yield
        if not back.frontier and out.work > back.work + _WORK_TO_FIND_A_DROP:
            break
        if out.work + back.work > MAX_WORK:
            raise TooFar
        side, other = (back, out) if back.frontier and back.work < out.work else (out, back)
        before = capsule.work
        found = side.advance()
        side.work += capsule.work - before
        if found and (met := other.reached(found[0], found[1].feet)):
            first, second = (found[1], met) if side is out else (met, found[1])
            if (yield from is_straight(capsule, first.feet, second.feet)):
                return [*reversed([*_way_back(first)]), *_way_back(second)]
    raise NoWay


def _way_back(node: Node | None) -> Iterator[Leg]:
    while node is not None:
        yield Leg(node.feet, node.dropped)
        yield from (Leg(feet, False) for feet in reversed(node.via))
        node = node.parent
