"""One view per viewer. Creates and deletes come from comparing it with what should be in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from worldroom.replication import poses
from worldroom.replication.messages import EntityState
from worldroom.replication.poses import Pose
from worldroom.worlds.entities import Entities, grown
from worldroom.worlds.space import Vec3

ENTER_M = 60.0
LEAVE_M = 70.0
RESTING_AFTER_TICKS = 12
BATCH_BYTES = 16 * 1024
"""All channels share one queue, so a batch ends with the item that passes this."""
FIRST_VIEW_BATCH_BYTES = 48 * 1024
_MAX_DELETES = 2000
_MIN_ITEM_BYTES = 32
_FARTHER_THAN_ANYTHING_M = 100_000
_LEVEL_M = 0.01
_NEAR_M = 5.0
"""Within this distance all things are equally urgent."""


class Snapshot:
    """Every pose in wire form, quantised once per tick for all viewers."""

    def __init__(self, entities: Entities) -> None:
        self.entities = entities
        self.tick = 0
        self.records = np.zeros((0, poses.RECORD_BYTES), np.uint8)
        self.changed_at = np.zeros(0, np.int64)
        """The last tick on which the wire form changed. Motion under a millimetre is none."""
        self._poses = np.zeros((0, 4), np.int64)
        self._groups: tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]] | None
        self._groups = None

    def groups(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
        """By entity, its group's position and radius, and whether that is in view everywhere."""
        if self._groups is None:
            entities, root = self.entities, self.entities.root
            everywhere = np.zeros(len(entities), np.bool_)
            everywhere[root[entities.everywhere]] = True
            position = entities.position.take(root, axis=0)
            self._groups = position, entities.radius[root], everywhere[root]
        return self._groups

    def refresh(self, tick: int) -> None:
        self.tick, self._groups = tick, None
        entities = self.entities
        if (size := len(entities)) > len(self.records):
            self.records = grown(self.records, size)
            self.changed_at = grown(self.changed_at, size)
            self._poses = grown(self._poses, size)
        rows = np.flatnonzero(entities.moved)
        if not len(rows):
            return
        entities.moved[rows] = False
        fresh = poses.quantise(entities.position.take(rows, 0), entities.rotation.take(rows, 0))
        # A row's four flags are read as one number, since numpy reduces short rows slowly.
        differs = (fresh != self._poses.take(rows, 0)).view(np.uint32)[:, 0] != 0
        self.changed_at[rows[differs]] = tick
        self._poses[rows] = fresh
        self.records[rows] = poses.push_records(rows, fresh)

    def pose(self, entity: int) -> Pose:
        return tuple(self._poses[entity].tolist())


@dataclass(frozen=True, slots=True)
class ViewChanges:
    delete: tuple[int, ...]
    create: tuple[EntityState, ...]
    update: tuple[EntityState, ...]
    records: NDArray[np.uint8]
    untold: NDArray[np.bool_]
    """By entity: its create, update or delete must wait for a later batch."""
    first_view_told: bool


class ViewerState:
    """What one viewer has been told. It holds no queue, so a skipped send costs nothing."""

    def __init__(self, snapshot: Snapshot, describe: Callable[[int, bool], EntityState]) -> None:
        """`describe(entity, whole)` gives the pose alone unless `whole`."""
        self._snapshot = snapshot
        self._describe = describe
        self._serial = np.zeros(0, np.int64)
        self._revision = np.zeros(0, np.int64)
        # The `changed_at` of the pose last sent at all, and of the one last sent reliably.
        self._sent = np.zeros(0, np.int64)
        self._assured = np.zeros(0, np.int64)
        self._priority = np.zeros(0)
        self._due_since = np.zeros(0, np.int64)
        self._round = 0

    def advance(
        self,
        eye: Vec3,
        own_entity: int | None,
        batch_bytes: int = BATCH_BYTES,
        urgent: Sequence[int] = (),
    ) -> ViewChanges:
        """The caller must send the result: it counts as told. `urgent` entities go first."""
        snapshot, entities = self._snapshot, self._snapshot.entities
        self._fit(len(entities))
        position, radius, everywhere = snapshot.groups()
        offsets = position - eye
        distance = np.maximum(np.sqrt(np.einsum("ij,ij->i", offsets, offsets)) - radius, 0)
        alive = entities.serial != 0
        known = alive & (self._serial == entities.serial)
        visible = alive & (everywhere | (distance <= np.where(known, LEAVE_M, ENTER_M)))
        if own_entity is not None:
            visible[own_entity] = False
        kept = known & visible

        left = np.flatnonzero((self._serial != 0) & ~kept)
        self._serial[left[:_MAX_DELETES]] = 0
        entered = visible & (self._serial == 0)
        edited = kept & (self._revision != entities.revision)
        resting = snapshot.changed_at <= snapshot.tick - RESTING_AFTER_TICKS
        settled = kept & resting & (self._assured != snapshot.changed_at)

        untold = entered | edited | settled
        due = np.flatnonzero(untold)
        told = self._tell(
            self._in_order(due, distance, urgent, batch_bytes), entered | edited, batch_bytes
        )
        untold[[state.entity for state in told]] = False
        self._due_since[~untold] = 0
        untold[left[_MAX_DELETES:]] = True
        return ViewChanges(
            delete=tuple(left[:_MAX_DELETES].tolist()),
            create=tuple(state for state in told if entered[state.entity]),
            update=tuple(state for state in told if not entered[state.entity]),
            records=self._most_urgent(kept, distance),
            untold=untold,
            first_view_told=not (self._due_since[due] == 1).any(),
        )

    def _in_order(
        self,
        due: NDArray[np.intp],
        distance: NDArray[np.float64],
        urgent: Sequence[int],
        batch_bytes: int,
    ) -> NDArray[np.intp]:
        """Oldest first and then nearest, so that no stream of changes can starve another. A
        group is all at one distance, and its parents come first."""
        self._round += 1
        if not len(due):
            return due
        self._due_since[due[self._due_since[due] == 0]] = self._round
        order = self._due_since * _FARTHER_THAN_ANYTHING_M + distance
        order[list(urgent)] = -1
        entities = self._snapshot.entities
        if len(parts := due[entities.depth[due] > 0]):
            groups = np.concatenate((parts, entities.root[parts]))
            first = np.full(len(order), np.inf)
            waiting = groups[self._due_since[groups] != 0]
            np.minimum.at(first, entities.root[waiting], order[waiting])
            order[groups] = first[entities.root[groups]] + entities.depth[groups] * _LEVEL_M
        return _lowest(due, order, batch_bytes // _MIN_ITEM_BYTES)

    def _tell(
        self, in_order: NDArray[np.intp], whole: NDArray[np.bool_], batch_bytes: int
    ) -> list[EntityState]:
        told, size = [], 0
        for entity in in_order.tolist():
            told.append(self._describe(entity, bool(whole[entity])))
            size += len(msgspec.json.encode(told[-1]))
            if size >= batch_bytes:
                break
        rows = in_order[: len(told)]
        self._serial[rows] = self._snapshot.entities.serial[rows]
        self._revision[rows] = self._snapshot.entities.revision[rows]
        self._sent[rows] = self._assured[rows] = self._snapshot.changed_at[rows]
        self._priority[rows] = 0
        return told

    def _most_urgent(
        self, kept: NDArray[np.bool_], distance: NDArray[np.float64]
    ) -> NDArray[np.uint8]:
        """Priority grows until an entity is sent: near things come often, and none starves."""
        rows = np.flatnonzero(kept & (self._sent != self._snapshot.changed_at))
        self._priority[rows] += 1 / np.clip(distance[rows], _NEAR_M, LEAVE_M)
        if len(rows) > poses.MAX_RECORDS:
            rows = _lowest(rows, -self._priority, poses.MAX_RECORDS)
        self._priority[rows] = 0
        self._sent[rows] = self._snapshot.changed_at[rows]
        return self._snapshot.records[rows]

    def _fit(self, size: int) -> None:
        if size > len(self._serial):
            self._serial = grown(self._serial, size)
            self._revision = grown(self._revision, size)
            self._sent = grown(self._sent, size)
            self._assured = grown(self._assured, size)
            self._due_since = grown(self._due_since, size)
            self._priority = grown(self._priority, size)


def _lowest(rows: NDArray[np.intp], column: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """The `count` rows with the lowest values in `column`, in order."""
    if len(rows) > count:
        rows = rows[np.argpartition(column[rows], count)[:count]]
    return rows[np.argsort(column[rows], kind="stable")]
