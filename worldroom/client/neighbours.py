"""The visits of one account, which share one event loop and one quota of people."""

import contextlib
import math
import weakref
from collections.abc import Iterator

from worldroom.replication.peer import Peer
from worldroom.worlds.space import TICK_S

HEAVY_S = TICK_S / 4
"""A world is heavy while its ticks take this long on average."""
MAX_REST_S = 2.0
"""Its followers would take twice that for its death."""
_LATE_S = TICK_S
_CONSIDERATE_S = 2.0
_SMOOTHING = 0.1


class Neighbours:
    """A tick cannot be interrupted. So once a light world runs late, the heavy ones rest between
    their ticks, and leave it half of the loop's time."""

    def __init__(self) -> None:
        self._loads_s: dict[Peer, float] = {}
        self._light_one_late_at = -math.inf

    @contextlib.contextmanager
    def including(self, peer: Peer) -> Iterator[None]:
        self._loads_s[peer] = 0.0
        try:
            yield
        finally:
            del self._loads_s[peer]

    def links_besides(self, peer: Peer) -> int:
        return sum(len(each.links.incoming()) for each in self._loads_s if each is not peer)

    def rest_s(self, peer: Peer, late_s: float, took_s: float, now: float) -> float:
        """Call after each tick, with how late it began and how long it took."""
        self._loads_s[peer] += _SMOOTHING * (took_s - self._loads_s[peer])
        if self._loads_s[peer] < HEAVY_S:
            if late_s > _LATE_S and took_s < HEAVY_S:
                self._light_one_late_at = now
            return 0.0
        if now - self._light_one_late_at > _CONSIDERATE_S:
            return 0.0
        heavy = sum(load_s >= HEAVY_S for load_s in self._loads_s.values())
        return min(took_s * (2 * heavy - 1), MAX_REST_S) if heavy < len(self._loads_s) else 0.0


_by_account: weakref.WeakKeyDictionary[object, Neighbours] = weakref.WeakKeyDictionary()


def neighbours_of(account: object) -> Neighbours:
    return _by_account.setdefault(account, Neighbours())
