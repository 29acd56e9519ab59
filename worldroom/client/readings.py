"""What one login's visits have done so far. Plain sums, since they are kept for every packet."""

import bisect
from collections import Counter
from dataclasses import dataclass, field

from worldroom.replication.effects import Channel, Close
from worldroom.replication.messages import Address
from worldroom.replication.peer import Peer
from worldroom.replication.voice.packets import VoicePacket

TICK_BOUNDS_S = (
    0.0005,
    *(ms / 1000 for ms in (*range(1, 11), 12, 14, 16, 20, 25, 33, 50, 100, 250)),
    1.0,
)


@dataclass(slots=True)
class Traffic:
    """One direction. Bytes are those of messages and Opus frames, with no headers."""

    sizes: dict[str, int] = field(default_factory=lambda: {"control": 0, "poses": 0, "voice": 0})
    voice_packets: int = 0

    def add(self, channel: Channel, data: bytes) -> None:
        self.sizes[channel] += len(data)

    def add_voice(self, packet: VoicePacket) -> None:
        self.sizes["voice"] += len(packet.payload)
        self.voice_packets += 1


class Readings:
    """It outlives links and visits, so no count ever falls."""

    def __init__(self) -> None:
        self.sent = Traffic()
        self.received = Traffic()
        self.ticks = [0] * (len(TICK_BOUNDS_S) + 1)
        """Per bound, and then above them all."""
        self.tick_total_s = 0.0
        self.failovers = Counter({"lost": 0, "handover": 0})
        self.checkpoints = Counter({"written": 0, "failed": 0})
        self.unsaved_since: dict[str, float] = {}
        """By room ID, on the monotonic clock. A world that sleeps unsaved stays in it."""


class Meter:
    """Takes the readings that need one visit's history."""

    def __init__(self, readings: Readings, peer: Peer) -> None:
        self._readings = readings
        self._peer = peer
        self._host: Address | None = None
        self._link_id: int | None = None
        self._was_lost = False

    def ticked(self, took_s: float) -> None:
        readings, follower = self._readings, self._peer.follower
        if self._peer.host:
            readings.ticks[bisect.bisect_left(TICK_BOUNDS_S, took_s)] += 1
            readings.tick_total_s += took_s
        if follower.host is None or follower.link is None or follower.link.id == self._link_id:
            return
        if self._host not in (None, follower.host):
            readings.failovers["lost" if self._was_lost else "handover"] += 1
        self._host, self._link_id, self._was_lost = follower.host, follower.link.id, False

    def link_closed(self, close: Close) -> None:
        if close.link == self._link_id:
            self._was_lost = close.why.code == "silent"
