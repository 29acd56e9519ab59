"""People who sit on cards. The host moves them, and their controls go to the card."""

from collections.abc import Callable
from dataclasses import dataclass

from worldroom.replication.links import Links
from worldroom.replication.messages import Seated, Seating, Steer
from worldroom.replication.viewer import Viewer
from worldroom.worlds import space
from worldroom.worlds.behaviors.calls import CardEvent
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.simulation import Simulation
from worldroom.worlds.space import Quat, Vec3


@dataclass(slots=True)
class _Ride:
    card: LiveCard
    at: Vec3


class Riding:
    def __init__(
        self,
        world: Simulation,
        links: Links,
        place: Callable[[Viewer, Vec3, Quat, float], None],
        tell: Callable[[LiveCard, CardEvent], None],
    ) -> None:
        self._world = world
        self._links = links
        self._place = place
        self._tell = tell
        self._rides: dict[Viewer, _Ride] = {}

    def card_under(self, viewer: Viewer) -> LiveCard | None:
        return ride.card if (ride := self._rides.get(viewer)) else None

    def seat(self, viewer: Viewer, card: LiveCard, at: Vec3, now: float) -> None:
        if viewer.entity is None:
            return
        if self.card_under(viewer) is not card:
            self.forget(viewer)
        self._rides[viewer] = _Ride(card, at)
        self._announce(viewer, Seating(card.id, at), now)

    def unseat(self, viewer: Viewer, now: float, feet: Vec3 | None = None) -> None:
        """With `feet`, it puts them there, whether or not they sat."""
        if sat := viewer in self._rides:
            self.forget(viewer)
            self._announce(viewer, None, now)
        if viewer.entity is not None and (sat or feet is not None):
            rotation = self._world.entities.pose(viewer.entity)[1]
            self._place(viewer, feet or viewer.feet, rotation, now)

    def forget(self, viewer: Viewer) -> None:
        if (ride := self._rides.pop(viewer, None)) is not None:
            self._tell(ride.card, CardEvent("stand", viewer.visit, viewer.user_id))

    def steer(self, viewer: Viewer, steer: Steer) -> None:
        if (ride := self._rides.get(viewer)) is not None:
            data = {"forward": steer.forward, "right": steer.right}
            self._tell(ride.card, CardEvent("steer", viewer.visit, viewer.user_id, data=data))

    def step(self, now: float) -> None:
        """After the world's step."""
        world = self._world
        for viewer, ride in list(self._rides.items()):
            if world.cards.get(ride.card.id) is not ride.card:
                self.unseat(viewer, now)
                continue
            assert viewer.entity is not None
            placement = space.within(world.substance.pose_of(ride.card), (ride.at, space.UPRIGHT))
            feet = space.clamped(placement[0], -space.BOUND_M, space.BOUND_M)
            if (feet, placement[1]) != world.entities.pose(viewer.entity):
                viewer.feet = feet
                world.people.move(viewer.entity, feet, placement[1])

    def _announce(self, viewer: Viewer, seat: Seating | None, now: float) -> None:
        assert viewer.entity is not None
        viewer.seat, viewer.stance = seat, "stand" if seat is None else "sit"
        self._world.entities.revision[viewer.entity] += 1
        self._links.send(viewer.link, Seated(seat), now)
