"""The bot in one room. It always watches the room, and is in the world only while it is needed."""

import asyncio
import contextlib
import logging
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeAlias

from worldroom.client.account import Account
from worldroom.client.background import in_background
from worldroom.client.installed import Installed
from worldroom.client.stay import Stay, stay_in
from worldroom.client.watch import Incoming, RoomWatch, Update
from worldroom.hosting.porter import Porter
from worldroom.hosting.settings import Settings
from worldroom.hosting.sweeping import Sweeper
from worldroom.matrix.errors import LoggedOut
from worldroom.matrix.state import WORLD
from worldroom.replication.roles import Wishes
from worldroom.replication.signals import Probe
from worldroom.storage.unsaved import UnsavedMark
from worldroom.worlds.errors import Refused, WorldroomError

WAKE_WAIT_S = 90.0
GIVE_WAY_S = 5.0
"""While another world waits for a place, one that has been empty this long sleeps."""
_ENTERING_AT_ONCE = 8
_MAX_KNOCKS = 256
_LOOK_EVERY_S = 0.2
_CALL_WAIT_S = 5.0
_FIRST_RETRY_S = 5.0
_MAX_RETRY_S = 300.0
_NO_WORLD = "This room is no world yet. Give it a scene."
_BUSY = "The host has too many worlds awake, or this one is slow to load. Try again later."

Attendant: TypeAlias = Callable[["Resident"], Awaitable[None]]
"""Runs for as long as `Resident.watch` is the same. If it fails, it is started again."""

log = logging.getLogger(__name__)


class House:
    """What all the residents of one bot share."""

    def __init__(self, account: Account, installed: Installed, settings: Settings) -> None:
        self.account = account
        self.installed = installed
        self.settings = settings
        self.attendants: list[Attendant] = []
        self.entering = asyncio.Semaphore(_ENTERING_AT_ONCE)
        self.waiting = 0
        """How many worlds are kept asleep by `max_awake`."""
        self.sweeper = Sweeper()
        self._awake = 0
        self._places = asyncio.Semaphore(settings.worlds.max_awake)

    @contextlib.asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        if self._places.locked():
            log.warning("A world waits for another to sleep. Raise worlds.max_awake.")
        self.waiting += 1
        try:
            await self._places.acquire()
        finally:
            self.waiting -= 1
        self._awake += 1
        try:
            yield
        finally:
            self._awake -= 1
            self._places.release()
            self.sweeper.note_sleep(still_awake=self._awake)


class Resident:
    watch: RoomWatch
    """Once `is_watching` is set. After a room upgrade it is another."""

    def __init__(
        self, house: House, room_id: str, on_move: Callable[["Resident"], None], *, insists: bool
    ) -> None:
        """One that `insists` keeps trying to enter, whether or not anyone waits."""
        self.account = house.account
        self.room_id = room_id
        self.is_watching = asyncio.Event()
        self.stay: Stay | None = None
        """While it is awake."""
        self.problem: WorldroomError | None = None
        """Why it last failed to wake, or to stay awake."""
        self._house = house
        self._on_move = on_move
        self._insists = insists
        self._wanted = asyncio.Event()
        self._knocks: deque[Incoming] = deque(maxlen=_MAX_KNOCKS)
        """The probes of those who wait to enter."""
        self._waiters: list[asyncio.Future[Stay]] = []
        self._holds = 0
        self._needed_at = -math.inf
        self._call_due_by = -math.inf
        """Someone who has been answered is not left to call a world that sleeps again."""
        self._watch_is_over = asyncio.Event()
        self._mended = asyncio.Event()

    @contextlib.asynccontextmanager
    async def awake(self) -> AsyncIterator[Stay]:
        """Wakes the world, and keeps it awake for the block. Raises WorldroomError."""
        if not self.watch.state.is_world:
            raise WorldroomError(_NO_WORLD)
        self._holds += 1
        try:
            yield self.stay or await self._wait_for_stay()
        finally:
            self._holds -= 1
            self._needed_at = time.monotonic()

    async def run(self) -> None:
        """Raises why the account is out of the room."""
        self._wanted.clear()
        async with in_background(self._sleep_and_wake()):
            while True:
                await self._watch_one_room()
                if self.watch.ended is not None:
                    raise self.watch.ended

    # Watching

    async def _watch_one_room(self) -> None:
        async with contextlib.AsyncExitStack() as stack:
            async with self._house.entering:
                self.watch = await stack.enter_async_context(self.account.follow(self.room_id))
            if not self.watch.state.is_joined(self.account.session.user_id):
                raise Refused("This account is no longer in the room. Invite it again.")
            self._watch_is_over.clear()
            porter = Porter(self.account, self.watch)
            stack.enter_context(self.watch.listening(lambda update: self._hear(update, porter)))
            await stack.enter_async_context(in_background(porter.run()))
            for attendant in self._house.attendants:
                await stack.enter_async_context(in_background(self._keep_going(attendant)))
            self.is_watching.set()
            is_owed = await asyncio.to_thread(self._mark().exists)
            if is_owed or self.watch.is_replaced or not self._house.settings.worlds.sleep_after_s:
                self._wake()
            elif self.watch.state.is_world:
                porter.ask_around()
            await self._watch_is_over.wait()

    async def _keep_going(self, attendant: Attendant) -> None:
        retry_s = _FIRST_RETRY_S
        while True:
            try:
                return await attendant(self)
            except LoggedOut:
                return
            except Exception as error:
                known = isinstance(error, WorldroomError)
                log.warning("A task failed in %s. %s", self.room_id, error, exc_info=not known)
            await asyncio.sleep(retry_s)
            retry_s = min(2 * retry_s, _MAX_RETRY_S)

    def _hear(self, update: Update, porter: Porter) -> None:
        if self.watch.ended is not None:
            self._watch_is_over.set()
            return
        changed = {event.type for event in update.state}
        if WORLD in changed:
            self._mended.set()
        never_sleeps = not self._house.settings.worlds.sleep_after_s
        if (changed and never_sleeps) or ("m.room.tombstone" in changed and self.watch.is_replaced):
            self._wake()
        if self.stay is None and self.watch.state.is_world:
            porter.answer(update, is_broken=self.problem is not None)
            if knocks := porter.knocks(update):
                self._knocks.extend(knocks)
                self._wake()
        elif self.stay and update.signals and not self.stay.visit.is_needed:
            own = self.stay.visit.peer.me.visit
            if any(knock.envelope.visit != own for knock in porter.knocks(update)):
                self._call_due_by = time.monotonic() + _CALL_WAIT_S

    # Sleeping and waking

    def _wake(self) -> None:
        if self.stay is None and self.watch.state.is_world:
            self._needed_at = time.monotonic()
            self._wanted.set()

    async def _wait_for_stay(self) -> Stay:
        waiter: asyncio.Future[Stay] = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        self._wake()
        try:
            return await asyncio.wait_for(waiter, WAKE_WAIT_S)
        except TimeoutError:
            raise self.problem or WorldroomError(_BUSY) from None
        finally:
            self._waiters.remove(waiter)

    async def _sleep_and_wake(self) -> None:
        """A fault costs this world alone."""
        retry_s, unsaved = _FIRST_RETRY_S, False
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), _MAX_RETRY_S if unsaved else None)
            self._mended.clear()
            try:
                unsaved = await self._stay_while_needed()
            except Exception as error:
                self._note_fault(error)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._mended.wait(), retry_s)
                retry_s = min(2 * retry_s, _MAX_RETRY_S)
            else:
                retry_s = _FIRST_RETRY_S

    async def _stay_while_needed(self) -> bool:
        """Returns whether the journal holds changes that the room lacks."""
        house, mark = self._house, self._mark()
        async with contextlib.AsyncExitStack() as stack:
            await stack.enter_async_context(house.place())
            await asyncio.to_thread(mark.set)
            async with house.entering:
                stay = await stack.enter_async_context(self._entering())
            self._open(stay)
            try:
                await self._wait_until_idle(stay)
            finally:
                self.stay = None
        log.info("%s sleeps.", self.room_id, extra={"room_id": self.room_id})
        return stay.visit.left_unsaved

    @contextlib.asynccontextmanager
    async def _entering(self) -> AsyncIterator[Stay]:
        probes = [knock.signal for knock in self._knocks]
        by_arrival = bool(probes) and all(isinstance(p, Probe) and not p.hosting for p in probes)
        wishes = Wishes(avatar=False, woken=by_arrival, quotas=self._house.settings.quotas)
        stay, mark = None, self._mark()
        try:
            async with stay_in(
                self.account, self.room_id, wishes, installed=self._house.installed
            ) as stay:
                yield stay
        finally:
            if stay is not None and not stay.visit.left_unsaved:
                await asyncio.to_thread(mark.clear)

    def _open(self, stay: Stay) -> None:
        self.stay, self.problem, self._needed_at = stay, None, time.monotonic()
        self._wanted.clear()
        log.info("%s is awake.", self.room_id, extra={"room_id": self.room_id})
        if not stay.visit.peer.room.trusts(self.account.session.user_id):
            log.warning("In %s this account is only a caretaker. Give it power 50.", self.room_id)
        stay.visit.hear(Update([], [], list(self._knocks)))
        self._call_due_by = time.monotonic() + _CALL_WAIT_S if self._knocks else -math.inf
        self._knocks.clear()
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(stay)

    async def _wait_until_idle(self, stay: Stay) -> None:
        patience_s = self._house.settings.worlds.sleep_after_s or math.inf
        while True:
            visit = await stay.present()
            if visit.room_id != self.room_id:
                self.room_id = visit.room_id
                self._on_move(self)
                self._watch_is_over.set()
            if visit.is_needed:
                self._call_due_by = -math.inf
            now = time.monotonic()
            if self._holds or visit.is_needed:
                self._needed_at = now
            idle_s = now - self._needed_at
            gives_way = self._house.waiting and idle_s > GIVE_WAY_S
            if gives_way or (idle_s > patience_s and now > self._call_due_by):
                return
            await asyncio.sleep(_LOOK_EVERY_S)

    def _note_fault(self, error: Exception) -> None:
        known = isinstance(error, WorldroomError)
        problem = error if isinstance(error, WorldroomError) else WorldroomError(repr(error))
        is_first_entry = bool(self._waiters) and self.problem is None
        if not (self.watch.ended or is_first_entry or isinstance(error, LoggedOut)):
            log.warning("Not hosting %s. %s", self.room_id, problem, exc_info=not known)
        self.problem = problem.with_traceback(None)
        self._knocks.clear()
        if self._insists:
            self._wanted.set()
        else:
            self._wanted.clear()
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_exception(WorldroomError(str(problem)))

    def _mark(self) -> UnsavedMark:
        return UnsavedMark(self.account.data_dir, self.room_id)
