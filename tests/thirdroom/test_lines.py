"""Calling and answering, between two of our own ends, on real connections."""

import asyncio
import contextlib

import pytest

from waiting import until
from worldroom.client.background import in_background
from worldroom.matrix.sync import ToDevice
from worldroom.replication.errors import ProtocolError
from worldroom.thirdroom import line
from worldroom.thirdroom.connection import Connection
from worldroom.thirdroom.descriptions import Declined, pull_description
from worldroom.thirdroom.membership import Device
from worldroom.thirdroom.signals import ANSWER, HANGUP, INVITE, pull_signal
from worldroom.webrtc.ice import IceSettings


def new_connection():
    return Connection(IceSettings.from_environment(), [])


class End:
    def __init__(self, calls):
        us, them = (
            Device("conf", user, "D", "s") for user in ("@a:x", "@b:x")[:: 1 if calls else -1]
        )
        self.line = line.Line(us, them, self._post, self._connect)
        self.sent, self.connections, self.heard = [], [], []

    async def _post(self, to, kind, content, uses_olm):
        self.sent.append(ToDevice("", kind, content))

    @contextlib.asynccontextmanager
    async def _connect(self, device):
        self.connections.append(connection := new_connection())
        connection.on_data = self.heard.append
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(connection.close)
            yield connection

    def hear(self, *messages):
        for message in messages:
            self.line.hear(pull_signal("conf", message)[1])

    def said(self, kind):
        return [each for each in self.sent if each.type == kind]


@pytest.fixture
def end(stack):
    async def start(calls):
        await stack.enter_async_context(in_background((made := End(calls)).line.run()))
        return made

    return start


async def until_data_flows(one, other):
    def has_arrived():
        one.connections[-1].send(b"hello")
        return other.heard

    assert (await until(has_arrived))[0] == b"hello"


async def test_when_both_call_the_lower_call_id_wins_and_the_other_is_replaced(end):
    ends = [await end(calls=True), await end(calls=True)]
    await until(lambda: all(each.sent for each in ends))
    winner, loser = sorted(ends, key=lambda each: each.sent[0].content["call_id"])
    won, lost = winner.sent[0], loser.sent[0]
    winner.hear(lost)
    loser.hear(won)
    [answer] = await until(lambda: loser.said(ANSWER))
    winner.hear(*loser.sent)
    loser.hear(*winner.sent)
    await until_data_flows(winner, loser)
    [hangup] = winner.said(HANGUP)
    assert (hangup.content["call_id"], hangup.content["reason"]) == (
        lost.content["call_id"],
        "replaced",
    )
    assert answer.content["call_id"] == won.content["call_id"] and not winner.said(ANSWER)
    assert (len(winner.connections), len(loser.connections)) == (1, 2)


async def test_a_lost_invite_is_tried_again_and_repeats_change_nothing(end, monkeypatch):
    monkeypatch.setattr(line, "ANSWER_WAITS_S", (0.1, 30, 30))
    caller, callee = await end(calls=True), await end(calls=False)
    await until(lambda: len(caller.sent) == 3)
    numbered = [(each.type, each.content["seq"]) for each in caller.sent]
    assert numbered == [(INVITE, 0), (HANGUP, 1), (INVITE, 0)]
    first, hangup, second = caller.sent
    callee.hear(hangup, second, first, second)
    caller.hear(*2 * await until(lambda: callee.sent))
    await until_data_flows(callee, caller)
    assert len(callee.sent) == len(callee.connections) == 1

    caller.hear(ToDevice("", HANGUP, callee.sent[0].content | {"reason": "user_hangup"}))
    await until(lambda: callee.connections[0].problem)
    assert len(caller.sent) == 3


@pytest.mark.parametrize("sdp", ["", "m=audio", "v=0\nm=video 9 UDP/TLS/RTP/SAVPF 96\na=mid:0"])
async def test_an_offer_that_cannot_be_used_is_hung_up_on(end, sdp, caplog):
    caller, callee = await end(calls=True), await end(calls=False)
    [invite] = await until(lambda: caller.sent)
    callee.hear(ToDevice("", INVITE, invite.content | {"offer": {"type": "offer", "sdp": sdp}}))
    assert [each.type for each in await until(lambda: callee.sent)] == [HANGUP]
    assert "its SDP" in caplog.text


async def test_video_is_declined_and_the_rest_connects():
    one, other = new_connection(), new_connection()
    try:
        offer = await one.offer() + "m=video 9 UDP/TLS/RTP/SAVPF 96 97\r\na=mid:2\r\n"
        answer = await other.answer(offer)
        assert pull_description(answer)[1][2] == Declined("2", "m=video 0 UDP/TLS/RTP/SAVPF 96")
        assert "a=group:BUNDLE 0 1\r\n" in answer
        with pytest.raises(ProtocolError):
            await one.take_answer(answer.replace("a=fingerprint", "a=footprint"))
        await one.take_answer(answer)
        await until(lambda: one.is_up and other.is_up)
    finally:
        await asyncio.gather(one.close(), other.close())
