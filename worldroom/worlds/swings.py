"""Where cards with a `motion` are at some time, worked out for all of them at once."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds import space
from worldroom.worlds.groups import LiveCard


class Swings:
    """It holds while none of its cards changes."""

    def __init__(self, cards: Sequence[LiveCard]) -> None:
        self.entities = np.array([card.entity for card in cards], np.intp)
        rows = np.array([_constants(card) for card in cards]).reshape(-1, 16)
        self._start, self._by, self._facing, self._turned = np.split(rows[:, :14], [3, 6, 10], 1)
        self._seconds, self._spin_per_s = rows[:, 14:15], rows[:, 15:]

    def at(self, time_s: float) -> NDArray[np.float64]:
        """A position and a rotation in each row."""
        way = (1 - np.cos(time_s % self._seconds / self._seconds * math.tau)) / 2
        position = (self._start + way * self._by).clip(-space.BOUND_M, space.BOUND_M)
        half_turn = self._spin_per_s * (time_s / 2)
        rotation = np.cos(half_turn) * self._facing + np.sin(half_turn) * self._turned
        return np.hstack((position, rotation))


def _constants(card: LiveCard) -> tuple[float, ...]:
    """Any turn about one axis is a blend of no turn and half a turn about it."""
    motion, (position, facing) = card.form.motion, card.frame.placement
    assert motion is not None
    by = card.parent.frame.direct(motion.by) if card.parent else motion.by
    rate = math.hypot(*motion.spin)
    turned = space.after(facing, (*space.scaled(motion.spin, 1 / rate if rate else 0), 0.0))
    return (*position, *by, *facing, *turned, motion.seconds, rate)
