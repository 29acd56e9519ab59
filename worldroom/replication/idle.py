"""The idle link from each follower to the first standby, by which failover needs no homeserver."""

from dataclasses import dataclass

from worldroom.replication import messages
from worldroom.replication.effects import Channel
from worldroom.replication.errors import Flood, ProtocolError
from worldroom.replication.links import Link, Links
from worldroom.replication.messages import Address, Beat, Bye, Hello, Wait

IDLE_BEAT_S = 0.5
HEARD_WITHIN_S = 2.0
HOLD_HELLO_S = 2.0
"""A follower may miss the host a moment before the standby does."""
_REDIAL_S = 2.0
_MAX_WAITS_PER_BEAT = 25


@dataclass(slots=True)
class _Caller:
    link: Link
    hears_host: bool = False
    hello: Hello | None = None
    hello_at: float = 0.0
    waits: int = 0


class Lobby:
    """Links that were admitted and are not yet viewers. A standby keeps them until it hosts."""

    def __init__(self, links: Links) -> None:
        self._links = links
        self._callers: dict[int, _Caller] = {}

    def __contains__(self, link: Link) -> bool:
        return link.id in self._callers

    @property
    def someone_hears_host(self) -> bool:
        return any(caller.hears_host for caller in self._callers.values())

    def add(self, link: Link) -> None:
        self._callers[link.id] = _Caller(link)

    def discard(self, link: Link) -> None:
        self._callers.pop(link.id, None)

    def receive(self, link: Link, channel: Channel, data: bytes, now: float) -> Bye | None:
        caller = self._callers[link.id]
        message = messages.pull_from_follower(data) if channel == "control" else None
        caller.waits += 1
        if caller.waits > _MAX_WAITS_PER_BEAT:
            raise Flood
        if isinstance(message, Bye):
            return message
        if isinstance(message, Wait) and caller.hello is None:
            caller.hears_host = message.hears
        elif isinstance(message, Hello) and caller.hello is None:
            caller.hears_host, caller.hello, caller.hello_at = False, message, now
        elif not (isinstance(message, Beat) and caller.hello):
            raise ProtocolError("hello must come first, and once")
        return None

    def take_hellos(self) -> list[tuple[Link, Hello]]:
        ready = [(each.link, each.hello) for each in self._callers.values() if each.hello]
        for link, _ in ready:
            self.discard(link)
        return ready

    def step(self, now: float) -> list[Link]:
        """Returns the links whose hello has waited in vain."""
        for caller in self._callers.values():
            if caller.link.is_open and now - caller.link.sent_at >= IDLE_BEAT_S:
                caller.waits = 0
                self._links.send(caller.link, Beat(), now)
        waiting = (caller for caller in self._callers.values() if caller.hello)
        return [caller.link for caller in waiting if now - caller.hello_at > HOLD_HELLO_S]


class Spare:
    """A follower's end."""

    def __init__(self, links: Links) -> None:
        self.link: Link | None = None
        self._links = links
        self._redial_at = 0.0

    def aim_at(self, standby: Address | None, now: float) -> None:
        if self.link is not None and self.link.far_end != standby:
            self._links.close(self.link, Bye("leaving"))
            self.link = None
        if self.link is None and standby is not None and now >= self._redial_at:
            self.link = self._links.dial(standby, now)

    def step(self, host_heard_at: float | None, now: float) -> None:
        if self.link and self.link.is_open and now - self.link.sent_at >= IDLE_BEAT_S:
            hears = host_heard_at is not None and now - host_heard_at < HEARD_WITHIN_S
            self._links.send(self.link, Wait(hears), now)

    def receive(self, channel: Channel, data: bytes) -> Bye | None:
        message = messages.pull_from_host(data) if channel == "control" else None
        if not isinstance(message, Beat | Bye):
            raise ProtocolError("a standby may only beat")
        return message if isinstance(message, Bye) else None

    def lost(self, now: float) -> None:
        self.link, self._redial_at = None, now + _REDIAL_S

    def take(self, successor: Address | None) -> Link | None:
        """The link, if it is open and leads to the successor. Otherwise it is closed."""
        link, self.link = self.link, None
        if link is None or (link.is_open and successor in (None, link.far_end)):
            return link
        self._links.close(link, Bye("leaving"))
        return None
