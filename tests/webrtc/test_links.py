"""Real aiortc links, signalled by hand. These also guard each use in webrtc/internals.py."""

import asyncio
import contextlib
import socket
import subprocess
import time

import pytest
from aiohttp.test_utils import unused_port

from waiting import until
from worldroom import WorldroomError
from worldroom.client.background import in_background
from worldroom.replication.messages import Address, Bye
from worldroom.replication.signals import Candidate, Candidates, Description, Hangup, Invite
from worldroom.testing import Homeserver
from worldroom.webrtc.ice import LOOPBACK, IceSettings
from worldroom.webrtc.switchboard import Switchboard

CALLER, CALLEE = Address("@a:x", "A", "a" * 16), Address("@b:x", "B", "b" * 16)


class End:
    def __init__(self):
        self.signals, self.data, self.voice, self.admitted = [], [], [], 0
        self.opened, self.ended = False, None

    def admit(self, caller, version):
        self.admitted += 1
        return 1

    def link_opened(self, link_id):
        self.opened = True

    def link_data(self, link_id, channel, data):
        self.data.append((channel, data))

    def link_voice(self, link_id, slot, packet):
        self.voice.append((slot, packet))

    def link_ended(self, link_id, why):
        self.ended = self.ended or why
        self.board.close(link_id, why)

    def signal(self, to, signal):
        self.signals.append(signal)

    async def next_signal(self):
        await until(lambda: self.signals)
        return self.signals.pop(0)


@pytest.fixture
def end(stack):
    async def make(servers=(), **settings):
        made, stopping = End(), asyncio.Event()

        async def ice_servers():
            return list(servers)

        async def run():
            async with asyncio.TaskGroup() as tasks:
                made.board = Switchboard(
                    made, IceSettings(LOOPBACK, **settings), ice_servers, tasks
                )
                await stopping.wait()
                made.board.close(1, Bye("leaving"))

        await stack.enter_async_context(in_background(run(), stop=stopping.set))
        await until(lambda: hasattr(made, "board"))
        return made

    return make


async def connect(caller, callee):
    caller.board.dial(1, CALLEE)
    invite = await caller.next_signal()
    callee.board.receive(CALLER, 1, invite)
    accept = await callee.next_signal()
    caller.board.receive(CALLEE, 1, accept)
    await until(lambda: caller.opened and callee.opened)
    return candidates(invite.offer.sdp), candidates(accept.answer.sdp)


def candidates(sdp):
    return [line[2:] for line in sdp.splitlines() if line.startswith("a=candidate")]


def without_candidates(description):
    lines = [line for line in description.sdp.splitlines() if "a=candidate" not in line]
    return Description(description.type, "\r\n".join(lines))


async def test_both_channels_carry_data_and_the_last_words_arrive_before_the_close(end):
    caller, callee = await end(), await end()
    await connect(caller, callee)
    caller.board.send(1, "poses", b"pose")
    caller.board.send(1, "control", bytes(100_000))
    caller.board.send(1, "control", b"bye")
    assert caller.board.is_backed_up(1)
    caller.board.close(1, Bye("leaving"))
    await until(lambda: callee.ended)
    assert callee.data == [("poses", b"pose"), ("control", bytes(100_000)), ("control", b"bye")]


async def test_candidates_before_the_invite_and_every_signal_twice_make_one_link(end):
    caller, callee = await end(), await end()
    caller.board.dial(1, CALLEE)
    invite = await caller.next_signal()
    lines = [
        "",
        "junk",
        "candidate:1 1 udp 1 a-name.local 9 typ host",
        *candidates(invite.offer.sdp),
    ]
    trickled = Candidates([Candidate(line) for line in lines], call_id=invite.call_id)
    bare = Invite(without_candidates(invite.offer), call_id=invite.call_id)
    for signal in (trickled, trickled, bare, bare):
        callee.board.receive(CALLER, 1, signal)
    accept = await callee.next_signal()
    # With no candidates in the answer either, only the trickled ones can connect the two.
    accept = type(accept)(without_candidates(accept.answer), call_id=accept.call_id)
    for _ in range(2):
        caller.board.receive(CALLEE, 1, accept)
    await until(lambda: caller.opened and callee.opened)
    callee.board.receive(CALLER, 1, bare)
    assert callee.admitted == 1 and not callee.signals and not callee.ended


async def test_an_invite_that_comes_after_its_hangup_is_ignored(end):
    callee = await end()
    callee.board.receive(CALLER, 1, Hangup(call_id="c"))
    callee.board.receive(CALLER, 1, Invite(Description("offer", "v=0"), call_id="c"))
    assert callee.admitted == 0


async def test_a_third_party_cannot_hang_up_a_call(end):
    caller = await end()
    caller.board.dial(1, CALLEE)
    hangup = Hangup(code="full", call_id=(await caller.next_signal()).call_id)
    caller.board.receive(Address("@c:x", CALLEE.device_id, CALLEE.visit), 1, hangup)
    assert caller.ended is None
    caller.board.receive(CALLEE, 1, hangup)
    assert caller.ended.code == "full"


@pytest.mark.parametrize("sdp", ["", "m=application", "v=0\r\nm=video 9 UDP/TLS/RTP/SAVPF 96"])
async def test_a_malformed_offer_is_hung_up_on(end, sdp):
    callee = await end()
    callee.board.receive(CALLER, 1, Invite(Description("offer", sdp), call_id="c"))
    assert (await callee.next_signal()).code == "protocol"


async def test_a_message_without_end_closes_the_link(end):
    caller, callee = await end(), await end()
    await connect(caller, callee)
    sctp = caller.board._by_link[1].link._connection.sctp
    await sctp._send(0, 53, bytes(1_200_000))
    sctp._outbound_queue[-1].flags = 0  # the last fragment no longer says that it is
    await sctp._send(1, 53, b"still here", ordered=False)
    await until(lambda: callee.ended)
    assert callee.ended.code == "protocol" and not callee.data


async def test_links_use_the_chosen_address_and_ports_and_say_when_none_is_free(end):
    ports = range((first := unused_port()), first + 1)
    caller, callee = await end(), await end(ports=ports)
    _, [offered] = await connect(caller, callee)
    assert offered.split()[4:6] == ["127.0.0.1", str(first)]
    late = await end(ports=ports)
    late.board.dial(1, CALLEE)
    await until(lambda: late.ended)
    assert "WORLDROOM_ICE_PORTS" in late.ended.message


def test_with_loopback_alone_no_other_candidate_or_server_is_used():
    confined, free = IceSettings(LOOPBACK), IceSettings()
    line = "candidate:1 1 udp 1 {} 5000 typ host".format
    assert confined.usable_candidate(line("127.0.0.1")) and free.usable_candidate(
        line("203.0.113.5")
    )
    assert not any(confined.usable_candidate(line(host)) for host in ("203.0.113.5", "x.local"))
    urls = [
        "turns:t.example:443",
        "turn:t.example?transport=udp",
        "turn:[bad",
        "stun:s?transport=udp",
    ]
    servers = [{"urls": urls, "username": "u", "credential": "p"}]
    assert confined.relays(servers) == [] == free.relays([])
    assert confined.stun_server(servers) is None is free.stun_server([])
    assert free.stun_server(servers) == ("t.example", 3478)
    assert [(it.port, it.over) for it in free.relays(servers)] == [(3478, "udp"), (443, "tls")]


def test_the_demo_leaves_loopback_only_for_firefox_and_never_against_a_choice():
    firefox = "v=0\r\no=mozilla...THIS_IS_SDPARTA-99.0 1 0 IN IP4 0.0.0.0"
    demo = IceSettings().for_one_machine()
    assert demo.for_offer("v=0\r\no=- 1 2 IN IP4 127.0.0.1").addresses == LOOPBACK
    assert demo.for_offer(firefox).addresses is None
    assert IceSettings(LOOPBACK).for_one_machine().for_offer(firefox).addresses == LOOPBACK


@pytest.mark.parametrize(
    ("name", "value"),
    [("ADDRESSES", "localhost"), ("ADDRESSES", "0.0.0.0"), ("PORTS", "9-1"), ("PORTS", "1-70000")],
)
def test_a_bad_setting_names_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(f"WORLDROOM_ICE_{name}", value)
    with pytest.raises(WorldroomError, match=f"WORLDROOM_ICE_{name}"):
        IceSettings.from_environment()


@pytest.fixture
def coturn(tmp_path):
    port = unused_port()
    options = (
        f"-n -L 127.0.0.1 -E 127.0.0.1 -p {port} -r test --use-auth-secret --no-tls --no-dtls "
        "--static-auth-secret=shared --allow-loopback-peers --no-cli --log-file=stdout"
    )
    files = [f"--pidfile={tmp_path / 'pid'}", f"--userdb={tmp_path / 'users'}"]
    with subprocess.Popen(
        ["turnserver", *options.split(), *files], stdout=subprocess.DEVNULL
    ) as run:
        try:
            for _ in range(200):
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield port
        finally:
            run.terminate()


async def test_the_homeservers_turn_server_carries_a_world(coturn, tmp_path, user, floor):
    config = {
        "turn_uris": [f"turn:127.0.0.1:{coturn}?transport=udp"],
        "turn_shared_secret": "shared",
    }
    with Homeserver(tmp_path / "server", config=config) as server:
        ada, bob = await user("ada", server), await user("bob", server)
        bob._account.ice = IceSettings(LOOPBACK, relay_only=True)
        room_id = await ada.create_world("W", scene=floor, public=True)
        async with ada.join(room_id) as host, bob.join(room_id) as relayed:
            card = await relayed.spawn({})
            await until(lambda: card.id in host.cards)
            [call] = relayed._stay.visit._switchboard._calls.values()
            offered = candidates(call.link._connection.localDescription.sdp)
            assert [line.split()[7] for line in offered] == ["relay"]
