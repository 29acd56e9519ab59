"""The public handle on one's own avatar."""

import logging
from collections.abc import Callable, Iterable

from worldroom.client.arguments import number, vector
from worldroom.client.base_stay import BaseStay
from worldroom.client.base_visit import BaseVisit
from worldroom.client.carrying import Carrying
from worldroom.client.targets import (
    TALKING_M,
    Named,
    Target,
    Tracker,
    id_of,
    read_target,
    solid_card_at,
)
from worldroom.client.view import View
from worldroom.replication.avatar import Avatar
from worldroom.worlds import space
from worldroom.worlds.bulk import yaw_towards
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.scene import Seat
from worldroom.worlds.space import Stance, Vec3, is_number
from worldroom.worlds.walking.approach import Approach
from worldroom.worlds.walking.pipeline import Move

FOLLOWING_M = (0.5, 20.0)

log = logging.getLogger(__name__)


class Me:
    """Your own avatar."""

    def __init__(self, stay: BaseStay, view: View) -> None:
        self._stay = stay
        self._view = view

    @property
    def visit(self) -> str:
        """Your key in `World.people`."""
        return self._stay.visit.peer.me.visit

    @property
    def position(self) -> Vec3:
        """The feet."""
        self._avatar()
        return self._view.standpoint()

    @property
    def stance(self) -> Stance:
        """One of stand, crouch, sit and fly."""
        return self._avatar().stance

    @property
    def steps(self) -> tuple[str, ...]:
        """The names of the steps that move you, in the order in which they run."""
        return self._stay.pipeline.names

    @property
    def carrying(self) -> str | None:
        """The ID of the card that `carry` picked up, for as long as you hold it."""
        card = self._stay.visit.peer.follower.hand.held(self._view.replica)
        return None if card is None else card.state.id

    @property
    def riding(self) -> str | None:
        """The ID of the card that you sit on."""
        seat = self._avatar().ride.seat
        return None if seat is None else seat.card

    async def walk_to(self, target: Target, *, sprint: bool = False) -> None:
        """Finds a way, walks it, and returns on arrival: on the floor nearest a point, beside and
        facing a person or a card, or inside a trigger.

        Raises WorldroomError if there is no way. Cancelling it stops the walk.
        """
        goal = read_target(target, "A target")
        visit = await self._present()
        if isinstance(goal, str):
            return await self._walk_up_to(visit, goal, sprint)
        walker = self._avatar().walker
        try:
            await visit.walks.go(lambda walker: walker.head_for(goal, sprint=sprint))
        except WorldroomError:
            card_id = solid_card_at(self._view.replica, goal)
            if card_id is None or walker.under_way:  # if it is, a later walk has replaced this one
                raise
            await self._walk_up_to(await self._present(), card_id, sprint)

    async def follow(self, person: Named, *, distance: float = 2.0) -> None:
        """Keeps about `distance` metres from a person, given by visit ID, until they leave.

        It sprints to catch up, and waits while there is no way to them. Cancel it to stop.
        """
        key, distance_m = id_of(person), number(distance, "A distance", *FOLLOWING_M)
        visit = await self._present()
        if key == self.visit or key in self._view.replica.cards:
            raise Refused("You can follow only someone else. Give a key of world.people.")
        tracker = Tracker(self._view, key, distance_m)
        try:
            await visit.walks.approach(Approach(tracker.locate, sprint=False, for_good=True))
        except WorldroomError:
            if not tracker.is_gone:
                raise

    async def carry(self, card: Named) -> None:
        """Walks up to a dynamic body and picks it up. It stays in front as you walk and turn."""
        card_id, visit = id_of(card), await self._present()
        if card_id != self.carrying:
            carrying = Carrying(visit, self._view)
            carrying.check_free_for(card_id)
            await self._walk_up_to(visit, card_id, sprint=False)
            await carrying.take(card_id)

    async def put_down(self, target: Target | None = None) -> None:
        """Takes what you carry to a point, or to the top of a card, and sets it down there. With
        no target, it lets go."""
        point = None if target is None else self._point(target, "A target", on_top=True)
        await Carrying(await self._present(), self._view).put_down(point)

    async def throw(self, target: Target | None = None) -> None:
        """Throws what you carry at a point, a card or a person, or else straight ahead."""
        point = None if target is None else self._point(target, "A target", on_top=False)
        await Carrying(await self._present(), self._view).throw(point)

    async def fly_to(self, target: Iterable[float]) -> None:
        """Flies straight there and hovers, until `stand` or `walk_to`.

        Raises Refused where you may not fly, and WorldroomError if something is in the way.
        """
        goal = vector(target, "A target")
        visit = await self._present()
        if not visit.peer.follower.replica.may_fly:
            raise Refused("You may not fly in this world. Use walk_to, or ask a moderator.")
        await visit.walks.go(lambda walker: walker.fly_to(goal))

    async def sit(self, seat: Seat) -> None:
        """Walks to one of `World.seats`, and returns once you sit on it."""
        if not isinstance(seat, Seat) or not is_number(seat.yaw):
            raise Refused(f"{seat!r:.100} is not a seat. Give one of world.seats.")
        vector(seat.position, "A seat's position")
        visit = await self._present()
        await visit.walks.go(lambda walker: walker.head_for(seat))

    def jump(self) -> None:
        """Does nothing in mid-air."""
        self._roused().walker.jump()

    def crouch(self) -> None:
        """Until `stand`. You are lower and slower, and `walk_to` takes low passages."""
        self._roused().walker.take_stance(crouch=True)

    def stand(self) -> None:
        """Gets up, stops flying, or stops crouching as soon as there is room."""
        self._roused().walker.take_stance(crouch=False)

    def steer(self, forward: float = 0.0, right: float = 0.0) -> None:
        """Sets the controls of the card that you sit on, each from -1 to 1, until the next call."""
        self._avatar().ride.steer(forward, right)

    def look_at(self, point: Iterable[float] | None) -> None:
        """Keeps your gaze on a point, or with None, ahead. Standing still, you turn to face it."""
        self._roused().looking_at = None if point is None else vector(point, "A point to look at")

    def add_step(
        self, name: str, step: Callable[[Move], object], *, before: str | None = "collide"
    ) -> None:
        """Calls `step(move)` 60 times a second, before the step named, or with None, last.

        One that raises or proposes something that is not a pose is logged and removed.
        """
        self._roused()
        self._stay.pipeline.add(name, step, before, _log_failure)

    def remove_step(self, name: str) -> None:
        """Removes a step that you added."""
        self._stay.pipeline.remove(name)

    async def _walk_up_to(self, visit: BaseVisit, key: str, sprint: bool) -> None:
        tracker = Tracker(self._view, key, TALKING_M)
        await visit.walks.approach(Approach(tracker.locate, sprint=sprint))
        if tracker.latest.gaps_m:
            walker = self._avatar().walker
            walker.yaw = yaw_towards(walker.position, tracker.latest.bulk.centre)

    def _point(self, target: Target, what: str, *, on_top: bool) -> Vec3:
        if not isinstance(found := read_target(target, what), str):
            return found
        aim = Tracker(self._view, found).latest
        rise_m = aim.bulk.half_height_m if on_top and aim.gaps_m else 0.0
        return space.add(aim.bulk.centre, (0.0, rise_m, 0.0))

    async def _present(self) -> BaseVisit:
        self._avatar()
        visit = await self._stay.present()
        visit.check_present()
        return visit

    def _roused(self) -> Avatar:
        self._stay.visit.walks.doze.wake()
        return self._avatar()

    def _avatar(self) -> Avatar:
        if self._stay.visit.peer.follower.avatar is None:
            raise WorldroomError("You joined with avatar=False. Join with an avatar to move.")
        return self._stay.visit.peer.follower.avatar


def _log_failure(name: str, error: Exception) -> None:
    trace = None if isinstance(error, Refused) else error
    log.error("The step %r failed and was removed: %s", name, error, exc_info=trace)
