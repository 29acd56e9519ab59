"""Awaiting the end of a walk or a flight."""

import asyncio
from collections.abc import Callable

from worldroom.client.dozing import Doze
from worldroom.replication.peer import Peer
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.walking.approach import Approach
from worldroom.worlds.walking.walker import Walker


class Walks:
    def __init__(self, peer: Peer) -> None:
        self.doze = Doze(peer)
        self._peer = peer
        self._walk: asyncio.Future[None] | None = None

    async def go(self, set_out: Callable[[Walker], None]) -> None:
        follower, scene = self._peer.follower, self._peer.scene
        assert follower.avatar is not None
        if scene.problem and scene.url != follower.scene_url:
            raise WorldroomError(scene.problem)
        self.end("A later walk_to, follow, fly_to or sit replaced this one. Await one at a time.")
        walk = self._walk = asyncio.get_running_loop().create_future()
        set_out(follower.avatar.walker)
        self.doze.wake()
        try:
            await walk
        finally:
            if self._walk is walk:
                follower.avatar.walker.head_for(None)

    async def approach(self, approach: Approach) -> None:
        def set_out(walker: Walker) -> None:
            walker.head_for(walker.position)  # which ends sitting and flying
            walker.journey = approach

        await self.go(set_out)

    def end(self, problem: str | None) -> None:
        if problem is not None:
            self.fail(WorldroomError(problem))
        elif self._walk is not None and not self._walk.done():
            self._walk.set_result(None)

    def fail(self, error: WorldroomError) -> None:
        if self._walk is not None and not self._walk.done():
            self._walk.set_exception(error)
