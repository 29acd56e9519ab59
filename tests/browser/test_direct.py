"""The page with a login of its own."""

import asyncio
import io
import re
import socket
from functools import partial
from urllib.parse import quote

import pytest
from browser.expelling import expel
from nio.crypto.attachments import decrypt_attachment
from PIL import Image
from playwright.async_api import expect

from forking import overtaken
from waiting import next_event, until
from worldroom import Chat
from worldroom.matrix import rooms
from worldroom.matrix.encryption import reader
from worldroom.matrix.session import v3
from worldroom.matrix.signalling import send_signal
from worldroom.replication.messages import new_visit

DATABASES = "async () => (await indexedDB.databases()).map(({ name }) => name).join()"
RECORD_STATUSES = """
window.statuses = new Set();
new MutationObserver(() => statuses.add(document.body.dataset.status))
  .observe(document.body, { attributeFilter: ["data-status"] });
"""
RECORD_ICE_SERVERS = """
RTCPeerConnection = class extends RTCPeerConnection {
  constructor(settings) {
    super(settings);
    window.iceServers = this.getConfiguration().iceServers;
  }
};
"""


@pytest.fixture
def turn_uri():
    """Of a server that never answers."""
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        yield f"turn:127.0.0.1:{server.getsockname()[1]}?transport=udp"


def answer(page, url, body, status=200):
    """In the homeserver's place."""
    headers = {"Access-Control-Allow-Origin": "*"}
    return page.route(url, lambda route: route.fulfill(status=status, json=body, headers=headers))


class Traffic:
    """What pages request, and write to the console."""

    def __init__(self):
        self.urls, self.console = [], []

    async def watch(self, page):
        page.on("request", lambda request: self.urls.append(request.url))
        page.on("console", lambda message: self.console.append(message.text))

    def matching(self, pattern):
        return [url for url in self.urls if re.search(pattern, url)]


def chat_line(tab, text):
    return tab.page.get_by_role("log").get_by_text(text)


async def moderate(owner, room_id, how, someone, **more):
    body = {"user_id": someone.user_id} | more
    await owner._session.request("POST", v3("rooms", room_id, how), body)


async def test_a_link_leads_in_and_two_tabs_outlast_their_holder_the_host_and_the_room(
    user, enter, logged_in, browse, floor, turn_uri, tmp_path
):
    owner, bot, ada, ben = await asyncio.gather(*map(user, ["owner", "bot", "ada", "ben"]))
    room_id = await owner.create_world("Floor", scene=floor, hosts=[bot.user_id])
    alias = f"#floor-{ada.user_id[1:]}"
    await owner._session.request("PUT", v3("directory", "room", alias), {"room_id": room_id})
    avatar = {"avatar_url": "mxc://localhost/missing"}
    path = v3("user", ada.user_id, "account_data", "dev.worldroom.avatar")
    await ada._session.request("PUT", path, avatar)
    await moderate(owner, room_id, "invite", ben)
    async with bot.join(room_id, avatar=False):
        owners = await enter(owner, room_id, avatar=False)
        await owners.say("before she came")

        traffic, second_traffic = Traffic(), Traffic()
        link = f"https://matrix.to/#/{quote(alias)}"
        turn = {"uris": [turn_uri], "username": "ben", "password": "secret", "ttl": 3600}
        give_turn = partial(answer, url="**/voip/turnServer", body=turn)
        first, bens = await asyncio.gather(
            logged_in(ada, link, prepare=traffic.watch),
            logged_in(ben, room_id, prepare=give_turn, script=RECORD_ICE_SERVERS),
        )
        await first.until_status("not-invited")
        await moderate(owner, room_id, "invite", ada)
        assert (await first.until_standing())["host"] == bot.user_id
        second = await browse(first.page.url, beside=first, prepare=second_traffic.watch)
        await second.until_standing()
        await bens.until(lambda seen: len(seen["people"]) == 3)
        worn = await rooms.read_event(
            ben._session, room_id, "org.matrix.msc3815.world.member", ada.user_id
        )
        assert worn == avatar
        [server] = await bens.page.evaluate("iceServers")
        assert server == {"urls": [turn_uri], "username": "ben", "credential": "secret"}

        await bens.say("<b>hello</b>")
        for tab in (first, second):
            await expect(chat_line(tab, "<b>hello</b>")).to_have_count(1)
        await expect(chat_line(first, "before she came")).to_have_count(0)
        assert not second_traffic.matching("/sync")
        await check_discretion(first, traffic)
        await rename_across_a_message(bens, owner, room_id, tmp_path)

        await freeze_one_holder_and_close_the_next(first, second, owners)
    await first.until(lambda seen: seen["host"] == owner.user_id)

    levels = await rooms.read_event(owner._session, room_id, "m.room.power_levels", "")
    levels |= {"ban": 10, "users": levels["users"] | {ada.user_id: 10}}
    await rooms.write_event(owner._session, room_id, "m.room.power_levels", "", levels)
    await expel(first.page, "Ban", "ben")
    await bens.until_status("banned")
    await expect(bens.status).to_contain_text("banned you (Shouting)")

    await follow_an_upgrade_and_be_kicked(first, owner, ada, room_id)


async def check_discretion(tab, traffic):
    assert all("set_presence=offline" in url for url in traffic.matching("/sync"))
    assert not traffic.matching(r"crypto|/keys") and traffic.matching("/sync")
    token = await tab.page.evaluate("JSON.parse(localStorage['worldroom.login']).access_token")
    assert not [text for text in traffic.urls + traffic.console if token in text]


async def rename_across_a_message(tab, owner, room_id, folder):
    """The message's sync brings the old name back."""
    said = {"msgtype": "m.text", "body": "crossed"}
    async with overtaken(folder, owner, room_id, "m.room.message", said):
        await rooms.write_event(owner._session, room_id, "m.room.name", "", {"name": "Attic"})
        await expect(tab.page).to_have_title(re.compile("Attic"))
    await expect(chat_line(tab, "crossed")).to_have_count(1)
    assert "Attic" in await tab.page.title()


async def freeze_one_holder_and_close_the_next(first, second, owners):
    # A browser sends these events around freezing a tab, but freezes none that is in sight.
    await first.page.evaluate("document.dispatchEvent(new Event('freeze'))")
    await owners.say("while it slept")
    await expect(chat_line(second, "while it slept")).to_have_count(1)
    await first.page.evaluate("document.dispatchEvent(new Event('resume'))")
    await expect(chat_line(first, "while it slept")).to_have_count(1)

    await asyncio.gather(second.page.close(), owners.say("as it closed"))
    await expect(chat_line(first, "as it closed")).to_have_count(1)
    await expect(chat_line(first, "<b>hello</b>")).to_have_count(1)


async def follow_an_upgrade_and_be_kicked(tab, owner, ada, room_id):
    path = v3("rooms", room_id, "upgrade")
    new_id = (await owner._session.request("POST", path, {"new_version": "12"}))["replacement_room"]
    await tab.until_status("moving")
    await moderate(owner, new_id, "invite", ada)
    await tab.until(lambda seen: (seen["room_id"], seen["host"]) == (new_id, owner.user_id))
    assert new_id in tab.page.url

    await moderate(owner, new_id, "kick", ada)
    await tab.until_status("removed")
    await tab.page.get_by_role("button", name="Join again").click()
    await tab.until_status("not-invited")


async def exchange_chat(tab, world, words):
    heard = asyncio.create_task(next_event(world.events(), Chat))
    await tab.say(f"{words}?")
    assert (await heard).text == f"{words}?"
    await world.say(f"{words}!")
    await expect(chat_line(tab, f"{words}!")).to_have_text(re.compile(r"^[^[]*$"))


async def has_published_keys(client):
    query = {"device_keys": {client.user_id: []}}
    found = await client._session.request("POST", v3("keys", "query"), query)
    return any("keys" in device for device in found["device_keys"][client.user_id].values())


async def timeline_of(client, room_id):
    path = v3("rooms", room_id, "messages") + "?dir=b&limit=50"
    events = (await client._session.request("GET", path))["chunk"]
    return [event for event in events if "state_key" not in event]


async def test_encrypted_rooms_keep_their_keys_across_tabs_and_reloads(
    user, enter, logged_in, browse, site, floor, monkeypatch
):
    owner, ada = await asyncio.gather(user("owner"), user("ada"))
    plain, secret = await asyncio.gather(
        owner.create_world("Plain", scene=floor, public=True),
        owner.create_world("Secret", scene=floor, public=True, encrypted=True),
    )
    traffic = Traffic()
    hall, first = await asyncio.gather(
        enter(owner, plain), logged_in(ada, plain, prepare=traffic.watch)
    )
    await first.until_standing()
    assert not traffic.matching("crypto")

    megolm = {"algorithm": "m.megolm.v1.aes-sha2"}
    async with first.page.expect_response(re.compile("/keys/upload"), timeout=40_000):
        await rooms.write_event(owner._session, plain, "m.room.encryption", "", megolm)
    await until(lambda: has_published_keys(owner))
    await exchange_chat(first, hall, "sealed now")
    assert {event["type"] for event in await timeline_of(owner, plain)} == {"m.room.encrypted"}
    await rooms.say(owner._session, plain, "a postcard")
    await expect(chat_line(first, "[not encrypted] a postcard")).to_be_visible()

    second_traffic = Traffic()
    second = await browse(f"{site}/#/world/{secret}", beside=first, prepare=second_traffic.watch)
    await only_a_true_signal_is_heeded(second, owner, secret)
    den = await enter(owner, secret)
    await second.until_standing()
    await exchange_chat(second, den, "through the other tab")
    assert not second_traffic.matching("crypto")

    await first.page.close()
    await exchange_chat(second, den, "by itself")
    # A homeserver that now denies the encryption changes nothing.
    denial = {"errcode": "M_NOT_FOUND"}
    await answer(second.page, "**/state/m.room.encryption/", denial, status=404)
    await second.page.reload()
    await second.until_standing()
    await exchange_chat(second, den, "after a reload")
    sessions = {event["content"]["session_id"] for event in await timeline_of(owner, secret)}
    assert len(sessions) == 2, "each side still uses its first Megolm session"
    assert not second_traffic.matching("sendToDevice/(?!m.room.encrypted)")

    await replay_the_last_message(second, owner, secret)
    await post_an_encrypted_photo(second, owner, den, monkeypatch)

    assert "worldroom-keys" in await second.page.evaluate(DATABASES)
    await second.page.evaluate("""() => {
      const { homeserver, access_token } = JSON.parse(localStorage["worldroom.login"]);
      const headers = { Authorization: `Bearer ${access_token}` };
      return fetch(`${homeserver}/_matrix/client/v3/logout`, { method: "POST", headers });
    }""")
    await den.say("anyone?")
    await second.until_status("logged-out")
    async with second.page.expect_navigation():
        await second.page.get_by_role("button", name="Log in again").click()
    await second.until_status("login")
    assert "worldroom-keys" not in await second.page.evaluate(DATABASES)
    assert secret not in await second.page.evaluate("Object.keys(localStorage).join()")


async def replay_the_last_message(tab, sender, room_id):
    last, *_ = await timeline_of(sender, room_id)
    path = v3("rooms", room_id, "send", "m.room.encrypted", "again")
    await sender._session.request("PUT", path, last["content"])
    await expect(chat_line(tab, "could not be decrypted")).to_have_count(1)
    await expect(chat_line(tab, "after a reload!")).to_have_count(1)


async def only_a_true_signal_is_heeded(tab, owner, room_id):
    """Nobody hosts, so the page calls whoever it believes to have said that they do."""
    async with owner._account.watch(room_id, in_person=False) as watch:
        mail, session = owner._account.mail, owner._session
        me = (await tab.until(lambda seen: seen["status"] in ("searching", "no-host")))["me"]
        await tab.page.evaluate(RECORD_STATUSES)
        to, kind = {me["user_id"]: "*"}, "dev.worldroom.status"
        status = {
            "conf_id": room_id,
            "device_id": session.device_id,
            "sender_session_id": new_visit(owner.user_id, "0" * 8),
            "dest_session_id": me["visit"],
            "dev.worldroom.protocol": 1,
        }
        await send_signal(session, to, kind, status)
        await mail.signal(watch.state, to, kind, status | {"device_id": "ANOTHER"})
        await mail.say(watch.state, "both are sent")
        await expect(chat_line(tab, "both are sent")).to_have_count(1)
        await tab.page.evaluate("statuses.clear()")
        await until(lambda: tab.page.evaluate("statuses.size > 0"))
        assert await tab.page.evaluate("!statuses.has('calling') && !statuses.has('unreachable')")
        await mail.signal(watch.state, to, kind, status)
        await tab.until_status("calling")


async def post_an_encrypted_photo(tab, owner, world, monkeypatch):
    contents, read_chat = [], reader.read_chat

    def record(sender, kind, content, **more):
        contents.append(content)
        return read_chat(sender, kind, content, **more)

    monkeypatch.setattr(reader, "read_chat", record)
    await world.spawn({"prefab": "camera", "translation": [0, 1.4, -1.5]})
    await tab.keyboard.press("KeyV")
    await expect(tab.page.locator("#prompt")).to_contain_text("Take a photo and post it")
    await tab.keyboard.press("KeyR")
    post = await until(lambda: next((each for each in contents if "file" in each), None))
    file = post["file"]
    sealed = await owner._account.assets.fetch(file["url"], lambda *_: None)
    jpeg = decrypt_attachment(sealed, file["key"]["k"], file["hashes"]["sha256"], file["iv"])
    assert "url" not in post and Image.open(io.BytesIO(jpeg)).size == (1440, 1080)
