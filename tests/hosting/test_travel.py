"""What the served connection does for portals and cameras."""

import asyncio
import io

import aiohttp
import pytest
from PIL import Image

from waiting import until
from worldroom.hosting import lending
from worldroom.hosting.served import serve_page
from worldroom.hosting.web import listening_socket
from worldroom.matrix import rooms
from worldroom.matrix.photos import MAX_PHOTO_BYTES, jpeg_size, photo_content
from worldroom.matrix.session import v3
from worldroom.matrix.state import RoomState, StateEvent
from worldroom.worlds.errors import Refused


def picture(size=(64, 48), kind="JPEG", **options):
    Image.new("RGB", size).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


class Served:
    def __init__(self, http, url):
        self.http = http
        self.base, self.token = url.split("/#")

    async def open(self, **query):
        """A socket, and its `ready`."""
        socket = await self.http.ws_connect(
            f"{self.base}/socket",
            protocols=["worldroom", self.token],
            origin=self.base,
            params=query,
        )
        return socket, await socket.receive_json()

    async def post(self, data, visit, token=None):
        headers = {"Authorization": f"Bearer {token or self.token}"}
        reply = await self.http.post(
            f"{self.base}/photo", data=io.BytesIO(data), params={"visit": visit}, headers=headers
        )
        return reply.status, await reply.text()


async def ask(socket, kind, room):
    await socket.send_json({"type": kind, "id": 1, "room": room})
    while (message := await socket.receive_json(timeout=60))["type"] != "result":
        pass
    return message.get("error") or message["value"]


@pytest.fixture
def lend(stack):
    async def lend(client, room_id):
        enter, account = stack.enter_async_context, client._account
        watch = await enter(account.watch(room_id, in_person=True))
        listener = stack.enter_context(listening_socket("127.0.0.1", 0))
        url = await enter(serve_page(account, lambda: watch, listener, stand_by=True))
        return Served(await enter(aiohttp.ClientSession()), url)

    return lend


async def test_a_page_travels_only_to_worlds_that_will_have_it_and_each_is_freed_after_it(
    user, lend, floor, monkeypatch
):
    ada, bob = await asyncio.gather(user("ada"), user("bob"))
    home, garden, private, chat = await asyncio.gather(
        ada.create_world("Home", scene=floor),
        bob.create_world("Garden", scene=floor, public=True, hosts=[ada.user_id]),
        bob.create_world("Private", scene=floor),
        bob._session.request("POST", v3("createRoom"), {"preset": "public_chat"}),
    )
    served = await lend(ada, home)
    first, ready = await served.open(world=garden)
    assert (ready["room_id"], ready["world"]) == (home, None)

    found = await ask(first, "look_up", f"https://matrix.to/#/{garden}")
    assert (found["room_id"], found["name"]) == (garden, "Garden")
    for room, why in [
        (private, "Ask a member to invite"),
        (chat["room_id"], "not a world"),
        ("#nowhere:localhost", "There is no room"),
        ("garden", "not a room's ID"),
        (home, "that you are in"),
    ]:
        assert why in await ask(first, "travel", room)
    assert await rooms.joined_rooms(ada._session) == [home]

    assert await ask(first, "travel", found["reference"]) == garden
    second, ready = await served.open(world=garden)
    assert (ready["room_id"], ready["world"]) == (garden, garden)
    async with bob.join(garden, can_host=False) as world:
        assert world.host == ada.user_id
        monkeypatch.setattr(lending, "LINGER_S", 0)
        assert await ask(second, "travel", home) is None
        await second.close()
        await until(lambda: world.host is None)

    # A reload does not bring back someone who has left the room.
    await ada._session.call(lambda nio: nio.room_leave(garden))
    assert (await served.open(world=garden))[1]["room_id"] == home
    refusals = [await ask(first, "travel", "garden") for _ in range(2 * lending.TRAVELS_PER_MINUTE)]
    assert "times a minute" in refusals[-1]


async def test_a_photo_needs_the_token_and_an_open_page_and_is_limited(user, lend, floor):
    ada = await user("ada")
    served = await lend(ada, await ada.create_world("Home", scene=floor))
    _, ready = await served.open()
    visit = ready["visit"]
    assert (await served.post(picture(), visit, token="0"))[0] == 403
    assert "no longer in" in (await served.post(picture(), "another"))[1]
    assert "4 MiB" in (await served.post(picture() + bytes(MAX_PHOTO_BYTES), visit))[1]
    assert "4,096 pixels" in (await served.post(picture((4097, 8)), visit))[1]
    assert await served.post(picture(), visit) == (204, "")
    replies = [await served.post(picture(kind="PNG"), visit) for _ in range(20)]
    assert "JPEG" in replies[0][1] and "a minute" in replies[-1][1]


@pytest.mark.parametrize(
    ("event_type", "content", "why"),
    [
        ("m.room.power_levels", {"events_default": 10}, "power 10"),
        ("m.room.power_levels", {"events": {"m.room.message": 20}}, "power 20"),
    ],
)
async def test_a_photo_that_the_room_would_not_take_is_not_uploaded(event_type, content, why):
    class Offline:
        user_id = "@ada:x"

    state = RoomState("!room", [StateEvent(event_type, "", "@bob:x", content)])
    with pytest.raises(Refused, match=why):
        await photo_content(Offline(), state, picture())


def test_a_photos_size_is_read_from_its_file():
    assert jpeg_size(picture()) == jpeg_size(picture(progressive=True, comment="a")) == (64, 48)
    for broken in (b"", picture()[:100], b"\xff\xd8" + b"\xff\xe0\0\0" * 9):
        with pytest.raises(Refused, match="JPEG"):
            jpeg_size(broken)
