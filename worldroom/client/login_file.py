"""login.json, which every process on a data folder shares."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from pathlib import Path

import filelock

from worldroom.matrix.errors import Unreachable
from worldroom.matrix.login import Login
from worldroom.storage.folders import private_folder
from worldroom.storage.records import DamagedRecord, read_record, write_record

FORMAT_VERSION = 1
LOCK_WAIT_S = 30.0
_POLL_S = 0.02


class LoginFile:
    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / "login.json"

    async def read(self) -> Login | None:
        advice = "Log in again: worldroom login @name:example.org"
        return await asyncio.to_thread(read_record, self._path, Login, FORMAT_VERSION, advice)

    async def latest(self, login: Login) -> Login | None:
        """That device's tokens as they are now. None if the file holds another's, or nothing."""
        with contextlib.suppress(DamagedRecord):
            stored = await self.read()
            if stored and stored.is_device_of(login):
                return stored
        return None

    async def write(self, login: Login) -> None:
        await asyncio.to_thread(write_record, self._path, login, FORMAT_VERSION)

    async def remove(self) -> None:
        await asyncio.to_thread(self._path.unlink, missing_ok=True)

    @contextlib.asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Held for every change. Reading needs no lock, since a write is atomic."""
        path = private_folder(self._path.parent) / "login.lock"
        lock = filelock.FileLock(path, mode=0o600, thread_local=False)
        deadline = time.monotonic() + LOCK_WAIT_S
        while not lock.is_locked:
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                if time.monotonic() > deadline:
                    raise Unreachable(
                        f"Another worldroom process holds {path}. If you suspended it, resume or "
                        "end it."
                    ) from None
                await asyncio.sleep(_POLL_S)
            except OSError as error:
                raise Unreachable(
                    f"Cannot write {path}: {error.strerror}. Fix that, or set WORLDROOM_DATA_DIR "
                    "to another folder."
                ) from None
        try:
            yield
        finally:
            lock.release()
