"""One view per viewer. Creates and deletes come from comparing it with what should be in it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from worldroom.replication.messages import EntityState
from worldroom.replication.snapshot import RESTING_AFTER_TICKS, Snapshot
from worldroom.worlds.entities import grown
from worldroom.worlds.space import TICK_HZ, Vec3

ENTER_M = 60.0
LEAVE_M = 70.0
SURVEY_AFTER_M = 5.0
SURVEY_AFTER_TICKS = 2 * TICK_HZ
"""A viewer who moves has its distance from all that rests measured this seldom, so that what
rests costs next to nothing."""
BATCH_BYTES = 16 * 1024
"""All channels share one queue, so a batch ends with the item that passes this."""
FIRST_VIEW_BATCH_BYTES = 48 * 1024
_MAX_DELETES = 2000
_MIN_ITEM_BYTES = 32
_FARTHER_THAN_ANYTHING_M = 100_000
_LEVEL_M = 0.01
_NONE = np.zeros(0, np.intp)


@dataclass(frozen=True, slots=True)
class ViewChanges:
    delete: tuple[int, ...]
    create: tuple[EntityState, ...]
    update: tuple[EntityState, ...]
    untold: NDArray[np.intp]
    """The entities whose create, update or delete must wait for a later batch."""
    first_view_told: bool


NO_CHANGES = ViewChanges((), (), (), _NONE, True)


def in_range(
    distance: NDArray[np.float32], known: NDArray[np.bool_], everywhere: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    return (distance <= ENTER_M) | (known & (distance <= LEAVE_M)) | everywhere


class ViewerState:
    """What one viewer has been told. It holds no queue, so a skipped send costs nothing."""

    def __init__(
        self, snapshot: Snapshot, describe: Callable[[int, bool], tuple[EntityState, int]]
    ) -> None:
        self._snapshot = snapshot
        self._describe = describe
        self.sent_at = np.zeros(0, np.uint32)
        """By entity, the tick of the last pose that was sent, or 0 if it is not in view."""
        self._serial = np.zeros(0, np.int64)
        self._revision = np.zeros(0, np.int64)
        self._assured = np.zeros(0, np.int64)
        """The `changed_at` of the pose last sent reliably."""
        self._due_since = np.zeros(0, np.int64)
        self._untold = _NONE
        self._round = self._news = self._surveyed_at = 0
        self._surveyed_from: Vec3 = (math.inf, 0.0, 0.0)

    def fit(self) -> None:
        """Call after the snapshot is refreshed, and before anything else."""
        if (size := len(self._snapshot)) > len(self._serial):
            self.sent_at = grown(self.sent_at, size)
            self._serial = grown(self._serial, size)
            self._revision = grown(self._revision, size)
            self._assured = grown(self._assured, size)
            self._due_since = grown(self._due_since, size)

    def advance(
        self,
        eye: Vec3,
        own_entity: int | None,
        crossing: NDArray[np.intp] | None,
        batch_bytes: int = BATCH_BYTES,
        urgent: Sequence[int] = (),
    ) -> ViewChanges:
        """The caller must send the result: it counts as told. `crossing` has the moving entities
        that have come into range or left it, and `urgent` ones go first."""
        self._round += 1
        found = [] if crossing is None else [crossing]
        if len(self._untold):
            found.append(self._untold)
        if eye != self._surveyed_from and len(surveyed := self._survey(eye, own_entity)):
            found.append(surveyed)
        if (heard := self._news) != self._snapshot.news:
            self._news = self._snapshot.news
            if not found and (changes := self._update_few(eye, own_entity, heard, batch_bytes)):
                return changes
            found.append(self._snapshot.news_since(heard))
        if not found:
            return NO_CHANGES
        rows = self._snapshot.groups_of(np.concatenate(found))
        return self._compare(rows, eye, own_entity, batch_bytes, urgent)

    def _update_few(
        self, eye: Vec3, own_entity: int | None, heard: int, batch_bytes: int
    ) -> ViewChanges | None:
        """In a crowd, nearly every send has news that someone stopped or edited a card. If the news
        is only of that kind, this does what `_compare` would, in a tenth of the time."""
        if (news := self._snapshot.few_news_since(heard)) is None:
            return None
        tick, due, states, size = self._snapshot.tick, [], [], 0
        for it in news:
            told_serial = self._serial.item(it.entity)
            reach_m = it.radius + (LEAVE_M if told_serial else ENTER_M)
            is_near = it.everywhere or math.dist(it.position, eye) <= reach_m
            if told_serial != (it.serial if is_near and it.entity != own_entity else 0):
                return None
            if not told_serial:
                continue
            whole = self._revision.item(it.entity) != it.revision
            rests = it.changed_at <= tick - RESTING_AFTER_TICKS
            if whole or (rests and self._assured.item(it.entity) != it.changed_at):
                state, its_size = self._describe(it.entity, whole)
                due.append(it)
                states.append(state)
                if (size := size + its_size) >= batch_bytes:
                    return None
        for it in due:
            self._revision[it.entity], self._assured[it.entity] = it.revision, it.changed_at
            self.sent_at[it.entity] = tick
        return ViewChanges((), (), tuple(states), _NONE, True) if due else NO_CHANGES

    def _compare(
        self,
        rows: NDArray[np.intp],
        eye: Vec3,
        own_entity: int | None,
        batch_bytes: int,
        urgent: Sequence[int],
    ) -> ViewChanges:
        snapshot, entities = self._snapshot, self._snapshot.entities
        roots, serial, told_serial = entities.root[rows], entities.serial[rows], self._serial[rows]
        distance = snapshot.distances(np.array([eye], np.float32), roots)[0]
        known = (told_serial != 0) & (told_serial == serial)
        knows_root = (self._serial[roots] != 0) & (self._serial[roots] == entities.serial[roots])
        visible = (serial != 0) & in_range(distance, knows_root, snapshot.everywhere[roots])
        if own_entity is not None:
            visible &= rows != own_entity
        kept = known & visible

        left = rows[(told_serial != 0) & ~kept]
        self.sent_at[left[:_MAX_DELETES]] = self._serial[left[:_MAX_DELETES]] = 0
        entered = visible & (self._serial[rows] == 0)
        whole = entered | (kept & (self._revision[rows] != entities.revision[rows]))
        changed_at = snapshot.changed_at[rows]
        resting = changed_at <= snapshot.tick - RESTING_AFTER_TICKS
        is_due = whole | (kept & resting & (self._assured[rows] != changed_at))
        self._due_since[rows[~is_due]] = 0

        due = np.flatnonzero(is_due)
        due = due[self._in_order(rows[due], distance[due], urgent)]
        first = due[: batch_bytes // _MIN_ITEM_BYTES]
        told = self._tell(rows[first], whole[first], batch_bytes)
        self._untold = np.concatenate((rows[due[len(told) :]], left[_MAX_DELETES:]))
        are_new = list(zip(told, entered[first].tolist(), strict=False))
        return ViewChanges(
            delete=tuple(left[:_MAX_DELETES].tolist()),
            create=tuple(state for state, is_new in are_new if is_new),
            update=tuple(state for state, is_new in are_new if not is_new),
            untold=self._untold,
            first_view_told=not (self._due_since[self._untold] == 1).any(),
        )

    def _survey(self, eye: Vec3, own_entity: int | None) -> NDArray[np.intp]:
        """If one is due, the roots that have come into range or left it."""
        snapshot, entities = self._snapshot, self._snapshot.entities
        lately = snapshot.tick - self._surveyed_at < SURVEY_AFTER_TICKS
        if lately and math.dist(eye, self._surveyed_from) < SURVEY_AFTER_M:
            return _NONE
        self._surveyed_at, self._surveyed_from = snapshot.tick, eye
        used = slice(entities.used)
        known = self.sent_at[used] != 0
        distance = snapshot.distances(np.array([eye], np.float32), used)[0]
        rows = np.flatnonzero(in_range(distance, known, snapshot.everywhere[used]) != known)
        are_roots = (entities.serial[rows] != 0) & (entities.depth[rows] == 0)
        return rows.compress(are_roots & (rows != own_entity))

    def _in_order(
        self, due: NDArray[np.intp], distance: NDArray[np.float32], urgent: Sequence[int]
    ) -> NDArray[np.intp]:
        """Indices into `due`: oldest first and then nearest, so that no stream of changes can
        starve another. A group is all at one distance, and its parents come first."""
        self._due_since[due[self._due_since[due] == 0]] = self._round
        if len(due) < 2:
            return np.arange(len(due))
        order = self._due_since[due] * float(_FARTHER_THAN_ANYTHING_M) + distance.clip(0)
        if urgent:
            order[np.isin(due, urgent)] = -1
        entities = self._snapshot.entities
        if (depth := entities.depth[due]).any():
            first = np.full(len(entities), np.inf)
            np.minimum.at(first, entities.root[due], order)
            order = first[entities.root[due]] + depth * _LEVEL_M
        return np.argsort(order, kind="stable")

    def _tell(
        self, in_order: NDArray[np.intp], whole: NDArray[np.bool_], batch_bytes: int
    ) -> list[EntityState]:
        told, size = [], 0
        for entity, is_whole in zip(in_order.tolist(), whole.tolist(), strict=True):
            state, its_size = self._describe(entity, is_whole)
            told.append(state)
            if (size := size + its_size) >= batch_bytes:
                break
        rows, snapshot = in_order[: len(told)], self._snapshot
        self._serial[rows] = snapshot.entities.serial[rows]
        self._revision[rows] = snapshot.entities.revision[rows]
        self._assured[rows] = snapshot.changed_at[rows]
        self._due_since[rows] = 0
        self.sent_at[rows] = snapshot.tick
        return told
