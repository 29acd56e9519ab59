"""The microphone, and what the page shows of voice, by keys and mouse on Chromium's fake devices.

viewer/tests/microphone.test.ts has each way in which a device fails, and mouths.test.ts each mouth.
"""

import asyncio

import pytest
from browser.tab import person
from playwright.async_api import expect

import signals
from waiting import until
from worldroom.matrix.session import v3

# Notes what the page asks for and gets, and changes neither.
WATCH_DEVICES = """
Object.assign(window, { asked: 0, tracks: [], sinks: [] });
const ask = MediaDevices.prototype.getUserMedia;
MediaDevices.prototype.getUserMedia = async function (wanted) {
  asked++;
  const stream = await ask.call(this, wanted);
  tracks.push(...stream.getTracks());
  return stream;
};
const route = AudioContext.prototype.setSinkId;
AudioContext.prototype.setSinkId = async function (id) {
  await route.call(this, id);
  sinks.push(this.sinkId);
};
"""
OPEN_TRACKS = "tracks.filter((track) => track.readyState === 'live').map((track) => track.label)"
WORDS = "Good morning, can you hear me over there"


@pytest.fixture
def chromium_flags(tmp_path):
    said = signals.write_wav(tmp_path / "said.wav", signals.speech(WORDS))
    return ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={said}"]


async def until_voice(tab, **wanted):
    await tab.until(lambda seen: wanted.items() <= seen.get("voice", {}).items())


async def test_the_microphone_from_the_first_unmute_to_a_kick(hosted, enter, visit):
    room_id, owner, _ = hosted
    ada, tab = await visit(room_id, script=WATCH_DEVICES)
    await _nothing_is_asked_before_an_unmute_and_a_refusal_is_explained(tab)
    await _unmuting_alone_says_that_nobody_hears(tab)
    owners = await enter(owner, room_id)

    def is_heard():
        return any(one.speaking and one.user_id == ada.user_id for one in owners.people.values())

    await until(is_heard)
    await until_voice(tab, advice=None)
    await tab.keyboard.press("KeyM")
    await until(lambda: not is_heard())
    await expect(tab.page.locator("#voice-words")).to_contain_text("You are muted")
    await tab.keyboard.down("KeyT")
    await until(is_heard)
    await tab.keyboard.up("KeyT")
    await until_voice(tab, microphone="muted")

    await _push_to_talk_ends_with_the_focus_and_spares_typing(tab)
    await _a_microphone_that_is_taken_away_mutes(tab)
    await _chosen_devices_outlast_the_page(tab)
    await _relay_only_can_be_undone_from_outside(tab)
    await until(is_heard)

    await owner._session.request("POST", v3("rooms", room_id, "kick"), {"user_id": ada.user_id})
    await tab.until_status("removed")
    await tab.keyboard.press("KeyM")
    await tab.keyboard.press("KeyT")
    await expect(tab.page.get_by_role("button", name="Unmute")).to_be_disabled()
    assert await tab.page.evaluate(f"[asked, {OPEN_TRACKS}]") == [1, []]


async def _nothing_is_asked_before_an_unmute_and_a_refusal_is_explained(tab):
    page = tab.page
    await page.get_by_role("button", name="Settings").click()
    await expect(page.get_by_text("once you have unmuted")).to_be_visible()
    await expect(page.get_by_label("Stage voice")).to_be_hidden()
    await tab.keyboard.press("Escape")
    await until_voice(tab, microphone="muted", advice=None, sent=0)
    assert await page.evaluate("asked") == 0

    await page.context.grant_permissions([])
    await page.get_by_role("button", name="Unmute").click()
    await expect(page.locator("#voice-words")).to_contain_text("refused. Allow it in this site's")
    await until_voice(tab, microphone="muted")
    # The button that was clicked does not keep the keys.
    await tab.keyboard.press("Space")
    assert await page.evaluate("asked") == 1


async def _unmuting_alone_says_that_nobody_hears(tab):
    page = tab.page
    await page.context.grant_permissions(["microphone"])
    await page.get_by_role("button", name="Unmute").focus()
    await tab.keyboard.press("Enter")
    await until_voice(tab, microphone="live")
    await tab.keyboard.press("Escape")
    await expect(page.locator("#voice-words")).to_have_text("Nobody is within earshot.")
    await until(lambda: page.get_by_role("meter").evaluate("(meter) => meter.value > 0.5"))
    settings = await page.evaluate("tracks[0].getSettings()")
    assert (settings["echoCancellation"], settings["noiseSuppression"]) == (True, True)


async def _push_to_talk_ends_with_the_focus_and_spares_typing(tab):
    await tab.keyboard.down("KeyT")
    await until_voice(tab, microphone="live")
    # Playwright's pages never lose the focus by themselves.
    await tab.page.evaluate("dispatchEvent(new Event('blur'))")
    await until_voice(tab, microphone="muted")
    await tab.keyboard.up("KeyT")

    await tab.keyboard.press("Enter")
    await tab.keyboard.press("KeyM")
    await tab.keyboard.down("KeyT")
    assert (await tab.snapshot())["voice"]["microphone"] == "muted"
    await expect(tab.page.get_by_label("Message")).to_have_value("mt")
    await tab.keyboard.up("KeyT")
    await tab.keyboard.press("Escape")


async def _a_microphone_that_is_taken_away_mutes(tab):
    await tab.keyboard.press("KeyM")
    await until_voice(tab, microphone="live")
    # Chromium ends the track, as it does when the device is unplugged.
    await tab.page.context.clear_permissions()
    await expect(tab.page.locator("#voice-words")).to_contain_text("unplugged or taken away")
    await until_voice(tab, microphone="muted")
    await tab.page.context.grant_permissions(["microphone"])
    await tab.keyboard.press("KeyM")
    await until_voice(tab, microphone="live")


async def _chosen_devices_outlast_the_page(tab):
    page = tab.page

    async def are_in_use():
        found = await page.evaluate(f"[{OPEN_TRACKS}, sinks]")
        return found == [["Fake Audio Input 2"], speakers]

    await page.get_by_role("button", name="Settings").click()
    await page.get_by_role("combobox", name="Microphone").select_option("Fake Audio Input 2")
    speakers = await page.get_by_label("Speakers").select_option("Fake Audio Output 1")
    await until(are_in_use)
    await page.get_by_role("button", name="release the microphone").click()
    assert await page.evaluate(OPEN_TRACKS) == []

    await page.reload()
    await tab.until_standing()
    assert await page.evaluate("asked") == 0
    await tab.keyboard.press("KeyM")
    await until(are_in_use)


async def _relay_only_can_be_undone_from_outside(tab):
    await tab.page.get_by_role("button", name="Settings").click()
    await tab.page.get_by_label("Relay only").check()
    await expect(tab.status).to_contain_text("no TURN server")
    await until_voice(tab, microphone="live", advice="unlinked")
    await tab.page.get_by_label("Relay only").uncheck()
    await tab.keyboard.press("Escape")
    await tab.until_standing()


async def test_a_speaker_is_shown_turned_down_and_blocked(hosted, user, enter, serve, browse):
    room_id, owner, _ = hosted
    ben = await user("ben")
    bens = await enter(ben, room_id)
    url = await serve(owner, room_id)
    tab, _ = await asyncio.gather(browse(url), bens.me.walk_to((1, 0, -2)))
    page, tag = tab.page, tab.page.locator(".tag")
    await tab.until_standing()
    await bens.say("hello")
    await expect(page.get_by_role("log")).to_contain_text("ben hello")
    await page.get_by_role("button", name="Settings").click()
    await page.get_by_label("Stage voice").check()
    await tab.keyboard.press("Escape")

    def mouth(seen):
        return person(seen, ben.user_id)["figure"]["mouth"]["open"]

    assert mouth(await tab.until(lambda seen: person(seen, ben.user_id)["position"])) == 0
    await expect(page.locator(".speaking")).to_have_count(0)
    speech = asyncio.create_task(bens.speak(signals.tone(440, 120)))
    await tab.until(lambda seen: mouth(seen) > 0.9 and seen["voice"]["arriving"])
    await expect(tag).to_contain_class("speaking")
    await expect(page.locator("#people summary")).to_have_text("benspeaking")
    await expect(page.locator("#link")).to_contain_text("Voices arrive")
    await expect(page.locator("#link")).to_contain_text("Direct")

    def gain(seen):
        return sum(slot["gain"] for slot in seen["voice"]["slots"] if slot)

    full = gain(await tab.snapshot())
    await page.locator("#people summary").press("Enter")
    await page.get_by_role("slider", name="Volume of ben").fill("55")
    await page.get_by_role("slider").press("ArrowLeft")
    await tab.until(lambda seen: gain(seen) == pytest.approx(full / 2, rel=0.05))

    await page.get_by_role("button", name="Mute ben").click()
    await tab.until(lambda seen: gain(seen) == 0 and not seen["voice"]["arriving"])
    await expect(tag).to_have_text("ben")
    await page.get_by_role("button", name="Unmute ben").click()
    await tab.until(lambda seen: gain(seen) == pytest.approx(full / 2, rel=0.05))

    await page.get_by_role("button", name="Block ben").click()
    await tab.until(lambda seen: len(seen["people"]) == 1 and not seen["voice"]["arriving"])
    await expect(tag).to_have_count(0)
    await expect(page.locator("#people .name")).to_have_text(["owner"])
    await expect(page.get_by_text("hello")).to_be_hidden()
    assert await owner.blocked() == [ben.user_id]
    hidden = (await tab.snapshot())["drawing"]["draw_calls"]

    await page.get_by_text("1 blocked").click()
    await page.get_by_role("button", name="Unblock ben").click()
    await expect(tag).to_contain_class("speaking")
    await expect(page.get_by_text("hello")).to_be_visible()
    await tab.until(lambda seen: seen["drawing"]["draw_calls"] > hidden and mouth(seen) > 0.9)
    speech.cancel()
    await tab.until(lambda seen: mouth(seen) == 0)
    await expect(page.locator(".speaking")).to_have_count(0)

    await page.context.grant_permissions(["microphone"])
    await tab.keyboard.press("KeyM")
    await expect(page.locator("#voice-words")).to_have_text("On stage: everyone hears you.")
    await tab.until(lambda seen: person(seen, owner.user_id)["figure"]["mouth"]["open"] > 0.3)
