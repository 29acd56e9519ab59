"""Driving the built-in car by the keys, with a bot as the passenger."""

import math

import numpy as np
from browser.tab import card, person, position_in
from playwright.async_api import expect

from waiting import near, until


async def test_a_person_drives_a_bot_about_and_gets_out(user, enter, floor, visit):
    owner = await user("owner")
    room_id = await owner.create_world("Road", scene=floor, public=True)
    bot = await enter(owner, room_id)
    car = await bot.spawn({"prefab": "car", "translation": [0, 0, -4]})
    ada, tab = await visit(room_id)
    await tab.until(lambda seen: seen["me"]["pointed"])
    await tab.keyboard.press("KeyR")
    await tab.until(lambda seen: seen["me"]["stance"] == "sit")
    await bot.use(car.id)
    await tab.until(lambda seen: person(seen, owner.user_id)["stance"] == "sit")

    await expect(tab.page.locator("#offer-words")).to_contain_text("to steer")
    await tab.keyboard.down("KeyW")
    await tab.keyboard.down("KeyD")
    seen = await tab.until(lambda seen: seen["me"]["heading"] < -1)
    assert math.isclose(seen["me"]["yaw"], seen["me"]["heading"], abs_tol=0.001)
    from_the_middle_m = math.dist(seen["me"]["position"], card(seen, car.id)["position"])
    assert math.isclose(from_the_middle_m, math.hypot(0.38, 0.56, 0.3), abs_tol=0.001)
    figures = (person(seen, each.user_id)["position"] for each in (ada, owner))
    assert math.isclose(math.dist(*figures), 0.76, abs_tol=0.001)

    await tab.page.evaluate("dispatchEvent(new Event('blur'))")
    await until(lambda: "drive" not in bot.cards[car.id].spec)
    await tab.keyboard.press("Space")
    seen = await tab.until(lambda seen: seen["me"]["stance"] == "stand" and seen["me"]["grounded"])
    assert 1.2 < math.dist(seen["me"]["position"], bot.cards[car.id].position) < 2
    await until(lambda: near(position_in(bot, ada.user_id), seen["me"]["position"], 0.01))
    assert bot.me.stance == "sit" and bot.me.position[0] > 1

    await bot.use(car.id)  # which moves it over to the wheel
    await tab.lock_pointer()
    await tab.keyboard.press("KeyV")
    await tab.look_at(np.add(bot.cards[car.id].position, (0, 0.5, 0)))
    await expect(tab.page.locator("#prompt")).to_contain_text("Get in")
    await tab.keyboard.press("KeyR")
    await expect(tab.page.locator("#offer-words")).to_have_text("R to get up")
