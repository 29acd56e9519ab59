import codecs
import hashlib
import io
import json
import resource
import signal
import struct
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from worldroom.storage import archive
from worldroom.storage.archive import ArchiveReader, ArchiveWriter, BadArchive, Card, Manifest
from worldroom.worlds.cards import read_form
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.gltf import read_scene

FIXTURE = Path(__file__).parents[1] / "fixtures" / "archive-1.zip"
SCENE = b"a scene"
HASH = hashlib.sha256(SCENE).hexdigest()
CARD = {"id": "a", "owner": "@ada:x", "spec": {"name": "Café", "mine": [None, 1.5]}}
WORLD = {"version": 1, "name": "Plaza", "scene": HASH, "cards": [CARD]}


def files(**changes):
    text = json.dumps(WORLD | changes, indent=1, ensure_ascii=False)
    return {"world.json": text.encode(), f"assets/{HASH}": SCENE}


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, data in entries.items():
            file.writestr(zipfile.ZipInfo(name), data, method)
    return buffer.getvalue()


def with_manifest(convert):
    return files() | {"world.json": convert(files()["world.json"])}


def with_header(data, offset, layout, value):
    """Changes one field of the last entry in the zip's index."""
    changed = bytearray(data)
    struct.pack_into(layout, changed, data.rindex(b"PK\1\2") + offset, value)
    return bytes(changed)


def read(path):
    reader = ArchiveReader(path)
    try:
        manifest = reader.open()
        return manifest, [reader.asset(sha256) for sha256 in manifest.files()]
    finally:
        reader.close()


def write(path, *assets):
    writer = ArchiveWriter(path)
    try:
        writer.open()
        scene, *_ = [writer.add(data) for data in assets]
        writer.finish(Manifest(name="Plaza", scene=scene, cards=[Card(**CARD)]))
    finally:
        writer.close()


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    path = tmp_path_factory.mktemp("archives") / "world.zip"

    def open_bytes(data):
        path.write_bytes(data)
        try:
            return read(path)
        finally:
            assert list(path.parent.iterdir()) == [path] and path.read_bytes() == data

    return open_bytes


EXPECTED = (Manifest(name="Plaza", scene=HASH, cards=[Card(**CARD)]), [SCENE])


def test_the_fixture_of_format_1_opens():
    manifest, (scene, picture) = read(FIXTURE)
    assert (manifest.name, manifest.limits, manifest.rights) == (
        "Fixture",
        {"cards_per_member": 7},
        {"spawn": 10},
    )
    assert len(read_scene(scene).triangles) == 2
    assert manifest.assets == {"mxc://old.example/picture": hashlib.sha256(picture).hexdigest()}
    assert manifest.cards == [
        Card("crate", "@ada:old.example", {"body": "static", "name": "Café", "mine": None}),
        Card("sign", "@bob:old.example", {"textureLocation": "mxc://old.example/picture"}),
    ]


def test_what_is_written_is_read_and_each_asset_is_stored_once(tmp_path):
    write(tmp_path / "world.zip", SCENE, SCENE)
    assert read(tmp_path / "world.zip") == EXPECTED
    assert zipfile.ZipFile(tmp_path / "world.zip").namelist() == [f"assets/{HASH}", "world.json"]


@pytest.mark.parametrize(
    "entries",
    [
        {"Plaza/": b"", "Plaza/.DS_Store": b"x", "__MACOSX/Plaza/._world.json": b"x"}
        | {f"Plaza/{name}": data for name, data in files().items()},
        {f"My worlds/Plaza/{name}".replace("/", "\\"): data for name, data in files().items()},
        {f"./{name}": data for name, data in files().items()},
        with_manifest(lambda text: codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n")),
        with_manifest(lambda text: text.decode().encode("utf-16")),
    ],
    ids=["mac", "windows", "dot", "bom-crlf", "utf-16"],
)
def test_an_archive_that_was_zipped_again_reads_the_same(opened, entries):
    assert opened(zipped(entries)) == EXPECTED


BAD = {
    "no zip file": b"",
    "cut short": zipped(files())[:-30],
    "no world.json": zipped({"scene.glb": SCENE}),
    "more than one": zipped(files() | {"copy/world.json": b"{}"}),
    "twice": zipped(files() | {"./world.json": b"{}"}),
    "'../x' points outside": zipped(files() | {"../x": b""}),
    "'a/../../x' points outside": zipped(files() | {"a\\..\\..\\x": b""}),
    "'/x' points outside": zipped(files() | {"/x": b""}),
    "format 2.*Update": zipped({"world.json": b'{"version": 2, "cards": "elsewhere"}'}),
    "version": zipped(files(version=0)),
    "UTF-8": zipped(with_manifest(lambda text: text.decode().encode("cp1252"))),
    "world.json is not valid": zipped({"world.json": b'{"a":' + b"[" * 100_000}),
    "is missing": zipped(files(assets={"mxc://x/y": "0" * 64})),
    "was changed": zipped(files() | {f"assets/{HASH}": b"another"}),
    r"\$.scene": zipped(files(scene="../x")),
    r"\$.limits": zipped(files(limits={"cards_per_member": 1.5})),
    r"\$.rights": zipped(files(rights={"spawn": "n/a"})),
    r"cards\[0\].id": zipped(files(cards=[CARD | {"id": "a b"}])),
    "two cards have the ID a": zipped(files(cards=[CARD, CARD])),
    "card a .*scale": zipped(files(cards=[CARD | {"spec": {"scale": 0}}])),
    "card a .*JSON object": zipped(files(cards=[CARD | {"spec": None}])),
    "card a .*far too large": zipped(files(cards=[CARD | {"spec": {"x": "x" * 2**20}}])),
    "compression": zipped(files(), zipfile.ZIP_BZIP2),
    "password": with_header(zipped(files()), 8, "<H", 1),
    "over 200 MiB": with_header(zipped(files()), 24, "<I", 2**31),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_archive_is_refused_with_its_cause(opened, cause):
    with pytest.raises(BadArchive, match=cause):
        opened(BAD[cause])


def test_an_asset_larger_than_its_header_says_is_not_unpacked(opened):
    large = bytes(8 * 2**20)
    sha256 = hashlib.sha256(large).hexdigest()
    honest = zipped(files(scene=sha256) | {f"assets/{sha256}": large})
    assert opened(honest)[1] == [large]
    with pytest.raises(BadArchive, match="damaged"):
        opened(with_header(honest, 24, "<I", 100))


@pytest.mark.parametrize(
    ("limit", "exact", "cause"),
    [
        ("MAX_ENTRIES", 2, "files"),
        ("MAX_CARDS", 1, "cards"),
        ("MAX_ASSETS", 1, "assets"),
        ("MAX_ASSET_BYTES", len(SCENE), f"{HASH} unpacks"),
        ("MAX_MANIFEST_BYTES", len(files()["world.json"]), "world.json unpacks"),
        ("MAX_MANIFEST_MARKS", 12, "values"),
        ("MAX_TOTAL_BYTES", sum(map(len, files().values())), "it unpacks"),
    ],
)
def test_each_limit_is_exact(opened, monkeypatch, limit, exact, cause):
    monkeypatch.setattr(archive, limit, exact)
    assert opened(zipped(files())) == EXPECTED
    monkeypatch.setattr(archive, limit, exact - 1)
    with pytest.raises(BadArchive, match=cause):
        opened(zipped(files()))


def test_a_huge_index_is_refused_before_it_is_parsed(opened):
    size = 17 * 2**20
    end = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, size, 0, 0)
    with pytest.raises(BadArchive, match="25,000 files"):
        opened(bytes(size) + end)


@given(
    st.lists(st.tuples(st.integers(0, len(zipped(files())) - 1), st.integers(0, 255)), max_size=4)
)
def test_a_damaged_zip_is_refused_or_reads_the_same(opened, damage):
    data = bytearray(zipped(files()))
    for index, byte in damage:
        data[index] = byte
    try:
        found = opened(bytes(data))
    except BadArchive:
        assert data != zipped(files())
    else:
        assert found == EXPECTED


values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "a", HASH]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*CARD, "scale", "mxc://x/y"]), inner)
    ),
    max_leaves=6,
)


@given(st.sampled_from([*Manifest.__struct_fields__, *CARD]), values)
def test_any_manifest_is_refused_or_valid_and_can_be_written_again(opened, key, value):
    change = {"cards": [CARD | {key: value}]} if key in CARD else {key: value}
    try:
        manifest, _ = opened(zipped(files(**change)))
    except BadArchive:
        return
    assert all(read_form(card.spec) for card in manifest.cards)
    assert archive.pull_manifest(archive.push_manifest(manifest)) == manifest


def test_a_path_that_is_no_file_is_named(tmp_path):
    for path, cause in ((tmp_path, "folder"), (tmp_path / "no" / "world.zip", "No such file")):
        with pytest.raises(BadArchive, match=cause):
            read(path)
    for path, cause in ((tmp_path, "not a file"), (tmp_path / "no" / "world.zip", "No such file")):
        with pytest.raises(WorldroomError, match=cause):
            write(path, SCENE)


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "world.zip"
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        with pytest.raises(WorldroomError, match="Cannot write"):
            write(path, SCENE)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("limit", "value", "error"),
    [
        ("MAX_ASSETS", 1, Refused),
        ("MAX_TOTAL_BYTES", archive.MAX_MANIFEST_BYTES + len(SCENE), Refused),
        ("MAX_MANIFEST_MARKS", 5, WorldroomError),
    ],
)
def test_nothing_is_written_that_could_not_be_read(tmp_path, monkeypatch, limit, value, error):
    monkeypatch.setattr(archive, limit, value)
    with pytest.raises(error, match="archive"):
        write(tmp_path / "world.zip", SCENE, b"more")
    assert not list(tmp_path.iterdir())
