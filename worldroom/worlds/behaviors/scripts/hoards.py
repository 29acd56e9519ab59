"""Which card filled a script's memory. It need not be the one whose call found it full."""

from dataclasses import dataclass

_MAX_CARDS = 4096
"""Then the half that keep least are forgotten."""
_STEADY_CALLS = 10
_STEADY_BLOCKS = 500


@dataclass(slots=True)
class _Hoard:
    blocks: int = 0
    """Allocations that outlived its calls."""
    recent: int = 0
    """Of those, since garbage was last collected."""
    gains: int = 0
    """Calls that left more of them than they found, less those that left fewer."""
    grown: int = 0
    """Bytes by which the memory grew in its calls, also for what they soon let go."""


class Hoards:
    """Of one instance."""

    def __init__(self, blocks: int, size: int) -> None:
        self.calls = 0
        self._by_card: dict[str, _Hoard] = {}
        self._blocks, self.size = blocks, size

    def note(self, card_id: str, blocks: int, size: int, *, own: bool) -> None:
        """After each call. It is `own` unless some of the new blocks are the prelude's."""
        self.calls += 1
        if not own:
            self._blocks = blocks
        gained, grown = blocks - self._blocks, size - self.size
        if not (gained or grown):
            return
        self._blocks, self.size = blocks, size
        if (hoard := self._by_card.get(card_id)) is None:
            if len(self._by_card) >= _MAX_CARDS:
                ranked = sorted(self._by_card.items(), key=lambda each: _weight(each[1]))
                self._by_card = dict(ranked[_MAX_CARDS // 2 :])
            hoard = self._by_card[card_id] = _Hoard()
        hoard.blocks += gained
        hoard.recent += gained
        hoard.gains += (gained > 0) - (gained < 0)
        hoard.grown += grown

    def note_collection(self, blocks: int) -> None:
        """Whose garbage it was is not known, so each card has the benefit of the doubt."""
        freed, self._blocks = self._blocks - blocks, blocks
        for hoard in self._by_card.values():
            hoard.blocks -= max(min(hoard.recent, freed), 0)
            hoard.recent = 0

    def largest(self) -> str | None:
        return max(self._by_card, key=lambda each: _weight(self._by_card[each]), default=None)


def _weight(hoard: _Hoard) -> tuple[int, int]:
    """A hoard of small things is seen in their number, since the memory may grow in anyone's
    call. One of large things makes the memory grow in its own."""
    steady = hoard.gains >= _STEADY_CALLS and hoard.blocks >= _STEADY_BLOCKS
    return hoard.blocks if steady else 0, hoard.grown
