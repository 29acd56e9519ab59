"""Files of every form, through the real commands and up to a host."""

import json
import zipfile

import pytest

from commands import Shell
from compressed import draco_mesh, hills
from models import Model, flat_scene
from waiting import until
from worldroom.matrix import rooms
from worldroom.matrix.state import WORLD
from worldroom.storage.models import read_model_file


def hill(**options):
    """Draco, with a spawn point at a height of 7 m."""
    model = Model()
    model.node(
        mesh=draco_mesh(model, *hills(6), **options), translation=[-30, 7, -30], scale=[10, 0.1, 10]
    )
    model.node(translation=[0, 7, 0], extensions={"OMI_spawn_point": {}})
    return model


@pytest.fixture
def archive(tmp_path):
    model = hill()
    model.json["buffers"][0]["uri"] = "hill.bin"
    with zipfile.ZipFile(tmp_path / "Mon café.zip", "w") as file:
        file.writestr("hill/scene.gltf", json.dumps(model.json))
        file.writestr("hill/Hill.BIN", model.binary)
    return tmp_path / "Mon café.zip"


async def test_inspect_needs_no_login_and_fails_in_one_line(data_dir, archive):
    shell = Shell(data_dir)
    found = (await shell.run("inspect", archive, "--json")).json
    assert (found["triangles"], found["spawn_positions"]) == (72, [[0, 7, 0]])
    archive.write_bytes(archive.read_bytes()[:-40])
    assert "café.zip: the archive is cut short" in (await shell.run("inspect", archive)).complaint
    assert not data_dir.exists()


async def test_a_host_takes_a_packed_scene_and_keeps_it_when_bad_ones_follow(
    hosted, enter, archive, caplog
):
    room_id, owner, _ = hosted
    assets = owner._account.assets
    world = await enter(owner, room_id, can_host=False)
    url = await owner.set_scene(room_id, archive)
    assert await assets.fetch(url) == read_model_file(archive)
    await until(lambda: world.me.position[1] > 6)

    cycle, unknown = hill(), hill()
    cycle.json["nodes"][0]["children"] = [0]
    unknown.json["extensionsRequired"] = ["ACME_magic"]
    for cause, data in {
        "cut short": flat_scene()[:-9],
        "cycle": cycle.glb(),
        "ACME_magic": unknown.glb(),
        "Draco mesh": hill(stream=hill().binary[:60]).glb(),
    }.items():
        content = {"scene_url": await assets.upload("bad.glb", data)}
        await rooms.write_event(owner._session, room_id, WORLD, "", content)
        await until(lambda cause=cause: cause in caplog.text)
    box = await world.spawn({"shape": "box", "body": "dynamic", "translation": [3, 10, 0]})
    await until(lambda: world.cards[box.id].spec["translation"][1] < 10)
    assert world.cards[box.id].position[1] > 6
