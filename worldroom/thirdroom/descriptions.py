"""The SDP of a call: audio, a data channel, or both, in any order. Anything else is declined."""

import contextlib
import re
from dataclasses import dataclass
from typing import TypeAlias

from worldroom.replication.errors import ProtocolError
from worldroom.thirdroom.wire import MAX_PACKET_BYTES
from worldroom.webrtc import sdp
from worldroom.webrtc.sdp import Audio
from worldroom.webrtc.sfu.media import Media, pull_transport, push_transport

MAX_SECTIONS = 16
SCTP_PORT = 5000
_DATA = "UDP/DTLS/SCTP webrtc-datachannel"


@dataclass(frozen=True, slots=True)
class Data:
    mid: str
    port: int = SCTP_PORT


@dataclass(frozen=True, slots=True)
class Declined:
    mid: str
    line: str
    """Its m= line, with port 0."""


Section: TypeAlias = Audio | Data | Declined


def pull_description(text: str) -> tuple[Media, list[Section]]:
    """Raises ProtocolError."""
    session, found = sdp.split_sections(text)
    if len(found) > MAX_SECTIONS:
        raise ProtocolError(f"its SDP has more than {MAX_SECTIONS} sections")
    sections = list(map(_pull_section, found))
    if len({each.mid for each in sections}) != len(sections):
        raise ProtocolError("its SDP names a section twice")
    for lines, section in zip(found, sections, strict=True):
        if not isinstance(section, Declined):
            return pull_transport(session, lines), sections
    raise ProtocolError("its SDP has neither Opus nor a data channel")


def push_description(transport: Media, sections: list[Section], version: int) -> str:
    used = [each.mid for each in sections if not isinstance(each, Declined)]
    lines = ["v=0", f"o=- 1 {version} IN IP4 0.0.0.0", "s=-", "t=0 0"]
    lines += ["a=group:BUNDLE " + " ".join(used), "a=msid-semantic:WMS *"]
    for section in sections:
        if isinstance(section, Audio):
            lines += sdp.push_audio(section, "bridge", stereo=True)
        else:
            head = f"m=application 9 {_DATA}" if isinstance(section, Data) else section.line
            lines += [head, "c=IN IP4 0.0.0.0", f"a=mid:{section.mid}"]
        if isinstance(section, Data):
            lines += [f"a=sctp-port:{SCTP_PORT}", f"a=max-message-size:{4 * MAX_PACKET_BYTES}"]
        if section.mid in used:
            lines += push_transport(transport)
            lines += transport.candidates if section.mid == used[0] else []
    return sdp.join_lines(lines)


def _pull_section(lines: list[str]) -> Section:
    head = re.fullmatch(r"m=(\w{1,16}) ([0-9]{1,5}) ([\w/]{1,32} [\w-]{1,32})(?: .*)?", lines[0])
    if head is None or (mid := sdp.find_line(lines, r"a=mid:([!-~]{1,32})")) is None:
        raise ProtocolError("a section of its SDP is malformed")
    if head[2] != "0" or "a=bundle-only" in lines:
        if head[1] == "application" and head[3] == _DATA:
            port = int(sdp.find_line(lines, r"a=sctp-port:([0-9]{1,5})") or SCTP_PORT)
            return Data(mid, port % 2**16)
        if head[1] == "audio":
            with contextlib.suppress(ProtocolError):
                return sdp.pull_audio(lines)
    return Declined(mid, f"m={head[1]} 0 {head[3]}")
