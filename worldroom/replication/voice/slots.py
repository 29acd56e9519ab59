"""A listener's four slots: who is on each, and each one's own numbering."""

import heapq
import math
from random import Random

from worldroom.replication.voice import packets
from worldroom.replication.voice.packets import FRAME_SAMPLES, SAMPLES_PER_S, SLOTS, VoicePacket
from worldroom.replication.voice.speakers import Speaker

CLEAR_LEAD_DB = 6.0
"""By this much a speaker takes a busy slot at once."""
SLIGHT_LEAD_DB = 0.5
SLIGHT_LEAD_S = 1.0
"""A smaller lead must last this long, so that two equal voices do not take turns."""


class Slot:
    __slots__ = (
        "_first",
        "_payload",
        "_run",
        "_sequence",
        "_sequence_shift",
        "_timestamp",
        "_timestamp_shift",
        "index",
        "sent_at",
        "sfu_used_at",
        "speaker",
    )

    def __init__(self, index: int, rng: Random) -> None:
        self.index = index
        self.speaker: Speaker | None = None
        self.sent_at = self.sfu_used_at = -math.inf
        self._sequence = rng.getrandbits(15)
        """The highest so far, without wrapping."""
        self._timestamp = rng.getrandbits(31)
        self._payload = b""
        """The newest."""
        self._run: int | None = None
        self._first = 0
        self._sequence_shift = self._timestamp_shift = 0

    def interrupt(self) -> None:
        """What the speaker sends meanwhile is no loss."""
        self._run = None

    def renumber(self, number: int, packet: VoicePacket, now: float) -> VoicePacket | None:
        """None for a late packet from before the speaker got this slot."""
        assert self.speaker is not None
        if starts := self._run != self.speaker.run:
            self._run, self._first = self.speaker.run, number
            self._sequence_shift = self._sequence + 1 - number
            self._timestamp_shift = self._timestamp + self._pause(now) - packet.timestamp
        elif number < self._first:
            return None
        sequence = number + self._sequence_shift
        timestamp = (packet.timestamp + self._timestamp_shift) % 2**32
        if sequence > self._sequence:
            self._sequence = sequence
        if (timestamp - self._timestamp) % 2**32 < 2**31:
            self._timestamp, self.sent_at, self._payload = timestamp, now, packet.payload
        marker, source = packet.marker or starts, self.speaker.source
        return VoicePacket(
            sequence % 2**16, timestamp, packet.payload, packet.level, marker, source
        )

    def _pause(self, now: float) -> int:
        """In samples: the time since the last packet, and at least its length."""
        if not self._payload:
            return 0
        frames = round(min(now - self.sent_at, 36_000) * SAMPLES_PER_S / FRAME_SAMPLES)
        return max(frames * FRAME_SAMPLES, packets.samples_in(self._payload))


class Slots:
    def __init__(self, rng: Random) -> None:
        self.all = [Slot(index, rng) for index in range(SLOTS)]
        self._leading_since: dict[Speaker, float] = {}

    def choose(self, loudness_db: dict[Speaker, float], now: float) -> None:
        """`loudness_db` has all who speak within hearing. Others keep a slot until it is needed."""
        seated = {slot.speaker for slot in self.all}
        waiting = [speaker for speaker in loudness_db if speaker not in seated]
        leading_since, self._leading_since = self._leading_since, {}

        def worth(slot: Slot) -> tuple[float, float]:
            if slot.speaker is None:
                return -math.inf, -math.inf
            return loudness_db.get(slot.speaker, -math.inf), max(slot.sent_at, slot.sfu_used_at, 0)

        for speaker in heapq.nlargest(SLOTS, waiting, key=loudness_db.__getitem__):
            slot = min(self.all, key=worth)
            if (lead_db := loudness_db[speaker] - worth(slot)[0]) <= SLIGHT_LEAD_DB:
                return
            since = leading_since.get(speaker, now)
            if lead_db > CLEAR_LEAD_DB or now - since >= SLIGHT_LEAD_S:
                slot.speaker = speaker
                slot.interrupt()
            else:
                self._leading_since[speaker] = since
