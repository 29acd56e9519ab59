"""What `worldroom inspect` and `set-avatar` find in a file."""

import json
import os
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from compressed import draco_mesh, hills
from models import Model, flat_scene
from worldroom.cli.inspect import command
from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import check_avatar, read_scene
from worldroom.worlds.gltf.avatars import AVATAR_LIMITS
from worldroom.worlds.gltf.inspection import inspect_model
from worldroom.worlds.gltf.media import image_size
from worldroom.worlds.gltf.weights import check_card_weight

CORPUS = os.environ.get("WORLDROOM_CORPUS")
TRIANGLE = [(0, 0, 0), (0, 0, 1), (1, 0, 0)]


@pytest.fixture
def inspect(tmp_path, capsys):
    """What the command prints for a path or a model: parsed JSON, or else its lines."""

    def run(file, as_json=True):
        if isinstance(file, Model):
            (tmp_path / "a.glb").write_bytes(file.glb())
            file = tmp_path / "a.glb"
        command(file, json=as_json)
        printed = capsys.readouterr().out
        return json.loads(printed) if as_json else printed.splitlines()

    return run


def one_triangle(**node):
    model = Model()
    model.node(mesh=model.mesh(TRIANGLE), **node)
    return model


def instanced(model, mesh, places):
    attributes = {"TRANSLATION": model.accessor(places)}
    model.node(mesh=mesh, extensions={"EXT_mesh_gpu_instancing": {"attributes": attributes}})
    return model


def png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height)


def with_images(*images):
    model = one_triangle()
    model.json["images"] = [{"bufferView": model.view(image)} for image in images]
    return model


@pytest.mark.skipif(not CORPUS, reason="WORLDROOM_CORPUS is not set")
def test_every_file_of_the_corpus_matches_its_manifest(inspect):
    files = json.loads(Path(CORPUS, "manifest.json").read_text())["files"]
    kinds = {"hubs-default-avatar.glb": "hubs", "valid-avatar-1.glb": "mixamo"}
    assert len(files) >= 26
    for entry in files:
        name, expected = entry["file"], entry["expected"]
        found = inspect(Path(CORPUS, name))
        assert found["triangles"] == expected["triangles"], name
        assert (found["bbox"] is None) == (expected["bbox"] is None), name
        got, wanted = (
            np.reshape([*(each["bbox"] or {}).values(), *each["spawn_positions"]], (-1, 3))
            for each in (found, expected)
        )
        tolerance = 1e-4 * np.abs(wanted).max(initial=1)
        assert_allclose(got, wanted, rtol=0, atol=tolerance, err_msg=name)
        vrm = "vrm" in expected and "vrm" + expected["vrm"]["version"][0]
        assert found["humanoid"] == (vrm or kinds.get(name)), name


def test_what_is_drawn_is_counted_apart_from_what_is_solid(inspect):
    model = Model()
    instanced(
        model, model.mesh([*TRIANGLE, (99, 9, 9)], [0, 1, 2, 0, 0, 1]), [(0, 0, 0), (4, 2, 0)]
    )
    model.node(mesh=model.mesh([(-50, 0, 0)] * 3, mode=0))
    model.node(root=False, mesh=0, translation=[70, 0, 0])
    model.json["extensions"] = {"OMI_collider": {"colliders": [{"type": "box", "size": [8, 1, 8]}]}}
    model.node(translation=[0, -0.5, 0], extensions={"OMI_collider": {"collider": 0}})
    model.node(translation=[2, 0.5, 3], extensions={"MX_spawn_point": {}})
    assert inspect(model) == {
        "triangles": 4,
        "bbox": {"min": [0, 0, 0], "max": [5, 2, 1]},
        "spawn_positions": [[2, 0.5, 3]],
        "colliders": 1,
        "solid_triangles": 12,
        "start_positions": [[2, 0, 3]],
        "sounds": 0,
        "voice_zones": 0,
        "humanoid": None,
        "warnings": [],
    }
    assert inspect(model, as_json=False)[1:] == [
        "  Holds     4 triangles, 1 mesh part",
        "  Size      5.00 m wide, 2.00 m high, 1.00 m deep",
        "  Solid     its colliders (12 triangles, 1 collider)",
        "  Start     at its spawn point, (2, 0, 3)",
    ]


def test_a_spawn_point_over_a_floor_with_no_collider_is_not_given_as_the_start(inspect):
    model = one_triangle(scale=[9, 9, 9])
    model.node(translation=[20, 1, 0], extensions={"MOZ_hubs_components": {"box-collider": {}}})
    model.node(translation=[1, 0, 1], extensions={"OMI_spawn_point": {}})
    *_, start, warning = inspect(model, as_json=False)
    assert "chosen because it has no usable spawn point" in start
    assert "Nothing solid is under the spawn point at (1, 0, 1)" in warning
    model.node(translation=[20, 2, 0], extensions={"OMI_spawn_point": {}})
    *_, start, again = inspect(model, as_json=False)
    assert "at its spawn point, (20, 1.5, 0)" in start and again == warning


def test_a_file_with_nothing_in_it_is_described(inspect):
    found = inspect(Model())
    assert (found["triangles"], found["bbox"], found["start_positions"]) == (0, None, [])
    assert found["warnings"] == ["It cannot be a scene: it has no floor."]
    assert "nothing to draw" in inspect(Model(), as_json=False)[1]


def many_parts(count):
    model = one_triangle()
    model.json["meshes"][0]["primitives"] *= count
    return model


def many_triangles(copies):
    """A thousand for each copy, of which one has an area."""
    model = Model()
    mesh = model.mesh(TRIANGLE, [(0, 1, 2)] + [(0, 0, 0)] * 999)
    return instanced(model, mesh, np.c_[np.arange(copies), np.zeros((copies, 2))])


def changed(model, **fields):
    model.json |= fields
    return model


WARNED = {
    "extensions are ignored: 'ACME\\x1b[2J'.": lambda: changed(
        one_triangle(), extensionsUsed=["ACME\x1b[2J", "KHR_materials_unlit"]
    ),
    "Hubs components are ignored: 'video'.": lambda: one_triangle(
        extensions={"MOZ_hubs_components": {"video": {}, "spawn-point": {}}}
    ),
    "cannot show 1 of its images, such as image 1": lambda: with_images(png(4, 4), b"DDS "),
    "16,384 pixels across": lambda: with_images(png(16, 16384)),
    "335,544,320 pixels": lambda: with_images(*[png(8192, 8192)] * 5),
    "cannot be a scene: its images have": lambda: with_images(*[png(8192, 8192)] * 9),
    "Over 2,000 mesh parts": lambda: many_parts(2001),
    "Over 1,000,000 triangles": lambda: many_triangles(1001),
    "no file over 50 MiB": lambda: with_images(png(4, 4) + bytes(50 * 2**20)),
    "cannot be a scene: part of the scene lies 9,000 m": lambda: one_triangle(scale=[9000] * 3),
    "too heavy to wear: it has 513 mesh parts": lambda: changed(
        many_parts(513), extensions={"VRM": {}}
    ),
}


@pytest.mark.parametrize("words", WARNED)
def test_what_is_heavy_or_unsupported_gets_one_warning(words):
    [warning] = inspect_model(WARNED[words]().glb()).warnings
    assert words in warning and warning.isprintable()


def skeleton(names, head=(0, 0.6, 0)):
    """`names` are those of the hips and head, then of a leg's joints with {} for the side."""
    model = one_triangle()
    hips, top, *leg = names
    children = [model.node(root=False, name=top, translation=head)]
    for side in ("Left", "Right") if leg else ():
        below = []
        for name in reversed(leg):
            name = name.format(side, side[0])
            below = [model.node(root=False, name=name, children=below, translation=[0, -0.3, 0])]
        children += below
    model.node(name=hips, children=children, translation=[0, 1, 0])
    return model


MIXAMO = [f"mixamorig:{name}" for name in ("Hips", "Head", "{0}UpLeg", "{0}Leg", "{0}Foot")]


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (changed(skeleton(MIXAMO), extensions={"VRM": {}}), "vrm0"),
        (changed(one_triangle(), extensions={"VRMC_vrm": {}}), "vrm1"),
        (skeleton(MIXAMO), "mixamo"),
        (skeleton(["pelvis", "head_05", "thigh.{1}", "shin.{1}", "foot.{1}"]), "mixamo"),
        (skeleton(["Hips", "Head"]), "hubs"),
        (skeleton(MIXAMO, head=(0, 0.1, 0.6)), None),
        (skeleton(["Table", "Head"]), None),
    ],
)
def test_a_skeleton_is_known_by_its_extension_or_its_names_and_posture(inspect, model, kind):
    assert inspect(model)["humanoid"] == kind


def morphing(weight):
    model = one_triangle(weights=[weight])
    target = model.add("accessors", {"componentType": 5126, "type": "VEC3", "count": 2**24})
    model.json["meshes"][0]["primitives"][0]["targets"] = [{"POSITION": target}]
    return model


TOO_HEAVY = {
    "bytes, and an avatar may have 67,108,864": lambda: with_images(bytes(64 * 2**20)),
    "501,000 triangles": lambda: many_triangles(501),
    "513 mesh parts": lambda: many_parts(513),
    "4,097 bones and other nodes": lambda: changed(
        one_triangle(), nodes=[{"mesh": 0}] + [{}] * 4096
    ),
    "201,326,592 pixels of texture": lambda: with_images(*[png(8192, 8192)] * 3),
    "numbers in its meshes": lambda: morphing(0.5),
}


@pytest.mark.parametrize("words", TOO_HEAVY)
def test_an_avatar_that_viewers_would_not_wear_is_refused(words):
    with pytest.raises(BadModel, match=re.escape(words) + ".* see the default avatar"):
        check_avatar(TOO_HEAVY[words]().glb())


def test_a_scene_that_viewers_would_not_show_is_refused():
    read_scene(with_images(*[png(8192, 8192)] * 8).glb())
    with pytest.raises(BadModel, match="smaller textures"):
        read_scene(with_images(*[png(8192, 8192)] * 9).glb())


def test_a_model_that_viewers_would_not_show_as_a_card_is_refused():
    check_card_weight(many_triangles(1000).glb())
    with pytest.raises(BadModel, match="1,001,000 triangles, and a card's model may have"):
        check_card_weight(many_triangles(1001).glb())
    with pytest.raises(BadModel, match="MiB of meshes and textures"):
        check_card_weight(with_images(*[png(8192, 8192)] * 2).glb())


def test_an_avatar_within_the_limits_passes():
    compressed = Model()
    compressed.node(mesh=draco_mesh(compressed, *hills(3)))
    for model in (many_triangles(500), many_parts(512), morphing(0), compressed):
        check_avatar(model.glb())
    check_avatar(flat_scene())


def test_the_limits_on_avatars_are_the_viewers():
    source = (Path(__file__).parents[2] / "viewer/src/drawing/avatars.ts").read_text()
    table = re.search(r"AVATAR_LIMITS = \{(.*?)\}", source, re.DOTALL)[1]
    entries = re.findall(r"(\w+): ([\d_]+)( \* 2 \*\* 20)?,", table)
    assert {key: int(n) * (2**20 if mega else 1) for key, n, mega in entries} == AVATAR_LIMITS


def riff(chunk):
    return b"RIFF\0\0\0\0WEBP" + chunk


@pytest.mark.parametrize(
    "image",
    [
        png(640, 48),
        b"\xff\xd8\xff\xe0\0\4ab\xff\xff\xc2\0\x11\x08" + struct.pack(">HH", 48, 640),
        riff(b"VP8 " + bytes(10) + struct.pack("<HH", 640, 48)),
        riff(b"VP8L" + bytes(5) + struct.pack("<I", 639 | 47 << 14 | 1 << 28) + b"\xff\xff"),
        riff(b"VP8X" + bytes(8) + (639 | 47 << 24).to_bytes(6, "little")),
        b"\xabKTX 20" + bytes(13) + struct.pack("<II", 640, 48),
        b"\0\0\0\0ftypavif....ispe\0\0\0\0" + struct.pack(">II", 640, 48),
    ],
    ids=["png", "jpeg", "lossy webp", "lossless webp", "extended webp", "ktx2", "avif"],
)
def test_an_image_has_its_size_in_its_header(image):
    assert image_size(memoryview(image)) == (640, 48)
    assert image_size(memoryview(image[:13])) is None
