"""The behaviours and prefabs that every world has. They use only what any author may."""

from worldroom.worlds.behaviors.authoring import Behavior
from worldroom.worlds.behaviors.builtin import camera, doors, frame, portal, signs, spin, vehicles
from worldroom.worlds.cards import Spec

_MODULES = (camera, doors, frame, portal, signs, spin, vehicles)

BEHAVIORS: dict[str, type[Behavior]] = {
    kind.__name__: kind for module in _MODULES for kind in module.BEHAVIORS
}
PREFABS: dict[str, Spec] = {
    name: tree for module in _MODULES for name, tree in module.PREFABS.items()
}
