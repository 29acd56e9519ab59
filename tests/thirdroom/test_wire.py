"""Third Room's messages. Each vector is written out from the format's description."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from worldroom.replication.errors import ProtocolError
from worldroom.thirdroom import mirror, showing, wire
from worldroom.thirdroom.prefabs import OBJECTS
from worldroom.thirdroom.wire import Claim, Entities, Inform, Shown
from worldroom.worlds import space

ALICE, NID, TIME_MS = "@alice:example.org", 0x00018C9C, 1024.0
HEAD = "4090000000000000 00000000"
CREATE = "00000001 00018c9c 06 617661746172 00000000"
VALUES = (
    "3f800000 40000000 c0400000  3f000000 00000000 00000000  00000000 3f800000 00000000 00000000"
)
STATE = f"00000001 00018c9c {VALUES} 00000000"
UPDATE = f"00000001 00018c9c 07ff {VALUES} 00000000"
DELETE = "00000001 00018c9c"
SHOWN = {NID: Shown("avatar", (1, 2, -3), (0, 1, 0, 0), (0.5, 0, 0))}
MADE, MOVED = [(NID, "avatar")], [(NID, dict(enumerate((1, 2, -3, 0.5, 0, 0, 0, 1, 0, 0))))]

SENT = [
    (f"00 {HEAD} {CREATE}", wire.push_creates, SHOWN, Entities(MADE)),
    (f"01 {HEAD} {DELETE}", wire.push_deletes, [NID], Entities(deletes=[NID])),
    (f"02 {HEAD} {UPDATE}", wire.push_changes, SHOWN, Entities(changes=MOVED)),
    (
        f"07 {HEAD} 12 40616c6963653a6578616d706c652e6f7267 00018c9c",
        wire.push_inform,
        Inform(ALICE, NID),
        Inform(ALICE, NID),
    ),
    (f"08 {HEAD} {CREATE} {STATE}", wire.push_greeting, SHOWN, Entities(MADE, MOVED, [], True)),
    (f"09 {HEAD} 00018c9c", wire.push_claim, Claim(NID), Claim(NID)),
]
ONLY_READ = [
    (f"00 {HEAD} 00000001 00018c9c 01 78 00000002 abcd", Entities([(NID, "x")])),
    # x, z and the last part of the quaternion; then skipLerp alone
    (
        f"02 {HEAD} 00000002 00018c9c 0205 3f800000 c0400000 3f800000 00028c9c 0400 0000000a",
        Entities(changes=[(NID, {0: 1, 2: -3, 9: 1}), (0x00028C9C, {})]),
    ),
    (f"02 {HEAD} 00000001 00018c9c 0003 7fc00000 ff800000", Entities(changes=[(NID, {})])),
    (f"03 {HEAD} {STATE}", Entities(changes=MOVED)),
    (f"04 {HEAD} {CREATE} {UPDATE} {DELETE}", Entities(MADE, MOVED, [NID])),
    (f"05 {HEAD} {CREATE} {STATE} {DELETE}", Entities(MADE, MOVED)),
    (f"06 {HEAD}", None),
    (f"0a {HEAD} 00018c9c 00028c9c", None),
    (f"0b {HEAD} 00000001 ff", None),
    (f"0c {HEAD} 00000002 6869", None),
    (f"0d {HEAD} 01", None),
    (f"ff {HEAD}", None),
]


def test_a_network_id_is_the_local_id_over_half_of_the_users_hash():
    assert wire.nid_of(1, ALICE) == NID


@pytest.mark.parametrize(("vector", "push", "given", "read"), SENT)
def test_what_is_sent_matches_its_vector_and_is_refused_if_cut_anywhere(vector, push, given, read):
    data = bytes.fromhex(vector)
    assert push(given, TIME_MS) == data and wire.pull(data) == read
    for length in range(len(data)):
        with pytest.raises(ProtocolError):
            wire.pull(data[:length])


@pytest.mark.parametrize(("vector", "read"), ONLY_READ)
def test_what_is_only_read(vector, read):
    assert wire.pull(bytes.fromhex(vector)) == read


@pytest.mark.parametrize(
    "vector", [f"00 {HEAD} ffffffff", f"02 {HEAD} 00000001 00018c9c 0800", "0b" + "00" * 15_994]
)
def test_false_counts_unknown_fields_and_long_packets_are_refused(vector):
    with pytest.raises(ProtocolError):
        wire.pull(bytes.fromhex(vector))


@st.composite
def damaged(draw):
    data = bytearray.fromhex(draw(st.sampled_from([each[0] for each in SENT + ONLY_READ])))
    for _ in range(draw(st.integers(0, 4))):
        data[draw(st.integers(0, len(data) - 1))] = draw(st.integers(0, 255))
    return bytes(data) + draw(st.binary(max_size=8))


@given(st.lists(damaged() | st.binary(max_size=80), max_size=12))
def test_no_packets_leave_a_pose_that_is_not_sound_or_an_entity_of_another(packets):
    theirs = mirror.Mirror(ALICE)
    theirs.apply(Entities(MADE), 0)
    made = []
    for packet in packets:
        try:
            message = wire.pull(packet)
        except ProtocolError:
            continue
        made += theirs.apply(message, 0) if isinstance(message, Entities) else []
    for entity in filter(None, [theirs.avatar, *made]):
        assert entity.nid & 0xFFFF == NID & 0xFFFF and space.in_bounds(entity.position)
        assert math.isclose(math.hypot(*entity.rotation), 1)


NUMBERS = st.floats(-8000, 8000, width=32)
ANY_SHOWN = st.builds(
    Shown, st.sampled_from(["avatar", *OBJECTS]), st.tuples(*[NUMBERS] * 3), st.just(space.UPRIGHT)
)


@given(st.lists(st.dictionaries(st.sampled_from("abcd"), ANY_SHOWN), min_size=1, max_size=6))
def test_a_reader_of_our_news_has_exactly_what_is_in_view(views):
    names = showing.Names(ALICE)
    ours, theirs = showing.Showing(names), {}
    for now, view in enumerate(views):
        wanted = {("card", key): each for key, each in view.items()}
        wanted[showing.VOICE] = SHOWN[NID]
        for message in map(wire.pull, ours.news(wanted, now, TIME_MS)):
            if isinstance(message, Entities):
                assert theirs.keys().isdisjoint(dict(message.creates))
                theirs |= {nid: [prefab, None] for nid, prefab in message.creates}
                for nid, values in message.changes:
                    theirs[nid][1] = (values[0], values[1], values[2])
                for nid in message.deletes:
                    del theirs[nid]
        assert theirs == {names.nid(key): [it.prefab, it.position] for key, it in wanted.items()}
        assert {nid & 0xFFFF for nid in theirs} == {NID & 0xFFFF}


def test_the_fullest_view_fits_a_stock_clients_packet_whatever_the_hosts_name():
    count = 1 + showing.MAX_PEOPLE + showing.MAX_CARDS
    shown = dict.fromkeys(range(count), Shown(max(OBJECTS, key=len), space.ORIGIN, space.UPRIGHT))
    for push in (wire.push_greeting, wire.push_changes):
        assert len(push(shown, TIME_MS)) <= wire.MAX_PACKET_BYTES - 255


def test_a_client_has_only_so_many_objects_and_can_use_an_id_again():
    theirs = mirror.Mirror(ALICE)
    crates = [(wire.nid_of(number, ALICE), "small-crate") for number in range(1, 400)]
    assert len(theirs.apply(Entities(crates), 0)) == mirror.MAX_OBJECTS
    assert theirs.apply(Entities(crates), 0) == theirs.apply(Entities(deletes=[NID]), 0) == []
    assert [each.nid for each in theirs.apply(Entities(crates), 0)] == [NID]
