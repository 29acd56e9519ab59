"""Keeping a bot going with nobody at hand: through a homeserver that is not up yet, and a login
that ends."""

import asyncio
import logging
import math
import socket
import time
from collections.abc import Callable

from worldroom.client import logins
from worldroom.client.account import open_account
from worldroom.client.installed import Installed
from worldroom.hosting import monitoring
from worldroom.hosting.bot import Bot
from worldroom.hosting.config.account import configured_login
from worldroom.hosting.logs import hide_from_log
from worldroom.hosting.settings import Settings
from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited, Unreachable
from worldroom.matrix.login import Login
from worldroom.matrix.sync import FIRST_RETRY_S, MAX_RETRY_S, Batch
from worldroom.storage.folders import check_writable
from worldroom.worlds.errors import Refused, WorldroomError

LOGIN_PAUSE_S = 5.0
"""Whoever ended the login may be about to change the password."""
LOGIN_EVERY_S = 360.0
"""Synapse gives an account back one login every 333 s."""

log = logging.getLogger(__name__)


class LoginRefused(WorldroomError):
    """Only the operator can mend it."""


class Service:
    def __init__(
        self,
        settings: Settings,
        installed: Installed,
        listener: socket.socket,
        on_ready: Callable[[Bot], None],
    ) -> None:
        """`on_ready` is called once."""
        self._settings = settings
        self._installed = installed
        self._listener = listener
        self._on_ready = on_ready
        self._has_run = False
        self._retry_s = FIRST_RETRY_S
        self._logged_in_again_at = -math.inf

    async def run(self, *, waits: bool) -> None:
        """Ends only by an error. One that `waits` for its homeserver does so only where it has
        logged in before, since a new address may be a wrong one."""
        while True:
            try:
                await self._run_one_login()
            except (LoginRefused, LoggedOut) as error:
                if not self._has_run:
                    raise
                log.error("Logging in again failed. Mend that, and restart the host. %s", error)
                async with monitoring.standing_in(self._listener, self._settings.web, str(error)):
                    await asyncio.Event().wait()
            except WorldroomError as error:
                if not _may_pass(error):
                    raise
                is_known = waits and await logins.previous_login(self._settings.data_dir)
                if not (self._has_run or is_known):
                    raise
                await self._wait_out(error)

    async def _wait_out(self, error: WorldroomError) -> None:
        if self._retry_s == FIRST_RETRY_S:
            log.warning("%s Retrying.", error)
        asked_s = error.retry_after_s if isinstance(error, RateLimited) else 0
        async with monitoring.standing_in(self._listener, self._settings.web, str(error)):
            await asyncio.sleep(max(asked_s, self._retry_s))
        self._retry_s = min(2 * self._retry_s, MAX_RETRY_S)

    async def _run_one_login(self) -> None:
        """Returns when it is time for a new one."""
        settings, login = self._settings, await self._log_in()
        async with open_account(login, settings.data_dir, settings.ice.for_links) as account:
            bot, syncs = Bot(account, self._installed, settings), _Syncs()
            # A server closes its socket when it stops, and the port must stay ours.
            with self._listener.dup() as listener, account.listening(syncs.hear):
                async with bot.running(listener):
                    await account.wait_until_live()  # also with no room, or no fault would show
                    self._note_ready(bot)
                    failure = asyncio.create_task(bot.serve_until_failure())
                    ends = [failure, asyncio.create_task(self._until_login_is_due(syncs))]
                    try:
                        done, _ = await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
                        done.pop().result()
                    finally:
                        for each in ends:
                            each.cancel()

    async def _log_in(self) -> Login:
        # First, since a login that cannot be stored is one of five wasted.
        await asyncio.to_thread(check_writable, self._settings.data_dir)
        try:
            login = await configured_login(self._settings)
        except Refused as error:
            raise error if _may_pass(error) else LoginRefused(str(error)) from None
        hide_from_log(login.access_token, login.refresh_token)
        return login

    def _note_ready(self, bot: Bot) -> None:
        if self._has_run:
            log.warning("Logged in again, and hosting.")
        else:
            self._on_ready(bot)
        self._has_run, self._retry_s = True, FIRST_RETRY_S

    async def _until_login_is_due(self, syncs: "_Syncs") -> None:
        await syncs.logged_out.wait()
        if self._settings.matrix.access_token or not self._settings.matrix.password:
            await asyncio.Event().wait()
        wait_s = max(LOGIN_PAUSE_S, self._logged_in_again_at + LOGIN_EVERY_S - time.monotonic())
        log.warning("The host will do so itself in %.0f s, with matrix.password.", wait_s)
        await asyncio.sleep(wait_s)
        self._logged_in_again_at = time.monotonic()


def _may_pass(error: WorldroomError) -> bool:
    """An answer with no Matrix code is a proxy's. Some say 404 while the homeserver is down."""
    is_from_proxy = isinstance(error, MatrixError) and not error.errcode
    return is_from_proxy or isinstance(error, Unreachable | RateLimited)


class _Syncs:
    def __init__(self) -> None:
        self.logged_out = asyncio.Event()
        self._failed = False

    def hear(self, batch: Batch) -> None:
        if batch.logged_out:
            self.logged_out.set()
        elif self._failed and batch.problem is None:
            log.warning("Sync works again.")  # at the level at which its failure was told
        self._failed = batch.problem is not None
