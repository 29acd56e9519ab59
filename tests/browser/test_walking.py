"""Keys, mouse and camera."""

import math

import pytest
from browser.tab import position_in

from waiting import near, until
from worldroom.worlds.builtin import RAMP_FOOT, RAMP_TOP, STAIRS_FOOT, STAIRS_TOP

REFUSE_POINTER_LOCK = """
Element.prototype.requestPointerLock = () => Promise.reject(new DOMException("", "SecurityError"));
"""

# As in a hidden tab, and worse: once `frozen` is set, no frame comes and no interval fires.
FREEZE_TIMERS = """
for (const name of ["requestAnimationFrame", "setInterval"]) {
  const schedule = window[name];
  window[name] = (callback, ms) => schedule(() => window.frozen || callback(), ms);
}
"""


async def sprint_to(tab, goal):
    """Turns back after overshooting, since a key's release takes a while to arrive."""
    while not near((feet := (await tab.me())["position"])[::2], goal[::2], 0.9):
        east, south = goal[0] - feet[0], goal[2] - feet[2]
        await tab.turn_to(math.atan2(-east, -south))
        far = math.hypot(east, south)
        keys, short_m = (("ShiftLeft", "KeyW"), 2.5) if far > 4 else (("KeyW",), 0.7)
        await tab.hold(
            *keys,
            till=lambda *now, start=feet, metres=far - short_m: math.dist(now, start) > metres,
        )
    return feet


async def test_the_plazas_stairs_and_ramp_are_climbed_and_descended(user, enter, visit):
    owner = await user("owner")
    owners = await enter(owner, room_id := await owner.create_world("Plaza", public=True))
    ada, tab = await visit(room_id)
    await tab.lock_pointer()

    for goal in [STAIRS_TOP, STAIRS_FOOT, (0, 0, -4), RAMP_FOOT, RAMP_TOP]:
        feet = await sprint_to(tab, goal)
        assert feet[1] == pytest.approx(goal[1], abs=0.16)
    await until(lambda: near(position_in(owners, ada.user_id), feet, 0.01))


async def test_a_ledge_stops_a_walk_and_a_jump_gets_onto_it(hosted, visit):
    room_id, _, bot = hosted
    await bot.spawn({"body": "static", "scale": [40, 0.8, 40], "translation": [0, 0.4, -21]})
    ada, tab = await visit(room_id)

    feet = await tab.hold("KeyW", "KeyD", till=lambda x, y, z: x > 1.5)
    assert feet[1:] == pytest.approx([0, -0.7], abs=0.01)
    await tab.hold("KeyW", "Space", till=lambda x, y, z: z < -2)
    await until(lambda: position_in(bot, ada.user_id)[1] == pytest.approx(0.8, abs=0.01))


async def test_the_camera_switches_person_and_stays_out_of_walls_and_heads(hosted, enter, visit):
    room_id, owner, bot = hosted
    await enter(owner, room_id)
    _, tab = await visit(room_id)
    seen = await tab.until(
        lambda seen: seen["me"]["camera"][2] > 3 and seen["people"][0]["position"]
    )
    assert [near(entry["position"], (0, 0, 0), 0.1) for entry in seen["people"]] == [True, True]

    await bot.spawn({"body": "static", "scale": [9, 9, 0.1], "translation": [0, 0, 2]})
    await tab.until(lambda seen: 1.5 < seen["me"]["camera"][2] < 1.85)

    await tab.keyboard.press("KeyV")
    seen = await tab.until(lambda seen: near(seen["me"]["camera"], (0, 1.6, 0), 0.02))
    assert [entry["position"] for entry in seen["people"]] == [None, None]
    await tab.keyboard.press("KeyV")
    await tab.until(lambda seen: seen["me"]["camera"][2] > 1.5)


async def test_dragging_looks_without_pointer_lock_and_blur_releases_keys(hosted, visit):
    room_id, _, bot = hosted
    ada, tab = await visit(room_id, script=REFUSE_POINTER_LOCK)
    mouse = tab.page.mouse

    await mouse.move(300, 200)
    await mouse.down()
    await mouse.move(400, 200)
    await mouse.up()
    await mouse.move(200, 200)
    assert (await tab.me())["yaw"] == pytest.approx(-0.5)

    await tab.keyboard.down("KeyW")
    await tab.until(lambda seen: seen["me"]["position"][2] < -0.5)
    await tab.page.evaluate("dispatchEvent(new Event('blur'))")
    feet = (await tab.me())["position"]
    await until(lambda: near(position_in(bot, ada.user_id), feet, 0.01))
    assert near((await tab.me())["position"], feet, 0.001)


async def test_a_page_with_no_frames_or_timers_keeps_its_link(hosted, enter, visit):
    room_id, owner, _ = hosted
    owners = await enter(owner, room_id)
    ada, tab = await visit(room_id, script=FREEZE_TIMERS)

    await tab.page.evaluate("window.frozen = true")
    await owners.me.walk_to((18, 0, 0))  # 6 s, and a silent link lasts 4
    assert position_in(owners, ada.user_id) is not None
    assert (await tab.snapshot())["host"] == owners.host
