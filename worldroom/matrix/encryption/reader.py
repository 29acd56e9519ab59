"""Reading what a sync brings. Decrypting is local; checking a sender may take the network."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from worldroom.matrix.chores import Chores
from worldroom.matrix.encryption.directory import Directory
from worldroom.matrix.encryption.keyring import Keyring
from worldroom.matrix.encryption.megolm import ROOM_KEY, NoKey
from worldroom.matrix.encryption.olm import Opened
from worldroom.matrix.encryption.sender import DUMMY, Sender
from worldroom.matrix.encryption.signatures import Device
from worldroom.matrix.sync import (
    ChatLine,
    Sealed,
    SealedEvent,
    ToDevice,
    Unsealed,
    is_shallow,
    read_chat,
)
from worldroom.replication.signals import SIGNAL_TYPES
from worldroom.worlds.errors import WorldroomError

UNREADABLE = "[a message that could not be decrypted]"
NOTICE_AFTER_S = 5.0
KEY_WAIT_S = 60.0
MAX_WAITING_EACH = 400
MAX_WAITING = 4000
"""Messages that wait for a key or a device: of one sender, and in all. More are dropped."""
MEND_EVERY_S = 30.0
"""For each device. The specification suggests an hour, which would keep someone out that long."""
_HOLD_SYNC_S = 0.2
"""What is read by then goes out with its batch, and so survives this process's exit."""
_HOLD_ORDER_S = 1.0
"""How long a message waits for the one before it."""
_OLD_KEY_WAIT_S = 1.0
"""An old message's key came with the backlog, if at all. One from just now may be on its way."""


class Reader:
    def __init__(
        self,
        keyring: Keyring,
        directory: Directory,
        sender: Sender,
        chores: Chores,
        deliver: Callable[[Unsealed], None],
    ) -> None:
        self._keyring = keyring
        self._directory = directory
        self._sender = sender
        self._chores = chores
        self._deliver = deliver
        self._gathered: list[Unsealed] | None = None
        self._last: dict[str, asyncio.Task[None]] = {}
        """Signals keep their order by sender, and chat by room."""
        self._waiting: Counter[str] = Counter()
        self._mended_at: dict[Device, float] = {}
        self._key_came: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        """By sender."""

    async def read(self, sealed: Sealed) -> list[Unsealed]:
        """What takes longer goes to `deliver`. On return, every room key is on disk."""
        self._directory.forget(sealed.changed_users)
        opened = []
        if sealed.to_device:
            opened = await self._keyring.use(partial(self._open, sealed.to_device))
        for event in sealed.to_device:
            if waiting := self._key_came.pop(str(event.get("sender")), None):
                waiting.set()
        started = [
            self._start(each.sender, each.sender, partial(self._read_olm, each))
            for each in opened
            if not (sealed.is_backlog and each.payload and each.payload.type in SIGNAL_TYPES)
        ]
        started += [
            self._start(each.sender, each.room_id, partial(self._read_chat, each))
            for each in sealed.events
        ]
        gathered = self._gathered = []
        try:
            if tasks := [task for task in started if task]:
                await asyncio.wait(tasks, timeout=_HOLD_SYNC_S)
        finally:
            self._gathered = None
        return gathered

    async def reread(self, events: list[SealedEvent]) -> list[ChatLine]:
        """In their order. What cannot be read, or is no message, is left out."""

        async def read(event: SealedEvent) -> Unsealed | None:
            with contextlib.suppress(TimeoutError):
                return await self._read_once_keyed(event, _OLD_KEY_WAIT_S, None)
            return None

        read_out = await asyncio.gather(*map(read, events))
        return [each[1] for each in read_out if isinstance(each, tuple)]

    def _open(self, events: list[dict[str, Any]]) -> list[Opened]:
        rest = []
        for opened in filter(None, map(self._keyring.olm.decrypt, events)):
            if (payload := opened.payload) and payload.type == ROOM_KEY:
                keys = opened.sender_key, payload.keys.ed25519
                self._keyring.megolm.take_key(opened.sender, *keys, payload.content)
            elif payload is None or payload.type == DUMMY or payload.type in SIGNAL_TYPES:
                rest.append(opened)
        return rest

    def _start(
        self, sender: str, lane: str, read: Callable[[], Awaitable[Unsealed | None]]
    ) -> asyncio.Task[None] | None:
        if self._waiting[sender] >= MAX_WAITING_EACH or self._waiting.total() >= MAX_WAITING:
            return None
        before = self._last.get(lane)

        async def in_turn() -> None:
            nonlocal before
            try:
                result = await read()
                if before:
                    await asyncio.wait([before], timeout=_HOLD_ORDER_S)
                if result:
                    self._hand_on(result)
            finally:
                before = None
                self._waiting -= Counter([sender])
                if self._last.get(lane) is task:
                    del self._last[lane]

        self._waiting[sender] += 1
        task = self._last[lane] = self._chores.start(in_turn())
        return task

    def _hand_on(self, result: Unsealed) -> None:
        if self._gathered is None:
            self._deliver(result)
        else:
            self._gathered.append(result)

    async def _read_olm(self, opened: Opened) -> Unsealed | None:
        payload = opened.payload
        device = await self._directory.find(opened.sender, partial(_could_send, opened))
        if device is None:
            return None
        if payload is None:
            await self._mend(device)
        elif payload.type == DUMMY:
            await self._sender.give_again(device)
        elif is_shallow(payload.content):
            return ToDevice(opened.sender, payload.type, payload.content, encrypted=True)
        return None

    async def _mend(self, device: Device) -> None:
        now = time.monotonic()
        self._mended_at = {
            each: at for each, at in self._mended_at.items() if now - at < MEND_EVERY_S
        }
        if device not in self._mended_at:
            self._mended_at[device] = now
            await self._sender.mend(device)

    async def _read_chat(self, event: SealedEvent) -> Unsealed | None:
        unreadable = event.room_id, ChatLine(event.sender, UNREADABLE, encrypted=True)
        with contextlib.suppress(TimeoutError):
            return await self._read_once_keyed(event, NOTICE_AFTER_S, unreadable)
        self._hand_on(unreadable)
        with contextlib.suppress(TimeoutError):
            return await self._read_once_keyed(event, KEY_WAIT_S - NOTICE_AFTER_S, None)
        return None

    async def _read_once_keyed(
        self, event: SealedEvent, wait_s: float, unreadable: Unsealed | None
    ) -> Unsealed | None:
        deadline = asyncio.get_running_loop().time() + wait_s
        while True:
            key_came = self._key_came.setdefault(event.sender, asyncio.Event())
            try:
                plain = await self._keyring.use(partial(self._keyring.megolm.decrypt, event))
                break
            except NoKey:
                async with asyncio.timeout_at(deadline):
                    await key_came.wait()
        if plain is None:
            return unreadable
        line = read_chat(event.sender, plain.type, plain.content, encrypted=True)
        if line is None:
            return None
        keys = plain.curve25519, plain.ed25519
        with contextlib.suppress(WorldroomError):
            if await self._directory.find(
                event.sender, lambda device: (device.curve25519, device.ed25519) == keys
            ):
                return event.room_id, line
        return unreadable


def _could_send(opened: Opened, device: Device) -> bool:
    payload = opened.payload
    if device.curve25519 != opened.sender_key:
        return False
    return payload is None or (
        device.ed25519 == payload.keys.ed25519
        and (payload.type == DUMMY or device.device_id == payload.content.get("device_id"))
    )
