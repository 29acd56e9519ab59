"""RTP and RTCP as bytes (RFC 3550), with the level extension (RFC 6464, RFC 8285).

RTP is packed by hand, since aiortc's general codec would cost more than the encryption.
"""

import struct
from dataclasses import dataclass, field

from worldroom.replication.voice.packets import SILENT_LEVEL, VoicePacket

HEADER = struct.Struct("!BBHII")
"""Version and flags, marker and payload type, sequence number, timestamp, SSRC."""
_PADDED, _EXTENDED, _VERSION = 0x20, 0x10, 0x80
_ONE_BYTE_EXTENSIONS = b"\xbe\xde"
_LEVEL = struct.Struct("!2sHBB2x")
_FORWARDED = struct.Struct(HEADER.format + "I" + _LEVEL.format[1:])
"""With a CSRC and a level, as a host sends nearly all."""
_RTCP_HEADER = struct.Struct("!BBHI")
_SENDER_INFO = struct.Struct("!QIII")
_BLOCK = struct.Struct("!IB3sIIII")
_SENDER_REPORT, _RECEIVER_REPORT, _DESCRIPTION = 200, 201, 202


@dataclass(frozen=True, slots=True)
class Sent:
    """What a sender says of its own stream."""

    ntp: int
    timestamp: int
    packets: int
    payload_bytes: int


@dataclass(frozen=True, slots=True)
class Block:
    """What a receiver says of one stream."""

    ssrc: int
    lost_of_256: int
    """Since its last report."""
    lost: int
    highest_sequence: int
    jitter_samples: int
    last_report: int
    """The middle 32 bits of the last `Sent.ntp`, or 0."""
    since_last_report: int
    """In 1/65536 s."""


@dataclass(frozen=True, slots=True)
class Report:
    ssrc: int
    sent: Sent | None = None
    blocks: list[Block] = field(default_factory=list)


def is_rtcp(data: bytes) -> bool:
    return 192 <= data[1] <= 223


def push_rtp(packet: VoicePacket, ssrc: int, payload_type: int, level_id: int | None) -> bytes:
    flags, extras, level = _VERSION, b"", packet.level
    kind = packet.marker << 7 | payload_type
    if packet.source and level is not None and level_id is not None:
        voiced = (level < SILENT_LEVEL) << 7
        return (
            _FORWARDED.pack(
                _VERSION | _EXTENDED | 1,
                kind,
                packet.sequence,
                packet.timestamp,
                ssrc,
                packet.source,
                _ONE_BYTE_EXTENSIONS,
                1,
                level_id << 4,
                voiced | level,
            )
            + packet.payload
        )
    if packet.source:
        flags, extras = flags | 1, packet.source.to_bytes(4)
    if level is not None and level_id is not None:
        flags |= _EXTENDED
        voiced = (level < SILENT_LEVEL) << 7
        extras += _LEVEL.pack(_ONE_BYTE_EXTENSIONS, 1, level_id << 4, voiced | level)
    header = HEADER.pack(flags, kind, packet.sequence, packet.timestamp, ssrc)
    return header + extras + packet.payload


def pull_rtp(data: bytes, level_id: int | None) -> VoicePacket | None:
    """None if it is malformed. `data` holds a whole header."""
    flags, kind, sequence, timestamp, _ = HEADER.unpack_from(data)
    start, level = HEADER.size + 4 * (flags & 15), None
    if flags & _EXTENDED:
        first = start + 4
        start = first + 4 * int.from_bytes(data[first - 2 : first])
        if data[first - 4 : first - 2] == _ONE_BYTE_EXTENSIONS:
            level = _find_level(data[first:start], level_id)
    end = len(data) - (data[-1] if flags & _PADDED else 0)
    if start > end:
        return None
    source = int.from_bytes(data[12:16]) if flags & 15 else 0
    return VoicePacket(sequence, timestamp, data[start:end], level, kind > 127, source)


def push_rtcp(report: Report, cname: str) -> bytes:
    """The report and the sender's name, as one compound packet."""
    body = b""
    if sent := report.sent:
        counts = (sent.timestamp, sent.packets, sent.payload_bytes)
        body = _SENDER_INFO.pack(sent.ntp % 2**64, *(count % 2**32 for count in counts))
    for block in report.blocks:
        body += _BLOCK.pack(
            block.ssrc,
            block.lost_of_256,
            max(-(2**23), min(block.lost, 2**23 - 1)).to_bytes(3, signed=True),
            block.highest_sequence % 2**32,
            block.jitter_samples,
            block.last_report,
            block.since_last_report % 2**32,
        )
    name = bytes([1, len(cname)]) + cname.encode()
    name += bytes(4 - len(name) % 4)
    kind = _SENDER_REPORT if sent else _RECEIVER_REPORT
    return _frame(kind, len(report.blocks), report.ssrc, body) + _frame(
        _DESCRIPTION, 1, report.ssrc, name
    )


def pull_rtcp(data: bytes) -> list[Report]:
    """The sender and receiver reports that are whole."""
    reports, at = [], 0
    while at + _RTCP_HEADER.size <= len(data):
        flags, kind, words, ssrc = _RTCP_HEADER.unpack_from(data, at)
        body = data[at + _RTCP_HEADER.size : at + 4 + 4 * words]
        at += 4 + 4 * words
        start = _SENDER_INFO.size if kind == _SENDER_REPORT else 0
        end = start + (flags & 31) * _BLOCK.size
        if kind in (_SENDER_REPORT, _RECEIVER_REPORT) and end <= len(body):
            blocks = [
                Block(about, fraction, int.from_bytes(lost, signed=True), *rest)
                for about, fraction, lost, *rest in _BLOCK.iter_unpack(body[start:end])
            ]
            sent = Sent(*_SENDER_INFO.unpack_from(body)) if start else None
            reports.append(Report(ssrc, sent, blocks))
    return reports


def _frame(kind: int, count: int, ssrc: int, body: bytes) -> bytes:
    return _RTCP_HEADER.pack(_VERSION | count, kind, 1 + len(body) // 4, ssrc) + body


def _find_level(extensions: bytes, level_id: int | None) -> int | None:
    at = 0
    while at + 1 < len(extensions):
        head = extensions[at]
        if head >> 4 == level_id:
            return extensions[at + 1] & 127
        at += 2 + (head & 15) if head else 1  # a zero is padding
    return None
