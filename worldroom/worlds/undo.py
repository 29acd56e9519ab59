"""What a card would be had one person done nothing since some time."""

from worldroom.worlds.cards import Spec
from worldroom.worlds.ledger import Version


def without(history: list[Version], user_id: str, since_ms: int) -> Spec | None:
    """`history` is one card's versions, oldest first. None means that the card should not exist.

    What others did afterwards stands, unless it was to a card that this person made.
    """
    spec = history[-1].spec
    others_keys: set[str] = set()
    for position in reversed(range(len(history))):
        version = history[position]
        before = history[position - 1].spec if position else None
        if version.by != user_id or version.at < since_ms:
            if version.keys is None:
                break
            others_keys.update(version.keys)
        elif version.keys is None:
            spec = before if version.spec is None else None
        elif spec is not None and before is not None:
            undone = set(version.keys) - others_keys
            spec = {key: value for key, value in spec.items() if key in before or key not in undone}
            spec |= {key: value for key, value in before.items() if key in undone}
    return spec
