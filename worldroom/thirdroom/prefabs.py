"""Third Room's crates and balls, as cards."""

import math
from dataclasses import dataclass

from worldroom.replication.replica import SeenCard
from worldroom.worlds.cards import Spec

AVATAR = "avatar"
PREFAB_KEY = "thirdRoomPrefab"
_LIKENESS = 2.0
"""A card is shown as a prefab whose size is within this factor of each of its own."""


@dataclass(frozen=True, slots=True)
class Prefab:
    shape: str
    size_m: float
    color: str


OBJECTS = {
    "small-crate": Prefab("box", 1.0, "#b98a55"),
    "medium-crate": Prefab("box", 1.75, "#a87943"),
    "large-crate": Prefab("box", 2.5, "#966835"),
    "small-ball": Prefab("sphere", 0.25, "#d9534f"),
    "mirror-ball": Prefab("sphere", 1.0, "#d5dbe0"),
    "black-mirror-ball": Prefab("sphere", 1.0, "#23262b"),
    "emissive-ball": Prefab("sphere", 2.0, "#ffe9a8"),
}


def spec_of(name: str) -> Spec:
    """Pinned, since its owner's client simulates it."""
    prefab = OBJECTS[name]
    look = {"shape": prefab.shape, "scale": prefab.size_m, "color": prefab.color}
    flags = {"body": "dynamic", "pinned": True, "noSave": True}
    return {"name": name.replace("-", " "), PREFAB_KEY: name} | look | flags


def prefab_of(card: SeenCard) -> str | None:
    """What a stock client can be shown for a loose box or sphere, if anything is like it."""
    form, spec = card.form, card.state.spec
    is_plain = not (form.model or form.slab or form.parent or card.state.node is not None)
    if form.body != "dynamic" or not is_plain or spec.get("hidden"):
        return None
    unlikeness = {
        name: max(abs(math.log(side) - math.log(prefab.size_m)) for side in form.scale)
        for name, prefab in OBJECTS.items()
        if prefab.shape == (form.shape or "box")
    }
    best = min(
        unlikeness, key=lambda name: (unlikeness[name], name != spec.get(PREFAB_KEY)), default=None
    )
    return best if best and unlikeness[best] <= math.log(_LIKENESS) else None
