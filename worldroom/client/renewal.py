"""Keeping a stored login's token fresh.

A refresh token is good once, and a server may end a login that shows one twice. So a refresh holds
the file's lock, first looks whether another process has done it, and stores the new tokens before
anything uses them. Until they are used, servers accept the old refresh token again, so a crash or
a full disk at that moment loses nothing.
"""

import asyncio
import math
import time
from pathlib import Path

import msgspec

from worldroom.client.login_file import LoginFile
from worldroom.matrix.errors import LoggedOut, Unreachable
from worldroom.matrix.login import Login, refreshed
from worldroom.matrix.session import Session
from worldroom.matrix.tokens import Bearer
from worldroom.worlds.errors import WorldroomError

_PAUSE_S = 1.0
"""Between failed refreshes, however many requests need one."""
_PAUSE_WHILE_VALID_S = 15.0


class StoredLogin(Login, frozen=True, kw_only=True):
    """A login whose sessions renew its tokens, and share them through the data folder."""

    data_dir: Path

    @classmethod
    def of(cls, login: Login, data_dir: Path) -> "StoredLogin":
        return cls(**msgspec.structs.asdict(plain(login)), data_dir=data_dir)

    def session(self) -> Session:
        bearer = RenewingBearer(plain(self), LoginFile(self.data_dir))
        return Session(self.homeserver, self.user_id, self.device_id, bearer)


def plain(login: Login) -> Login:
    return Login(*(getattr(login, name) for name in Login.__struct_fields__))


class RenewingBearer(Bearer):
    """It has no timer: a token is renewed by the first request that finds it old."""

    def __init__(self, login: Login, file: LoginFile) -> None:
        super().__init__(login.access_token)
        self._login = login
        self._file = file
        self._renewing: asyncio.Task[None] | None = None
        self._failure = ""
        self._failed_at = -math.inf

    async def token(self) -> str:
        rested = time.monotonic() - self._failed_at > _PAUSE_WHILE_VALID_S
        if self._login.is_due and rested and not self._last_words:
            await self._renew()  # if that fails, the old token may still do
        return await super().token()

    async def replace(self, refused: str, refusal: LoggedOut) -> None:
        rested = time.monotonic() - self._failed_at > _PAUSE_S
        if refused == self._access_token and rested and not self._last_words:
            await self._renew()
        if refused == self._access_token:
            if self._failure and not self._last_words:
                raise Unreachable(f"The login could not be renewed. {self._failure}")
            raise self.end(refusal)

    async def aclose(self) -> None:
        if self._renewing:
            await asyncio.wait([self._renewing])

    async def _renew(self) -> None:
        """Requests share one renewal, and one that is cancelled does not lose the new tokens."""
        if self._renewing is None or self._renewing.done():
            self._renewing = asyncio.create_task(self._note_outcome())
        await asyncio.shield(self._renewing)

    async def _note_outcome(self) -> None:
        try:
            self._login = await self._next_login()
        except LoggedOut as refusal:
            self.end(refusal)
        except WorldroomError as error:
            self._failure, self._failed_at = str(error), time.monotonic()
        else:
            self._access_token = self._login.access_token
            self._failure, self._failed_at = "", -math.inf

    async def _next_login(self) -> Login:
        if not self._login.refresh_token:
            return await self._file.latest(self._login) or self._login
        async with self._file.locked():
            stored = await self._file.latest(self._login)
            login = stored or self._login
            is_news = login.access_token != self._access_token and not login.is_due
            if is_news or not login.refresh_token:
                return login
            login = await refreshed(login)
            if stored:  # or else the folder has gone on to another login, which must stay
                await self._file.write(login)
            return login
