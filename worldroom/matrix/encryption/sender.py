"""Sending by Olm to devices, and by Megolm to rooms."""

import asyncio
import secrets
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import msgspec
import vodozemac

from worldroom.matrix import rooms
from worldroom.matrix.encryption.directory import (
    REMOTE_TIMEOUT_MS,
    SILENT_SERVER_S,
    Directory,
    members,
    server_of,
)
from worldroom.matrix.encryption.keyring import Keyring
from worldroom.matrix.encryption.megolm import ROOM_KEY, RoomKey
from worldroom.matrix.encryption.signatures import MEGOLM, ONE_TIME_KEY, Device
from worldroom.matrix.orders import SendEvent
from worldroom.matrix.session import Session, v3
from worldroom.matrix.signalling import send_signal
from worldroom.matrix.sync import ENCRYPTED
from worldroom.replication.signals import ALL_DEVICES
from worldroom.worlds.errors import Refused

MAX_READERS = 5000
"""Members of a room that one message is encrypted for."""
DUMMY = "m.dummy"
_RELATION = "m.relates_to"
_DEVICES_PER_REQUEST = 50
_NO_DEVICES_S = 2.0
"""How long a probe believes that a user has no keys: a host may be making its first."""


@dataclass(slots=True)
class _Outbound:
    """Never saved: whoever holds the lock next starts another."""

    session: vodozemac.GroupSession = field(default_factory=vodozemac.GroupSession)
    made_at: float = field(default_factory=time.time)
    given: dict[Device, RoomKey] = field(default_factory=dict)
    """Each reads from where the session stood when it was given the key."""

    def serves(self, order: SendEvent, readers: list[Device]) -> bool:
        return (
            self.session.message_index < order.rotation_messages
            and 0 <= (time.time() - self.made_at) * 1000 < order.rotation_ms
            and self.given.keys() <= set(readers)
        )


class Sender:
    def __init__(self, session: Session, keyring: Keyring, directory: Directory) -> None:
        self._session = session
        self._keyring = keyring
        self._olm = keyring.olm
        self._directory = directory
        self._outbound: dict[str, _Outbound] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._silent_until: dict[str, float] = {}

    async def signal(
        self, user_id: str, device_id: str, event_type: str, content: dict[str, Any]
    ) -> None:
        """A device without keys gets nothing, and neither does this one."""
        if device_id == ALL_DEVICES:
            listed = partial(self._directory.devices, [user_id])
            devices = await listed() or await listed(_NO_DEVICES_S)
        else:
            found = await self._directory.find(user_id, lambda each: each.device_id == device_id)
            devices = [found] if found else []
        devices = [device for device in devices if device != self._olm.me]
        async with self._turn(user_id):  # or a burst would claim a key for each of its signals
            await self._claim(await self._keyring.use(partial(self._olm.strangers, devices)))
        await self._send(devices, event_type, content)

    async def signal_or_plain(
        self, user_id: str, device_id: str, event_type: str, content: dict[str, Any]
    ) -> None:
        devices = await self._directory.devices([user_id], _NO_DEVICES_S)
        if any(device.device_id == device_id for device in devices):
            await self.signal(user_id, device_id, event_type, content)
        else:
            await send_signal(self._session, {user_id: device_id}, event_type, content)

    async def mend(self, device: Device) -> None:
        """Starts a new session with a device whose message could not be read."""
        await self._claim([device])
        await self._send([device], DUMMY, {})

    async def give_again(self, device: Device) -> None:
        """To a device that has had to mend its session, and may have lost room keys in it."""
        for outbound in list(self._outbound.values()):
            if key := outbound.given.get(device):
                await self._send([device], ROOM_KEY, msgspec.structs.asdict(key))

    async def send_event(self, order: SendEvent) -> None:
        room_id, me = order.room_id, self._olm.me
        async with self._turn(room_id):
            readers = await self._directory.devices(await self._readers(room_id))
            # Out of the table meanwhile: if sharing fails, nobody knows who has the key.
            outbound = self._outbound.pop(room_id, None)
            if outbound is None or not outbound.serves(order, readers):
                outbound = _Outbound()
            await self._share(room_id, outbound, [each for each in readers if each != me])
            self._outbound[room_id] = outbound
            hidden = dict(order.content)
            # Homeservers gather replies and threads by it, so it goes in the clear.
            relation = {_RELATION: hidden.pop(_RELATION)} if _RELATION in hidden else {}
            payload = {"type": order.event_type, "room_id": room_id, "content": hidden}
            content = relation | {
                "algorithm": MEGOLM,
                "session_id": outbound.session.session_id,
                "ciphertext": outbound.session.encrypt(msgspec.json.encode(payload)).to_base64(),
                "sender_key": me.curve25519,
                "device_id": me.device_id,
            }
            path = v3("rooms", room_id, "send", ENCRYPTED, order.transaction_id)
            await self._session.request("PUT", path, content)

    async def _readers(self, room_id: str) -> list[str]:
        """Asked each time, since sync may not have told yet of someone who just came or went."""
        path = v3("rooms", room_id, "members") + "?not_membership=leave"
        by_membership = defaultdict(list)
        for event in (await self._session.request("GET", path))["chunk"]:
            by_membership[event["content"].get("membership")].append(event["state_key"])
        readers, invited = by_membership["join"], by_membership["invite"]
        if invited:
            history = await rooms.read_event(self._session, room_id, "m.room.history_visibility")
            readers += invited if history.get("history_visibility") != "joined" else []
        if len(readers) > MAX_READERS:
            raise Refused(f"Chat is encrypted for {MAX_READERS:,} members at most. Use Element.")
        return readers

    async def _share(self, room_id: str, outbound: _Outbound, readers: list[Device]) -> None:
        session, me = outbound.session, self._olm.me
        key = RoomKey(MEGOLM, room_id, session.session_id, session.session_key.to_base64())
        content = msgspec.structs.asdict(key)
        if session.message_index == 0:
            take = self._keyring.megolm.take_key
            await self._keyring.use(partial(take, me.user_id, me.curve25519, me.ed25519, content))
        lacking = [device for device in readers if device not in outbound.given]
        for start in range(0, len(lacking), _DEVICES_PER_REQUEST):
            some = lacking[start : start + _DEVICES_PER_REQUEST]
            strangers = await self._keyring.use(partial(self._olm.strangers, some))
            await self._claim([each for each in strangers if not self._is_silent(each)])
            outbound.given |= dict.fromkeys(await self._send(some, ROOM_KEY, content), key)

    async def _claim(self, devices: list[Device]) -> None:
        if not devices:
            return
        wanted = _by_user(dict.fromkeys(devices, ONE_TIME_KEY))
        asked = {"one_time_keys": wanted, "timeout": REMOTE_TIMEOUT_MS}
        reply = await self._session.request("POST", v3("keys", "claim"), asked)
        for server in members(reply, "failures"):
            self._silent_until[server] = time.monotonic() + SILENT_SERVER_S
        got = members(reply, "one_time_keys")
        claimed = {
            device: key
            for device in devices
            for key in members(members(got, device.user_id), device.device_id).values()
        }
        await self._keyring.use(partial(self._olm.start_sessions, claimed))

    async def _send(
        self, devices: list[Device], event_type: str, content: dict[str, Any]
    ) -> list[Device]:
        """Returns those that it went to."""
        sealed = await self._keyring.use(partial(self._olm.encrypt, devices, event_type, content))
        if sealed:
            path = v3("sendToDevice", ENCRYPTED, secrets.token_hex(12))
            await self._session.request("PUT", path, {"messages": _by_user(sealed)})
        return list(sealed)

    def _is_silent(self, device: Device) -> bool:
        return time.monotonic() < self._silent_until.get(server_of(device.user_id), 0)

    def _turn(self, user_or_room: str) -> asyncio.Lock:
        return self._turns.setdefault(user_or_room, asyncio.Lock())


def _by_user(values: dict[Device, Any]) -> dict[str, dict[str, Any]]:
    nested: dict[str, dict[str, Any]] = defaultdict(dict)
    for device, value in values.items():
        nested[device.user_id][device.device_id] = value
    return nested
