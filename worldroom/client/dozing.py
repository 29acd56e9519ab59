"""Fewer ticks for a follower that has nothing to do, so that many fit in one process."""

import asyncio
import math

from worldroom.replication.peer import Peer
from worldroom.worlds import space
from worldroom.worlds.walking.pipeline import BUILT_IN

_DROWSY_TICKS = space.TICK_HZ // 2
_NAP_S = 0.125
"""Half a heartbeat."""
_LIGHT_NAP_S = 0.05
"""While cards move, since one may push: their poses come no oftener."""
_TREMOR_M = 1e-4


class Doze:
    """Input from links is handled as it comes, awake or not."""

    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._still_ticks = 0
        self._feet = space.ORIGIN
        self._bearing: object = None
        self._card_revision = 0
        self._nap: asyncio.Future[None] | None = None

    def wake(self) -> None:
        self._still_ticks = 0
        self._end_nap()

    async def nap(self) -> bool:
        """Call after each tick. False at once, unless it has waited for the next."""
        self._still_ticks = self._still_ticks + 1 if self._is_still() and self._is_idle() else 0
        if self._still_ticks < _DROWSY_TICKS:
            return False
        revision, loop = self._peer.follower.replica.card_revision, asyncio.get_running_loop()
        nap_s = _NAP_S if revision == self._card_revision else _LIGHT_NAP_S
        self._card_revision, self._nap = revision, loop.create_future()
        timer, due = loop.call_later(nap_s, self._end_nap), loop.time() + nap_s
        try:
            await self._nap
        finally:
            timer.cancel()
        # The ticks that were slept through are not owed, but a stall must still show as one.
        self._peer.deadline = min(due, loop.time())
        return True

    def _end_nap(self) -> None:
        if self._nap is not None and not self._nap.done():
            self._nap.set_result(None)

    def _is_idle(self) -> bool:
        peer, follower = self._peer, self._peer.follower
        if peer.host or follower.host is None or follower.merge.has_versions:
            return False
        return (avatar := follower.avatar) is None or not (
            avatar.walker.under_way
            or avatar.walker.pipeline.names != BUILT_IN
            or avatar.ride.seat
            or follower.hand.held(follower.replica)
        )

    def _is_still(self) -> bool:
        if (avatar := self._peer.follower.avatar) is None:
            return True
        bearing = (avatar.walker.yaw, avatar.stance, avatar.looking_at)
        if bearing == self._bearing and math.dist(avatar.position, self._feet) < _TREMOR_M:
            return True
        self._feet, self._bearing = avatar.position, bearing
        return False
