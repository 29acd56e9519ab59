"""Encrypted worlds, as their users meet them."""

import io
import json
import signal
import stat

import pytest
from nio.crypto.attachments import decrypt_attachment
from PIL import Image

import worldroom
from commands import Shell
from waiting import next_event, until
from worldroom.client import logins
from worldroom.matrix import media, photos, rooms, sync
from worldroom.matrix.session import Session, v3
from worldroom.matrix.state import CLAIM, ENCRYPTION


@pytest.fixture
def sent(monkeypatch):
    """(path, body) of every request that this process makes past nio's own methods."""
    requests, request = [], Session.request

    def noting(self, method, path, body=None, timeout_s=30):
        requests.append((path, body))
        return request(self, method, path, body, timeout_s)

    monkeypatch.setattr(Session, "request", noting)
    return requests


async def everyone_hears(speaker, text, *worlds):
    streams = [world.events() for world in (speaker, *worlds)]
    await speaker.say(text)
    for stream in streams:
        assert (await next_event(stream, worldroom.Chat)).text == text


async def timeline(client, room_id):
    path = v3("rooms", room_id, "messages") + "?dir=b&limit=200"
    return (await client._session.request("GET", path))["chunk"]


async def listed_keys(client, user_id):
    asked = {"device_keys": {user_id: []}}
    found = await client._session.request("POST", v3("keys", "query"), asked)
    return {device: each["keys"] for device, each in found["device_keys"][user_id].items()}


async def test_a_world_stays_private_through_a_killed_host_that_held_the_keys_for_others(
    user, register, enter, stack, floor, tmp_path, sent
):
    bot, shell = await register("bot"), Shell(tmp_path / "bot")
    ada = await user("ada")
    room_id = await ada.create_world("W", scene=floor, encrypted=True, hosts=[bot.user_id])
    twin = await stack.enter_async_context(
        worldroom.connect(
            homeserver=bot.homeserver, access_token=bot.access_token, data_dir=shell.data_dir
        )
    )
    async with shell.service("host", room_id) as host:
        adas, twins = await enter(ada, room_id), await enter(twin, room_id, can_host=False)
        assert adas.host == twins.host == bot.user_id
        assert not twin._account._inbox._lock.is_locked
        await everyone_hears(adas, "secret one", twins)
        await everyone_hears(twins, "secret twö", adas)
        claim = await until(lambda: rooms.read_event(ada._session, room_id, CLAIM, bot.user_id))
        assert claim["device_id"] == twin._session.device_id
        card, keys = await adas.spawn({"n": 1}), await listed_keys(ada, bot.user_id)
        host.process.send_signal(signal.SIGKILL)
        await host.process.wait()
    await everyone_hears(twins, "secret three", adas)
    await everyone_hears(adas, "secret four", twins)
    await until(lambda: adas.host == twins.host == ada.user_id)
    assert (await enter(twin, room_id, can_host=False)).cards[card.id].spec["n"] == 1
    assert await listed_keys(ada, bot.user_id) == keys

    stored = await timeline(ada, room_id)
    assert [event["type"] for event in stored].count(sync.ENCRYPTED) == 4
    to_devices = [path for path, _ in sent if "sendToDevice" in path]
    assert to_devices and all(f"/{sync.ENCRYPTED}/" in path for path in to_devices)
    assert not any(word in json.dumps([stored, sent]) for word in ("secret ", "a=fingerprint"))


async def test_a_plain_world_costs_no_keys_until_it_is_encrypted_and_then_stays_so(
    hosted, user, enter, tmp_path, sent, monkeypatch
):
    room_id, owner, bots = hosted
    ada = await user("ada")
    adas = await enter(ada, room_id, can_host=False)
    await everyone_hears(adas, "open", bots)
    assert not list(tmp_path.glob("*/devices/*.keys"))
    assert not any("/keys/" in path for path, _ in sent)

    content = {"algorithm": "m.megolm.v1.aes-sha2"}
    await rooms.write_event(owner._session, room_id, ENCRYPTION, "", content)
    await until(lambda: adas._stay.watch._has_keys and bots._stay.watch._has_keys)
    await everyone_hears(adas, "closed", bots)
    events = bots.events()
    await rooms.say(owner._session, room_id, "careless")
    assert (await next_event(events, worldroom.Chat)).text == "[not encrypted] careless"

    Image.new("RGB", (64, 48)).save(jpeg := io.BytesIO(), "JPEG")
    posted, make = [], photos.photo_content

    async def noting(*arguments):
        posted.append(await make(*arguments))
        return posted[0]

    monkeypatch.setattr(photos, "photo_content", noting)
    await ada._account.mail.photo(adas._stay.watch.state, jpeg.getvalue())
    assert (await next_event(events, worldroom.Chat)).text == "Took a photo"
    file = posted[0]["file"]
    data = await media.download(owner._session, file["url"], 2**20, lambda *_: None)
    assert "url" not in posted[0] and b"JFIF" not in data
    secrets = file["key"]["k"], file["hashes"]["sha256"], file["iv"]
    assert decrypt_attachment(data, *secrets) == jpeg.getvalue()

    await owner.export_world(room_id, tmp_path / "world.zip")
    copy = await owner.import_world(tmp_path / "world.zip")
    assert (await rooms.read_state(owner._session, copy)).is_encrypted

    by_hand = {"type": "org.matrix.msc3815.world", "predecessor": {"room_id": room_id}}
    request = {"creation_content": by_hand, "preset": "public_chat"}
    new_id = (await owner._session.request("POST", v3("createRoom"), request))["room_id"]
    tombstone = {"body": "moved", "replacement_room": new_id}
    await rooms.write_event(owner._session, room_id, "m.room.tombstone", "", tombstone)
    owners = await enter(owner, new_id)
    await until(lambda: adas.room_id == new_id and adas.host)
    await everyone_hears(adas, "moved", owners)
    assert sync.ENCRYPTED in [event["type"] for event in await timeline(owner, new_id)]


async def test_keys_stay_with_their_data_folder_until_logout(register, floor, tmp_path):
    ada, here, there = await register("ada"), tmp_path / "here", tmp_path / "there"

    def connect(folder, **secret):
        return worldroom.connect(
            homeserver=ada.homeserver, user_id=ada.user_id, data_dir=folder, **secret
        )

    async with connect(here, access_token=ada.access_token) as first:
        room_id = (
            await Shell(here).run("create", "W", "--scene", floor, "--encrypted", "--json")
        ).json["room_id"]
        async with first._account.watch(room_id, in_person=False):
            keys = await listed_keys(first, ada.user_id)
    [file] = here.glob("devices/*.keys")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    async with connect(there, access_token=ada.access_token) as second:
        with pytest.raises(worldroom.WorldroomError, match="another program or data folder"):
            async with second.join(room_id):
                pass
        assert await listed_keys(second, ada.user_id) == keys
    async with (
        connect(there, password=ada.password) as second,
        second._account.watch(room_id, in_person=False),
    ):
        assert len(await listed_keys(second, ada.user_id)) == 2

    await logins.log_out(here)
    assert not file.exists()
