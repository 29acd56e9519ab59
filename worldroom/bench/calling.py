"""How a generated peer finds and calls the host: through the homeserver, as any client does."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator

from worldroom.client.background import in_background
from worldroom.matrix import rooms
from worldroom.matrix.login import Login
from worldroom.matrix.session import Session
from worldroom.matrix.signalling import send_signal
from worldroom.matrix.sync import Batch, sync_until_logged_out
from worldroom.replication import signals
from worldroom.replication.messages import Address, new_visit
from worldroom.replication.signals import Accept, Hangup, Invite, Probe, Signal, Status
from worldroom.worlds.errors import Refused

_PROBE_WAITS_S = (0.5, 5.0)
"""The first and the longest, as docs/protocol.md has them."""


class Caller:
    def __init__(self, session: Session, room_id: str) -> None:
        visit = new_visit(session.user_id, secrets.token_hex(4))
        self.me = Address(session.user_id, session.device_id, visit)
        self._session = session
        self._room_id = room_id
        self._live = asyncio.Event()
        self._host: asyncio.Future[Address] = asyncio.Future()
        self._reply: asyncio.Future[Accept | Hangup] = asyncio.Future()

    async def find_host(self, bot: str) -> None:
        await self._live.wait()
        await rooms.read_state(self._session, self._room_id)
        wait_s, longest_s = _PROBE_WAITS_S
        while not self._host.done():
            await self._send({bot: signals.ALL_DEVICES}, None, Probe())
            await asyncio.wait([self._host], timeout=wait_s)
            wait_s = min(2 * wait_s, longest_s)

    async def call(self, offer: str) -> str:
        """Raises Refused."""
        host = self._host.result()
        invite = Invite(signals.Description("offer", offer), call_id=self.me.visit)
        await self._send({host.user_id: host.device_id}, host.visit, invite)
        if isinstance(reply := await self._reply, Hangup):
            raise Refused(reply.message or reply.code)
        return reply.answer.sdp

    def hear(self, batch: Batch) -> None:
        if batch.problem is None:
            self._live.set()
        for raw in batch.signals:
            envelope, signal = signals.pull_signal(raw.type, raw.content)
            if envelope.for_visit != self.me.visit:
                continue
            if isinstance(signal, Status) and not (signal.waking or self._host.done()):
                self._host.set_result(Address(raw.sender, envelope.device_id, envelope.visit))
            elif isinstance(signal, Accept | Hangup) and not self._reply.done():
                self._reply.set_result(signal)

    async def _send(self, devices: dict[str, str], for_visit: str | None, signal: Signal) -> None:
        content = signals.push_signal(self._room_id, self.me, for_visit, signal)
        await send_signal(self._session, devices, signal.event_type, content)


@contextlib.asynccontextmanager
async def syncing(login: Login, room_id: str) -> AsyncIterator[Caller]:
    async with login.session() as session:
        caller = Caller(session, room_id)
        async with in_background(sync_until_logged_out(session, None, caller.hear)):
            yield caller
