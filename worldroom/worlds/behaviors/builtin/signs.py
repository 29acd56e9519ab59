from worldroom.worlds.behaviors.authoring import Behavior
from worldroom.worlds.cards import Spec

BEHAVIORS: tuple[type[Behavior], ...] = ()
PREFABS: dict[str, Spec] = {}
