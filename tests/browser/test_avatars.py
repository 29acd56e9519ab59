"""Avatars in a real world. viewer/tests/avatars.test.ts has each kind of skeleton's motions."""

import asyncio
import base64
import io
import itertools
import json
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from browser.painting import ON_DEMAND, painting
from browser.tab import person
from PIL import Image
from playwright.async_api import expect

from models import pack_glb
from worldroom.matrix import media, rooms
from worldroom.matrix.state import WORLD_MEMBER
from worldroom.worlds.builtin import default_avatar

CORPUS = os.environ.get("WORLDROOM_CORPUS")
LIMBS = {"Arm": "UpperArm", "ForeArm": "LowerArm", "UpLeg": "UpperLeg", "Leg": "LowerLeg"}


def magenta_png():
    file = io.BytesIO()
    Image.new("RGB", (4, 4), "magenta").save(file, "PNG")
    return file.getvalue()


async def magenta_below(page, tag):
    """The rows, counted down from the name tag, in which there is magenta in line with it."""
    box = await tag.bounding_box()
    clip = box | {"y": box["y"] + box["height"], "height": 120}
    image = Image.open(io.BytesIO(await page.screenshot(clip=clip))).convert("RGB")
    red, green, blue = np.asarray(image, int).transpose(2, 0, 1)
    return np.flatnonzero((np.minimum(red, blue) > 2 * green + 40).any(axis=1))


def toon_vrm(png):
    """The robot as a VRM 1.0, with one texture all over and no names to go by."""
    glb = default_avatar()
    end = 20 + struct.unpack_from("<I", glb, 12)[0]
    document = json.loads(glb[20:end])
    bones = {}
    for index in document["skins"][0]["joints"]:
        name = document["nodes"][index].pop("name")
        side = next((side for side in ("Left", "Right") if name.startswith(side)), "")
        part = name.removeprefix(side)
        bones[side.lower() + LIMBS.get(part, part) if side else name.lower()] = {"node": index}
    toon = {
        "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}},
        "extensions": {"VRMC_materials_mtoon": {"specVersion": "1.0"}},
    }
    document |= {
        "materials": [toon, toon],
        "textures": [{"source": 0}],
        "images": [{"uri": f"data:image/png;base64,{base64.b64encode(png).decode()}"}],
        "extensions": {"VRMC_vrm": {"specVersion": "1.0", "humanoid": {"humanBones": bones}}},
    }
    document["extensionsUsed"] += ["VRMC_vrm", "VRMC_materials_mtoon"]
    return pack_glb(document, glb[end + 8 :])


async def upload(client, data):
    return await media.upload(client._session, data, "avatar.vrm", lambda *_: None)


async def wear(client, room_id, url):
    content = {"avatar_url": url}
    await rooms.write_event(client._session, room_id, WORLD_MEMBER, client.user_id, content)


async def figure_of(tab, client, condition):
    def meets(seen):
        entry = person(seen, client.user_id)
        return entry["position"] and condition(entry["figure"])

    return person(await tab.until(meets), client.user_id)["figure"]


async def test_a_vrm_follows_its_owner_in_moves_is_shared_and_gives_way_to_the_default(
    hosted, user, enter, visit, tmp_path
):
    room_id, _, _ = hosted
    ben, (ada, tab) = await asyncio.gather(user("ben"), visit(room_id, **ON_DEMAND))
    page, requests = tab.page, []
    page.on("request", lambda request: requests.append(request.url))
    loaded = await page.evaluate("performance.getEntriesByType('resource').map((one) => one.name)")
    assert [url for url in loaded if "/vrm-" in url] == []

    # Chosen before he has ever been in this world.
    (tmp_path / "ben.vrm").write_bytes(toon_vrm(magenta_png()))
    url = await ben.set_avatar(tmp_path / "ben.vrm")
    bens = await enter(ben, room_id, can_host=False)
    await figure_of(tab, ben, lambda figure: figure["humanoid"] == "vrm1")
    assert len([url for url in requests if "/vrm-" in url]) == 1

    async def pace():
        for z in itertools.cycle((-8, -2)):
            await bens.me.walk_to((-2, 0, z))

    walk = asyncio.create_task(pace())
    await figure_of(tab, ben, lambda figure: figure["motion"] == "walk" and _stride(figure) > 0.2)
    await figure_of(tab, ben, lambda figure: _stride(figure) < -0.2)
    walk.cancel()
    await asyncio.wait([walk])
    await bens.me.walk_to((-2, 0, -2))
    bens.me.look_at((-2, 30, 0))
    await figure_of(tab, ben, lambda figure: figure["gaze"]["pitch"] > 1)
    bens.me.look_at(None)
    bens.me.crouch()
    await figure_of(
        tab, ben, lambda figure: figure["motion"] == "crouch" and figure["speed"] < 0.01
    )
    async with painting(tab):
        rows = await magenta_below(page, page.locator(".tag.person"))
    assert len(rows) > 40 and 2 < rows[0] < 25

    await wear(ada, room_id, url)
    await figure_of(tab, ada, lambda figure: figure["humanoid"] == "vrm1")
    assert len([one for one in requests if one.endswith(url.rpartition("/")[2])]) == 1

    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 16384, 16384)
    await wear(ada, room_id, await upload(ada, toon_vrm(header)))
    await expect(page.locator("#notice")).to_contain_text("Your avatar cannot be worn: it has 268,")
    assert (await figure_of(tab, ada, lambda figure: figure["problem"]))["plain"]
    assert person(await tab.snapshot(), ben.user_id)["avatar"] == "custom"


def _stride(figure):
    return figure["joints"]["left_foot"][2] - figure["joints"]["right_foot"][2]


@pytest.mark.skipif(not CORPUS, reason="WORLDROOM_CORPUS is not set")
async def test_the_corpus_avatars_are_worn_and_leave_nothing_behind(hosted, visit):
    room_id, _, _ = hosted
    ada, tab = await visit(room_id, paint=True)
    await figure_of(tab, ada, lambda figure: figure["joints"]["head"][1] > 1)
    before = (await tab.snapshot())["drawing"]
    mouths = {
        "godette.vrm": "morph",
        "hubs-default-avatar.glb": "scale",
        "valid-avatar-1.glb": "morph",
    }
    for name, humanoid, height in [
        ("godette.vrm", "vrm0", 1.5),
        ("hubs-default-avatar.glb", "hubs", 1.74),
        ("valid-avatar-1.glb", "mixamo", 1.71),
        ("microverse-alice.glb", None, 1.7),
        ("vrm1-mtoon-uv.vrm", "vrm1", 1.56),
        ("meshopt-pirate.glb", None, 1.7),
        ("vrm1-expressions-overrides.vrm", "vrm1", 1.35),
    ]:
        await ada.set_avatar(Path(CORPUS, name))
        figure = await figure_of(
            tab,
            ada,
            lambda figure, kind=humanoid: not figure["plain"] and figure["humanoid"] == kind,
        )
        assert figure["height"] == pytest.approx(height, abs=0.02), name
        assert (figure["mouth"] and figure["mouth"]["kind"]) == mouths.get(name), name
        if humanoid:
            assert figure["joints"]["left_hand"][0] < -0.1 < 0.1 < figure["joints"]["right_hand"][0]
    await wear(ada, room_id, "")
    await tab.until(
        lambda seen: all(
            seen["drawing"][kind] == before[kind] for kind in ("geometries", "textures")
        )
    )
