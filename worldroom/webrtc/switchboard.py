"""Turns call signals, in any order and any number of times, into links."""

import asyncio
import logging
import secrets
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, TypeAlias

from worldroom.replication.effects import Channel
from worldroom.replication.errors import ProtocolError
from worldroom.replication.messages import Address, Bye
from worldroom.replication.signals import (
    Accept,
    CallSignal,
    Candidates,
    Description,
    Hangup,
    Invite,
)
from worldroom.replication.voice.packets import VoicePacket
from worldroom.webrtc.batching import VoiceBatches
from worldroom.webrtc.ice import IceSettings
from worldroom.webrtc.link import MAX_CANDIDATES, Link
from worldroom.webrtc.status import Connection
from worldroom.worlds.errors import WorldroomError

CallKey: TypeAlias = tuple[Address, str]

SETUP_GAP_S = 0.25
"""Between the calls of one account. Setting one up costs the loop some milliseconds."""
_REMEMBERED_CALLS = 1024
_MAX_EARLY_CALLS = 64

log = logging.getLogger(__name__)


class Owner(Protocol):
    def admit(self, caller: Address, version: int) -> int | Bye: ...
    def link_opened(self, link_id: int) -> None: ...
    def link_data(self, link_id: int, channel: Channel, data: bytes) -> None: ...
    def link_voice(self, link_id: int, slot: int, packet: VoicePacket) -> None: ...
    def link_ended(self, link_id: int, why: Bye) -> None: ...
    def signal(self, to: Address, signal: CallSignal) -> None: ...


class Plug(Protocol):
    """The far end of a link that stays within this process."""

    def take_data(self, channel: Channel, data: bytes) -> None: ...
    def take_voice(self, slot: int, packet: VoicePacket) -> None: ...
    def unplug(self, why: Bye) -> None: ...


@dataclass(slots=True)
class _Call:
    key: CallKey
    link_id: int
    link: Link | None = None
    task: asyncio.Task[None] | None = None
    opened: bool = False
    answer: asyncio.Future[str] = field(default_factory=asyncio.Future)
    candidates: asyncio.Queue[str] = field(default_factory=lambda: asyncio.Queue(MAX_CANDIDATES))


class Switchboard:
    def __init__(
        self,
        owner: Owner,
        settings: IceSettings,
        ice_servers: Callable[[], Awaitable[list[dict[str, Any]]]],
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._owner = owner
        self._settings = settings
        self._ice_servers = ice_servers
        self._tasks = tasks
        self._calls: dict[CallKey, _Call] = {}
        self._by_link: dict[int, _Call] = {}
        self._plugs: dict[int, Plug] = {}
        self._early: OrderedDict[CallKey, list[str]] = OrderedDict()
        """Candidates that came before their invite."""
        self._unflushed: dict[Link, None] = {}
        self._voice = VoiceBatches(self._send_batch)
        self._over: OrderedDict[CallKey, None] = OrderedDict()
        self._turns: dict[str, asyncio.Future[None]] = {}
        """By account: done once its next call may be set up."""

    def is_backed_up(self, link_id: int) -> bool:
        call = self._by_link.get(link_id)
        return call is not None and call.link is not None and call.link.backed_up

    def status(self, link_id: int) -> Connection:
        call = self._by_link.get(link_id)
        return call.link.status() if call and call.link else Connection()

    def dial(self, link_id: int, to: Address) -> None:
        self._start(_Call((to, secrets.token_hex(8)), link_id), offer=None)

    def plug_in(self, link_id: int, plug: Plug) -> None:
        self._plugs[link_id] = plug

    def send(self, link_id: int, channel: Channel, data: bytes) -> None:
        if (call := self._by_link.get(link_id)) and call.link:
            call.link.send(channel, data)

    def queue(self, link_id: int, channel: Channel, data: bytes) -> None:
        """It goes with the next `flush`, in one packet with its neighbours if they fit."""
        if (call := self._by_link.get(link_id)) and call.link:
            self._unflushed[call.link] = None
            call.link.queue(channel, data)
        elif plug := self._plugs.get(link_id):
            plug.take_data(channel, data)

    def flush(self) -> None:
        while self._unflushed:
            links, self._unflushed = self._unflushed, {}
            for link in links:
                link.flush()

    def send_voice(self, link_id: int, slot: int, packet: VoicePacket) -> None:
        if self._plugs and link_id in self._plugs:
            self._plugs[link_id].take_voice(slot, packet)
        else:
            self._voice.add(link_id, slot, packet, len(self._by_link))

    def _send_batch(self, link_id: int, batch: list[tuple[int, VoicePacket]]) -> None:
        if (call := self._by_link.get(link_id)) and call.link:
            call.link.send_voice(batch)

    def close(self, link_id: int, why: Bye) -> None:
        if call := self._by_link.get(link_id):
            self._forget(call)
            if not call.opened:
                self._hang_up(call.key, why)
        elif plug := self._plugs.pop(link_id, None):
            plug.unplug(why)

    def close_all(self) -> None:
        for call in list(self._calls.values()):
            self._forget(call)

    def receive(self, sender: Address, version: int, signal: CallSignal) -> None:
        key = (sender, signal.call_id)
        call = self._calls.get(key)
        if call is None:
            self._receive_unplaced(key, version, signal)
        elif isinstance(signal, Accept) and not call.answer.done():
            call.answer.set_result(signal.answer.sdp)
        elif isinstance(signal, Candidates):
            self._queue(call, [entry.candidate for entry in signal.candidates])
        elif isinstance(signal, Hangup):
            self._forget(call)
            self._owner.link_ended(call.link_id, Bye(signal.code, signal.message))

    def _receive_unplaced(self, key: CallKey, version: int, signal: CallSignal) -> None:
        if key in self._over:
            return
        early = self._early.pop(key, [])
        if isinstance(signal, Candidates):
            lines = early + [entry.candidate for entry in signal.candidates]
            self._early[key] = lines[:MAX_CANDIDATES]
            if len(self._early) > _MAX_EARLY_CALLS:
                self._early.popitem(last=False)
        elif isinstance(signal, Hangup):
            self._remember(key)
        elif isinstance(signal, Invite):
            self._remember(key)
            verdict = self._owner.admit(key[0], version)
            if isinstance(verdict, Bye):
                self._hang_up(key, verdict)
            else:
                self._queue(self._start(_Call(key, verdict), signal.offer.sdp), early)

    def _start(self, call: _Call, offer: str | None) -> _Call:
        self._calls[call.key] = self._by_link[call.link_id] = call
        call.task = self._tasks.create_task(self._run(call, offer))
        return call

    async def _run(self, call: _Call, offer: str | None) -> None:
        """Lasts as long as the call. Whatever goes wrong here ends this call alone."""
        try:
            if offer is not None:
                await self._wait_for_turn(call.key[0].user_id)
            call.link = link = Link(
                self._settings.for_offer(offer or ""),
                await self._ice_servers(),
                partial(self._opened, call),
                partial(self._owner.link_data, call.link_id),
                partial(self._owner.link_voice, call.link_id),
                partial(self._owner.link_ended, call.link_id),
            )
            await self._negotiate(call, link, offer)
            while True:
                await link.add_candidate(await call.candidates.get())
        except ProtocolError as error:
            self._owner.link_ended(call.link_id, Bye.for_error(error))
        except Exception as error:
            known = isinstance(error, WorldroomError)
            log.warning("A call failed: %s", error, exc_info=not known)
            self._owner.link_ended(call.link_id, Bye("failed", f"The call failed. {error}"[:500]))
        finally:
            if call.link is not None:
                await call.link.close()

    async def _wait_for_turn(self, user_id: str) -> None:
        while (turn := self._turns.get(user_id)) is not None:
            await asyncio.shield(turn)
        loop = asyncio.get_running_loop()
        self._turns[user_id] = loop.create_future()
        loop.call_later(SETUP_GAP_S, lambda: self._turns.pop(user_id).set_result(None))

    async def _negotiate(self, call: _Call, link: Link, offer: str | None) -> None:
        far_end, call_id = call.key
        if offer is None:
            ours = Description("offer", await link.make_offer())
            self._owner.signal(far_end, Invite(ours, call_id=call_id))
            await link.take_answer(await call.answer)
        else:
            ours = Description("answer", await link.answer_offer(offer))
            self._owner.signal(far_end, Accept(ours, call_id=call_id))

    def _opened(self, call: _Call) -> None:
        call.opened = True
        self._owner.link_opened(call.link_id)

    def _queue(self, call: _Call, lines: list[str]) -> None:
        for line in lines:
            if not call.candidates.full():
                call.candidates.put_nowait(line)

    def _forget(self, call: _Call) -> None:
        del self._calls[call.key], self._by_link[call.link_id]
        self._remember(call.key)
        # A task that is reporting its own failure is already on its way to closing the link.
        if call.task is not None and call.task is not asyncio.current_task():
            call.task.cancel()

    def _hang_up(self, key: CallKey, why: Bye) -> None:
        self._owner.signal(
            key[0], Hangup(code=why.code, message=why.message, call_id=key[1], seq=1)
        )

    def _remember(self, key: CallKey) -> None:
        self._over[key] = None
        if len(self._over) > _REMEMBERED_CALLS:
            self._over.popitem(last=False)
