"""A follower's SDP, on its way to Janus."""

import contextlib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from worldroom.replication.errors import ProtocolError
from worldroom.webrtc.sdp import Audio
from worldroom.webrtc.sfu.janus import _stripped
from worldroom.webrtc.sfu.media import Media, pull_media, push_media

PRINT = "sha-256 " + ":".join(["AB"] * 32)
CANDIDATE = "a=candidate:1 1 udp 1 192.0.2.1 9 typ host"
VOICE = Media("user", "p" * 22, PRINT, "actpass", [Audio("0", True, False, 7)], [CANDIDATE])
OFFER = push_media(VOICE)


def test_it_loses_its_candidates_and_all_that_is_not_asked_for():
    assert pull_media(OFFER, 1) == VOICE
    padded = OFFER + "a=rid:h send\r\na=ssrc-group:SIM 1 2 3\r\nb=AS:90000\r\n"
    assert _stripped(padded, 1, sends=True) == replace(VOICE, candidates=[])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (OFFER + "m=video 9 UDP/TLS/RTP/SAVPF 96\r\n", "no other"),
        (OFFER.replace("sendonly", "sendrecv"), "wrong way"),
        (OFFER.replace("opus", "PCMU"), "Opus"),
        (OFFER.replace("a=ssrc:7", "a=ssrc:9999999999"), "SSRC"),
        (OFFER.replace("ufrag:user", "ufrag:us er"), "ice-ufrag"),
        ("", "sections"),
    ],
)
def test_anything_but_one_voice_is_refused(text, cause):
    with pytest.raises(ProtocolError, match=cause):
        _stripped(text, 1, sends=True)


@given(st.integers(0, len(OFFER)), st.integers(0, 30), st.text(max_size=30))
def test_a_damaged_one_is_refused_or_written_in_our_own_lines(at, length, junk):
    kinds = {line.partition(":")[0].partition(" ")[0] for line in OFFER.splitlines()}
    with contextlib.suppress(ProtocolError):
        media = _stripped(OFFER[:at] + junk + OFFER[at + length :], 1, sends=True)
        lines = push_media(media).splitlines()
        assert {line.partition(":")[0].partition(" ")[0] for line in lines} < kinds
