"""The simulator, as the author of a behaviour uses it."""

import re
from pathlib import Path

import pytest

from worldroom import Behavior, Chat
from worldroom.testing import Simulator


class Echo(Behavior):
    def on(self, card, event):
        if event.type in ("chat", "use"):
            card["heard"] = [*card.get("heard", []), 1 / len(event.text)]


def test_a_behaviour_is_used_and_talked_to_and_its_fault_shows_where_it_failed():
    sim = Simulator(behaviors=[Echo])
    ada = sim.join("ada", listed=True)
    ada.define_prefab("echo", {"behaviorModules": ["Echo"]})
    card = ada.spawn({"prefab": "echo"})
    sim.run(7)
    ada.use(card, text="ab")
    ada.say("abcd")
    sim.run(1)
    assert ada.spec(card)["heard"] == [0.5, 0.25]
    assert Chat("@ada:sim", "abcd") in ada.events
    ada.rebuild(card, {"behaviorModules": ["Echo"]})
    sim.run(1)
    ada.use(card, text="")
    sim.run(1)
    assert "heard" not in ada.spec(card)
    (fault,) = sim.faults
    assert "1 / len(event.text)" in fault
    assert "ZeroDivisionError" in fault


@pytest.mark.parametrize("name", ["test_it_greets", "test_the_count_survives_the_host"])
def test_the_manuals_tests_pass(name):
    manual = (Path(__file__).parents[2] / "docs" / "testing.md").read_text(encoding="utf-8")
    defined = {}
    exec("".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[:2]), defined)
    defined[name]()


def test_a_peer_drives_gets_out_and_jumps():
    sim = Simulator()
    ada = sim.join("ada", listed=True)
    sim.run(7)
    x, _, z = ada.position
    car = ada.spawn({"prefab": "car", "translation": [x + 2, 0, z]})
    sim.run(1)
    ada.use(car)
    sim.run(1)
    ada.steer(1)
    sim.run(1)
    assert ada.position[2] < z - 1
    ada.stand()
    sim.run(3)
    assert "sitters" not in ada.spec(car)
    ground = ada.position[1]
    ada.jump()
    sim.run(0.3)
    assert ada.position[1] > ground + 0.3
