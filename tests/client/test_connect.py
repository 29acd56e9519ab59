import json
import shutil
import stat
from pathlib import Path

import pytest
from msgspec.structs import replace

import worldroom
from worldroom.client import logins
from worldroom.matrix.device_files import DeviceFiles
from worldroom.matrix.login import revoke, whoami

FIXTURES = Path(__file__).parents[1] / "fixtures"


def by_password(account):
    return worldroom.connect(
        homeserver=account.homeserver, user_id=account.user_id, password=account.password
    )


async def test_a_login_is_stored_privately_and_keeps_its_device(register, data_dir):
    account, devices = await register("ada"), set()
    for _ in range(2):
        async with by_password(account):
            devices.add(json.loads((data_dir / "login.json").read_text())["device_id"])
    assert len(devices) == 1
    assert stat.S_IMODE((data_dir / "login.json").stat().st_mode) == 0o600
    assert stat.S_IMODE(data_dir.stat().st_mode) == 0o700
    async with worldroom.connect() as client:
        assert client.user_id == account.user_id and await client.list_worlds() == []


async def test_a_script_on_another_account_leaves_the_stored_login_alone(register):
    mine, bots = await register("ada"), await register("bot")
    for account in (mine, bots):
        async with by_password(account) as client:
            assert client.user_id == account.user_id
    async with worldroom.connect() as client:
        assert client.user_id == mine.user_id
    with pytest.raises(worldroom.WorldroomError, match="stored login is"):
        async with worldroom.connect(user_id=bots.user_id):
            pass


async def test_login_format_1_opens(data_dir):
    data_dir.mkdir()
    shutil.copy(FIXTURES / "login-1.json", data_dir / "login.json")
    login = await logins.stored_login(data_dir)
    assert (login.homeserver, login.user_id) == ("https://matrix.example.org", "@name:example.org")
    assert (login.device_id, login.access_token) == ("DEVICE", "not-a-real-token")
    assert login.access_token not in repr(login)


async def test_login_format_1_opens_with_a_refresh_token(data_dir):
    data_dir.mkdir()
    shutil.copy(FIXTURES / "login-1-oauth.json", data_dir / "login.json")
    login = await logins.stored_login(data_dir)
    assert (login.refresh_token, login.oauth.client_id) == ("nor-is-this", "CLIENT")
    assert login.is_due and login.refresh_token not in repr(login)


async def test_a_host_logs_in_only_when_its_stored_login_will_not_do(register, data_dir):
    bot, other = await register("bot"), await register("other")
    settings = {"homeserver": bot.homeserver, "user_id": bot.user_id, "password": bot.password}
    with pytest.raises(worldroom.WorldroomError, match="not logged in"):
        await logins.login_for_host(data_dir)
    first = await logins.login_for_host(data_dir, **settings)
    assert first.refresh_token
    for again in (
        settings,
        settings | {"homeserver": bot.homeserver.removeprefix("http://")},
        {"access_token": first.access_token},
        {},
    ):
        assert await logins.login_for_host(data_dir, **again) == first
    async with worldroom.connect(homeserver=bot.homeserver, access_token=first.access_token):
        assert await logins.stored_login(data_dir) == first

    await revoke(first)
    second = await logins.login_for_host(data_dir, **settings)
    assert second.device_id == first.device_id and second.access_token != first.access_token
    files = DeviceFiles(data_dir, second.user_id, second.device_id)
    files.folder.mkdir(exist_ok=True)
    files.spent.touch()
    assert (await logins.login_for_host(data_dir, **settings)).device_id != first.device_id
    named = await logins.login_for_host(data_dir, **settings, device_id="NAMED")
    assert named.device_id == "NAMED"

    token = {"homeserver": other.homeserver, "access_token": other.access_token}
    for wrong, cause in [
        ({"user_id": other.user_id}, "settings name another"),
        (token | {"device_id": "NAMED"}, "belongs to the device WORLDROOM"),
        (settings | {"device_id": "two words"}, "no device ID"),
    ]:
        with pytest.raises(worldroom.WorldroomError, match=cause):
            await logins.login_for_host(data_dir, **wrong)
    assert await logins.stored_login(data_dir) == named
    await logins.login_for_host(data_dir, **token)
    assert (await logins.stored_login(data_dir)).user_id == other.user_id


async def test_logout_removes_the_device_even_if_its_refresh_token_is_dead(register, data_dir):
    ada = await register("ada")
    login = await logins.log_in(ada.user_id, ada.homeserver, ada.password, None, None)
    await logins.store_login(data_dir, replace(login, refresh_token="stale", refresh_at=1.0))
    await logins.log_out(data_dir)
    with pytest.raises(worldroom.Refused, match="does not accept this login"):
        await whoami(ada.homeserver, login.access_token)


async def test_a_newer_login_is_refused_and_untouched_and_a_damaged_one_replaced(
    register, data_dir
):
    account = await register("ada")
    data_dir.mkdir()
    (data_dir / "login.json").write_text('{"version": 2}')
    with pytest.raises(worldroom.WorldroomError, match="newer worldroom"):
        async with by_password(account):
            pass
    assert (data_dir / "login.json").read_text() == '{"version": 2}'
    (data_dir / "login.json").write_text("{")
    with pytest.raises(worldroom.WorldroomError, match=r"damaged.*worldroom login"):
        await logins.stored_login(data_dir)
    async with by_password(account):
        assert (await logins.stored_login(data_dir)).user_id == account.user_id


def test_every_public_name_can_be_imported():
    assert all(getattr(worldroom, name).__name__ == name for name in worldroom.__all__)
