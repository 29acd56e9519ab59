"""Grabs as numbered leases. The first request wins; a lease never outlives its link or host."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

from worldroom.replication.viewer import Viewer
from worldroom.worlds import space
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.simulation import Simulation
from worldroom.worlds.space import Quat, Vec3

MAX_HELD = 8
REACH_M = 4.0
_CHEST = (0.0, 1.2, 0.0)


@dataclass(slots=True)
class Lease:
    number: int
    holder: Viewer
    card: LiveCard
    hand: Vec3
    """From the holder's chest, so that a card goes along with a holder who sends no hand."""
    grip: Quat
    """The card's rotation, as seen from the way that its holder faces."""
    turned: Quat | None = None
    """The card's rotation as the hand last gave it, which counts instead of `grip`."""


class Grabs:
    def __init__(self, world: Simulation) -> None:
        self.by_entity: dict[int, Lease] = {}
        self.on_change: Callable[[LiveCard, Viewer, bool], None] = lambda *_: None
        """Given the card, its holder, and whether they took hold or let go."""
        self._world = world
        self._numbers = itertools.count(1)

    def grab(self, viewer: Viewer, card: LiveCard) -> int:
        if lease := self.by_entity.get(card.entity):
            if lease.holder is viewer:
                return lease.number
            raise Refused(f"{lease.holder.user_id} is holding that card. Wait until they let go.")
        if card.form.body != "dynamic":
            raise Refused('Only a card with "body": "dynamic" can be grabbed.')
        if card.carrier is not None:
            raise Refused(f"That card is fixed to card {card.carrier.id}. Grab that one.")
        if viewer.entity is None:
            raise Refused("Holding a card takes an avatar. Join with one.")
        if len(self._held_by(viewer)) >= MAX_HELD:
            raise Refused(f"You are holding {MAX_HELD} cards. Release one first.")
        position, rotation = self._world.entities.pose(card.entity)
        grip = space.after(space.inverse(self._facing(viewer)), rotation)
        lease = Lease(next(self._numbers), viewer, card, space.ORIGIN, grip)
        self.by_entity[card.entity] = lease
        self.move_hand(viewer, card.entity, position, None)
        self._note_holder(card)
        self.on_change(card, viewer, True)
        return lease.number

    def release(self, viewer: Viewer, card: LiveCard, number: int, velocity: Vec3 | None) -> None:
        """With no velocity, it goes on as fast as the hand was taking it."""
        lease = self.by_entity.get(card.entity)
        if lease is None or lease.holder is not viewer or lease.number != number:
            raise Refused("You are not holding that card. Grab it first.")
        self.end(card, velocity)

    def release_all(self, viewer: Viewer) -> None:
        for lease in self._held_by(viewer):
            self.end(lease.card)

    def end(self, card: LiveCard, velocity: Vec3 | None = space.ORIGIN) -> None:
        if lease := self.by_entity.pop(card.entity, None):
            self._world.throw(card, velocity)
            self._note_holder(card)
            self.on_change(card, lease.holder, False)

    def reconcile(self, card: LiveCard) -> None:
        """Call after anything that may change whether a card is or can be held."""
        if card.motion != "dynamic" and (lease := self.by_entity.pop(card.entity, None)):
            self.on_change(card, lease.holder, False)
        self._world.hold(card, card.entity in self.by_entity)
        entities = self._world.entities
        entities.everywhere[card.entity] = card.form.everywhere or card.entity in self.by_entity
        entities.revise(card.entity)

    def move_hand(self, viewer: Viewer, entity: int, position: Vec3, turned: Quat | None) -> None:
        """Ignored unless the viewer holds that entity: a pose can arrive after its release."""
        if (lease := self.by_entity.get(entity)) and lease.holder is viewer:
            chest = space.add(viewer.feet, _CHEST)
            lease.hand = space.capped(space.subtract(position, chest), REACH_M)
            lease.turned = turned

    def carry_all(self) -> None:
        for lease in list(self.by_entity.values()):
            chest = space.add(lease.holder.feet, _CHEST)
            if lease.card.motion == "dynamic":
                facing = lease.turned or space.after(self._facing(lease.holder), lease.grip)
                self._world.carry(lease.card, space.add(chest, lease.hand), facing)
            else:  # a card above it has become its carrier
                self.reconcile(lease.card)

    def gives_way(self, entity: int) -> bool:
        """Whether someone who walks into it pushes it."""
        card, heavy = self._world.card_of.get(entity), self._world.substance.heavy
        return bool(card and card.motion == "dynamic") and not (
            entity in heavy or entity in self.by_entity
        )

    def is_solid(self, card: LiveCard) -> bool:
        """Whether it stops those who walk into it."""
        whole = card.carrier or card
        if card.form.body in (None, "trigger"):
            return False
        heavy = whole.entity in self._world.substance.heavy
        return whole.motion != "dynamic" or (heavy and whole.entity not in self.by_entity)

    def _note_holder(self, card: LiveCard) -> None:
        self.reconcile(card)
        if card.entity in self._world.substance.heavy:
            self._world.note_solidity(card)

    def _facing(self, holder: Viewer) -> Quat:
        assert holder.entity is not None
        return space.from_yaw(space.yaw_of(self._world.entities.pose(holder.entity)[1]))

    def _held_by(self, viewer: Viewer) -> list[Lease]:
        return [lease for lease in self.by_entity.values() if lease.holder is viewer]
