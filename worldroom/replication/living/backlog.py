"""Behaviours' changes that are yet to be saved or told. Both are spread over the rounds."""

from itertools import islice
from typing import TypeVar

from worldroom.replication.saves import Saves
from worldroom.worlds.cards import Spec
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.simulation import Simulation

SAVE_AFTER_S = 0.9
TOLD_PER_ROUND = 10
"""Each costs every viewer its whole spec."""
_SAVE_EVERY_S = 0.22
"""Each time costs the journal a synchronous write, however few cards it holds."""
_SAVED_AT_ONCE = 50
"""And a quarter of those that wait."""
_LOOKS_PER_TELLING = 20
_T = TypeVar("_T")


class Backlog:
    def __init__(self, world: Simulation, saves: Saves) -> None:
        self.unsaved: dict[LiveCard, float] = {}
        """Since when, oldest first."""
        self.untold: dict[LiveCard, None] = {}
        self.moving: dict[LiveCard, tuple[Spec, int]] = {}
        """Poses tell where these are, so their specs wait until they stop, and come seldom until
        then. With each: its spec at the last look, and the looks since it was told."""
        self._world = world
        self._saves = saves
        self._save_at = 0.0

    def step(self, changed: list[LiveCard], now: float) -> None:
        """`changed` are further cards that are neither saved nor told."""
        unsaved = self.unsaved
        if changed:
            unsaved.update([(card, now) for card in changed if card not in unsaved])
            self.untold.update(dict.fromkeys(changed))
        if unsaved and now >= self._save_at:
            self._save_at = now + _SAVE_EVERY_S
            oldest = islice(unsaved.items(), _SAVED_AT_ONCE + len(unsaved) // 4)
            self.save([card for card, since in oldest if now - since >= SAVE_AFTER_S])
        for card, (spec, looks) in self._take(self.moving):
            if (looks and spec is card.spec) or looks >= _LOOKS_PER_TELLING:
                self.untold[card] = None
            else:
                self.moving[card] = card.spec, looks + 1
        for card, _ in self._take(self.untold):
            self._world.retell(card)

    def save(self, cards: list[LiveCard]) -> None:
        for card in cards:
            self.unsaved.pop(card, None)
        self._saves.save_settled(filter(self._is_there, cards))

    def _take(self, line: dict[LiveCard, _T]) -> list[tuple[LiveCard, _T]]:
        """Cards that have gone take no turn, or short-lived ones could pile up without end."""
        passed, taken = [], []
        for card, value in line.items():
            passed.append(card)
            if self._is_there(card):
                taken.append((card, value))
                if len(taken) == TOLD_PER_ROUND:
                    break
        for card in passed:
            del line[card]
        return taken

    def _is_there(self, card: LiveCard) -> bool:
        return self._world.cards.get(card.id) is card
