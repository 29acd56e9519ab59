import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worldroom.worlds import space
from worldroom.worlds.cards import read_form
from worldroom.worlds.errors import Refused
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.groups import MAX_DEPTH, MAX_PARTS, check_parent
from worldroom.worlds.looks import look_of
from worldroom.worlds.scene import floor_scene
from worldroom.worlds.simulation import Simulation

FLOOR = prepare_ground(floor_scene(400))
QUARTER = [0, math.pi / 2, 0]
MODEL = {"type": "3d", "dataLocation": "mxc://x/a"}


def world_of(**specs):
    world = Simulation(FLOOR)
    for card_id, spec in specs.items():
        world.spawn(card_id, "@a:x", spec)
    return world


def at(world, card_id):
    return world.substance.pose_of(world.cards[card_id])[0]


def run(world, seconds):
    for _ in range(round(seconds * 60)):
        world.step()


def top_at(world, x, z):
    return round(50 - world.physics.cast_ray((x, 50, z), (0, -1, 0), 100).distance, 3)


def test_a_part_is_solid_where_its_moved_turned_and_scaled_parent_puts_it():
    world = world_of(
        a={"translation": [10, 0, 0], "rotation": QUARTER, "scale": [2, 3, 1]},
        b={"parent": "a", "translation": [2, 0.5, 0], "body": "static"},
    )
    assert at(world, "b") == pytest.approx((10, 1.5, -4))
    assert top_at(world, 10.4, -4.9) == pytest.approx(3)
    assert top_at(world, 10.6, -4) == pytest.approx(0, abs=1e-4)
    world.edit(world.cards["a"], {"translation": [0, 0, 0], "scale": 1})
    assert top_at(world, 0, -2) == pytest.approx(1)
    assert top_at(world, 10, -4) == pytest.approx(0, abs=1e-4)


def test_a_part_turned_in_a_stretched_parent_is_stretched_along_the_parents_axis():
    world = world_of(a={"scale": [5, 1, 1]}, b={"parent": "a", "rotation": QUARTER})
    assert world.cards["b"].frame.scale == pytest.approx((1, 1, 5))


def matrix(spec):
    form, result = read_form(spec), np.eye(4)
    result[:3, :3] = np.array([space.rotated(axis, form.rotation) for axis in space.AXES]).T
    result[:3, :3] *= form.scale
    result[:3, 3] = form.position
    return result


triples = st.lists(st.floats(-3, 3), min_size=3, max_size=3)
poses = st.fixed_dictionaries(
    {"translation": triples, "rotation": triples, "scale": st.floats(0.2, 3)}
)


@settings(max_examples=50)
@given(st.lists(poses, min_size=2, max_size=4), st.sampled_from([None, "kinematic"]), st.randoms())
def test_cards_in_any_order_end_up_where_matrices_put_them(chain, body, rng):
    specs = {str(n): spec | {"parent": str(n - 1) if n else None} for n, spec in enumerate(chain)}
    specs["0"]["body"] = body
    world = world_of(**dict(rng.sample(list(specs.items()), len(specs))))
    expected = np.linalg.multi_dot([matrix(spec) for spec in chain])
    assert at(world, str(len(chain) - 1)) == pytest.approx(expected[:3, 3], abs=1e-6)


def test_a_dynamic_part_rests_and_is_saved_in_its_parents_frame():
    specs = {
        "a": {"translation": [10, 2, 0], "rotation": QUARTER, "scale": 2},
        "b": {"parent": "a", "translation": [1, 1, 0], "body": "dynamic", "scale": 0.5},
    }
    world = world_of(**specs)
    run(world, 5)
    saved = world.cards["b"].spec
    assert saved["translation"] == pytest.approx([1, -0.75, 0], abs=0.02)
    again = world_of(a=specs["a"], b=saved)
    assert at(again, "b") == pytest.approx(at(world, "b"), abs=1e-3)


def test_a_dynamic_group_is_one_body_that_stands_on_its_parts():
    corners = itertools.product((-0.4, 0.4), repeat=2)
    leg = {"parent": "top", "body": "static", "scale": [0.1, 10, 0.1]}
    legs = {f"leg{n}": leg | {"translation": [x, -5, z]} for n, (x, z) in enumerate(corners)}
    world = world_of(
        top={"body": "dynamic", "translation": [0, 3, 0], "scale": [1, 0.1, 1]}, **legs
    )
    run(world, 5)
    assert world.cards["top"].spec["translation"] == pytest.approx([0, 1, 0], abs=0.03)
    assert at(world, "leg0") == pytest.approx((-0.4, 0.5, -0.4), abs=0.03)
    for name in legs:
        world.delete(world.cards[name])
    run(world, 5)
    assert at(world, "top")[1] == pytest.approx(0.05, abs=0.02)


def test_a_ring_or_a_missing_parent_in_saved_cards_loses_nothing():
    step = {"translation": [1, 0, 0]}
    world = world_of(a=step | {"parent": "b"}, b=step | {"parent": "a"}, c=step | {"parent": "d"})
    assert sorted(at(world, name)[0] for name in "abc") == [1, 1, 2]
    world.spawn("d", "@a:x", {"translation": [5, 0, 0]})
    assert at(world, "c")[0] == 6
    for name in "dab":
        world.delete(world.cards[name])
    assert at(world, "c")[0] == 1


def test_groups_have_limits():
    world = world_of(**{str(n): {"parent": str(n - 1)} for n in range(MAX_DEPTH + 1)}, big={})
    with pytest.raises(Refused, match="nested 32"):
        check_parent(None, world.cards[str(MAX_DEPTH)])
    with pytest.raises(Refused, match="under itself"):
        check_parent(world.cards["3"], world.cards["9"])
    for n in range(MAX_PARTS):
        world.spawn(f"part{n}", "@a:x", {"parent": "big"})
    check_parent(world.cards["part1"], world.cards["part2"])
    with pytest.raises(Refused, match="1,000 parts"):
        check_parent(None, world.cards["part2"])


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_any_scale_of_a_parent_leaves_its_parts_in_bounds(scale):
    part = {"parent": "a", "translation": [8000, 1, 0], "scale": scale, "body": "dynamic"}
    world = world_of(a={"scale": scale}, b=part, c=part | {"parent": "b"})
    run(world, 0.1)
    world.settle_all()
    for card in world.cards.values():
        assert space.in_bounds(at(world, card.id)) and read_form(card.spec)


def look(**specs):
    return look_of(world_of(**specs).cards["a"])


def test_a_visual_hash_covers_looks_and_not_place_name_or_data():
    red = {"shape": "box", "color": "red"}
    elsewhere = {"translation": [1, 2, 3], "rotation": QUARTER, "name": "x", "n": 1, "scale": 1}
    assert look(a=red) == look(a=red | elsewhere | {"body": "static"})
    others = [{"color": "blue"}, {"shape": "sphere"}, {"scale": 2}, {"hidden": True}, MODEL]
    others += [MODEL | {"dataLocation": "mxc://x/b"}, MODEL | {"dataScale": 2}]
    assert len({look(a=red | change) for change in [{}, *others]}) == len(others) + 1
    hashed = MODEL | {"dataSha256": "ab" * 32}
    assert look(a=hashed) == look(a=hashed | {"dataLocation": "mxc://x/b"})


def test_a_groups_hash_covers_its_parts_and_their_local_poses():
    ball, box = {"shape": "sphere", "parent": "a"}, {"shape": "box", "parent": "a"}
    world = world_of(a={}, b=ball, c=box)
    first = look_of(world.cards["a"])
    assert first == look(a={"translation": [9, 0, 0]}, x=box, y=ball)
    world.edit(world.cards["c"], {"translation": [1, 0, 0]})
    assert look_of(world.cards["a"]) != first
    world.edit(world.cards["c"], {"translation": None})
    assert look_of(world.cards["a"]) == first
    world.edit(world.cards["c"], {"parent": None})
    assert look_of(world.cards["a"]) == look(a={}, b=ball)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"parent": 3}, "parent"),
        ({"layers": "walk"}, "layers"),
        (MODEL | {"dataLocation": "https://example.org/a.glb"}, "upload_model"),
        (MODEL | {"dataSha256": "abc"}, "dataSha256"),
        (MODEL | {"dataScale": 0}, "dataScale"),
        ({"mass": 0}, "mass"),
        ({"motion": "up"}, "motion"),
        ({"motion": {"to": [0, 1, 0]}}, "motion"),
        ({"motion": {"by": [0, 100, 0], "seconds": 2}}, "10 m/s"),
    ],
)
def test_a_bad_key_is_refused_by_name(spec, cause):
    with pytest.raises(Refused, match=cause):
        read_form(spec)


def test_a_motion_in_a_parent_of_any_scale_stays_in_the_world():
    lift = {"parent": "a", "body": "kinematic", "motion": {"by": [3, 0, 0]}}
    world = world_of(a={"scale": 1e308}, b=lift)
    run(world, 0.1)
    assert space.in_bounds(at(world, "b"))


def test_editing_a_triggers_data_or_name_leaves_its_parts_alone():
    world = world_of(a={"body": "trigger"}, b={"parent": "a", "body": "dynamic"})
    world.edit(world.cards["a"], {"translation": [0, 50, 0]})
    run(world, 1)
    falling = at(world, "b")
    world.edit(world.cards["a"], {"score": 1, "name": "Goal"})
    assert at(world, "b") == falling and world.triggers.zones["a"].name == "Goal"


def test_a_carrier_rests_while_a_part_that_is_not_solid_moves():
    world = world_of(a={"body": "dynamic", "translation": [0, 0.5, 0]}, b={"parent": "a"})
    for turn in range(50):
        world.edit(world.cards["b"], {"rotation": [0, turn, 0]})
        run(world, 0.1)
    assert world.moving == 0
    for body, top in [("static", 3), ("trigger", 1), ("static", 3), (None, 1)]:
        world.edit(world.cards["b"], {"body": body, "translation": [0, 2, 0]})
        run(world, 0.1)
        assert top_at(world, 0, 0) == pytest.approx(top, abs=0.02)


def test_a_body_whose_pieces_lie_in_a_heap_collides_as_their_box():
    def corner_height(places):
        balls = {
            f"b{n}": {"parent": "a", "body": "static", "shape": "sphere", "translation": [x, 0, 0]}
            for n, x in enumerate(places)
        }
        top = {"body": "dynamic", "shape": "sphere", "scale": 0.4, "translation": [0, 0.2, 0]}
        world = world_of(a=top, **balls)
        run(world, 0.1)
        return top_at(world, -0.19, 0.19)

    assert corner_height(range(20)) == pytest.approx(0, abs=0.02)
    assert corner_height([0] * 20) == pytest.approx(0.4, abs=0.02)


def test_triggers_that_each_meet_many_parts_take_turns(monkeypatch):
    parts = {f"p{n}": {"parent": "a", "body": "static"} for n in range(200)}
    zones = {f"t{n}": {"body": "trigger"} for n in range(32)}
    world, met = world_of(a={"body": "kinematic"}, **parts, **zones), []
    ask = world.physics.movers_in
    monkeypatch.setattr(world.physics, "movers_in", lambda *a: met.append(ask(*a)) or met[-1])
    world.step()
    assert 0 < sum(map(len, met)) < 2000
    run(world, 0.2)
    assert all(zone.seen_at for zone in world.triggers.zones.values())
