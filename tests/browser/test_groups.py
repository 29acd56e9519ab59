"""Standing on models, and carrying groups and the scene's own bodies, from a browser."""

from browser.props import BLUE, GREEN, RED, block, columns_of, yard
from browser.tab import card

from waiting import near, until


async def test_a_model_is_stood_on_and_a_group_and_a_scenes_body_are_carried(
    user, enter, visit, tmp_path
):
    owner, models = await user("owner"), []
    (tmp_path / "yard.glb").write_bytes(yard())
    room_id = await owner.create_world("Yard", scene=tmp_path / "yard.glb", public=True)
    host = await enter(owner, room_id, avatar=False)
    (crate,) = await until(lambda: host.cards)
    for color in (GREEN, BLUE):
        (tmp_path / "block.glb").write_bytes(block(color))
        models.append(await owner.upload_model(tmp_path / "block.glb"))
    stage = {"layers": ["walk"], "translation": [0, 0, 14], "scale": 2, "dataScale": [2, 0.1, 12]}
    await host.spawn(models[0] | stage)
    cart = await host.spawn({"body": "dynamic", "scale": 0.5, "translation": [2.5, 0.25, 0]})
    load = await host.spawn(models[1] | {"parent": cart.id, "translation": [0, 0.5, 0]})
    ada, tab = await visit(room_id, paint=True)
    await tab.until(lambda seen: seen["models"]["drawn"] == 2)
    await tab.keyboard.press("KeyV")
    await tab.lock_pointer()

    async def carry_ahead(card_id, point):
        await tab.look_at(point)
        await tab.until(lambda seen: seen["me"]["aimed"] == card_id)
        await tab.page.mouse.down()
        await until(lambda: host.cards[card_id].holder == ada.user_id)
        await tab.turn_to(0)
        await until(lambda: near(host.cards[card_id].position, (0, 1.6, -2), 0.05))

    await carry_ahead(crate, (0, 0.5, -3))
    await until(lambda: columns_of(tab, RED))
    await tab.keyboard.press("KeyF")
    await until(lambda: host.cards[crate].position[2] < -6)
    await tab.page.mouse.up()

    await carry_ahead(cart.id, (2.5, 0.85, 0))
    assert near(card(await tab.snapshot(), load.id)["position"], (0, 1.85, -2), 0.05)
    assert near(await columns_of(tab, BLUE), [0.5], 0.02)
    await tab.page.mouse.up()

    await tab.keyboard.down("KeyS")
    await tab.until(lambda seen: near(seen["me"]["position"][1:2], [0.2], 0.02))
