"""Prefabs: named trees of cards, which a spec's `prefab` key brings in. See docs/templates.md."""

import hashlib
from collections.abc import Callable
from typing import TypeAlias

import msgspec

from worldroom.worlds.cards import Spec, plain, read_form
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import MAX_DEPTH, MAX_PARTS

FindPrefab: TypeAlias = Callable[[str], Spec | None]
_Tree: TypeAlias = tuple[Spec, list[Spec]]
"""A card's own keys, and its parts."""

MAX_EXPANDED_BYTES = 256 * 1024
"""Of all the cards that one spawn makes. It bounds the work, as prefabs can multiply each other."""
_MAX_COUNTED_TREES = 4 * MAX_PARTS


def expand(card_id: str, spec: Spec, find: FindPrefab) -> dict[str, Spec]:
    """The cards that a spec stands for, by ID and parents first. Raises Refused.

    The IDs of the parts follow from `card_id`, so a spawn that is sent again makes no more.
    Only in a prefab does `parts` mean anything. In `spec` it is the card's own data.
    """
    read_form(spec)
    if spec.get("prefab") is None:
        return {card_id: spec}
    cards: dict[str, Spec] = {}
    shelf, size = _Shelf(find), 0

    def add(own_id: str, tree: _Tree, depth: int) -> None:
        nonlocal size
        if depth > MAX_DEPTH or len(cards) > MAX_PARTS:
            raise _too_many()
        own, parts = shelf.complete(tree)
        read_form(own)
        if (size := size + len(msgspec.json.encode(own))) > MAX_EXPANDED_BYTES:
            raise Refused(
                f"A prefab's cards may hold {MAX_EXPANDED_BYTES // 1024} KiB of JSON in all. "
                "Give it fewer parts, or less data."
            )
        cards[own_id] = plain(own)  # so that no card shares a list with its prefab
        tie = {"parent": own_id} | ({"noSave": True} if own.get("noSave") else {})
        for index, part in enumerate(parts):
            keys, under = _split(part)
            add(part_id(own_id, index), (keys | tie, under), depth + 1)

    add(card_id, (spec, []), 0)
    return cards


def count(spec: Spec, find: FindPrefab) -> int:
    """How many cards a spawn would make, to charge for it before `expand` does the work.

    It checks nothing. A prefab that takes too long to count counts as the largest.
    """
    waiting: list[object] = [{"prefab": spec.get("prefab")}]
    found = 1
    for _ in range(_MAX_COUNTED_TREES):
        if not waiting or found > MAX_PARTS:
            return min(found, MAX_PARTS + 1)
        if isinstance(tree := waiting.pop(), dict):
            if isinstance(parts := tree.get("parts"), list | tuple):
                waiting += parts
                found += len(parts)
            if isinstance(name := tree.get("prefab"), str):
                waiting.append(find(name))
    return MAX_PARTS + 1


def part_id(card_id: str, index: int | str) -> str:
    return hashlib.sha256(f"{card_id} {index}".encode()).hexdigest()[:16]


class _Shelf:
    """Works each prefab out once. One may start from another, whose parts come first."""

    def __init__(self, find: FindPrefab) -> None:
        self._find = find
        self._whole: dict[str, _Tree] = {}

    def complete(self, tree: _Tree, heirs: tuple[str, ...] = ()) -> _Tree:
        own, parts = tree
        if not isinstance(name := own.get("prefab"), str):
            return tree
        if name not in self._whole:
            if name in heirs:
                raise Refused(f"The prefab {name} starts from itself. Remove its prefab key.")
            if len(heirs) >= MAX_DEPTH:
                raise _too_many()
            if (found := self._find(name)) is None:
                raise Refused(
                    f"A card's prefab is {name:.60}, which this world lacks. Define it first."
                )
            self._whole[name] = self.complete(_split(found), (*heirs, name))
        base, inherited = self._whole[name]
        if len(inherited) + len(parts) > MAX_PARTS:
            raise _too_many()
        return base | own, inherited + parts


def _split(tree: Spec) -> _Tree:
    parts = [] if tree.get("parts") is None else tree["parts"]
    if not (isinstance(parts, list | tuple) and all(isinstance(part, dict) for part in parts)):
        raise Refused("A prefab's parts must be a list of cards.")
    if tree.get("parent") is not None:
        raise Refused("A card in a prefab has no parent key. List it in its parent's parts.")
    return {key: value for key, value in tree.items() if key != "parts"}, list(parts)


def _too_many() -> Refused:
    return Refused(
        f"A prefab may have {MAX_PARTS:,} parts, nested {MAX_DEPTH} deep, and cannot "
        "contain itself. Make it smaller."
    )
