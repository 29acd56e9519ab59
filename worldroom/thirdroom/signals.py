"""MSC3401's to-device messages."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from worldroom.matrix.sync import ToDevice
from worldroom.replication.messages import Name, Sentence
from worldroom.thirdroom.membership import Device

INVITE, ANSWER, NEGOTIATE = "m.call.invite", "m.call.answer", "m.call.negotiate"
CANDIDATES, HANGUP = "m.call.candidates", "m.call.hangup"
STREAMS = "org.matrix.msc3077.sdp_stream_metadata"
LIFETIME_MS = 60_000
MAX_SDP_LENGTH = 60_000


class Description(msgspec.Struct, frozen=True):
    sdp: Annotated[str, Meta(max_length=MAX_SDP_LENGTH)]
    type: str = ""


class Candidate(msgspec.Struct, frozen=True):
    candidate: Sentence = ""


class Signal(msgspec.Struct, frozen=True):
    kind: str
    encrypted: bool
    call_id: Name
    device_id: Name
    sender_session_id: Name
    dest_session_id: Name
    seq: int = 0
    offer: Description | None = None
    answer: Description | None = None
    description: Description | None = None
    candidates: list[Candidate] = []
    reason: Sentence = ""


def pull_signal(conference: str, message: ToDevice) -> tuple[Device, Signal] | None:
    """With its sender. None if it is malformed."""
    known = {"kind": message.type, "encrypted": message.encrypted}
    try:
        signal = msgspec.convert(message.content | known, Signal)
    except (msgspec.MsgspecError, UnicodeError):
        return None
    return Device(conference, message.sender, signal.device_id, signal.sender_session_id), signal


def envelope(us: Device, them: Device, call_id: str, seq: int) -> dict[str, Any]:
    """`seq` counts from 0 in each call. matrix-js-sdk insists on that, and hydrogen, whose own
    count runs on through retries, stalls only on a gap."""
    return {
        "call_id": call_id,
        "version": 1,
        "conf_id": them.conference,
        "device_id": us.device_id,
        "party_id": us.device_id,
        "sender_session_id": us.session_id,
        "dest_session_id": them.session_id,
        "seq": seq,
    }


def described(key: str, kind: str, sdp: str, stream_id: str) -> dict[str, Any]:
    """A client plays only a stream that the metadata names."""
    stream = {"purpose": "m.usermedia", "audio_muted": False, "video_muted": True}
    return {key: {"type": kind, "sdp": sdp}, "lifetime": LIFETIME_MS, STREAMS: {stream_id: stream}}
