"""Finding a way."""

import math
import random

import pytest

from models import boxes_scene
from walkers import FLOOR, box_card, run, stairs, standing_in, turned, walk
from worldroom.worlds import space
from worldroom.worlds.scene import floor_scene
from worldroom.worlds.walking import journey, search

FIELD = ((-200, -1, -200), (200, 0, 200))


def room(x, z, half, door=0.0, offset=0.0):
    """Four walls, with a door in the one to the east."""
    west, east, north, south = x - half, x + half, z - half, z + half
    return [
        ((west - 0.1, 0, north), (west, 3, south)),
        ((west, 0, north - 0.1), (east, 3, north)),
        ((west, 0, south), (east, 3, south + 0.1)),
        ((east, 0, north), (east + 0.1, 3, z + offset - door / 2)),
        ((east, 0, z + offset + door / 2), (east + 0.1, 3, south)),
    ]


def arrives(walker, solid, goal, at=None):
    ticks = walk(walker, solid, goal)
    assert walker.journey.problem is None
    assert walker.position == pytest.approx(at or goal, abs=0.04)
    return ticks


@pytest.mark.parametrize("half_m", [3, 60])
def test_a_wall_is_walked_round_by_a_short_way(half_m):
    walker, solid = standing_in(boxes_scene([FIELD, ((3, 0, -half_m), (3.2, 3, half_m))]))
    shortest_s = 2 * math.hypot(3, half_m + 0.3) / 3
    assert arrives(walker, solid, (6, 0, 0)) / 60 < 1.2 * shortest_s + 0.3


@pytest.mark.parametrize("seed", range(12))
def test_a_narrow_door_is_found_at_any_angle(seed):
    rng = random.Random(seed)
    yaw = rng.uniform(0, math.tau)
    walls = room(6, 0, 2, door=0.7, offset=rng.uniform(-1, 1))
    walker, solid = standing_in(turned(boxes_scene([FLOOR, *walls]), yaw))
    arrives(walker, solid, space.rotated((5, 0, 0), space.from_yaw(yaw)))
    arrives(walker, solid, (0, 0, 0))


@pytest.mark.parametrize("yaw", [0, 0.4, math.pi / 4, 2])
def test_the_storey_is_chosen_by_the_targets_height_and_left_by_the_stairs(yaw):
    house = [
        *(FLOOR, ((-4, 2.8, -4), (8, 3, 4)), ((-4, 5.8, -1), (8, 6, 3))),
        *stairs(15, 0.2, 0.28, x=2, z=4.5, width=1),
        *stairs(10, 0.3, 0.3, x=0, z=-1.5, y=3, width=1),
    ]
    walker, solid = standing_in(turned(boxes_scene(house), yaw))
    for given, floor in [(3, 3), (6.8, 6), (2.6, 3), (1.6, 0), (-0.5, 0)]:
        walker.head_for((0, given, 0))
        while walker.under_way:
            walker.step(solid)
            assert walker.grounded
        assert walker.position == pytest.approx((0, floor, 0), abs=0.04)


def test_a_hole_is_walked_round_and_a_gap_is_crossed_by_its_plank():
    near, far = ((-9, -1, -9), (2, 0, 9)), ((6, -1, -9), (15, 0, 9))
    walker, solid = standing_in(boxes_scene([near, far, ((2, -0.1, 6.1), (6, 0, 6.7))]))
    arrives(walker, solid, (9, 0, 0))


def test_cracks_between_boards_are_no_obstacle():
    boards = [((x / 2 + 0.35, -0.1, -1), (x / 2 + 0.65, 0, 9)) for x in range(-2, 20)]
    walker, solid = standing_in(boxes_scene([*boards, ((4, 0, -1), (4.2, 3, 5))]))
    arrives(walker, solid, (8.25, 0, 0))


def test_a_ledge_with_no_stairs_is_dropped_from_and_not_climbed():
    walker, solid = standing_in(boxes_scene([FLOOR, ((-1, 0, -1), (1, 2, 1))], spawn=(0, 2, 0)))
    arrives(walker, solid, (5, 0, 3))
    walk(walker, solid, (0, 2, 0))
    assert "no way on foot to (0, 2, 0)" in walker.journey.problem


def test_a_low_passage_is_a_way_only_for_someone_who_crouches():
    walls = [*room(6, 0, 2, door=1), ((8, 1.3, -2), (8.1, 3, 2))]
    walker, solid = standing_in(boxes_scene([FLOOR, *walls]))
    walk(walker, solid, (6, 0, 0))
    assert "no way on foot" in walker.journey.problem
    walker.take_stance(crouch=True)
    arrives(walker, solid, (6, 0, 0))


def test_a_maze_is_solved():
    walls = [((x, 0, -20 + x % 4), (x + 0.2, 3, 18 + x % 4)) for x in range(2, 12, 2)]
    walker, solid = standing_in(boxes_scene([FLOOR, *walls]))
    arrives(walker, solid, (14, 0, 0))


@pytest.mark.parametrize(
    ("boxes", "goal", "words"),
    [
        ([FIELD, *room(9, 0, 3)], (9, 0, 0), "no way on foot"),
        ([FIELD, *room(9, 0, 3, door=0.5)], (9, 0, 0), "no way on foot"),
        ([FIELD, *room(0, 0, 3)], (9, 0, 0), "no way on foot"),
        ([FIELD, ((5, 0, -2), (9, 0.5, 2))], (7, 0.5, 0), "no way on foot"),
        ([FLOOR, ((22, -1, -9), (30, 0, 9))], (25, 0, 0), "no way on foot"),
        ([FLOOR], (25, 0, 0), "no floor"),
    ],
)
def test_with_no_way_the_walk_ends_within_three_seconds_and_nobody_moves(boxes, goal, words):
    walker, solid = standing_in(boxes_scene(boxes))
    assert walk(walker, solid, goal) < 180
    assert words in walker.journey.problem
    assert walker.position == pytest.approx((0, 0, 0), abs=0.01)


def test_a_search_keeps_to_its_budget_each_tick_and_gives_up_at_its_limit(monkeypatch):
    monkeypatch.setattr(search, "MAX_WORK", 30_000)
    walker, solid = standing_in(boxes_scene([FIELD, ((3, 0, -200), (3.2, 3, 200))]))
    walker.head_for((6, 0, 0))
    capsule = walker._capsule
    while walker.under_way:
        before = capsule.work
        walker.step(solid)
        assert capsule.work - before < 3 * journey.WORK_PER_TICK
    assert "in stages" in walker.journey.problem and 30_000 < capsule.work < 32_000


def test_a_target_against_a_wall_is_approached_as_far_as_there_is_room():
    walker, solid = standing_in(boxes_scene([FLOOR, ((3, 0, -9), (4, 3, 9))]))
    arrives(walker, solid, (2.9, 0, 0), at=(2.7, 0, 0))


def test_a_wall_that_appears_is_walked_round():
    walker, solid = standing_in(floor_scene(100))
    walker.head_for((9, 0, 0))
    run(walker, solid, 30)
    box_card(solid, (4, 1.5, 0), (0.2, 3, 8))
    assert run(walker, solid, 400)[-1] == pytest.approx((9, 0, 0), abs=0.04)
    assert walker.journey.over and walker.journey.problem is None


def test_nobody_walks_off_where_a_bridge_was():
    banks = [((-4, -1, -4), (4, 0, 4)), ((8, -1, -4), (12, 0, 4))]
    walker, solid = standing_in(boxes_scene(banks))
    box_card(solid, (6, -0.1, 0), (4, 0.2, 2))
    walker.head_for((10, 0, 0))
    assert run(walker, solid, 30)[-1][0] > 1
    solid.remove(1)
    assert run(walker, solid, 300)[-1][1] == pytest.approx(0, abs=0.01)
    assert "no way on foot" in walker.journey.problem
