"""A world that nobody hosts, drawn from its checkpoints."""

import asyncio

from browser.tab import card, position_in
from playwright.async_api import expect

from models import playground
from waiting import near, until
from worldroom.client.checkpoints import upload_checkpoint
from worldroom.matrix import rooms
from worldroom.matrix.state import CHECKPOINT
from worldroom.worlds.ledger import Version, mark

TURNED = {"translation": [-4, 1, -6], "rotation": [0.3, 0.9, -0.2], "scale": [2, 0.5, 1]}


async def furnish(world):
    """Gives the IDs of a sign, and of a part that is three deep in a stretched group."""
    parent = await world.spawn({"shape": "box", "body": "static"} | TURNED)
    for step in ([1, 2, 0], [0, 1, 0.5], [0.5, 0.5, 0.5]):
        spec = {"shape": "sphere", "layers": ["walk"], "translation": step, "scale": [1, 0.7, 0.4]}
        parent = await world.spawn(spec | {"parent": parent.id, "rotation": [0, 0.4, 0.7]})
    for size, x in ((0.5, 6), (2, 9)):
        spec = {"shape": "box", "body": "dynamic", "pinned": True, "scale": size}
        await world.spawn(spec | {"translation": [x, 1, -6]})
    await world.spawn({"shape": "box", "translation": [0, 1, -200]})
    await world.delete((await world.spawn({"shape": "box"})).id)
    await world.define_behavior("Idle", "function step() {}")
    sign = await world.spawn({"type": "text", "text": "Closed", "translation": [0, 2, -8]})
    return sign.id, parent.id


async def test_a_world_with_no_host_is_shown_as_saved_and_comes_to_life(
    user, enter, logged_in, tmp_path
):
    owner, mod, ada = await asyncio.gather(user("owner"), user("mod"), user("ada"))
    (tmp_path / "play.glb").write_bytes(playground(ball_at=(3, 1, 0)))
    room_id = await owner.create_world(
        "Play", scene=tmp_path / "play.glb", public=True, hosts=[mod.user_id]
    )
    async with owner.join(room_id) as world:
        sign, part = await furnish(world)
        [ball] = (card_id for card_id in world.cards if card_id.startswith("scene-"))
        await world.edit(ball, translation=[-8, 1, 8], pinned=True)

    async def point(client, content):
        await rooms.write_event(client._session, room_id, CHECKPOINT, client.user_id, content)

    # Another account has a later sign, and an earlier part.
    await rooms.join_world(mod._session, room_id)
    later = {"type": "text", "text": "Back soon", "translation": [1, 2, -8]}
    versions = [
        Version(sign, mark(1000, "0" * 16, 1), mod.user_id, later),
        Version(part, mark(0, "0" * 16, 1), mod.user_id),
    ]
    owners = await rooms.read_event(owner._session, room_id, CHECKPOINT, owner.user_id)
    await point(owner, owners | {"sha256": "0" * 64})

    tab = await logged_in(ada, room_id)
    await expect(tab.status).to_contain_text("owner cannot be read: its file is damaged")
    assert not (await tab.snapshot())["still"]["shown"]

    await point(mod, await upload_checkpoint(mod._session, versions))
    await expect(tab.status).to_contain_text("Cards may be missing")
    await point(owner, owners)
    saved = await tab.until(lambda seen: card(seen, part)["position"] and seen["me"]["grounded"])
    assert (saved["status"], saved["still"]["problem"]) == ("no-host", None)
    assert card(saved, sign)["position"] == [1, 2, -8]
    assert saved["still"]["cards"] == len(saved["cards"]) + 1  # one is out of view
    await expect(tab.status).to_contain_text(f"worldroom host '{room_id}'")

    await tab.keyboard.press("KeyE")
    await expect(tab.page.locator("#notice")).to_contain_text("until someone hosts")
    await tab.keyboard.down("KeyW")
    await tab.until(lambda seen: seen["me"]["position"][2] < saved["me"]["position"][2] - 1)
    await tab.keyboard.up("KeyW")

    world = await enter(mod, room_id)
    live = await tab.until_standing()
    assert live["still"] is None
    assert {each["id"] for each in live["cards"]} == {each["id"] for each in saved["cards"]}
    for before in saved["cards"]:
        after = card(live, before["id"])
        assert after["solid"] == before["solid"], before
        assert near(after["position"], before["position"], 0.002), before
    assert live["me"]["position"][2] < saved["me"]["position"][2] - 1
    await until(lambda: near(position_in(world, ada.user_id), live["me"]["position"], 0.01))
