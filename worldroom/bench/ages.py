"""How fresh the poses were that each person got, worked out from what they noted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from worldroom.bench.person import Log, Person
from worldroom.bench.scene import STEP_S, STEPS
from worldroom.replication import messages, poses
from worldroom.replication.views import ENTER_M
from worldroom.worlds.errors import WorldroomError

NEAREST = 20
_FRAME_S = 1 / 60
_LONGEST_MS = 60_000
_SURELY_IN_VIEW_MM = 1000 * (ENTER_M - 5)
_UPDATED, _CREATED, _DELETED = range(3)
_UPDATE = np.dtype([("at", "f8"), ("entity", "i8"), ("x", "i8"), ("z", "i8"), ("kind", "i1")])


@dataclass(frozen=True, slots=True)
class Ages:
    pose_p99_ms: int | None
    """From a step of one of a viewer's nearest people, to its arrival."""
    held_p99_ms: int | None
    """Of the newest pose that a viewer had of each of those, at every frame of a 60 Hz display."""
    longest_gap_ms: int
    """Between two updates of anything that moved in anyone's view."""


def measure_ages(people: Sequence[Person], start: float, end: float) -> Ages:
    walks = _Walks(people, np.arange(start, end, _FRAME_S))
    arrived, held = np.zeros((2, _LONGEST_MS + 1), np.int64)
    gap_s = 0.0
    for viewer in people:
        updates = _updates_in(viewer.log)
        for counts, ages_s in zip((arrived, held), walks.ages_s(viewer, updates), strict=True):
            whole_ms = np.ceil(1000 * ages_s).clip(0, _LONGEST_MS).astype(np.intp)
            counts += np.bincount(whole_ms, minlength=len(counts))
        gap_s = max(gap_s, _longest_gap_s(updates, start, end))
    return Ages(_p99(arrived), _p99(held), round(1000 * gap_s))


class _Walks:
    def __init__(self, people: Sequence[Person], frames: NDArray[np.float64]) -> None:
        self._frames = frames
        self._started = np.array([person.first_step_at for person in people])
        entities = [person.entity for person in people]
        self._person_of = np.full(2**20, -1)
        self._person_of[entities] = range(len(people))
        places = np.array([person.walk.poses[:, [0, 2]] for person in people])
        keys = _key(np.arange(len(people))[:, None], places[..., 0], places[..., 1]).ravel()
        self._order = np.argsort(keys)
        self._keys = keys[self._order]
        steps = ((frames[:, None] - self._started) // STEP_S).astype(np.intp) % STEPS
        where = places[np.arange(len(people)), steps].astype(np.float32)
        self._x, self._z = where[..., 0].copy(), where[..., 1].copy()
        """By frame and person."""

    def ages_s(
        self, viewer: Person, updates: NDArray[np.void]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Of the nearest people's poses as they arrived, and as they were held."""
        updates = updates[(self._person_of[updates["entity"]] >= 0) & (updates["kind"] != _DELETED)]
        person, frames = self._person_of[updates["entity"]], self._frames
        stepped_at = self._time_of_step(person, updates)
        is_near = self._nearest(int(self._person_of[viewer.entity]))
        next_frame = np.searchsorted(frames, updates["at"])
        shown = next_frame < len(frames)
        newest = np.full(is_near.shape, -np.inf)
        np.maximum.at(newest, (next_frame[shown], person[shown]), stepped_at[shown])
        held_s = frames[:, None] - np.maximum.accumulate(newest)
        counted = shown & (next_frame > 0)
        counted[counted] = is_near[next_frame[counted], person[counted]]
        return (updates["at"] - stepped_at)[counted], held_s[is_near]

    def _time_of_step(
        self, person: NDArray[np.intp], updates: NDArray[np.void]
    ) -> NDArray[np.float64]:
        keys = _key(person, updates["x"], updates["z"])
        found = np.searchsorted(self._keys, keys).clip(0, len(self._keys) - 1)
        if (self._keys[found] != keys).any():
            raise WorldroomError("The host put someone where they had never been. That is a bug.")
        started = self._started[person]
        latest = ((updates["at"] - started) // STEP_S).clip(0)
        return np.asarray(started + STEP_S * (latest - (latest - self._order[found]) % STEPS))

    def _nearest(self, viewer: int) -> NDArray[np.bool_]:
        """By frame and person."""
        apart = np.hypot(self._x - self._x[:, [viewer]], self._z - self._z[:, [viewer]])
        apart[:, viewer] = np.inf
        last = min(NEAREST, apart.shape[1]) - 1
        reach = np.partition(apart, last, axis=1)[:, [last]]
        return np.asarray(apart <= np.minimum(reach, _SURELY_IN_VIEW_MM))


def _key(person: NDArray[np.intp], x: NDArray[np.int64], z: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.asarray(person << 48 | (x & 0xFFFFFF) << 24 | z & 0xFFFFFF)


def _updates_in(log: Log) -> NDArray[np.void]:
    """Of people and moving cards, on either channel."""
    told: list[tuple[float, int, int, int, int]] = []
    moving: set[int] = set()
    for at, data in zip(log.control_times, log.control, strict=True):
        if isinstance(view := messages.pull_from_host(data), messages.View):
            moving.update(s.entity for s in view.create if not s.card or "motion" in s.card.spec)
            told += [(at, entity, 0, 0, _DELETED) for entity in view.delete if entity in moving]
            for kind, states in ((_CREATED, view.create), (_UPDATED, view.update)):
                told += [(at, s.entity, *s.pose[::2], kind) for s in states if s.entity in moving]
    bodies = [frame[poses.frame_bytes(0) :] for frame in log.frames]
    words = np.frombuffer(b"".join(bodies), "<i8").reshape(-1, 2)
    framed = np.zeros(len(words), _UPDATE)
    framed["at"] = np.repeat(log.frame_times, [len(each) // poses.RECORD_BYTES for each in bodies])
    framed["entity"] = words[:, 0] & 0xFFFFFF
    framed["x"], framed["z"] = words[:, 0] << 16 >> 40, words[:, 1] << 32 >> 40
    return np.concatenate((np.array(told, _UPDATE), framed))


def _longest_gap_s(updates: NDArray[np.void], start: float, end: float) -> float:
    """Each update of something in view begins a gap, which the next or the run's end closes."""
    updates = updates[np.lexsort((updates["at"], updates["entity"]))]
    at, entity, kind = updates["at"], updates["entity"], updates["kind"]
    if not len(at):
        return 0.0
    last_news = np.maximum.accumulate(np.where(kind != _UPDATED, np.arange(len(at)), 0))
    in_view = (kind[last_news] == _CREATED) & (entity[last_news] == entity)
    until = np.append(np.where(entity[1:] == entity[:-1], at[1:], end), end)
    gaps = until.clip(start, end) - at.clip(start, end)
    return float(gaps[in_view].max(initial=0))


def _p99(counts_by_ms: NDArray[np.int64]) -> int | None:
    if not counts_by_ms.any():
        return None
    return int(np.searchsorted(counts_by_ms.cumsum(), 0.99 * counts_by_ms.sum()))
