"""The calls that a host sets up between its followers and an SFU. All signalling passes through
the host, so a follower has no way to ask the SFU for anything."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from worldroom.replication.effects import (
    Effect,
    OpenSfuCall,
    OrderSfu,
    RouteSfuCall,
    SfuIsUp,
    SfuNews,
)
from worldroom.replication.links import Links
from worldroom.replication.messages import SfuHangup, SfuOnly, SfuReply
from worldroom.replication.viewer import Viewer
from worldroom.replication.voice.packets import SLOTS

SETUP_S = 15.0
"""Outlasts a relay-only follower's search for its TURN server."""
FIRST_RETRY_S = 2.0
MAX_RETRY_S = 300.0
STEADY_S = 30.0
"""After a call that lasted this long, the next is tried as soon as a first one would be."""
OPENED_PER_LOOK = 2
"""20 a second, so that a crowd's move to the SFU leaves time for the world."""


@dataclass(slots=True, eq=False)
class SfuCall:
    id: int
    viewer: Viewer
    opened_at: float
    has_replied: bool = False
    is_up: bool = False
    only: bool = False
    sources: tuple[int, ...] = (0,) * SLOTS


class SfuCalls:
    def __init__(self, links: Links, out: list[Effect]) -> None:
        self.is_available = False
        """The shell says whether an SFU takes calls."""
        self._links = links
        self._out = out
        self._by_viewer: dict[Viewer, SfuCall] = {}
        self._by_id: dict[int, SfuCall] = {}
        self._retries: dict[Viewer, tuple[float, float]] = {}
        """When to try again, and how long that wait was."""

    @property
    def is_in_use(self) -> bool:
        return self.is_available or bool(self._by_id)

    @property
    def links_up(self) -> set[int]:
        """Those of the followers whose call carries voice."""
        return {call.viewer.link.id for call in self._by_id.values() if call.is_up}

    def up(self, viewer: Viewer) -> SfuCall | None:
        call = self._by_viewer.get(viewer)
        return call if call is not None and call.is_up else None

    def step(self, wanting: Iterable[Viewer], now: float) -> None:
        late = [c for c in self._by_id.values() if not c.is_up and now - c.opened_at > SETUP_S]
        for call in late:
            self._end(call, now)
        if not self.is_available:
            return
        due = [
            viewer
            for viewer in wanting
            if viewer not in self._by_viewer and now >= self._retries.get(viewer, (-math.inf, 0))[0]
        ]
        for viewer in due[:OPENED_PER_LOOK]:
            call = SfuCall(self._links.new_id(), viewer, now)
            self._by_viewer[viewer] = self._by_id[call.id] = call
            self._out.append(OrderSfu(OpenSfuCall(call.id, speaks=viewer.entity is not None)))

    def receive(self, viewer: Viewer, message: SfuReply | SfuHangup, now: float) -> None:
        """From a follower, who can speak of no call but its own."""
        call = self._by_viewer.get(viewer)
        if call is None or call.id != message.call:
            return
        if isinstance(message, SfuHangup):
            self._end(call, now)
        elif not call.has_replied:
            call.has_replied = True
            self._out.append(OrderSfu(message))

    def hear(self, news: SfuNews, now: float) -> None:
        if (call := self._by_id.get(news.call)) is None:
            return
        if isinstance(news, SfuIsUp):
            call.is_up = True
        elif isinstance(news, SfuHangup):
            self._end(call, now)
        else:
            self._links.send(call.viewer.link, news, now)

    def route(self, call: SfuCall, sources: tuple[int, ...]) -> None:
        if sources != call.sources and call.id in self._by_id:
            call.sources = sources
            self._out.append(OrderSfu(RouteSfuCall(call.id, sources)))

    def set_only(self, call: SfuCall, only: bool, now: float) -> None:
        if only != call.only:
            call.only = only
            self._links.send(call.viewer.link, SfuOnly(call.id, only), now)

    def remove(self, viewer: Viewer) -> None:
        self._retries.pop(viewer, None)
        if call := self._by_viewer.get(viewer):
            self._close(call)

    def close_all(self) -> None:
        for call in list(self._by_id.values()):
            self._close(call)

    def _end(self, call: SfuCall, now: float) -> None:
        """The follower stays, and its voice goes through the host."""
        self._close(call)
        self._links.send(call.viewer.link, SfuHangup(call.id), now)
        _, last_s = self._retries.get(call.viewer, (0, 0))
        was_steady = call.is_up and now - call.opened_at > STEADY_S
        wait_s = FIRST_RETRY_S if was_steady else min(max(2 * last_s, FIRST_RETRY_S), MAX_RETRY_S)
        self._retries[call.viewer] = now + wait_s, wait_s

    def _close(self, call: SfuCall) -> None:
        del self._by_viewer[call.viewer], self._by_id[call.id]
        self._out.append(OrderSfu(SfuHangup(call.id)))
