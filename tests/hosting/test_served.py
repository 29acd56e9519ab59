import aiohttp
import pytest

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
