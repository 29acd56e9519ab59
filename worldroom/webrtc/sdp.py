"""The audio sections of an offer or answer, which aiortc never sees.

aiortc would spend a decoder, a thread and a jitter buffer on each. It is given the data section
alone, and since all are bundled, voice uses the transport that it makes for that.
"""

import re
from dataclasses import dataclass

from worldroom.replication.errors import ProtocolError
from worldroom.replication.voice.packets import SLOTS

_LEVEL_URI = "urn:ietf:params:rtp-hdrext:ssrc-audio-level"
_TRANSPORT = ("a=ice-ufrag:", "a=ice-pwd:", "a=fingerprint:", "a=setup:")
_CANDIDATES = ("a=candidate:", "a=end-of-candidates")
_BUNDLE = "a=group:BUNDLE "
_DIRECTIONS = {
    (True, True): "a=sendrecv",
    (True, False): "a=sendonly",
    (False, True): "a=recvonly",
    (False, False): "a=inactive",
}


@dataclass(frozen=True, slots=True)
class Audio:
    """One slot, as one end describes it."""

    mid: str
    sends: bool
    receives: bool
    ssrc: int | None
    payload_type: int = 111
    level_id: int | None = 1


@dataclass(frozen=True, slots=True)
class Remote:
    """What the far end's SDP says."""

    data_only: str
    """For aiortc. It has no candidates: they go through our filter, and an early end of them
    would make ICE give up on a browser that offers only .local names."""
    candidates: list[str]
    audio: list[Audio]
    mids: list[str]
    bundle: list[str]


def offered_audio(ssrcs: list[int]) -> list[Audio]:
    return [Audio(f"v{slot}", slot == 0, True, ssrc) for slot, ssrc in enumerate(ssrcs)]


def answering_audio(offered: list[Audio], ssrcs: list[int]) -> list[Audio]:
    return [
        Audio(
            it.mid, it.receives, it.sends and slot == 0, ssrcs[slot], it.payload_type, it.level_id
        )
        for slot, it in enumerate(offered)
    ]


def pull_sdp(sdp: str) -> Remote:
    session, sections = split_sections(sdp)
    data = [section for section in sections if section[0].startswith("m=application ")]
    audio = [section for section in sections if section[0].startswith("m=audio ")]
    if len(data) != 1 or len(audio) not in (0, SLOTS) or len(sections) != 1 + len(audio):
        raise ProtocolError(
            f"its SDP must have one section for data channels, and {SLOTS} for audio or none"
        )
    mids = [_mid(section) for section in sections]
    bundle = (find_line(session, _BUNDLE + "(.*)") or "").split() if audio else mids
    if len(set(mids)) != len(mids) or sorted(bundle) != sorted(mids):
        raise ProtocolError("its SDP must bundle all its sections")
    # The first of a bundle describes the transport, and the others need not (RFC 9143).
    transport = starting(sections[mids.index(bundle[0])], _TRANSPORT)
    head, *rest = _without(data[0], (*_TRANSPORT, *_CANDIDATES, "a=bundle-only"))
    head = re.sub(r"^m=application 0 ", "m=application 9 ", head)
    data_only = [*_without(session, ("a=group:", *_CANDIDATES)), _BUNDLE + _mid(data[0]), head]
    return Remote(
        join_lines([*data_only, *rest, *transport]),
        starting(sdp.splitlines(), ("a=candidate:",)),
        [pull_audio(section) for section in audio],
        mids,
        bundle,
    )


def push_sdp(data_only: str, audio: list[Audio], cname: str, offer: Remote | None = None) -> str:
    """Adds audio to aiortc's SDP. An answer keeps the order of its offer."""
    session, [data] = split_sections(data_only)
    transport = starting(data, _TRANSPORT)
    sections = {_mid(data): _without(data, _CANDIDATES)}
    sections |= {each.mid: push_audio(each, cname) + transport for each in audio}
    mids, bundle = (offer.mids, offer.bundle) if offer else (list(sections), list(sections))
    sections[bundle[0]] += starting(data, _CANDIDATES)
    session = [*_without(session, (_BUNDLE,)), _BUNDLE + " ".join(bundle)]
    return join_lines([*session, *(line for mid in mids for line in sections[mid])])


def pull_audio(section: list[str]) -> Audio:
    opus = find_line(section, r"a=rtpmap:([0-9]{1,3}) (?i:opus)/48000/2")
    # With a marker, 64 to 95 would be taken for RTCP (RFC 5761).
    if opus is None or int(opus) > 127 or 64 <= int(opus) <= 95:
        raise ProtocolError("its audio must be Opus")
    ssrc = find_line(section, r"a=ssrc:([0-9]{1,10}) .*")
    level = find_line(section, rf"a=extmap:([1-9]|1[0-4])(?:/\w+)? {_LEVEL_URI}(?: .*)?")
    rejected = section[0].startswith("m=audio 0 ") and "a=bundle-only" not in section
    stated = (way for way, line in _DIRECTIONS.items() if line in section)
    sends, receives = (False, False) if rejected else next(stated, (True, True))
    return Audio(
        _mid(section),
        sends,
        receives,
        None if ssrc is None else int(ssrc),
        int(opus),
        None if level is None else int(level),
    )


def push_audio(audio: Audio, cname: str, *, stereo: bool = False) -> list[str]:
    lines = [
        f"m=audio 9 UDP/TLS/RTP/SAVPF {audio.payload_type}",
        "c=IN IP4 0.0.0.0",
        f"a=mid:{audio.mid}",
        _DIRECTIONS[audio.sends, audio.receives],
        "a=rtcp-mux",
        f"a=rtpmap:{audio.payload_type} opus/48000/2",  # always "2", for mono too (RFC 7587)
        f"a=fmtp:{audio.payload_type} minptime=20;useinbandfec=1" + ";sprop-stereo=1" * stereo,
        "a=ptime:20",
        "a=maxptime:60",
    ]
    if audio.level_id is not None:
        lines.append(f"a=extmap:{audio.level_id} {_LEVEL_URI}")
    if audio.sends:
        lines.append(f"a=msid:slot-{audio.ssrc} voice-{audio.ssrc}")
        lines.append(f"a=ssrc:{audio.ssrc} cname:{cname}")
    return lines


def split_sections(sdp: str) -> tuple[list[str], list[list[str]]]:
    parts: list[list[str]] = [[]]
    for line in filter(None, map(str.strip, sdp.splitlines())):
        if line.startswith("m="):
            parts.append([])
        parts[-1].append(line)
    return parts[0], parts[1:]


def _mid(section: list[str]) -> str:
    if mid := find_line(section, r"a=mid:([!-~]{1,32})"):
        return mid
    raise ProtocolError("a section of its SDP has no mid")


def find_line(lines: list[str], pattern: str) -> str | None:
    return next((found[1] for line in lines if (found := re.fullmatch(pattern, line))), None)


def starting(lines: list[str], prefixes: tuple[str, ...]) -> list[str]:
    return [line for line in lines if line.startswith(prefixes)]


def _without(lines: list[str], prefixes: tuple[str, ...]) -> list[str]:
    return [line for line in lines if not line.startswith(prefixes)]


def join_lines(lines: list[str]) -> str:
    return "\r\n".join([*lines, ""])
