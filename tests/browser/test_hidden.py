"""A tab that is really behind another."""

import asyncio

import pytest
from browser.bare import bare_tab
from browser.conftest import NO_PAINT, REPORT_VIOLATIONS, SLOW_DISPLAY
from browser.ears import TAP, hear_until
from browser.props import RED, block, upload
from browser.tab import card, person, position_in

import signals
from waiting import near, until

# Chromium slows timers only after a tab has been hidden for a while. These stop at once.
NO_TIMERS_WHILE_HIDDEN = """
const every = setInterval;
setInterval = (callback, ms) => every(() => document.hidden || callback(), ms);
"""
NOTE_ERRORS = """
window.errors = [];
addEventListener("error", ({ message }) => errors.push(message));
addEventListener("unhandledrejection", ({ reason }) => errors.push(String(reason)));
"""
DRIFT = """worldroom.me.add_step("drift", (move) => {
  if (move.start[0] < 2) move.position[0] += 2 * move.seconds;
})"""
PRESS_E = """for (const type of ["keydown", "keyup"]) {
  dispatchEvent(new KeyboardEvent(type, { code: "KeyE" }));
}"""


@pytest.fixture
async def tab(tmp_path):
    said = signals.write_wav(tmp_path / "said.wav", signals.speech())
    async with bare_tab(
        tmp_path / "profile",
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-audio-capture={said}",
    ) as tab:
        yield tab


async def test_a_hidden_tab_stays_in_the_world_and_is_right_on_return(
    hosted, user, enter, serve, tab
):
    room_id, owner, bot = hosted
    ada, owners, crate = await asyncio.gather(
        user("ada"), enter(owner, room_id, can_host=False), upload(owner, block(RED))
    )
    script = NOTE_ERRORS + REPORT_VIOLATIONS + SLOW_DISPLAY + NO_PAINT + NO_TIMERS_WHILE_HIDDEN
    await tab.open(await serve(ada, room_id), script + TAP)
    visit = (await tab.until_standing())["me"]["visit"]
    await tab.press("KeyM")
    await tab.until(lambda seen: seen["voice"]["microphone"] == "live")
    await tab.hide()

    await tab.evaluate(DRIFT)
    await until(lambda: position_in(bot, ada.user_id)[0] >= 2)
    await tab.evaluate(PRESS_E)
    (cube,) = await until(lambda: bot.cards)
    model = await bot.spawn(crate | {"translation": [0, 0, -6]})
    await bot.delete(cube)
    async with signals.speaking(owners, signals.tone(600)):
        await asyncio.gather(
            owners.me.walk_to((-2, 0, -2)),
            hear_until(tab, lambda heard: signals.tone_db(heard, 600) > -40),
            signals.hear_until(owners, lambda heard: signals.level_db(heard) > -45),
        )
    await tab.until(lambda seen: seen["models"]["drawn"] == 1)

    await tab.show()
    there = owners.me.position
    seen = await tab.until(lambda seen: near(person(seen, owner.user_id)["position"], there, 0.01))
    assert (seen["status"], seen["me"]["visit"], len(seen["cards"])) == ("inside", visit, 1)
    assert near(card(seen, model.id)["position"], (0, 0, -6), 0.01)
    assert await tab.evaluate("errors") == []
