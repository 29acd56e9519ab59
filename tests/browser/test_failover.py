"""The page outlasts its host, and its room."""

import asyncio
import signal

from browser.tab import card, position_in
from playwright.async_api import expect

from commands import Shell
from waiting import near, until
from worldroom.matrix.session import v3

CUBE = {"shape": "box", "body": "dynamic", "scale": 0.5, "translation": [2, 0.25, -8]}
CARETAKER_NOTE = "saved cards cannot be changed, and new ones are temporary"

# Runs after each of the page's own ticks, so that no state is too short to be noticed.
RECORD_WHAT_SHOWS = """
window.shown = { statuses: new Set(), blinked: false };
new MutationObserver(() => {
  const { status, cards } = worldroom.snapshot();
  shown.statuses.add(status);
  shown.blinked ||= cards.length === 0 || !document.getElementById("roster").checkVisibility();
}).observe(document.body, { attributeFilter: ["data-status"] });
"""


async def test_the_page_follows_a_killed_host_to_its_standby_with_no_homeserver(
    homeserver, register, user, enter, visit, floor, tmp_path
):
    owner, bot = await asyncio.gather(user("owner"), register("bot"))
    shell = Shell(tmp_path / "bot")
    room_id, _ = await asyncio.gather(
        owner.create_world("Floor", scene=floor, public=True, hosts=[bot.user_id]),
        shell.log_in(bot),
    )
    async with shell.service("host", room_id) as host:
        owners = await enter(owner, room_id)
        saved = await owners.spawn(CUBE)
        ada, tab = await visit(room_id)
        feet = await tab.hold("KeyW", till=lambda x, y, z: z < -4)
        await tab.until(
            lambda seen: (seen["host"], seen["standby"]) == (bot.user_id, owner.user_id)
        )
        await tab.page.evaluate(RECORD_WHAT_SHOWS)

        await asyncio.to_thread(homeserver.stop)
        try:
            await host.stop(signal.SIGKILL)
            await tab.keyboard.press("KeyF")  # sent to the dead host, and again to the next
            seen = await tab.until(
                lambda seen: seen["host"] == owner.user_id and len(seen["cards"]) == 2
            )
            assert near(seen["me"]["position"], feet, 0.01)
            assert card(seen, saved.id)["temporary"] is False
            await until(lambda: near(position_in(owners, ada.user_id), feet, 0.01))

            await tab.keyboard.press("KeyF")
            seen = await tab.until(
                lambda seen: [each["position"][2] < -7.5 for each in seen["cards"]] == [True] * 3
            )
            assert owners.cards.keys() == {each["id"] for each in seen["cards"]}
            assert set(await tab.page.evaluate("[...shown.statuses]")) <= {"inside", "switching"}
            assert await tab.page.evaluate("shown.statuses.size > 0 && !shown.blinked")
        finally:
            await asyncio.to_thread(homeserver.start)


async def test_the_page_leaves_a_caretaker_that_does_not_yield_for_a_trusted_host(
    user, enter, visit, floor, monkeypatch
):
    owner, ben = await asyncio.gather(user("owner"), user("ben"))
    room_id = await owner.create_world("Floor", scene=floor, public=True)
    bens = await enter(ben, room_id)
    ada, tab = await visit(room_id)
    await expect(tab.page.get_by_text(CARETAKER_NOTE)).to_be_visible()
    feet = await tab.hold("KeyW", till=lambda x, y, z: z < -2)
    await tab.keyboard.press("KeyE")
    await tab.until(lambda seen: [each["temporary"] for each in seen["cards"]] == [True])

    # The caretaker hears of no rival, so only the page's own probes can find one.
    monkeypatch.setattr(bens._stay.watch, "_allows", lambda sender: False)
    owners = await enter(owner, room_id)
    seen = await tab.until(lambda seen: seen["host"] == owner.user_id)
    assert (seen["cards"], bens.host) == ([], ben.user_id)
    await expect(tab.page.get_by_text(CARETAKER_NOTE)).to_be_hidden()
    await until(lambda: near(position_in(owners, ada.user_id), feet, 0.01))


async def test_the_page_of_worldroom_join_follows_a_room_upgrade(
    register, user, enter, browse, floor, tmp_path
):
    owner, ada = await asyncio.gather(user("owner"), register("ada"))
    shell = Shell(tmp_path / "ada")
    room_id, _ = await asyncio.gather(
        owner.create_world("Floor", scene=floor, public=True), shell.log_in(ada)
    )
    owners = await enter(owner, room_id)
    saved = await owners.spawn(CUBE)
    async with shell.service("join", room_id, "--no-open") as join:
        tab = await browse(join.ready["url"])
        await tab.until_standing()
        feet = await tab.hold("KeyW", till=lambda x, y, z: z < -4)
        await tab.page.evaluate(RECORD_WHAT_SHOWS)

        path = v3("rooms", room_id, "upgrade")
        upgrade = await owner._session.request("POST", path, {"new_version": "12"})
        await tab.until(
            lambda seen: (
                (seen["room_id"], seen["host"]) == (upgrade["replacement_room"], owner.user_id)
                and card(seen, saved.id)["position"]
            )
        )
        await until(lambda: near(position_in(owners, ada.user_id), feet, 0.01))
        await expect(tab.status).to_have_text("Connected")
        statuses = set(await tab.page.evaluate("[...shown.statuses]"))
        assert statuses & {"moving", "server-gone", "removed", "refused"} == {"moving"}
