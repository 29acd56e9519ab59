"""One RTP packet of Opus, and what can be known of it without decoding."""

import msgspec

SLOTS = 4
SAMPLES_PER_S = 48_000
FRAME_SAMPLES = 960
MAX_PACKET_SAMPLES = 3 * FRAME_SAMPLES
MAX_PAYLOAD_BYTES = 600
SILENT_LEVEL = 60
"""A packet this far below full scale, in dB, is silence."""
_SILK, _HYBRID, _CELT = (480, 960, 1920, 2880), (480, 960), (120, 240, 480, 960)
_FRAME_SAMPLES_BY_CONFIG = _SILK * 3 + _HYBRID * 2 + _CELT * 4


class VoicePacket(msgspec.Struct, frozen=True, gc=False):
    """May be lost, repeated or late."""

    sequence: int
    """16 bits."""
    timestamp: int
    """32 bits, in samples."""
    payload: bytes
    level: int | None = None
    """RFC 6464: from 0, the loudest, to 127. It is the sender's word."""
    marker: bool = False
    """The first after a silence or a change of speaker."""
    source: int = 0
    """From the host, the CSRC: the speaker's number in `slots`. 0 is none."""


def samples_in(payload: bytes) -> int:
    """By the table of contents of RFC 6716, section 3.1. 0 if there is none."""
    if not payload:
        return 0
    code = payload[0] & 3
    if code == 3 and len(payload) < 2:
        return 0
    frames = payload[1] & 63 if code == 3 else min(code + 1, 2)
    return frames * _FRAME_SAMPLES_BY_CONFIG[payload[0] >> 3]


def distance(start: int, end: int, bits: int) -> int:
    """The shorter way from one wrapping counter's value to another, with its sign."""
    half = 1 << bits - 1
    return (end - start + half) % (2 * half) - half
