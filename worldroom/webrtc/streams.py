"""One link's voice streams: whose packets are taken, how many, and the reports on them.

Nothing here waits, decodes or reads a clock.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import Protocol

from worldroom.replication.allowance import Allowance
from worldroom.replication.voice.packets import SAMPLES_PER_S, VoicePacket
from worldroom.webrtc import rtp
from worldroom.webrtc.sdp import Audio

REPORT_EVERY_S = 1.0
RECENT_S = 5.0
"""How far back loss is counted, and how long after its last packet a stream is reported on."""
ARRIVING_S = 1.0
MAX_PACKETS_PER_S, MAX_PACKET_BURST = 200, 400
"""For each stream, which needs 50. More are dropped unread."""
MAX_REPORTS_PER_S, MAX_REPORT_BURST = 20, 40
MAX_REPORTERS = 16
"""SRTP keeps state for each SSRC that it has seen, so others are dropped before it sees them."""
_NTP_AT_UNIX_EPOCH_S = 2_208_988_800


class Wire(Protocol):
    def send(self, data: bytes, *, rtcp: bool) -> bool: ...
    def decrypt(self, data: bytes, *, rtcp: bool) -> bytes | None: ...


@dataclass(slots=True)
class _Outgoing:
    ssrc: int
    payload_type: int
    level_id: int | None
    packets: int = 0
    payload_bytes: int = 0
    timestamp: int = 0
    sent_at: float = -math.inf


class _Incoming:
    """Counts as in RFC 3550, appendix A."""

    def __init__(self, slot: int, ours: Audio, now: float) -> None:
        self.slot = slot
        self.payload_type = ours.payload_type
        self.level_id = ours.level_id
        self.allowance = Allowance(MAX_PACKETS_PER_S, MAX_PACKET_BURST, now)
        self.heard_at = -math.inf
        self.their_report: tuple[int, float] | None = None
        self._first = self._highest = self._received = self._timestamp = 0
        self._reported = (0, 0)
        self._jitter = 0.0

    def count(self, packet: VoicePacket, now: float) -> None:
        if self._received:
            sequence = self._highest + _signed(packet.sequence - self._highest, 16)
            self._first, self._highest = min(self._first, sequence), max(self._highest, sequence)
            if not packet.marker:  # a new voice, or one that paused, owes nothing to the last
                spacing = _signed(packet.timestamp - self._timestamp, 32)
                deviation = abs((now - self.heard_at) * SAMPLES_PER_S - spacing)
                self._jitter += (min(deviation, 2**31) - self._jitter) / 16
        else:
            self._first = self._highest = packet.sequence
        self._received += 1
        self._timestamp, self.heard_at = packet.timestamp, now

    def take_block(self, ssrc: int, now: float) -> tuple[rtp.Block, int, int]:
        """Also gives how many packets were lost since the last block, and of how many."""
        expected = self._highest - self._first + 1
        due = expected - self._reported[0]
        lost = max(0, due - (self._received - self._reported[1]))
        self._reported = (expected, self._received)
        stamp, stamped_at = self.their_report or (0, now)
        block = rtp.Block(
            ssrc,
            min(255, 256 * lost // max(due, 1)),
            expected - self._received,
            self._highest,
            int(self._jitter),
            stamp,
            int((now - stamped_at) * 2**16),
        )
        return block, lost, due


class _Loss:
    def __init__(self) -> None:
        self._counts: deque[tuple[float, int, int]] = deque(maxlen=64)

    def add(self, lost: int, due: int, now: float) -> None:
        self._counts.append((now, lost, due))

    def fraction(self, now: float) -> float | None:
        recent = [count for count in self._counts if now - count[0] <= RECENT_S]
        due = sum(count[2] for count in recent)
        return min(1.0, max(0, sum(count[1] for count in recent)) / due) if due else None


class Streams:
    def __init__(
        self, wire: Wire, ours: list[Audio], theirs: list[Audio], cname: str, now: float
    ) -> None:
        self._wire = wire
        self._cname = cname
        self._own_ssrc = ours[0].ssrc or 0
        self._outgoing: dict[int, _Outgoing] = {}
        self._incoming: dict[int | None, _Incoming] = {}
        """By SSRC. One that the SDP did not name is under None until its first packet."""
        for slot, (our, their) in enumerate(zip(ours, theirs, strict=True)):
            if our.sends and their.receives and our.ssrc is not None:
                self._outgoing[slot] = _Outgoing(our.ssrc, their.payload_type, their.level_id)
            if our.receives and their.sends:
                self._incoming.setdefault(their.ssrc, _Incoming(slot, our, now))
        self._reporters: set[bytes] = set()
        self._reports_allowed = Allowance(MAX_REPORTS_PER_S, MAX_REPORT_BURST, now)
        self._last_blocks: dict[int, rtp.Block] = {}
        self._loss_in, self._loss_out = _Loss(), _Loss()

    def audio_arrives(self, now: float) -> bool:
        return any(now - stream.heard_at <= ARRIVING_S for stream in self._incoming.values())

    def loss(self, now: float) -> float | None:
        """The worse of the two directions, or None if nobody spoke lately."""
        known = (self._loss_in.fraction(now), self._loss_out.fraction(now))
        return max((each for each in known if each is not None), default=None)

    def send(self, slot: int, packet: VoicePacket, now: float) -> None:
        if (stream := self._outgoing.get(slot)) is None:
            return
        data = rtp.push_rtp(packet, stream.ssrc, stream.payload_type, stream.level_id)
        if self._wire.send(data, rtcp=False):
            stream.packets += 1
            stream.payload_bytes += len(packet.payload)
            stream.timestamp, stream.sent_at = packet.timestamp, now

    def receive(self, data: bytes, now: float) -> tuple[int, VoicePacket] | None:
        """Takes SRTP or SRTCP. Gives the slot and the packet, if it is voice."""
        if len(data) < rtp.HEADER.size:
            return None
        if rtp.is_rtcp(data):
            self._receive_reports(data, now)
            return None
        ssrc = int.from_bytes(data[8:12])
        stream = self._incoming.get(ssrc) or self._incoming.get(None)
        if not (stream and data[1] & 127 == stream.payload_type and stream.allowance.spend(1, now)):
            return None
        if (plain := self._wire.decrypt(data, rtcp=False)) is None:
            return None
        if ssrc not in self._incoming:
            self._incoming[ssrc] = self._incoming.pop(None)
        if (packet := rtp.pull_rtp(plain, stream.level_id)) is None:
            return None
        stream.count(packet, now)
        return (stream.slot, packet) if packet.payload else None

    def report(self, now: float, wall_s: float) -> bool:
        """Sends RTCP on the streams that were in use lately. False if there are none."""
        blocks = []
        for ssrc, heard in self._incoming.items():
            if ssrc is not None and now - heard.heard_at <= RECENT_S:
                block, lost, due = heard.take_block(ssrc, now)
                blocks.append(block)
                self._loss_in.add(lost, due, now)
        reports: list[rtp.Report] = []
        for stream in self._outgoing.values():
            if (quiet_s := now - stream.sent_at) <= RECENT_S:
                ntp = int((wall_s + _NTP_AT_UNIX_EPOCH_S) * 2**32)
                timestamp = stream.timestamp + round(quiet_s * SAMPLES_PER_S)
                sent = rtp.Sent(ntp, timestamp, stream.packets, stream.payload_bytes)
                reports.append(rtp.Report(stream.ssrc, sent, [] if reports else blocks))
        if blocks and not reports:
            reports.append(rtp.Report(self._own_ssrc, None, blocks))
        for report in reports:
            self._wire.send(rtp.push_rtcp(report, self._cname), rtcp=True)
        return bool(reports)

    def _receive_reports(self, data: bytes, now: float) -> None:
        reporter = data[4:8]
        welcome = reporter in self._reporters or len(self._reporters) < MAX_REPORTERS
        if not (welcome and self._reports_allowed.spend(1, now)):
            return
        if (plain := self._wire.decrypt(data, rtcp=True)) is None:
            return
        self._reporters.add(reporter)
        ours = {stream.ssrc for stream in self._outgoing.values()}
        for report in rtp.pull_rtcp(plain):
            if report.sent and (stream := self._incoming.get(report.ssrc)):
                stream.their_report = ((report.sent.ntp >> 16) % 2**32, now)
            for block in report.blocks:
                if block.ssrc in ours:
                    self._note_block(block, now)

    def _note_block(self, block: rtp.Block, now: float) -> None:
        last = self._last_blocks.get(block.ssrc)
        if last and (due := block.highest_sequence - last.highest_sequence) > 0:
            self._loss_out.add(block.lost - last.lost, due, now)
        self._last_blocks[block.ssrc] = block


def _signed(difference: int, bits: int) -> int:
    half = 1 << bits - 1
    return (difference + half) % (2 * half) - half
