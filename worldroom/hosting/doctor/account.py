"""Finding the homeserver, the login, and the device's signature."""

import asyncio
import contextlib
import ipaddress
from urllib.parse import urlsplit

from worldroom.hosting.doctor.checks import Finding
from worldroom.hosting.settings import Settings
from worldroom.matrix.device_files import DeviceFiles
from worldroom.matrix.encryption.cross_signing import examine
from worldroom.matrix.errors import Unreachable
from worldroom.matrix.login import Login, find_homeserver
from worldroom.matrix.session import Session, v3
from worldroom.worlds.errors import WorldroomError

_LOOK_UP_S = 5.0


async def check_discovery(settings: Settings, stored: Login | None) -> Finding:
    """`stored` is the login that a host would try first."""
    matrix, notes = settings.matrix, []
    user_id, url = (stored.user_id, stored.homeserver) if stored else (matrix.user_id, "")
    try:
        named = await find_homeserver(user_id, matrix.homeserver or url or None)
        if url and url != named and (found := await find_homeserver(user_id, url)) != url:
            raise WorldroomError(f"The homeserver has moved from {url} to {found}. Log in again.")
    except Unreachable as error:
        raise WorldroomError(str(error).replace("--homeserver", "matrix.homeserver")) from None
    if (url := url or named) != named:
        notes.append(f"The stored login uses {url}, and not {named}. To change that, log in again.")
    if url.startswith("http:") and not _is_private(urlsplit(url).hostname or ""):
        notes.append("The access token goes there unencrypted. Use its https address.")
    if await _leads_nowhere(user_id, settings):
        notes.append(
            f"From here, {user_id.partition(':')[2]} leads to no homeserver, so people must type "
            "its address to log in. Serve /.well-known/matrix/client there."
        )
    return Finding(f"A homeserver answers at {url}.", " ".join(notes))


async def check_login(session: Session) -> Finding:
    owner = await session.request("GET", v3("account", "whoami"))
    ours = (session.user_id, session.device_id)
    theirs = (owner["user_id"], owner.get("device_id") or session.device_id)
    if theirs != ours:
        raise WorldroomError(
            f"The token is that of {' on '.join(theirs)}, and the stored login says "
            f"{' on '.join(ours)}, so no call would arrive. Log in again: worldroom login USER"
        )
    return Finding(f"Logged in as {session.user_id}, on device {session.device_id}.")


async def check_signature(session: Session, settings: Settings) -> Finding:
    files = DeviceFiles(settings.data_dir, session.user_id, session.device_id)
    verdict = await examine(session, files, settings.encryption.recovery_key)
    if not verdict.ok:
        raise WorldroomError(verdict.advice)
    return Finding(verdict.advice)


async def _leads_nowhere(user_id: str, settings: Settings) -> bool:
    server_name = user_id.partition(":")[2]
    host = urlsplit(f"//{server_name}").hostname or ""
    is_a_label = server_name == host and _is_private(host)
    if is_a_label or not settings.ice.for_links.may_reach(host):
        return False
    with contextlib.suppress(WorldroomError, TimeoutError):
        async with asyncio.timeout(_LOOK_UP_S):
            await find_homeserver(user_id, None)
            return False
    return True


def _is_private(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host
