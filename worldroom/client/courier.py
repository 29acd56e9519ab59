"""A visit's errands to the homeserver. Nobody waits for them, and each may fail."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from worldroom.client.account import Account
from worldroom.client.watch import RoomWatch
from worldroom.matrix.encryption.directory import server_of
from worldroom.matrix.errors import Unreachable
from worldroom.matrix.own_events import write_own
from worldroom.matrix.state import CLAIM
from worldroom.replication.messages import Address
from worldroom.replication.signals import ALL_DEVICES, Probe, Signal, push_signal
from worldroom.worlds.errors import WorldroomError

MAX_ERRANDS = 512
"""Past this, signals are dropped, as the network might drop them."""
MAX_WAITING_PER_ACCOUNT = 128
SENT_AT_ONCE_PER_ACCOUNT = 4
"""So answers to a flood take neither all the errands nor all connections to the homeserver."""
_RETRY_S = 1.0
_CLAIM_AGAIN_S = 30.0
"""Two devices of one account may both be hosting for a while."""
_CROSSING_S = 60.0
"""A join that is seen this soon after a claim may have been under way when that was written."""
_SETTLING_S = 3.0
"""A server whose join we have seen still drops the room's events until it has stored the room."""
_MAX_REPEATS = 3

_Errand: TypeAlias = Callable[[], Awaitable[None]]

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Line:
    waiting: deque[_Errand] = field(default_factory=lambda: deque(maxlen=MAX_WAITING_PER_ACCOUNT))
    under_way: int = 0


class Courier:
    def __init__(
        self, account: Account, watch: RoomWatch, me: Address, tasks: asyncio.TaskGroup
    ) -> None:
        self._session = account.session
        self._mail = account.mail
        self._watch = watch
        self._room_id = watch.state.room_id
        self._me = me
        self._tasks = tasks
        self._claimed_at = -math.inf
        self._repeats = 0
        self._servers = set(map(server_of, watch.room().members))
        self._server_came_at = math.inf
        self._errands: set[asyncio.Task[None]] = set()
        self._lines: dict[str, _Line] = {}
        """By addressee."""

    def probe(self, user_ids: tuple[str, ...], probe: Probe) -> None:
        self._start(self._sending(dict.fromkeys(user_ids, ALL_DEVICES), None, probe))

    def signal(self, to: Address, signal: Signal) -> None:
        if len(self._errands) >= MAX_ERRANDS:
            return
        line = self._lines.setdefault(to.user_id, _Line())
        line.waiting.append(self._sending({to.user_id: to.device_id}, to.visit, signal))
        if line.under_way < SENT_AT_ONCE_PER_ACCOUNT:
            line.under_way += 1
            self._start(partial(self._work_off, to.user_id, line))

    def claim(self) -> None:
        self._claimed_at, self._repeats = time.monotonic(), 0
        self._start(self._write_claim)

    def note_members(self, user_ids: Iterable[str]) -> None:
        before, self._servers = self._servers, set(map(server_of, user_ids))
        if self._servers - before:
            self._server_came_at = time.monotonic()

    def repeat_claim_if_crossed(self) -> None:
        """For a host to call. A server that is joining may get an event of that moment neither
        with the room's state nor afterwards, until another event follows."""
        crossed = -_SETTLING_S < self._server_came_at - self._claimed_at < _CROSSING_S
        settled = time.monotonic() - self._server_came_at > _SETTLING_S
        if crossed and settled and self._repeats < _MAX_REPEATS:
            self._server_came_at = math.inf
            self._repeats += 1
            self._start(self._write_claim)

    def name_device(self) -> None:
        """For a host to call. In an encrypted room a widget can probe only a device that a claim
        names, so even a listed bot needs one there."""
        state, me = self._watch.state, self._me
        if (
            state.is_encrypted
            and state.own_content(CLAIM, me.user_id).get("device_id") != me.device_id
            and time.monotonic() - self._claimed_at > _CLAIM_AGAIN_S
            and state.power(me.user_id) >= state.power_to_claim
        ):
            self.claim()

    def give_up(self) -> None:
        for errand in self._errands:
            errand.cancel()

    async def _write_claim(self) -> None:
        me = self._me
        content: dict[str, object] = {"visit": me.visit, "device_id": me.device_id}
        if self._repeats:  # a homeserver drops a state event that changes nothing
            content["repeat"] = self._repeats
        try:
            await write_own(self._session, self._watch.state, CLAIM, content)
        except WorldroomError as error:
            log.warning("Others may not find this host in %s. %s", self._room_id, error)

    def _sending(self, devices: dict[str, str], for_visit: str | None, signal: Signal) -> _Errand:
        content = push_signal(self._room_id, self._me, for_visit, signal)
        return lambda: self._mail.signal(self._watch.state, devices, signal.event_type, content)

    async def _work_off(self, user_id: str, line: _Line) -> None:
        while line.waiting:
            await self._run(line.waiting.popleft())
        line.under_way -= 1
        if not line.under_way:
            del self._lines[user_id]

    def _start(self, errand: _Errand) -> None:
        if len(self._errands) < MAX_ERRANDS:
            task = self._tasks.create_task(self._run(errand))
            self._errands.add(task)
            task.add_done_callback(self._errands.discard)

    async def _run(self, errand: _Errand) -> None:
        try:
            try:
                await errand()
            except Unreachable:
                await asyncio.sleep(_RETRY_S)
                await errand()
        except WorldroomError as error:
            log.debug("A signal was lost: %s", error)
