"""A follower's side of its call to the host's SFU: where its voice goes, and what it says of it."""

import math
from collections.abc import Sequence

import msgspec

from worldroom.replication.effects import Effect, FollowSfu, SendToSfu
from worldroom.replication.links import Link, Links
from worldroom.replication.messages import Level, OfSfu, SfuHangup, SfuOffer, SfuOnly, SfuReply
from worldroom.replication.voice.packets import SILENT_LEVEL, SLOTS, VoicePacket

LEVEL_EVERY_S = 0.2
"""Twice within the pause that the host takes for the end of speaking."""
LOUDER_DB = 6
"""A rise by this much is told at once, since a word starts quietly."""
MAX_PACKETS_PER_S = 100
BAD_LOOKS = 3
_MIN_LOOK_GAP_S = 0.5


class LevelReports:
    """Which of a voice's levels the host is told."""

    def __init__(self) -> None:
        self._told = self._loudest = SILENT_LEVEL
        self._told_at = -math.inf

    def take(self, level: int, now: float) -> Level | None:
        if level >= SILENT_LEVEL:
            return None
        self._loudest = min(self._loudest, level)
        if now - self._told_at < LEVEL_EVERY_S and self._told - level < LOUDER_DB:
            return None
        self._told, self._told_at, self._loudest = self._loudest, now, SILENT_LEVEL
        return Level(self._told)


class SlotWatch:
    """An SFU passes on whatever it is sent, a flood or numbers that SRTP cannot follow. The host
    counts none of it, so the listener watches, and goes back to the host, which has limits."""

    def __init__(self) -> None:
        self.packets = [0] * SLOTS
        """Since the last look."""
        self._looked_at = -math.inf
        self._bad_looks = [0] * SLOTS

    def has_failed(self, speaking: Sequence[bool], now: float) -> bool:
        """About once a second. `speaking` is by slot."""
        if (since_s := now - self._looked_at) < _MIN_LOOK_GAP_S:
            return False
        for slot, count in enumerate(self.packets):
            is_bad = count / since_s > MAX_PACKETS_PER_S if count else speaking[slot]
            self._bad_looks[slot] = self._bad_looks[slot] + 1 if is_bad else 0
        self.packets, self._looked_at = [0] * SLOTS, now
        return max(self._bad_looks) >= BAD_LOOKS


class SfuEnd:
    def __init__(self, links: Links, out: list[Effect]) -> None:
        self.call = 0
        """0 while there is none."""
        self.only = False
        """The host needs no copy of the voice."""
        self.sent = 0
        self.watch = SlotWatch()
        self._links = links
        self._out = out
        self._levels = LevelReports()

    def start_over(self) -> None:
        if self.call:
            self._out.append(FollowSfu(SfuHangup(self.call)))
        self.call, self.only = 0, False

    def hear(self, message: OfSfu) -> None:
        if isinstance(message, SfuOffer):
            self.start_over()
            self.call, self.watch = message.call, SlotWatch()
        if message.call != self.call or not self.call:
            return
        if isinstance(message, SfuHangup):
            self.start_over()
        elif isinstance(message, SfuOnly):
            self.only = message.only
        else:
            self._out.append(FollowSfu(message))

    def tell(self, link: Link, message: SfuReply | SfuHangup, now: float) -> None:
        if message.call == self.call:
            self._links.send(link, message, now)
            if isinstance(message, SfuHangup):
                self.start_over()

    def send(self, link: Link, packet: VoicePacket, now: float) -> None:
        """Numbered apart from the host's copy, in which a pause would look like loss."""
        if not self.call:
            return
        if (
            self.only
            and packet.level is not None
            and (level := self._levels.take(packet.level, now))
        ):
            self._links.send(link, level, now)
        self.sent += 1
        self._out.append(SendToSfu(msgspec.structs.replace(packet, sequence=self.sent % 2**16)))
