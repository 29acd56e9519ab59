"""The entity store: an entity is an index, and a component is a numpy column."""

from collections import deque
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds.space import TICK_HZ, Quat, Vec3

REUSE_AFTER_TICKS = 10 * TICK_HZ
"""A pose can overtake the news that its entity ended, so an index rests before it is reused."""

Scalar = TypeVar("Scalar", bound=np.generic)


def grown(column: NDArray[Scalar], rows: int) -> NDArray[Scalar]:
    """The column with zero rows added to make `rows`."""
    larger = np.zeros((rows, *column.shape[1:]), column.dtype)
    larger[: len(column)] = column
    return larger


class Entities:
    def __init__(self) -> None:
        self.serial = np.zeros(0, np.int64)
        """Differs for every entity that ever had this index; 0 while the index is free."""
        self.position = np.zeros((0, 3))
        self.rotation = np.zeros((0, 4))
        self.moved = np.zeros(0, np.bool_)
        """Set on every write of a pose, and cleared by whoever publishes poses."""
        self.revision = np.zeros(0, np.int64)
        """Rises when anything but the pose changes."""
        self.touched = np.zeros(0, np.bool_)
        """As `moved`, for a write to any other column."""
        self.everywhere = np.zeros(0, np.bool_)
        """In view at any distance."""
        self.root = np.zeros(0, np.intp)
        """Of its group, which comes into view as one. Itself, if it has no parent."""
        self.depth = np.zeros(0, np.int64)
        """How many ancestors it has."""
        self.radius = np.zeros(0)
        """Of a large root's group. It counts as that much nearer."""
        self.is_person = np.zeros(0, np.bool_)
        self.used = 0
        """No index from this one on has been given out."""
        self._created = 0
        self._freed: deque[tuple[int, int]] = deque()

    def __len__(self) -> int:
        return len(self.serial)

    def create(self, position: Vec3, rotation: Quat, tick: int) -> int:
        if self._freed and tick - self._freed[0][1] >= REUSE_AFTER_TICKS:
            entity = self._freed.popleft()[0]
        else:
            entity = self.used
            self.used += 1
            if entity == len(self):
                self._grow(max(64, 2 * entity))
        self._created += 1
        self.serial[entity], self.touched[entity] = self._created, True
        self.everywhere[entity] = self.is_person[entity] = False
        self.root[entity], self.depth[entity], self.radius[entity] = entity, 0, 0
        self.move(entity, position, rotation)
        return entity

    def destroy(self, entity: int, tick: int) -> None:
        self.serial[entity], self.touched[entity] = 0, True
        self.everywhere[entity] = False
        self._freed.append((entity, tick))

    def revise(self, entity: int) -> None:
        self.revision[entity] += 1
        self.touched[entity] = True

    def move(self, entity: int, position: Vec3, rotation: Quat) -> None:
        self.position[entity] = position
        self.rotation[entity] = rotation
        self.moved[entity] = True

    def move_all(self, entities: NDArray[np.intp], poses: NDArray[np.float64]) -> None:
        """Each row of `poses` is a position and a rotation."""
        self.position[entities] = poses[:, :3]
        self.rotation[entities] = poses[:, 3:]
        self.moved[entities] = True

    def pose(self, entity: int) -> tuple[Vec3, Quat]:
        return tuple(self.position[entity].tolist()), tuple(self.rotation[entity].tolist())

    def _grow(self, rows: int) -> None:
        self.serial = grown(self.serial, rows)
        self.position = grown(self.position, rows)
        self.rotation = grown(self.rotation, rows)
        self.moved = grown(self.moved, rows)
        self.revision = grown(self.revision, rows)
        self.touched = grown(self.touched, rows)
        self.everywhere = grown(self.everywhere, rows)
        self.is_person = grown(self.is_person, rows)
        self.root = grown(self.root, rows)
        self.depth = grown(self.depth, rows)
        self.radius = grown(self.radius, rows)
