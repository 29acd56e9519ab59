"""Pictures, text and lights, as far as the rules go."""

import pytest

from worldroom import Refused
from worldroom.worlds.cards import KNOWN_KEYS, read_form
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.looks import look_of
from worldroom.worlds.scene import floor_scene
from worldroom.worlds.simulation import Simulation

FLOOR = prepare_ground(floor_scene(100))
PICTURE = {"type": "2d", "textureLocation": "mxc://x/a"}
LAMP = {"type": "lighting"}
GOOD = {
    "type": ["object", "3d", "2d", "text", "lighting"],
    "color": ["RebeccaPurple", "#FFF", "#e07a3f80", "hsl(20 70% 50% / .5)", 0, 0xFFFFFF],
    "text": ["", "شكرا\n<b>🎉</b>", "x" * 4000],
    "textureLocation": ["mxc://example.org:8448/a"],
    "textureSha256": ["Ab" * 32],
    "prompt": ["Open"],
    "editable": [True, False],
    "link": ["HTTPS://example.org/é?a=1#b", "matrix:r/plaza:example.org"],
    "camera": [True, {}, {"visit": "a", "at": 1.5}, {"visit": None}],
    "light": [{}, {"kind": "spot", "intensity": 0, "range": 5, "angle": 1}, {"kind": None}],
}
BAD = {
    "type": ["2D", "note", 2, []],
    "color": ["#12", "not a colour", "", [1, 0, 0], True, -1, 0.5, 2**24],
    "text": [5, ["a"], "x" * 4001],
    "textureLocation": ["https://example.org/a.png", "data:,", "a.png", 1],
    "textureSha256": ["abc", 1],
    "prompt": [True, "x" * 81],
    "editable": ["yes", 1],
    "link": ["javascript:alert(1)", "example.org", "https://", "https://a b", "https://a\n", 5],
    "camera": ["on", {"at": "soon"}, {"zoom": 2}],
    "light": [3, {"kind": "sun"}, {"intensity": -1}, {"range": "far"}, {"colour": "red"}],
}


@pytest.mark.parametrize("key", GOOD)
def test_a_key_is_checked_and_a_refusal_names_it(key):
    base = PICTURE | LAMP | {"body": "static"}
    assert key in KNOWN_KEYS
    for value in (*GOOD[key], None):
        assert read_form(base | {key: value}).body == "static"
    for value in BAD[key]:
        with pytest.raises(Refused, match=f"card's {key} "):
            read_form(base | {key: value})


def test_light_is_own_data_on_any_other_card():
    assert read_form({"light": "on"}) == read_form({})


@pytest.mark.parametrize(
    ("more", "top"), [({}, 2.015), ({"type": "text"}, 2.015), ({"shape": "box"}, 2.5)]
)
def test_a_flat_card_with_no_shape_is_a_thin_slab(more, top):
    world = Simulation(FLOOR)
    lying = {"layers": ["walk"], "translation": [0, 2, 0], "rotation": [1.5708, 0, 0]}
    world.spawn("a", "@ada:x", PICTURE | lying | more)
    ball = world.spawn("b", "@ada:x", {"body": "dynamic", "scale": 0.2, "translation": [0, 2.7, 0]})
    for _ in range(90):
        world.step()
    assert world.entities.pose(ball.entity)[0][1] == pytest.approx(top + 0.1, abs=0.01)


def look(spec):
    return look_of(Simulation(FLOOR).spawn("a", "@ada:x", spec))


def test_a_visual_hash_covers_pictures_labels_and_lights():
    model = {"type": "3d", "dataLocation": "mxc://x/a"}
    specs = [PICTURE, PICTURE | {"textureLocation": "mxc://x/b"}, PICTURE | {"text": "a"}]
    specs += [model, model | {"text": "a"}, {"type": "text", "text": "a"}, {"text": "a"}]
    specs += [LAMP, LAMP | {"light": {"range": 2}}, LAMP | {"color": "red"}]
    assert len(set(map(look, specs))) == len(specs)
    hashed = PICTURE | {"textureSha256": "a" * 64}
    unseen = {"textureLocation": "mxc://x/b", "body": "static", "prompt": "Look", "light": 1}
    assert look(hashed) == look(hashed | unseen)
