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
) -> Login:
    """Keeps the device of `previous` if it is the same account, and its keys are not lost."""
    user = matrix_login.normal_user(user)
    url = await matrix_login.find_homeserver(user, homeserver)
    if access_token is not None:
        return await matrix_login.token_login(url, user, access_token)
    if not user or not password:
        raise WorldroomError("A login needs a user name and a password. Give both.")
    same = previous and previous.homeserver == url and matrix_login.names(user, previous.user_id)
    if previous and same:
        spent = _files(data_folder(data_dir), previous).spent
        same = not await asyncio.to_thread(spent.exists)
    device_id = previous.device_id if previous and same else ""
    return await matrix_login.password_login(url, user, password, device_id)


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
