import math

import numpy as np
import pytest

from models import boxes_scene, flat_scene
from worldroom.worlds import builtin
from worldroom.worlds.gltf import read_scene
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.physics import Physics
from worldroom.worlds.scene import Scene, floor_scene
from worldroom.worlds.walking.walker import Walker

FLOOR = ((-20, -1, -20), (20, 0, 20))


def standing_in(scene):
    ground = prepare_ground(read_scene(scene) if isinstance(scene, bytes) else scene)
    walker, solid = Walker(ground.spawns[0].position, 0), Physics(ground.mesh)
    for _ in range(10):
        walker.step(solid)
    return walker, solid


def walk(walker, solid, goal):
    """Returns the ticks taken."""
    walker.head_for(goal)
    for tick in range(10_000):
        walker.step(solid)
        if walker.goal is None or walker.stuck:
            return tick
    raise AssertionError("the walk never ended")


def slope(degrees):
    top = 20 * math.tan(math.radians(degrees))
    profile = [(-20, 0), (2, 0), (22, top)]
    vertices = [(x, y, z) for x, y in profile for z in (-20, 20)]
    triangles = [(0, 1, 2), (1, 3, 2), (2, 3, 4), (3, 5, 4)]
    return Scene(np.array(vertices, np.float32), np.array(triangles, np.uint32), ())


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


@pytest.mark.parametrize(("height", "climbs"), [(0.1, True), (0.33, True), (0.5, False)])
def test_a_step_is_climbed_up_to_knee_height(height, climbs):
    walker, solid = standing_in(boxes_scene([FLOOR, ((2, 0, -9), (9, height, 9))]))
    walk(walker, solid, (4, 0, 0))
    assert walker.stuck != climbs
    assert walker.position[1] == pytest.approx(height if climbs else 0, abs=0.03)


def test_a_gentle_slope_is_climbed():
    walker, solid = standing_in(slope(30))
    walk(walker, solid, (12, 0, 0))
    assert walker.position[1] == pytest.approx(10 * math.tan(math.pi / 6), abs=0.15)


def test_jumping_does_not_climb_a_cliff():
    walker, solid = standing_in(slope(60))
    highest = 0
    for _ in range(1200):
        walker.head_for((20, 0, 0))
        walker.jump()
        walker.step(solid)
        highest = max(highest, walker.position[1])
    assert 0.9 < highest < 2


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
