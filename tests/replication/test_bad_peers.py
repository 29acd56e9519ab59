"""One host's core, fed by hand."""

import contextlib
import json
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from worldroom.replication import messages, poses
from worldroom.replication.effects import Close, Dial, Send
from worldroom.replication.errors import ProtocolError
from worldroom.replication.messages import Address, Bye
from worldroom.replication.peer import Peer
from worldroom.replication.quotas import Quotas
from worldroom.replication.roles import Wishes
from worldroom.replication.room import Room
from worldroom.replication.signals import Status
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.scene import floor_scene

FLOOR = prepare_ground(floor_scene(100))
MEMBERS = {f"@m{number}:x": 0 for number in range(14)}
ROOM = Room("!r", "mxc://a/b", MEMBERS | {"@me:x": 50, "@admin:x": 100})
HELLO = b'{"type":"hello","version":1}'
UPRIGHT = poses.to_pose((0, 0, 0), (0, 0, 0, 1))


class Bench:
    def __init__(self, can_host=True):
        self.now, self.effects, self.backed_up = 0.0, [], set()
        me = Address("@me:x", "D", "8" * 16)
        self.peer = Peer(me, ROOM, Wishes(can_host=can_host), Random(0), 0)
        self.peer.store.loaded = True
        self.run(0.1)
        self.peer.scene_loaded(ROOM.scene_url, FLOOR, self.now)
        self.run(1)

    def run(self, seconds):
        for _ in range(round(seconds * 60)):
            self.now += 1 / 60
            self.peer.advance(self.now, self.backed_up.__contains__)
            self.effects += self.peer.take_effects(self.now)
            self.peer.journal_written(self.peer.store.serial)

    def admit(self, number, user="@m0:x", version=1):
        return self.peer.admit(Address(user, "D", f"{number:016x}"), version, self.now)

    def follower(self, number):
        link = self.admit(number)
        self.feed(link, HELLO)
        return link

    def call(self, host):
        self.peer.receive_signal(host, 1, Status(), self.now)
        self.run(0.1)
        return next(effect.link for effect in self.effects if isinstance(effect, Dial))

    def feed(self, link, data, channel="control"):
        data = json.dumps(data).encode() if isinstance(data, dict) else data
        self.peer.receive(link, channel, data, self.now)
        self.effects += self.peer.take_effects(self.now)

    def closed(self):
        return {
            effect.link: effect.why.code for effect in self.effects if isinstance(effect, Close)
        }

    def sent(self, link):
        sends = [each for each in self.effects if isinstance(each, Send) and each.link == link]
        return [json.loads(each.data) if each.channel == "control" else each.data for each in sends]


def is_no_message(data):
    """Hypothesis also tries the constants in our source, and some of those are messages."""
    with contextlib.suppress(ProtocolError):
        return not messages.pull_from_follower(data)
    return True


@given(st.sampled_from(["control", "poses"]), st.binary(max_size=40).filter(is_no_message))
def test_any_garbage_closes_that_link_alone(channel, data):
    bench = Bench()
    good, bad = bench.follower(1), bench.follower(2)
    bench.feed(bad, data + b"\xff" * (len(data) % 16 == 10), channel)
    bench.run(0.2)
    assert bench.closed() == {bad: "protocol"}
    assert bench.sent(bad)[-1]["type"] == "bye"
    assert list(bench.peer.host.roster) == ["8" * 16, f"{1:016x}"] and bench.sent(good)


@pytest.mark.parametrize(
    "script",
    [
        [b'{"type":"beat"}'],
        [HELLO, HELLO],
        [b'{"type":"hello","version":1,"pose":[0,0,99999999999999999999,0]}'],
        [HELLO] + [b'{"type":"beat"}'] * 2100,
    ],
    ids=["no hello", "two hellos", "a pose out of bounds", "a flood"],
)
def test_a_message_out_of_place_closes_the_link(script):
    bench = Bench()
    link = bench.admit(1)
    for data in script:
        bench.feed(link, data)
    assert bench.closed() == {link: "protocol"}


def test_an_invalid_spec_is_refused_and_the_link_stays():
    bench = Bench()
    link = bench.follower(1)
    bench.feed(link, {"type": "spawn", "id": 7, "card": "c", "spec": {"scale": 0}})
    bench.run(0.2)
    [answer] = [answer for sent in bench.sent(link) for answer in sent.get("answers", [])]
    assert answer["id"] == 7 and "scale" in answer["error"] and not bench.closed()


def test_a_command_sent_again_on_a_new_link_is_applied_once():
    bench = Bench()
    spawn = {"type": "spawn", "id": 1, "card": "c", "spec": {}}
    first = bench.follower(1)
    bench.feed(first, spawn)
    bench.feed(first, {"type": "delete", "id": 2, "card": "c"})
    second = bench.follower(1)
    bench.feed(second, spawn)
    assert not bench.peer.host.world.cards and list(bench.closed()) == [first]


def test_the_late_offer_of_a_call_given_up_does_not_end_the_next_one():
    bench = Bench()
    current, abandoned = bench.admit(1), bench.admit(1)
    bench.feed(current, HELLO)
    bench.peer.link_closed(abandoned, Bye("leaving"), bench.now)
    bench.run(0.2)
    assert list(bench.closed()) == [abandoned] and bench.sent(current)[0]["type"] == "welcome"


def test_one_accounts_links_share_a_limit():
    bench = Bench()
    links = [bench.follower(number) for number in range(10)]
    for link in links:
        for _ in range(1000):
            bench.feed(link, b'{"type":"beat"}')
    assert list(bench.closed()) == links[6:]


def test_a_follower_cannot_move_what_it_does_not_hold():
    bench = Bench()
    link = bench.follower(1)
    bench.feed(link, {"type": "spawn", "id": 1, "card": "c", "spec": {}})
    welcome, place = bench.sent(link)[:2]
    others = np.array([entity for entity in range(3) if entity != welcome["entity"]] + [2**24 - 1])
    records = poses.push_records(others, np.array([(1000, 0, 0, UPRIGHT[3])] * 3))
    bench.feed(link, poses.push_frame(welcome["epoch"], 1, records, place["warp"]), "poses")
    bench.run(0.2)
    assert abs(bench.peer.host.world.entities.position).max() < 0.02 and not bench.closed()


def test_a_backed_up_link_is_sent_nothing_and_then_only_the_present():
    bench = Bench()
    slow, busy = bench.follower(1), bench.follower(2)
    bench.run(0.2)
    bench.backed_up.add(slow)
    bench.effects.clear()
    bench.feed(busy, {"type": "spawn", "id": 0, "card": "c", "spec": {}})
    for count in range(1, 30):
        bench.feed(busy, {"type": "edit", "id": count, "card": "c", "changes": {"n": count}})
        bench.run(0.05)
    assert bench.sent(slow) == []
    bench.backed_up.clear()
    bench.run(0.05)
    [batch] = [sent for sent in bench.sent(slow) if sent["type"] != "beat"]
    assert batch["create"][0]["card"]["spec"] == {"n": 29}


def test_offers_are_refused_with_the_reason():
    bench = Bench()
    assert bench.admit(1, "@stranger:x").code == "not_member"
    assert "Update worldroom on the host" in bench.admit(1, version=2).message
    assert Bench(can_host=False).admit(1).code == "not_hosting"
    bench.follower(1)
    assert bench.admit(1, "@m1:x").code == "protocol"


def test_a_world_has_a_limit_on_links_and_so_has_an_account():
    bench = Bench()
    admitted = [
        sum(not isinstance(bench.admit(n * 100 + k, user), Bye) for k in range(70))
        for n, user in enumerate(MEMBERS)
    ]
    assert (max(admitted), sum(admitted)) == (Quotas().visits_per_person, Quotas().people_per_world)
    bench.run(21)
    assert isinstance(bench.admit(1), int)  # calls that never opened have timed out


def test_a_stall_of_our_own_is_not_taken_for_their_silence():
    bench = Bench()
    link = bench.follower(1)
    bench.now += 10
    bench.run(1)
    assert not bench.closed()
    bench.run(4)
    assert bench.closed() == {link: "silent"}


@pytest.mark.parametrize(("visit", "stays"), [("f" * 16, True), ("0" * 16, False)])
def test_when_offers_cross_the_lower_visit_stays(visit, stays):
    bench = Bench()
    rival = Address("@admin:x", "D", visit)
    call = bench.call(rival)
    assert isinstance(bench.peer.admit(rival, 1, bench.now), int) == stays
    bench.peer.link_opened(call, bench.now)
    assert (bench.peer.host is not None) == stays


def entity(number, **fields):
    return {"entity": number, "pose": UPRIGHT, **fields}


@pytest.mark.parametrize(
    "view",
    [
        {"update": [entity(9)]},
        {"create": [entity(1)]},
        {"create": [entity(1, person="1" * 16), entity(1, person="2" * 16)]},
        {"create": [entity(1, card={"id": "c", "owner": "@a:x", "spec": {"scale": -1}})]},
        {"create": [entity(1, person="1" * 16) | {"pose": [0, 0, 0, -1]}]},
    ],
)
def test_a_follower_drops_a_host_whose_view_makes_no_sense(view):
    bench = Bench(can_host=False)
    link = bench.call(Address("@admin:x", "D", "1" * 16))
    bench.feed(link, messages.push_message(messages.Welcome(1, 1, 1, 1, 0)))
    bench.feed(link, messages.push_message(messages.Place(1, UPRIGHT, ROOM.scene_url)))
    assert not bench.closed()
    bench.feed(link, {"type": "view", "tick": 2, "complete": True, **view})
    assert bench.closed() == {link: "protocol"} and bench.peer.follower.host is None
