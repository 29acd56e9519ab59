"""The worlds that pages are lent: the first, and those that they reach through portals."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import TypeAlias

from worldroom.client.account import Account
from worldroom.client.stay import stay_in
from worldroom.client.watch import RoomWatch
from worldroom.matrix import rooms
from worldroom.replication.allowance import Allowance
from worldroom.replication.roles import Wishes
from worldroom.worlds.errors import Refused, WorldroomError

Watching: TypeAlias = Callable[[], RoomWatch]
"""Gives a world's room, which is another after an upgrade."""

TRAVELS_PER_MINUTE = 10
LOOK_UPS_PER_MINUTE = 30
MAX_REMEMBERED = 256
"""Of the worlds travelled to. A page that reloads in an older one is back in the first."""
LINGER_S = 10.0
"""A world with no page is kept for this long, so that a reload finds it."""
_LOOK_EVERY_S = 0.1


@dataclass(eq=False)
class _Outing:
    """One world beside the first."""

    entered: asyncio.Future[Watching | WorldroomError]
    pages: int = 0
    wanted_at: float = 0.0
    ending: bool = False

    @property
    def is_wanted(self) -> bool:
        return not self.ending and (self.pages > 0 or time.monotonic() < self.wanted_at + LINGER_S)


class Lending:
    """A page names its world by the room ID that `travel` gave it, and the first one by None."""

    def __init__(self, account: Account, first: Watching, stand_by: bool) -> None:
        self._account = account
        self._first = first
        self._stand_by = stand_by
        self._outings: dict[str, tuple[_Outing, asyncio.Task[None]]] = {}
        self._travelled: dict[str, None] = {}
        now = time.monotonic()
        self._travels = Allowance(TRAVELS_PER_MINUTE / 60, TRAVELS_PER_MINUTE, now)
        self._look_ups = Allowance(LOOK_UPS_PER_MINUTE / 60, LOOK_UPS_PER_MINUTE, now)

    async def look_up(self, room: str) -> rooms.Preview:
        if not self._look_ups.spend(1, time.monotonic()):
            raise Refused("Too many rooms were looked up. Try again in a few seconds.")
        return await rooms.preview_world(self._account.session, room)

    async def travel(self, room: str, here: str) -> str | None:
        """Joins that world's room. `here` is the ID of the room that the page is in."""
        if not self._travels.spend(1, time.monotonic()):
            raise Refused(
                f"You may change worlds {TRAVELS_PER_MINUTE} times a minute. Wait a few seconds."
            )
        room_id = (await rooms.preview_world(self._account.session, room)).room_id
        if room_id == here:
            raise Refused("That is the world that you are in.")
        if room_id == self._first().state.room_id:
            return None
        await self._enter(room_id, room)
        self._travelled.pop(room_id, None)
        self._travelled[room_id] = None
        if len(self._travelled) > MAX_REMEMBERED:
            del self._travelled[next(iter(self._travelled))]
        return room_id

    @contextlib.asynccontextmanager
    async def lend(self, world: str | None) -> AsyncIterator[tuple[str | None, Watching]]:
        """That world, or else the first. It joins no room, so an address alone cannot."""
        found = await self._reenter(world) if world in self._travelled and world else None
        if found is None:
            yield None, self._first
            return
        outing, watching = found
        outing.pages += 1
        try:
            yield world, watching
        finally:
            outing.pages -= 1
            outing.wanted_at = time.monotonic()

    async def close(self) -> None:
        """One that has been entered is not cancelled, since it may be saving as it leaves."""
        for outing, task in self._outings.values():
            outing.ending = True
            if not outing.entered.done():
                task.cancel()
        if tasks := [task for _, task in self._outings.values()]:
            await asyncio.wait(tasks)

    async def _reenter(self, room_id: str) -> tuple[_Outing, Watching] | None:
        is_open = room_id in self._outings and not self._outings[room_id][0].ending
        with contextlib.suppress(WorldroomError):
            if is_open or room_id in await rooms.joined_rooms(self._account.session):
                return await self._enter(room_id, room_id)
        return None

    async def _enter(self, room_id: str, room: str) -> tuple[_Outing, Watching]:
        while room_id in self._outings and self._outings[room_id][0].ending:
            await asyncio.wait([self._outings[room_id][1]])  # its journal has one writer
        if room_id not in self._outings:
            outing = _Outing(asyncio.get_running_loop().create_future())
            task = asyncio.create_task(self._keep(outing, room))
            task.add_done_callback(lambda _: self._outings.pop(room_id))
            self._outings[room_id] = outing, task
        outing = self._outings[room_id][0]
        outing.wanted_at = time.monotonic()
        entered = await asyncio.shield(outing.entered)
        if isinstance(entered, WorldroomError):
            raise entered
        return outing, entered

    async def _keep(self, outing: _Outing, room: str) -> None:
        problem = WorldroomError("That world could not be entered. Try again.")
        try:
            async with self._being_in(room) as (watching, is_over):
                outing.wanted_at = time.monotonic()
                outing.entered.set_result(watching)
                while outing.is_wanted and not is_over():
                    await asyncio.sleep(_LOOK_EVERY_S)
                outing.ending = True
        except WorldroomError as error:
            problem = error
        finally:
            outing.ending = True
            if not outing.entered.done():
                outing.entered.set_result(problem)

    @contextlib.asynccontextmanager
    async def _being_in(self, room: str) -> AsyncIterator[tuple[Watching, Callable[[], bool]]]:
        if self._stand_by:
            async with stay_in(self._account, room, Wishes(avatar=False), in_person=True) as stay:
                over = asyncio.create_task(stay.wait_until_over())
                try:
                    yield (lambda: stay.watch), over.done
                finally:
                    over.cancel()
        else:
            async with self._account.watch(room, in_person=True) as watch:
                yield (lambda: watch), (lambda: watch.ended is not None)
