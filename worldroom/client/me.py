"""The public handle on one's own avatar."""

import logging
from collections.abc import Callable, Iterable

from worldroom.client.arguments import vector
from worldroom.client.stay import Stay
from worldroom.client.visit import Visit
from worldroom.replication.avatar import Avatar
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.scene import Seat
from worldroom.worlds.space import Stance, Vec3, is_number
from worldroom.worlds.walking.pipeline import Move

log = logging.getLogger(__name__)


class Me:
    """Your own avatar."""

    def __init__(self, stay: Stay) -> None:
        self._stay = stay

    @property
    def visit(self) -> str:
        """Your key in `World.people`."""
        return self._stay.visit.peer.me.visit

    @property
    def position(self) -> Vec3:
        """The feet."""
        return self._avatar().position

    @property
    def stance(self) -> Stance:
        """One of stand, crouch, sit and fly."""
        return self._avatar().stance

    @property
    def steps(self) -> tuple[str, ...]:
        """The names of the steps that move you, in the order in which they run."""
        return self._stay.pipeline.names

    async def walk_to(self, target: Iterable[float], *, sprint: bool = False) -> None:
        """Finds a way to the floor nearest the target, walks it, and returns on arrival.

        Raises WorldroomError if there is no way. Cancelling it stops the walk.
        """
        goal = vector(target, "A target")
        visit = await self._present()
        await visit.walks.go(lambda walker: walker.head_for(goal, sprint=sprint))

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
        self._avatar().walker.jump()

    def crouch(self) -> None:
        """Until `stand`. You are lower and slower, and `walk_to` takes low passages."""
        self._avatar().walker.take_stance(crouch=True)

    def stand(self) -> None:
        """Gets up, stops flying, or stops crouching as soon as there is room."""
        self._avatar().walker.take_stance(crouch=False)

    def look_at(self, point: Iterable[float] | None) -> None:
        """Keeps your gaze on a point, or with None, ahead. Standing still, you turn to face it."""
        self._avatar().looking_at = None if point is None else vector(point, "A point to look at")

    def add_step(
        self, name: str, step: Callable[[Move], object], *, before: str | None = "collide"
    ) -> None:
        """Calls `step(move)` 60 times a second, before the step named, or with None, last.

        One that raises or proposes something that is not a pose is logged and removed.
        """
        self._avatar()
        self._stay.pipeline.add(name, step, before, _log_failure)

    def remove_step(self, name: str) -> None:
        """Removes a step that you added."""
        self._stay.pipeline.remove(name)

    async def _present(self) -> Visit:
        self._avatar()
        visit = await self._stay.present()
        visit.check_present()
        return visit

    def _avatar(self) -> Avatar:
        if self._stay.visit.peer.follower.avatar is None:
            raise WorldroomError("You joined with avatar=False. Join with an avatar to move.")
        return self._stay.visit.peer.follower.avatar


def _log_failure(name: str, error: Exception) -> None:
    trace = None if isinstance(error, Refused) else error
    log.error("The step %r failed and was removed: %s", name, error, exc_info=trace)
