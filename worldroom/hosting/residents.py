"""All the rooms that a bot is in, each with a task of its own."""

import asyncio
import logging
import weakref
from collections.abc import Iterator

from worldroom.hosting.resident import House, Resident
from worldroom.matrix import rooms
from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited, Unreachable
from worldroom.worlds.errors import Refused, WorldroomError

DRAINING = "Handing its worlds over, to stop."
_FIRST_RETRY_S = 5.0
_MAX_RETRY_S = 300.0

log = logging.getLogger(__name__)


class Residents:
    """Iterating gives those that are watching their room."""

    def __init__(self, house: House) -> None:
        self._house = house
        self._tasks: dict[Resident, asyncio.Task[None]] = {}
        self._ending: set[asyncio.Task[None]] = set()
        self._joining: list[asyncio.Task[None]] = []
        self._added_again: weakref.WeakSet[Resident] = weakref.WeakSet()
        """One that was put out may be invited back before it has finished leaving."""
        self._insisting: set[Resident] = set()
        self._troubles: dict[Resident, WorldroomError] = {}
        """Why each cannot watch its room."""
        self._unjoined: dict[str, WorldroomError] = {}
        """By the name that the operator gave."""
        self._has_started = False
        self._last_words: asyncio.Future[WorldroomError]
        self._last_words = asyncio.get_running_loop().create_future()

    def __iter__(self) -> Iterator[Resident]:
        return iter([each for each in self._tasks if each.is_watching.is_set()])

    def __len__(self) -> int:
        return len(self._tasks)

    @property
    def problem(self) -> str | None:
        """Why the bot as a whole is not ready. One invited room's fault is not that."""
        if self._house.is_draining:
            return DRAINING
        if not self._has_started:
            return self._house.account.problem or "Starting."
        faults = (self._troubles.get(each) or each.problem for each in self._insisting)
        disks = (each.stay.visit.peer.store.disk_problem for each in self if each.stay)
        found = (self._house.account.problem, *disks, *faults, *self._unjoined.values())
        return next((str(each) for each in found if each), None)

    def add(self, room_id: str, *, insists: bool = False) -> None:
        if present := [each for each in self._tasks if each.room_id == room_id]:
            self._added_again.update(present)
            return
        resident = Resident(self._house, room_id, self._end_twin, insists=insists)
        self._tasks[resident] = asyncio.create_task(self._keep(resident))
        if insists:
            self._insisting.add(resident)

    def keep_trying_to_join(self, room: str, fault: WorldroomError) -> None:
        log.warning("Not hosting %s yet. %s", room, fault)
        self._unjoined[room] = fault
        self._joining.append(asyncio.create_task(self._join_later(room)))

    async def finish_starting(self, *, must_enter: bool) -> None:
        """With `must_enter`, it raises if none of those that insist can enter its world."""
        while any(not (r.is_watching.is_set() or r in self._troubles) for r in self._tasks):
            await asyncio.sleep(0.02)
        tries = [_try(each) for each in self._insisting if each.is_watching.is_set()]
        outcomes = await asyncio.gather(*tries, return_exceptions=True)
        for fault in filter(None, (*outcomes, *map(self._troubles.get, self._insisting))):
            if must_enter and None not in outcomes:
                raise fault
            log.warning("A world is not hosted yet. %s", fault)
        self._has_started = True

    async def wait_until_none_is_left(self) -> WorldroomError:
        return await asyncio.shield(self._last_words)

    async def aclose(self) -> None:
        tasks = [*self._joining, *self._tasks.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, *self._ending, return_exceptions=True)

    async def _join_later(self, room: str) -> None:
        """Not a room that is no world, which each try would join and leave."""
        retry_s = _FIRST_RETRY_S
        while isinstance(self._unjoined.get(room), Refused | Unreachable):
            await asyncio.sleep(retry_s)
            retry_s = min(2 * retry_s, _MAX_RETRY_S)
            try:
                self.add((await rooms.join_world(self._house.account.session, room)).room_id)
                del self._unjoined[room]
            except LoggedOut:
                return
            except WorldroomError as error:
                self._unjoined[room] = error

    async def _end_twin(self, moved: Resident) -> None:
        """The bot may have been invited to the upgraded room before the world came there."""
        for twin in [each for each in self._tasks if each.room_id == moved.room_id]:
            if twin is not moved:
                self._ending.add(task := self._tasks.pop(twin))
                task.add_done_callback(self._ending.discard)
                task.cancel()
                self._troubles.pop(twin, None)
                self._insisting.discard(twin)
                await asyncio.wait([task])

    async def _keep(self, resident: Resident) -> None:
        retry_s = _FIRST_RETRY_S
        while True:
            try:
                await resident.run()
            except Exception as error:
                known = isinstance(error, WorldroomError)
                why = error if isinstance(error, WorldroomError) else WorldroomError(repr(error))
                resident.is_watching.clear()
                self._troubles[resident] = why
                if isinstance(why, LoggedOut):
                    return
                if _is_out(why):
                    return self._remove(resident, why)
                log.warning("Not watching %s. %s", resident.room_id, why, exc_info=not known)
            await asyncio.sleep(retry_s)
            retry_s = min(2 * retry_s, _MAX_RETRY_S)
            del self._troubles[resident]

    def _remove(self, resident: Resident, why: WorldroomError) -> None:
        del self._tasks[resident], self._troubles[resident]
        self._insisting.discard(resident)
        self._house.account.readings.unsaved_since.pop(resident.room_id, None)
        if resident in self._added_again:
            self.add(resident.room_id)
        elif self._tasks or self._house.settings.invitations.are_taken:
            log.warning("Not hosting %s. %s", resident.room_id, why)
        elif not self._last_words.done():
            self._last_words.set_result(why)


async def _try(resident: Resident) -> None:
    async with resident.awake():
        pass


def _is_out(why: WorldroomError) -> bool:
    if isinstance(why, MatrixError):
        return why.status == 403
    return isinstance(why, Refused) and not isinstance(why, RateLimited)
