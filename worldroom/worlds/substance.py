"""What each card is to physics: a body, a piece of its carrier's, a trigger or nothing."""

from collections import OrderedDict
from functools import partial

from worldroom.worlds import colliders, scene_cards, space
from worldroom.worlds.bodies import MAX_MOVING_M, Bodies
from worldroom.worlds.colliders import Body, Collider
from worldroom.worlds.entities import Entities
from worldroom.worlds.ground import Ground
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.holdings import payer_of
from worldroom.worlds.models import ModelKey, Models, Needs
from worldroom.worlds.space import Placement
from worldroom.worlds.triggers import Triggers, Zone

PATIENCE_TICKS = 20 * space.TICK_HZ
"""How long new bodies hang while what they may rest on loads. It is regained at a tenth of that."""
_PARTS_PER_TICK = 50


class Substance:
    def __init__(
        self, ground: Ground, entities: Entities, bodies: Bodies, triggers: Triggers, models: Models
    ) -> None:
        self.needs = Needs(models)
        self.heavy: set[int] = set()
        """The dynamic bodies that people cannot push."""
        self.held: set[int] = set()
        self.dynamic_shapes: dict[int, Collider] = {}
        self._entities = entities
        self._bodies = bodies
        self._triggers = triggers
        self._carriers_due: OrderedDict[int, LiveCard] = OrderedDict()
        """Their parts changed. Each is rebuilt once for many changes."""
        self._piece_of: dict[int, LiveCard] = {}
        """For each part that is a piece of its carrier's body, that carrier."""
        self._parts_left = 0
        self._patience = float(PATIENCE_TICKS)
        self._enter(ground)

    def replace_ground(self, ground: Ground) -> None:
        for trigger in self._ground.triggers:
            self._triggers.remove(_zone_id(self._ground, trigger.node))
        self._enter(ground)

    def pose_of(self, card: LiveCard) -> Placement:
        """In the world. A carried part's entity is not kept up to date."""
        if card.carrier is None:
            return self._entities.pose(card.entity)
        return space.within(self._entities.pose(card.carrier.entity), card.frame.placement)

    def put(self, card: LiveCard) -> float:
        """Makes it anew where its entity is, at rest. Returns its radius."""
        self._bodies.remove(card.entity)
        self.heavy.discard(card.entity)
        self.dynamic_shapes.pop(card.entity, None)
        self._detach(card)
        own = self._colliders(card)
        if card.form.body == "trigger":
            name = scene_cards.plain_name(card.spec.get("name") or "")
            carrier = card.carrier.entity if card.carrier else None
            self._triggers.put(Zone(card.id, name, own, partial(self.pose_of, card), carrier))
        else:
            self._triggers.remove(card.id)
            if card.form.body is not None and (whole := card.carrier) is not None:
                self._piece_of[card.entity] = self._carriers_due[whole.entity] = whole
            elif card.form.body is not None:
                self._add_body(card, own)
        drawn = own or (colliders.of_card(card.form.shape, card.form.extent(card.frame.scale)),)
        return max(each.radius_m for each in drawn)

    def remove(self, card: LiveCard) -> None:
        self._bodies.remove(card.entity)
        self._triggers.remove(card.id)
        self._carriers_due.pop(card.entity, None)
        self.heavy.discard(card.entity)
        self.held.discard(card.entity)
        self.dynamic_shapes.pop(card.entity, None)
        self.needs.drop(card.id)
        self._detach(card)

    def take_carriers_due(self) -> list[LiveCard]:
        """Those to rebuild in this tick."""
        self._parts_left, due = min(self._parts_left, 0) + _PARTS_PER_TICK, []
        while self._carriers_due and self._parts_left > 0:
            due.append(self._carriers_due.popitem(last=False)[1])
            self._parts_left -= due[-1].size
        return due

    def lets_bodies_in(self) -> bool:
        """Call once a tick."""
        waits = bool(self.needs.waiting or self._carriers_due) and self._patience >= 1
        self._patience = self._patience - 1 if waits else min(self._patience + 0.1, PATIENCE_TICKS)
        return not waits

    def _enter(self, ground: Ground) -> None:
        self._ground, self.scene_bodies = ground, scene_cards.bodies_by_id(ground)
        for trigger in ground.triggers:
            name, shapes = scene_cards.plain_name(trigger.name), ground.trigger_colliders
            zone_id = _zone_id(ground, trigger.node)
            self._triggers.put(Zone(zone_id, name, shapes[trigger.node], lambda: space.UNMOVED))

    def _detach(self, card: LiveCard) -> None:
        if (carrier := self._piece_of.pop(card.entity, None)) is not None:
            self._carriers_due[carrier.entity] = carrier

    def _add_body(self, card: LiveCard, own: tuple[Collider, ...]) -> None:
        self._carriers_due.pop(card.entity, None)
        pieces = list(own)
        if card.motion and card.parts:
            for part in card.family():
                if part is not card and part.form.body not in (None, "trigger"):
                    pieces += [each.moved(part.frame.placement) for each in self._colliders(part)]
        if card.motion == "dynamic":
            # Without its model, it is the box that is drawn in the model's place.
            pieces = pieces or [colliders.of_card("box", card.frame.scale)]
            body = colliders.dynamic_body(pieces, card.form.mass_kg)
            self.dynamic_shapes[card.entity] = body.colliders[0]
            too_long = 2 * max(body.colliders[0].halves) > MAX_MOVING_M
            if too_long or body.mass_kg > colliders.LIGHT_KG:
                self.heavy.add(card.entity)
            if card.form.pinned and card.entity not in self.held:
                body = Body(
                    "kinematic", body.colliders
                )  # which triggers notice, unlike a fixed one
        else:
            body = Body(card.motion or "static", tuple(pieces))
        if pieces:
            self._bodies.add(
                card.entity, body, *self._entities.pose(card.entity), payer_of(card.owner)
            )

    def _colliders(self, card: LiveCard) -> tuple[Collider, ...]:
        """Its own, in its frame."""
        form, scale = card.form, card.frame.scale
        if form.body is not None and form.model is not None and form.shape is None:
            convex = form.body == "trigger" or (card.carrier or card).form.body == "dynamic"
            return self.needs.colliders(card.id, ModelKey(form.model, scale, convex))
        self.needs.drop(card.id)
        if (body := self.scene_bodies.get(card.id)) is not None:
            return self._ground.body_colliders[body.node]
        return () if form.body is None else (colliders.of_card(form.shape, form.extent(scale)),)


def _zone_id(ground: Ground, node: int) -> str:
    return scene_cards.id_of(ground, node) + "-trigger"
