"""Which moving things go in each viewer's frame, worked out for all of a tick's viewers at once.

Arrays are by viewer and moving entity.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from worldroom.replication import poses
from worldroom.replication.snapshot import Snapshot
from worldroom.replication.viewer import Viewer
from worldroom.replication.views import LEAVE_M, in_range

NEAR_M = 5.0
NEAREST_PEOPLE = 24
"""These, and all within `NEAR_M`, go in every frame while they fit."""
OVERDUE_TICKS = 42
MAX_KEPT_FRESH = 500
"""With more than this moving in view, hurrying the overdue would starve the middle distance."""
_NEAR_WEIGHT = np.float32(2.0)
_OVERDUE_WEIGHT = np.float32(0.1)
"""Otherwise a thing's weight is 1 over its distance in metres."""


class Urgency:
    def __init__(self, snapshot: Snapshot, viewers: Sequence[Viewer]) -> None:
        self._snapshot = snapshot
        self._viewers = viewers
        self._rows = rows = snapshot.moving
        roots = snapshot.entities.root[rows]
        eyes = np.array([viewer.feet for viewer in viewers], np.float32)
        self._distance = snapshot.distances(eyes, roots)
        self._sent_at = np.array([viewer.view.sent_at.take(rows) for viewer in viewers])
        known = self._sent_at != 0
        crosses = in_range(self._distance, known, snapshot.everywhere[roots]) != known
        own = np.array([-1 if viewer.entity is None else viewer.entity for viewer in viewers])
        crosses &= rows != own[:, None]
        self.crossing = [
            rows[crosses[index]] if any_crosses else None
            for index, any_crosses in enumerate(crosses.any(axis=1).tolist())
        ]
        """By viewer, the entities that have come into its range or left it."""

    def note_view_changed(self, index: int) -> None:
        self._sent_at[index] = self._viewers[index].view.sent_at.take(self._rows)

    def take_records(self) -> list[bytes]:
        """By viewer. The caller must send them: they count as told."""
        snapshot, rows = self._snapshot, self._rows
        pending = (self._sent_at != 0) & (
            self._sent_at < snapshot.changed_at[rows].astype(np.uint32)
        )
        counts = pending.sum(axis=1)
        nearest = np.where(pending, self._distance, np.inf).min(axis=1).tolist()
        most = min(poses.MAX_RECORDS, len(rows))
        calm = -self._urgency(counts) * pending
        best = np.argpartition(calm, most - 1, axis=1)[:, :most]
        best = np.take_along_axis(best, np.take_along_axis(calm, best, 1).argsort(axis=1), 1)
        entities = rows[best]
        records = snapshot.records.take(entities, axis=0)
        taken = []
        for index, (viewer, count) in enumerate(zip(self._viewers, counts.tolist(), strict=True)):
            count = min(count, viewer.frame_records)
            viewer.view.sent_at[entities[index, :count]] = snapshot.tick
            viewer.nearest_motion_m = nearest[index]
            taken.append(records[index, :count].tobytes())
        return taken

    def _urgency(self, counts: NDArray[np.intp]) -> NDArray[np.float32]:
        """It grows until a thing is sent, so near things come often, and none starves."""
        waited = (self._snapshot.tick - self._sent_at).astype(np.float32)
        distance = self._distance
        is_near = distance <= NEAR_M
        is_person = self._snapshot.entities.is_person[self._rows]
        if is_person.sum() > NEAREST_PEOPLE + 1:  # the viewer may be one of them
            reach = np.partition(distance[:, is_person], NEAREST_PEOPLE)[:, NEAREST_PEOPLE, None]
            is_person = is_person & (distance <= reach)
        is_overdue = (waited >= OVERDUE_TICKS) & (counts <= MAX_KEPT_FRESH)[:, None]
        weight = np.maximum(1 / distance.clip(NEAR_M, LEAVE_M), is_overdue * _OVERDUE_WEIGHT)
        return np.asarray(waited * np.maximum(weight, (is_near | is_person) * _NEAR_WEIGHT))
