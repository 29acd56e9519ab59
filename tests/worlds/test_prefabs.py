import pytest

from worldroom.worlds import definitions, prefabs
from worldroom.worlds.behaviors.builtin import PREFABS
from worldroom.worlds.errors import Refused

LAMP = {"color": "grey", "layers": ["walk"], "parts": [{"name": "bulb", "parts": [{}]}]}
SHELF = {"lamp": LAMP, "tall": {"prefab": "lamp", "scale": 2, "parts": [{"prefab": "lamp"}]}}


def test_own_keys_win_and_inherited_parts_come_first():
    spec = {"prefab": "tall", "color": "red", "noSave": True}
    cards = prefabs.expand("a", spec, SHELF.get)
    assert cards["a"] == spec | {"layers": ["walk"], "scale": 2}
    ids = list(cards)
    assert [ids.index(card["parent"]) for card in list(cards.values())[1:]] == [0, 1, 0, 3, 4]
    assert all(card["noSave"] for card in cards.values())
    assert prefabs.count(spec, SHELF.get) == 6
    assert ids == list(prefabs.expand("a", spec, SHELF.get))
    assert set(ids).isdisjoint(prefabs.expand("b", spec, SHELF.get))
    assert cards["a"]["layers"] is not LAMP["layers"]


@pytest.mark.parametrize("parts", [[{"shape": "box"}], "wheels", None])
def test_parts_in_a_spawned_spec_is_its_own_data(parts):
    assert prefabs.expand("a", {"parts": parts}, SHELF.get) == {"a": {"parts": parts}}
    cards = prefabs.expand("a", {"prefab": "lamp", "parts": parts}, SHELF.get)
    assert (len(cards), cards["a"]["parts"]) == (3, parts)


@pytest.mark.parametrize(
    ("shelf", "reason"),
    [
        ({}, "lacks"),
        ({"p": {"parts": [{"prefab": "p"}]}}, "contain itself"),
        ({"p": {"prefab": "q"}, "q": {"prefab": "p"}}, "starts from itself"),
        ({"p": {"parts": [{}] * 1001}}, "1,000 parts"),
        ({"p": {"parts": [{"prefab": "q"}] * 999}, "q": {"n": [0] * 4000}}, "256 KiB"),
        ({"p": {"parts": [{"parent": "b"}]}}, "no parent key"),
        ({"p": {"parts": [1]}}, "list of cards"),
        ({"p": {"parts": [{"prefab": []}]}}, "name of one"),
        ({"p": {"parts": [{"scale": 0}]}}, "scale"),
    ],
)
def test_a_bad_prefab_is_refused_and_can_still_be_counted(shelf, reason):
    assert 1 <= prefabs.count({"prefab": "p"}, shelf.get) <= 1001
    with pytest.raises(Refused, match=reason):
        prefabs.expand("a", {"prefab": "p"}, shelf.get)


def test_prefabs_that_multiply_each_other_are_each_read_once():
    asked = []

    def find(name):
        asked.append(name)
        return {"parts": [{"prefab": name + "p"}] * 9} if len(name) < 20 else {}

    with pytest.raises(Refused, match="1,000 parts"):
        prefabs.expand("a", {"prefab": "p"}, find)
    assert len(asked) == 20
    assert prefabs.count({"prefab": "p"}, find) == 1001


@pytest.mark.parametrize("name", PREFABS)
def test_a_built_in_prefab_is_one_that_a_world_could_define(name):
    definitions.id_of("prefab", name)
    definitions.spec_of("prefab", PREFABS[name])
    cards = prefabs.expand("a", {"prefab": name}, PREFABS.get)
    assert len(cards) == prefabs.count({"prefab": name}, PREFABS.get)


@pytest.mark.parametrize(
    ("kind", "value", "reason"),
    [
        ("behavior", {}, "JavaScript as text"),
        ("behavior", '"' * 16_000, "32,000 bytes"),
        ("behavior", "\ud800", "surrogate"),
        ("prefab", {"parts": [{"name": "a"}] * 2100}, "with its parts.*4,096 values"),
    ],
    ids=range(4),
)
def test_a_definition_that_could_not_be_saved_is_refused(kind, value, reason):
    with pytest.raises(Refused, match=reason):
        definitions.spec_of(kind, value)
