import io

import aiohttp
import pytest

from worldroom.hosting import served
from worldroom.matrix import rooms
from worldroom.matrix.guest_state import GUEST_BAN
from worldroom.replication import signals
from worldroom.replication.messages import Address


@pytest.fixture
async def page(hosted, serve, stack):
    room_id, owner, _ = hosted
    base, token = (await serve(owner, room_id)).split("/#")
    http = await stack.enter_async_context(aiohttp.ClientSession())
    return http, base, token


def open_socket(page, **changes):
    http, base, token = page
    return http.ws_connect(
        f"{base}/socket", **{"protocols": ["worldroom", token], "origin": base} | changes
    )


async def next_of(socket, kind):
    while (message := await socket.receive_json(timeout=30))["type"] != kind:
        pass
    return message


@pytest.mark.parametrize(
    "changes",
    [
        {"protocols": ["worldroom"]},
        {"protocols": ["worldroom", "0" * 48]},
        {"origin": "http://127.0.0.1:9"},
        {"origin": None},
    ],
)
async def test_the_socket_needs_the_token_and_its_own_origin(page, changes):
    with pytest.raises(aiohttp.WSServerHandshakeError) as caught:
        await open_socket(page, **changes)
    assert caught.value.status == 403


async def test_media_needs_the_token_and_no_matrix_token_reaches_the_page(page, hosted, floor):
    http, base, token = page
    async with open_socket(page) as socket:
        ready = await socket.receive_str()
    assert hosted[0] in ready and "syt_" not in ready
    url = f"{base}/media/{hosted[2]._stay.visit.watch.state.scene_url.removeprefix('mxc://')}"
    assert (await http.get(url)).status == 403
    response = await http.get(url, headers={"Authorization": f"Bearer {token}"})
    assert await response.read() == floor.read_bytes()
    index = await http.get(base)
    assert "default-src 'none'" in index.headers["Content-Security-Policy"]
    assert "microphone=(self), camera=()" in index.headers["Permissions-Policy"]
    assert token not in await index.text()


async def test_a_page_signals_only_as_its_own_visit_in_its_own_room(page, hosted):
    room_id, _, bot = hosted
    async with open_socket(page) as socket:
        ready = await socket.receive_json()
        me = Address(ready["user_id"], ready["device_id"], ready["visit"])
        content = signals.push_signal(room_id, me, None, signals.Probe())
        probe = {"type": "signal", "id": 1, "user_id": bot.host, "device_id": "*"}
        probe |= {"event_type": signals.Probe.event_type, "content": content}
        for changes in (
            {"event_type": "m.room_key_request"},
            {"user_id": "@outsider:localhost"},
            {"content": content | {"conf_id": "!another"}},
            {"content": content | {"sender_session_id": bot.me.visit}},
        ):
            await socket.send_json(probe | changes)
            assert "error" in await next_of(socket, "result")
        await socket.send_json(probe)
        while (signal := await next_of(socket, "signal"))["event_type"] != "dev.worldroom.status":
            pass
        assert signal["sender"] == bot.host
        await socket.send_str("{")
        while (await socket.receive(timeout=30)).type is aiohttp.WSMsgType.TEXT:
            pass
        assert socket.close_code == aiohttp.WSCloseCode.UNSUPPORTED_DATA


async def test_a_page_sees_and_changes_blocks_only_of_those_in_its_room(page, hosted):
    _, owner, bot = hosted
    await owner.block("@outsider:localhost")
    async with open_socket(page) as socket:
        assert (await socket.receive_json())["ignored"] == []
        request = {"type": "set_ignored", "id": 1, "user_id": bot.host, "ignored": True}
        await socket.send_json(request | {"user_id": "@outsider:localhost", "ignored": False})
        assert "error" in await next_of(socket, "result")
        await socket.send_json(request)
        assert (await next_of(socket, "ignored"))["user_ids"] == [bot.host]
        assert await owner.blocked() == [bot.host, "@outsider:localhost"]
        async with open_socket(page) as second:
            assert (await second.receive_json())["ignored"] == [bot.host]
        await owner.unblock(bot.host)
        assert (await next_of(socket, "ignored"))["user_ids"] == []


async def test_a_page_uploads_only_what_a_world_can_show(hosted, serve, stack, monkeypatch):
    monkeypatch.setattr(served, "MAX_MODEL_BYTES", 2**20)
    monkeypatch.setattr(served, "UPLOADS_PER_MINUTE", 1)
    base, token = (await serve(hosted[1], hosted[0])).split("/#")
    http = await stack.enter_async_context(aiohttp.ClientSession())

    async def upload(data, name="a.png", kind="image/png", token=token):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": kind}
        reply = await http.post(f"{base}/upload", params={"name": name}, headers=headers, data=data)
        return reply.status, await reply.text()

    status, url = await upload(b"picture", "C:\\Fotos\\Café\n.PNG")
    assert status == 200 and await hosted[2]._stay.account.assets.fetch(url) == b"picture"
    path = f"/_matrix/client/v1/media/download/{url.removeprefix('mxc://')}"
    async with hosted[1]._session.stream("GET", path) as stored:
        assert (stored.content_type, stored.content_disposition.filename) == (
            "image/png",
            "Café .PNG",
        )
    for refusal, status, words in (
        (upload(b"x", token="wrong"), 403, "not valid"),
        (upload(b"x", kind="text/html"), 415, "a.png is no model"),
        (upload(b"x", name=" "), 400, "needs a name"),
        (upload(b""), 400, "empty"),
        (upload(io.BytesIO(bytes(2**20 + 1))), 413, "over 1 MiB"),
        (upload(b"x"), 429, "a minute"),
    ):
        answer = await refusal
        assert answer[0] == status and words in answer[1]


async def test_a_page_expels_and_writes_state_only_within_bounds(page, hosted, user, serve):
    room_id, owner, _ = hosted
    ada = await user("ada")
    adas = (page[0], *(await serve(ada, room_id)).split("/#"))

    async def error_of(socket, kind, **keys):
        await socket.send_json({"type": kind, "id": 1} | keys)
        return (await next_of(socket, "result")).get("error")

    ban = {
        "event_type": GUEST_BAN,
        "state_key": "0" * 16,
        "content": {"version": 1, "banned": True},
    }
    async with open_socket(page) as socket, open_socket(adas) as hers:
        assert "may not kick" in await error_of(hers, "expel", user_id=owner.user_id, how="kick")
        assert "power 50" in await error_of(hers, "write_state", **ban)
        for changes in ({"event_type": "m.room.power_levels"}, {"state_key": ""}, {"content": {}}):
            assert await error_of(socket, "write_state", **ban | changes)
        assert await error_of(socket, "write_state", **ban) is None
        assert await error_of(socket, "expel", user_id="@outsider:localhost", how="ban")
        assert (
            await error_of(socket, "expel", user_id=ada.user_id, how="ban", reason="Spam") is None
        )
    state = await rooms.read_state(owner._session, room_id)
    assert state.to_room().banned_guests == {"0" * 16}
    member = state.content("m.room.member", ada.user_id)
    assert (member["membership"], member["reason"]) == ("ban", "Spam")
