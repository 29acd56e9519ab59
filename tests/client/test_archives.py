import asyncio
import json
import zipfile
from pathlib import Path

import pytest

import worldroom
from commands import Shell
from models import playground
from waiting import until
from worldroom.matrix import media, rooms
from worldroom.matrix.state import CONFIG, WORLD
from worldroom.storage.archive import ArchiveWriter, Card, Manifest
from worldroom.testing import Homeserver

FIXTURE = Path(__file__).parents[1] / "fixtures" / "archive-1.zip"
PICTURE = b"\x89PNG and so on"
SVG, WEBM = b"<svg/>", b"\x1aE\xdf\xa3 and so on"
SCRIPT = "function setup(card) { card.textureLocation = '%s' }"


def quiet(*_):
    pass


def connect(account, folder):
    return worldroom.connect(
        homeserver=account.homeserver,
        user_id=account.user_id,
        access_token=account.access_token,
        data_dir=folder,
    )


def write_archive(path, scene, spec):
    writer = ArchiveWriter(path)
    writer.open()
    assets = {"mxc://a/b": writer.add(PICTURE)}
    cards = [Card("sign", "@ada:a", spec)]
    writer.finish(Manifest(name="A", scene=writer.add(scene), assets=assets, cards=cards))
    writer.close()


@pytest.fixture
def elsewhere(tmp_path):
    with Homeserver(tmp_path / "elsewhere", config={"server_name": "elsewhere.test"}) as server:
        yield server


async def test_a_world_moves_to_a_homeserver_that_cannot_reach_the_first(
    register, elsewhere, floor, tmp_path
):
    ada, bob = await register("ada"), await register("bob", elsewhere)
    here, there, file = Shell(tmp_path / "here"), Shell(tmp_path / "there"), tmp_path / "w.zip"
    await asyncio.gather(here.log_in(ada), there.log_in(bob))
    async with connect(ada, tmp_path / "ada") as client:
        session, old_room = client._session, await client.create_world("Café", scene=floor)
        settings = {"limits": {"cards_per_member": 7}, "rights": {"spawn": 10}}
        settings["voice"] = {"earshot_cm": 900}
        config = {"version": 1, "hosts": [ada.user_id]} | settings
        await rooms.write_event(session, old_room, CONFIG, "", config)
        url = await media.upload(session, PICTURE, "a.png", quiet, "image/png")
        lost = url + "lost"
        async with client.join(old_room) as world:
            sign = await world.spawn({"textureLocation": url, "mine": [{"again": url}, None]})
            broken = await world.spawn({"name": "torn", "dataLocation": lost})
            await world.spawn({"noSave": True})
            drawn, filmed = [
                await media.upload(session, data, "a", quiet, "text/plain") for data in (SVG, WEBM)
            ]
            await world.define_prefab("poster", {"parts": [{"textureLocation": drawn}]})
            await world.define_behavior("Film", SCRIPT % filmed)
            await world.delete((await world.spawn({})).id)
            exported = await here.run("export", old_room, file, "--json")
    assert exported.json == {"room_id": old_room}
    [warning] = exported.stderr.splitlines()
    assert lost in warning and "torn" in warning
    manifest = json.loads(zipfile.ZipFile(file).read("world.json"))
    assert {card["owner"] for card in manifest["cards"]} == {ada.user_id}

    new_room = (await there.run("import", file, "--alias", "cafe", "--json")).json["room_id"]
    async with (
        connect(bob, tmp_path / "empty") as client,
        client.join("#cafe:elsewhere.test") as world,
    ):
        await until(lambda: len(world.cards) >= 2)
        new_url = world.cards[sign.id].spec["textureLocation"]
        assert {card.id: card.spec for card in world.cards.values()} == {
            sign.id: {"textureLocation": new_url, "mine": [{"again": new_url}, None]},
            broken.id: broken.spec,
        }
        state = await rooms.read_state(client._session, new_room)
        for moved, data in ((new_url, PICTURE), (state.scene_url, floor.read_bytes())):
            assert moved.startswith("mxc://elsewhere.test/")
            assert await media.download(client._session, moved, 2**20, quiet) == data
        assert state.content(CONFIG) == {"version": 1, "hosts": []} | settings
        assert state.content("m.room.name") == {"name": "Café"}
        await world.edit(sign.id, name="mine now")
        poster = await world.spawn({"prefab": "poster", "behaviorModules": ["Film"]})
        await until(
            lambda: len(world.cards) == 4 and "textureLocation" in world.cards[poster.id].spec
        )
        [part] = (card for card in world.cards.values() if card.spec.get("parent"))
        for card, data in ((part, SVG), (world.cards[poster.id], WEBM)):
            assert (moved := card.spec["textureLocation"]).startswith("mxc://elsewhere.test/")
            assert await media.download(client._session, moved, 2**20, quiet) == data


async def test_the_fixture_imports_and_exports_with_nobody_inside(user, tmp_path):
    ada = await user("ada")
    room_id = await ada.import_world(FIXTURE, name="Again")
    await ada.export_world(room_id, tmp_path / "again.zip")
    old, new = (
        json.loads(zipfile.ZipFile(path).read("world.json"))
        for path in (FIXTURE, tmp_path / "again.zip")
    )
    [old_url], [new_url] = old["assets"], new["assets"]
    assert new == json.loads(json.dumps(old).replace(old_url, new_url)) | {"name": "Again"}


async def test_a_body_deleted_from_the_scene_stays_deleted_after_import(user, tmp_path):
    ada, scene = await user("ada"), tmp_path / "scene.glb"
    scene.write_bytes(playground())
    room_id = await ada.create_world("Yard", scene=scene)
    async with ada.join(room_id) as world:
        [ball] = world.cards
        await world.delete(ball)
    await ada.export_world(room_id, tmp_path / "yard.zip")
    async with ada.join(await ada.import_world(tmp_path / "yard.zip")) as world:
        assert not world.cards


async def test_a_bad_scene_is_found_before_anything_is_uploaded(user, tmp_path, monkeypatch):
    ada, uploads = await user("ada"), []
    monkeypatch.setattr(media, "upload", lambda *call: uploads.append(call))
    write_archive(tmp_path / "bad.zip", b"no model", {})
    with pytest.raises(worldroom.WorldroomError, match="its scene cannot be used"):
        await ada.import_world(tmp_path / "bad.zip")
    assert not uploads and not await ada.list_worlds()


async def test_a_card_that_new_urls_make_too_large_leaves_no_room(user, floor, tmp_path):
    ada = await user("ada")
    write_archive(tmp_path / "full.zip", floor.read_bytes(), {"mine": ["mxc://a/b"] * 2000})
    with pytest.raises(worldroom.WorldroomError, match="card sign is too large"):
        await ada.import_world(tmp_path / "full.zip")
    assert not await ada.list_worlds()


async def test_an_export_without_its_scene_fails_and_keeps_the_old_file(user, floor, tmp_path):
    ada = await user("ada")
    room_id = await ada.create_world("Floor", scene=floor)
    lost = (await rooms.read_state(ada._session, room_id)).scene_url + "lost"
    await rooms.write_event(ada._session, room_id, WORLD, "", {"scene_url": lost})
    (folder := tmp_path / "out").mkdir()
    (folder / "world.zip").write_bytes(b"old")
    with pytest.raises(worldroom.WorldroomError, match=lost):
        await ada.export_world(room_id, folder / "world.zip")
    assert [path.read_bytes() for path in folder.iterdir()] == [b"old"]
