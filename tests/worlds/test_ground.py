"""Where people start, with a marker and without."""

import math
import os
from pathlib import Path

import pytest
from meanings import FACES, Stage, grid_faces, staged
from pytest import approx

from worldroom.storage.models import read_model_file
from worldroom.worlds.gltf import read_scene
from worldroom.worlds.ground import prepare_ground

MARKER = {"OMI_spawn_point": {}}


def spawns(stage):
    return prepare_ground(read_scene(stage.glb())).spawns


def start(stage):
    (spawn,) = spawns(stage)
    return spawn.position


def test_in_the_open_people_start_at_the_origin_facing_minus_z():
    (spawn,) = spawns(Stage())
    assert (*spawn.position, spawn.yaw) == approx((0, 0, 0, 0))


@pytest.mark.parametrize("level", [0, -7, 30])
@pytest.mark.parametrize(
    ("centre", "size"),
    [(0.4, (3, 0.8, 3)), (0.75, (3, 0.1, 3)), (2, (1, 4, 1)), (2, (9, 4, 9)), (2, (9, 4.5, 9))],
    ids=["a podium", "a table", "a pillar", "a block", "a sunken block"],
)
def test_people_start_beside_what_stands_in_the_middle(centre, size, level):
    stage = Stage(floor=False)
    stage.block((0, level - 0.5, 0), (20, 1, 20))
    stage.block((0, level + centre, 0), size)
    x, y, z = start(stage)
    assert y == approx(level) and max(abs(x), abs(z)) > size[0] / 2 + 0.3


@pytest.mark.parametrize("storeys", [(0, 3, 6), (-6, -3, 0, 3), (-2, 1), (20, 23)])
def test_people_start_on_the_ground_floor_or_else_the_lowest(storeys):
    stage = Stage(floor=False)
    for y in storeys:
        stage.block((0, y - 0.1, 0), (20, 0.2, 20))
    assert start(stage) == approx((0, 0 if 0 in storeys else storeys[0], 0), abs=1e-4)


def test_people_start_in_a_house_whose_thin_walls_face_outwards():
    stage = Stage(floor=False)
    stage.terrain(lambda x, z: 5, size=10)
    corners = [(x, y, z) for z in (-5, 5) for y in (5, 8) for x in (-5, 5)]
    stage.node(mesh=stage.mesh(corners, FACES[:4] + FACES[6:]))
    assert start(stage) == approx((0, 5, 0))


def test_people_start_on_the_land_and_not_on_the_water_under_it():
    stage = Stage(floor=False)
    stage.terrain(lambda x, z: 0)
    stage.terrain(lambda x, z: 6 + x / 10)
    assert start(stage)[1] == approx(6, abs=0.3)


def test_people_start_on_top_of_a_thick_slab_and_not_inside_it():
    stage = Stage(floor=False)
    stage.block((0, 2, 0), (20, 4, 20))
    assert start(stage) == approx((0, 4, 0))


@pytest.mark.parametrize("inwards", [False, True])
@pytest.mark.parametrize("radius", [40, 300])
def test_people_start_neither_on_a_steep_hill_nor_on_a_sky_that_is_solid(radius, inwards):
    stage = Stage(floor=False)
    stage.terrain(lambda x, z: 3 + max(0, 12 - 2 * math.hypot(x, z)))
    sky = stage.json["nodes"][stage.globe(radius)]
    sky["scale"][1] *= 0.6
    if inwards:
        faces = stage.json["meshes"][sky["mesh"]]["primitives"][0]
        faces["indices"] = stage.accessor(grid_faces(7, 12).ravel()[::-1], "u4")
    x, y, z = start(stage)
    assert y == approx(3) and math.hypot(x, z) > 6


def test_people_start_clear_of_bodies_and_do_not_face_a_wall():
    stage = Stage()
    stage.node(translation=[0, 3, 0], extensions=stage.collider(type="dynamic"))
    for z in (-1, 1):
        stage.block((0, 1.5, z), (20, 3, 0.2))
    (spawn,) = spawns(stage)
    assert abs(spawn.position[0]) > 1 or abs(spawn.position[2]) > 1.4
    stage = Stage()
    stage.block((0, 1.5, -1), (20, 3, 0.2))
    assert spawns(stage)[0].yaw == approx(math.pi)


def test_a_scene_with_no_floor_at_all_still_has_a_start():
    wall = staged(lambda stage: stage.block(scale=(4, 4, 0)), floor=False)
    assert prepare_ground(read_scene(wall)).spawns[0].position[1] == 2


def test_a_marker_against_a_wall_is_moved_out_of_it():
    stage = Stage()
    stage.block((0.2, 1.5, 0), (0.2, 3, 9))
    stage.node(extensions=MARKER)
    assert start(stage) == approx((-0.4, 0, 0), abs=1e-4)


def test_a_marker_over_nothing_gives_way_to_another_or_to_the_nearest_floor():
    stage = Stage()
    stage.node(translation=[13, 0, 0], extensions=MARKER)
    assert start(stage) == approx((8, 0, 0))
    stage.node(translation=[1, 0, 2], extensions=MARKER)
    assert start(stage) == approx((1, 0, 2), abs=1e-4)
    stage.json["scenes"][0]["extensions"] = {"MX_character_controller": {"type": "fly"}}
    assert spawns(stage)[0].position == (13, 0, 0)


@pytest.mark.skipif("WORLDROOM_CORPUS" not in os.environ, reason="needs WORLDROOM_CORPUS")
@pytest.mark.parametrize(
    ("name", "floor_y"),
    [
        ("thirdroom-light.glb", 0),
        ("hubs-loading-environment.glb", 0.05),
        ("hubs-meeting-space.glb", 0),
        ("hubs-floor-nav.glb", 0),
        ("microverse-artgallery.glb", 0),
        ("spoke-crater.glb", 0.1),
        ("omi-ball-pit/ball_pit.gltf", 0.05),
        ("omi-red-spawn.gltf", -0.125),
        ("omi-compound-collider.gltf", 1),
    ],
)
def test_real_scenes_start_people_on_their_floors(name, floor_y):
    scene = read_scene(read_model_file(Path(os.environ["WORLDROOM_CORPUS"]) / name))
    assert prepare_ground(scene).spawns[0].position[1] == approx(floor_y, abs=0.05)
