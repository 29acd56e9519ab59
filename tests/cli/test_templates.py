"""A template and live definitions, on a real homeserver and through the real commands."""

import asyncio

import numpy as np
import pytest
from sounding import encode

import worldroom
from commands import Shell
from models import boxes_scene
from waiting import until

TEMPLATE = """[cards.sign]
type = "2d"
textureLocation = "Mes idées/dot.svg"
Color = "red"

[cards.counter]
behaviorModules = ["Mark"]
parts = [{id = "copy", type = "2d", textureLocation = "copy.svg"}]

[cards.statue]
prefab = "statue"

[prefabs.statue]
type = "3d"
dataLocation = "box.glb"
sound = {url = "hum.wav", volume = 0.5}

[behaviors]
Mark = '''
function setup(card) {
  card.mark = 1
}'''
"""
DOT = '<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"><circle r="4"/></svg>'


@pytest.fixture
def template(tmp_path):
    (tmp_path / "Mes idées").mkdir()
    for name in ("Mes idées/dot.svg", "copy.svg"):
        (tmp_path / name).write_text(DOT)
    (tmp_path / "box.glb").write_bytes(boxes_scene([((0, 0, 0), (1, 1, 1))]))
    (tmp_path / "hum.wav").write_bytes(encode(np.zeros(4800, np.float32)))
    (tmp_path / "Mon café.TOML").write_text(TEMPLATE, "utf-8-sig", newline="\r\n")
    return tmp_path / "Mon café.TOML"


async def next_line(stream):
    return (await asyncio.wait_for(stream.readline(), 60)).decode()


async def test_a_world_is_seeded_once_and_then_programmed_from_a_terminal(
    register, data_dir, template, floor, tmp_path
):
    account, shell = await register("ada"), Shell(data_dir)
    login = {"homeserver": account.homeserver, "access_token": account.access_token}
    async with worldroom.connect(**login) as ada:
        made = await shell.run("create", "A", "--scene", floor, "--cards", template, "--json")
        assert "line 4, cards.sign.Color: Did you mean color?" in made.stderr
        async with ada.join(room_id := made.json["room_id"]) as world:
            await until(lambda: world.cards["counter"].spec.get("mark") == 1)
            url = world.cards["copy"].spec["textureLocation"]
            assert world.cards["sign"].spec == {
                "type": "2d",
                "textureLocation": url,
                "Color": "red",
            }
            assert await ada._account.assets.fetch(url) == DOT.encode()
            assert (await world.spawn({"prefab": "statue"})).spec == world.cards["statue"].spec
            await world.delete("sign")

            (script := tmp_path / "Mark.js").write_text("function setup(card) { card.mark = 2 }")
            async with shell.service("define", room_id, script, "--watch") as watch:
                assert watch.ready == {"room_id": room_id, "behaviors": ["Mark"], "prefabs": []}
                await until(lambda: world.cards["counter"].spec["mark"] == 2)
                script.write_text("\n\nfunction setup( {{")
                assert "Mark.js, line 3: SyntaxError" in await next_line(watch.process.stderr)
                script.write_text(
                    "function setup(card) { card.mark = 3; world.log('\\x1b[2J') }\n"
                    "function on(card, event) { if (event.type == 'use') throw new Error('No') }"
                )
                lines = {await next_line(watch.process.stderr) for _ in range(2)}
                assert lines == {
                    "worldroom: Defined behaviour Mark.\n",
                    "worldroom: Mark (counter): \\x1b[2J\n",
                }
                await world.use("counter")
                fault = await next_line(watch.process.stderr)
                assert "Mark.js, line 2: Mark was stopped on card counter. Error: No" in fault
                assert (await watch.stop()).status == 0

    # Another machine, with no journal.
    async with worldroom.connect(**login, data_dir=tmp_path / "b") as ada, ada.join(room_id) as new:
        assert (len(new.cards), "sign" in new.cards) == (4, False)
        assert new.cards["counter"].spec["mark"] == 3


async def test_a_bad_file_or_script_in_a_template_uploads_and_makes_nothing(user, template):
    transfers = []
    ada = await user("ada", on_progress=lambda *each: transfers.append(each))
    for old, new, reason in [
        ("hum.wav", "box.glb", r"line 16, prefabs\.statue\.sound\.url: .*box\.glb"),
        ("card.mark = 1", "card.mark = = 1", r"TOML, line 21: SyntaxError"),
        ('Color = "red"', f'textureSha256 = "{"0" * 64}"', "line 4, .*has another hash"),
    ]:
        template.write_text(TEMPLATE.replace(old, new), "utf-8")
        with pytest.raises(worldroom.Refused, match=reason):
            await ada.create_world("A", cards=template)
    assert (transfers, await ada.list_worlds()) == ([], [])
