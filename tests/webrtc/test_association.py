"""Our way of driving SCTP, against itself and against aiortc as it comes."""

import asyncio
from random import Random

import pytest
from webrtc.ends import connect

from waiting import until
from worldroom.bench.floor import _BareEnd
from worldroom.bench.network import Network, relaying
from worldroom.replication.voice.packets import VoicePacket
from worldroom.webrtc import batching
from worldroom.webrtc.ice import LOOPBACK, IceSettings
from worldroom.webrtc.link import Link
from worldroom.webrtc.timers import LazyTimer


def tap(end, passes=lambda: True):
    """The list that the sizes of its data packets go to."""
    association, sizes = end.link._association, []
    send = association._send
    association._send = lambda data: sizes.append(len(data)) or (passes() and send(data))
    return sizes


@pytest.mark.parametrize("far_end", ["stock", "ours"])
async def test_messages_of_every_size_arrive_whole_and_in_order_despite_loss(far_end, stack):
    rng, got, opened = Random(1), {}, asyncio.Event()

    def note(name):
        return lambda channel, data: got.setdefault((name, channel), []).append(data)

    near = Link(IceSettings(LOOPBACK), [], opened.set, note("near"), None, lambda _: None)
    stack.push_async_callback(near.close)
    if far_end == "ours":
        far = Link(IceSettings(LOOPBACK), [], lambda: None, note("far"), None, lambda _: None)
    else:
        far = _BareEnd(None)
        for name, channel in far._channels.items():
            channel.on("message", lambda data, name=name: note("far")(name, data))
        far.send = lambda name, data: far._channels[name].send(data)
    stack.push_async_callback(far._connection.close)
    relay = await stack.enter_async_context(relaying(Network(), 1))
    await near.take_answer(await relay.around(far.answer_offer)(await near.make_offer()))
    await until(lambda: opened.is_set() and far._channels["control"].readyState == "open")
    relay.network = Network(0.05, 0.004)
    sizes = [0, 1, 2, 3, 4, 30, 500, 1143, 1144, 1145, 1160, 1161, 2320, 9000]
    sent = [rng.randbytes(rng.choice(sizes)) for _ in range(150)]
    frames = [rng.randbytes(1098) for _ in sent]
    for message, frame in zip(sent, frames, strict=True):
        for end in (near, far):
            end.send("poses", frame)
            end.send("control", message)
        await asyncio.sleep(0.003)
    relay.network = Network()
    for name in ("near", "far"):
        await until(lambda name=name: len(got.get((name, "control"), ())) >= len(sent))
        assert got[name, "control"] == sent
        arrived = got[name, "poses"]
        assert len(frames) / 2 < len(arrived) == len(set(arrived)) and set(arrived) <= set(frames)


async def test_acknowledgements_and_small_messages_share_packets(end, monkeypatch):
    monkeypatch.setattr("worldroom.webrtc.internals.association.ACK_DELAY_S", 60)
    follower, host = await end(), await end()
    await connect(follower, host)
    up, down = tap(follower), tap(host)
    for turn in range(1, 11):
        follower.board.send(1, "poses", bytes(26))
        await until(lambda turn=turn: len(host.data) == turn)
        host.board.queue(1, "poses", bytes(1098))
        host.board.queue(1, "control", b'{"type":"beat","tick":12345}')
        host.board.flush()
        await until(lambda turn=turn: len(follower.data) == 2 * turn)
    assert len(up) == len(down) == 10 and max(down) <= 1232  # the least that IPv6 must carry


async def test_a_last_message_is_sent_again_if_lost_and_acknowledged_with_no_reply(end):
    follower, host = await end(), await end()
    await connect(follower, host)
    up = tap(follower, passes=lambda: False)
    follower.board.send(1, "control", b"last")
    assert len(up) == 1
    await until(lambda: not follower.link._association.has_unacknowledged_data)
    assert host.data == [("control", b"last")]
    assert follower.link._connection.sctp._rto >= 2  # or a longer round trip would never be learnt


async def test_two_records_in_one_datagram_do_not_leave_the_link_a_packet_behind(end):
    follower, host = await end(), await end()
    await connect(follower, host)
    records = []
    follower.link._association._send = records.append
    for number in range(4):
        follower.board.send(1, "poses", bytes([number]))
    for datagram, count in ((records[0], 1), (records[1] + records[2], 3), (records[3], 4)):
        assert host.link._association.receive(datagram) and len(host.data) == count


async def test_a_frozen_peer_takes_one_congestion_window_and_then_nothing_queues(end):
    follower, host = await end(), await end()
    await connect(follower, host)
    down = tap(host, passes=lambda: False)
    for _ in range(100):
        if not host.board.is_backed_up(1):
            host.board.send(1, "poses", bytes(1098))
    sctp = host.link._connection.sctp
    assert len(down) == 4 and not (sctp._outbound_queue or sctp._data_channel_queue)


async def test_a_packet_that_aiortc_chokes_on_ends_that_link(end):
    follower, host = await end(), await end()
    await connect(follower, host)
    host.link._connection.sctp._handle_data = None
    follower.board.send(1, "control", bytes(5000))
    assert (await until(lambda: host.ended)).code == "protocol"


async def test_a_lazy_timer_rings_once_at_the_time_last_set():
    loop, rung = asyncio.get_running_loop(), []
    timer = LazyTimer(lambda: rung.append(loop.time()))
    for first_s, then_s in ((0.01, 0.08), (600, 0.01)):
        timer.start(first_s)
        due = loop.time() + then_s
        timer.start(then_s)
        await until(lambda: rung)
        assert rung.pop() >= due - 0.001 and not rung
    timer.start(0.01)
    timer.cancel()
    await asyncio.sleep(0.05)
    assert not rung


async def test_voice_goes_at_once_to_a_few_and_a_listener_at_a_time_to_a_crowd():
    sent, (a, b, c) = [], (VoicePacket(n, 0, b"x") for n in range(3))
    batches = batching.VoiceBatches(lambda to, batch: sent.append((to, batch)))
    batches.add("ada", 0, a, batching.CROWD - 1)
    assert sent.pop() == ("ada", [(0, a)])
    for to, slot, packet in (("ada", 0, a), ("bob", 0, a), ("ada", 1, b)):
        batches.add(to, slot, packet, batching.CROWD)
    batches.add("ada", 0, c, batching.CROWD - 1)  # it must not overtake
    assert not sent
    await until(lambda: sent)
    assert sent == [("ada", [(0, a), (1, b), (0, c)]), ("bob", [(0, a)])]
