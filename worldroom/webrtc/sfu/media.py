"""The SDP of a connection that has audio and nothing else.

What one end wrote is never passed to the other. It is read, and written afresh from these fields.
"""

from dataclasses import dataclass, replace

from worldroom.replication.errors import ProtocolError
from worldroom.webrtc import sdp
from worldroom.webrtc.link import MAX_CANDIDATES
from worldroom.webrtc.sdp import Audio

_CNAME = "voice"


@dataclass(frozen=True, slots=True)
class Media:
    ufrag: str
    password: str
    fingerprint: str
    """The algorithm, a space and the digest."""
    setup: str
    audio: list[Audio]
    candidates: list[str]
    is_lite: bool = False


def pull_media(text: str, sections: int) -> Media:
    """Raises ProtocolError."""
    session, found = sdp.split_sections(text)
    if len(found) != sections or not all(each[0].startswith("m=audio ") for each in found):
        raise ProtocolError(f"its SDP must have {sections} sections of audio, and no other")
    audio = [sdp.pull_audio(section) for section in found]
    if len({each.mid for each in audio}) != sections:
        raise ProtocolError("its SDP names a section twice")
    return replace(pull_transport(session, found[0]), audio=audio)


def pull_transport(session: list[str], section: list[str]) -> Media:
    """With no audio. Raises ProtocolError."""

    def attribute(name: str, pattern: str) -> str:
        if (value := sdp.find_line([*section, *session], f"a={name}:({pattern})")) is None:
            raise ProtocolError(f"its SDP has no usable {name}")
        return value

    return Media(
        attribute("ice-ufrag", "[A-Za-z0-9+/]{4,256}"),
        attribute("ice-pwd", "[A-Za-z0-9+/]{22,256}"),
        attribute("fingerprint", "sha-256 [0-9A-Fa-f]{2}(?::[0-9A-Fa-f]{2}){31}"),
        attribute("setup", "actpass|active|passive"),
        [],
        sdp.starting(section, ("a=candidate:",))[:MAX_CANDIDATES],
        "a=ice-lite" in session,
    )


def push_transport(media: Media) -> list[str]:
    ice = [f"a=ice-ufrag:{media.ufrag}", f"a=ice-pwd:{media.password}"]
    return [*ice, f"a=fingerprint:{media.fingerprint}", f"a=setup:{media.setup}"]


def push_media(media: Media) -> str:
    lines = ["v=0", "o=- 1 1 IN IP4 0.0.0.0", "s=-", "t=0 0"]
    lines.append("a=group:BUNDLE " + " ".join(each.mid for each in media.audio))
    lines += ["a=ice-lite"] if media.is_lite else []
    for number, audio in enumerate(media.audio):
        lines += sdp.push_audio(audio, _CNAME) + push_transport(media)
        lines += [] if number else media.candidates
    return sdp.join_lines(lines)
