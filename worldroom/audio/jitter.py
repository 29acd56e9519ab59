"""One speaker's packets, as they come, turned into a frame every 20 ms. It is handed the time.

A packet's *transit* is its arrival less its timestamp. The least recent transit is the network at
its best, and follows the drift between the two clocks. Sound plays a *delay* after that, and the
delay is steered to cover nearly all the lateness lately seen.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from worldroom.audio import stretching
from worldroom.audio.frames import FRAME_S, Samples, ramped, rms
from worldroom.audio.opus import Decoder
from worldroom.replication.voice.packets import (
    FRAME_SAMPLES,
    MAX_PACKET_SAMPLES,
    SAMPLES_PER_S,
    VoicePacket,
    samples_in,
)

MARGIN_S = 0.025
"""Beyond the lateness seen. A packet can be needed a frame before it plays."""
FIRST_DELAY_S = 0.05
"""The least, until there are packets enough to judge by."""
MAX_DELAY_S = 0.4
MAX_PACKETS = 250
"""Past this, the oldest is dropped."""
MAX_CONCEALED_FRAMES = 6
_REMEMBERED_PACKETS = 150
_ENOUGH_PACKETS = 25
_LATE_PART = 0.02
_SLACK_S = 0.025
"""More than a frame, since frames are asked for on another clock than they are sent on."""
_CAUGHT_UP_S = 0.01
_JUMP_S = 5.0
"""A transit that changes by this much is another timeline."""
_EARLY_S = 1.0
_PAUSE_RMS = 0.002
_SHORTEST_FRAME = 120


@dataclass(frozen=True, slots=True)
class _Held:
    packet: VoicePacket
    count: int


class JitterBuffer:
    def __init__(self) -> None:
        self.concealed = 0
        """Frames made up or recovered, the ends of speech included."""
        self._decoder = Decoder()
        self._held: dict[int, _Held] = {}
        """By place: the timestamp, unwrapped."""
        self._newest: tuple[int, int] | None = None
        """A timestamp and its place."""
        self._transits: deque[float] = deque(maxlen=_REMEMBERED_PACKETS)
        self._lateness: deque[float] = deque(maxlen=_REMEMBERED_PACKETS)
        self._least_transit = 0.0
        self._next: int | None = None
        """The place up to which all is decoded or given up."""
        self._pushed = self._sequence = 0
        """The sequence numbers last pushed and last decoded."""
        self._playing = False
        self._guessed = 0
        self._hurrying = False
        self._ready = np.zeros(0, np.float32)

    @property
    def target_s(self) -> float:
        seen = sorted(self._lateness, reverse=True) or [0.0]
        least = FIRST_DELAY_S if len(seen) < _ENOUGH_PACKETS else 0.0
        return min(max(seen[int(len(seen) * _LATE_PART)] + MARGIN_S, least), MAX_DELAY_S)

    def start_over(self) -> None:
        """The next packet has other numbers. What is held still plays first."""
        self._newest = None

    def push(self, packet: VoicePacket, now: float) -> None:
        if not 0 < (count := samples_in(packet.payload)) <= MAX_PACKET_SAMPLES:
            return
        place = self._place_of(packet, now)
        if place in self._held:
            return
        transit = now - place / SAMPLES_PER_S
        self._transits.append(transit)
        self._least_transit = min(self._transits)
        # After a loss, this packet stands in for the one before it, with its FEC.
        follows_loss = packet.sequence == (self._pushed + 2) % 2**16 and not packet.marker
        self._pushed = packet.sequence
        self._lateness.append(transit - self._least_transit + follows_loss * count / SAMPLES_PER_S)
        if self._next is None or place >= self._next:
            self._held[place] = _Held(packet, count)
            if len(self._held) > MAX_PACKETS:
                del self._held[min(self._held)]

    def pull(self, now: float) -> Samples | None:
        """The frame that starts at `now`, or None in a silence."""
        while len(self._ready) < FRAME_SAMPLES:
            more = self._more(now + len(self._ready) / SAMPLES_PER_S)
            if more is None and not len(self._ready):
                return None
            if more is None:
                more = np.zeros(FRAME_SAMPLES - len(self._ready), np.float32)
            self._ready = np.concatenate([self._ready, more])
        frame, self._ready = self._ready[:FRAME_SAMPLES], self._ready[FRAME_SAMPLES:]
        return frame

    def _place_of(self, packet: VoicePacket, now: float) -> int:
        if self._newest is not None:
            ahead = (packet.timestamp - self._newest[0] + 2**31) % 2**32 - 2**31
            place = self._newest[1] + ahead
            late_s = now - place / SAMPLES_PER_S - self._least_transit
            if -_EARLY_S < late_s < _JUMP_S:
                if ahead > 0:
                    self._newest = packet.timestamp, place
                    if packet.marker:  # a host times each silence by its own clock
                        self._transits.clear()
                return place
        # Room is left for packets of the new timeline that this one overtook.
        ends = [self._next or 0, *(place + held.count for place, held in self._held.items())]
        place = max(ends) + SAMPLES_PER_S
        self._newest = packet.timestamp, place
        self._transits.clear()
        return place

    def _more(self, at: float) -> Samples | None:
        """What plays from `at` on. It may be empty."""
        first = min(self._held, default=None)
        if not self._playing:
            if first is None or self._spare_s(first, at) < 0:
                return None
            self._playing, self._next = True, first
        assert self._next is not None
        if first is None:
            return self._guess()
        if first <= self._next:
            return self._decode(first, at)
        after, hole = self._held[first], first - self._next
        follows_on = after.packet.sequence == (self._sequence + 1) % 2**16
        if follows_on or hole > MAX_CONCEALED_FRAMES * FRAME_SAMPLES or hole % _SHORTEST_FRAME:
            self._playing = False  # a silence, or too much lost to make up
            return self._ready[:0]
        spare_s = self._spare_s(self._next, at)
        if spare_s < 0 and self._guessed < MAX_CONCEALED_FRAMES - 1:  # it may yet come
            return self._guess()
        count = min(hole, FRAME_SAMPLES)
        if self._guessed and spare_s >= FRAME_S:  # a guess has already stood for it
            self._next, self._guessed = self._next + count, self._guessed - 1
            return self._ready[:0]
        self.concealed += 1
        if hole <= after.count:
            self._next = first
            return self._decoder.recover(after.packet.payload, hole)
        self._next += count
        return self._decoder.conceal(count)

    def _spare_s(self, place: int, at: float) -> float:
        """By how much the delay is over the target, if that place plays at that time."""
        return at - place / SAMPLES_PER_S - self._least_transit - self.target_s

    def _decode(self, place: int, at: float) -> Samples:
        held = self._held.pop(place)
        samples = self._decoder.decode(held.packet.payload, held.count)
        self._next, self._sequence, self._guessed = place + held.count, held.packet.sequence, 0
        spare_s = self._spare_s(place, at)
        self._hurrying = spare_s > (_CAUGHT_UP_S if self._hurrying else _SLACK_S)
        can_hurry = self._hurrying and self._next in self._held
        if can_hurry and spare_s > held.count / SAMPLES_PER_S and rms(samples) < _PAUSE_RMS:
            return samples[:0]
        if len(samples) < stretching.NEEDED_SAMPLES:
            return samples
        if can_hurry:
            return stretching.shortened(samples)
        return stretching.lengthened(samples) if spare_s < -_SLACK_S / 5 else samples

    def _guess(self) -> Samples:
        """Buys time: the packet that is missing still plays if it comes."""
        self._guessed += 1
        self.concealed += 1
        samples = self._decoder.conceal(FRAME_SAMPLES)
        if self._guessed < MAX_CONCEALED_FRAMES:
            return samples
        self._playing = False
        return ramped(samples, 1, 0)
