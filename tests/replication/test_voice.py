import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worldroom.replication import effects, poses, saves
from worldroom.replication.voice import packets
from worldroom.replication.voice.packets import VoicePacket
from worldroom.replication.voice.slots import Slot
from worldroom.replication.voice.speakers import Speaker
from worldroom.testing import Simulator
from worldroom.worlds.acoustics import Acoustics, VoiceZone

OPUS_20_MS = bytes([0x78])


def frame(number):
    return OPUS_20_MS + number.to_bytes(4)


def number_of(packet):
    return int.from_bytes(packet.payload[1:])


class Talk:
    """A world in which `me` listens from the origin."""

    def __init__(self, **network):
        self.sim = Simulator(**{"delay_s": (0.01, 0.01)} | network)
        self.bot = self.sim.join("bot", listed=True)
        self.me = self.add("me", (0, 0, 0))
        ears(self.me).hearing = True
        self._frames = itertools.count()
        self.sent_to = Counter()
        self.sim._on_effect = lambda peer, effect: self.sent_to.update(
            [peer._core.links.by_id[effect.link].far_end.user_id]
            if isinstance(effect, effects.SendVoice)
            else []
        )

    def add(self, name, position, power=0):
        peer = self.sim.join(name, power=power, can_host=power > 0)
        while not (peer.host and peer._core.scene.ground):
            self.sim.run(0.25)
        self.move(peer, position)
        return peer

    def move(self, peer, position):
        host = self.bot._core.host
        [viewer] = (v for v in host._viewers.values() if v.link.far_end == peer._core.me)
        host._place(viewer, position, (0, 0, 0, 1), self.sim.now)
        self.sim.run(0.2)

    def speak(self, seconds, levels):
        """Returns who `me` heard meanwhile, with the numbers of their frames."""
        self.me._heard.clear()
        for _ in range(round(seconds * 50)):
            number = next(self._frames)
            for peer, level in levels.items():
                timestamp = int(self.sim.now * 50 + 0.25) * 960
                peer._core.send_voice(frame(number), level, timestamp, False, self.sim.now)
                self.sim._flush(peer)
            self.sim.run(0.02)
        users = self.me._core.follower.replica.roster
        heard = {}
        for each in self.me._heard:
            heard.setdefault(users[each.visit][1:-4], []).append(number_of(each.packet))
        return heard

    def heard(self, *speakers):
        levels = dict.fromkeys(speakers, 25)
        self.speak(0.3, levels)
        return set(self.speak(0.2, levels))


def ears(peer):
    return peer._core.follower.ears


def test_of_six_speakers_the_four_nearest_are_heard_whoever_began():
    talk = Talk()
    crowd = [talk.add(f"at{x}", (x, 0, 0)) for x in (8, 7, 6, 5, 4, 3)]
    talk.speak(1, dict.fromkeys(crowd[:4], 25))
    talk.speak(2.5, dict.fromkeys(crowd, 25))
    assert talk.heard(*crowd) == {"at3", "at4", "at5", "at6"}
    assert len(ears(talk.me).speaking) == 6
    assert {each.slot for each in talk.me._heard} == {0, 1, 2, 3}


def test_loudness_at_the_listener_decides_and_a_lie_gains_nothing():
    talk = Talk()
    near = [talk.add(f"near{n}", (3, 0, 0)) for n in range(4)]
    far = talk.add("far", (12, 0, 0))
    talk.speak(2, dict.fromkeys(near, 22) | {far: 0})
    assert "far" not in talk.speak(1, dict.fromkeys(near, 22) | {far: 0})
    whispering = dict.fromkeys(near, 22) | {near[0]: 50, far: 20}
    talk.speak(4, whispering)
    assert set(talk.speak(0.5, whispering)) == {"near1", "near2", "near3", "far"}


def test_equal_voices_do_not_take_turns_on_a_slot():
    talk = Talk()
    crowd = [talk.add(f"p{n}", (5, 0, 0)) for n in range(5)]
    first = talk.heard(*crowd)
    for turn in range(20):
        levels = {peer: 25 + 3 * ((n + turn) % 2) for n, peer in enumerate(crowd)}
        assert set(talk.speak(0.2, levels)) == first


def test_no_first_syllable_is_clipped_even_when_all_slots_were_taken():
    talk = Talk(delay_s=(0.01, 0.015))
    crowd = [talk.add(f"p{n}", (5, 0, 0)) for n in range(6)]
    for turn, peer in enumerate(crowd * 2):
        numbers = talk.speak(0.2, {peer: 30})[f"p{turn % 6}"]
        assert numbers[0] == 10 * turn


def test_silence_distance_and_not_listening_cost_no_packets():
    talk = Talk()
    ada, far = talk.add("ada", (3, 0, 0)), talk.add("far", (0, 0, 30.1))
    assert talk.speak(1, {ada: 127, far: 20}) == {} and not ears(talk.me).speaking
    assert list(talk.sent_to) == ["@bot:sim"]
    talk.speak(0.5, {ada: 25})
    assert ears(talk.me).speaking == ears(ada).speaking == {ada._core.me.visit}
    assert 10 <= len(talk.speak(2, {ada: 70})["ada"]) <= 12
    assert set(talk.sent_to) == {"@bot:sim", "@me:sim"} and not ears(talk.me).speaking


def test_the_room_sets_the_distance_model():
    talk = Talk()
    far = talk.add("far", (45, 0, 0))
    assert not talk.heard(far)
    model = Acoustics(5, 0.5, 50)
    talk.sim._change_room(rules=replace(talk.sim._room.rules, acoustics=model))
    talk.sim.run(0.5)
    assert talk.heard(far) == {"far"} and ears(talk.me).acoustics == model
    assert model.gain([0, 5, 15, 45, 50]) == pytest.approx([1, 1, 0.5, 0.1, 0])


def test_a_slots_numbers_run_on_across_switches_and_silence_and_show_real_loss():
    talk = Talk()
    crowd = [talk.add(f"p{n}", (5, 0, 0)) for n in range(5)]
    on_slot = []
    for peer in [*crowd, crowd[4]]:
        talk.speak(0.2, {peer: 30})
        on_slot += [each.packet for each in talk.me._heard if each.slot == 0]
        talk.speak(1, {peer: 127})
        on_slot += [each.packet for each in talk.me._heard if each.slot == 0]
    pairs = list(itertools.pairwise(on_slot))
    assert len({packet.source for packet in on_slot}) == 2
    assert {b.sequence - a.sequence for a, b in pairs} == {1}
    for a, b in pairs:
        frames = number_of(b) - number_of(a)
        assert (b.timestamp - a.timestamp, b.marker) == (960 * frames, frames > 1)

    talk.speak(0.2, {crowd[4]: 30})
    before = talk.me._heard[-1].packet.sequence
    ears(crowd[4])._sequence += 3  # lost on the way to the host
    talk.speak(0.2, {crowd[4]: 30})
    assert talk.me._heard[-1].packet.sequence - before - len(talk.me._heard) == 3


def test_a_private_zone_keeps_talk_in_and_out_and_a_stage_reaches_all():
    talk = Talk()
    ada, bob = talk.add("ada", (3, 0, 0)), talk.add("bob", (-3, 0, 0))
    box = {"translation": [3, 1.5, 0], "scale": [1, 3, 4], "rotation": [0, 1.5708, 0]}
    ada.spawn(box | {"voiceZone": "private"})
    zone = talk.bot.spawn(box | {"voiceZone": "private"})
    talk.sim.run(0.5)
    assert "power 50" in ada.refusals[0] and talk.heard(ada, bob) == {"bob"}
    talk.move(talk.me, (4.5, 0, 0))
    assert talk.heard(ada, bob) == {"ada"}
    talk.bot.edit(zone, voiceZone="stage")
    talk.move(talk.me, (300, 0, 0))
    assert talk.heard(ada, bob) == {"ada"} and ears(talk.me).is_on_stage(ada._core.me.visit)
    talk.bot.delete(zone)
    assert not talk.heard(ada, bob)


def test_a_scenes_zone_may_work_one_way_and_has_no_unseen_listeners():
    talk = Talk()
    ada, world = talk.add("ada", (3, 0, 0)), talk.bot._core.host.world

    def set_zone(x, **ways):
        zone = VoiceZone((x, 1, 0), (0, 0, 0, 1), (1, 2, 1), **ways)
        world.ground = replace(world.ground, voice_zones=(zone,))

    for x, ways, heard in [
        (3, {"keeps_in": False}, True),
        (0, {"keeps_in": False}, False),
        (3, {"keeps_out": False}, False),
        (0, {"keeps_out": False}, True),
    ]:
        set_zone(x, **ways)
        assert bool(talk.heard(ada)) == heard
    talk.move(talk.me, (3, 0, 0))
    set_zone(3)
    assert talk.heard(ada)
    [viewer] = (v for v in talk.bot._core.host._viewers.values() if v.user_id == "@me:sim")
    viewer.entity = None
    assert not talk.heard(ada)


def test_the_stage_takes_power_and_always_gets_a_slot():
    talk = Talk()
    near = [talk.add(f"near{n}", (1, 0, 0)) for n in range(4)]
    far = talk.add("far", (500, 0, 0))
    ears(far).stage = True
    assert "far" not in talk.heard(*near, far) and not ears(far).may_stage
    talk.sim.set_power(far, 50)
    talk.sim.run(0.4)
    assert "far" in talk.heard(*near, far) and ears(far).may_stage


def test_the_blocked_take_no_slot_and_the_kicked_are_cut_at_once():
    talk = Talk()
    ada, bob = talk.add("ada", (3, 0, 0)), talk.add("bob", (3, 0, 0))
    assert talk.heard(ada, bob) == {"ada", "bob"}
    ears(talk.me).blocked = frozenset({ada.user_id, "@stranger:else"})
    assert set(talk.speak(0.2, {ada: 25, bob: 25})) == {"bob"}
    assert ears(talk.me)._told.blocked == (ada.user_id,)
    talk.sent_to.clear()
    talk.speak(1, {ada: 25})
    assert not talk.sent_to["@me:sim"]

    room = talk.sim._room
    members = {user: power for user, power in room.members.items() if user != bob.user_id}
    talk.bot._core.set_room(replace(room, members=members), talk.sim.now)
    talk.speak(0.1, {bob: 25})
    assert not talk.sent_to["@me:sim"]


def test_voice_comes_back_after_failover_and_a_host_speaks_and_hears():
    talk = Talk()
    ada = talk.add("ada", (3, 0, 0), power=50)
    ears(ada).hearing = True
    talk.sim.run(2)
    talk.sim.crash(talk.bot)
    talk.speak(6, {ada: 25})
    assert ada.is_host and talk.heard(ada, talk.me) == {"ada"}
    assert {each.visit for each in ada._heard} == {talk.me._core.me.visit}
    assert poses.position_of(talk.me._core.follower.avatar.pose) == (0, 0, 0)


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_dead_stream_is_reported_and_repaired(direction):
    talk = Talk()
    ada = talk.add("ada", (3, 0, 0))
    ends, sufferer = ((ada, talk.bot), ada) if direction == "up" else ((talk.bot, talk.me), talk.me)
    for (sender, _), wire in talk.sim._network._wires.items():
        wire.drops_voice = (sender, wire.to) == ends
    problems = set()
    for _ in range(60):
        talk.speak(0.1, {ada: 25})
        problems.add(ears(sufferer).problem)
    assert len(problems) == 2 and ears(sufferer).problem is None
    assert talk.heard(ada) == {"ada"}


def test_silence_after_speech_is_no_dead_stream():
    talk = Talk()
    ada = talk.add("ada", (3, 0, 0))
    ears(talk.bot).hearing = True
    links = [peer._core.follower.link for peer in (ada, talk.me, talk.bot)]
    for seconds in (0.8, 1.3, 1.3):  # so that it ends at any time between two counts
        talk.speak(seconds, {ada: 25})
        talk.sim.run(5)
        assert [peer._core.follower.link for peer in (ada, talk.me, talk.bot)] == links


def test_a_new_host_forwards_nothing_until_it_has_its_zones(monkeypatch):
    talk = Talk()
    heir, ada = talk.add("heir", (-3, 0, 0), power=50), talk.add("ada", (3, 0, 0))
    box = {"translation": [3, 1.5, 0], "scale": [1, 3, 4], "voiceZone": "private"}
    for spec in [{"shape": "box"}] * 15 + [box] + [{"shape": "box"}] * 15:
        talk.bot.spawn(spec | {"translation": [3, 1.5, 0] if spec is box else [0, 9, 9]})
    talk.sim.run(2)
    monkeypatch.setattr(saves, "_SHOWN_PER_TICK", 1)
    talk.sim.crash(talk.bot)
    assert talk.speak(6, {ada: 25}) == {} and heir.is_host and talk.heard(heir) == {"heir"}


def test_a_speaker_cannot_make_up_more_loss_than_there_was_time_for():
    """Or a short outage would cost a listener's SRTP its place in the slot's numbers for good."""
    speaker, slot, out = Speaker("a", 1, 0), Slot(0, random.Random(0)), []
    slot.speaker = speaker
    for n in range(200):
        packet, now = VoicePacket(250 * n, 960 * n, frame(n), 20), n / 50
        out.append(slot.renumber(speaker.take(packet, now), packet, now).sequence)
    assert 250 < (out[-1] - out[0]) % 2**16 < 700


def test_heavy_loss_is_no_dead_stream():
    talk = Talk(seed=3)
    ada = talk.add("ada", (3, 0, 0))
    links = ada._core.follower.link, talk.me._core.follower.link
    talk.sim._network.loss = 0.2
    assert 0.55 < len(talk.speak(20, {ada: 25})["ada"]) / 1000 < 0.73
    assert (ada._core.follower.link, talk.me._core.follower.link) == links


def test_a_flood_is_forwarded_at_the_pace_of_speech_and_then_ends_its_link():
    talk = Talk()
    ada, bob = talk.add("ada", (3, 0, 0)), talk.add("bob", (3, 0, 0))
    link, forwarded = ada._core.follower.link, 0
    for _ in range(100):
        for n in range(30):
            ada._core.send_voice(frame(n), 0, 960 * n, False, talk.sim.now)
        talk.sim._flush(ada)
        forwarded += len(talk.speak(0.02, {bob: 25}).get("ada", []))
    assert 50 < forwarded < 120 and ada._core.follower.link is not link
    assert len(talk.speak(1, {bob: 25})["bob"]) == 50


@pytest.mark.parametrize(
    ("payload", "samples"),
    [(b"", 0), (b"\x78", 960), (b"\x18", 2880), (b"\xf9", 1920), (b"\xfb", 0), (b"\xe3\x08", 960)],
)
def test_a_packets_length_is_read_from_its_first_bytes(payload, samples):
    assert packets.samples_in(payload) == samples


steps = st.tuples(
    st.sampled_from([1, 1, 1, 1, 2, 0, -1, -3, 200, 30_000]),
    st.sampled_from([960, 960, 960, 0, -960, 40_000, 2**31]),
    st.sampled_from([frame(0)] * 5 + [b"", b"\xfb\x3f", bytes(601)]),
    st.sampled_from([20, 20, None, 127]),
    st.sampled_from([0.02, 0.02, 0, 3]),
)


@settings(max_examples=100)
@given(st.lists(steps, max_size=60), st.sampled_from([0, 65_530]))
def test_whatever_a_speaker_sends_a_slot_never_repeats_a_number(sent, sequence):
    speaker, slot = Speaker("a", 1, 0), Slot(0, random.Random(0))
    slot.speaker, timestamp, now, out = speaker, 2**32 - 2000, 0.0, []
    for step, samples, payload, level, seconds in sent:
        sequence, timestamp = (sequence + step) % 2**16, (timestamp + samples) % 2**32
        packet, now = VoicePacket(sequence, timestamp, payload, level), now + seconds
        if (number := speaker.take(packet, now)) is not None:
            out += filter(None, [slot.renumber(number, packet, now)])
    assert len({packet.sequence for packet in out}) == len(out)
    assert all(packet.payload == frame(0) for packet in out)
    for a, b in itertools.pairwise(out):
        assert abs(packets.distance(a.sequence, b.sequence, 16)) < 350


def test_one_accounts_visits_take_only_the_slots_that_nobody_else_needs():
    talk = Talk()
    eves = [talk.add("eve", (1, 0, 0.1 * n)) for n in range(4)]
    others = [talk.add(name, (8, 0, 0)) for name in ("ada", "bob", "cy")]
    talk.heard(*eves)
    assert len({each.visit for each in talk.me._heard}) == 4
    assert talk.heard(*eves, *others) == {"eve", "ada", "bob", "cy"}


def test_a_loss_of_power_takes_someone_off_the_stage():
    talk = Talk()
    mod = talk.add("mod", (200, 0, 0), power=50)
    ears(mod).stage = True
    assert talk.heard(mod) == {"mod"}
    talk.sim.set_power(mod, 0)
    talk.speak(0.2, {mod: 25})
    assert talk.heard(mod) == set()
