"""One sync per device, shared by every process that uses it.

A sync consumes the device's to-device messages, so two would steal from each other. The holder of
a file lock syncs, and passes each batch to the others over loopback. When it exits, one of them
takes the lock and goes on from the last token that it saw.
"""

import asyncio
import contextlib
import hashlib
import logging
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock
import msgspec

from worldroom.matrix.errors import LoggedOut, Unreachable
from worldroom.matrix.session import Session
from worldroom.matrix.sync import LONG_POLL_S, Batch, sync_until_logged_out

_POLL_S = 0.05
_REGROUP_S = 0.3
"""A new holder waits this long, so that the others are connected before its first batch."""
_MAX_BACKLOG_BYTES = 64 * 1024 * 1024
_HANDSHAKE_S = 5.0
_HOLDER_SILENT = (
    "Another worldroom process on this login has stopped answering. If you suspended it, "
    "resume or end it."
)

log = logging.getLogger(__name__)


class _Doorway(msgspec.Struct):
    """Two secrets, since a dead holder's port may be a stranger's by now."""

    port: int
    password: str
    reply: str


class Inbox:
    def __init__(self, session: Session, private_folder: Path) -> None:
        self.problem: str | None = None
        """Why the latest sync failed."""
        self._session = session
        device = f"{session.user_id} {session.device_id}"
        name = hashlib.sha256(device.encode()).hexdigest()[:16]
        self._lock = filelock.FileLock(private_folder / f"{name}.lock", thread_local=False)
        self._doorway_file = private_folder / f"{name}.json"
        self._since: str | None = None
        self._logged_out = False
        self._heard = asyncio.Event()
        self._listeners: list[Callable[[Batch], None]] = []
        self._others: set[asyncio.StreamWriter] = set()

    @contextlib.contextmanager
    def listening(self, listener: Callable[[Batch], None]) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    async def wait_until_live(self) -> None:
        """From its return on, listeners miss nothing."""
        try:
            await asyncio.wait_for(self._heard.wait(), LONG_POLL_S)
        except TimeoutError:
            slow = "The homeserver did not answer a sync in time. Try again later."
            raise Unreachable(slow if self._lock.is_locked else _HOLDER_SILENT) from None
        if self._logged_out:
            raise LoggedOut
        if self._since is None:
            raise Unreachable(self.problem)

    async def run(self) -> None:
        while not self._logged_out:
            try:
                self._lock.acquire(blocking=False)
            except filelock.Timeout:
                await self._read_from_holder()
                await asyncio.sleep(_POLL_S)
                continue
            try:
                await self._hold()
            finally:
                self._lock.release()

    async def _hold(self) -> None:
        password, reply = secrets.token_hex(16), secrets.token_hex(16)

        async def greet(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with contextlib.suppress(OSError, asyncio.IncompleteReadError):
                offered = await asyncio.wait_for(reader.readexactly(len(password)), _HANDSHAKE_S)
                if secrets.compare_digest(offered, password.encode()) and server.is_serving():
                    self._others.add(writer)
                    writer.write(reply.encode())
                    if self._heard.is_set():
                        self._pass_on(Batch(self._since, problem=self.problem, gap=True), writer)
                    return
            writer.close()

        server = await asyncio.start_server(greet, "127.0.0.1", 0)
        try:
            port = server.sockets[0].getsockname()[1]
            doorway = msgspec.json.encode(_Doorway(port, password, reply))
            self._doorway_file.touch(mode=0o600)
            await asyncio.to_thread(self._doorway_file.write_bytes, doorway)
            if self._since is not None:
                await asyncio.sleep(_REGROUP_S)
            await sync_until_logged_out(self._session, self._since, self._deliver)
        finally:
            server.close()
            while self._others:
                self._others.pop().close()

    async def _read_from_holder(self) -> None:
        """Returns when the holder has gone, or is not ready yet."""
        with contextlib.suppress(OSError, ValueError, EOFError, msgspec.DecodeError):
            saved = await asyncio.to_thread(self._doorway_file.read_bytes)
            doorway = msgspec.json.decode(saved, type=_Doorway)
            reader, writer = await asyncio.open_connection(
                "127.0.0.1", doorway.port, limit=_MAX_BACKLOG_BYTES
            )
            with contextlib.closing(writer):
                writer.write(doorway.password.encode())
                reply = doorway.reply.encode()
                if await asyncio.wait_for(reader.readexactly(len(reply)), _HANDSHAKE_S) != reply:
                    return
                while True:
                    try:
                        line = await asyncio.wait_for(reader.readline(), 3 * LONG_POLL_S)
                    except TimeoutError:
                        log.warning(_HOLDER_SILENT)
                        self._deliver(Batch(self._since, problem=_HOLDER_SILENT))
                    else:
                        self._deliver(msgspec.json.decode(line, type=Batch))

    def _deliver(self, batch: Batch) -> None:
        self._since, self.problem, self._logged_out = batch.since, batch.problem, batch.logged_out
        self._heard.set()
        for writer in list(self._others):
            self._pass_on(batch, writer)
        for listener in list(self._listeners):
            try:
                listener(batch)
            except Exception:
                log.exception("A sync listener failed. The others go on.")

    def _pass_on(self, batch: Batch, writer: asyncio.StreamWriter) -> None:
        if writer.is_closing() or writer.transport.get_write_buffer_size() > _MAX_BACKLOG_BYTES:
            self._others.discard(writer)
            writer.transport.abort()
        else:
            writer.write(msgspec.json.encode(batch) + b"\n")
