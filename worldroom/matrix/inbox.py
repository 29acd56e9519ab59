"""One sync per device, shared by every process that uses it.

A sync consumes the device's to-device messages, so two would steal from each other. The holder of
a file lock syncs, and passes each batch to the others over loopback. When it exits, one of them
takes the lock and goes on from the last token that it saw.

The holder alone uses the device's encryption keys, so the others bring it orders for what must be
encrypted: one connection for each, with one line each way.
"""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import AsyncIterator, Callable, Iterator

import filelock
import msgspec

from worldroom.matrix.chores import Chores
from worldroom.matrix.device_files import DeviceFiles
from worldroom.matrix.encryption.cipher import Cipher
from worldroom.matrix.errors import LoggedOut, Unreachable
from worldroom.matrix.orders import Decrypt, Order, Outcome
from worldroom.matrix.session import Session
from worldroom.matrix.sync import (
    LONG_POLL_S,
    Batch,
    ChatLine,
    SealedEvent,
    Unsealed,
    sync_until_logged_out,
)
from worldroom.worlds.errors import WorldroomError

_POLL_S = 0.05
_DISK_RETRY_S = 2.0
_REGROUP_S = 0.3
"""A new holder waits this long, so that the others are connected before its first batch."""
_MAX_BACKLOG_BYTES = 64 * 1024 * 1024
_HANDSHAKE_S = 5.0
_ORDER_S = 90.0
_MAX_ORDER_BYTES = 4 * 1024 * 1024
_EVENTS_PER_ORDER = 50
"""Each is 64 KiB at most."""
_ORDERS: msgspec.json.Decoder[Order] = msgspec.json.Decoder(Order)
_HOLDER_OLD = "Another version of worldroom is running on this login. Restart it."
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
    order_password: str = ""


class Inbox:
    def __init__(self, session: Session, files: DeviceFiles) -> None:
        self.problem: str | None = None
        """Why the latest sync failed."""
        self._session = session
        self._files = files
        self._lock = filelock.FileLock(files.lock, thread_local=False)
        self._cipher: Cipher | None = None
        """While we hold the lock."""
        self._orders = Chores()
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
            raise LoggedOut(self.problem)
        if self._since is None:
            raise Unreachable(self.problem)

    async def order(self, order: Order) -> Outcome:
        """Has the holder carry it out: the next one, if this one exits before it has answered."""
        try:
            async with asyncio.timeout(_ORDER_S):
                while not self._logged_out:
                    ask = self._carry_out if self._lock.is_locked else self._ask_holder
                    if outcome := await ask(order):
                        outcome.check()
                        return outcome
                    await asyncio.sleep(_POLL_S)
        except TimeoutError:
            slow = "The homeserver did not take an encrypted message in time. Try again later."
            raise Unreachable(slow if self._lock.is_locked else _HOLDER_SILENT) from None
        raise LoggedOut(self.problem)

    async def decrypt(self, events: list[SealedEvent]) -> list[ChatLine | None]:
        """Older events, checked as new ones are. None stands for one that is no message."""
        await self.wait_until_live()  # by then, the room keys that waited for us are on disk
        lines = []
        for start in range(0, len(events), _EVENTS_PER_ORDER):
            lines += (await self.order(Decrypt(events[start : start + _EVENTS_PER_ORDER]))).lines
        return lines

    async def run(self) -> None:
        while not self._logged_out:
            try:
                with self._lock.acquire(blocking=False):
                    await self._hold()
            except filelock.Timeout:
                await self._read_from_holder()
                await asyncio.sleep(_POLL_S)
            except OSError as error:
                problem = (
                    f"Cannot write in {self._files.folder}: {error.strerror}. Fix that, or set "
                    "WORLDROOM_DATA_DIR to another folder."
                )
                self._deliver(Batch(self._since, problem=problem))
                await asyncio.sleep(_DISK_RETRY_S)

    async def _hold(self) -> None:
        password, reply, order_password = (secrets.token_hex(16) for _ in range(3))
        cipher = Cipher(self._session, self._files, self._deliver_late)

        async def greet(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with contextlib.suppress(OSError, asyncio.IncompleteReadError):
                offered = await asyncio.wait_for(reader.readexactly(len(password)), _HANDSHAKE_S)
                if secrets.compare_digest(offered, password.encode()) and server.is_serving():
                    self._others.add(writer)
                    writer.write(reply.encode())
                    if self._heard.is_set():
                        self._pass_on(Batch(self._since, problem=self.problem, gap=True), writer)
                    return
                if secrets.compare_digest(offered, order_password.encode()) and self._cipher:
                    writer.write(reply.encode())
                    serving = self._orders.start(_serve_order(self._cipher, reader, writer))
                    serving.add_done_callback(lambda _: writer.close())
                    return
            writer.close()

        server = await asyncio.start_server(greet, "127.0.0.1", 0, limit=_MAX_ORDER_BYTES)
        async with contextlib.aclosing(cipher), contextlib.aclosing(self._orders):
            try:
                port = server.sockets[0].getsockname()[1]
                doorway = msgspec.json.encode(_Doorway(port, password, reply, order_password))
                self._files.doorway.touch(mode=0o600)
                await asyncio.to_thread(self._files.doorway.write_bytes, doorway)
                if self._since is not None:
                    await asyncio.sleep(_REGROUP_S)
                self._cipher = cipher
                await sync_until_logged_out(
                    self._session, self._since, self._deliver, cipher.unseal
                )
            finally:
                self._cipher = None
                server.close()
                while self._others:
                    self._others.pop().close()

    @contextlib.asynccontextmanager
    async def _call_holder(
        self, *, with_order: bool
    ) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
        saved = await asyncio.to_thread(self._files.doorway.read_bytes)
        doorway = msgspec.json.decode(saved, type=_Doorway)
        reader, writer = await asyncio.open_connection(
            "127.0.0.1", doorway.port, limit=_MAX_BACKLOG_BYTES
        )
        with contextlib.closing(writer):
            password = doorway.order_password if with_order else doorway.password
            if not password:
                raise WorldroomError(_HOLDER_OLD)
            writer.write(password.encode())
            reply = doorway.reply.encode()
            if await asyncio.wait_for(reader.readexactly(len(reply)), _HANDSHAKE_S) != reply:
                raise ConnectionRefusedError
            yield reader, writer

    async def _carry_out(self, order: Order) -> Outcome | None:
        """None if we are not ready yet, or give up the lock meanwhile."""
        if self._cipher is None:
            return None
        work = self._orders.start(self._cipher.carry_out(order))
        try:
            await asyncio.wait([work])
        finally:
            work.cancel()
        return None if work.cancelled() else work.result()

    async def _ask_holder(self, order: Order) -> Outcome | None:
        """None if the holder has gone, or is not ready yet."""
        line = msgspec.json.encode(order) + b"\n"
        with contextlib.suppress(OSError, ValueError, EOFError, msgspec.DecodeError):
            async with self._call_holder(with_order=True) as (reader, writer):
                writer.write(line)
                return msgspec.json.decode(await reader.readline(), type=Outcome)
        return None

    async def _read_from_holder(self) -> None:
        """Returns when the holder has gone, or is not ready yet."""
        with contextlib.suppress(OSError, ValueError, EOFError, msgspec.DecodeError):
            async with self._call_holder(with_order=False) as (reader, _):
                while True:
                    try:
                        async with asyncio.timeout(3 * LONG_POLL_S):
                            line = await reader.readline()
                    except TimeoutError:
                        log.warning(_HOLDER_SILENT)
                        self._deliver(Batch(self._since, problem=_HOLDER_SILENT))
                    else:
                        self._deliver(msgspec.json.decode(line, type=Batch))

    def _deliver_late(self, unsealed: Unsealed) -> None:
        if self._since is not None and not self._logged_out:
            self._deliver(Batch(self._since, problem=self.problem).including([unsealed]))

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


async def _serve_order(
    cipher: Cipher, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    try:
        outcome = await cipher.carry_out(_ORDERS.decode(await reader.readline()))
    except (OSError, ValueError, msgspec.DecodeError):
        outcome = Outcome.of(WorldroomError(_HOLDER_OLD))
    writer.write(msgspec.json.encode(outcome) + b"\n")
