"""Voice over real links, to ourselves and to an aiortc that nothing has been done to."""

import asyncio
import random
import threading

import av
import numpy as np
import pytest
from aioice.ice import StunProtocol
from aiortc import (
    AudioStreamTrack,
    RTCBundlePolicy,
    RTCConfiguration,
    RTCPeerConnection,
    RTCSessionDescription,
)
from webrtc.ends import CALLEE, connect, opus_tone

from waiting import until
from worldroom.replication.messages import Bye
from worldroom.replication.voice.packets import VoicePacket
from worldroom.webrtc import rtp
from worldroom.webrtc.ice import LOOPBACK, IceSettings
from worldroom.webrtc.internals.path import Path
from worldroom.webrtc.streams import MAX_PACKET_BURST


def numbered(number, **fields):
    return VoicePacket(number % 2**16, number * 960 % 2**32, b"\x08voice", **fields)


async def test_packets_arrive_as_sent_on_every_slot_down_and_the_first_up(end):
    follower, host = await end(), await end()
    await connect(follower, host)
    threads, tasks = threading.active_count(), len(asyncio.all_tasks())
    down = [
        (slot, numbered(number, level=30 * slot, marker=number == 65_534, source=2**32 - 1 - slot))
        for number in range(65_534, 65_539)
        for slot in range(4)
    ]
    for slot, packet in down:
        host.board.send_voice(1, slot, packet)
        follower.board.send_voice(1, slot, numbered(packet.sequence))
    assert len(asyncio.all_tasks()) == tasks
    await until(lambda: len(follower.voice) == 20 and len(host.voice) == 5)
    assert follower.voice == down
    assert host.voice == [(0, numbered(packet.sequence)) for slot, packet in down if slot == 0]
    assert threading.active_count() <= threads

    follower.board.close(1, Bye("leaving"))
    host.board.send_voice(1, 0, numbered(65_540))
    await until(lambda: host.ended)
    assert len(follower.voice) == 20


async def test_both_ends_know_the_round_trip_in_silence_and_the_loss_in_talk(end):
    follower, host = await end(), await end()
    assert follower.status.route is None
    await connect(follower, host)
    for status in (follower.status, host.status):
        assert (status.route, status.over, status.problem) == ("direct", "udp", None)
        assert status.round_trip_s > 0 and status.loss is None and not status.audio_arrives
    numbers = (number for number in range(10**6) if number % 4)

    def has_been_reported():
        follower.board.send_voice(1, 0, numbered(next(numbers)))
        return follower.status.loss and host.status.loss and host.status.audio_arrives

    await until(has_been_reported)
    for status in (follower.status, host.status):
        assert 0.15 < status.loss < 0.35 and "of voice is being lost" in status.problem
    assert not follower.status.audio_arrives


async def test_junk_and_a_flood_leave_the_link_working(end, caplog):
    follower, host = await end(), await end()
    await connect(follower, host)
    path, ssrc, rng = follower.link._path, follower.link._ssrcs[0], random.Random(1)
    pair = path._agent._nominated[1]
    good = rtp.push_rtp(numbered(1), ssrc, 111, 1)
    for raw in (b"", b"\x80", b"\x80\xc8" + bytes(30), good, good + bytes(2000)):
        pair.protocol.transport.sendto(raw, pair.remote_addr)
    path.send(rtp.push_rtp(numbered(2), ssrc + 1, 111, 1), rtcp=False)
    path.send(rtp.push_rtp(numbered(3), ssrc, 0, 1), rtcp=False)
    for _ in range(10):
        path.send(b"\x9f\xc8\x00\x09" + rng.randbytes(40), rtcp=True)
    follower.board.send_voice(1, 0, VoicePacket(4, 0, bytes(5000)))
    follower.board.send_voice(1, 0, numbered(5))
    await until(lambda: host.voice)
    assert host.voice == [(0, numbered(5))]

    for number in range(6, 10 * MAX_PACKET_BURST):
        follower.board.send_voice(1, 0, numbered(number))
        await asyncio.sleep(0)
    follower.board.send(1, "control", b"still here")
    await until(lambda: host.data)
    assert not host.ended and not [r for r in caplog.records if r.levelname == "ERROR"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("opus/48000/2", "PCMU/8000", "must be Opus"),
        ("a=rtpmap:111", "a=rtpmap:72", "must be Opus"),
        (" v2 v3", " v2", "must bundle all"),
        ("a=mid:v3", "a=mid:v2", "must bundle all"),
        ("a=mid:v3", "", "has no mid"),
        ("m=audio", "m=video", "4 for audio or none"),
        ("a=mid:v3", "a=mid:v3\r\nm=audio 9 UDP/TLS/RTP/SAVPF 111", "4 for audio or none"),
        ("a=ice-pwd", "a=other", "malformed"),
    ],
)
async def test_an_offer_with_wrong_audio_is_told_what_is_wrong(end, old, new, complaint):
    follower, host = await end(), await end()
    follower.board.dial(1, CALLEE)
    offer = (await follower.next_signal()).offer.sdp
    hangup = await host.answer(offer.replace(old, new))
    assert hangup.code == "protocol" and complaint in hangup.message


@pytest.fixture
async def stock():
    """It is given our sockets only so that it stays on loopback."""
    connection = RTCPeerConnection(RTCConfiguration([], bundlePolicy=RTCBundlePolicy.MAX_BUNDLE))
    connection.createDataChannel("control", negotiated=True, id=0)
    path = Path(connection, IceSettings(LOOPBACK), [], None)
    path._new_socket = lambda: StunProtocol(path._agent)
    yield connection
    await connection.close()


async def call(connection, host):
    await connection.setLocalDescription(await connection.createOffer())
    accept = await host.answer(connection.localDescription.sdp)
    await connection.setRemoteDescription(RTCSessionDescription(accept.answer.sdp, "answer"))
    await until(lambda: host.opened)


async def test_an_offer_with_no_audio_makes_a_link_with_no_voice(end, stock):
    host = await end()
    await call(stock, host)
    host.board.send_voice(1, 0, numbered(1))
    assert host.status.route == "direct" and "no voice" in host.status.problem


async def test_plain_aiortc_which_offers_its_audio_first_is_heard_and_hears(end, stock):
    host = await end()
    stock.addTransceiver(AudioStreamTrack(), "sendrecv")
    *_, last = [stock.addTransceiver("audio", "recvonly") for _ in range(3)]
    await call(stock, host)
    for number, payload in enumerate(opus_tone(1000, 20)):
        host.board.send_voice(1, 3, VoicePacket(number, 960 * number, payload, 10, source=7))
    async with asyncio.timeout(30):
        *_, frame = [await last.receiver.track.recv() for _ in range(5)]
    spectrum = np.abs(np.fft.rfft(frame.to_ndarray()[0, ::2]))
    assert spectrum.argmax() * 48_000 / frame.samples == 1000

    [(slot, silence), *_] = await until(lambda: host.voice)
    assert (slot, silence.level) == (0, 127)
    assert av.CodecContext.create("libopus", "r").decode(av.Packet(silence.payload))
