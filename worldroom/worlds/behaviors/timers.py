"""Timers. They live in the card, so that they are saved, reloaded and handed over with it."""

import heapq
import math
from collections.abc import Iterator
from itertools import islice
from typing import TypeAlias

from worldroom.worlds import space
from worldroom.worlds.behaviors.acts import SetTimer
from worldroom.worlds.behaviors.calls import GONE
from worldroom.worlds.behaviors.card_world import MIN_PERIOD_S
from worldroom.worlds.cards import Spec
from worldroom.worlds.errors import Refused

KEY = "behaviorTimers"
MAX_PER_BEHAVIOR = 64
_SLACK_S = 1.0

Timers: TypeAlias = dict[str, list[float]]
"""By name: when it is due by the world's clock, and then its period if it repeats."""


def read(spec: Spec, behavior: str) -> Timers:
    """Anyone who may edit the card can write anything here, and what is no timer is passed over."""
    everyones = spec.get(KEY)
    own = everyones.get(behavior) if isinstance(everyones, dict) else None
    return {
        name: timer
        for name, timer in islice(own.items() if isinstance(own, dict) else (), MAX_PER_BEHAVIOR)
        if isinstance(timer, list) and 1 <= len(timer) <= 2 and all(map(space.is_number, timer))
    }


def due_s(timer: list[float], time_s: float) -> float:
    """One that repeats is never further off than its period, unless the last host's clock was
    ahead. Then it is due now."""
    is_ahead = len(timer) == 2 and timer[0] - time_s > max(timer[1], MIN_PERIOD_S) + _SLACK_S
    return time_s if is_ahead else timer[0]


def written(spec: Spec, behavior: str, timers: Timers) -> Spec:
    """The change that gives a behaviour those timers."""
    everyones = dict(found) if isinstance(found := spec.get(KEY), dict) else {}
    everyones.pop(behavior, None)
    return {KEY: everyones | {behavior: timers} if timers else everyones or GONE}


def apply(timers: Timers, act: SetTimer, time_s: float, in_setup: bool) -> None:
    running = timers.get(act.name)
    if act.seconds is None:
        timers.pop(act.name, None)
        return
    period = [act.seconds] if act.repeats else []
    if running is None or running[1:] != period or not (act.repeats or in_setup):
        timers[act.name] = [round(time_s + act.seconds, 3), *period]
    if len(timers) > MAX_PER_BEHAVIOR:
        raise Refused(f"A behaviour may have {MAX_PER_BEHAVIOR} timers on a card. Cancel some.")


def ring(timers: Timers, name: str, time_s: float) -> None:
    """Beats that were missed, as while nobody hosted, are not made up for."""
    was_due_s, *period = timers.pop(name, [0.0])
    if period:
        period_s = max(period[0], MIN_PERIOD_S)
        wait_s = period_s - math.fmod(max(time_s - was_due_s, 0), period_s)
        timers[name] = [round(time_s + wait_s, 3), period[0]]


class Alarms:
    """When each card's next timer is due, so that a card which waits costs nothing."""

    def __init__(self) -> None:
        self._due: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []

    def set(self, card_id: str, due_s: float | None) -> None:
        if due_s is None:
            self._due.pop(card_id, None)
        elif self._due.get(card_id) != due_s:
            self._due[card_id] = due_s
            heapq.heappush(self._heap, (due_s, card_id))
            if len(self._heap) > 4 * len(self._due) + 64:
                self._heap = sorted((due, card) for card, due in self._due.items())

    def take_due(self, time_s: float) -> Iterator[str]:
        due = []
        while self._heap and self._heap[0][0] <= time_s:
            due_s, card_id = heapq.heappop(self._heap)
            if self._due.get(card_id) == due_s:
                del self._due[card_id]
                due.append(card_id)
        return iter(due)
