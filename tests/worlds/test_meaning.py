"""What is solid in a file, what moves, and where people sit and follow links."""

import hashlib
import math
import random

import meanings
import numpy as np
import pytest
from meanings import BOX, QUARTER_TURN, Stage, alone, body, hubs, staged, xyz
from numpy.testing import assert_allclose
from pytest import approx

from worldroom.worlds import space
from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import read_meaning, read_model, read_scene

SPHERE = {"type": "sphere"}


def bounds(solid):
    return np.array((solid.vertices.min(axis=0), solid.vertices.max(axis=0)))


def heights(solid):
    return set(solid.vertices[:, 1].astype(float).round(3).tolist())


def volume(solid):
    """Positive if the faces look outwards."""
    a, b, c = solid.vertices[solid.triangles.T].astype(float)
    return (np.cross(a, b) * c).sum() / 6


@pytest.mark.parametrize("name", meanings.SHAPES)
def test_each_shape_has_its_size_and_volume(name):
    build, size, expected = meanings.SHAPES[name]
    meaning = read_meaning(alone(build, translation=[10, 20, 30]))
    assert (meaning.basis, meaning.colliders, meaning.notes) == ("colliders", 1, ())
    assert_allclose(bounds(meaning.scene) - (10, 20, 30), np.outer((-0.5, 0.5), size), atol=1e-4)
    assert volume(meaning.scene) == approx(expected, rel=0.04)


def test_with_a_fixed_collider_meshes_are_not_solid():
    stage = Stage()
    child = stage.node(root=False, translation=[0, 0, 1], extensions=stage.collider())
    stage.node(children=[child], translation=[0, 5, 0], rotation=QUARTER_TURN, scale=[1, 2, 3])
    assert_allclose(bounds(read_scene(stage.glb())), [(1.5, 4, -0.5), (4.5, 6, 0.5)], atol=1e-5)


def test_a_spoke_scene_is_solid_as_its_colliders_and_nav_mesh_each_placed_once():
    meaning = read_meaning(meanings.spoke_export())
    assert (meaning.basis, meaning.colliders) == ("colliders", 3)
    assert_allclose(bounds(meaning.scene), [(-50, -0.1, -50), (50, 3, 50)], atol=1e-5)
    assert heights(meaning.scene) == {-0.1, 0, 2, 3}


def test_a_hubs_box_that_does_not_repeat_its_node_is_placed_within_it():
    box = hubs("box-collider", {"position": xyz(0, 1, 0), "scale": xyz(2, 2, 2)})
    scene = read_scene(alone(lambda _: box, translation=[5, 0, 0]))
    assert_allclose(bounds(scene), [(4, 0, -1), (6, 2, 1)])


def test_a_nav_mesh_alone_is_solid_beside_the_looks():
    stage = Stage()
    stage.block((0, 3, 0), (2, 0, 2), extensions=hubs("nav-mesh"))
    meaning = read_meaning(stage.glb())
    assert (meaning.basis, heights(meaning.scene)) == ("nav mesh and looks", {-1, 0, 3})
    assert len(meaning.scene.triangles) == 12 + 4


def test_the_meshes_stand_in_for_a_heightfield():
    stage = Stage()
    stage.node(translation=[0, -5, 0], extensions=hubs("box-collider"))
    stage.node(extensions=hubs("heightfield", {"distance": 1, "data": [[0, 0], [0, 0]]}))
    assert heights(read_scene(stage.glb())) == {-5.5, -4.5, -1, 0}


@pytest.mark.parametrize("name", meanings.NOT_SOLID)
def test_a_scene_that_collides_as_it_looks_leaves_some_things_out(name):
    meaning = read_meaning(staged(meanings.NOT_SOLID[name]))
    assert (meaning.basis, heights(meaning.scene)) == ("looks", {-1, 0})


@pytest.mark.parametrize("name", meanings.SOLID)
def test_things_that_only_resemble_those_are_solid(name):
    assert max(heights(read_scene(staged(meanings.SOLID[name])))) > 5


@pytest.mark.parametrize(
    ("name", "basis"), [("animated", "every mesh"), ("skinned", "every mesh"), ("a body", "bodies")]
)
def test_what_would_be_left_out_is_solid_if_there_is_nothing_else(name, basis):
    meaning = read_meaning(staged(meanings.NOT_SOLID[name], floor=False))
    assert (meaning.basis, heights(meaning.scene), meaning.scene.bodies) == (basis, {4.5, 5.5}, ())


def test_a_file_with_only_a_trigger_has_nothing_solid():
    data = staged(meanings.NOT_SOLID["a trigger"], floor=False)
    assert read_meaning(data).scene is None and read_model(data) is None
    with pytest.raises(BadModel, match="nothing to stand on"):
        read_scene(data)


def test_a_damaged_mesh_is_refused_though_it_is_not_solid():
    stage = Stage()
    stage.node(extensions=stage.collider(), mesh=stage.mesh(meanings.CORNERS, [0, 1, 8]))
    with pytest.raises(BadModel, match="out of range"):
        read_scene(stage.glb())


@pytest.mark.parametrize(
    ("extensions", "kind"),
    [
        (body(type="rigid"), "dynamic"),
        (body(type="vehicle"), "dynamic"),
        (body(type="character"), "kinematic"),
        (body(motion={"mass": 1}), "dynamic"),
        (body(motion={"type": "kinematic"}), "kinematic"),
        (body(motion={"type": "static"}), None),
        (body(type="static"), None),
    ],
)
def test_each_kind_of_body_takes_the_collider_below_it(extensions, kind):
    stage = Stage()
    stage.node(children=[stage.node(False, extensions=stage.old_collider())], extensions=extensions)
    assert [found.kind for found in read_scene(stage.glb()).bodies] == ([kind] if kind else [])


def test_a_compound_body_holds_its_pieces_in_its_own_unscaled_frame():
    stage = Stage()
    ball = stage.node(False, translation=[0, 0, 1], extensions=stage.collider(SPHERE))
    rider = stage.node(False, extensions=stage.collider(type="dynamic"))
    node = stage.node(
        name="cart",
        translation=[1, 2, 3],
        rotation=QUARTER_TURN,
        scale=[2, 2, 2],
        children=[stage.node(False, children=[ball]), rider],
        extensions=stage.collider(type="dynamic", mass=7, linearVelocity=[0, 0, 500]),
    )
    scene = read_scene(data := stage.glb())
    cart, other = scene.bodies
    assert (cart.node, cart.name, cart.mass_kg, other.node) == (node, "cart", 7, rider)
    assert (cart.position, cart.velocity) == ((1, 2, 3), (0, 0, 100))
    assert cart.rotation == approx(QUARTER_TURN)
    box, sphere = (piece.primitive for piece in cart.pieces)
    assert (box.shape, box.halves, sphere.shape) == ("box", approx((1, 1, 1)), "sphere")
    assert (sphere.halves, sphere.position) == (approx((1, 1, 1)), approx((0, 0, 2)))
    assert_allclose(bounds(cart.pieces[1]), [(-1, -1, 1), (1, 1, 3)], atol=1e-6)
    assert scene.sha256 == hashlib.sha256(data).hexdigest()


def test_a_primitive_is_given_only_where_it_is_the_shape_of_the_triangles():
    primitives = meshes = 0
    for seed in range(120):
        for found in read_scene(meanings.jumble(seed)).bodies:
            for piece in found.pieces:
                if (primitive := piece.primitive) is None:
                    meshes += 1
                    continue
                primitives += 1
                back = space.inverse(primitive.rotation)
                points = [space.rotated(at, back) for at in piece.vertices - primitive.position]
                assert_allclose(np.abs(points).max(axis=0), primitive.halves, rtol=3e-3)
                x, y, z = primitive.halves
                assert primitive.shape == "box" or x == z
                assert primitive.shape != "sphere" or x == y
    assert primitives > 10 and meshes > 10


def lift(path, times, values, kind="kinematic", **sampler):
    stage = Stage()
    node = stage.node(False, translation=[0, 0, 1], extensions=stage.collider(type=kind))
    arm = stage.node(False, children=[node])
    stage.node(children=[arm], translation=[10, 0, 0], scale=[2, 2, 2])
    stage.animate(arm, path, times, values, **sampler)
    return read_meaning(stage.glb())


@pytest.mark.parametrize(
    ("interpolation", "values", "quarter_way"),
    [
        ("LINEAR", [0, 4], 1),
        ("STEP", [0, 4], 0),
        ("CUBICSPLINE", [0, 0, 0, 0, 4, 0], 0.625),
        ("CUBICSPLINE", [9, 0, 2, 2, 4, 9], 1),
    ],
)
def test_an_animation_above_a_body_becomes_its_route(interpolation, values, quarter_way):
    rises = [(0, y, 0) for y in values]
    route = lift("translation", [0, 2], rises, interpolation=interpolation).scene.bodies[0].route
    assert (route.seconds, len(route.positions)) == (2, 61)
    assert_allclose(route.positions[[0, 15, 60]], [(10, 2 * y, 2) for y in (0, quarter_way, 4)])


def test_a_route_turns_evenly_by_the_shorter_way_and_comes_before_simulation():
    turns = [(0, 0, 0, 1), np.negative(QUARTER_TURN)]
    found = lift("rotation", [0, 1], turns, kind="dynamic").scene.bodies[0]
    assert found.kind == "kinematic"
    assert space.yaw_of(found.route.rotations[10]) == approx(math.radians(30))
    assert_allclose(found.route.positions[10], (11, 0, math.sqrt(3)), atol=1e-6)


def test_a_route_of_a_day_has_no_more_samples_than_one_of_two_minutes():
    route = lift("translation", [0, 86400], [(0, 0, 0), (0, 1, 0)]).scene.bodies[0].route
    assert (route.seconds, len(route.positions)) == (86400, 3600)


@pytest.mark.parametrize(
    ("times", "cause"),
    [([0, 1], "leaves the world"), ([0, 1, 2], "keys"), ([0, math.nan], "times")],
)
def test_a_bad_animation_leaves_its_body_still(times, cause):
    meaning = lift("translation", times, [(0, 0, 0), (0, 9000, 0)])
    assert meaning.scene.bodies[0].route is None and cause in meaning.notes[0]


def test_a_kinematic_body_without_a_route_may_spin():
    stage = Stage()
    stage.node(extensions=stage.collider(type="kinematic", angularVelocity=[0, 2, 0]))
    assert read_scene(stage.glb()).bodies[0].spin == (0, 2, 0)


def test_triggers_of_each_kind_are_found_and_are_not_solid():
    stage = Stage()
    sensor = body(trigger={"shape": stage.shape(BOX)})
    a, b, c = (stage.node(False, name=name, extensions=sensor) for name in "abc")
    stage.node(name="both", children=[a, b, c], extensions=body(trigger={"nodes": [a, b]}))
    stage.node(name="flagged", extensions=stage.old_collider(BOX | {"isTrigger": True}))
    child = stage.node(False, extensions=stage.old_collider())
    stage.node(name="typed", children=[child], extensions=body(type="trigger"))
    volume = hubs("trigger-volume", {"size": xyz(2, 4, 6)})
    stage.node(name="hubs", translation=[0, 9, 0], scale=[2, 4, 6], extensions=volume)
    scene = read_scene(stage.glb())
    found = {trigger.name: len(trigger.pieces) for trigger in scene.triggers}
    assert found == {"both": 2, "c": 1, "flagged": 1, "typed": 1, "hubs": 1}
    assert_allclose(bounds(scene.triggers[-1].pieces[0]), [(-1, 7, -3), (1, 11, 3)])
    assert heights(scene) == {-1, 0}


def test_seats_face_from_back_to_knee_or_as_their_waypoint():
    stage, place = Stage(), {"translation": [5, 0, 0], "rotation": QUARTER_TURN}
    stage.node(extensions={"OMI_seat": {"back": [0, 0.4, 0.2], "knee": [0, 0.4, -0.3]}}, **place)
    stage.node(extensions=hubs("waypoint", {"canBeOccupied": True}), **place)
    stage.node(extensions=hubs("waypoint", {"canBeOccupied": True, "canBeSpawnPoint": True}))
    stage.node(extensions=hubs("waypoint", {"canBeClicked": True}))
    chair, waypoint = read_scene(stage.glb()).seats
    assert (*chair.position, chair.yaw) == approx((5.05, 0.4, 0, math.pi / 2))
    assert (*waypoint.position, waypoint.yaw) == approx((5, 0.85, 0, -math.pi / 2))


def test_links_of_each_kind_are_found():
    stage = Stage()
    for x, link in enumerate(
        ({"OMI_link": {"uri": "a"}}, {"MX_portal": {"uri": "b"}}, hubs("link", {"href": "c"}))
    ):
        stage.node(name="x" * 500, translation=[x, 0, 0], extensions=link)
    found = [(link.uri, link.position[0], len(link.name)) for link in read_scene(stage.glb()).links]
    assert found == [("a", 0, 100), ("b", 1, 100), ("c", 2, 100)]


@pytest.mark.parametrize(("kind", "flying"), [("fly", True), ("first-person", False)])
def test_a_scene_says_whether_people_fly(kind, flying):
    stage = Stage()
    stage.json["scenes"][0]["extensions"] = {"MX_character_controller": {"type": kind}}
    assert read_scene(stage.glb()).flying is flying


def test_a_mistake_that_many_nodes_make_is_one_printable_note():
    stage = Stage()
    for _ in range(3):
        stage.node(name="\x1b[2J\n", extensions=body(collider={"shape": 4}))
    meaning = read_meaning(stage.glb())
    assert meaning.basis == "looks"
    assert meaning.notes == (
        r"A collider is ignored, as its shape does not exist (node '\x1b[2J\n' and 2 more).",
    )


def test_no_value_in_an_extension_costs_more_than_its_feature():
    spoiled, edits = meanings.spoiled_playgrounds()
    noted = 0
    for edit in random.Random(1).sample(edits, 200):
        meaning = read_meaning(spoiled(*edit))
        assert np.isfinite(meaning.scene.vertices).all(), edit
        noted += bool(meaning.notes)
    assert noted > 50


def test_bodies_and_places_past_their_limits_give_notes():
    stage = Stage()
    marks = stage.collider(type="dynamic") | hubs("waypoint", {"willDisableMotion": True})
    marks |= {"OMI_link": {"uri": "a"}, "OMI_spawn_point": {}}
    marks["OMI_physics_body"]["trigger"] = {"shape": 0}
    for x in range(2001):
        stage.node(translation=[x, 5, 0], extensions=marks)
    meaning = read_meaning(stage.glb())
    scene = meaning.scene
    kinds = (scene.bodies, scene.triggers, scene.seats, scene.links, scene.spawns)
    assert [len(kind) for kind in kinds] == [2000, 1000, 1000, 1000, 1000]
    assert len(meaning.notes) == 5 and heights(scene) == {-1, 0, 4.5, 5.5}


def test_colliders_count_towards_the_limit_on_triangles():
    stage = Stage()
    ball = stage.collider(SPHERE)
    for _ in range(9000):
        stage.node(extensions=ball)
    with pytest.raises(BadModel, match="solid triangles, and the limit is 5,000,000"):
        read_scene(stage.glb())


def test_a_model_is_one_rigid_thing_with_its_bodies():
    stage = Stage()
    stage.node(translation=[0, 5, 0], extensions=stage.collider(SPHERE, type="dynamic"))
    assert read_model(stage.glb()).primitive.position == (0, 5, 0)
    stage.node(extensions=stage.collider())
    model = read_model(stage.glb())
    assert model.primitive is None and bounds(model)[:, 1].tolist() == [-0.5, 5.5]


def test_a_model_may_be_in_millimetres():
    model = read_model(staged(lambda stage: stage.block(scale=(30_000, 1, 1)), floor=False))
    assert bounds(model)[1, 0] == 15_000


def test_a_heavy_model_is_solid_as_its_bounding_box():
    model = read_model(staged(lambda stage: stage.terrain(lambda x, z: 2, count=318), floor=False))
    assert len(model.triangles) == 12
    assert (model.primitive.halves, model.primitive.position) == ((20, 0.005, 20), (0, 2, 0))
