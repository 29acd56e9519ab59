"""What the page says on the way in, and how it recovers."""

import asyncio
import json

from browser.axe import serious_findings
from browser.tab import position_in
from playwright.async_api import expect

from models import flat_scene
from waiting import near, until
from worldroom.hosting.served import serve_page
from worldroom.hosting.web import listening_socket
from worldroom.matrix import media, rooms
from worldroom.matrix.session import v3
from worldroom.matrix.state import WORLD

NO_WEBGL_ON_DEMAND = """
if (location.protocol === "http:" && sessionStorage.noWebGL) {
  HTMLCanvasElement.prototype.getContext = () => null;
}
"""
LOSE_CONTEXT = """
document.querySelector("canvas").getContext("webgl2").getExtension("WEBGL_lose_context").loseContext()
"""


class Relay:
    """Stands between the server and the page. `edit` makes a list of messages out of each one."""

    def __init__(self):
        self.edit = lambda message: [message]
        self.socket = None
        self.downloads = asyncio.Queue()

    async def install(self, page):
        await page.route_web_socket("**/socket", self._connect)
        await page.route("**/media/**", self.downloads.put_nowait)

    def _connect(self, page_side):
        def forward(text):
            for message in self.edit(json.loads(text)):
                page_side.send(json.dumps(message))

        self.socket = page_side
        page_side.connect_to_server().on_message(forward)


async def test_the_page_waits_for_a_host_and_keeps_its_place_under_the_next(
    user, enter, serve, browse, floor
):
    owner, ben, ada = await asyncio.gather(user("owner"), user("ben"), user("ada"))
    room_id = await owner.create_world("Floor", scene=floor, public=True)
    tab = await browse(await serve(ada, room_id))
    await expect(tab.status).to_contain_text("Nobody is hosting")
    await expect(tab.status).to_contain_text(f"worldroom host '{room_id}'")

    await enter(ben, room_id)
    assert (await tab.until_standing())["host"] == ben.user_id
    await expect(tab.page.get_by_text("This host is a caretaker")).to_be_visible()
    feet = await tab.hold("KeyW", till=lambda x, y, z: z < -1)

    async with owner.join(room_id) as owners:
        await tab.until(lambda seen: seen["host"] == owner.user_id)
        await expect(tab.page.locator("#host")).to_have_text("Hosted by owner")
        await expect(tab.page.get_by_text("This host is a caretaker")).to_be_hidden()
        await until(lambda: near(position_in(owners, ada.user_id), feet, 0.01))
    seen = await tab.until(lambda seen: seen["host"] == ben.user_id)
    assert near(seen["me"]["position"], feet, 0.01)


async def test_one_trouble_after_another_from_the_download_to_a_kick(
    hosted, user, serve, browse, tmp_path
):
    room_id, owner, bot = hosted
    ada, relay = await user("ada"), Relay()
    relay.edit = _from_the_future
    tab = await browse(await serve(ada, room_id), prepare=relay.install)
    scene_url = (await rooms.read_event(owner._session, room_id, WORLD))["scene_url"]

    await _a_download_shows_progress_and_a_failed_one_is_retried(tab, relay, scene_url)
    await expect(tab.status).to_contain_text("another protocol version")
    await expect(tab.page.get_by_role("progressbar")).to_be_hidden()
    relay.socket.send(json.dumps({"type": "homeserver", "problem": "It does not answer."}))
    await expect(tab.status).to_contain_text("Trouble with your homeserver")
    await expect(tab.status).to_contain_text("It does not answer.")

    await _repeated_signals_and_candidates_before_the_answer_still_connect(tab, relay)
    await _a_lost_socket_is_a_new_visit_in_the_same_place(tab, relay, bot)
    await _a_new_scene_replaces_the_old_one_and_a_broken_one_does_not(tab, owner, room_id, tmp_path)
    await owner._session.request("POST", v3("rooms", room_id, "kick"), {"user_id": ada.user_id})
    await expect(tab.status).to_contain_text("You are no longer in this room")


def _from_the_future(message):
    if message["type"] == "signal":
        message["content"]["dev.worldroom.protocol"] = 2
    return [message]


async def _a_download_shows_progress_and_a_failed_one_is_retried(tab, relay, scene_url):
    first = await relay.downloads.get()
    await expect(tab.status).to_contain_text("Loading the scene")
    progress = {"type": "progress", "url": scene_url, "done": 1_000_000, "total": 4_000_000}
    relay.socket.send(json.dumps(progress))
    await expect(tab.page.get_by_role("progressbar")).to_have_js_property("value", 0.25)
    await expect(tab.page.get_by_text("1.0 MB of 4.0 MB")).to_be_visible()

    await first.fulfill(status=502, body="The homeserver lost the file.")
    await expect(tab.status).to_contain_text("The scene could not be loaded")
    await expect(tab.status).to_contain_text("The homeserver lost the file.")
    assert await serious_findings(tab.page) == []
    await relay.downloads.get()  # the page's own second try, which is left hanging
    await tab.page.get_by_role("button", name="Try again").click()
    await (await relay.downloads.get()).continue_()
    await tab.page.unroute("**/media/**")


async def _repeated_signals_and_candidates_before_the_answer_still_connect(tab, relay):
    answers = []

    def shuffle(message):
        if message.get("event_type") != "m.call.answer":
            return [message, message] if message["type"] == "signal" else [message]
        answers.append(message)
        answer = message["content"]["answer"]
        lines = answer["sdp"].splitlines(keepends=True)
        found = [{"candidate": x[2:].strip()} for x in lines if x.startswith("a=candidate")]
        answer["sdp"] = "".join(x for x in lines if "candidate" not in x)
        content = message["content"] | {"candidates": [{"candidate": "junk"}, 7, *found]}
        early = message | {"event_type": "m.call.candidates", "content": content}
        return [early, early, message, message]

    relay.edit = shuffle
    await relay.socket.close()
    await tab.until_standing()
    assert len(answers) == 1
    relay.edit = lambda message: [message]


async def _a_lost_socket_is_a_new_visit_in_the_same_place(tab, relay, bot):
    feet = await tab.hold("KeyW", till=lambda x, y, z: z < -1)
    first = (await tab.me())["visit"]
    await relay.socket.close()
    seen = await tab.until(lambda seen: seen["status"] == "inside" and seen["me"]["visit"] != first)
    await until(lambda: list(bot.people) == [seen["me"]["visit"]])
    assert near(bot.people[seen["me"]["visit"]].position, feet, 0.01)


async def _a_new_scene_replaces_the_old_one_and_a_broken_one_does_not(tab, owner, room_id, folder):
    geometries = (await tab.snapshot())["drawing"]["geometries"]
    (folder / "high.glb").write_bytes(flat_scene(height=5, spawn=(7, 5, 7)))
    url = await owner.set_scene(room_id, folder / "high.glb")
    await tab.until(lambda seen: seen["scene"] == url)
    seen = await tab.until_standing()
    assert near(seen["me"]["position"], (7, 5, 7), 0.05)
    assert seen["drawing"]["geometries"] == geometries

    broken = await media.upload(owner._session, b"no model", "scene.glb", lambda *_: None)
    await rooms.write_event(owner._session, room_id, WORLD, "", {"scene_url": broken})
    await owner._session.request("PUT", v3("rooms", room_id, "state", "m.room.name"), {"name": "B"})
    await expect(tab.page.locator("#world-name")).to_have_text("B")
    await tab.page.evaluate(LOSE_CONTEXT)
    await expect(tab.status).to_contain_text("The browser stopped drawing")
    await tab.reload_by_button()
    assert (await tab.until_standing())["scene"] == url


async def test_a_page_that_cannot_start_or_go_on_says_what_to_do(hosted, browse):
    room_id, owner, bot = hosted
    async with owner._account.watch(room_id, in_person=True) as watch:
        with listening_socket("127.0.0.1", 0) as listener:
            async with serve_page(owner._account, lambda: watch, listener) as url:
                address = url.partition("#")[0]
                tab = await browse(address, script=NO_WEBGL_ON_DEMAND)
                await expect(tab.status).to_contain_text("worldroom join ROOM")
                await tab.page.goto(f"{address}#0123abcd")
                await expect(tab.status).to_contain_text("Its link is out of date")

                await tab.page.route("**/assets/enter-*.js", lambda route: route.abort())
                await tab.page.goto(url)
                await expect(tab.status).to_contain_text("The page could not be loaded")
                await tab.page.unroute_all()
                await tab.page.evaluate("sessionStorage.noWebGL = true")
                await tab.reload_by_button()
                await expect(tab.status).to_contain_text("needs WebGL 2")
                await tab.page.evaluate("sessionStorage.clear()")
                await tab.reload_by_button()
                await tab.until_standing()
    await expect(tab.status).to_contain_text("worldroom has stopped")
    await until(lambda: not bot.people)
