"""Each member's share of a round. The core has no clock, so work is counted, in rough µs."""

from collections.abc import Callable

PER_ROUND = 12_500
BURST = 4 * PER_ROUND
UNLIMITED_POWER = 50

CALL = 10
"""Of one that does more than change a little of its card's own data."""
ACT = 30
RAY = 30
CARD_SEEN = 0.3
CARD_MOVED = 10
CARD_BUILT = 80
BYTE = 0.1
"""Of a spec that is checked, saved and sent."""
BYTE_OF_LARGE = 0.5
"""Past 8 KiB, its values are counted too."""


class Effort:
    def __init__(self, power: Callable[[str], float]) -> None:
        self.resting: set[str] = set()
        """Owners whose cards' calls must wait for a later round."""
        self._power = power
        self._spent: dict[str, float] = {}

    def spend(self, owner: str, work: float) -> None:
        self._spent[owner] = spent = self._spent.get(owner, 0) + work
        if spent > BURST:
            if self._power(owner) < UNLIMITED_POWER:
                self.resting.add(owner)
            else:
                del self._spent[owner]

    def begin_round(self) -> None:
        spent = self._spent
        self._spent = {owner: work - PER_ROUND for owner, work in spent.items() if work > PER_ROUND}
        self.resting = {owner for owner, work in self._spent.items() if work > BURST}
