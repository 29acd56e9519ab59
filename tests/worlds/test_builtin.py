"""The promises that walking bots and the viewer rely on."""

import json
import math
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose

from worldroom.worlds.builtin import (
    RAMP_FOOT,
    RAMP_TOP,
    STAIRS_FOOT,
    STAIRS_TOP,
    default_avatar,
    plaza,
)
from worldroom.worlds.gltf import check_avatar, read_scene
from worldroom.worlds.scene import Spawn

ORIGIN = (0, 0, 0)
PLAZA = plaza()
SCENE = read_scene(PLAZA)
CORNERS = SCENE.vertices[SCENE.triangles].astype(float)
LOW, HIGH = CORNERS.min(axis=1), CORNERS.max(axis=1)


def json_of(glb):
    return json.loads(glb[20 : 20 + struct.unpack_from("<I", glb, 12)[0]])


def draw_calls(glb):
    return sum(len(mesh["primitives"]) for mesh in json_of(glb)["meshes"])


def hits(start, end):
    """The fractions of the way at which a segment crosses a triangle of the plaza."""
    near = ((np.maximum(start, end) >= LOW) & (np.minimum(start, end) <= HIGH)).all(axis=1)
    a, b, c = CORNERS[near].transpose(1, 0, 2)
    systems = np.stack([b - a, c - a, np.broadcast_to(np.subtract(start, end), a.shape)], axis=2)
    solvable = np.abs(np.linalg.det(systems)) > 1e-12
    u, v, t = np.linalg.solve(systems[solvable], (start - a)[solvable, :, None])[..., 0].T
    return t[(u >= -1e-9) & (v >= -1e-9) & (u + v <= 1 + 1e-9) & (t >= 0) & (t <= 1)]


def ground_along(start, end, spacing=0.05):
    """Heights of the highest surface below 3.2 m, which is over the head of anyone out there."""
    points = np.linspace(start, end, round(math.dist(start[::2], end[::2]) / spacing) + 1)
    return np.array([3.2 - 4 * hits((x, 3.2, z), (x, -0.8, z)).min() for x, _, z in points])


@pytest.mark.parametrize("generate", [plaza, default_avatar])
def test_the_same_bytes_come_out_every_time(generate):
    assert generate() == generate()


def test_the_plaza_is_light_enough_for_software_rendering():
    assert len(PLAZA) < 1.5 * 1024 * 1024
    assert len(SCENE.triangles) < 40_000
    assert draw_calls(PLAZA) <= 25


def test_people_start_south_of_the_middle_facing_north():
    assert SCENE.spawns == (Spawn((0, 0, 6), 0),)


def test_within_ten_metres_of_the_origin_nothing_rises_above_the_floor():
    raised = CORNERS[HIGH[:, 1] > 0][..., ::2]
    edges = np.roll(raised, 1, axis=1) - raised
    along = -(raised * edges).sum(axis=2) / np.maximum((edges**2).sum(axis=2), 1e-12)
    nearest = raised + np.clip(along, 0, 1)[..., None] * edges
    assert np.linalg.norm(nearest, axis=2).min() > 10
    assert len(hits((0, 0.01, 0), (0, 100, 0))) == 0


def test_the_paving_covers_the_square_exactly_once():
    a, b, c = CORNERS[(LOW[:, 1] == 0) & (HIGH[:, 1] == 0)].transpose(1, 0, 2)
    areas = np.cross(b - a, c - a)[:, 1] / 2
    assert areas[areas > 0].sum() == pytest.approx(42 * 36, abs=1e-3)
    for x, z in np.random.default_rng(0).uniform(-10, 10, (200, 2)):
        assert_allclose(hits((x, 0.1, z), (x, -0.1, z)), [0.5])


@pytest.mark.parametrize(
    ("start", "end"),
    [(ORIGIN, STAIRS_FOOT), (STAIRS_FOOT, STAIRS_TOP), (ORIGIN, RAMP_FOOT), (RAMP_FOOT, RAMP_TOP)],
)
def test_the_named_walks_are_clear_for_the_width_of_a_person(start, end):
    side = np.cross(np.subtract(end, start), (0, 1, 0))
    for offset in (-0.5, 0, 0.5):
        shift = offset * side / np.linalg.norm(side)
        heights = ground_along(start + shift, end + shift, spacing=0.1)
        assert_allclose(heights[[0, -1]], [start[1], end[1]], atol=1e-6)
        assert np.abs(np.diff(heights)).max() <= 0.2
        assert len(hits(start + shift + (0, 1, 0), end + shift + (0, 1, 0))) == 0


def test_the_stairs_have_deep_treads():
    risers = np.flatnonzero(np.diff(ground_along(STAIRS_FOOT, STAIRS_TOP)) > 0.01)
    assert len(risers) >= 6
    assert np.diff(risers).min() * 0.05 >= 0.35


def test_the_ramp_is_gentle_and_has_no_lip():
    slopes = np.diff(ground_along(RAMP_FOOT, RAMP_TOP)) / 0.05
    assert 5 < math.degrees(math.atan(slopes.max())) <= 15


def test_the_square_is_enclosed_above_the_height_of_a_jump():
    for angle in np.radians(np.arange(0.5, 360, 3)):
        far = 45 * math.sin(angle), 45 * math.cos(angle)
        assert len(hits((0, 2.37, 0), (far[0], 2.37, far[1]))), f"open at {angle:.2f}"


def test_a_low_sun_shines_from_behind_the_spawn_point():
    document = json_of(PLAZA)
    (light,) = document["extensions"]["KHR_lights_punctual"]["lights"]
    assert (light["type"], light["intensity"]) == ("directional", 3)
    assert "KHR_lights_punctual" not in document["extensionsRequired"]
    x, y, z, w = next(node for node in document["nodes"] if node["name"] == "sun")["rotation"]
    up, south = 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)
    assert 20 < math.degrees(math.asin(up)) < 40 and south > 0


def test_the_avatar_stands_on_the_floor_at_a_persons_height():
    check_avatar(default_avatar())
    heights = read_scene(default_avatar()).vertices[:, 1]
    assert_allclose([heights.min(), heights.max()], [0, 1.7], atol=1e-3)


def test_the_avatar_is_one_skin_on_a_skeleton_with_knees_and_elbows():
    document = json_of(default_avatar())
    (skin,) = document["skins"]
    joints = {
        document["nodes"][index]["name"]: document["nodes"][index] for index in skin["joints"]
    }
    limbs = ("Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot")
    sided = {side + limb for side in ("Left", "Right") for limb in limbs}
    assert set(joints) == {"Hips", "Spine", "Head", "Mouth"} | sided
    # Facing +Z, the left hand is towards +X.
    for name in ("LeftArm", "RightArm", "LeftUpLeg", "RightUpLeg"):
        assert (joints[name]["translation"][0] > 0) == name.startswith("Left")


def test_the_avatar_has_one_light_material_to_recolour():
    (tint,) = [m for m in json_of(default_avatar())["materials"] if m["name"] == "tint"]
    assert min(tint["pbrMetallicRoughness"]["baseColorFactor"]) > 0.7
    assert draw_calls(default_avatar()) == 2
