"""What the reader makes of files that it accepts."""

import base64
import codecs
import json
import math
import struct
from urllib.parse import quote

import numpy as np
import pytest
from numpy.testing import assert_allclose

from models import Model, boxes_scene, flat_scene, pack_glb
from worldroom.worlds.gltf import check_avatar, read_scene
from worldroom.worlds.scene import Spawn

TRIANGLE = [[0, 0, 0], [0, 0, 1], [1, 0, 0]]
QUARTER_TURN = [0, math.sqrt(0.5), 0, math.sqrt(0.5)]


def corners(data):
    scene = read_scene(data)
    return scene.vertices[scene.triangles]


def normals(data):
    a, b, c = corners(data).transpose(1, 0, 2)
    return np.cross(b - a, c - a)


def one_triangle(**node):
    model = Model()
    model.node(mesh=model.mesh(TRIANGLE), **node)
    return model


def test_a_floor_becomes_triangles_and_a_spawn_point():
    scene = read_scene(flat_scene(size=10, height=2, spawn=(1, 2, 3)))
    assert (scene.vertices.dtype, scene.triangles.dtype) == (np.float32, np.uint32)
    assert scene.triangles.shape == (2, 3)
    assert_allclose([scene.vertices.min(0), scene.vertices.max(0)], [(-5, 2, -5), (5, 2, 5)])
    assert scene.spawns == (Spawn((1, 2, 3), 0),)


def test_boxes_keep_their_faces_outwards():
    data = boxes_scene([((-1, -1, -1), (1, 1, 1))], spawn=None)
    assert ((normals(data) * corners(data).mean(axis=1)).sum(axis=1) > 0).tolist() == [True] * 12
    assert read_scene(data).spawns == ()


def test_a_child_is_scaled_turned_and_moved_by_its_parent():
    model = Model()
    child = model.node(root=False, mesh=model.mesh(TRIANGLE), translation=[1, 0, 0])
    model.node(children=[child], scale=[2, 1, 3], rotation=QUARTER_TURN, translation=[0, 5, 0])
    assert_allclose(corners(model.glb()), [[(0, 5, -2), (3, 5, -2), (0, 5, -4)]], atol=1e-6)


@pytest.mark.parametrize(
    ("rotation", "expected"),
    [
        ([0.5, 0.5, 0.5, 0.5], [(0, 1, 0), (0, 0, 1), (1, 0, 0)]),
        ([-0.5, -0.5, -0.5, 0.5], [(0, 0, 1), (1, 0, 0), (0, 1, 0)]),
    ],
)
def test_a_third_of_a_turn_about_the_diagonal_swaps_the_axes(rotation, expected):
    model = Model()
    model.node(mesh=model.mesh(np.eye(3)), rotation=rotation)
    assert_allclose(corners(model.glb()), [expected])


def test_a_matrix_is_read_by_columns():
    model = one_triangle(matrix=[0, 0, -1, 0, 0, 1, 0, 0, 1, 0, 0, 0, 7, 8, 9, 1])
    assert_allclose(corners(model.glb()), [[(7, 8, 9), (8, 8, 9), (7, 8, 8)]])


def test_a_mirrored_floor_still_faces_up():
    assert_allclose(normals(one_triangle(scale=[-1, 1, 1]).glb()), [(0, 1, 0)])


def test_only_the_default_scene_counts():
    model = one_triangle()
    other = model.node(root=False, mesh=0, translation=[0, 4, 0])
    model.json["scene"] = model.add("scenes", {"nodes": [other]})
    assert corners(model.glb())[..., 1].tolist() == [[4, 4, 4]]
    del model.json["scene"]
    assert corners(model.glb())[..., 1].tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("indices", [None, [0, 1, 2, 3]])
@pytest.mark.parametrize(
    ("mode", "points"),
    [(5, [*TRIANGLE, (1, 0, 1)]), (6, [(0, 0, 0), (0, 0, 1), (1, 0, 1), (1, 0, 0)])],
)
def test_strips_and_fans_cover_a_square_facing_up(mode, points, indices):
    model = Model()
    model.node(mesh=model.mesh(points, indices, mode=mode))
    assert_allclose(normals(model.glb()), [(0, 1, 0)] * 2)
    assert_allclose(corners(model.glb()).mean(axis=(0, 1)), (0.5, 0, 0.5))


def test_points_lines_and_triangles_without_area_are_dropped():
    model = one_triangle()
    far = [(50, 0, 0), (60, 0, 0), (50, 0, 10)]
    for mode in range(4):
        model.node(mesh=model.mesh(far, mode=mode))
    model.node(mesh=model.mesh([*far, (70, 0, 0)], [(0, 0, 1), (0, 1, 3)]))
    model.node(mesh=model.mesh(far), scale=[0, 0, 0])
    # This one has an area until it is rounded to float32, far from the origin.
    model.node(mesh=0, scale=[1e-5] * 3, translation=[7000, 0, 7000])
    assert read_scene(model.glb()).vertices.tolist() == TRIANGLE


def test_vertices_that_no_triangle_uses_are_ignored():
    model = Model()
    model.node(mesh=model.mesh([(1e9, 0, 0), *TRIANGLE], [1, 2, 3]))
    assert corners(model.glb()).tolist() == [TRIANGLE]


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4"])
def test_indices_may_have_any_width(dtype):
    model = one_triangle()
    model.json["meshes"][0]["primitives"][0]["indices"] = model.accessor([1, 2, 0], dtype)
    assert corners(model.glb()).tolist() == [TRIANGLE[1:] + TRIANGLE[:1]]


def test_interleaved_positions_are_read_by_stride_and_offset():
    model = one_triangle()
    rows = np.c_[np.full((3, 2), 99), np.multiply(TRIANGLE, 2)].astype("<f4")
    view = model.view(rows.tobytes(), byteStride=20)
    model.json["accessors"][0] |= {"bufferView": view, "byteOffset": 8}
    assert_allclose(corners(model.glb()), [np.multiply(TRIANGLE, 2)])


@pytest.mark.parametrize(
    ("dtype", "stored", "normalized", "expected"),
    [
        ("i1", -128, True, -1),
        ("i1", 127, True, 1),
        ("u1", 51, True, 0.2),
        ("i2", -32767, True, -1),
        ("u2", 65535, True, 1),
        ("i2", -300, False, -300),
    ],
)
def test_quantised_positions_are_scaled_only_if_normalised(dtype, stored, normalized, expected):
    model = Model()
    model.json["extensionsRequired"] = ["KHR_mesh_quantization"]
    positions = model.accessor(np.multiply(TRIANGLE, stored), dtype, normalized=normalized)
    model.node(mesh=model.mesh(positions))
    assert_allclose(corners(model.glb()), [np.multiply(TRIANGLE, expected)], rtol=1e-6)


@pytest.mark.parametrize(("has_base", "middle"), [(True, [0, 0, 1]), (False, [0, 0, 0])])
def test_sparse_values_replace_those_of_the_base(has_base, middle):
    model = one_triangle()
    model.json["accessors"][0]["sparse"] = {
        "count": 2,
        "indices": {"bufferView": model.view(bytes([0, 2])), "componentType": 5121},
        "values": {"bufferView": model.view(struct.pack("<6f", 0, 5, 0, 6, 0, 0))},
    }
    if not has_base:
        del model.json["accessors"][0]["bufferView"]
    assert corners(model.glb()).tolist() == [[[0, 5, 0], middle, [6, 0, 0]]]


def test_instances_are_placed_within_their_node():
    model = one_triangle(scale=[1, 10, 1])
    attributes = {
        "TRANSLATION": model.accessor([(0, 1, 0), (0, 2, 0)]),
        "ROTATION": model.accessor([(0, 0, 0, 127), (0, 127, 0, 0)], "i1", normalized=True),
        "SCALE": model.accessor([(1, 1, 1), (3, 3, 3)]),
    }
    model.json["nodes"][0]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    expected = [[(0, 10, 0), (0, 10, 1), (1, 10, 0)], [(0, 20, 0), (0, 20, -3), (-3, 20, 0)]]
    assert_allclose(corners(model.glb()), expected)


@pytest.mark.parametrize(
    ("marker", "ahead_x"),
    [
        ({"OMI_spawn_point": {}}, -1),
        ({"MX_spawn_point": {}}, 1),
        ({"MX_spawn_point": {}, "OMI_spawn_point": {}}, 1),
        ({"HUBS_components": {"spawn-point": {}}}, 1),
        ({"MOZ_hubs_components": {"spawn-point": {}}}, 1),
        ({"MOZ_hubs_components": {"waypoint": {"canBeSpawnPoint": True}}}, 1),
    ],
)
def test_each_kind_of_spawn_point_faces_its_own_way(marker, ahead_x):
    model = one_triangle()
    child = model.node(root=False, translation=[0, 1, 2], extensions=marker)
    model.node(children=[child], rotation=QUARTER_TURN)
    (spawn,) = read_scene(model.glb()).spawns
    assert_allclose(spawn.position, (2, 1, 0), atol=1e-9)
    assert_allclose((-math.sin(spawn.yaw), -math.cos(spawn.yaw)), (ahead_x, 0), atol=1e-9)


def test_a_spawn_point_that_looks_straight_down_has_no_yaw():
    down = [-math.sqrt(0.5), 0, 0, math.sqrt(0.5)]
    model = one_triangle(rotation=down, extensions={"OMI_spawn_point": {}})
    assert read_scene(model.glb()).spawns[0].yaw == 0


def test_an_ordinary_waypoint_is_no_spawn_point():
    seat = {"MOZ_hubs_components": {"waypoint": {"canBeSpawnPoint": False}}}
    assert read_scene(one_triangle(extensions=seat).glb()).spawns == ()


def as_gltf(model, uri=None, **dump):
    uri = uri or "data:application/gltf-buffer;base64," + base64.b64encode(model.binary).decode()
    buffers = [{"byteLength": len(model.binary), "uri": uri}]
    return json.dumps(model.json | {"buffers": buffers}, **dump).encode()


def unaligned(model):
    text = json.dumps(model.json).encode()
    return pack_glb(text + b" " * (len(text) % 4 == 0), model.binary, json_padding=b"")


def with_json(**fields):
    return lambda model: pack_glb(model.json | fields, model.binary)


def long_normals(model):
    model.json["meshes"][0]["primitives"][0]["attributes"]["NORMAL"] = model.accessor(np.eye(3) * 9)
    return model.glb()


def with_morph(**target):
    def write(model):
        model.json["meshes"][0]["primitives"][0]["targets"] = [{"POSITION": 0} | target]
        return model.glb()

    return write


FORGIVEN = {
    "a morph target that UniVRM has named": with_morph(extra={"name": "Blink"}),
    "-1 for what a morph target lacks": with_morph(NORMAL=-1, TANGENT=-1),
    "non-unit normals": long_normals,
    "gltf": as_gltf,
    "gltf with BOM and CRLF": lambda m: (
        codecs.BOM_UTF8 + as_gltf(m, indent=1).replace(b"\n", b"\r\n")
    ),
    "percent-encoded buffer": lambda m: as_gltf(m, "data:," + quote(m.binary)),
    "unpadded base64": lambda m: as_gltf(
        m, "data:;base64," + base64.b64encode(m.binary + b"x").decode().rstrip("=")
    ),
    "BOM in a GLB": lambda m: pack_glb(codecs.BOM_UTF8 + json.dumps(m.json).encode(), m.binary),
    "NUL padding": lambda m: pack_glb(json.dumps(m.json).encode() + bytes(4), m.binary, b"\0"),
    "unaligned chunks": unaligned,
    "bytes after the end": lambda m: m.glb() + b"\r\n" * 9,
    "Latin-1 in a name": lambda m: with_json(extras="cafe")(m).replace(b"cafe", b"caf\xe9"),
    "brackets in a name": with_json(extras=['\\"' + "[" * 200, "\\", "{" * 200]),
    "an index written as 0.0": with_json(scene=0.0),
    "a code written as 5126.0": lambda m: as_gltf(m).replace(b" 5126,", b" 5126.0,"),
    "an embedded image": with_json(images=[{"uri": "data:image/png;base64,AAAA"}]),
    "optional extensions": with_json(extensionsUsed=["KHR_texture_basisu", "VRM", "ACME_x"]),
    "extensions that need no decoder": with_json(extensionsRequired=["EXT_texture_webp"]),
}


@pytest.mark.parametrize("name", FORGIVEN)
def test_harmless_oddities_are_accepted(name):
    data = FORGIVEN[name](one_triangle())
    check_avatar(data)
    assert corners(data).tolist() == [TRIANGLE]


def test_embedded_data_does_not_count_towards_the_json_limit():
    model = one_triangle()
    model.view(bytes(13 * 1024 * 1024))
    assert corners(as_gltf(model)).tolist() == [TRIANGLE]
