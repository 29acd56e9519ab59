"""Behaviours' changes that are yet to be saved or told. Both are spread over the rounds."""

from itertools import islice

from worldroom.replication.saves import Saves
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.simulation import Simulation

SAVE_AFTER_S = 1.0
_ROUNDS = 20
"""Within this many, all that is due has had its turn."""
_MIN_SAVED = 50
_MIN_TOLD = 10


class Backlog:
    def __init__(self, world: Simulation, saves: Saves) -> None:
        self.unsaved: dict[LiveCard, float] = {}
        """Since when, oldest first."""
        self.untold: dict[LiveCard, None] = {}
        self._world = world
        self._saves = saves

    def step(self, now: float) -> None:
        if self.unsaved:
            oldest = islice(self.unsaved.items(), _MIN_SAVED + len(self.unsaved) // _ROUNDS)
            self.save([card for card, since in oldest if now - since >= SAVE_AFTER_S])
        for card in list(islice(self.untold, max(_MIN_TOLD, len(self.untold) // _ROUNDS))):
            del self.untold[card]
            if self._is_there(card):
                self._world.retell(card)

    def save(self, cards: list[LiveCard]) -> None:
        for card in cards:
            self.unsaved.pop(card, None)
        self._saves.save_settled(filter(self._is_there, cards))

    def _is_there(self, card: LiveCard) -> bool:
        return self._world.cards.get(card.id) is card
