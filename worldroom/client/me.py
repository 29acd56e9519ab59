"""The public handle on one's own avatar."""

from collections.abc import Iterable

from worldroom.client.arguments import vector
from worldroom.client.stay import Stay
from worldroom.replication.avatar import Avatar
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.space import Vec3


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
        return self._avatar().walker.position

    async def walk_to(self, target: Iterable[float]) -> None:
        """Walks straight to the target's x and z, over steps and ramps, and returns on arrival.

        Raises WorldroomError if the way is blocked. Cancelling it stops the walk.
        """
        self._avatar()
        goal = vector(target, "A target")
        visit = await self._stay.present()
        visit.check_present()
        await visit.walks.walk_to(goal)

    def jump(self) -> None:
        """Does nothing in mid-air."""
        self._avatar().walker.jump()

    def _avatar(self) -> Avatar:
        if self._stay.visit.peer.follower.avatar is None:
            raise WorldroomError("You joined with avatar=False. Join with an avatar to move.")
        return self._stay.visit.peer.follower.avatar
