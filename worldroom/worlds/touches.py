"""What begins to touch the cards that have behaviours. One that nothing nears costs nothing."""

from collections.abc import Mapping

from worldroom.worlds import space
from worldroom.worlds.colliders import upright_capsule
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.physics import Physics
from worldroom.worlds.space import Vec3

MAX_TOUCHES = 1000
"""In one round. Further ones go unnoticed."""
_SKIN_M = 0.1
"""A walker stops short of what is solid, and poses come in millimetres."""
_PERSON = upright_capsule(space.PERSON_RADIUS_M + _SKIN_M, space.PERSON_HEIGHT_M + 2 * _SKIN_M)
_MAX_PER_PERSON = 32


class Touches:
    def __init__(self, physics: Physics) -> None:
        self._physics = physics
        self._begun: dict[tuple[int, int | None], None] = {}
        self._touching: dict[int, list[int]] = {}
        """By person."""
        self._stirred = False

    def note(self, card: LiveCard) -> None:
        """Before its body is made."""
        self._physics.feeling.discard(card.entity)
        if card.form.body not in (None, "trigger") and any(
            each.form.behaviors for each in card.lineage()
        ):
            self._physics.feeling.add(card.entity)

    def step(self, stirred: bool) -> None:
        """After each step of physics."""
        self._stirred |= stirred
        for one, other in self._physics.take_contacts():
            self._begin(one, other)
            self._begin(other, one)

    def take(self, feet: Mapping[int, Vec3]) -> list[tuple[int, int | None]]:
        """Given people's feet by entity: each body that feels, and the body or person that began to
        touch it since the last call, or None for the scene."""
        if self._stirred and self._physics.feeling:
            before, self._touching = self._touching, {}
            for person, (x, y, z) in feet.items():
                placement = (x, y - _SKIN_M, z), space.UPRIGHT
                found = self._physics.bodies_in(_PERSON, placement, _MAX_PER_PERSON)
                self._touching[person] = found
                for entity in found:
                    if entity not in before.get(person, ()):
                        self._begin(entity, person)
        begun, self._begun, self._stirred = list(self._begun), {}, False
        return begun

    def _begin(self, entity: int | None, other: int | None) -> None:
        if (
            entity is not None
            and entity in self._physics.feeling
            and len(self._begun) < MAX_TOUCHES
        ):
            self._begun[entity, other] = None
