"""RTP and RTCP on a made-up clock. aiortc's own codec is the judge of the bytes."""

import pytest
from aiortc import rtp as judge
from aiortc.rtcrtpparameters import RTCRtpHeaderExtensionParameters, RTCRtpParameters
from hypothesis import given, settings
from hypothesis import strategies as st

from worldroom.replication.errors import ProtocolError
from worldroom.replication.voice.packets import VoicePacket
from worldroom.webrtc import rtp, sdp, streams

FOLLOWER = sdp.offered_audio([10, 11, 12, 13])
HOST = sdp.answering_audio(FOLLOWER, [20, 21, 22, 23])
LEVEL = RTCRtpHeaderExtensionParameters(3, "urn:ietf:params:rtp-hdrext:ssrc-audio-level")
MID = RTCRtpHeaderExtensionParameters(1, "urn:ietf:params:rtp-hdrext:sdes:mid")


class ClearWire:
    def __init__(self):
        self.sent, self.decrypted = [], 0

    def send(self, data, *, rtcp):
        self.sent.append(data)
        return True

    def decrypt(self, data, *, rtcp):
        self.decrypted += 1
        return data


def make(ours, theirs):
    wire = ClearWire()
    return streams.Streams(wire, ours, theirs, "name", 0.0), wire


def voice(number, ssrc=10, payload_type=111):
    packet = VoicePacket(number % 2**16, 960 * number % 2**32, b"opus")
    return rtp.push_rtp(packet, ssrc, payload_type, 1)


@settings(max_examples=50)
@given(
    st.builds(
        VoicePacket,
        st.integers(0, 2**16 - 1),
        st.integers(0, 2**32 - 1),
        st.binary(min_size=1, max_size=20),
        st.none() | st.integers(0, 127),
        st.booleans(),
        st.integers(0, 2**32 - 1),
    )
)
def test_rtp_survives_another_codec_that_adds_padding_and_an_extension(packet):
    extensions = judge.HeaderExtensionsMap()
    extensions.configure(RTCRtpParameters(headerExtensions=[MID, LEVEL]))
    parsed = judge.RtpPacket.parse(rtp.push_rtp(packet, 5, 109, 3), extensions)
    assert (parsed.ssrc, parsed.payload_type, parsed.payload) == (5, 109, packet.payload)
    parsed.extensions.mid, parsed.padding_size = "ab", 3
    assert rtp.pull_rtp(parsed.serialize(extensions), 3) == packet


def test_each_slots_sender_report_counts_its_packets_and_runs_on_with_its_clock():
    host, wire = make(HOST, FOLLOWER)
    for number in range(10):  # the speaker changes halfway
        packet = VoicePacket(number, (960 * number - 9600) % 2**32, b"abc", source=1 + number // 5)
        host.send(2, packet, 0.02 * number)
    host.send(0, VoicePacket(0, 1000, b"a"), 0.5)
    wire.sent.clear()
    assert host.report(1.0, wall_s=0.5)
    parsed = [judge.RtcpPacket.parse(data) for data in wire.sent]
    assert [(report.ssrc, report.sender_info) for report, _ in parsed] == [
        (20, judge.RtcpSenderInfo((2_208_988_800 << 32) + 2**31, 25_000, 1, 1)),
        (22, judge.RtcpSenderInfo((2_208_988_800 << 32) + 2**31, 48_000 - 9600, 10, 30)),
    ]
    assert all(names.chunks[0].items == [(1, b"name")] for _, names in parsed)
    assert not host.report(0.6 + streams.RECENT_S, 0.0) and len(wire.sent) == 2


def test_a_receiver_report_has_the_true_loss_and_jitter_across_a_wrap():
    host, wire = make(HOST, FOLLOWER)
    arriving = [index for index in range(200) if index % 10 != 5]
    for count, index in enumerate(arriving):
        host.receive(voice(65_500 + index), 0.02 * index + 0.005 * (count % 2))
    theirs = judge.RtcpSrPacket(10, judge.RtcpSenderInfo(0x1111_2222_3333_4444, 0, 0, 0))
    host.receive(bytes(theirs), 3.75)
    host.report(4.0, 0.0)
    [block] = judge.RtcpPacket.parse(wire.sent[0])[0].reports
    assert (block.ssrc, block.packets_lost, block.fraction_lost) == (10, 20, 25)
    assert (block.highest_sequence, block.lsr, block.dlsr) == (65_699, 0x2222_3333, 2**14)
    assert block.jitter == pytest.approx(240, abs=2)
    assert host.loss(4.0) == 0.1 and host.audio_arrives(4.0)

    host.receive(voice(65_505), 4.1)  # late, so not lost after all
    host.report(5.0, 0.0)
    [block] = judge.RtcpPacket.parse(wire.sent[1])[0].reports
    assert (block.packets_lost, block.fraction_lost) == (19, 0)
    assert host.loss(20.0) is None and not host.audio_arrives(20.0)


def test_strangers_and_floods_are_dropped_before_they_cost_a_decryption():
    host, wire = make(HOST, FOLLOWER)
    for stranger in (voice(0, ssrc=99), voice(0, ssrc=11), voice(0, payload_type=0)):
        assert host.receive(stranger, 0.0) is None
    assert wire.decrypted == 0
    taken = sum(host.receive(voice(number), 0.0) is not None for number in range(5000))
    assert taken == wire.decrypted == streams.MAX_PACKET_BURST
    assert host.receive(voice(5000), 0.02)
    wire.decrypted = 0
    for ssrc in range(100):
        host.receive(rtp.push_rtcp(rtp.Report(ssrc), "x"), 1.0 + ssrc)
    assert wire.decrypted == streams.MAX_REPORTERS


def test_a_sender_that_names_no_ssrc_is_held_to_its_first():
    host, _ = make(HOST, [sdp.Audio(it.mid, it.sends, True, None) for it in FOLLOWER])
    assert [bool(host.receive(voice(1, ssrc), 0.0)) for ssrc in (7, 8, 7)] == [True, False, True]


@given(st.lists(st.tuples(st.integers(128, 191), st.sampled_from([111, 200, 201]), st.binary())))
def test_no_bytes_from_a_peer_that_holds_the_keys_raise(packets):
    host, _ = make(HOST, FOLLOWER)
    for flags, kind, rest in packets:
        rest = rest.ljust(6, b"\0")
        host.receive(bytes([flags, kind]) + rest[:6] + (10).to_bytes(4) + rest[6:], 1.0)
        host.report(1.0, 0.0)
    assert 0 <= (host.loss(1.0) or 0) <= 1


BUNDLE_ONLY = """v=0
a=fingerprint:sha-256 AB
a=group:BUNDLE 0 1 2 3 4
m=audio 9 UDP/TLS/RTP/SAVPF 109 0
a=mid:0
a=ice-ufrag:user
a=extmap:2/recvonly urn:ietf:params:rtp-hdrext:csrc-audio-level
a=extmap:5 urn:ietf:params:rtp-hdrext:ssrc-audio-level vad=on
a=rtpmap:109 OPUS/48000/2
a=ssrc:77 cname:{x}
""" + "".join(
    f"m=audio 0 UDP/TLS/RTP/SAVPF 109\na=bundle-only\na=recvonly\na=mid:{mid}\n"
    "a=rtpmap:109 opus/48000/2\n"
    for mid in (1, 2, 3)
)
BUNDLE_ONLY += "m=application 0 UDP/DTLS/SCTP webrtc-datachannel\na=bundle-only\na=mid:4\n"


def test_sections_that_leave_the_transport_to_the_first_are_understood_and_answered_in_order():
    offer = sdp.pull_sdp(BUNDLE_ONLY)
    assert offer.audio[:2] == [
        sdp.Audio("0", True, True, 77, 109, 5),
        sdp.Audio("1", False, True, None, 109, None),
    ]
    assert "m=application 9 " in offer.data_only and "a=ice-ufrag:user" in offer.data_only
    ours = sdp.answering_audio(offer.audio, [1, 2, 3, 4])
    answer = sdp.push_sdp(offer.data_only + "a=candidate:x\r\n", ours, "name", offer)
    assert sdp.pull_sdp(answer).mids == offer.mids and sdp.pull_sdp(answer).audio == ours
    assert "a=candidate:x" in answer.split("m=")[1]


@given(st.sets(st.integers(0, BUNDLE_ONLY.count("\n")), max_size=3))
def test_an_offer_with_lines_missing_is_refused_or_keeps_its_slots(missing):
    lines = [line for at, line in enumerate(BUNDLE_ONLY.splitlines()) if at not in missing]
    try:
        assert len(sdp.pull_sdp("\n".join(lines)).audio) == 4
    except ProtocolError as error:
        assert "its " in str(error)
