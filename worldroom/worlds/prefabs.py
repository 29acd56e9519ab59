"""Prefabs: named trees of cards, which a spec's `prefab` key brings in."""

import hashlib
from collections.abc import Callable
from typing import TypeAlias

from worldroom.worlds.cards import Spec, read_form
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import MAX_DEPTH, MAX_PARTS

FindPrefab: TypeAlias = Callable[[str], Spec | None]


def expand(card_id: str, spec: Spec, find: FindPrefab) -> dict[str, Spec]:
    """The cards that a spec stands for, by ID and parents first. Raises Refused.

    The IDs of the parts follow from `card_id`, so a spawn that is sent again makes no more.
    """
    cards: dict[str, Spec] = {}

    def add(own_id: str, own: Spec, parts: list[Spec], depth: int) -> None:
        if depth > MAX_DEPTH or len(cards) > MAX_PARTS:
            raise Refused(
                f"A prefab may have {MAX_PARTS:,} parts, nested {MAX_DEPTH} deep, and cannot "
                "contain itself. Make it smaller."
            )
        read_form(own)
        if (name := own.get("prefab")) is not None:
            base, inherited = _resolve(name, find)
            own, parts = base | own, inherited + parts
            read_form(own)
        cards[own_id] = own
        tie = {"parent": own_id} | ({"noSave": True} if own.get("noSave") else {})
        for index, tree in enumerate(parts):
            part, under = _split(tree)
            part_id = hashlib.sha256(f"{own_id} {index}".encode()).hexdigest()[:16]
            add(part_id, part | tie, under, depth + 1)

    add(card_id, spec, [], 0)
    return cards


def _resolve(name: str, find: FindPrefab) -> tuple[Spec, list[Spec]]:
    """A prefab may itself start from another."""
    spec: Spec = {}
    parts: list[Spec] = []
    for _ in range(MAX_DEPTH):
        if (tree := find(name)) is None:
            raise Refused(f"A card's prefab is {name}, which this world lacks. Define it first.")
        base, inherited = _split(tree)
        read_form(base)
        spec, parts = base | spec, inherited + parts
        if (name := base.get("prefab") or "") == "":
            return spec, parts
    raise Refused(f"The prefab {name} starts from itself. Remove its prefab key.")


def _split(tree: Spec) -> tuple[Spec, list[Spec]]:
    parts = tree.get("parts", [])
    if not (isinstance(parts, list) and all(isinstance(part, dict) for part in parts)):
        raise Refused("A prefab's parts must be a list of cards.")
    return {key: value for key, value in tree.items() if key != "parts"}, parts
