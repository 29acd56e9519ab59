"""What outlasts one visit of a program, in a real room or a simulated one."""

import asyncio

from worldroom.client.base_visit import LEFT, BaseVisit
from worldroom.client.streams import Broadcast
from worldroom.client.voice import Voice
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.walking.pipeline import Pipeline


class BaseStay:
    visit: BaseVisit
    """The latest. It is over while the stay moves to a new room."""

    def __init__(self) -> None:
        self.events = Broadcast()
        self.pipeline = Pipeline()
        self.voice = Voice(self)
        self._settled = asyncio.Event()
        self._over = asyncio.Event()

    async def present(self) -> BaseVisit:
        """The current visit, once there is one."""
        await self._settled.wait()
        if self._over.is_set():
            raise self._why_over()
        return self.visit

    async def wait_until_over(self) -> WorldroomError:
        await self._over.wait()
        return self._why_over()

    def settle(self) -> None:
        """Once `visit` is inside."""
        if avatar := self.visit.peer.follower.avatar:
            avatar.walker.pipeline = self.pipeline
        self.voice.wake()
        self._settled.set()

    def end(self, error: WorldroomError | None) -> None:
        if not self._over.is_set():
            self.events.close(error)
            self.voice.end(error)
            self._over.set()
            self._settled.set()

    def _why_over(self) -> WorldroomError:
        return self.events.error or WorldroomError(LEFT)
