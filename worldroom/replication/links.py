"""A peer's links as the core sees them: who is at the far end, and whether they still live."""

import itertools
from collections import deque
from dataclasses import dataclass

from worldroom.replication.effects import Channel, Close, Dial, Effect, Send, SendVoice
from worldroom.replication.messages import Address, Beat, Bye, Message, push_message
from worldroom.replication.voice.packets import VoicePacket

HEARTBEAT_S = 0.25
SILENCE_S = 4.0  # outlasts two SCTP timeouts (1 s + 2 s); ICE itself would take 30 s
CALL_TIMEOUT_S = 20.0
assert SILENCE_S > 8 * HEARTBEAT_S


@dataclass(slots=True)
class Link:
    id: int
    far_end: Address
    started_at: float
    heard_at: float
    incoming: bool = False
    is_open: bool = False
    sent_at: float = 0.0
    twin: int | None = None
    """The other end, if that is this same peer."""


class Links:
    def __init__(self, out: list[Effect]) -> None:
        self.by_id: dict[int, Link] = {}
        self.looped: deque[tuple[int, Channel, bytes]] = deque()
        """Sent to this same peer, and not yet delivered."""
        self.looped_voice: deque[tuple[int, int, VoicePacket]] = deque()
        self._out = out
        self._ids = itertools.count(1)

    def new_id(self) -> int:
        """Also for a call to an SFU. None is used twice, whatever this peer's roles have been."""
        return next(self._ids)

    def _add(self, far_end: Address, now: float) -> Link:
        link = Link(self.new_id(), far_end, now, now)
        self.by_id[link.id] = link
        return link

    def dial(self, to: Address, now: float) -> Link:
        link = self._add(to, now)
        self._out.append(Dial(link.id, to))
        return link

    def accept(self, caller: Address, now: float) -> Link:
        link = self._add(caller, now)
        link.incoming = True
        return link

    def incoming(self) -> list[Link]:
        return [link for link in self.by_id.values() if link.incoming]

    def add_loop(self, me: Address, now: float) -> tuple[Link, Link]:
        """A host follows itself like anyone else, so there is one path for every command."""
        first, second = self._add(me, now), self._add(me, now)
        first.twin, second.twin = second.id, first.id
        first.is_open = second.is_open = True
        return first, second

    def send(self, link: Link, message: Message, now: float) -> None:
        self.send_bytes(link, "control", push_message(message), now)

    def send_bytes(self, link: Link, channel: Channel, data: bytes, now: float) -> None:
        # A follower's frame does for a beat.
        if channel == "control" or not (link.incoming or link.twin):
            link.sent_at = now
        if link.twin is None:
            self._out.append(Send(link.id, channel, data))
        else:
            self.looped.append((link.twin, channel, data))

    def send_voice(self, link: Link, slot: int, packet: VoicePacket) -> None:
        if link.twin is None:
            self._out.append(SendVoice(link.id, slot, packet))
        else:
            self.looped_voice.append((link.twin, slot, packet))

    def beat_if_due(self, link: Link, now: float) -> None:
        if now - link.sent_at >= HEARTBEAT_S:
            self.send(link, Beat(), now)

    def close(self, link: Link, bye: Bye) -> None:
        del self.by_id[link.id]
        if link.twin is None:
            if link.is_open:
                self._out.append(Send(link.id, "control", push_message(bye)))
            self._out.append(Close(link.id, bye))

    def forgive_silence(self, now: float) -> None:
        """This process was not running, so the silence may have been its own."""
        for link in self.by_id.values():
            link.heard_at = now

    def dead(self, now: float) -> list[Link]:
        return [
            link
            for link in self.by_id.values()
            if link.twin is None
            and now - link.heard_at > (SILENCE_S if link.is_open else CALL_TIMEOUT_S)
        ]
