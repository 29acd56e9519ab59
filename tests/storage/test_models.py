"""A model in any of the forms that people bring becomes one file, or gets a refusal."""

import base64
import codecs
import copy
import io
import json
import os
import random
import stat
import struct
import unicodedata
import zipfile
from pathlib import Path

import pytest

from compressed import MESHOPT, draco_mesh, hills, meshopt_mesh
from models import Model, flat_scene, pack_glb
from worldroom.storage.models import read_model_file, upload_name
from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import MAX_MODEL_BYTES, read_scene

PNG = b"\x89PNG\r\n\x1a\n and pixels"
MP3 = b"ID3 and a tune"


def hill_model(build=Model.mesh):
    model = Model()
    model.node(mesh=build(model, *hills(3)))
    return model


def gltf(model=None, uri="hill.bin", **fields):
    document = copy.deepcopy((model or HILL).json) | fields
    document["buffers"][0]["uri"] = uri
    return json.dumps(document).encode()


HILL = hill_model()


def saved(folder, files):
    """The path of the first."""
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder / next(iter(files))


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stream.getvalue()


def zipped(folder, files):
    return saved(folder, {"model.ZIP": zip_of(files)})


either = pytest.mark.parametrize("store", [saved, zipped])


def opened(glb):
    """The JSON of a GLB that keeps to the specification, and the bytes of a buffer view."""
    magic, version, length, size, kind = struct.unpack_from("<4sIII4s", glb)
    assert (magic, version, length, size % 4, kind) == (b"glTF", 2, len(glb), 0, b"JSON")
    document, binary = json.loads(glb[20 : 20 + size]), glb[28 + size :]
    assert document["buffers"][0]["byteLength"] == len(binary) and len(binary) % 4 == 0

    def content(entry):
        view = document["bufferViews"][entry["bufferView"]]
        return entry["mimeType"], binary[view["byteOffset"] :][: view["byteLength"]]

    return document, content


def corners(data):
    scene = read_scene(data)
    return scene.vertices[scene.triangles].tolist()


def refusal(path):
    with pytest.raises(BadModel) as caught:
        read_model_file(path)
    message = str(caught.value)
    assert message.isprintable() and ". " in message and message.endswith(".")
    return message


EMBEDDED = codecs.BOM_UTF8 + gltf(uri="data:;base64," + base64.b64encode(HILL.binary).decode())


@either
@pytest.mark.parametrize(
    ("name", "data"),
    [("a.GLB", flat_scene() + b"\n"), ("mon café.vrm", flat_scene()), ("in/a.gltf", EMBEDDED)],
    ids=["glb", "vrm", "gltf"],
)
def test_a_single_file_stays_as_it_is(tmp_path, store, name, data):
    litter = {"__MACOSX/b.glb": b"", "._a.glb": b"", "licence.txt": b""}
    assert read_model_file(store(tmp_path, {name: data} | litter)) == data


@either
def test_packing_keeps_all_that_it_does_not_know(tmp_path, store):
    kept = {
        "extras": {"empty": [{}, [], "", None], "uri": "a.png", "big": 2**70, "odd": "é\ud800"},
        "nodes": [{"mesh": 0, "name": 7, "extensions": {"OMI_link": {"uri": "a.png"}}}],
        "textures": [{"extensions": {"EXT_texture_webp": {"source": 0}}}],
        "unheardOf": 0.1 + 0.2,
    }
    images = [
        {"uri": "a.png", "name": "wall", "mimeType": "image/jpeg"},
        {"uri": "data:;base64," + base64.b64encode(PNG).decode()},
    ]
    radio = {"uri": "https://example.invalid/radio.mp3"}
    extensions = {
        "KHR_audio": {"audio": [{"uri": "sounds/b.mp3"}, radio]},
        "ACME_sky": {"faces": [{"uri": "a.png"}, {"uri": "gone.png"}]},
    }
    main = gltf(images=images, extensions=extensions, **kept)
    files = {"hill.gltf": main, "hill.bin": HILL.binary + b"x", "a.png": PNG, "sounds/b.mp3": MP3}
    packed = read_model_file(store(tmp_path, files))

    document, content = opened(packed)
    assert {key: document[key] for key in kept} == kept
    assert list(map(content, document["images"])) == [("image/png", PNG)] * 2
    assert document["images"][0].keys() == {"name", "mimeType", "bufferView"}
    tune, stream = document["extensions"]["KHR_audio"]["audio"]
    assert (content(tune), stream) == (("audio/mpeg", MP3), radio)
    inlined = "data:image/png;base64," + base64.b64encode(PNG).decode()
    assert document["extensions"]["ACME_sky"] == {"faces": [{"uri": inlined}, {"uri": "gone.png"}]}
    assert corners(packed) == corners(HILL.glb())
    assert packed == read_model_file(saved(tmp_path / "again", files))


@pytest.mark.parametrize("build", [Model.mesh, draco_mesh, meshopt_mesh])
def test_views_follow_their_buffers_into_the_one_chunk(tmp_path, build):
    model = hill_model(build)
    document = copy.deepcopy(model.json)
    document["buffers"][0]["uri"] = "hill.bin"
    document["buffers"].insert(0, {"byteLength": 3})
    for view in document["bufferViews"]:
        for holder in (view, *view.get("extensions", {}).values()):
            holder["buffer"] += 1
    files = {"hill.glb": pack_glb(document, b"own"), "hill.bin": model.binary}
    packed = read_model_file(saved(tmp_path, files))
    assert corners(packed) == corners(model.glb())
    placeholders = [buffer["extensions"] for buffer in opened(packed)[0]["buffers"][1:]]
    assert placeholders == [{MESHOPT: {"fallback": True}}] * (build is meshopt_mesh)


@either
@pytest.mark.parametrize(
    ("uri", "name"),
    [
        ("my%20caf%C3%A9.bin", "my café.bin"),
        ("my café.bin", "my café.bin"),
        ("café.bin", unicodedata.normalize("NFD", "café.bin")),
        ("100%25.bin", "100%25.bin"),
        ("no #1.bin", "no #1.bin"),
        ("Data/Hill.bin", "data/HILL.BIN"),
        (".\\data\\hill.bin", "data/hill.bin"),
        ("data/../hill.bin?v=2", "hill.bin"),
    ],
)
def test_a_side_file_is_found_however_its_name_is_spelt(tmp_path, store, uri, name):
    path = store(tmp_path, {"sub/hill.gltf": gltf(uri=uri), f"sub/{name}": HILL.binary})
    assert corners(read_model_file(path)) == corners(HILL.glb())


@pytest.mark.parametrize(("name", "encoding"), [("é", "utf-8"), ("é", "cp437"), ("丘", "cp932")])
def test_a_zip_may_have_backslashes_and_names_in_an_undeclared_encoding(tmp_path, name, encoding):
    raw = name.encode(encoding)
    files = {"a\\hill.gltf": gltf(uri=f"../b/{name}.bin"), f"b\\{'@' * len(raw)}.bin": HILL.binary}
    data = zip_of(files).replace(b"@" * len(raw) + b".bin", raw + b".bin")
    assert corners(read_model_file(saved(tmp_path, {"a.zip": data}))) == corners(HILL.glb())


@either
@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("../secret.bin", "outside its folder"),
        ("a/..%2F..%5Csecret.bin", "outside its folder"),
        ("/secret.bin", "outside its folder"),
        ("C:\\secret.bin", "outside its folder"),
        ("file:///secret.bin", "outside its folder"),
        ("https://example.invalid/a.bin", "does not fetch"),
        ("//example.invalid/a.bin", "does not fetch"),
        ("gone\x1b[2J.bin", "is missing"),
        ("nul%00.bin", "is missing"),
        (".", "is missing"),
    ],
)
def test_a_uri_must_name_a_file_in_the_folder(tmp_path, store, uri, cause):
    saved(tmp_path, {"secret.bin": HILL.binary})
    for main in (gltf(uri=uri), gltf(images=[{"uri": uri}])):
        message = refusal(store(tmp_path / "model", {"a.gltf": main, "hill.bin": HILL.binary}))
        assert cause in message and repr(uri) in message


def test_links_are_followed_only_within_the_folder(tmp_path):
    saved(tmp_path, {"secret.bin": HILL.binary})
    path = saved(tmp_path / "model", {"a.gltf": gltf(), "real.bin": HILL.binary})
    link = path.with_name("hill.bin")
    link.symlink_to("real.bin")
    assert corners(read_model_file(path)) == corners(HILL.glb())
    for target, cause in (("../secret.bin", "leads outside its folder"), ("hill.bin", "missing")):
        link.unlink()
        link.symlink_to(target)
        assert cause in refusal(path)
    link.unlink()
    os.mkfifo(link)
    assert "missing" in refusal(path)


def test_a_side_file_that_is_cut_short_does_not_borrow_from_the_next(tmp_path):
    main = gltf(images=[{"uri": "a.png"}])
    files = {"a.gltf": main, "hill.bin": HILL.binary[:-8], "a.png": PNG}
    assert f"where {len(HILL.binary)} are needed" in refusal(saved(tmp_path, files))


def test_side_files_count_towards_the_limits(tmp_path):
    path = saved(tmp_path, {"a.gltf": gltf(), "hill.bin": b""})
    os.truncate(tmp_path / "hill.bin", MAX_MODEL_BYTES + 1)
    assert "'hill.bin' is larger than the limit of 200 MiB" in refusal(path)
    path.write_bytes(gltf(images=[{"uri": f"{number}.png"} for number in range(10_000)]))
    assert "10,001 side files" in refusal(path)


def with_directory_field(data, offset, layout, value):
    changed = bytearray(data)
    struct.pack_into(layout, changed, data.rindex(b"PK\1\2") + offset, value)
    return bytes(changed)


SOUND_ZIP = zip_of({"a.gltf": gltf(), "hill.bin": HILL.binary})
BAD_ZIPS = {
    "holds no .glb": zip_of({}),
    "2 models, such as 'a.glb' and 'b/c.vrm'": zip_of({"a.glb": b"", "b/c.vrm": b""}),
    "cut short or damaged": SOUND_ZIP[:-30],
    "encrypted": with_directory_field(SOUND_ZIP, 8, "<H", 1),
    "'hill.bin' in the archive is larger": with_directory_field(SOUND_ZIP, 24, "<I", 2**31),
    "archive is cut short": with_directory_field(SOUND_ZIP, 24, "<I", 5),
    "is a link": with_directory_field(SOUND_ZIP, 40, "<H", stat.S_IFLNK),
    "another method than Deflate": zip_of({"a.glb": flat_scene()}, zipfile.ZIP_BZIP2),
    "over 20,000 files": SOUND_ZIP + b"PK\1\2" * 20_000,
}


@pytest.mark.parametrize("cause", BAD_ZIPS)
def test_a_bad_zip_is_refused_by_its_cause(tmp_path, cause):
    assert cause in refusal(saved(tmp_path, {"a.zip": BAD_ZIPS[cause]}))


def test_no_changed_bytes_in_a_zip_give_another_model_or_a_crash(tmp_path):
    chance, sound = random.Random(1), read_model_file(saved(tmp_path, {"a.zip": SOUND_ZIP}))
    outcomes = set()
    for _ in range(600):
        changed = bytearray(SOUND_ZIP)
        for _ in range(chance.choice([1, 3])):
            changed[chance.randrange(len(changed))] = chance.choice([0, 255, chance.randrange(256)])
        try:
            outcomes.add(read_model_file(saved(tmp_path, {"a.zip": changed})))
        except BadModel:
            outcomes.add(None)
    assert outcomes == {sound, None}


@pytest.mark.parametrize(
    ("name", "start", "expected"),
    [
        ("a.VRM", b"glTF", "a.VRM"),
        ("a.gltf", b"{", "a.gltf"),
        ("a.gltf", b"glTF", "a.glb"),
        ("a.glb.zip", b"glTF", "a.glb"),
    ],
)
def test_an_upload_is_named_for_what_it_has_become(name, start, expected):
    assert upload_name(Path(name), start) == expected
