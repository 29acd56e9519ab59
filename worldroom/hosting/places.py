"""Which of a bot's worlds may be awake, and which must give way to one that waits."""

import asyncio
import contextlib
import logging
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass

from worldroom.hosting.sweeping import Sweeper

_ENTERING_AT_ONCE = 8
_ENTERING_TURN_S = 3.0
_GIVE_WAY_EVERY_S = 0.5

log = logging.getLogger(__name__)


@dataclass(eq=False, slots=True)
class Place:
    accounts: set[str]
    """Those for whom the world is awake, or waits to be."""


class Places:
    def __init__(self, max_awake: int) -> None:
        self.waiting: set[Place] = set()
        self.sweeper = Sweeper()
        self._taken: set[Place] = set()
        self._free = asyncio.Semaphore(max_awake)
        self._share = math.ceil(max_awake / 4)
        self._gave_way_at = -math.inf
        self._entering = asyncio.Semaphore(_ENTERING_AT_ONCE)

    @contextlib.asynccontextmanager
    async def taking(self, accounts: set[str]) -> AsyncIterator[Place]:
        if self._free.locked():
            log.warning("A world waits for another to sleep. Raise worlds.max_awake.")
        place = Place(accounts)
        with _among(self.waiting, place):
            await self._free.acquire()
        try:
            with _among(self._taken, place):
                yield place
        finally:
            self._free.release()
            self.sweeper.note_sleep(still_awake=len(self._taken))

    def take_back(self, place: Place) -> bool:
        """Whether that world is to sleep although it is in use: all its people hold more than
        their share of the places, and someone waits who does not."""
        now = time.monotonic()
        if not self.waiting or now - self._gave_way_at < _GIVE_WAY_EVERY_S:
            return False
        held = Counter(account for each in self._taken for account in each.accounts)

        def is_greedy(each: Place) -> bool:
            return min(map(held.__getitem__, each.accounts), default=0) > self._share

        if not is_greedy(place) or all(map(is_greedy, self.waiting)):
            return False
        place.accounts, self._gave_way_at = set(), now
        return True

    @contextlib.asynccontextmanager
    async def entering(self) -> AsyncIterator[None]:
        """Spreads the work of a start. One that is slow goes on without holding others up."""
        with contextlib.ExitStack() as turn:
            await self._entering.acquire()
            turn.callback(self._entering.release)
            timer = asyncio.get_running_loop().call_later(_ENTERING_TURN_S, turn.close)
            turn.callback(timer.cancel)
            yield


@contextlib.contextmanager
def _among(places: set[Place], place: Place) -> Iterator[None]:
    places.add(place)
    try:
        yield
    finally:
        places.remove(place)
