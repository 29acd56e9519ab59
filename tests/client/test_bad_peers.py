"""A real host, and peers that break the rules."""

import asyncio
import json

import pytest

import worldroom
from waiting import until
from worldroom.matrix.session import v3
from worldroom.matrix.signalling import send_signal
from worldroom.replication import signals
from worldroom.replication.messages import MAX_CONTROL_BYTES, Address


async def exchange(client, room_id, host, signal, **changes):
    """Sends one signal to the host's visit, and gives the content of its reply."""
    session = client._session
    me = Address(session.user_id, session.device_id, "c" * 16)
    content = signals.push_signal(room_id, me, host.visit, signal) | changes
    await send_signal(session, {host.user_id: host.device_id}, signal.event_type, content)
    since = ""
    async with asyncio.timeout(30):
        while True:
            batch = await session.request("GET", f"{v3('sync')}?timeout=5000{since}")
            since = f"&since={batch['next_batch']}"
            if events := batch.get("to_device", {}).get("events"):
                return events[0]["content"]


INVITE = signals.Invite(signals.Description("offer", "v=0"), call_id="c")


async def test_an_offer_from_outside_the_room_is_refused(hosted, user):
    room_id, _, bot = hosted
    reply = await exchange(await user("stranger"), room_id, bot._stay.visit.peer.me, INVITE)
    assert reply["dev.worldroom.code"] == "not_member" and "answer" not in reply
    assert not bot._stay.visit._switchboard._calls


async def test_an_offer_of_another_version_is_told_which_end_to_update(hosted):
    room_id, owner, bot = hosted
    version = {"dev.worldroom.protocol": 2}
    reply = await exchange(owner, room_id, bot._stay.visit.peer.me, INVITE, **version)
    assert "Update worldroom on the host" in reply["dev.worldroom.message"]


async def test_joining_a_host_of_another_version_fails_and_starts_no_rival(
    hosted, user, monkeypatch
):
    room_id, _, bot = hosted

    def push_as_newer(room, sender, *rest):
        newer = {"dev.worldroom.protocol": 2} if sender == bot._stay.visit.peer.me else {}
        return signals.push_signal(room, sender, *rest) | newer

    monkeypatch.setattr("worldroom.client.courier.push_signal", push_as_newer)
    with pytest.raises(worldroom.Refused, match=r"version 2.*Update worldroom on this client"):
        async with (await user("ada")).join(room_id):
            pass


@pytest.mark.parametrize(
    ("channel", "data"),
    [
        ("poses", b"\x01short"),
        ("control", b"\xff\xfe"),
        ("control", json.dumps({"type": "beat", "pad": "x" * MAX_CONTROL_BYTES}).encode()),
        ("control", b'{"type":"spawn","id":1,"card":"c","spec":{"translation":[NaN,0,0]}}'),
    ],
    ids=["malformed pose", "malformed control", "oversized", "non-finite"],
)
async def test_a_bad_frame_closes_that_link_and_the_host_plays_on(
    hosted, user, enter, channel, data
):
    room_id, _, bot = hosted
    good = await enter(await user("good"), room_id, can_host=False)
    bad = await enter(await user("bad"), room_id, can_host=False)
    goods_link, peer = good._stay.visit.peer.follower.link, bad._stay.visit.peer
    bad._stay.visit._switchboard.send(peer.follower.link.id, channel, data)
    await until(lambda: peer.problem and "broke the protocol" in peer.problem)
    card = await good.spawn({})
    assert good._stay.visit.peer.follower.link is goods_link
    await until(lambda: list(bot.cards) == [card.id])
