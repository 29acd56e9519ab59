"""The bot in one room. It always watches the room, and is in the world only while it is needed."""

import asyncio
import contextlib
import logging
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TypeAlias

from worldroom.client.account import Account
from worldroom.client.background import in_background
from worldroom.client.installed import Installed
from worldroom.client.stay import Stay, stay_in
from worldroom.client.watch import Incoming, RoomWatch, Update
from worldroom.hosting.places import Place, Places
from worldroom.hosting.porter import Porter
from worldroom.hosting.settings import Settings
from worldroom.matrix.errors import LoggedOut
from worldroom.matrix.state import CALL_MEMBER, CONFIG, WORLD, StateEvent
from worldroom.matrix.sync import Batch
from worldroom.replication.election import ANSWER_WAIT_S
from worldroom.replication.peer import Peer
from worldroom.replication.roles import Wishes
from worldroom.replication.signals import Probe
from worldroom.storage.unsaved import UnsavedMark
from worldroom.worlds.errors import Refused, WorldroomError

WAKE_WAIT_S = 90.0
GIVE_WAY_S = 5.0
"""While another world waits for a place, one that has been empty this long sleeps."""
HOSTLESS_S = 30.0
"""A world with no host, which this bot cannot host either, is given up after so long."""
_MAX_KNOCKS = 256
_MAX_PAST_VISITS = 256
_LOOK_EVERY_S = 0.2
_CALL_WAIT_S = 5.0
_FIRST_RETRY_S = 5.0
_MAX_RETRY_S = 300.0
_NO_WORLD = "This room is no world yet. Give it a scene."
_GONE = "The host has stopped, or is out of this room."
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
        self.places = Places(settings.worlds.max_awake)
        self.is_draining = False
        """The bot is about to stop, so no probe wakes a world."""
        self.past_visits: deque[str] = deque(maxlen=_MAX_PAST_VISITS)

    @property
    def waiting(self) -> int:
        """How many worlds are kept asleep by `max_awake`."""
        return len(self.places.waiting)


class Resident:
    watch: RoomWatch
    """Once `is_watching` is set. After a room upgrade it is another."""
    _porter: Porter

    def __init__(
        self,
        house: House,
        room_id: str,
        on_move: Callable[["Resident"], Awaitable[None]],
        *,
        insists: bool,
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
        self._never_sleeps = not house.settings.worlds.sleep_after_s
        self._insists = insists or self._never_sleeps
        self.is_owed = False
        """The journal may hold changes that the room lacks. `UnsavedMark` says so on disk."""
        self._wanted = asyncio.Event()
        self._knocks: deque[Incoming] = deque(maxlen=_MAX_KNOCKS)
        """The probes of those who wait to enter."""
        self._waiters: list[asyncio.Future[Stay]] = []
        self._holds = 0
        self._needed_at = -math.inf
        self._call_due_by = -math.inf
        """Someone who has been answered is not left to call a world that sleeps again."""
        self._watching_since = math.inf
        self._watch_is_over = asyncio.Event()
        self._mended = asyncio.Event()

    @contextlib.asynccontextmanager
    async def awake(self) -> AsyncIterator[Stay]:
        """Wakes the world, and keeps it awake for the block. Raises WorldroomError."""
        if not self.watch.state.is_world:
            raise WorldroomError(_NO_WORLD)
        self._holds += 1
        try:
            if self.stay and self.stay.visit.peer.host:
                self._porter.call_standbys(self.stay.visit.peer.follower.standbys)
            yield self.stay or await self._wait_for_stay()
        finally:
            self._holds -= 1
            self._needed_at = time.monotonic()

    async def run(self) -> None:
        """Raises why the account is out of the room."""
        self._wanted.clear()
        try:
            async with in_background(self._sleep_and_wake()):
                while True:
                    await self._watch_one_room()
                    if self.watch.ended is not None:
                        raise self.watch.ended
        finally:
            self._fail_waiters(_GONE)

    # Watching

    async def _watch_one_room(self) -> None:
        async with contextlib.AsyncExitStack() as stack:
            async with self._house.places.entering():
                self.watch = await stack.enter_async_context(self.account.follow(self.room_id))
            if not self.watch.state.is_joined(self.account.session.user_id):
                raise Refused("This account is no longer in the room. Invite it again.")
            self._watch_is_over.clear()
            self._porter = Porter(self.account, self.watch)
            stack.enter_context(self.watch.listening(self._hear))
            stack.enter_context(self.account.listening(self._hear_invitations))
            await stack.enter_async_context(in_background(self._porter.run()))
            for attendant in self._house.attendants:
                await stack.enter_async_context(in_background(self._keep_going(attendant)))
            self.is_watching.set()
            self._watching_since = time.monotonic()
            self.is_owed |= await asyncio.to_thread(self._mark().exists)
            has_callers = self._has_callers(self.watch.state.events.values())
            if self.is_owed or self.watch.is_replaced or self._never_sleeps or has_callers:
                self._wake()
            elif self.watch.state.is_world:
                self._porter.ask_around()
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

    def _hear(self, update: Update) -> None:
        if self.watch.ended is not None:
            self._watch_is_over.set()
            return
        porter, changed = self._porter, {event.type for event in update.state}
        porter.turn_calls_away(update, self._house.past_visits)
        if WORLD in changed and self.problem:
            self._mended.set()
            self._wake()
        has_moved = "m.room.tombstone" in changed and self.watch.is_replaced
        if has_moved or (changed and self._never_sleeps):
            self._wake()
        in_call = self.watch.state.events.values() if CONFIG in changed else update.state
        if self._has_callers(in_call) and not self._house.is_draining:
            self._needed_at = time.monotonic()
            self._wake()
        if self.stay is None and self.watch.state.is_world and not self._house.is_draining:
            if self.problem is None:
                porter.answer(update, is_waking=self._wanted.is_set())
            elif porter.looks(update):  # the fault may have passed
                self._wake()
            if knocks := porter.knocks(update):
                self._knocks.extend(knocks)
                self._wake()
        elif self.stay and update.signals and not self.stay.visit.is_needed:
            self._expect_calls(self.stay, porter.knocks(update))

    def _has_callers(self, events: Iterable[StateEvent]) -> bool:
        """Those in a bridged call send no probe. Whether they are still there is for the bridge."""
        return self.watch.state.is_bridged and any(
            each.type == CALL_MEMBER and each.content.get("m.calls") for each in events
        )

    def _hear_invitations(self, batch: Batch) -> None:
        """The upgraded room may have been closed to the bot when the world last tried to move."""
        if any(each.room_id == self.watch.state.replacement for each in batch.invitations):
            self._wake()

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
        retry_s = _FIRST_RETRY_S
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_MAX_RETRY_S if self.is_owed else None):
                    await self._wanted.wait()
            self._mended.clear()
            try:
                await self._stay_while_needed()
            except Exception as error:
                self._note_fault(error)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(retry_s):
                        await self._mended.wait()
                retry_s = min(2 * retry_s, _MAX_RETRY_S)
            else:
                retry_s = _FIRST_RETRY_S

    async def _stay_while_needed(self) -> None:
        places = self._house.places
        async with contextlib.AsyncExitStack() as stack:
            askers = {knock.raw.sender for knock in self._knocks}
            place = await stack.enter_async_context(places.taking(askers))
            async with places.entering():
                stay = await stack.enter_async_context(self._entering())
            self._open(stay)
            try:
                await self._wait_until_idle(stay, place)
            finally:
                self.stay = None
                self._house.past_visits.append(stay.visit.peer.me.visit)
                # In a task of its own, so that a bot that is stopped now still saves.
                async with in_background(stack.pop_all().aclose(), stop=lambda: None) as leaving:
                    await asyncio.wait([leaving])
        log.info("%s sleeps.", self.room_id, extra={"room_id": self.room_id})

    @contextlib.asynccontextmanager
    async def _entering(self) -> AsyncIterator[Stay]:
        probes = [knock.signal for knock in self._knocks]
        # By now it would have been told, if someone else had people inside when it started.
        has_slept = bool(probes) or time.monotonic() - self._watching_since > ANSWER_WAIT_S
        by_arrival = has_slept and all(isinstance(p, Probe) and not p.hosting for p in probes)
        wishes = Wishes(avatar=False, woken=by_arrival, quotas=self._house.settings.quotas)
        stay = None
        await asyncio.to_thread(self._mark().set)
        try:
            async with stay_in(
                self.account, self.room_id, wishes, installed=self._house.installed
            ) as stay:
                yield stay
        finally:
            if stay is not None:
                # One that is kicked or logged out cannot even try to save.
                self.is_owed = stay.visit.left_unsaved or stay.watch.ended is not None
            if not self.is_owed:
                await asyncio.to_thread(self._mark().clear)

    def _open(self, stay: Stay) -> None:
        self.stay, self.problem, self._needed_at = stay, None, time.monotonic()
        self._wanted.clear()
        log.info("%s is awake.", self.room_id, extra={"room_id": self.room_id})
        if not stay.visit.peer.room.trusts(self.account.session.user_id):
            log.warning("In %s this account is only a caretaker. Give it power 50.", self.room_id)
        stay.visit.hear(Update([], [], list(self._knocks)))
        self._expect_calls(stay, self._knocks)
        self._knocks.clear()
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(stay)

    def _expect_calls(self, stay: Stay, knocks: Iterable[Incoming]) -> None:
        """The visit's own probes come back to this device too."""
        if any(knock.envelope.visit != stay.visit.peer.me.visit for knock in knocks):
            self._call_due_by = time.monotonic() + _CALL_WAIT_S

    async def _wait_until_idle(self, stay: Stay, place: Place) -> None:
        patience_s = self._house.settings.worlds.sleep_after_s or math.inf
        hosted_at = time.monotonic()
        while True:
            visit = await stay.present()
            if visit.room_id != self.room_id:
                await self._move_to(visit.room_id)
            now, peer = time.monotonic(), visit.peer
            if peer.follower.host:
                hosted_at = now
            elif now - hosted_at > HOSTLESS_S and peer.obstacle:
                raise WorldroomError(peer.obstacle)
            if visit.is_needed:
                self._call_due_by = -math.inf
            if self._holds or (visit.is_needed and not _is_spare(peer)):
                self._needed_at = now
            linked = (link.far_end.user_id for link in peer.links.incoming())
            place.accounts = {*peer.follower.replica.roster.values(), *linked}
            idle_s = now - self._needed_at
            if self._house.waiting and idle_s > GIVE_WAY_S:
                return
            if idle_s > patience_s and not (peer.host and now < self._call_due_by):
                return
            if not self._holds and self._house.places.take_back(place):
                if self._has_callers(self.watch.state.events.values()):
                    self._wanted.set()
                return
            await asyncio.sleep(_LOOK_EVERY_S)

    async def _move_to(self, room_id: str) -> None:
        old_mark, self.room_id = self._mark(), room_id
        self._watch_is_over.set()
        await self._on_move(self)  # first, since a twin takes the mark away as it ends
        await asyncio.to_thread(self._mark().set)
        await asyncio.to_thread(old_mark.clear)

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
        self._fail_waiters(str(problem))

    def _fail_waiters(self, why: str) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_exception(WorldroomError(why))

    def _mark(self) -> UnsavedMark:
        return UnsavedMark(self.account.data_dir, self.room_id)


def _is_spare(peer: Peer) -> bool:
    """A reserve, in a world that has two other bots of the fleet for host and first standby."""
    room, follower, me = peer.room, peer.follower, peer.me.user_id
    if follower.host is None or not follower.standbys or room.place_in_fleet(me) < 2:
        return False
    return {follower.host.user_id, follower.standbys[0].user_id} <= set(room.fleet()) - {me}
