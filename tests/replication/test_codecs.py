import json
import math
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from worldroom.replication import messages, poses, signals
from worldroom.replication.errors import ProtocolError
from worldroom.worlds.ledger import Version, mark

WIRE = json.loads((Path(__file__).parents[1] / "fixtures" / "wire.json").read_text())
ME = messages.Address("@a:x", "DEVICE", "0123456789abcdef")
POSE = (1, 2, 3, WIRE["poses"][0]["pose"][3])
CARD = messages.CardState("c", {"shape": "box"}, "@a:x", "@b:x", 1)
VERSION = Version(
    "c", mark(1, ME.visit, 1), "@a:x", {"n": 1}, mark(2, ME.visit, 1), "@a:x", 1, "k", ["n"]
)
FROM_FOLLOWER = [
    messages.Hello(1, False, POSE, "mxc://a/b"),
    messages.Spawn(1, "c", {"scale": 2}, (1.0, 2.0, 3.0)),
    messages.Edit(2, "c", {"name": None}),
    messages.Release(3, "c", 1, (0.0, 1.0, 0.0)),
    messages.Undo(4, "@a:x", 5),
    messages.Wait(True),
    messages.Differs([0, 1023]),
    messages.Stored(7),
    messages.Versions([VERSION]),
    messages.Bye("moved", "why", ME),
]
FROM_HOST = [
    messages.Welcome(1, 1, 1, 1, 1),
    messages.Standbys((ME,)),
    messages.Compare(bytes(8)),
    messages.Versions([VERSION], 3),
    messages.Place(1, POSE, "mxc://a/b"),
    messages.View(
        1,
        (ME.visit,),
        (messages.Arrival(ME.visit, "@a:x"),),
        (1,),
        (messages.EntityState(2, POSE, card=CARD),),
        (messages.EntityState(3, POSE),),
        (messages.Answer(1, "no", 1),),
        True,
    ),
]
SIGNALS = [
    signals.Probe(True, 3),
    signals.Status(3, ["@a:x"]),
    signals.Invite(signals.Description("offer", "v=0"), call_id="c"),
    signals.Accept(signals.Description("answer", "v=0"), call_id="c"),
    signals.Candidates([signals.Candidate("candidate:1")], call_id="c"),
    signals.Hangup(code="full", message="why", call_id="c"),
]
CONTROL = [(m, messages.pull_from_follower) for m in FROM_FOLLOWER] + [
    (m, messages.pull_from_host) for m in FROM_HOST
]
junk = st.sampled_from([None, True, -1, 2**70, 1.5, math.nan, math.inf, "", "x" * 2000, [], {}])


def mutated(draw, value):
    """`value` with one part, at any depth, replaced or removed."""
    if not value or not isinstance(value, dict | list) or draw(st.integers(0, 5)) == 0:
        return draw(junk)
    copy = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if draw(st.integers(0, 5)) == 0:
        del copy[key]
    else:
        copy[key] = mutated(draw, value[key])
    return copy


def push(epoch, tick, records, warp=0):
    entities, rows = zip(*records, strict=True)
    return poses.push_frame(
        epoch, tick, poses.push_records(np.array(entities), np.array(rows)), warp
    )


@pytest.mark.parametrize("case", WIRE["poses"])
def test_poses_match_the_golden_vectors(case):
    assert list(poses.to_pose(case["position"], case["rotation"])) == case["pose"]


@pytest.mark.parametrize("case", WIRE["frames"])
def test_frames_match_the_golden_vectors(case):
    records = [(entity, tuple(pose)) for entity, pose in case["records"]]
    assert push(case["epoch"], case["tick"], records, case["warp"]).hex() == case["hex"]
    frame = poses.PoseFrame(case["epoch"], case["tick"], case["warp"], records)
    assert poses.pull_frame(bytes.fromhex(case["hex"])) == frame


@pytest.mark.parametrize("case", WIRE["malformed_frames"], ids=lambda case: case["why"])
def test_malformed_frames_are_refused(case):
    with pytest.raises(ProtocolError):
        poses.pull_frame(bytes.fromhex(case["hex"]))


def test_each_entity_costs_sixteen_bytes_and_a_full_frame_fits_one_packet():
    sizes = [len(push(1, 1, [(7, POSE)] * count)) for count in (1, 2, poses.MAX_RECORDS)]
    assert sizes[1] - sizes[0] == 16 and sizes[2] < 1100


@given(
    st.tuples(*[st.floats(-8000, 8000)] * 3),
    st.tuples(*[st.floats(-1, 1)] * 4).filter(lambda parts: math.hypot(*parts) > 0.01),
)
def test_a_pose_survives_to_half_a_millimetre_and_a_third_of_a_degree(position, parts):
    rotation = tuple(part / math.hypot(*parts) for part in parts)
    [(_, pose)] = poses.pull_frame(push(1, 1, [(1, poses.to_pose(position, rotation))])).records
    assert poses.position_of(pose) == pytest.approx(position, abs=0.000501)
    agreement = abs(np.dot(poses.rotation_of(pose), rotation))
    assert math.degrees(2 * math.acos(min(1, agreement))) < 0.33


@given(st.binary(max_size=60) | st.binary(min_size=25, max_size=25).map(b"\x01".__add__))
def test_any_bytes_are_a_sane_frame_or_a_protocol_error(data):
    try:
        frame = poses.pull_frame(data)
    except ProtocolError:
        return
    for _, pose in frame.records:
        assert max(map(abs, poses.position_of(pose))) <= 8000
        assert math.hypot(*poses.rotation_of(pose)) == pytest.approx(1)


@pytest.mark.parametrize(("message", "pull"), CONTROL)
def test_control_messages_come_back_equal(message, pull):
    assert pull(messages.push_message(message)) == message


@given(st.sampled_from(CONTROL), st.data())
def test_a_damaged_control_message_is_well_typed_or_a_protocol_error(case, data):
    message, pull = case
    good = messages.push_message(message)
    cut = data.draw(st.integers(0, len(good)))
    for damaged in (
        json.dumps(mutated(data.draw, json.loads(good))).encode(),
        good[:cut] + data.draw(st.binary(max_size=4)) + good[cut + 1 :],
    ):
        try:
            decoded = pull(damaged)
        except ProtocolError:
            continue
        assert pull(messages.push_message(decoded)) == decoded


@pytest.mark.parametrize(
    "data",
    [
        b'{"type":"spawn","id":1,"card":"c","spec":{},"velocity":[NaN,0,0]}',
        b'{"type":"spawn","id":1,"card":"c","spec":{},"velocity":[1e999,0,0]}',
        b'{"type":"spawn","id":1,"card":"c","spec":{"a":1e999}}',
        b'{"type":"spawn","id":1,"card":"c\\n","spec":{}}',
        b'{"type":"spawn","id":1,"card":"c","spec":{"a":' + b"[" * 60_000,
        b'{"type":"beat","padding":"' + b"x" * messages.MAX_CONTROL_BYTES + b'"}',
        b'{"type":"bye","code":"\xff"}',
        b'{"type":"welcome"}',
    ],
    ids=lambda data: data[-30:].decode(errors="replace"),
)
def test_non_finite_oversized_and_misplaced_messages_are_refused(data):
    with pytest.raises(ProtocolError):
        messages.pull_from_follower(data)


@given(st.sampled_from(SIGNALS), st.data())
def test_a_signal_comes_back_equal_and_a_damaged_one_raises_only_protocol_errors(signal, data):
    content = json.loads(msgspec.json.encode(signals.push_signal("!r", ME, ME.visit, signal)))
    envelope, decoded = signals.pull_signal(signal.event_type, content)
    assert (decoded, envelope.room_id, envelope.visit) == (signal, "!r", ME.visit)
    try:
        _, damaged = signals.pull_signal(signal.event_type, mutated(data.draw, content))
    except ProtocolError:
        return
    assert type(damaged) is type(signal)
