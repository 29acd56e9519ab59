"""What a Python peer walks among: the scene, and the solid cards in view."""

from worldroom.replication import poses
from worldroom.replication.replica import SeenCard
from worldroom.worlds.ground import Ground
from worldroom.worlds.physics import Physics


class Obstacles:
    def __init__(self) -> None:
        self._ground: Ground | None = None
        self._solid: Physics | None = None
        self._entities: dict[str, int] = {}

    def forget(self) -> None:
        self._solid = None
        self._entities.clear()

    def note_card(self, card_id: str, card: SeenCard | None) -> None:
        """Call when a card appears, changes or goes."""
        if self._solid is None:
            return
        if card_id in self._entities:
            self._solid.remove(self._entities.pop(card_id))
        if card is not None and card.form.body in ("static", "kinematic"):
            self._entities[card_id] = card.entity
            pose = poses.position_of(card.pose), poses.rotation_of(card.pose)
            self._solid.add(card.entity, card.form, *pose)

    def current(self, ground: Ground, cards: dict[str, SeenCard]) -> Physics | None:
        if self._solid is None or ground is not self._ground:
            self.forget()
            self._ground, self._solid = ground, Physics(ground.mesh)
            for card_id, card in cards.items():
                self.note_card(card_id, card)
        return self._solid
