"""The stored login, and choosing which login to use."""

import asyncio
import contextlib
from pathlib import Path

from worldroom.matrix import login as matrix_login
from worldroom.matrix.device_files import DeviceFiles
from worldroom.matrix.errors import LoggedOut
from worldroom.matrix.login import Login
from worldroom.storage.folders import data_folder
from worldroom.storage.records import DamagedRecord, read_record, write_record
from worldroom.worlds.errors import WorldroomError

FORMAT_VERSION = 1
_FILE = "login.json"


async def stored_login(data_dir: Path) -> Login:
    login = await _read(data_dir)
    if login is None:
        raise WorldroomError("You are not logged in. Run: worldroom login @name:example.org")
    return login


async def store_login(data_dir: Path, login: Login) -> None:
    await asyncio.to_thread(write_record, data_dir / _FILE, login, FORMAT_VERSION)


async def previous_login(data_dir: Path) -> Login | None:
    """A damaged file counts as none. One from a newer release is an error, and stays as it is."""
    with contextlib.suppress(DamagedRecord):
        return await _read(data_dir)
    return None


async def log_in(
    user: str,
    homeserver: str | None,
    password: str | None,
    access_token: str | None,
    previous: Login | None,
    data_dir: Path | None = None,
    device_id: str = "",
) -> Login:
    """Keeps the device of `previous` if it is the same account, and its keys are not lost."""
    user = matrix_login.normal_user(user)
    url = await matrix_login.find_homeserver(user, homeserver)
    if access_token is not None:
        return await matrix_login.token_login(url, user, access_token, device_id)
    if not user or not password:
        raise WorldroomError("A login needs a user name and a password. Give both.")
    same = previous and previous.homeserver == url and matrix_login.names(user, previous.user_id)
    if previous and same:
        spent = _files(data_folder(data_dir), previous).spent
        same = not await asyncio.to_thread(spent.exists)
    device_id = device_id or (previous.device_id if previous and same else "")
    return await matrix_login.password_login(url, user, password, device_id)


async def login_for_host(
    data_dir: Path,
    *,
    homeserver: str = "",
    user_id: str = "",
    password: str = "",
    access_token: str = "",
    device_id: str = "",
) -> Login:
    """The stored login if it is the one described and still works, or else a new one, stored.

    Synapse allows five logins and then one in five minutes, so a restart must not cost one.
    """
    has_secret = bool(password or access_token)
    previous = await (previous_login if has_secret else stored_login)(data_dir)
    if previous and _is_described(previous, user_id, access_token, device_id):
        if not has_secret or await _may_work(previous):
            return previous
    elif previous and not has_secret:
        raise WorldroomError(
            f"The stored login is {previous.user_id} on device {previous.device_id}, which is not "
            "what the settings name. Give a password or an access token, or run: worldroom login"
        )
    login = await log_in(
        user_id, homeserver or None, password, access_token or None, previous, data_dir, device_id
    )
    await store_login(data_dir, login)
    return login


def _is_described(login: Login, user_id: str, access_token: str, device_id: str) -> bool:
    return (
        (not user_id or matrix_login.names(user_id, login.user_id))
        and access_token in ("", login.access_token)
        and device_id in ("", login.device_id)
    )


async def _may_work(login: Login) -> bool:
    try:
        async with login.session() as session:
            await session.call(lambda nio: nio.whoami())
    except LoggedOut:
        return False
    return True


async def end_login(login: Login, data_dir: Path) -> None:
    """Makes its token worthless, and removes its encryption keys."""
    with contextlib.suppress(LoggedOut):
        async with login.session() as session:
            await session.call(lambda nio: nio.logout())
    await asyncio.to_thread(_files(data_dir, login).remove_keys)


async def log_out(data_dir: Path) -> Login:
    """The login stays stored until the homeserver has ended it, or nothing could end it later."""
    login = await stored_login(data_dir)
    await end_login(login, data_dir)
    await asyncio.to_thread((data_dir / _FILE).unlink, missing_ok=True)
    return login


def _files(data_dir: Path, login: Login) -> DeviceFiles:
    return DeviceFiles(data_dir, login.user_id, login.device_id)


async def _read(data_dir: Path) -> Login | None:
    advice = "Log in again: worldroom login @name:example.org"
    return await asyncio.to_thread(read_record, data_dir / _FILE, Login, FORMAT_VERSION, advice)
