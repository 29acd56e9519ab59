import math
import random

import pytest

from models import boxes_scene, flat_scene
from walkers import FLOOR, box_card, gully, run, slope, stairs, standing_in, walk
from worldroom.worlds import builtin, colliders, space
from worldroom.worlds.gltf import read_scene
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.scene import Seat, floor_scene


def push(walker, east, south=0.0):
    """As if a key were held: metres a second, whatever is in the way."""

    def step(move):
        move.position = space.add(move.position, (east * move.seconds, 0, south * move.seconds))

    if "push" in walker.pipeline.names:
        walker.pipeline.remove("push")
    walker.pipeline.add("push", step, "jump", lambda name, error: pytest.fail(str(error)))


def test_walking_covers_three_metres_a_second_and_faces_the_way():
    walker, solid = standing_in(floor_scene(1000))
    assert walk(walker, solid, (90, 0, 0)) == pytest.approx(30 * 60, rel=0.02)
    assert walker.position == pytest.approx((90, 0, 0), abs=0.06)
    assert walker.yaw == pytest.approx(-math.pi / 2, abs=0.05)


@pytest.mark.parametrize("size", [1000, 8000, 16_000])
def test_nobody_sinks_into_a_floor_of_two_huge_triangles(size):
    walker, solid = standing_in(floor_scene(size))
    for goal in [(9, 0, 4), (-7, 0, 11), (3, 0, -13), (0, 0, 0)]:
        walk(walker, solid, goal)
        assert walker.position == pytest.approx(goal, abs=0.06)


@pytest.mark.parametrize("goal", [(30, 0, 0), (0, 0, -30), (20, 0, 20), (-20, 0, 20)])
def test_nobody_sinks_or_stalls_on_the_seam_between_triangles(goal):
    walker, solid = standing_in(flat_scene())
    walker.head_for(goal)
    for _ in range(620):
        walker.step(solid)
        assert abs(walker.position[1]) < 0.03
    assert walker.position == pytest.approx(goal, abs=0.06)


def test_a_jump_rises_a_metre_and_a_second_one_in_the_air_adds_nothing():
    walker, solid = standing_in(floor_scene(100))
    heights = []
    for tick in range(90):
        if tick in (0, 15):
            walker.jump()
        walker.step(solid)
        heights.append(walker.position[1])
    assert max(heights) == pytest.approx(1, abs=0.1)
    assert heights[-1] == pytest.approx(0, abs=0.02) and walker.grounded


@pytest.mark.parametrize("speed", [1.5, 3, 6])
@pytest.mark.parametrize(
    ("height", "climbs"), [(0.1, True), (0.35, True), (0.38, False), (0.5, False)]
)
def test_a_step_is_climbed_up_to_knee_height(height, climbs, speed):
    walker, solid = standing_in(boxes_scene([FLOOR, ((2, 0, -19), (19, height, 19))]))
    push(walker, speed, speed / 3)
    x, y, _ = run(walker, solid, 120)[-1]
    assert (x > 2) == climbs and y == pytest.approx(height if climbs else 0, abs=0.01)


@pytest.mark.parametrize(("rise", "tread"), [(0.17, 0.28), (0.2, 0.2), (0.35, 0.35), (0.35, 0.25)])
@pytest.mark.parametrize("sprint", [False, True])
def test_stairs_are_walked_up_and_down_without_leaving_the_ground(rise, tread, sprint):
    walker, solid = standing_in(boxes_scene([FLOOR, *stairs(8, rise, tread)]))
    for goal in ((2.5 + 8 * tread, 8 * rise, 0), (0, 0, 0)):
        walker.head_for(goal, sprint=sprint)
        while walker.under_way:
            walker.step(solid)
            assert walker.grounded
        assert walker.position == pytest.approx(goal, abs=0.04)


@pytest.mark.parametrize(("degrees", "climbs"), [(30, True), (45, True), (47, False), (60, False)])
def test_a_slope_is_climbed_up_to_45_degrees(degrees, climbs):
    walker, solid = standing_in(slope(degrees))
    push(walker, 3)
    expected = 10 * math.tan(math.radians(degrees)) if climbs else 0
    assert run(walker, solid, 240)[-1][1] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("degrees", [47, 60, 75, 88])
@pytest.mark.parametrize("speed", [3, 6])
def test_holding_jump_against_a_cliff_gains_one_jump_at_most(degrees, speed):
    walker, solid = standing_in(slope(degrees))
    push(walker, speed, 0.5)
    heights = [y for _, y, _ in run(walker, solid, 600, jumping=True)]
    assert 0.9 < max(heights[300:]) <= max(heights) < 1.02


@pytest.mark.parametrize(("degrees", "side"), [(47, 2), (47, 5), (60, 1), (60, 5)])
def test_holding_jump_in_a_gully_climbs_no_more_and_leaves_nobody_stuck(degrees, side):
    walker, solid = standing_in(gully(degrees, side))
    push(walker, 3)
    assert 0.9 < max(y for _, y, _ in run(walker, solid, 600, jumping=True)) < 1.02
    push(walker, -3)
    assert run(walker, solid, 90)[-1][1] == pytest.approx(0, abs=0.01)


def test_a_sprint_off_the_top_of_a_ramp_is_no_launch():
    walker, solid = standing_in(slope(45))
    push(walker, 6)
    track = run(walker, solid, 260)
    assert track[-1][0] > 25 and max(y for _, y, _ in track) < 20.01


def test_a_step_met_on_the_way_up_adds_nothing_to_a_jump():
    walker, solid = standing_in(boxes_scene([FLOOR, ((0.05, 0, -9), (9, 0.35, 9))]))
    push(walker, 6)
    walker.jump()
    assert 0.9 < max(y for _, y, _ in run(walker, solid, 60)) < 1.02


@pytest.mark.parametrize(("height", "mounts"), [(1.3, True), (1.4, False)])
def test_a_jump_catches_a_ledge_one_stair_above_its_top(height, mounts):
    walker, solid = standing_in(boxes_scene([FLOOR, ((1, 0, -9), (19, height, 9))]))
    push(walker, 3)
    assert (run(walker, solid, 200, jumping=True)[-1][0] > 1) == mounts


def test_a_ceiling_ends_a_jump():
    walker, solid = standing_in(boxes_scene([FLOOR, ((-9, 2, -9), (9, 2.01, 9))]))
    walker.jump()
    track = run(walker, solid, 30)
    assert 0.2 < max(y for _, y, _ in track) < 0.31
    assert track[-1] == pytest.approx((0, 0, 0), abs=0.01)


def test_the_fastest_fall_lands_on_a_floor_with_no_thickness():
    walker, solid = standing_in(floor_scene(10))
    walker.place((1, 300, 1), 0)
    assert run(walker, solid, 600)[-1] == pytest.approx((1, 0, 1), abs=0.01)


def test_sprinting_doubles_the_speed_and_crouching_halves_it():
    walker, solid = standing_in(floor_scene(100))
    assert walk(walker, solid, (12, 0, 0), sprint=True) == pytest.approx(120, abs=2)
    walker.take_stance(crouch=True)
    assert walk(walker, solid, (9, 0, 0), sprint=True) == pytest.approx(120, abs=2)


def test_a_low_passage_takes_a_crouch_and_nobody_stands_up_in_it():
    walker, solid = standing_in(boxes_scene([FLOOR, ((2, 1.25, -20), (5, 4, 20))]))
    push(walker, 3)
    assert run(walker, solid, 60)[-1][0] == pytest.approx(1.7, abs=0.02)
    walker.take_stance(crouch=True)
    run(walker, solid, 30)
    walker.take_stance(crouch=False)
    assert 3 < run(walker, solid, 10)[-1][0] < 5 and walker.stance == "crouch"
    assert run(walker, solid, 60)[-1][0] > 6 and walker.stance == "stand"


def test_flying_covers_ten_metres_a_second_hovers_and_ends_with_the_right():
    walker, solid = standing_in(floor_scene(100))
    walker.fly_to((12, 16, 0))
    track = run(walker, solid, 180, may_fly=True)
    assert track[59] == pytest.approx((6, 8, 0), abs=0.01)
    assert track[-1] == pytest.approx((12, 16, 0), abs=0.04) and walker.stance == "fly"
    assert walker.journey.over and walker.journey.problem is None
    walker.fly_to((12, 30, 0))
    assert run(walker, solid, 120)[-1][1] == pytest.approx(0, abs=0.01)
    assert walker.stance == "stand" and "no longer fly" in walker.journey.problem


@pytest.mark.parametrize("goal", [(9, 1, 0), (0, 9, 0), (0, -9, 0)])
def test_walls_ceilings_and_floors_stop_a_flight(goal):
    room = [FLOOR, ((2, 0, -9), (2.01, 4, 9)), ((-9, 4, -9), (9, 4.01, 9))]
    walker, solid = standing_in(boxes_scene(room))
    walker.fly_to(goal)
    x, y, _ = run(walker, solid, 180, may_fly=True)[-1]
    assert x < 1.71 and -0.01 < y < 2.31 and "in the way" in walker.journey.problem


def test_nothing_moves_while_something_loads():
    walker, solid = standing_in(floor_scene(100))
    walker.place((0, 5, 0), 0)
    walker.head_for((3, 0, 0))
    assert run(walker, None, 300)[-1] == (0, 5, 0)
    assert run(walker, solid, 180)[-1] == pytest.approx((3, 0, 0), abs=0.04)


def test_a_seat_is_walked_to_sat_on_and_left_on_its_own_side_of_a_wall():
    chair, wall = ((3.1, 0, -0.3), (3.7, 0.5, 0.3)), ((3, 0, -3), (3.1, 3, 3))
    walker, solid = standing_in(boxes_scene([FLOOR, chair, wall]))
    seat = Seat("chair", (3.4, 0.5, 0), -math.pi / 2)
    walk(walker, solid, seat)
    assert run(walker, solid, 30)[-1] == pytest.approx(seat.position) and walker.yaw == seat.yaw
    walker.place((3.4, 0.5, 0), seat.yaw)  # as a new host does
    assert walker.stance == "sit"
    walker.take_stance(crouch=False)
    x, y, _ = run(walker, solid, 10)[-1]
    assert walker.stance == "stand" and x > 3.3 and y == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("velocity", [(2, 0, 0), (0, 3, 0), (0, -3, 1)])
def test_a_platform_carries_its_rider_even_through_a_jump(velocity):
    walker, solid = standing_in(floor_scene(100))
    walker.place((0.5, 20, 0), 0)
    for tick in range(181):
        if tick % 3 == 0:  # poses come 20 times a second
            moved = space.scaled(velocity, tick / 60)
            box_card(solid, space.add(moved, (0, 19.9, 0)), (2, 0.2, 2))
        if tick == 60:
            walker.jump()
        walker.step(solid)
    assert walker.position == pytest.approx(space.add(moved, (0.5, 20, 0)), abs=0.01)


def test_a_turntable_turns_its_rider():
    walker, solid = standing_in(floor_scene(100))
    walker.place((2, 0.2, 0), 0)
    for degrees in range(91):
        box_card(solid, (0, 0.1, 0), (6, 0.2, 6), math.radians(degrees))
        walker.step(solid)
    assert walker.position == pytest.approx((0, 0.2, -2), abs=0.01)
    assert walker.yaw == pytest.approx(math.pi / 2, abs=0.01)


def test_a_platform_that_is_put_elsewhere_leaves_its_rider():
    walker, solid = standing_in(floor_scene(100))
    box_card(solid, (0, 0.1, 0), (2, 0.2, 2))
    assert run(walker, solid, 5)[-1][1] == pytest.approx(0.2, abs=0.01)
    box_card(solid, (30, 0.1, 0), (2, 0.2, 2))
    assert run(walker, solid, 5)[-1] == pytest.approx((0, 0, 0), abs=0.01)


def test_a_squeeze_neither_launches_nor_pushes_through_a_wall():
    walker, solid = standing_in(boxes_scene([FLOOR, ((2, 0, -9), (2.02, 3, 9))]))
    track = []
    for tick in range(200):
        box_card(solid, (-2 + tick / 40, 1.5, 0), (1, 3, 8))
        track += run(walker, solid, 1)
    assert 1.6 < max(x for x, _, _ in track) < 2
    assert max(math.hypot(y, z) for _, y, z in track) < 0.05


def model_card(solid, boxes):
    model = read_scene(boxes_scene(boxes))
    body = colliders.Body("static", (colliders.of_triangles(model.vertices, model.triangles),))
    solid.add(1, body, space.ORIGIN, space.UPRIGHT)


@pytest.mark.parametrize(
    ("height", "size"),
    [
        *((1, (3, 2, 3)), (0.5, (1, 1, 1)), (1, (2, 0.05, 2)), (1, (0.1, 2, 0.1))),
        *((0.2, (2, 0.4, 2)), (0, (1, 1, 1))),
    ],
)
def test_someone_can_walk_out_of_a_card_that_appears_around_them(height, size):
    walker, solid = standing_in(floor_scene(100))
    box_card(solid, (0, height, 0), size)
    walk(walker, solid, (5, 0, 0))
    assert walker.position == pytest.approx((5, 0, 0), abs=0.04)


@pytest.mark.parametrize("height", [0.45, 1, 1.6])
def test_someone_can_walk_out_of_a_model_that_appears_through_them(height):
    walker, solid = standing_in(floor_scene(100))
    model_card(solid, [((-0.6, 0, -0.6), (0.6, height, 0.6))])
    walk(walker, solid, (5, 0, 0))
    assert walker.position == pytest.approx((5, 0, 0), abs=0.04)


def test_a_model_that_appears_through_someone_still_holds_them_up():
    walker, solid = standing_in(floor_scene(100))
    walker.place((0, 9, 0), 0)
    model_card(solid, [((-2, 8.9, -2), (2, 9, 2)), ((-1, 9.9, -1), (1, 10, 1))])
    assert run(walker, solid, 60)[-1] == pytest.approx((0, 9, 0), abs=0.04)


@pytest.mark.parametrize("seed", range(6))
def test_random_walks_never_leave_a_closed_room_or_outrun_the_host(seed):
    rng = random.Random(seed)
    shell = [((-5, 0, -5), (5, 6, 5))]  # its faces have no thickness
    walker, solid = standing_in(boxes_scene(shell))
    for entity in range(25):
        place = (rng.uniform(-5, 5), rng.uniform(0, 2), rng.uniform(-5, 5))
        size = [rng.uniform(0.05, 2.5) for _ in range(3)]
        tilt = space.from_euler(*(rng.uniform(-1, 1) for _ in range(3)))
        box_card(solid, place, size, entity=entity, rotation=tilt)
    walker.place((0, 4, 0), 0)
    walked_m = 0
    for _ in range(100):
        push(walker, rng.uniform(-5, 5), rng.uniform(-5, 5))
        walker.take_stance(crouch=rng.random() < 0.3)
        start = walker.position
        track = run(walker, solid, 30, jumping=rng.random() < 0.5)
        assert all(abs(x) < 5 and abs(z) < 5 and -0.01 < y < 5 for x, y, z in track)
        assert math.dist(start[::2], walker.position[::2]) < 6
        walked_m += math.dist(start, walker.position)
    assert walked_m > 40


@pytest.mark.parametrize(
    "way", [(builtin.STAIRS_FOOT, builtin.STAIRS_TOP), (builtin.RAMP_FOOT, builtin.RAMP_TOP)]
)
def test_the_plazas_terrace_is_reached_and_left_on_foot(way):
    walker, solid = standing_in(builtin.plaza())
    for goal in ((0, 0, 0), *way, way[0]):
        walk(walker, solid, goal)
        assert walker.position == pytest.approx(goal, abs=0.1)


def test_a_spawn_marker_above_the_floor_means_the_floor():
    ground = prepare_ground(read_scene(flat_scene(height=2, spawn=(1, 3.6, 1))))
    assert ground.spawns[0].position == pytest.approx((1, 2, 1), abs=1e-3)


def test_with_no_marker_people_start_under_the_roof_and_not_on_it():
    house = boxes_scene([FLOOR, ((-5, 3, -5), (5, 3.2, 5))], spawn=None)
    assert standing_in(house)[0].position == pytest.approx((0, 0, 0), abs=0.02)


def test_with_no_marker_and_a_hole_in_the_middle_people_start_on_solid_ground():
    islands = boxes_scene([((50, 4, 50), (60, 5, 60)), ((90, 4, 90), (92, 5, 92))], spawn=None)
    walker, _ = standing_in(islands)
    assert walker.grounded and walker.position[1] == pytest.approx(5, abs=0.02)
