"""Templates as people type and save them."""

import json
import os
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worldroom.storage.templates.document import BadTemplate
from worldroom.storage.templates.lines import Lines
from worldroom.storage.templates.template import Template

CRATE = {"name": "Caisse à vélo", "shape": "box", "translation": [0, 3, 0.5], "n": 1}
AS_TOML = 'name = "Caisse à vélo"\nshape = "box"\ntranslation = [0, 3, 0.5]\nn = 1\n'
AS_JSON = json.dumps(CRATE, indent=2, ensure_ascii=False)


@pytest.fixture
def read(tmp_path):
    def read(text, name="t", **how):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return Template(tmp_path / name, **how)

    return read


@pytest.fixture
def complaint(read, tmp_path):
    def complaint(text, name="t"):
        with pytest.raises(BadTemplate) as raised:
            read(text, name)
        return str(raised.value).removeprefix(str(tmp_path / name)).removeprefix(", ")

    return complaint


@pytest.mark.parametrize(
    "text",
    [
        AS_TOML,
        f"# Crates\n[[cards]]\n{AS_TOML}",
        f"[cards.crate]\n{AS_TOML}",
        f'[[cards]]\nid = "crate"\n{AS_TOML}',
        AS_JSON,
        f"[{AS_JSON}]",
        f'{{"cards": [{AS_JSON}], "prefabs": {{}}, "behaviors": null}}',
        f'{{"cards": {{"crate": {AS_JSON}}}}}',
        f'[{{"id": "crate", "card": {AS_JSON}}}]',
        f'[{{"spec": {AS_JSON}}}]',
    ],
)
def test_every_shape_gives_the_spec_that_was_typed_however_it_was_saved(read, text):
    for name, encoding, newline in [
        ("Mon café.TOML", "utf-8-sig", "\r\n"),
        ("world.json", "utf-16", "\r\n"),
        ("world.toml.txt", "utf-16-be", "\n"),
        ("world", "utf-8", "\r"),
    ]:
        template = read(text.replace("\n", newline).encode(encoding), name)
        [(card_id, spec)] = template.cards.items()
        assert json.dumps(spec) == json.dumps(CRATE)
        assert (card_id == "crate") == ("crate" in text)
        assert not template.warnings


def test_parts_and_prefabs_become_cards_that_may_name_each_other(read):
    template = read("""
        [cards.flag]
        parent = "roof"
        [cards.house]
        prefab = "tall"
        color = "red"
        parts = [{id = "roof", parts = [{name = "vane"}]}]
        [prefabs.tall]
        prefab = "hut"
        scale = 2
        [prefabs.hut]
        color = "grey"
        parts = [{name = "wall"}]
    """)
    assert list(template.prefabs) == ["hut", "tall"]
    assert list(template.cards.values()) == [
        {"parent": "roof"},
        {"prefab": "tall", "color": "red", "scale": 2},
        {"name": "wall", "parent": "house"},
        {"parent": "house"},
        {"name": "vane", "parent": "roof"},
    ]


def chain(count):
    return "".join(f'[cards.c{n}]\nparent = "c{n + 1}"\n' for n in range(count))


TWO = "[[cards]]\nname = 'a'\n\n[[cards]]\n"
BOMB = "".join(
    f"[prefabs.p{n}]\nparts = [{{prefab = 'p{n + 1}'}}, {{prefab = 'p{n + 1}'}}]\n"
    for n in range(30)
)
MISTAKES = {
    "line 5, cards[1].scale: A card's scale must be three positive numbers, or one. Here it is "
    '"2".': TWO + "scale = '2'",
    "line 7, cards[1].translation[1]: A card holds only finite": TWO + "translation=[\n0,\nnan,0]",
    "line 2, [0].mass: A card holds only finite numbers, not inf": '[{\n"mass": 1e999}]',
    "line 2, [0].a.b: A card holds only finite numbers, not nan": '[{"a": {\n"b": NaN}}]',
    "line 5, cards[1].at: A card holds only JSON. This is a date": TWO + "at = 2026-01-31 18:00:00",
    "line 6, cards[1].light: The range": TWO + "type = 'lighting'\n[cards.light]\nrange = 0",
    "line 7, cards[1].parts[1].body: ": TWO + "[[cards.parts]]\n[[cards.parts]]\nbody = 1",
    "line 5, cards[1].parts: A card's parts must be a list": TWO + "[cards.parts]",
    "line 3, [1]: A card is a table of keys. This is text": '[\n{},\n"box"]',
    "line 2, cards.shape: A card is a table. This is text. Write [[cards]]": "[cards]\nshape='box'",
    "line 2, card: A template takes cards, prefabs and behaviors, and no 'card'. Did you mean "
    "cards?": "\n[[card]]\nshape = 'box'",
    "line 1, behaviours: A template takes cards, prefabs and behaviors, and no 'behaviours'. Did "
    "you mean behaviors?": "[behaviours]",
    "line 1, name: A template takes": "name = 'Plaza'\n[[stuff]]\nshape = 'box'",
    "line 1, door: A template takes": "[door]\nshape = 'box'",
    "line 1, prefabs: It must be a table from names": "[[prefabs]]\nname = 'lamp'",
    "line 3: The key 'name' is already on line 2": '[{\n"name": "a",\n"n\\u0061me": "b"}]',
    "line 6: 'n = 2' is not valid TOML. This key was given before": TWO + "n = 1\nn = 2\n",
    "line 2: '{},' is not valid JSON. Nothing follows the last comma": "[\n{},\n]",
    "line 2: '// one' is not valid JSON": "[\n// one\n{}]",
    "line 2: '{}' is not valid JSON. It ends too soon": "[\n{}\n\n",
    "line 5: 'shape = box' is not valid TOML. Invalid value. Put text in": TWO + "shape = box",
    "line 5: It is not UTF-8 text": (TWO + "name = 'é'").encode("cp1252"),
    ": It is empty": "\ufeff\n",
    ": It is over 4 MiB": "#" * (4 * 2**20 + 1),
    "line 1: It is nested over 100 deep": "[{" + '"a": [' * 5000,
    "line 2: It is nested over 100 deep": "\n" + "a." * 100 + '"a".' * 5000 + "a = 1",
    "line 201: It has too many deeply nested keys": "".join(
        f"k{n}{'.a' * 99} = 1\n" for n in range(300)
    ),
    "line 5, cards[1].a: A card's data may be nested": TWO + "a = " + "[" * 40 + "]" * 40,
    "line 5: 99999999999999999999… is too long": TWO + "n = " + "9" * 5000,
    "line 4, cards[1]: A card may hold 32 KiB": TWO + f"a = '{'a' * 33_000}'",
    "line 501, cards[500]: A new world allows each member 500": "[[cards]]\n" * 600,
    "line 2, cards.a.parent: The parents form a cycle: a, b, a": (
        "[cards.a]\nparent = 'b'\n[cards.b]\nparent = 'a'"
    ),
    "line 2, cards.c0.parent: Cards may be nested 32 deep": chain(33) + "[cards.c33]",
    "line 3, cards.a.parent: No card has the ID Wall. Did you mean wall?": (
        "[cards.wall]\n[cards.a]\nparent = 'Wall'"
    ),
    "line 5, cards[1].parts[0].parent: A part's parent": TWO + "parts = [{parent = 'x'}]",
    "line 2, prefabs.a.parts[0].parent: A card in a prefab": "[[prefabs.a.parts]]\nparent = 'x'",
    "line 3, [1].id: The card on line 2 has the ID a too": '[\n{"id": "a"},\n{"id": "a"}]',
    "line 5, cards[1].id: A card's ID is text": TWO + "id = 7",
    "line 1, cards.'la fenêtre': 'la fenêtre' cannot be a card's ID": '[cards."la fenêtre"]',
    "line 1, cards.define-prefab-a: IDs that start with": "[cards.define-prefab-a]",
    "line 5, cards[1].prefab: There is no prefab 'Door'. Did you mean door?": (
        TWO + "prefab = 'Door'"
    ),
    "line 5, cards[1].noSave: A template's cards are saved": TWO + "noSave = true",
    "line 1, prefabs.a: The prefab a starts from itself": "[prefabs.a]\nprefab = 'a'",
    "line 1, prefabs.p0: A prefab may have 1,000 parts": BOMB + "[prefabs.p30]",
    "line 201, prefabs.p200: A world may define 200": "".join(
        f"[prefabs.p{n}]\n" for n in range(201)
    ),
    "line 2, behaviors.A: 'a.py' is no behaviour": "[behaviors]\nA = 'a.py'",
    "line 2, behaviors.A: 'a.js' is no file": "[behaviors]\nA = 'a.js'",
    "line 2, behaviors.A: A behaviour may have": f"[behaviors]\nA = '{'{}' * 17_000}'",
    "line 5, cards[1].sound: 'https://a.test/b' is an address": TWO + "sound = 'https://a.test/b'",
    "line 5, cards[1].sound.url: '../b.ogg' is a path from outside": TWO + "sound.url = '../b.ogg'",
}


@pytest.mark.parametrize("start", MISTAKES)
def test_a_mistake_is_named_with_its_line_and_field(complaint, start):
    assert complaint(MISTAKES[start])[: len(start)] == start


def test_the_deepest_group_that_a_host_takes_is_accepted(read):
    assert len(read(chain(32) + "[cards.c32]").cards) == 33


def test_a_near_miss_is_kept_as_data_and_warned_of(read):
    slips = {"translaton": "translation", "Color": "color", "behaviourModules": "behaviorModules"}
    slips |= {"position": "translation", "nmae": "name", "children": "parts"}
    own = dict.fromkeys(("score", "players", "game", "next", "line", "mode", "round"), 1)
    spec = dict.fromkeys(slips, 1) | own
    template = read(json.dumps([spec, {"behaviorModules": ["Greeter", "spin"]}], indent=0))
    assert next(iter(template.cards.values())) == spec
    *keys, behavior = template.warnings
    for line, (warning, (slip, meant)) in enumerate(zip(keys, slips.items(), strict=True), 3):
        assert f"line {line}, [0].{slip}: Did you mean {meant}?" in warning
    assert "line 20, [1].behaviorModules[1]: Did you mean Spin?" in behavior
    assert len(read("[[cards]]\nColor = 1\n" * 400).warnings) == 51


def test_files_are_found_however_spelt_and_only_under_the_folder(read, complaint, tmp_path):
    (tmp_path / "world/Mes modèles").mkdir(parents=True)
    for name in ("world/Mes modèles/Tree.glb", "secret.png"):
        (tmp_path / name).write_bytes(b"")
    cards = [
        {"type": "3d", "dataLocation": name, "note": name}
        for name in ("Mes modèles/Tree.glb", ".\\mes mode\u0300les\\tree.GLB", "mxc://a/b")
    ]
    template = read(json.dumps(cards), "world/t")
    [asset] = template.files.assets.values()
    filled = template.with_urls({asset.stand_in: "mxc://a/b"})[0].values()
    assert list(filled) == [card | {"dataLocation": "mxc://a/b"} for card in cards]

    (tmp_path / "world/link.png").symlink_to(tmp_path / "secret.png")
    os.mkfifo(tmp_path / "world/pipe")
    for name, cause in {
        "link.png": "leads outside",
        "Mes modèles/../../secret.png": "from outside",
        str(tmp_path / "secret.png"): "from outside",
        "pipe": "no file",
        "a\0": "Put the file",
    }.items():
        assert cause in complaint(json.dumps([{"textureLocation": name}]), "world/t")


def test_a_line_of_a_script_is_found_in_the_file_that_holds_it(read, tmp_path):
    (tmp_path / "c.js").write_bytes("// é\r\nlet a\r\n".encode("utf-16"))
    text = "[behaviors]\nA = '''\n// one\n// two\n'''\nB = \"// one\\n// two\"\nC = 'C.JS'"
    scripts = read(text).scripts
    assert scripts["A"].where(2).endswith("t, line 4")
    assert scripts["B"].where(2).endswith("t, line 6, behaviors.B, in its line 2")
    assert scripts["C"].where(2).endswith("c.js, line 2")
    assert scripts["C"].source == "// é\nlet a\n"


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(child, (*path, step))
    elif type(value) is int:
        yield path, value


def test_lines_are_right_in_every_form_of_toml():
    text = '''a = 1 # [x] "
        "b.c" . 'd' = 2
        e = """ \\""" [f] ''
        g = 0 """""
        h = [ 5, # ]
          {i.j = 6, k = [07:32:00, 1.5, "]", 6]},

          [8], ]
        [[ l ]]
        [[l.m]]
        [[l]]
        [[l.m]]
        [[l.m]]
        "\\u006e" = 14
        [l.m."]"]
        "" = 16
        1.2 = 17'''
    found = dict(leaves(tomllib.loads(text)))
    assert len(found) == 9
    assert {path: Lines(text, False).top.find(path).line for path in found} == found


_TEXT = st.text("\"'\\#[]{},:=. \nab", max_size=6)


@settings(max_examples=60)
@given(st.recursive(_TEXT | st.just(0), lambda x: st.lists(x) | st.dictionaries(_TEXT, x)))
def test_lines_are_right_in_any_json(value):
    text = json.dumps([value], indent=1)
    lines, rows = Lines(text, True), enumerate(text.split("\n"), 1)
    assert lines.repeated is None
    assert [lines.top.find(path).line for path, _ in leaves([value])] == [
        number for number, row in rows if row.rstrip(",").endswith("0")
    ]
