"""A host as its operator runs it: a config file, Synapse with its default limits, and coturn."""

import asyncio
import json
import re

import aiohttp
import pytest
from browser.tab import person
from chatting import Member
from webrtc.turn import SECRET, coturn

import signals
from commands import Shell
from waiting import until
from worldroom.matrix.encryption.signatures import MEGOLM
from worldroom.matrix.session import v3
from worldroom.testing import Homeserver

CONFIG = """
[matrix]
user_id = "{bot.user_id}"
homeserver = "{bot.homeserver}"
password_file = "pass word.txt"

[invitations]
users = ["{owner.user_id}"]

[log]
level = "debug"
format = "json"
"""
ENCRYPTED_ROOM = {
    "room_version": "12",
    "preset": "public_chat",
    "initial_state": [{"type": "m.room.encryption", "content": {"algorithm": MEGOLM}}],
}


@pytest.fixture
def server(tmp_path):
    with coturn(tmp_path) as (port, _):
        config = {"turn_uris": [f"turn:127.0.0.1:{port}"], "turn_shared_secret": SECRET}
        config["refreshable_access_token_lifetime"] = "10s"
        with Homeserver(tmp_path / "synapse", rate_limits=True, config=config) as running:
            yield running


async def readiness(host):
    async with aiohttp.request("GET", f"{host.ready['url']}/readyz") as answer:
        return answer.status, await answer.text()


async def until_readiness(host, status, words=""):
    async def answer():
        found = await readiness(host)
        return found[0] == status and words in found[1] and found[1]

    return await until(answer, limit_s=60)


def hears(world, is_there):
    return signals.hear_until(world, lambda heard: (signals.tone_db(heard, 600) > -45) == is_there)


async def walk_in(browse, link, server, user_id):
    name = user_id[1:].partition(":")[0]
    tab = await browse(link)
    await tab.page.get_by_label("User name").fill(name)
    await tab.page.get_by_label("Password").fill(server._synapse.password(name))
    await tab.keyboard.press("Enter")
    await tab.until_standing()
    return tab


async def test_an_invited_bot_keeps_a_world_through_a_ban_restarts_and_expiring_tokens(
    server, register, user, enter, browse, stack, floor, data_dir, tmp_path
):
    bot, owner = await register("bot", server), await user("owner", server)
    mal = await user("mal", server, relay_only=True)
    (tmp_path / "pass word.txt").write_text(f"{bot.password}\r\n", "utf-8-sig")
    (tmp_path / "host.toml").write_text(CONFIG.format(bot=bot, owner=owner))
    shell, call, tokens = Shell(data_dir), ("host", "--config", tmp_path / "host.toml"), []

    def stored():
        tokens.append(login := json.loads((data_dir / "login.json").read_text()))
        return login["access_token"]

    async with shell.service(*call) as host:
        first_token, session = stored(), owner._session
        request = ENCRYPTED_ROOM | {"power_level_content_override": {"users": {bot.user_id: 50}}}
        room_id = (await session.request("POST", v3("createRoom"), request))["room_id"]
        chat = await Member.of(stack, owner, room_id)
        await session.request("POST", v3("rooms", room_id, "invite"), {"user_id": bot.user_id})
        await until(lambda: [line for line in chat.lines if line.sender == bot.user_id])
        answer = await chat.answer(await chat.post("floor.glb", floor.read_bytes(), "!world scene"))
        [link] = re.findall(r"http\S+/#/world/\S+", answer.text)

        tab = await walk_in(browse, link, server, owner.user_id)
        listener = await enter(owner, room_id, can_host=False)
        card = await listener.spawn({"name": "kept"})
        speaker = await enter(mal, room_id, can_host=False)
        await tab.until(lambda seen: person(seen, mal.user_id))
        assert (listener.host, speaker.connection.route) == (bot.user_id, "relayed")
        talking = asyncio.create_task(speaker.speak(signals.tone(600, seconds=120)))
        await hears(listener, True)
        await session.request("POST", v3("rooms", room_id, "ban"), {"user_id": mal.user_id})
        await hears(listener, False)
        await until(lambda: mal.user_id not in {each.user_id for each in listener.people.values()})
        assert "banned" in str((await asyncio.gather(talking, return_exceptions=True))[0])
        await tab.page.close()
        log = (await host.stop()).stderr

    await until(lambda: listener.host is None)
    async with shell.service(*call) as host:
        await until(lambda: listener.host == bot.user_id and card.id in listener.cards)
        await asyncio.to_thread(server.stop)
        assert "homeserver" in await until_readiness(host, 503)
        await listener.edit(card.id, name="changed in the outage")
        await asyncio.to_thread(server.start)
        await until_readiness(host, 200)
        assert "owner" in await chat.ask("!world who")
        assert stored() != first_token and tokens[0]["device_id"] == tokens[-1]["device_id"]

        everywhere = f"{server.url}{v3('logout', 'all')}"
        headers = {"Authorization": f"Bearer {bot.access_token}"}
        async with aiohttp.request("POST", everywhere, headers=headers) as response:
            assert response.status == 200
        # A refresh that crosses the logout looks like an outage, until the next one.
        await until_readiness(host, 503, "Log in again")
        log += (await host.stop()).stderr

    assert all(json.loads(line)["message"] for line in log.splitlines()) and "is awake" in log
    secrets = [login[key] for login in tokens for key in ("access_token", "refresh_token")]
    assert [each for each in (*secrets, bot.password, "!world who") if each in log] == []
