"""The thread on which keys are used, and keeping the homeserver supplied with public ones."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from worldroom.matrix.encryption.megolm import Megolm
from worldroom.matrix.encryption.olm import Olm
from worldroom.matrix.encryption.signatures import ONE_TIME_KEY, read_device
from worldroom.matrix.encryption.store import NEW_DEVICE, KeysLost, KeyStore
from worldroom.matrix.session import Session, v3

ONE_TIME_KEYS = 50
"""Topped up to this when half are gone. The fallback key serves once all are."""

_Result = TypeVar("_Result")


class Keyring:
    def __init__(self, session: Session, store: KeyStore, thread: ThreadPoolExecutor) -> None:
        with store.transaction():
            self.olm = Olm(store, session.user_id, session.device_id)
        self.megolm = Megolm(store)
        self.is_published = False
        self.is_displaced = False
        """The homeserver lists other keys for this device."""
        self._session = session
        self._store = store
        self._thread = thread
        self._uploading = asyncio.Lock()

    async def use(self, work: Callable[[], _Result]) -> _Result:
        """The only way to `olm` and `megolm`. What `work` changed is on disk before its result
        can leave this process, so being killed never makes a ratchet step twice."""

        def saved() -> _Result:
            with self._store.transaction():
                return work()

        return await asyncio.get_running_loop().run_in_executor(self._thread, saved)

    async def publish(self) -> None:
        """Never replaces other keys: they may be Element's, and other clients refuse a device
        whose keys change."""
        async with self._uploading:
            if self.is_published:
                return
            me = self.olm.me
            asked = {"device_keys": {me.user_id: [me.device_id]}}
            found = await self._session.request("POST", v3("keys", "query"), asked)
            listed = found.get("device_keys", {}).get(me.user_id, {}).get(me.device_id) or {}
            if listed.get("keys") and read_device(me.user_id, me.device_id, listed) != me:
                self.is_displaced = True
                raise KeysLost(
                    f"This world is encrypted, and the keys of this login's device {me.device_id} "
                    f"are with another program or data folder. {NEW_DEVICE}"
                )
            if not listed.get("keys"):
                # One-time keys first, so that whoever learns of the device can write to it.
                await self._top_up(fallback_due=True)
                await self._upload({"device_keys": self.olm.device_keys})
            self.is_published = True

    async def replenish(self, one_time_keys: int, fallback_used: bool) -> None:
        """Takes a sync's word, which may be older than our last upload, as a reason to look."""
        if not self.is_published or self._uploading.locked():
            return
        async with self._uploading:
            due = fallback_used and await self.use(lambda: self.olm.fallback_is_old(_now()))
            if due or one_time_keys <= ONE_TIME_KEYS // 2:
                await self._top_up(due)

    async def _top_up(self, fallback_due: bool) -> None:
        wanted = ONE_TIME_KEYS - await self._upload({})
        await self._upload(
            await self.use(lambda: self.olm.keys_to_publish(wanted, fallback_due, _now()))
        )
        await self.use(self.olm.mark_published)

    async def _upload(self, keys: dict[str, Any]) -> int:
        """Returns how many one-time keys the homeserver has."""
        reply = await self._session.request("POST", v3("keys", "upload"), keys)
        return int(reply.get("one_time_key_counts", {}).get(ONE_TIME_KEY, 0))


@contextlib.asynccontextmanager
async def open_keyring(session: Session, path: Path) -> AsyncIterator[Keyring]:
    """Makes keys if there are none. When it ends, nothing of this process touches the file."""
    loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1, "worldroom-keys")
    opened = contextlib.ExitStack()

    def load() -> Keyring:
        return Keyring(session, opened.enter_context(contextlib.closing(KeyStore(path))), thread)

    try:
        yield await loop.run_in_executor(thread, load)
    finally:
        closing = loop.run_in_executor(thread, opened.close)
        thread.shutdown(wait=False)
        await asyncio.shield(closing)


def _now() -> int:
    return int(time.time())
