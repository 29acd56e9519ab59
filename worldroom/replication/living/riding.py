"""People who sit on cards. The host moves them, and their controls go to the card."""

from collections.abc import Callable
from dataclasses import dataclass, field

from worldroom.replication.links import Links
from worldroom.replication.living.deeds import TICKS_PER_ROUND
from worldroom.replication.messages import Seated, Seating, Steer
from worldroom.replication.viewer import Viewer
from worldroom.worlds import space
from worldroom.worlds.behaviors.calls import CardEvent
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.simulation import Simulation
from worldroom.worlds.space import Quat, Vec3
from worldroom.worlds.walking.alighting import free_ground

LEFT_ALONE_S = 5.0
"""No card seats someone for this long after they chose to get up, unless they use one."""


@dataclass(slots=True)
class _Ride:
    card: LiveCard
    at: Vec3
    stood_at: Vec3
    """Where they get up to if there is no room near the card."""
    head: Quat = space.UPRIGHT
    """Their gaze, from the way that the card faces."""
    steer: Steer = field(default_factory=Steer)
    told: Steer = field(default_factory=Steer)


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
        self._left_alone_until: dict[Viewer, float] = {}

    def card_under(self, viewer: Viewer) -> LiveCard | None:
        return ride.card if (ride := self._rides.get(viewer)) else None

    def seat(self, viewer: Viewer, card: LiveCard, at: Vec3, now: float) -> None:
        """A card that cannot seat them is told at once that they stand."""
        if viewer.entity is None or now < self._left_alone_until.get(viewer, now):
            self._tell_stood(viewer, card)
            return
        ride = self._rides.get(viewer)
        if ride is None or ride.card is not card:
            self._end(viewer)
            ride = self._rides[viewer] = _Ride(card, at, ride.stood_at if ride else viewer.feet)
        ride.at = at
        if (seat := Seating(card.id, at)) != viewer.seat:
            self._announce(viewer, seat, now)
            self._carry(viewer, ride)

    def unseat(self, viewer: Viewer, now: float, feet: Vec3 | None = None) -> None:
        """With `feet`, it puts them there, whether or not they sat."""
        if viewer.entity is None:
            return
        yaw = space.yaw_of(self._world.entities.pose(viewer.entity)[1])
        if (ride := self._end(viewer)) is not None:
            self._announce(viewer, None, now)
            feet = feet or self._way_out(ride, viewer.feet, yaw)
        if feet is not None:
            self._place(viewer, feet, space.from_yaw(yaw), now)

    def clear(self, card: LiveCard, now: float) -> None:
        for viewer in [each for each, ride in self._rides.items() if ride.card is card]:
            self.unseat(viewer, now)

    def forget(self, viewer: Viewer) -> None:
        self._end(viewer)
        self._left_alone_until.pop(viewer, None)

    # What a follower does

    def get_up(self, viewer: Viewer, now: float) -> None:
        self._left_alone_until[viewer] = now + LEFT_ALONE_S
        self.unseat(viewer, now)

    def note_use(self, viewer: Viewer) -> None:
        self._left_alone_until.pop(viewer, None)

    def note_hold(self, viewer: Viewer, held: LiveCard, now: float) -> None:
        """Someone who held their own seat could lift themselves by it."""
        if (card := self.card_under(viewer)) is not None and (card.carrier or card) is held:
            self.unseat(viewer, now)

    def steer(self, viewer: Viewer, steer: Steer) -> None:
        """The card is told once a round, of the latest."""
        if (ride := self._rides.get(viewer)) is not None:
            ride.steer = steer

    def look(self, viewer: Viewer, rotation: Quat) -> None:
        """Of a sitter's own pose, only the gaze counts."""
        if (ride := self._rides.get(viewer)) is not None:
            ride.head = space.after(space.from_yaw(-space.yaw_of(rotation)), rotation)

    def step(self, now: float) -> None:
        """After the world's step."""
        for viewer, ride in list(self._rides.items()):
            card = ride.card
            if not self._is_there(card):
                self.unseat(viewer, now)
                continue
            self._carry(viewer, ride)
            if ride.steer != ride.told and self._world.tick % TICKS_PER_ROUND == 0:
                ride.told = ride.steer
                data = {"forward": ride.steer.forward, "right": ride.steer.right}
                self._tell(card, CardEvent("steer", viewer.visit, viewer.user_id, data=data))

    def _carry(self, viewer: Viewer, ride: _Ride) -> None:
        assert viewer.entity is not None
        world = self._world
        hips, turned = space.within(world.substance.pose_of(ride.card), (ride.at, space.UPRIGHT))
        rotation = space.after(space.from_yaw(space.yaw_of(turned)), ride.head)
        viewer.feet = hips
        if (hips, rotation) != world.entities.pose(viewer.entity):
            world.people.move(viewer.entity, hips, rotation)

    def _way_out(self, ride: _Ride, hips: Vec3, yaw: float) -> Vec3:
        own = {each.entity for each in ride.card.family()} if self._is_there(ride.card) else ()
        return free_ground(self._world.physics, hips, yaw, own) or ride.stood_at

    def _is_there(self, card: LiveCard) -> bool:
        return self._world.cards.get(card.id) is card

    def _end(self, viewer: Viewer) -> _Ride | None:
        if (ride := self._rides.pop(viewer, None)) is not None:
            self._tell_stood(viewer, ride.card)
        return ride

    def _tell_stood(self, viewer: Viewer, card: LiveCard) -> None:
        self._tell(card, CardEvent("stand", viewer.visit, viewer.user_id))

    def _announce(self, viewer: Viewer, seat: Seating | None, now: float) -> None:
        assert viewer.entity is not None
        viewer.seat, viewer.stance = seat, "stand" if seat is None else "sit"
        self._world.entities.revise(viewer.entity)
        self._links.send(viewer.link, Seated(seat), now)
