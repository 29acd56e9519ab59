"""Links through a real TURN server."""

import asyncio
import os
import re
import signal
import socket

import pytest
from webrtc.ends import CALLEE, connect
from webrtc.turn import coturn, ice_server

from waiting import until
from worldroom import WorldroomError
from worldroom.replication.voice.packets import VoicePacket
from worldroom.webrtc.ice import IceSettings
from worldroom.webrtc.racing import first_to_succeed
from worldroom.webrtc.rtp import push_rtp


@pytest.fixture(scope="module")
def turn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coturn")
    with coturn(folder) as (port, _), pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(folder / "tls.crt"))
        yield f"127.0.0.1:{port}"


@pytest.fixture
def silent():
    """A TURN server as it looks through a firewall that drops UDP."""
    with socket.socket(type=socket.SOCK_DGRAM) as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"turn:127.0.0.1:{deaf.getsockname()[1]}?transport=udp"


@pytest.mark.parametrize(
    ("url", "over"),
    [("turn:{}?transport=udp", "udp"), ("turn:{}?transport=tcp", "tcp"), ("turns:{}", "tls")],
)
async def test_the_way_that_answers_carries_voice_and_data(end, turn, silent, url, over):
    servers = [ice_server(silent, url.format(turn))]
    follower, host = await end(servers, relay_only=True), await end()
    await connect(follower, host)
    packet, tasks = VoicePacket(1, 960, b"opus", 20), len(asyncio.all_tasks())
    follower.board.send_voice(1, 0, packet)
    assert len(asyncio.all_tasks()) == tasks
    host.board.send_voice(1, 1, packet)
    host.board.send(1, "control", b"data")
    await until(lambda: follower.data and follower.voice and host.voice)
    assert (follower.voice, host.voice) == ([(1, packet)], [(0, packet)])
    assert (follower.status.route, follower.status.over) == ("relayed", over)
    assert (host.status.route, host.status.over) == ("relayed", "udp")


async def test_voice_does_not_pile_up_behind_a_tcp_stream_that_is_stuck(end, tmp_path):
    with coturn(tmp_path) as (port, server):
        servers = [ice_server(f"turn:127.0.0.1:{port}?transport=tcp")]
        follower, host = await end(servers, relay_only=True), await end()
        await connect(follower, host)
        server.send_signal(signal.SIGSTOP)
        os.waitpid(server.pid, os.WUNTRACED)
        packets = (VoicePacket(number, 0, bytes(600)) for number in range(5000))
        sent = [follower.link._path.send(push_rtp(it, 1, 111, 1), rtcp=False) for it in packets]
        server.send_signal(signal.SIGCONT)
        assert 0 < sum(sent) < 1000  # most of which are in the server's own receive buffer
        await until(lambda: follower.board.send_voice(1, 0, VoicePacket(1, 0, b"x")) or host.voice)
        await follower.link.close()


async def test_with_relay_only_neither_caller_nor_host_names_an_address_of_its_own(end, turn):
    servers = [ice_server(f"turn:{turn}")]
    follower, host = await end(servers, relay_only=True), await end(servers, relay_only=True)
    for sdp in await connect(follower, host):
        assert set(re.findall(r"\b\d+\.\d+\.\d+\.\d+\b", sdp)) == {"127.0.0.2", "0.0.0.0"}
    follower, host = await end(servers), await end(servers)
    for sdp in await connect(follower, host):
        assert "typ relay raddr 127.0.0.1" in sdp


async def test_relay_only_says_when_it_gets_no_relay(end, turn):
    refused = await end([ice_server(f"turn:{turn}") | {"credential": "wrong"}], relay_only=True)
    refused.board.dial(1, CALLEE)
    assert "TURN over TCP is needed" in (await until(lambda: refused.ended)).message


async def test_relay_only_does_not_enter_by_a_homeserver_with_no_turn_server(user, floor):
    ada = await user("ada", relay_only=True)
    room_id = await ada.create_world("W", scene=floor)
    with pytest.raises(WorldroomError, match="names no TURN server"):
        async with ada.join(room_id):
            pass


def test_an_argument_outranks_the_variable(monkeypatch):
    monkeypatch.setenv("WORLDROOM_RELAY_ONLY", " True")
    assert IceSettings.from_environment().relay_only
    assert not IceSettings.from_environment(relay_only=False).relay_only


def test_many_udp_servers_do_not_crowd_out_the_one_that_takes_tcp():
    urls = [f"turn:u{number}.example?transport=udp" for number in range(9)]
    relays = IceSettings().relays([ice_server(*urls, "turns:t.example", "turn:t.example")])
    assert [(relay.host[:2], relay.over) for relay in relays[:4]] == [
        ("u0", "udp"),
        ("t.", "tcp"),
        ("t.", "tls"),
        ("u1", "udp"),
    ]


async def test_of_two_relays_that_come_at_once_one_is_given_back():
    both_started, spare = asyncio.Barrier(2), []
    kept = await first_to_succeed([both_started.wait] * 2, 0, 30, spare.append)
    assert sorted([kept, *spare]) == [0, 1]
    assert await first_to_succeed([asyncio.Event().wait], 0.01, 0.03, spare.append) is None
