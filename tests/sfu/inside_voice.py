"""Python peers through real Janus. test_through_janus.py runs this."""

import asyncio
import contextlib
import itertools
import json

import msgspec
import pytest
from client.test_voice import (  # noqa: F401
    ears,
    hears,
    pair,
    stand,
    test_a_voice_comes_from_its_side_as_loud_as_the_model_says,
    test_of_six_the_four_nearest_are_heard_and_beyond_earshot_only_the_stage,
)
from janus_server import SECRET
from sfu.rig import visit_of

from signals import hear_until, speaking, tone
from waiting import until
from worldroom.matrix.session import v3
from worldroom.replication import effects
from worldroom.replication.voice.packets import VoicePacket
from worldroom.webrtc.sfu.janus_session import Declined, open_session


@pytest.fixture
async def hosted(only_janus, enter, user):
    """In the host's place, an unseen follower listens."""
    room_id, owner, _ = only_janus
    return room_id, owner, await enter(await user("ear"), room_id, avatar=False, can_host=False)


class Cheat:
    """A changed client. One talks to Janus and tells the host nothing. The other takes whatever
    Janus sends, whomever the host has named."""

    def __init__(self, mouth, ear, monkeypatch):
        self.arrived = self.sent = 0
        self._caller = mouth._stay.visit._sfu_caller
        self._end = ears(mouth).sfu
        monkeypatch.setattr(ears(ear), "receive_from_sfu", self._take)

    def _take(self, *_):
        self.arrived += 1

    async def talk(self):
        while True:
            self._end.sent += 1
            self.sent += 1
            self._caller.send(VoicePacket(self._end.sent, self.sent * 960, b"\xf8\xff\xfe", 20))
            await asyncio.sleep(0.02)

    async def gets_through(self):
        arrived, sent = self.arrived, self.sent
        await until(lambda: self.sent > sent + 15)
        return self.arrived > arrived

    async def is_shut_out(self):
        return not await self.gets_through()


async def test_zones_blocks_and_bans_bind_a_changed_client(only_janus, user, enter, monkeypatch):
    room_id, owner, _ = only_janus
    clients = await asyncio.gather(user("ada"), user("bob"))
    ada, bob, admin = [await enter(each, room_id, can_host=False) for each in (*clients, owner)]
    await stand(ada, (0, 0, -4), bob)
    stream = bob.listen()
    async with speaking(ada, tone(700)):
        await hear_until(bob, hears(700))
    await until(lambda: not bob.people[ada.me.visit].speaking)
    assert ears(bob).slots[0].visit == ada.me.visit
    cheat = Cheat(ada, bob, monkeypatch)
    talking = asyncio.create_task(cheat.talk())
    await until(cheat.gets_through)

    zone = await admin.spawn({"voiceZone": "private", "translation": [0, 1.5, -4], "scale": 3})
    await until(cheat.is_shut_out)
    await admin.delete(zone.id)
    await until(cheat.gets_through)

    await clients[1].block(clients[0].user_id)
    await until(cheat.is_shut_out)
    await clients[1].unblock(clients[0].user_id)
    await until(cheat.gets_through)

    # Her links to Janus are kept open past the end of her visit.
    links = ada._stay.visit._sfu_caller._links
    monkeypatch.setattr(ada._stay.visit._sfu_caller, "close", lambda: None)
    await owner._session.request(
        "POST", v3("rooms", room_id, "ban"), {"user_id": clients[0].user_id}
    )
    await until(cheat.is_shut_out)
    await until(lambda: not links.streams)

    # Janus has shut the stream that she was on. It carries whoever comes next.
    monkeypatch.delattr(ears(bob), "receive_from_sfu")
    async with speaking(admin, tone(1100)):
        await hear_until(bob, hears(1100))
    assert ears(bob).slots[0].visit == admin.me.visit
    talking.cancel()
    await stream.aclose()


@pytest.mark.parametrize("copies", [0, 4])
async def test_a_listener_leaves_janus_if_a_slot_is_dead_or_flooded(
    on_janus, user, enter, monkeypatch, copies
):
    ada, bob = [await enter(await user(n), on_janus[0], can_host=False) for n in ("ada", "bob")]
    stream, caller = bob.listen(), ada._stay.visit._sfu_caller
    send, numbers = caller.send, itertools.count(1)

    def send_badly(packet):
        for _ in range(copies):
            send(msgspec.structs.replace(packet, sequence=next(numbers)))

    monkeypatch.setattr(caller, "send", send_badly)
    async with speaking(ada, tone(700)):
        await until(lambda: ears(ada).sfu.only and ears(bob).slots[0] and ears(bob).slots[0].sfu)
        call, by_host = ears(bob).sfu.call, ears(bob).received
        await until(lambda: ears(bob).sfu.call != call and ears(bob).received > by_host + 10)
    await stream.aclose()


async def test_a_peer_learns_nothing_by_which_to_reach_janus(
    on_janus, janus, user, enter, monkeypatch
):
    room_id, _, bot = on_janus
    visit, told = visit_of(bot), []
    carry_out = visit._carry_out

    def note(effect):
        told.append(effect.data if isinstance(effect, effects.Send) else b"")
        carry_out(effect)

    monkeypatch.setattr(visit, "_carry_out", note)
    ada = await enter(await user("ada"), room_id, can_host=False)
    async with speaking(ada, tone(700)):
        await until(lambda: ears(ada).sfu.only)
    room, [call] = visit._sfu_desk._booking.room, visit._sfu_desk._calls.values()
    joining, session = await room.joining("subscriber"), room.session._common["session_id"]
    hidden = [
        SECRET,
        room._secret,
        joining["pin"],
        joining["room"],
        call.call.feed["feed"],
        session,
    ]
    everything = b"".join(told).decode(errors="replace")
    assert "sfu_offer" in everything and "sfu_answer" in everything
    assert [each for each in [*hidden, "ws://"] if str(each) in everything] == []

    # Nor can another user of that Janus, who has its API secret, get into the room.
    async with open_session("Janus", janus.url, SECRET) as other:
        handle = await other.begin()
        feed = {"room": joining["room"], "publisher_id": call.call.feed["feed"]}
        for order in (
            {"request": "join", "ptype": "subscriber", "streams": [call.call.feed]},
            {"request": "rtp_forward", "host": "127.0.0.1", "audio_port": 9},
        ):
            with pytest.raises(Declined, match=r"pin|secret"):
                await other.ask(handle, order | feed)


async def test_one_who_cannot_use_janus_still_hears_and_is_heard(
    on_janus, user, enter, monkeypatch
):
    room_id, _, bot = on_janus
    ada, bob, cy = [await enter(await user(n), room_id, can_host=False) for n in ("a", "b", "c")]
    caller = cy._stay.visit._sfu_caller
    tell = caller._tell

    def garble(message):
        with contextlib.suppress(AttributeError):
            message = type(message)(message.call, message.answer, json.dumps(message.offer))
        tell(message)

    monkeypatch.setattr(caller, "_tell", garble)
    streams = [each.listen() for each in (ada, bob, cy)]
    async with speaking(ada, tone(700)), speaking(cy, tone(1100)):
        await until(lambda: [seat.sfu for seat in ears(bob).slots if seat].count(True) == 1)
        await hear_until(bob, lambda heard: hears(700)(heard) and hears(1100)(heard))
        await asyncio.gather(hear_until(cy, hears(700)), hear_until(ada, hears(1100)))
        await until(lambda: bot._account.sfus.servers[0].failed_calls)
        assert not ears(ada).sfu.only and bob.connection.sfu and bob.connection.audio_arrives
        await streams[2].aclose()
        await until(lambda: ears(ada).sfu.only)
