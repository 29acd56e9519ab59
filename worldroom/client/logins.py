"""The stored login, and choosing which login to use."""

import asyncio
import contextlib
from pathlib import Path

from worldroom.client.login_file import LoginFile
from worldroom.client.renewal import StoredLogin, plain
from worldroom.matrix import login as matrix_login
from worldroom.matrix.device_files import DeviceFiles
from worldroom.matrix.errors import LoggedOut, RateLimited, Unreachable
from worldroom.matrix.login import Login
from worldroom.matrix.session import v3
from worldroom.matrix.sso import Guide, browser_login
from worldroom.storage.folders import data_folder
from worldroom.storage.records import DamagedRecord
from worldroom.worlds.errors import WorldroomError


async def stored_login(data_dir: Path) -> StoredLogin:
    login = await LoginFile(data_dir).read()
    if login is None:
        raise WorldroomError("You are not logged in. Run: worldroom login @name:example.org")
    return StoredLogin.of(login, data_dir)


async def store_login(data_dir: Path, login: Login) -> StoredLogin:
    """Go on with the login that it returns, which renews its tokens."""
    file = LoginFile(data_dir)
    async with file.locked():
        stored = await file.latest(login)
        if stored and stored.refresh_token and stored.access_token == login.access_token:
            login = stored  # its own token, given again, must not cost it the refresh token
        await file.write(plain(login))
    return StoredLogin.of(login, data_dir)


async def previous_login(data_dir: Path) -> StoredLogin | None:
    """A damaged file counts as none. One from a newer release is an error, and stays as it is."""
    with contextlib.suppress(DamagedRecord):
        if login := await LoginFile(data_dir).read():
            return StoredLogin.of(login, data_dir)
    return None


async def log_in(
    user: str,
    homeserver: str | None,
    password: str | None,
    access_token: str | None,
    previous: Login | None,
    data_dir: Path | None = None,
    device_id: str = "",
    *,
    guide: Guide | None = None,
    replaces: bool = True,
) -> Login:
    """Keeps the device of `previous` if it is the same account, and its keys are not lost.

    With a `guide`, it uses a browser. Unless it `replaces` another account's login, it will not be
    stored in its place, and so asks for a token that needs no refreshing.
    """
    user = matrix_login.normal_user(user)
    matrix_login.check_device_id(device_id)
    url = await matrix_login.find_homeserver(user, homeserver)
    if access_token is not None:
        return await matrix_login.token_login(url, user, access_token, device_id)
    same = previous and previous.homeserver == url and matrix_login.names(user, previous.user_id)
    if previous and same and not await _is_spent(data_folder(data_dir), previous):
        device_id = device_id or previous.device_id
    if guide:
        return await browser_login(url, user, device_id, guide)
    if not user or not password:
        raise WorldroomError("A login needs a user name and a password. Give both.")
    is_kept = bool(replaces or same or previous is None)
    return await matrix_login.password_login(url, user, password, device_id, refreshable=is_kept)


async def login_for_host(
    data_dir: Path,
    *,
    homeserver: str = "",
    user_id: str = "",
    password: str = "",
    access_token: str = "",
    device_id: str = "",
) -> StoredLogin:
    """The stored login if it is the one described and still works, or else a new one, stored.

    Synapse allows five logins and then one in five minutes, so a restart must not cost one.
    """
    if not (password or access_token):
        stored = await stored_login(data_dir)
        if not await _is_described(stored, homeserver, user_id, device_id):
            raise WorldroomError(
                f"The stored login is {stored.user_id} at {stored.homeserver}, device "
                f"{stored.device_id}, and the settings name another. Correct them, give a password "
                "or an access token, or run: worldroom login USER"
            )
        return stored
    previous = await previous_login(data_dir)
    if previous and await _is_described(previous, homeserver, user_id, device_id):
        if access_token == previous.access_token:
            return previous
        if not access_token and await _is_worth_keeping(previous, is_pinned=bool(device_id)):
            return previous
        homeserver = previous.homeserver
        if not access_token:
            user_id = previous.user_id
    login = await log_in(
        user_id, homeserver or None, password, access_token or None, previous, data_dir, device_id
    )
    return await store_login(data_dir, login)


async def end_login(login: Login, data_dir: Path) -> None:
    """Makes its tokens worthless, and removes its encryption keys."""
    await matrix_login.revoke(login)
    await asyncio.to_thread(_files(data_dir, login).remove_keys)


async def log_out(data_dir: Path) -> Login:
    """The login stays stored until the homeserver has ended it, or nothing could end it later."""
    login, file = await stored_login(data_dir), LoginFile(data_dir)
    await end_login(login, data_dir)
    async with file.locked():
        if latest := await file.latest(login):
            if latest.oauth and latest.refresh_token != login.refresh_token:
                await matrix_login.revoke(latest)  # another process refreshed meanwhile
            await file.remove()
    return login


async def _is_described(login: Login, homeserver: str, user_id: str, device_id: str) -> bool:
    if user_id and not matrix_login.names(user_id, login.user_id):
        return False
    if device_id not in ("", login.device_id):
        return False
    if homeserver.strip().rstrip("/") in ("", login.homeserver):
        return True
    return await matrix_login.find_homeserver(user_id, homeserver) == login.homeserver


async def _is_worth_keeping(login: StoredLogin, *, is_pinned: bool) -> bool:
    """A homeserver that is away says nothing against it."""
    if not is_pinned and await _is_spent(login.data_dir, login):
        return False
    try:
        with contextlib.suppress(Unreachable, RateLimited):
            async with login.session() as session:
                await session.request("GET", v3("account", "whoami"))
    except LoggedOut:
        return False
    return True


async def _is_spent(data_dir: Path, login: Login) -> bool:
    return await asyncio.to_thread(_files(data_dir, login).spent.exists)


def _files(data_dir: Path, login: Login) -> DeviceFiles:
    return DeviceFiles(data_dir, login.user_id, login.device_id)
