"""Whom an account has blocked, kept up to date from the inbox."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Iterator

from worldroom.client.background import in_background
from worldroom.matrix import ignoring
from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited, Unreachable
from worldroom.matrix.inbox import Inbox
from worldroom.matrix.session import Session
from worldroom.matrix.sync import Batch
from worldroom.worlds.errors import Refused
from worldroom.worlds.guest_ids import is_guest

_RETRY_S = 2.0

log = logging.getLogger(__name__)


class Blocks:
    """Sync only says that the list changed: its copy may be older than our own last write."""

    def __init__(self, session: Session) -> None:
        self.user_ids: frozenset[str] = frozenset()
        self._guests: frozenset[str] = frozenset()
        """Matrix's list holds only accounts, so these last as long as the process."""
        self._session = session
        self._in_turn = asyncio.Lock()
        self._stale = asyncio.Event()
        self._listeners: list[Callable[[], None]] = []

    async def read(self) -> frozenset[str]:
        async with self._in_turn:
            self._take(await ignoring.read_ignored(self._session))
        return self.user_ids

    async def change(self, user_id: str, *, blocked: bool) -> None:
        if not isinstance(user_id, str):
            raise Refused(f"{user_id!r:.100} is no user ID. Give a person's user_id.")
        if is_guest(user_id):
            accounts = self.user_ids - self._guests
            self._guests = self._guests | {user_id} if blocked else self._guests - {user_id}
            self._take(accounts)
            return
        async with self._in_turn:
            self._take(await ignoring.set_ignored(self._session, user_id, blocked))

    async def refresh(self) -> None:
        """Never raises: a list that cannot be read keeps nobody out of a world."""
        try:
            await self.read()
        except (Unreachable, RateLimited):
            self._stale.set()
        except LoggedOut:
            pass
        except MatrixError as error:
            log.warning("The list of people whom you blocked cannot be read. %s", error)

    @contextlib.contextmanager
    def listening(self, listener: Callable[[], None]) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    @contextlib.asynccontextmanager
    async def following(self, inbox: Inbox) -> AsyncIterator[None]:
        with inbox.listening(self._hear):
            async with in_background(self._keep_fresh()):
                yield

    def _hear(self, batch: Batch) -> None:
        if batch.ignore_list_changed or batch.gap:
            self._stale.set()

    async def _keep_fresh(self) -> None:
        while True:
            await self._stale.wait()
            self._stale.clear()
            await self.refresh()
            if self._stale.is_set():
                await asyncio.sleep(_RETRY_S)

    def _take(self, user_ids: frozenset[str]) -> None:
        user_ids |= self._guests
        if user_ids != self.user_ids:
            self.user_ids = user_ids
            for listener in list(self._listeners):
                listener()
