"""Someone in a bridged call, with no browser: the bridge's own parts, turned round."""

import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any

from worldroom.client.account import Account
from worldroom.matrix import rooms
from worldroom.matrix.signalling import send_signal
from worldroom.matrix.state import CALL_MEMBER
from worldroom.matrix.sync import Batch
from worldroom.thirdroom import wire
from worldroom.thirdroom.connection import Connection
from worldroom.thirdroom.line import Line
from worldroom.thirdroom.membership import Device
from worldroom.thirdroom.signals import pull_signal
from worldroom.worlds import space
from worldroom.worlds.space import Vec3


class Visitor:
    def __init__(self, account: Account, room_id: str, host: str) -> None:
        self.user_id = account.session.user_id
        self.connection: Connection | None = None
        self.voice_packets = 0
        self.on_data: Callable[[bytes], None] = lambda _: None
        self._account, self._room_id, self._host = account, room_id, host

    async def run(self) -> None:
        """Until it is cancelled."""
        us = Device("conf", self.user_id, self._account.session.device_id, "s1")
        line = Line(us, await self._join(us), self._post, self._connect)

        def hear(batch: Batch) -> None:
            for message in batch.signals_of("conf"):
                if found := pull_signal("conf", message):
                    line.hear(found[1])

        with self._account.listening(hear):
            await line.run()

    def put(self, local_id: int, prefab: str, position: Vec3, *, is_new: bool = True) -> int:
        """Makes or moves an entity, and returns its network ID."""
        nid = wire.nid_of(local_id, self.user_id)
        push = wire.push_greeting if is_new else wire.push_changes
        self.send(push({nid: wire.Shown(prefab, position, space.UPRIGHT)}, 0))
        return nid

    def send(self, data: bytes) -> None:
        if self.connection:
            self.connection.send(data)

    async def _join(self, us: Device) -> Device:
        """Returns the host's device, once that has joined too."""
        entry = {"device_id": us.device_id, "session_id": us.session_id, "expires_ts": 2**50}
        content = {"m.calls": [{"m.call_id": us.conference, "m.devices": [entry]}]}
        session = self._account.session
        async with self._account.follow(self._room_id) as watch:
            await rooms.write_event(session, self._room_id, CALL_MEMBER, us.user_id, content)
            await watch.until(lambda state: state.content(CALL_MEMBER, self._host))
            [hosts] = watch.state.content(CALL_MEMBER, self._host)["m.calls"][0]["m.devices"]
        return Device(us.conference, self._host, hosts["device_id"], hosts["session_id"])

    async def _post(self, to: Device, kind: str, content: dict[str, Any], _: object) -> None:
        await send_signal(self._account.session, {to.user_id: to.device_id}, kind, content)

    @contextlib.asynccontextmanager
    async def _connect(self, _: Device) -> AsyncIterator[Connection]:
        self.connection = connection = Connection(self._account.ice, [])
        connection.on_voice, connection.on_data = self._count, self.on_data
        try:
            yield connection
        finally:
            self.connection = None
            await connection.close()

    def _count(self, _: object) -> None:
        self.voice_packets += 1
