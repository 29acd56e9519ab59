"""Calling and answering one device, for as long as its session is in the call."""

import asyncio
import contextlib
import itertools
import logging
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from worldroom.matrix.errors import RateLimited, Unreachable
from worldroom.replication.allowance import Allowance
from worldroom.replication.errors import ProtocolError
from worldroom.thirdroom import signals
from worldroom.thirdroom.connection import Connection, NoPlace
from worldroom.thirdroom.membership import Device
from worldroom.thirdroom.signals import ANSWER, CANDIDATES, HANGUP, INVITE, NEGOTIATE, Signal
from worldroom.worlds.errors import Refused, WorldroomError

Post: TypeAlias = Callable[[Device, str, dict[str, Any], bool | None], Awaitable[None]]
"""Last comes whether the device signals by Olm, if that is known."""
Connect: TypeAlias = Callable[[Device], AbstractAsyncContextManager[Connection]]
"""Raises NoPlace."""

ANSWER_WAITS_S = (6.0, 15.0, 30.0)
"""One for each try. A client that is still joining drops an invite."""
CONNECT_WAIT_S = 30.0
CALL_BACK_S = 15.0
"""A client does not call again once it has been turned away, so it is called."""
MAX_WAITING_SIGNALS = 128
SDPS_PER_S, SDPS_AT_ONCE = 0.5, 20
_FINAL = ("user_hangup", "replaced")
_LOOK_EVERY_S = 0.2
_FAREWELL_S = 2.0
_REMEMBERED = 64

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Call:
    id: str
    is_ours: bool
    deadline: float
    """For it to be answered, and then for it to connect."""
    is_ringing: bool = False
    has_offered_audio: bool = False
    last_negotiated: int = -1
    seq: Iterator[int] = field(default_factory=itertools.count)
    hangup: str | None = "user_hangup"
    """The reason to give when it ends. None if they ended it."""


class Line:
    def __init__(self, us: Device, them: Device, post: Post, connect: Connect) -> None:
        self.them = them
        """Kept up to date by the owner: a renewed entry is worth calling again."""
        self._us = us
        self._post = post
        self._connect = connect
        self._inbox: asyncio.Queue[Signal] = asyncio.Queue(MAX_WAITING_SIGNALS)
        self._early: deque[Signal] = deque(maxlen=_REMEMBERED)
        """Candidates of a call that has yet to begin."""
        self._invited: deque[str] = deque(maxlen=_REMEMBERED)
        self._descriptions = Allowance(SDPS_PER_S, SDPS_AT_ONCE, time.monotonic())
        self._uses_olm: bool | None = None
        self._call_back_at: float | None = None
        self._tries = 0
        self._tried_for = them.expires_ms

    def hear(self, signal: Signal) -> None:
        has_sdp = signal.kind in (INVITE, ANSWER, NEGOTIATE)
        if self._inbox.full() or (has_sdp and not self._descriptions.spend(1, time.monotonic())):
            return
        if signal.encrypted or not self._uses_olm:  # its homeserver could forge the rest
            self._uses_olm = signal.encrypted
            self._inbox.put_nowait(signal)

    async def run(self) -> None:
        """Until it is cancelled."""
        invite = None
        while True:
            if invite is not None or self._is_our_turn():
                invite = await self._hold_call(invite)
            elif signal := await self._next_signal():
                invite = self._sort_out(signal)

    def _is_our_turn(self) -> bool:
        us, them = self._us, self.them
        if them.expires_ms != self._tried_for:
            self._tries, self._tried_for = 0, them.expires_ms
        is_due = (us.user_id, us.device_id) < (them.user_id, them.device_id)
        if self._call_back_at is not None:
            is_due = time.monotonic() >= self._call_back_at
        return is_due and self._tries < len(ANSWER_WAITS_S)

    async def _hold_call(self, invite: Signal | None) -> Signal | None:
        """Returns the invite that took its place, if one did."""
        now = time.monotonic()
        if invite is None:
            call = _Call("c" + secrets.token_hex(7), True, now + ANSWER_WAITS_S[self._tries])
            self._tries += 1
        else:
            call = _Call(invite.call_id, False, now + CONNECT_WAIT_S)
        is_known_to_them = invite is not None
        try:
            async with self._connect(self.them) as connection:
                if invite is None:
                    offer = await connection.offer()
                    call.is_ringing = is_known_to_them = True
                    await self._describe(call, INVITE, "offer", offer, connection)
                elif invite.offer is not None:
                    answer = await connection.answer(invite.offer.sdp)
                    await self._describe(call, ANSWER, "answer", answer, connection)
                for early in [each for each in self._early if each.call_id == call.id]:
                    await self._take(call, early, connection)
                return await self._follow(call, connection)
        except (NoPlace, RateLimited) as error:
            level = logging.WARNING if self._call_back_at is None else logging.DEBUG
            log.log(level, "%s has to wait in the call. %s", self.them.user_id, error)
            self._tries, self._call_back_at = 0, time.monotonic() + CALL_BACK_S
            return None
        except WorldroomError as error:
            log.warning("The call with %s ended. %s", self.them.user_id, error)
            if isinstance(error, Refused | ProtocolError):
                self._tries = len(ANSWER_WAITS_S)
            else:
                call.hangup = "ice_failed"
                await asyncio.sleep(1)
            return None
        finally:
            if call.hangup and is_known_to_them:
                await self._hang_up(call)

    async def _follow(self, call: _Call, connection: Connection) -> Signal | None:
        while connection.problem is None:
            if connection.is_up:
                call.deadline, self._tries = time.monotonic() + CONNECT_WAIT_S, 0
                if connection.lacks_our_audio and not (call.is_ours or call.has_offered_audio):
                    call.has_offered_audio = True
                    await self._describe(
                        call, NEGOTIATE, "offer", await connection.offer(), connection
                    )
            elif time.monotonic() > call.deadline:
                call.hangup = "invite_timeout" if call.is_ringing else "ice_timeout"
                return None
            if (signal := await self._next_signal()) is None:
                continue
            if signal.call_id != call.id:
                if (invite := self._sort_out(signal)) is None:
                    continue
                if call.is_ringing and call.id < invite.call_id:  # glare: the lower ID wins
                    await self._hang_up(_Call(invite.call_id, False, 0, hangup="replaced"))
                    continue
                call.hangup = "replaced"
                return invite
            if signal.kind == HANGUP:
                call.hangup = None
                self._tries = len(ANSWER_WAITS_S) if signal.reason in _FINAL else self._tries
                return None
            await self._take(call, signal, connection)
        if connection.refusal:
            raise connection.refusal
        call.hangup = "ice_failed"
        return None

    async def _take(self, call: _Call, signal: Signal, connection: Connection) -> None:
        if signal.kind == CANDIDATES:
            for each in signal.candidates:
                await connection.add_candidate(each.candidate)
        elif signal.kind == ANSWER and signal.answer and call.is_ringing:
            call.is_ringing, call.deadline = False, time.monotonic() + CONNECT_WAIT_S
            await connection.take_answer(signal.answer.sdp)
        elif signal.kind == NEGOTIATE and signal.description and not call.is_ringing:
            if signal.seq <= call.last_negotiated:
                return
            call.last_negotiated = signal.seq
            if signal.description.type == "answer":
                await connection.take_answer(signal.description.sdp)
            else:  # only a callee of ours offers again, and the callee yields
                answer = await connection.answer(signal.description.sdp)
                await self._describe(call, NEGOTIATE, "answer", answer, connection)
                call.has_offered_audio = False

    def _sort_out(self, signal: Signal) -> Signal | None:
        """Of no call that is under way. Returns it if it is a new invite."""
        if signal.kind == CANDIDATES:
            self._early.append(signal)
        elif signal.call_id not in self._invited and signal.kind in (INVITE, HANGUP):
            self._invited.append(signal.call_id)
            return signal if signal.kind == INVITE and signal.offer else None
        return None

    async def _next_signal(self) -> Signal | None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_EVERY_S):
                return await self._inbox.get()
        return None

    async def _describe(
        self, call: _Call, event_type: str, kind: str, sdp: str, connection: Connection
    ) -> None:
        key = "description" if event_type == NEGOTIATE else kind
        await self._send(call, event_type, signals.described(key, kind, sdp, connection.stream_id))

    async def _hang_up(self, call: _Call) -> None:
        with contextlib.suppress(WorldroomError, TimeoutError):
            async with asyncio.timeout(_FAREWELL_S):
                await self._send(call, HANGUP, {"reason": call.hangup})

    async def _send(self, call: _Call, event_type: str, fields: dict[str, Any]) -> None:
        """One at a time, and none is skipped: a gap in the numbers would stall the client."""
        content = fields | signals.envelope(self._us, self.them, call.id, next(call.seq))
        try:
            await self._post(self.them, event_type, content, self._uses_olm)
        except Unreachable:
            await asyncio.sleep(1)
            await self._post(self.them, event_type, content, self._uses_olm)
