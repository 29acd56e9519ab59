import math

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from worldroom import Refused
from worldroom.worlds.cards import MAX_SPEC_BYTES, MAX_SPEC_VALUES, SHAPES, read_form
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.scene import floor_scene
from worldroom.worlds.simulation import Simulation

FLOOR = prepare_ground(floor_scene(100))
CUBE = {"shape": "box", "body": "dynamic", "translation": [0, 3, 0]}


def nested(depth):
    return {"data": nested(depth - 1)} if depth else 1


def run(world, seconds):
    for _ in range(round(seconds * 60)):
        world.step()


def position(world, card):
    return world.entities.pose(card.entity)[0]


def test_an_empty_spec_and_nulls_mean_the_defaults():
    keys = ("translation", "rotation", "scale", "shape", "body", "global", "hidden", "name")
    assert read_form({}) == read_form(dict.fromkeys(keys))
    assert read_form({}).position == (0, 0, 0)


def test_euler_angles_turn_about_x_then_y_then_z():
    quarter = math.pi / 2
    assert read_form({"rotation": [quarter, quarter, 0]}).rotation == pytest.approx(
        (0.5, 0.5, -0.5, 0.5)
    )


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ([1], "JSON object"),
        ({"translation": [0, 0]}, "translation"),
        ({"translation": [0, 8001, 0]}, "translation"),
        ({"translation": [0, True, 0]}, "translation"),
        ({"translation": [0, math.nan, 0]}, "finite"),
        ({"mine": {"deep": [math.inf]}}, "finite"),
        ({"mine": 10**400}, "finite"),
        ({"mine": b"bytes"}, "bytes"),
        ({"mine": {1: 2}}, "keys"),
        ({"mine": "\ud800"}, "plain JSON"),
        ({"mine": "x" * MAX_SPEC_BYTES}, "32 KiB"),
        ({"mine": [0] * 1_000_000}, "32 KiB"),
        ({"mine": [{}] * 10_900}, "4,096 values"),
        ({"mine": [[0] * 64] * 64}, "4,096 values"),
        (nested(33), "nested"),
        ({"rotation": [0, 0, 0, 0]}, "rotation"),
        ({"scale": [1, 0, 1]}, "scale"),
        ({"shape": "cone"}, "box, sphere"),
        ({"body": ["dynamic"]}, "body"),
        ({"global": "yes"}, "global"),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause(spec, cause):
    with pytest.raises(Refused, match=cause):
        read_form(spec)


def test_a_spec_with_the_most_values_stays_valid_when_its_pose_is_written():
    world = Simulation(FLOOR)
    spec = {"body": "dynamic", "mine": [0] * (MAX_SPEC_VALUES - 2)}
    card = world.spawn("a", "@a:x", spec)
    run(world, 5)
    assert read_form(card.spec).position[1] == pytest.approx(0.5, abs=0.01)
    with pytest.raises(Refused, match="values"):
        read_form(spec | {"more": 1})


numbers = st.floats() | st.integers() | st.floats(1e-3, 10)
values = st.recursive(
    st.none() | st.booleans() | numbers | st.text(max_size=4) | st.sampled_from(SHAPES),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=6,
)
keys = st.sampled_from(["translation", "rotation", "scale", "shape", "global", "mine"])


@given(st.dictionaries(keys, values | st.lists(numbers, min_size=3, max_size=4), max_size=3))
def test_any_spec_is_refused_or_survives_json_and_physics(spec):
    world = Simulation(FLOOR)
    try:
        card = world.spawn("a", "@a:x", spec | {"body": "dynamic"})
    except Refused:
        assert not world.cards
        return
    assert msgspec.json.decode(msgspec.json.encode(spec)) == spec
    run(world, 0.05)
    assert all(map(math.isfinite, position(world, card)))


@given(
    st.sampled_from(SHAPES),
    st.lists(st.sampled_from([1e-300, 1e-3, 0.5, 1, 30, 1e300]), min_size=3, max_size=3),
)
def test_any_positive_scale_is_valid(shape, scale):
    world = Simulation(FLOOR)
    card = world.spawn("a", "@a:x", CUBE | {"shape": shape, "scale": scale})
    run(world, 0.1)
    assert all(map(math.isfinite, position(world, card)))
    assert card.spec["scale"] == scale


@pytest.mark.parametrize("shape", SHAPES)
def test_a_thrown_body_comes_to_rest_and_its_spec_says_where(shape):
    world = Simulation(FLOOR)
    card = world.spawn("a", "@a:x", CUBE | {"shape": shape, "mine": None})
    world.throw(card, (4, 1, 0))
    run(world, 30)
    x, y, _ = card.spec["translation"]
    assert x > 2 and y == pytest.approx(0.5, abs=0.01)
    assert card.spec["translation"] == pytest.approx(position(world, card), abs=1e-3)
    assert card.spec["mine"] is None


def test_a_small_fast_body_does_not_pass_through_the_floor():
    world = Simulation(FLOOR)
    card = world.spawn("a", "@a:x", CUBE | {"scale": 0.1, "translation": [9, 3, 9]})
    world.throw(card, (0, -1000, 0))
    run(world, 6)
    assert position(world, card) == pytest.approx((9, 0.05, 9), abs=1)


def test_renaming_or_scaling_a_falling_body_does_not_put_it_back():
    world = Simulation(FLOOR)
    card = world.spawn("a", "@a:x", CUBE | {"translation": [0, 30, 0]})
    run(world, 1)
    world.edit(card, {"name": "crate", "scale": [2, 2, 2]})
    run(world, 1)
    assert position(world, card)[1] == pytest.approx(30 - 9.81 * 2, abs=0.5)


def test_a_refused_edit_changes_nothing():
    world = Simulation(FLOOR)
    card = world.spawn("a", "@a:x", CUBE)
    with pytest.raises(Refused):
        world.edit(card, {"name": "crate", "scale": -1})
    assert card.spec == CUBE


def test_a_resting_body_falls_when_its_support_is_deleted():
    world = Simulation(FLOOR)
    table = world.spawn("t", "@a:x", {"body": "static", "translation": [0, 1.5, 0]})
    card = world.spawn("a", "@a:x", CUBE)
    run(world, 6)
    assert card.spec["translation"][1] == pytest.approx(2.5, abs=0.01)
    world.delete(table)
    run(world, 6)
    assert card.spec["translation"][1] == pytest.approx(0.5, abs=0.01)


def test_a_body_that_falls_off_the_world_comes_back():
    world = Simulation(FLOOR)
    card = world.spawn("a", "@a:x", CUBE | {"translation": [200, 0, 0]})
    run(world, 10)
    assert position(world, card) == pytest.approx((0, 0.5, 0), abs=0.1)
