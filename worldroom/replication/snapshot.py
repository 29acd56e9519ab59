"""What all viewers share in one tick: poses in wire form, what moves, and what else is new."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from worldroom.replication import poses
from worldroom.replication.poses import Pose
from worldroom.worlds.entities import Entities, grown

RESTING_AFTER_TICKS = 12
_FEW = 16


class Item(NamedTuple):
    """An entity that is in no group, in plain numbers."""

    entity: int
    serial: int
    revision: int
    changed_at: int
    position: list[float]
    radius: float
    everywhere: bool


class Snapshot:
    """Its arrays are by entity, unless they say otherwise."""

    def __init__(self, entities: Entities) -> None:
        self.entities = entities
        self.tick = 0
        self.records = np.zeros((0, poses.RECORD_BYTES), np.uint8)
        self.changed_at = np.zeros(0, np.int64)
        """The last tick on which the wire form changed. Motion under a millimetre is none."""
        self.moving = np.zeros(0, np.intp)
        """The entities that have not come to rest."""
        self.places = np.zeros((3, 0), np.float32)
        self.everywhere = np.zeros(0, np.bool_)
        """Some part of the group of which it is the root is in view at any distance."""
        self.news = 0
        """It rises in each tick in which anything happens but motion."""
        self._news = np.zeros(0, np.int64)
        self._few: dict[int, list[Item] | None] = {}
        self._poses = np.zeros((0, 4), np.int64)

    def __len__(self) -> int:
        return len(self.records)

    def refresh(self, tick: int) -> None:
        self.tick, self._few = tick, {}
        if (size := len(self.entities)) > len(self):
            self._grow(size)
        entities, news = self.entities, []
        stirred = np.zeros(size, np.bool_)
        stirred[self.moving] = stirred[self._quantise()] = True
        if len(touched := np.flatnonzero(entities.touched)):
            entities.touched[touched] = False
            before, self.everywhere = self.everywhere, np.zeros(size, np.bool_)
            self.everywhere[entities.root[entities.everywhere]] = True
            news += [touched, np.flatnonzero(before != self.everywhere)]
            stirred[touched] = True
        rows = np.flatnonzero(stirred)
        goes_on = (self.changed_at[rows] > tick - RESTING_AFTER_TICKS) & (
            entities.serial[rows] != 0
        )
        self.moving = rows[goes_on]
        if news or len(self.moving) < len(rows):
            self.news += 1
            self._news[np.concatenate([*news, rows[~goes_on]])] = self.news

    def news_since(self, news: int) -> NDArray[np.intp]:
        """The entities that came, went, changed or came to rest after `news` had that value."""
        return np.flatnonzero(self._news > news)

    def few_news_since(self, news: int) -> list[Item] | None:
        """The same, or None if they are many, or one is in a group."""
        if news not in self._few:
            rows, it = self.news_since(news), self.entities
            self._few[news] = None
            if len(rows) <= _FEW and len(whole := self.groups_of(rows)) == len(rows):
                columns = it.serial, it.revision, self.changed_at, it.position, it.radius
                lists = (column[rows].tolist() for column in (*columns, self.everywhere))
                if not it.depth[whole].any():
                    self._few[news] = list(map(Item, rows.tolist(), *lists))
        return self._few[news]

    def groups_of(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        """Those entities, and all that are in a group with one."""
        root, marked = self.entities.root[: self.entities.used], np.zeros(len(self), np.bool_)
        marked[root[rows]] = True
        return np.flatnonzero(marked[root])

    def pose(self, entity: int) -> Pose:
        return tuple(self._poses[entity].tolist())

    def distances(
        self, eyes: NDArray[np.float32], roots: NDArray[np.intp] | slice
    ) -> NDArray[np.float32]:
        """By eye and root, to the edge of its group. Negative inside that."""
        east, up, south = self.places[:, None, roots] - eyes.T[:, :, None]
        radius = self.entities.radius[roots].astype(np.float32)
        return np.asarray(np.sqrt(east * east + up * up + south * south) - radius)

    def _quantise(self) -> NDArray[np.intp]:
        """Gives the entities whose wire form has changed."""
        entities = self.entities
        rows = np.flatnonzero(entities.moved)
        if not len(rows):
            return rows
        entities.moved[rows] = False
        positions = entities.position.take(rows, 0)
        fresh = poses.quantise(positions, entities.rotation.take(rows, 0))
        # A row's four flags are read as one number, since numpy reduces short rows slowly.
        differs = (fresh != self._poses.take(rows, 0)).view(np.uint32)[:, 0] != 0
        self.changed_at[changed := rows.compress(differs)] = self.tick
        self._poses[rows] = fresh
        self.places[:, rows] = positions.T
        self.records[rows] = poses.push_records(rows, fresh)
        return changed

    def _grow(self, size: int) -> None:
        self.records = grown(self.records, size)
        self.changed_at = grown(self.changed_at, size)
        self.places = grown(self.places.T, size).T.copy()
        self.everywhere = grown(self.everywhere, size)
        self._news = grown(self._news, size)
        self._poses = grown(self._poses, size)
