"""Awaiting the end of a walk."""

import asyncio

from worldroom.replication.peer import Peer
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.space import Vec3


class Walks:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._walk: asyncio.Future[None] | None = None

    async def walk_to(self, goal: Vec3) -> None:
        follower, scene = self._peer.follower, self._peer.scene
        assert follower.avatar is not None
        if scene.problem and scene.url != follower.scene_url:
            raise WorldroomError(scene.problem)
        self.end("A later walk_to replaced this one. Await one at a time.")
        walk = self._walk = asyncio.get_running_loop().create_future()
        follower.avatar.walker.head_for(goal)
        try:
            await walk
        finally:
            if self._walk is walk:
                follower.avatar.walker.head_for(None)

    def end(self, problem: str | None) -> None:
        if problem is not None:
            self.fail(WorldroomError(problem))
        elif self._walk is not None and not self._walk.done():
            self._walk.set_result(None)

    def fail(self, error: WorldroomError) -> None:
        if self._walk is not None and not self._walk.done():
            self._walk.set_exception(error)
