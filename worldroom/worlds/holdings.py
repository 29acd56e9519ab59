"""How many cards each member has in a world, and how large they are."""

from collections import Counter

import msgspec

from worldroom.worlds.cards import Spec
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.guest_ids import read_guest


class Holdings:
    def __init__(self) -> None:
        self.cards: Counter[str] = Counter()
        self.json_bytes: Counter[str] = Counter()
        """Both are by `payer_of` the owner."""
        self.all_json_bytes = 0

    def add(self, card: LiveCard) -> None:
        self.cards[payer_of(card.owner)] += 1
        self.weigh(card)

    def remove(self, card: LiveCard) -> None:
        self.cards[payer_of(card.owner)] -= 1
        self._resize(card, 0)

    def weigh(self, card: LiveCard) -> None:
        self._resize(card, json_bytes(card.spec))

    def _resize(self, card: LiveCard, size: int) -> None:
        self.json_bytes[payer_of(card.owner)] += size - card.json_bytes
        self.all_json_bytes += size - card.json_bytes
        card.json_bytes = size


def payer_of(user_id: str) -> str:
    """Guests can take new IDs at will, so those of one link share one member's allowances."""
    guest = read_guest(user_id)
    return f"guest:{guest.link}" if guest else user_id


def json_bytes(spec: Spec) -> int:
    return len(msgspec.json.encode(spec))
