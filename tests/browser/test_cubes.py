"""Making, carrying, throwing and deleting cards from a browser."""

from browser.tab import card
from playwright.async_api import expect

from waiting import near, until

CUBE = {"shape": "box", "body": "dynamic", "scale": 0.5}

# In the page, so that no delay comes between the last stride and the letting go.
LET_GO_AT_A_SPRINT = """async () => {
  const keys = (type) => ["ShiftLeft", "KeyD"].map((code) => new KeyboardEvent(type, { code }));
  const x = () => worldroom.snapshot().me.position[0];
  const goal = x() + 3;
  keys("keydown").forEach(dispatchEvent);
  // After a stall, the host has yet to hear where the hand is.
  for (let last = x(), smooth = 0; last < goal || smooth < 5; last = x()) {
    await new Promise((done) => setTimeout(done, 20));
    smooth = x() - last < 0.7 ? smooth + 1 : 0;
  }
  [new MouseEvent("mouseup"), ...keys("keyup")].forEach(dispatchEvent);
}"""


def at_rest(world, card_id):
    """The host writes a body's position into its spec when it settles."""
    seen = world.cards.get(card_id)
    return seen and seen.position[1] < 0.3 and near(seen.spec["translation"], seen.position, 0.002)


async def test_a_cube_thrown_from_the_browser_rests_within_a_centimetre_for_all(
    hosted, enter, visit
):
    room_id, owner, bot = hosted
    owners = await enter(owner, room_id)
    _, tab = await visit(room_id)

    await tab.keyboard.press("KeyF")
    (card_id,) = await until(lambda: bot.cards)
    await until(lambda: at_rest(bot, card_id) and at_rest(owners, card_id))
    rest = bot.cards[card_id].position
    assert rest[2] < -4
    assert near(owners.cards[card_id].position, rest, 0.01)
    await tab.until(lambda seen: near(card(seen, card_id)["position"], rest, 0.01))


async def test_a_cube_is_carried_dropped_and_thrown(hosted, visit):
    room_id, _, bot = hosted
    cube = (await bot.spawn(CUBE | {"translation": [1, 0.25, -2]})).id
    ada, tab = await visit(room_id)
    await tab.keyboard.press("KeyV")
    await tab.lock_pointer()

    async def pick_up():
        await until(lambda: at_rest(bot, cube))
        await tab.look_at(bot.cards[cube].position)
        await expect(tab.page.locator("#prompt")).to_have_text("Hold click to carry")
        prompt, tools = [
            await tab.page.locator(one).bounding_box() for one in ("#prompt", "#toolbar")
        ]
        assert prompt["y"] + prompt["height"] < tools["y"]
        await tab.page.mouse.down()
        await tab.until(lambda seen: card(seen, cube)["holder"] == ada.user_id)
        await tab.turn_to(0)

    await pick_up()
    x, _, z = await tab.hold("KeyA", till=lambda x, y, z: x < -3)
    await until(lambda: near(bot.cards[cube].position, (x, 1.6, z - 2), 0.02))
    await tab.page.mouse.up()
    await until(lambda: bot.cards[cube].holder is None and at_rest(bot, cube))
    assert near(bot.cards[cube].position, (x, 0.25, z - 2), 0.5)

    await pick_up()
    await tab.keyboard.press("KeyF")
    await until(lambda: bot.cards[cube].holder is None and bot.cards[cube].position[2] < z - 6)
    assert list(bot.cards) == [cube]

    await bot.delete(cube)
    cube = (await bot.spawn(CUBE | {"translation": [x, 0.25, z - 2]})).id
    await pick_up()
    await tab.page.evaluate(LET_GO_AT_A_SPRINT)
    await until(lambda: bot.cards[cube].holder is None and at_rest(bot, cube))
    assert bot.cards[cube].position[0] > (await tab.me())["position"][0] + 1


async def test_one_deletes_ones_own_cube_and_is_told_why_not_anothers(hosted, visit):
    room_id, _, bot = hosted
    wall = await bot.spawn({"body": "static", "scale": 2, "translation": [3, 1, 0]})
    _, tab = await visit(room_id)
    await tab.keyboard.press("KeyV")
    await tab.lock_pointer()

    await tab.keyboard.press("KeyE")
    (mine,) = await until(lambda: bot.cards.keys() - {wall.id})
    await until(lambda: at_rest(bot, mine))
    await tab.look_at(bot.cards[mine].position)
    await tab.until(lambda seen: seen["me"]["aimed"] == mine)
    await tab.keyboard.press("KeyX")
    await tab.until(lambda seen: [entry["id"] for entry in seen["cards"]] == [wall.id])

    await tab.look_at(wall.position)
    await tab.until(lambda seen: seen["me"]["aimed"] == wall.id)
    await tab.keyboard.press("KeyX")
    await expect(tab.page.get_by_role("alert")).to_contain_text("takes power 50")
    assert list(bot.cards) == [wall.id]
