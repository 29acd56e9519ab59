"""Every check, in the order in which they depend on each other."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

import filelock

from worldroom.client import logins
from worldroom.hosting.config.account import configured_login
from worldroom.hosting.config.forms import split_listen
from worldroom.hosting.doctor import (
    account,
    fleet,
    machine,
    ports,
    rates,
    relay,
    rights,
    sfus,
    uploads,
)
from worldroom.hosting.doctor.checks import Check, Finding, not_run, off_the_loop, run_check
from worldroom.hosting.settings import Settings
from worldroom.matrix.login import Login, names
from worldroom.matrix.session import Session
from worldroom.worlds.errors import WorldroomError

_OF_THE_MACHINE = ("disk", "audio", "web port", "UDP ports")
_AFTER_LOGIN = ("cross-signing", "media", "TURN", "rights", "upload limit", "rate limits")
NAMES = (*_OF_THE_MACHINE, "discovery", "login", *_AFTER_LOGIN)
_SLOW_DISK = "Check the disk, or choose a local one with data_dir."
_SLOW_SOUND = "A sound driver hangs. A host needs none: set ALSOFT_DRIVERS=null."
_SLOW_MACHINE = "Check this machine's load."


async def examine(settings: Settings) -> AsyncIterator[Check]:
    """Gives each check as it ends. It opens no `Account`, so nothing can read the inbox."""
    folder, ice = settings.data_dir, settings.ice.for_links
    disk = await run_check("disk", off_the_loop(partial(machine.check_disk, folder)), _SLOW_DISK)
    yield disk
    yield await run_check("audio", off_the_loop(machine.check_audio), _SLOW_SOUND)
    if not disk.ok and (_SLOW_DISK in disk.advice or machine.other_owner(folder)):
        for name in NAMES[2:]:
            yield not_run(name, disk)
        return
    in_use = await off_the_loop(partial(_is_in_use, folder))
    listen, public_url = split_listen(settings.web.listen), settings.web.public_url
    web = ports.check_web_port(*listen, public_url, ice, in_use)
    yield await run_check("web port", web, _SLOW_MACHINE)
    udp = off_the_loop(partial(ports.check_udp_ports, ice, settings.quotas, in_use))
    yield await run_check("UDP ports", udp, _SLOW_MACHINE)
    for check in await sfus.check_sfus(settings):
        yield check
    async for check in _of_the_homeserver(settings, in_use):
        yield check


async def _of_the_homeserver(settings: Settings, in_use: bool) -> AsyncIterator[Check]:
    async with contextlib.AsyncExitStack() as stack:
        sessions: list[Session] = []

        async def log_in() -> Finding:
            login = await configured_login(settings)
            sessions.append(await stack.enter_async_context(login.session()))
            return await account.check_login(sessions[0])

        try:
            stored = await _stored_login(settings)
        except WorldroomError as error:
            login = blocker = Check("login", False, str(error))
            yield not_run("discovery", login)
        else:
            discovery = await run_check("discovery", account.check_discovery(settings, stored))
            yield discovery
            login = (
                await run_check("login", log_in()) if discovery.ok else not_run("login", discovery)
            )
            blocker = login if discovery.ok else discovery
        yield login
        if login.ok:
            async for check in _of_the_account(sessions[0], settings, in_use):
                yield check
        else:
            for name in _AFTER_LOGIN:
                if name != "cross-signing" or settings.encryption.cross_sign:
                    yield not_run(name, blocker)


async def _of_the_account(
    session: Session, settings: Settings, in_use: bool
) -> AsyncIterator[Check]:
    survey = rights.Survey()
    works = [
        run_check("media", uploads.check_round_trip(session)),
        run_check("TURN", relay.check_turn(session, settings.ice.for_links)),
        run_check("rights", rights.check_worlds(session, settings, survey), limits=4),
    ]
    if settings.encryption.cross_sign:
        works.insert(0, run_check("cross-signing", account.check_signature(session, settings)))
    for check in (done := await asyncio.gather(*works)):
        yield check
    for check in sorted(survey.checks, key=lambda each: (each.ok, each.name)):
        yield check
    if any(set(room.rules.hosts) - {session.user_id} for room in survey.rooms):
        work = fleet.check_fleet(session.user_id, settings, survey.rooms)
        yield await run_check("fleet", work, _SLOW_DISK)
    yield await run_check("upload limit", uploads.check_limit(session, survey.largest_checkpoint))
    if survey.is_whole:
        worlds, left_over = survey.world_ids, survey.trial_room_ids
        work = rates.check_rates(session, worlds, settings.worlds.max_awake, left_over, in_use)
        yield await run_check("rate limits", work, limits=2)
    else:
        yield not_run("rate limits", done[-1])


async def _stored_login(settings: Settings) -> Login | None:
    """The one that a host would try first. Raises if it has no way at all to log in."""
    matrix = settings.matrix
    if matrix.password or matrix.access_token:
        stored = await logins.previous_login(settings.data_dir)
        is_meant = stored and (not matrix.user_id or names(matrix.user_id, stored.user_id))
        return stored if is_meant else None
    return await logins.stored_login(settings.data_dir)


def _is_in_use(folder: Path) -> bool:
    """Blocks. Whether another process syncs on a login of this folder, as a host does."""
    try:
        for path in folder.glob("devices/*.lock"):
            with filelock.FileLock(path, blocking=False):
                pass
    except OSError as error:  # the disk's check has reported any other
        return isinstance(error, filelock.Timeout)
    return False
