"""What a Python peer walks among: the scene, and the solid cards in view."""

import math

from worldroom.replication.replica import Replica, SeenCard
from worldroom.worlds import colliders, space
from worldroom.worlds.colliders import Body, Collider
from worldroom.worlds.ground import Ground
from worldroom.worlds.models import ModelKey, Models, Needs
from worldroom.worlds.physics import Physics
from worldroom.worlds.space import Vec3

NEAR_M = 30.0
"""A model's size is unknown until it has loaded. One whose card is this near may be underfoot."""
PATIENCE_TICKS = 60 * space.TICK_HZ
"""How long a walker stands still for models. It is regained at a tenth of that rate."""


class Obstacles:
    def __init__(self, models: Models) -> None:
        self._needs = Needs(models)
        self._ground: Ground | None = None
        self._replica = Replica()
        self._solid: Physics | None = None
        self._entities: dict[str, int] = {}
        self._carrier_of: dict[str, str] = {}
        self._carried: dict[str, dict[str, None]] = {}
        """The solid parts of each carrier."""
        self._arriving = True
        """Until nothing is loading, any model may be the floor."""
        self._patience = float(PATIENCE_TICKS)

    def model_arrived(self, key: ModelKey) -> None:
        if self._replica.changed is not None:
            self._replica.changed |= dict.fromkeys(self._needs.cards_with(key), True)

    def current(self, ground: Ground, replica: Replica, feet: Vec3) -> Physics | None:
        """Call once a tick. None while a solid model that may be underfoot is loading."""
        if self._solid is None or ground is not self._ground or replica is not self._replica:
            replica.changed = dict.fromkeys([*self._replica.cards, *replica.cards], True)
            replica.changed |= dict.fromkeys(self._replica.changed or (), True)
            self._ground, self._replica, self._solid = ground, replica, Physics(ground.mesh)
            self._entities.clear()
            self._arriving = True
        changed, replica.changed = replica.changed or {}, {}
        # All removals come first, since a new view numbers its entities anew.
        remade = [card_id for card_id, anew in changed.items() if anew]
        for card_id in remade:
            self._remove(self._solid, card_id)
        for card_id in remade:
            self._add(self._solid, ground, card_id)
        for card_id, anew in changed.items():
            for each in (*(() if anew else (card_id,)), *self._carried.get(card_id, ())):
                if each in self._entities:
                    placement = replica.placement(replica.cards[each])
                    self._solid.teleport(self._entities[each], placement)
        return None if self._must_wait(feet) else self._solid

    def _remove(self, solid: Physics, card_id: str) -> None:
        if card_id in self._entities:
            solid.remove(self._entities.pop(card_id))
        if (carrier := self._carrier_of.pop(card_id, None)) is not None:
            del self._carried[carrier][card_id]
            if not self._carried[carrier]:
                del self._carried[carrier]

    def _add(self, solid: Physics, ground: Ground, card_id: str) -> None:
        card = self._replica.cards.get(card_id)
        if card is None or not card.state.solid:
            self._needs.drop(card_id)
        elif found := self._colliders(card, ground):
            self._entities[card_id] = card.entity
            solid.add(card.entity, Body("static", found), *self._replica.placement(card))
            if (fixed := card.state.carrier) is not None:
                self._carrier_of[card_id] = fixed.card
                self._carried.setdefault(fixed.card, {})[card_id] = None

    def _colliders(self, card: SeenCard, ground: Ground) -> tuple[Collider, ...]:
        state, form = card.state, card.form
        scale = state.scale or form.scale
        if state.node is None and form.model is not None and form.shape is None:
            return self._needs.colliders(state.id, ModelKey(form.model, scale, False))
        self._needs.drop(state.id)
        if state.node is not None:
            return ground.body_colliders.get(state.node, ())
        return (colliders.of_card(form.shape, form.extent(scale)),)

    def _must_wait(self, feet: Vec3) -> bool:
        replica, loading = self._replica, self._needs.waiting
        self._arriving &= bool(loading)
        waits = self._patience >= 1 and (
            self._arriving
            or any(
                math.dist(replica.placement(replica.cards[card_id])[0], feet) < NEAR_M
                for card_id in loading
                if card_id not in self._entities
            )
        )
        if waits:
            self._patience -= 1
        elif not loading:
            self._patience = min(self._patience + 0.1, PATIENCE_TICKS)
        return waits
