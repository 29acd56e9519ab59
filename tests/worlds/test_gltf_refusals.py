"""Whatever the bytes, the reader answers with a result or one helpful `BadModel`."""

import copy
import json
import struct
import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models import Model, flat_scene, pack_glb
from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import MAX_MODEL_BYTES, check_avatar, read_scene
from worldroom.worlds.gltf.inspection import inspect_model
from worldroom.worlds.gltf.packing import pack

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
both = pytest.mark.parametrize("read", [read_scene, check_avatar])
quick = settings(max_examples=300, derandomize=True, deadline=None, database=None)

TRIANGLE = [(0, 0, 0), (0, 0, 1), (1, 0, 0)]


def rich_model():
    """Uses every part of glTF that the reader looks at."""
    model = Model()
    paint = {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}
    model.mesh([*TRIANGLE, (1, 0, 1)], [0, 1, 2], material=model.add("materials", paint))
    model.json["accessors"][0]["sparse"] = {
        "count": 1,
        "indices": {"bufferView": model.view(bytes([1])), "componentType": 5121, "byteOffset": 0},
        "values": {"bufferView": model.view(struct.pack("<3f", 0, 0, 2)), "byteOffset": 0},
    }
    model.json["bufferViews"][0]["byteStride"] = 12
    model.mesh(model.accessor(np.eye(3) * 99, "i2", normalized=True, byteOffset=0), mode=5)
    instancing = {"attributes": {"TRANSLATION": model.accessor([(0, 1, 0), (0, 2, 0)])}}
    model.node(mesh=0, children=[1], translation=[1, 2, 3], rotation=[0, 0, 0, 1], scale=[1, 1, 1])
    model.node(root=False, mesh=1, extensions={"EXT_mesh_gpu_instancing": instancing})
    waypoint = {"MOZ_hubs_components": {"waypoint": {"canBeSpawnPoint": True}}}
    model.node(matrix=np.eye(4).ravel().tolist(), extensions=waypoint)
    model.add("buffers", {"uri": "data:;base64,AAAA"})
    model.add("textures", {"source": model.add("images", {"bufferView": 0})})
    model.json["extensionsRequired"] = ["KHR_mesh_quantization"]
    return model


RICH = rich_model()


def edited(*edits):
    """The rich model with each (path, value) applied. A value of `...` deletes."""
    document = copy.deepcopy(RICH.json)
    for path, value in edits:
        *parents, last = [int(key) if key.isdigit() else key for key in path.split("/")]
        owner = document
        for key in parents:
            owner = owner[key]
        if value is ...:
            del owner[last]
        else:
            owner[last] = value
    return pack_glb(document, RICH.binary)


def refusal(read, data):
    with pytest.raises(BadModel) as caught:
        read(data)
    return checked_message(caught.value)


def checked_message(error):
    message = str(error)
    assert message.isprintable() and len(message) < 1000
    assert ". " in message and message.endswith("."), "a cause, then a next step"
    return message


def test_the_model_that_these_tests_break_is_sound():
    check_avatar(edited())
    scene = read_scene(edited())
    assert (len(scene.triangles), len(scene.spawns)) == (3, 1)


def glb_of_chunks(*chunks):
    body = b"".join(struct.pack("<I4s", len(data), kind) + data for kind, data in chunks)
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


BAD_FILES = {
    "empty": b"",
    "not a glTF file. Choose": b"hello",
    "PNG": b"\x89PNG\r\n\x1a\n",
    "ZIP": b"PK\x03\x04...",
    "FBX": b"Kaydara FBX Binary  \0",
    "Blender project": b"BLENDER-v402",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:0",
    "web page": b"\n<!DOCTYPE html>",
    "JSON, but not glTF": b'{"name": "plaza"}',
    "cut short inside its header": b"glTF\x02",
    "cut short: it has 100 of": flat_scene()[:100],
    "cut short inside its JSON": b'{"asset": {"vers',
    "invalid at line 2": b'{\n"asset" 1}',
    "version 1,": struct.pack("<4sII", b"glTF", 1, 12),
    "version '1.0'": b'{"asset": {"version": "1.0"}, "nodes": {}}',
    "no JSON chunk": glb_of_chunks((b"BIN\0", b"")),
    "two chunks": glb_of_chunks((b"JSON", b"{}"), (b"JSON", b"{}")),
    "more than 16 chunks": glb_of_chunks(*[(b"MORE", b"")] * 17),
    "not an object": pack_glb(b"[]"),
    "too large to read": b'{"asset": ' + b"9" * 5000 + b"}",
    "levels of nested JSON": b'{"extras": ' + b"[" * 100_000,
    "holds NaN": edited(("nodes/0/scale/0", float("nan"))),
    "infinite transform": edited(("nodes/0/rotation/0", 1e200)),
    "nodes[0].scale has a missing or invalid value": edited(("nodes/0/scale", [1, 1])),
    "form a cycle": edited(("nodes/1/children", [0])),
    "two parents": edited(("nodes/2/children", [1])),
    "in the scene twice": edited(("scenes/0/nodes", [0, 1])),
    "scene 1, which does not exist": edited(("scene", 1)),
    "mesh 9, which does not exist": edited(("nodes/0/mesh", 9)),
    "material 1, which does not exist": edited(("meshes/0/primitives/0/material", 1)),
    "texture 0, which does not exist": edited(("textures", [])),
    "image 2, which does not exist": edited(
        ("textures/0/extensions", {"EXT_texture_webp": {"source": 2}})
    ),
    "camera 0, which does not exist": edited(("nodes/2/camera", 0)),
    "accessor 9, which does not exist": edited(("meshes/0/primitives/0/targets", [{"NORMAL": 9}])),
    "past the end of its buffer view": edited(("accessors/0/count", 5)),
    "wider than their stride": edited(("bufferViews/0/byteStride", 4)),
    "where 9,999 are needed": edited(("bufferViews/0/byteLength", 9999)),
    "buffer 0 has no data": pack_glb(RICH.json),
    "not valid base64": edited(("buffers/1/uri", "data:;base64,A")),
    "no triangles": edited(("scenes/0/nodes", [2])),
    "'ACME_magic'": edited(("extensionsRequired/0", "ACME_magic")),
}


@both
@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_refusal_names_its_cause(read, cause):
    assert cause in refusal(read, BAD_FILES[cause])


@both
@pytest.mark.parametrize("path", ["buffers/0/uri", "images/0/uri"])
@pytest.mark.parametrize("uri", ["a.bin", "../a,b", "/a", "https://example.invalid/a", "data:a"])
def test_a_file_may_refer_to_nothing_outside_itself(read, path, uri):
    message = refusal(read, edited((path, uri)))
    assert repr(uri) in message and "single .glb" in message


@pytest.mark.parametrize(
    ("points", "indices", "cause"),
    [
        (TRIANGLE, [0, 1, 3], "out of range"),
        ([(0, 0, 0), (0, 0, 1), (float("nan"), 0, 0)], None, "NaN"),
        ([(0, 0, 0), (0, 0, 1), (-8001, 0, 0)], None, "8,001 m from the origin"),
        ([(0, 0, 0), (1, 1, 1), (2, 2, 2)], None, "nothing to stand on"),
    ],
)
def test_bad_geometry_is_refused(points, indices, cause):
    model = Model()
    model.node(mesh=model.mesh(model.accessor(points, min=None, max=None), indices))
    assert cause in refusal(read_scene, model.glb())
    if cause in ("out of range", "NaN"):
        assert cause in refusal(check_avatar, model.glb())
        assert cause in refusal(inspect_model, model.glb())


def test_a_spawn_point_must_be_within_reach():
    assert read_scene(flat_scene(size=16000, spawn=(0, 8000, 0))).spawns
    assert "a spawn point lies 8,001 m" in refusal(read_scene, flat_scene(spawn=(0, 8001, 0)))


def zeros(index, count):
    return f"accessors/{index}", {"componentType": 5126, "type": "VEC3", "count": count}


def chain(length):
    return [{"children": [index + 1]} for index in range(length - 1)] + [{}]


OVERSIZED = {
    "48,000,000,024 bytes once": lambda: edited(zeros(2, 4_000_000_002)),
    "80,000,001 triangles": lambda: edited(zeros(2, 40_000_002)),
    "6,000,001 triangles, and the limit is 5,000,000": lambda: edited(
        zeros(2, 3002), zeros(3, 2000)
    ),
    "mesh instances": lambda: edited(zeros(3, 500_000)),
    "100,001 nodes": lambda: edited(("nodes", [{}] * 100_001)),
    "mesh primitives": lambda: edited(("meshes/1/primitives", [{"attributes": {}}] * 100_000)),
    "501 levels of nested nodes": lambda: edited(("nodes", chain(501))),
    "bytes of JSON": lambda: b'{"extras": [' + b"0," * 9_000_000 + b"0]}",
    "JSON objects and arrays": lambda: b'{"extras": [' + b"{}," * 1_000_000 + b"0]}",
    "200 MiB": lambda: bytes(MAX_MODEL_BYTES + 1),
}


@both
@pytest.mark.parametrize("cause", OVERSIZED)
def test_a_file_over_a_limit_is_refused_before_it_costs_much_memory(read, cause):
    data = OVERSIZED[cause]()
    tracemalloc.start()
    try:
        message = refusal(read, data)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert cause in message
    assert peak < 64e6


def test_a_sparse_accessor_cannot_claim_any_length():
    data = edited(("accessors/0/bufferView", ...), ("accessors/0/count", 40_000_000))
    assert "sparse accessors" in refusal(read_scene, data)


def assert_accepted_or_refused(data):
    for read in (check_avatar, inspect_model, partial(pack, read=lambda _: RICH.binary)):
        try:
            read(data)
        except BadModel as error:
            checked_message(error)
    try:
        scene = read_scene(data)
    except BadModel as error:
        checked_message(error)
        return
    a, b, c = scene.vertices[scene.triangles.T].astype(float)
    assert len(a) and np.cross(b - a, c - a).any(axis=1).all()
    assert np.abs(scene.vertices).max() <= 8000
    assert all(np.abs([*spawn.position, spawn.yaw]).max() <= 8000 for spawn in scene.spawns)


def paths(value, prefix=""):
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield f"{prefix}{key}"
            yield from paths(child, f"{prefix}{key}/")


PATHS = list(paths(RICH.json))
AWKWARD = [..., None, True, -1, 0, 1, 2, 2**32 - 1, 10**400, 1e308, "nan", "\ud800\n", [], {}, [0]]
json_values = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
plausible = st.integers(0, 7) | st.sampled_from([5120, 5123, 5126, "SCALAR", "VEC4", "MAT3"])


@pytest.mark.parametrize("value", AWKWARD, ids=lambda value: ascii(value)[:12])
def test_no_single_field_can_crash_the_reader(value):
    for path in PATHS:
        assert_accepted_or_refused(edited((path, value)))


@quick
@given(st.dictionaries(st.sampled_from(PATHS), plausible | json_values, min_size=1, max_size=3))
def test_no_mix_of_changed_fields_can_crash_the_reader(edits):
    # Children first, since a change to a parent may remove them.
    assert_accepted_or_refused(edited(*sorted(edits.items(), reverse=True, key=lambda e: e[0])))


@quick
@given(st.integers(0, len(RICH.glb())), st.binary(min_size=1, max_size=8), st.booleans())
def test_no_overwritten_bytes_can_crash_the_reader(offset, noise, in_binary_chunk):
    data = bytearray(RICH.glb())
    if in_binary_chunk:
        offset = len(data) - 1 - offset % len(RICH.binary)
    data[offset : offset + len(noise)] = noise
    assert_accepted_or_refused(bytes(data))


@quick
@given(st.sampled_from([b"", b"{", b"glTF", b"glTF\2\0\0\0\x20\0\0\0"]), st.binary())
def test_arbitrary_bytes_are_refused(prefix, noise):
    refusal(read_scene, prefix + noise)
    refusal(check_avatar, prefix + noise)


@pytest.mark.parametrize("data", [RICH.glb(), json.dumps(RICH.json).encode()], ids=["glb", "gltf"])
def test_a_file_cut_at_any_point_is_refused(data):
    for length in range(len(data)):
        refusal(read_scene, data[:length])
