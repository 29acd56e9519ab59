"""Real aiortc links, signalled by hand. These also guard each use in webrtc/internals/."""

import asyncio

import pytest
from aiohttp.test_utils import unused_port
from webrtc.ends import CALLEE, CALLER, candidates, connect

from waiting import until
from worldroom import WorldroomError
from worldroom.replication.messages import Address, Bye
from worldroom.replication.signals import Candidate, Candidates, Description, Hangup, Invite
from worldroom.webrtc.ice import LOOPBACK, IceSettings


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


async def test_a_link_closes_even_if_aiortcs_own_closing_was_cancelled_as_at_exit(end):
    caller, callee = await end(), await end()
    await connect(caller, callee)
    link = caller.link
    closing = asyncio.create_task(link._connection.close())
    link._connection.sctp.transport.stop = asyncio.Event().wait
    await asyncio.sleep(0)
    closing.cancel()
    await asyncio.wait_for(link.close(), 30)
    await link._path._agent.close()
    assert caller.ended


async def test_links_use_the_chosen_address_and_ports_and_say_when_none_is_free(end):
    ports = range((first := unused_port()), first + 1)
    caller, callee = await end(), await end(ports=ports)
    offer, answer = await connect(caller, callee)
    [offered] = candidates(answer)
    assert offered.split()[4:6] == ["127.0.0.1", str(first)]
    late = await end(ports=ports)
    late.board.dial(1, CALLEE)
    await until(lambda: late.ended)
    assert "WORLDROOM_ICE_PORTS" in late.ended.message
    hangup = await (await end(ports=ports)).answer(offer)
    assert f"No UDP port is free in {first}-{first}" in hangup.message


def test_with_loopback_alone_no_other_candidate_or_server_is_used():
    confined, free = IceSettings(LOOPBACK), IceSettings()
    line = "candidate:1 1 udp 1 {} 5000 typ host".format
    assert confined.usable_candidate(line("127.0.0.1")) and free.usable_candidate(
        line("203.0.113.5")
    )
    assert not any(confined.usable_candidate(line(host)) for host in ("203.0.113.5", "x.local"))
    assert not any(free.usable_candidate(line(it)) for it in ("::ffff:169.254.0.7", "fe80::1"))
    assert not IceSettings(("192.0.2.1",)).usable_candidate(line("::ffff:127.0.0.1"))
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
    [
        ("ICE_ADDRESSES", "localhost"),
        ("ICE_ADDRESSES", "0.0.0.0"),
        ("ICE_PORTS", "9-1"),
        ("ICE_PORTS", "1-70000"),
        ("RELAY_ONLY", "maybe"),
    ],
)
def test_a_bad_setting_names_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(f"WORLDROOM_{name}", value)
    with pytest.raises(WorldroomError, match=f"WORLDROOM_{name}"):
        IceSettings.from_environment()
