"""Carries out a host's orders to an SFU, and tells the core what became of them."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from worldroom.replication.effects import OpenSfuCall, RouteSfuCall, SfuIsUp, SfuNews, SfuOrder
from worldroom.replication.errors import ProtocolError
from worldroom.replication.messages import SfuAnswer, SfuHangup, SfuOffer, SfuReply
from worldroom.webrtc.sfu import seam
from worldroom.webrtc.sfu.pool import Pool, Server

CONNECT_S = 6.0

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Booking:
    """A world's room. All of its calls are there, since an SFU forwards only within one."""

    server: Server
    room: seam.Room


@dataclass(slots=True)
class _Call:
    call: seam.Call
    task: asyncio.Task[None] | None = None
    is_up: bool = False
    reply: asyncio.Future[SfuReply] = field(default_factory=asyncio.Future)
    sources: tuple[int, ...] = ()
    rerouted: asyncio.Event = field(default_factory=asyncio.Event)
    """Orders that come faster than the SFU answers replace each other."""


class SfuDesk:
    def __init__(
        self, pool: Pool, room_id: str, tasks: asyncio.TaskGroup, tell: Callable[[SfuNews], None]
    ) -> None:
        self._pool = pool
        self._room_id = room_id
        self._tasks = tasks
        self._tell = tell
        self._booking: _Booking | None = None
        self._calls: dict[int, _Call] = {}

    def carry_out(self, order: SfuOrder) -> None:
        if isinstance(order, OpenSfuCall):
            self._open(order)
        elif (call := self._calls.get(order.call)) is None:
            return
        elif isinstance(order, SfuReply):
            call.reply.set_result(order)
        elif isinstance(order, RouteSfuCall):
            call.sources = order.sources
            call.rerouted.set()
        else:
            self._close(order.call)

    def close_all(self) -> None:
        for call_id in list(self._calls):
            self._close(call_id)

    def _open(self, order: OpenSfuCall) -> None:
        def hang_up() -> None:
            self._tell(SfuHangup(order.call))

        server = self._pool.choose(self._room_id)
        if server and not server.is_doubted and self._is_stranded():
            for call_id in list(self._calls):
                self._close(call_id)
                self._tell(SfuHangup(call_id))
        if server and self._booking is None:
            with contextlib.suppress(seam.SfuError):
                self._booking = _Booking(server, server.sfu.open_room())
        if self._booking is None:
            return hang_up()
        self._booking.server.calls += 1
        call = self._calls[order.call] = _Call(self._booking.room.call(order.speaks, hang_up))
        call.task = self._tasks.create_task(self._run(order.call, call, self._booking.server))

    def _is_stranded(self) -> bool:
        is_doubted = self._booking is not None and self._booking.server.is_doubted
        return is_doubted and not any(call.is_up for call in self._calls.values())

    def _close(self, call_id: int) -> None:
        call, booking = self._calls.pop(call_id), self._booking
        assert booking is not None and call.task is not None
        call.task.cancel()
        call.call.close()
        booking.server.calls -= 1
        if not self._calls:
            booking.room.close()
            self._booking = None

    async def _run(self, call_id: int, call: _Call, server: Server) -> None:
        """Whatever goes wrong here ends this call alone, and so silences all of its slots."""
        try:
            await self._connect(call_id, call, server)
            while True:
                await call.rerouted.wait()
                call.rerouted.clear()
                found = [self._calls.get(source) for source in call.sources]
                await call.call.route([each.call if each else None for each in found])
        except seam.SfuError as error:
            server.note_failed_call(str(error))
        except ProtocolError as error:
            server.note_failed_call(f"A follower cannot use {server.sfu.name}: {error}.")
        except Exception:
            log.warning("A call to %s failed.", server.sfu.name, exc_info=True)
        self._tell(SfuHangup(call_id))

    async def _connect(self, call_id: int, call: _Call, server: Server) -> None:
        self._tell(SfuOffer(call_id, await call.call.offer()))
        reply = await call.reply
        if answer := await call.call.connect(reply.answer, reply.offer):
            self._tell(SfuAnswer(call_id, answer))
        try:
            async with asyncio.timeout(CONNECT_S):
                await call.call.wait_until_up()
        except TimeoutError:
            raise seam.SfuError(
                f"A follower did not get through to {server.sfu.name} in {CONNECT_S:.0f} s. If "
                "none does, open its UDP ports, and behind NAT give it its public address."
            ) from None
        call.is_up = True
        server.note_good_call()
        self._tell(SfuIsUp(call_id))
