"""What a host orders of an SFU, in simulated time. tests/sfu has the real one."""

import random

import pytest
from replication.test_voice import Talk, ears

from worldroom.replication import effects
from worldroom.replication.messages import SfuHangup, SfuOffer, SfuReply
from worldroom.replication.voice import sfu_calls
from worldroom.replication.voice.sfu_end import LevelReports


class Served(Talk):
    """Its SFU carries out each order at once, and forwards with no delay."""

    def __init__(self):
        super().__init__()
        self.routes, self.opened, self.unreachable = {}, [], set()
        self.sim._on_effect = self._serve
        self.host = self.bot._core.host
        self.host.voice.sfu.is_available = True

    def _serve(self, peer, effect):
        core, now = peer._core, self.sim.now
        match effect:
            case effects.OrderSfu(effects.OpenSfuCall(call)):
                self.opened.append(now)
                core.hear_sfu(SfuOffer(call, "offer"), now)
            case effects.OrderSfu(SfuReply(call)):
                self.routes[call] = ()
                core.hear_sfu(effects.SfuIsUp(call), now)
            case effects.OrderSfu(effects.RouteSfuCall(call, sources)):
                self.routes[call] = sources
            case effects.OrderSfu(SfuHangup(call)):
                self.routes.pop(call, None)
            case effects.SendToSfu(packet):
                for listener in self.sim._peers:
                    for slot, source in enumerate(self.routes.get(ears(listener).sfu.call, ())):
                        if source == ears(peer).sfu.call:
                            listener._core.receive_from_sfu(slot, packet, now)
            case effects.FollowSfu(SfuOffer(call)) if peer not in self.unreachable:
                core.tell_of_sfu(SfuReply(call, "answer", "offer"), now)

    def is_open(self, speaker, listener=None):
        call = ears(speaker).sfu.call
        return bool(call) and call in self.routes.get(ears(listener or self.me).sfu.call, ())

    def talker(self, name, position):
        peer = self.add(name, position)
        self.speak(0.6, {peer: 25})
        return peer


@pytest.mark.parametrize("seed", range(3))
def test_a_slot_is_open_only_to_a_voice_that_may_be_heard(seed):
    talk, rng = Served(), random.Random(seed)
    crowd = [talk.talker(f"p{n}", (n + 1, 0, 0)) for n in range(6)]
    places, opened = {peer: n + 1 for n, peer in enumerate(crowd)}, 0
    for _ in range(25):
        mover = rng.choice(crowd)
        places[mover] = rng.choice((2, 5, 20, 40))
        ears(talk.me).blocked = frozenset(each.user_id for each in rng.sample(crowd, 1))
        talk.move(mover, (places[mover], 0, 0))
        talk.speak(0.2, dict.fromkeys(rng.sample(crowd, rng.randrange(3)), 25))
        named = [seat.visit if seat and seat.sfu else None for seat in ears(talk.me).slots]
        for peer in filter(talk.is_open, crowd):
            opened += 1
            assert places[peer] < 30 and peer.user_id not in ears(talk.me).blocked
            assert (
                named[talk.routes[ears(talk.me).sfu.call].index(ears(peer).sfu.call)] == peer.visit
            )
    assert opened > 25


def test_a_slot_stays_open_in_a_pause_and_shuts_while_cards_load(monkeypatch):
    talk = Served()
    ada = talk.talker("ada", (2, 0, 0))
    assert ears(ada).sfu.only and ada.visit in ears(talk.me).speaking
    talk.sim.run(5)
    assert talk.is_open(ada) and not ears(talk.me).speaking
    monkeypatch.setattr(talk.host.saves, "step", lambda _: None)
    talk.host.saves.loading = True
    talk.speak(0.2, {ada: 25})
    assert not talk.is_open(ada)


def test_a_listener_who_cannot_be_told_gets_no_new_voice():
    talk = Served()
    ada, bob = talk.talker("ada", (2, 0, 0)), talk.talker("bob", (40, 0, 0))
    step = talk.host.voice.step
    talk.host.voice.step = lambda room, _, *rest: step(room, lambda _: True, *rest)
    talk.move(ada, (40, 0, 0))
    talk.move(bob, (2, 0, 0))
    talk.speak(0.5, {bob: 25})
    assert not talk.is_open(ada) and not talk.is_open(bob)
    talk.host.voice.step = step
    talk.speak(0.2, {bob: 25})
    assert talk.is_open(bob)


def test_one_who_never_replies_is_served_by_the_host_and_called_ever_less_often():
    talk = Served()
    talk.unreachable.add(talk.me)
    ada = talk.talker("ada", (2, 0, 0))
    assert talk.heard(ada) == {"ada"} and ears(ada).sfu.call and not ears(ada).sfu.only
    talk.opened.clear()
    talk.sim.run(100)
    gaps = [later - at for at, later in zip(talk.opened, talk.opened[1:], strict=False)]
    assert gaps == pytest.approx([sfu_calls.SETUP_S + wait for wait in (4, 8, 16)], abs=0.5)


def test_nobody_can_answer_or_end_the_call_of_another():
    talk = Served()
    ada = talk.talker("ada", (2, 0, 0))
    call = ears(talk.me).sfu.call
    for message in (SfuHangup(call), SfuReply(call, "answer")):
        ada._core.links.send(ada._core.follower.link, message, talk.sim.now)
    talk.speak(0.3, {ada: 25})
    assert ears(talk.me).sfu.call == call and talk.is_open(ada)
    talk.sim.leave(talk.bot)
    assert talk.routes == {}


def test_levels_are_told_five_times_a_second_and_a_rise_at_once():
    reports = LevelReports()
    levels = [90, 50, 48, 30, *[31] * 5, 28, *[35] * 5, *[70] * 20]
    told = [reports.take(level, number / 50) for number, level in enumerate(levels)]
    assert [(n, each.level) for n, each in enumerate(told) if each] == [(1, 50), (3, 30), (13, 28)]
