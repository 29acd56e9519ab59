"""Where a Python peer holds the card that it carries."""

import math

from worldroom.replication import poses
from worldroom.replication.poses import Pose
from worldroom.replication.replica import Replica, SeenCard
from worldroom.worlds import space
from worldroom.worlds.bulk import Bulk, ahead, yaw_towards
from worldroom.worlds.space import Vec3

_HEIGHT_M = 1.1
_CLEARANCE_M = 0.6
_MAX_RADIUS_M = 2.5
"""It keeps the hand within the host's reach."""
_MODEL_RADIUS_M = 0.5
_SWING_PER_SEND = 0.45
"""Radians. The card goes round its holder, and not through them."""


def bulk_of(replica: Replica, card: SeenCard) -> Bulk:
    form = card.form
    is_box = form.body is not None and form.model is None and card.state.node is None
    has_shape = form.shape is not None or form.slab or is_box
    size = form.extent(card.state.scale or form.scale) if has_shape else space.ORIGIN
    return Bulk(*replica.placement(card), space.scaled(size, 0.5))


def arm_m(bulk: Bulk) -> float:
    """How far in front of its holder a card is carried."""
    radius_m = math.hypot(bulk.halves[0], bulk.halves[2]) or _MODEL_RADIUS_M
    return _CLEARANCE_M + min(radius_m, _MAX_RADIUS_M)


class Hand:
    def __init__(self) -> None:
        self.place: Vec3 | None = None
        """Where in the world to hold the card, if not in front."""
        self._grip: tuple[str, str | None, int] | None = None
        """The card, its holder and the lease."""
        self._yaw = 0.0
        self._turned = space.UPRIGHT
        """The card's rotation, as seen from `_yaw`."""

    def take(self, replica: Replica, card: SeenCard, feet: Vec3) -> None:
        """Once the view shows that the grab was granted."""
        self._grip, self.place = (card.state.id, card.state.holder, card.state.lease), None
        position, rotation = replica.placement(card)
        self._yaw = yaw_towards(feet, position)
        self._turned = space.after(space.from_yaw(-self._yaw), rotation)

    def held(self, replica: Replica) -> SeenCard | None:
        card = replica.cards.get(self._grip[0]) if self._grip else None
        if card is None or self._grip != (card.state.id, card.state.holder, card.state.lease):
            self._grip = self.place = card = None
        return card

    def is_in_front(self, yaw: float) -> bool:
        return abs(math.remainder(yaw - self._yaw, math.tau)) < 0.01

    def records(self, replica: Replica, feet: Vec3, yaw: float) -> list[tuple[int, Pose]]:
        """To go with the avatar's own. Call once for each send."""
        if (card := self.held(replica)) is None:
            return []
        turn = math.remainder(yaw - self._yaw, math.tau)
        self._yaw += min(max(turn, -_SWING_PER_SEND), _SWING_PER_SEND)
        bulk = bulk_of(replica, card)
        east, _, south = ahead(self._yaw, arm_m(bulk))
        # By its longest side, so that the hand is still while the card turns in it.
        up = min(max(_HEIGHT_M, max(bulk.halves) + 0.3), _MAX_RADIUS_M)
        position = self.place or space.add(feet, (east, up, south))
        rotation = space.after(space.from_yaw(self._yaw), self._turned)
        return [(card.entity, poses.to_pose(position, rotation))]
