"""Draco and meshopt give the triangles that went in, or a refusal."""

import random
import tracemalloc

import DracoPy
import meshopt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from compressed import DRACO, MESHOPT, draco_mesh, hills, meshopt_accessor, meshopt_mesh
from models import Model
from worldroom.storage.draco_trial import try_draco
from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import read_scene
from worldroom.worlds.gltf.accessors import Accessors
from worldroom.worlds.gltf.document import open_document

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

POINTS, TRIANGLES = hills(6)
TEXTURED = {
    "compression_level": 7,
    "tex_coord": POINTS[:, ::2].astype(float) / 6,
    "tex_coord_quantization_bits": 10,
}


def compressed(build, **options):
    model = Model()
    model.node(mesh=build(model, POINTS, TRIANGLES, **options))
    return model


def assert_hills(model):
    """Encoders reorder triangles and rotate their corners, so compare centres and normals."""

    def summary(corners):
        a, b, c = corners.transpose(1, 0, 2)
        rows = np.c_[(a + b + c) / 3, np.cross(b - a, c - a)]
        return rows[np.lexsort(rows[:, [0, 2]].round(1).T)]

    scene = read_scene(model.glb())
    assert_allclose(summary(scene.vertices[scene.triangles]), summary(POINTS[TRIANGLES]), atol=1e-3)


def refusal(data, read=read_scene):
    with pytest.raises(BadModel) as caught:
        read(data)
    return str(caught.value)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preserve_order": True},
        {"create_metadata": True, "generic_attributes": {"heat": POINTS}},
        TEXTURED,
    ],
    ids=["edgebreaker", "sequential", "metadata", "textured"],
)
def test_draco_gives_back_its_triangles(options):
    model = compressed(draco_mesh, **options)
    try_draco(model.glb())
    assert_hills(model)


def test_the_counts_in_a_draco_stream_beat_those_of_its_accessors():
    model = compressed(draco_mesh)
    model.json["accessors"][0]["count"] = 3
    del model.json["meshes"][0]["primitives"][0]["indices"]
    assert_hills(model)


def test_quantised_positions_in_draco_are_normalised():
    model = Model()
    points = np.array([(0, 0, 0), (0, 0, 65535), (65535, 0, 0)], "u2")
    model.node(mesh=draco_mesh(model, points, [(0, 1, 2)]))
    model.json["accessors"][0] |= {"componentType": 5123, "normalized": True}
    assert read_scene(model.glb()).vertices.max(axis=0).tolist() == [1, 0, 1]


@pytest.mark.parametrize("name", [MESHOPT, "KHR_meshopt_compression"])
@pytest.mark.parametrize("mode", ["TRIANGLES", "INDICES"])
@pytest.mark.parametrize("width", ["u2", "u4"])
def test_meshopt_gives_back_its_triangles(name, mode, width):
    assert_hills(compressed(meshopt_mesh, name=name, mode=mode, width=width))


UNITS = np.array([(0.6, 0, 0.8, 0), (0, 1, 0, 0), (0.36, 0.48, 0.8, 0)], "f4")


@pytest.mark.parametrize(
    ("name", "dtype", "rows"),
    [
        ("OCTAHEDRAL", "i1", meshopt.encode_filter_oct(UNITS, 4, 8)),
        ("OCTAHEDRAL", "i2", meshopt.encode_filter_oct(UNITS, 8, 12)),
        ("QUATERNION", "i2", meshopt.encode_filter_quat(UNITS, 8, 12)),
        ("EXPONENTIAL", "f4", meshopt.encode_filter_exp(UNITS, 15)),
        ("COLOR", "u1", meshopt.encode_filter_color(UNITS, 4, 8)),
    ],
)
def test_each_meshopt_filter_is_undone(name, dtype, rows):
    model = Model()
    meshopt_accessor(model, rows, dtype, "VEC4", name="KHR_meshopt_compression", filter=name)
    model.json["accessors"][0]["normalized"] = dtype != "f4"
    assert_allclose(Accessors(open_document(model.glb())).vectors(0, "VEC4"), UNITS, atol=0.02)


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def claiming(*header):
    return compressed(draco_mesh, stream=b"DRACO\2\2\1" + b"".join(header) + bytes(99))


def meshopt_with(**changes):
    model = compressed(meshopt_mesh)
    model.json["bufferViews"][0]["extensions"][MESHOPT] |= changes
    return model


def draco_with(**changes):
    model = compressed(draco_mesh)
    model.json["meshes"][0]["primitives"][0]["extensions"][DRACO] |= changes
    return model


def undeclared():
    model = compressed(draco_mesh)
    del model.json["extensionsUsed"]
    return model


BROKEN = {
    "900,000,000 triangles in Draco": claiming(b"\1\0\0\0", varint(10**8), varint(9 * 10**8)),
    "2,000,000,000 vertices in Draco": claiming(b"\0\0\0", varint(1), varint(2 * 10**9)),
    "Draco mesh in buffer view 0 cannot": claiming(b"\1\0\x80", varint(2**32 - 1)),
    "Draco mesh in buffer view 0 has no 'NORMAL'": draco_with(attributes={"NORMAL": 7}),
    "buffer view 5, which does not exist": draco_with(bufferView=5),
    "extensionsUsed": undeclared(),
    "bytes once meshopt is decoded": meshopt_with(count=2**31),
    "meshopt data in buffer view 0 cannot": meshopt_with(byteLength=40),
    "data in buffer view 0 cannot be decoded": meshopt_with(filter="QUATERNION"),
    "buffer 1 has no data": meshopt_with(buffer=1),
    "buffer 2, which does not exist": meshopt_with(buffer=2),
    "mode has a missing or invalid value": meshopt_with(mode="ZIP"),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_broken_compression_is_refused_before_it_costs_memory(cause):
    data = BROKEN[cause].glb()
    tracemalloc.start()
    try:
        assert cause in refusal(data)
        assert tracemalloc.get_traced_memory()[1] < 4e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("build", [draco_mesh, meshopt_mesh])
def test_no_changed_bytes_in_a_stream_can_crash_the_reader(build):
    model, chance, outcomes = compressed(build), random.Random(1), set()
    sound = model.binary
    for _ in range(300):
        changed = bytearray(sound)
        for _ in range(chance.choice([1, 2, 4])):
            changed[chance.randrange(len(sound))] = chance.choice([0, 255, chance.randrange(256)])
        model.binary = bytes(changed)
        try:
            outcomes.add(bool(np.isfinite(read_scene(model.glb()).vertices).all()))
        except BadModel:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_a_draco_stream_that_would_run_away_is_stopped_in_a_child(monkeypatch):
    """The count of a texture predictor's flags is taken on trust: here it becomes two billion."""
    model = compressed(draco_mesh)
    stream = bytearray(DracoPy.encode(POINTS, TRIANGLES, quantization_bits=16, **TEXTURED))
    at = next(
        at
        for at in reversed(range(len(stream) - 3))
        if len(POINTS) - 9 < int.from_bytes(stream[at : at + 4], "little") < len(POINTS)
    )
    stream[at + 3] = 0x7F
    model.node(mesh=draco_mesh(model, POINTS, TRIANGLES, bytes(stream), **TEXTURED))
    data = model.glb()
    monkeypatch.delattr(DracoPy, "decode")
    assert "Draco mesh in buffer view 1 cannot be decoded" in refusal(data, try_draco)
