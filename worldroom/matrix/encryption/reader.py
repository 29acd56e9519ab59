"""Reading what a sync brings. Decrypting is local; checking a sender may take the network."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from worldroom.matrix.chores import Chores
from worldroom.matrix.encryption.directory import Directory
from worldroom.matrix.encryption.keyring import Keyring
from worldroom.matrix.encryption.megolm import ROOM_KEY, NoKey, Plain
from worldroom.matrix.encryption.olm import Opened
from worldroom.matrix.encryption.sender import DUMMY, Sender
from worldroom.matrix.encryption.signatures import Device
from worldroom.matrix.sync import (
    CALL_TYPES,
    ChatLine,
    Sealed,
    SealedEvent,
    ToDevice,
    Unsealed,
    is_shallow,
    read_chat,
)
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
            if not (sealed.is_backlog and each.payload and each.payload.type in CALL_TYPES)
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

    async def read_past(self, event: SealedEvent) -> ChatLine | None:
        """Waits for no key, and hands nothing on. Raises if devices cannot be fetched."""
        try:
            plain = await self._keyring.use(partial(self._keyring.megolm.decrypt, event))
        except NoKey:
            plain = None
        return await self._checked(event, plain)

    def _open(self, events: list[dict[str, Any]]) -> list[Opened]:
        rest = []
        for opened in filter(None, map(self._keyring.olm.decrypt, events)):
            if (payload := opened.payload) and payload.type == ROOM_KEY:
                keys = opened.sender_key, payload.keys.ed25519
                self._keyring.megolm.take_key(opened.sender, *keys, payload.content)
            elif payload is None or payload.type == DUMMY or payload.type in CALL_TYPES:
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
        is_noticed = False
        try:
            plain = await self._decrypt_once_keyed(event, NOTICE_AFTER_S)
        except TimeoutError:
            self._hand_on((event.room_id, _unreadable(event)))
            is_noticed = True
            try:
                plain = await self._decrypt_once_keyed(event, KEY_WAIT_S - NOTICE_AFTER_S)
            except TimeoutError:
                return None
        try:
            line = await self._checked(event, plain)
        except WorldroomError:
            line = _unreadable(event)
        if line is None or (is_noticed and line == _unreadable(event)):
            return None
        return event.room_id, line

    async def _decrypt_once_keyed(self, event: SealedEvent, wait_s: float) -> Plain | None:
        deadline = asyncio.get_running_loop().time() + wait_s
        while True:
            key_came = self._key_came.setdefault(event.sender, asyncio.Event())
            try:
                return await self._keyring.use(partial(self._keyring.megolm.decrypt, event))
            except NoKey:
                async with asyncio.timeout_at(deadline):
                    await key_came.wait()

    async def _checked(self, event: SealedEvent, plain: Plain | None) -> ChatLine | None:
        """None for what is no message."""
        if plain is None:
            return _unreadable(event)
        line = read_chat(event.sender, plain.type, plain.content, encrypted=True, event=event)
        keys = plain.curve25519, plain.ed25519
        if line is None or await self._directory.find(
            event.sender, lambda device: (device.curve25519, device.ed25519) == keys
        ):
            return line
        return _unreadable(event)


def _unreadable(event: SealedEvent) -> ChatLine:
    return ChatLine(event.sender, UNREADABLE, encrypted=True)


def _could_send(opened: Opened, device: Device) -> bool:
    payload = opened.payload
    if device.curve25519 != opened.sender_key:
        return False
    return payload is None or (
        device.ed25519 == payload.keys.ed25519
        and (payload.type == DUMMY or device.device_id == payload.content.get("device_id"))
    )
