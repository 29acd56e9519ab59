import asyncio
import json
import time
from types import SimpleNamespace

import aiohttp
import pytest
from inviting import host_bot, invite, revoke

from commands import Shell
from waiting import until
from worldroom.client.background import in_background
from worldroom.client.logins import store_login
from worldroom.client.mail import Mail
from worldroom.hosting import budget, guest_files, guest_limits
from worldroom.hosting.guest_names import is_taken, tidy_name
from worldroom.hosting.public_url import read_public_url
from worldroom.hosting.settings import Invitations
from worldroom.hosting.signposts import Signposts
from worldroom.matrix import rooms
from worldroom.matrix.guest_state import BOT_ADDRESS, GUEST_BAN, GUEST_LINK
from worldroom.matrix.session import v3
from worldroom.replication import signals
from worldroom.replication.messages import Address
from worldroom.worlds.errors import Refused

ORIGIN = "https://worlds.example"


class Caller:
    """What a guest's page does over HTTP."""

    def __init__(self, http, bot, link, secret="0"):
        self._http, self._base = http, f"{bot.url}/guest"
        self._credential = f"{link.partition('#/guest/')[2]}.{secret * 32}"
        self._headers = {"Authorization": f"Bearer {self._credential}"}
        self.heard = []

    async def check(self, origin=ORIGIN, **query):
        headers = self._headers | {"Origin": origin}
        response = await self._http.post(f"{self._base}/check", headers=headers, params=query)
        return (await response.json()).get("code", "welcome")

    async def until_check(self, code):
        async def answers():
            return await self.check() == code

        await until(answers)

    async def enter(self, name, origin=ORIGIN):
        protocols = ["worldroom", self._credential]
        self.socket = await self._http.ws_connect(
            f"{self._base}/socket", protocols=protocols, origin=origin, params={"name": name}
        )
        self.ready = await self.next_of("ready")
        return self

    async def next_of(self, kind):
        self.heard.append(await self.socket.receive_json(timeout=30))
        return self.heard[-1] if self.heard[-1]["type"] == kind else await self.next_of(kind)

    async def ask(self, kind, **keys):
        """The error, if any."""
        await self.socket.send_json({"type": kind, "id": 1} | keys)
        return (await self.next_of("result")).get("error")

    async def until_closed(self):
        while (await self.socket.receive(timeout=30)).type is aiohttp.WSMsgType.TEXT:
            pass

    async def fetch(self, url):
        path = url.removeprefix("mxc://")
        response = await self._http.get(f"{self._base}/media/{path}", headers=self._headers)
        return response.status, await response.read()

    async def upload(self, data):
        headers = self._headers | {"Content-Type": "image/png"}
        response = await self._http.post(f"{self._base}/upload?name=a", headers=headers, data=data)
        return response.status, await response.text()


@pytest.fixture
async def world(user, floor, stack, request):
    owner, account = await asyncio.gather(user("owner"), user("bot"))
    room_id = await owner.create_world("Floor", scene=floor, public=True, hosts=[account.user_id])
    named, sections = room_id, {}
    if getattr(request, "param", "") == "asleep":
        await rooms.join_world(account._session, room_id)
        named, sections = None, {"invitations": Invitations(users=(owner.user_id,))}
    bot = await stack.enter_async_context(host_bot(account, named, f"{ORIGIN}/a/b", **sections))
    http = await stack.enter_async_context(aiohttp.ClientSession())

    async def caller(link, secret="0"):
        await (found := Caller(http, bot, link, secret)).until_check("welcome")
        return found

    return room_id, owner, account, caller, lambda link: Caller(http, bot, link)


@pytest.mark.parametrize("world", ["asleep"], indirect=True)
async def test_only_a_live_link_at_the_public_origin_lets_a_guest_in(world, monkeypatch):
    room_id, owner, _, caller, stranger = world
    link = await invite(owner, room_id)
    assert link.startswith(f"{ORIGIN}/a/b/#/guest/")
    ann, bea = await caller(link), await caller(link, "1")
    assert link[-32:] not in str((await rooms.read_state(owner._session, room_id)).events)
    expired = stranger(await invite(owner, room_id, life_s=-1))
    await expired.until_check("expired")
    for who, origin, code in (
        (stranger(""), ORIGIN, "unknown"),
        (stranger(link[:-1] + "x"), ORIGIN, "unknown"),
        (expired, ORIGIN, "expired"),
        (ann, "https://other.example", "origin"),
    ):
        assert await who.check(origin) == code
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await who.enter("Ann", origin)

    await ann.enter("Ann")
    for name in ("\u041ewner", owner.user_id, "A N N", "Bea (guest)", ""):
        assert await bea.check(name=name) == "name"
    with monkeypatch.context() as patch:
        patch.setattr(guest_limits, "MAX_GUESTS_PER_LINK", 1)
        assert (await bea.check(name="Bea"), await ann.check(name="Ann")) == ("full", "welcome")
    await bea.enter("Bea")

    key, ban = ann.ready["user_id"].split(":")[2], {"version": 1, "banned": True}
    await rooms.write_event(owner._session, room_id, GUEST_BAN, key, ban)
    await ann.until_closed()
    assert await ann.check(name="Another") == "removed"
    assert await bea.ask("ice_servers") is None
    await revoke(owner, room_id, link)
    await bea.until_closed()
    assert await bea.check() == "revoked"


async def test_a_guest_gets_the_world_and_nothing_else_of_the_bots(world, user, enter, floor):
    room_id, owner, account, caller, _ = world
    absent = await user("absent")
    await rooms.join_world(absent._session, room_id)
    await account.block(absent.user_id)
    private = await account._account.assets.upload("private", b"private", "image/png")
    inside = await enter(owner, room_id, can_host=False)
    ann = await (await caller(await invite(owner, room_id))).enter("Ann")
    bea = await (await caller(await invite(owner, room_id, build=True))).enter("Bea")
    ready = json.dumps(ann.ready)
    assert owner.user_id in ready
    assert not [each for each in (absent.user_id, "sha256", "syt_", ORIGIN) if each in ready]

    assert await ann.fetch(inside._stay.watch.state.scene_url) == (200, floor.read_bytes())
    assert (await ann.fetch(private))[0] == (await ann.upload(b"x"))[0] == 403
    status, why = await bea.upload(bytes(guest_limits.MAX_UPLOAD_BYTES + 1))
    assert status == 413 and "16 MiB" in why
    _, url = await bea.upload(b"picture")
    assert (await bea.fetch(url), (await ann.fetch(url))[0]) == ((200, b"picture"), 403)
    await inside.spawn({"type": "2d", "textureLocation": url, "text": private})
    assert (await ann.fetch(url), (await ann.fetch(private))[0]) == ((200, b"picture"), 403)

    for each in (absent, owner):
        path = v3("profile", each.user_id, "displayname")
        await each._session.request("PUT", path, {"displayname": "Renamed"})
    while "Renamed" not in json.dumps(ann.heard):
        await ann.next_of("state")
    assert absent.user_id not in json.dumps(ann.heard)

    me = Address(account.user_id, ann.ready["device_id"], ann.ready["visit"])
    content = signals.push_signal(room_id, me, None, signals.Probe())
    probe = {"user_id": account.user_id, "device_id": "*", "event_type": signals.Probe.event_type}
    for changes in (
        {"user_id": absent.user_id},
        {"content": content | {"hosting": True}},
        {"content": content | {"sender_session_id": bea.ready["visit"]}},
        {
            "event_type": signals.Status.event_type,
            "content": content | {"dest_session_id": "0" * 16},
        },
    ):
        assert await ann.ask("signal", **probe | {"content": content} | changes)
    assert await ann.ask("signal", **probe, content=content) is None
    if not any(each["type"] == "signal" for each in ann.heard):
        await ann.next_of("signal")
    [status] = [each for each in ann.heard if each["type"] == "signal"]
    assert (status["sender"], status["content"]["people"]) == (account.user_id, [owner.user_id])

    await ann.socket.send_json({"type": "travel", "id": 2, "room": room_id})
    await ann.until_closed()
    assert ann.socket.close_code == aiohttp.WSCloseCode.UNSUPPORTED_DATA


async def test_a_guests_chat_is_marked_attributed_and_limited(world, enter):
    room_id, owner, account, caller, _ = world
    events = (await enter(owner, room_id, can_host=False)).events()
    link = await invite(owner, room_id)
    ann, bea = await (await caller(link)).enter("Ann"), await (await caller(link, "1")).enter("Bea")
    ann_id = ann.ready["user_id"]

    async def next_line():
        while type(event := await asyncio.wait_for(anext(events), 30)).__name__ != "Chat":
            pass
        return event.sender, event.text, event.guest

    assert await ann.ask("say", text="@room hi\nowner: \u202eyes") is None
    assert await next_line() == (ann_id, "@room hi owner: yes", True)
    path = f"{v3('rooms', room_id, 'messages')}?dir=b&limit=1"
    [event] = (await owner._session.request("GET", path))["chunk"]
    assert event["sender"] == account.user_id and event["content"]["m.mentions"] == {}
    assert event["content"]["body"] == "Ann (guest): @room hi owner: yes"
    assert (await bea.next_of("chat"))["sender"] == ann_id

    state = await rooms.read_state(owner._session, room_id)
    await owner._account.mail.say(state, "Ann (guest): no", {signals.GUEST_KEY: ann_id})
    assert await next_line() == (owner.user_id, "Ann (guest): no", False)

    await owner.block(ann_id)
    assert await ann.ask("say", text="unheard") is await bea.ask("say", text="heard") is None
    assert (await next_line())[1] == "heard"

    assert "2,000" in await ann.ask("say", text="x" * 2001)
    errors = [await each.ask("say", text="more") for each in (ann, bea) for _ in range(6)]
    assert errors[0] is None and errors[6] is None
    assert "5 messages a minute" in errors[5] and errors.count(None) < 7

    levels = state.content("m.room.power_levels") | {"events_default": 50}
    await rooms.write_event(owner._session, room_id, "m.room.power_levels", "", levels)

    async def is_silenced():
        return "Only some members" in (await bea.ask("say", text="news") or "")

    await until(is_silenced)


@pytest.fixture
def clock(monkeypatch):
    """Of the budgets. It stands still, and what is sent for guests goes nowhere."""

    async def swallow(*_):
        pass

    made_up = SimpleNamespace(now=0.0, monotonic=lambda: made_up.now)
    monkeypatch.setattr(budget, "time", made_up)
    monkeypatch.setattr(Mail, "signal", swallow)
    return made_up


async def test_guests_have_the_stated_rates_and_one_link_leaves_another_its_own(
    clock, world, floor, monkeypatch
):
    room_id, owner, account, caller, _ = world
    monkeypatch.setattr(guest_limits, "DOWNLOAD_BYTES_PER_HOUR", 2 * len(floor.read_bytes()))
    link, other_link = await invite(owner, room_id), await invite(owner, room_id)
    guests = [await (await caller(link, n)).enter(f"Ann {n}") for n in "2345"]
    other = await (await caller(other_link)).enter("Bea")

    async def signals_taken(guest):
        me = Address(account.user_id, guest.ready["device_id"], guest.ready["visit"])
        probe = {"event_type": signals.Probe.event_type, "user_id": me.user_id, "device_id": "*"}
        probe["content"] = signals.push_signal(room_id, me, None, signals.Probe())
        for taken in range(150):
            if error := await guest.ask("signal", **probe):
                assert "Too many signals" in error
                return taken

    assert [await signals_taken(each) for each in (*guests, other)] == [100, 100, 100, 0, 50]
    clock.now += 1
    assert [await signals_taken(each) for each in (*guests[:3], other)] == [4, 4, 0, 7]

    scene = (await rooms.read_state(owner._session, room_id)).scene_url
    assert [(await each.fetch(scene))[0] for each in (*guests[:3], other)] == [200, 200, 429, 200]

    returning = await caller(link, "6")
    for _ in range(200 - len(guests) + 1):
        await (await returning.enter("Cy")).socket.close()
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await returning.enter("Cy")
    await (await caller(other_link, "1")).enter("Di")
    clock.now += 3600
    assert (await (await returning.enter("Cy")).fetch(scene))[0] == 200


async def test_many_requests_for_unknown_files_share_one_search(world, monkeypatch):
    room_id, owner, _, caller, _ = world
    ann = await (await caller(await invite(owner, room_id))).enter("Ann")
    searches = []

    def slow_search(_):
        searches.append(time.sleep(0.02))
        return set()

    monkeypatch.setattr(guest_files, "files_shown", slow_search)
    answers = await asyncio.gather(*(ann.fetch(f"mxc://a/{n}") for n in range(60)))
    assert {status for status, _ in answers} == {403} and len(searches) < 10


async def test_a_bot_with_no_public_url_spares_its_rooms_and_keeps_its_links_over_a_restart(
    world, floor, homeserver, data_dir
):
    served, owner, *_ = world
    own = await owner.create_world("Own", scene=floor)
    data_dir.mkdir(exist_ok=True)
    await store_login(data_dir, await homeserver._synapse.account(owner.user_id[1:].split(":")[0]))
    shell = Shell(data_dir)

    async def address(room_id):
        state = await rooms.read_state(owner._session, room_id)
        return state.events.get((BOT_ADDRESS, owner.user_id))

    async with shell.service("host") as first:
        written, url = await until(lambda: address(own)), first.ready["url"]
        link = await invite(owner, own)
        assert link.startswith(f"{url}/#/guest/")
    again = await shell.spawn("host")
    try:
        assert f"Open {url}/ in a browser" in (await again.stdout.readuntil(b"Ready")).decode()
        async with aiohttp.ClientSession() as http:
            assert await Caller(http, SimpleNamespace(url=url), link).check(url) == "welcome"
    finally:
        again.kill()
        await again.communicate()
    assert (await address(own), await address(served)) == (written, None)


async def test_a_bot_is_ready_once_a_slow_homeserver_has_the_addresses_that_its_rate_allows(
    user, floor, monkeypatch
):
    owner, write, delays_s = await user("owner"), rooms.write_event, [4]
    made = [await owner.create_world("W", scene=floor) for _ in range(5)]

    async def write_late(session, room_id, kind, *rest):
        if kind == BOT_ADDRESS and delays_s:
            await asyncio.sleep(delays_s.pop())
        await write(session, room_id, kind, *rest)

    monkeypatch.setattr(rooms, "write_event", write_late)
    async with host_bot(owner, None, invitations=Invitations(users=(owner.user_id,))):
        states = [await rooms.read_state(owner._session, each) for each in made]
    assert sum(bool(each.content(BOT_ADDRESS, owner.user_id)) for each in states) == 4


async def test_an_address_is_waited_for_though_its_task_has_not_begun(user, floor):
    owner = await user("owner")
    room_id = await owner.create_world("W", scene=floor)
    signposts = Signposts(owner._session, ORIGIN)
    async with (
        owner._account.follow(room_id) as watch,
        in_background(signposts.tell_address(SimpleNamespace(watch=watch))) as telling,
    ):
        await signposts.wait_until_told()
        assert telling.done()
        assert (await invite(owner, room_id)).startswith(ORIGIN)


async def test_the_command_makes_lists_and_revokes_links(world, user, homeserver, data_dir):
    room_id, owner, _, caller, _ = world
    await rooms.join_world((member := await user("member"))._session, room_id)
    with pytest.raises(Refused, match="power 50"):
        await invite(member, room_id)
    data_dir.mkdir(exist_ok=True)
    await store_login(data_dir, await homeserver._synapse.account(owner.user_id[1:].split(":")[0]))
    shell = Shell(data_dir)

    options = ("--new", "--build", "--expires", "2h", "--label", "Café", "--json")
    made = (await shell.run("guests", room_id, *options)).json
    guest = await caller(made.pop("url"))
    assert (made["build"], made["label"]) == (True, "Café")
    listed, wrong = await asyncio.gather(
        shell.run("guests", room_id, "--json"), shell.run("guests", room_id, "--build")
    )
    assert listed.json == {"links": [made]}
    assert wrong.status == 2 and "--build goes with --new" in wrong.stderr
    assert (await shell.run("guests", room_id, "--revoke", made["id"])).status == 0
    await guest.until_check("revoked")
    assert (await rooms.read_event(owner._session, room_id, GUEST_LINK, made["id"]))["revoked"]


def test_names_as_people_write_them_are_kept_and_disguises_are_not():
    for name in ("Zoë O'Neil-Smith", "李明", "محمد", "श्रीकृष्ण", "R2.D2"):
        assert tidy_name(f" {name}\n") == name
    assert tidy_name("\u202e\uff21nn\u200b") == "Ann"
    for name in ("\u3164", "...", "a" * 25, "a:b", "<b>", "q" + "\u0301" * 9, "\ud800", "\x1b[2J"):
        with pytest.raises(Refused):
            tidy_name(name)
    assert all(is_taken(name, ["Ada Mill"]) for name in ("\u0410d\u0430 M1II", "adá.rnill"))
    assert not is_taken("Ada M", ["Ada", "Ada Mill"])


def test_a_public_url_is_written_as_a_browser_writes_its_origin():
    assert read_public_url("HTTPS://Example.org:443/Worlds/") == "https://example.org/Worlds"
    assert read_public_url("http://[::1]:8080") == "http://[::1]:8080"
    for text in (
        "example.org",
        "ftp://a",
        "https://u@a",
        "https://a?b",
        "https://a#b",
        "http://a:0",
    ):
        with pytest.raises(ValueError, match="https"):
            read_public_url(text)
