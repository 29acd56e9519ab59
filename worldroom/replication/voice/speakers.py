"""One follower's voice as it reaches the host: what is worth forwarding, and how loud it is."""

import math
from collections import deque

from worldroom.replication.allowance import Allowance
from worldroom.replication.errors import Flood
from worldroom.replication.voice import packets
from worldroom.replication.voice.packets import FRAME_SAMPLES, SAMPLES_PER_S, VoicePacket

TAIL_S = 0.2
"""Silence is forwarded for this long after speech, so that no word loses its end."""
SPEAKING_S = 0.5
"""A shorter pause is part of speaking."""
LOUDEST_LEVEL = 20
"""That of a raised voice. To claim more gains nothing."""
UNKNOWN_LEVEL = 30
DECAY_DB_PER_S = 6.0
REAL_TIME = 1.25
"""Seconds of sound that may be sent in a second, with one more saved up."""
FLOOD_PER_S = 250
_MAX_GAP = 250
"""In sequence numbers. A longer one is a new start, and not loss."""
_MAX_DRIFT_S = 1.0
_REMEMBERED = 64


class Speaker:
    """Its packets come in *runs*. Within one, they keep their spacing on every slot, so that a
    listener sees what was lost on the way here. What the host drops ends the run, and leaves no
    gap."""

    def __init__(self, visit: str, source: int, now: float, user_id: str = "") -> None:
        self.visit = visit
        self.user_id = user_id
        self.source = source
        self.received = 0
        self.run = 0
        self.on_stage = False
        self._voiced_at = -math.inf
        self._peak_db = -math.inf
        self._flood = Allowance(FLOOD_PER_S, 4 * FLOOD_PER_S, now)
        self._sound = Allowance(REAL_TIME, 1.0, now)
        self._loss = Allowance(SAMPLES_PER_S / FRAME_SAMPLES, _MAX_GAP, now)
        """No more can be lost than there was time to send."""
        self._highest = 0
        self._recent: deque[int] = deque(maxlen=_REMEMBERED)
        self._run_start: tuple[int, int, float] | None = None
        """Number, timestamp and arrival of its first packet."""

    def is_speaking(self, now: float) -> bool:
        return now - self._voiced_at < SPEAKING_S

    def loudness_db(self, now: float) -> float:
        return self._peak_db - DECAY_DB_PER_S * (now - self._voiced_at)

    def note_level(self, level: int, now: float) -> None:
        if level < packets.SILENT_LEVEL:
            held_db = self.loudness_db(now) if self.is_speaking(now) else -math.inf
            self._peak_db, self._voiced_at = max(held_db, -max(level, LOUDEST_LEVEL)), now

    def take(self, packet: VoicePacket, now: float) -> int | None:
        """The packet's sequence number without wrapping, or None to drop it.

        Raises Flood.
        """
        if not self._flood.spend(1, now):
            raise Flood("it sent far more voice than anyone speaks")
        self.received += 1
        step = packets.distance(self._highest, packet.sequence, 16)
        if abs(step) > _MAX_GAP or self.received == 1:
            self._run_start, step = None, step % 2**16
            self._recent.clear()
        elif step <= 0:
            return self._take_late(self._highest + step, packet, now)
        elif not self._loss.spend(step - 1, now):
            self._run_start = None
        self._highest += step
        self._recent.append(self._highest)
        if not (self._is_sound(packet, now) and self._is_heard(packet, now)):
            self._run_start = None
            return None
        if self._run_start is None or not self._keeps_time(packet, now):
            self._run_start = self._highest, packet.timestamp, now
            self.run += 1
        return self._highest

    def _take_late(self, number: int, packet: VoicePacket, now: float) -> int | None:
        if self._run_start is None or number in self._recent:
            return None
        too_old = number <= max(self._run_start[0], self._highest - _REMEMBERED)
        if too_old or not (self._keeps_time(packet, now) and self._is_sound(packet, now)):
            return None
        self._recent.append(number)
        return number

    def _is_sound(self, packet: VoicePacket, now: float) -> bool:
        samples = packets.samples_in(packet.payload)
        return (
            0 < samples <= packets.MAX_PACKET_SAMPLES
            and len(packet.payload) <= packets.MAX_PAYLOAD_BYTES
            and self._sound.spend(max(samples, FRAME_SAMPLES) / SAMPLES_PER_S, now)
        )

    def _is_heard(self, packet: VoicePacket, now: float) -> bool:
        self.note_level(UNKNOWN_LEVEL if packet.level is None else packet.level, now)
        return now - self._voiced_at <= TAIL_S

    def _keeps_time(self, packet: VoicePacket, now: float) -> bool:
        assert self._run_start is not None
        _, timestamp, started_at = self._run_start
        played_s = packets.distance(timestamp, packet.timestamp, 32) / SAMPLES_PER_S
        return abs(played_s - (now - started_at)) <= _MAX_DRIFT_S
