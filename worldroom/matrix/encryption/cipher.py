"""All the encryption of one device, for as long as this process holds its lock."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from dataclasses import dataclass

from worldroom.matrix.chores import Chores
from worldroom.matrix.device_files import DeviceFiles
from worldroom.matrix.encryption.cross_signing import KEYS_ELSEWHERE, cross_sign
from worldroom.matrix.encryption.directory import Directory
from worldroom.matrix.encryption.keyring import Keyring, open_keyring
from worldroom.matrix.encryption.reader import Reader
from worldroom.matrix.encryption.sender import Sender
from worldroom.matrix.encryption.store import KeysLost
from worldroom.matrix.orders import CrossSign, Decrypt, Order, Outcome, SendEvent, SendSignal
from worldroom.matrix.session import Session
from worldroom.matrix.sync import ChatLine, Sealed, ToDevice, Unsealed
from worldroom.replication.signals import ALL_DEVICES
from worldroom.worlds.errors import WorldroomError

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Parts:
    keyring: Keyring
    sender: Sender
    reader: Reader


class Cipher:
    """A device that has never entered an encrypted world has no keys, and does no work here."""

    def __init__(
        self, session: Session, files: DeviceFiles, deliver: Callable[[Unsealed], None]
    ) -> None:
        self._session = session
        self._files = files
        self._deliver = deliver
        self._chores = Chores()
        self._stack = contextlib.AsyncExitStack()
        self._opening = asyncio.Lock()
        self._signing = asyncio.Lock()
        self._parts: _Parts | None = None
        self._has_looked = False
        self._upkeep: asyncio.Task[None] | None = None

    async def aclose(self) -> None:
        try:
            await self._chores.aclose()
        finally:
            await self._stack.aclose()

    async def unseal(self, sealed: Sealed) -> list[Unsealed]:
        if not self._has_looked:
            self._has_looked = True
            await self._open_if_used_before()
        if (parts := self._parts) is None:
            return []
        unsealed = await parts.reader.read(sealed)
        if not sealed.is_backlog and (self._upkeep is None or self._upkeep.done()):
            self._upkeep = self._chores.start(self._keep_up(parts.keyring, sealed))
        return unsealed

    async def carry_out(self, order: Order) -> Outcome:
        try:
            return Outcome(lines=await self._obey(order))
        except WorldroomError as error:
            return Outcome.of(error)
        except Exception as error:  # with no answer, the order would be brought again and again
            log.debug("An order failed.", exc_info=True)
            kind = type(error).__name__  # its text could quote a message or a key
            return Outcome.of(WorldroomError(f"Encryption failed with {kind}. Try again later."))

    async def _obey(self, order: Order) -> list[ChatLine | None]:
        try:
            parts = await self._open()
            if not parts.keyring.is_published:
                await parts.keyring.publish()
        except KeysLost:
            with contextlib.suppress(OSError):
                await asyncio.to_thread(self._files.spent.touch, mode=0o600)
            if isinstance(order, CrossSign):
                raise KeysLost(KEYS_ELSEWHERE) from None
            raise
        match order:
            case SendEvent():
                await parts.sender.send_event(order)
            case SendSignal():
                await self._signal(parts.sender, order)
            case CrossSign():
                async with self._signing:
                    await cross_sign(self._session, self._files, parts.keyring, order.recovery)
            case Decrypt():
                return await asyncio.gather(*map(parts.reader.read_past, order.events))
        return []

    async def _signal(self, sender: Sender, order: SendSignal) -> None:
        """Each user apart, so that a silent server delays no probe of another."""
        me, devices = self._session.user_id, dict(order.devices)
        if devices.get(me) in (self._session.device_id, ALL_DEVICES):
            self._deliver(ToDevice(me, order.event_type, order.content, encrypted=True))
            if devices[me] != ALL_DEVICES:
                del devices[me]
        send = sender.signal_or_plain if order.or_plain else sender.signal
        sending = (send(*to, order.event_type, order.content) for to in devices.items())
        for outcome in await asyncio.gather(*sending, return_exceptions=True):
            if outcome is not None:
                raise outcome

    async def _keep_up(self, keyring: Keyring, sealed: Sealed) -> None:
        if not (keyring.is_published or keyring.is_displaced):
            await keyring.publish()
        await keyring.replenish(sealed.one_time_keys, sealed.fallback_used)

    async def _open_if_used_before(self) -> None:
        """Room keys come whichever world we are in, and only once."""
        if await asyncio.to_thread(self._files.keys.exists):
            try:
                await self._open()
            except WorldroomError as error:
                log.warning("Encrypted worlds cannot be entered. %s", error)

    async def _open(self) -> _Parts:
        async with self._opening:
            if self._parts is None:
                opening = open_keyring(self._session, self._files.keys)
                keyring = await self._stack.enter_async_context(opening)
                directory = Directory(self._session, self._chores)
                sender = Sender(self._session, keyring, directory)
                reader = Reader(keyring, directory, sender, self._chores, self._deliver)
                self._parts = _Parts(keyring, sender, reader)
            return self._parts
