"""Answers for a world that sleeps, and tells which signals are worth waking it for."""

import asyncio
import contextlib
import secrets
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any

from worldroom.client.account import Account
from worldroom.client.watch import Incoming, RoomWatch, Update
from worldroom.replication.messages import PROTOCOL_VERSION, Address, new_visit
from worldroom.replication.roles import NOT_HOSTING
from worldroom.replication.signals import (
    ALL_DEVICES,
    RESERVE_MS,
    Hangup,
    Invite,
    Probe,
    Signal,
    Status,
    push_signal,
)
from worldroom.worlds.errors import WorldroomError

MAX_RESERVE_MS = 7000
_MAX_UNSENT = 256


@dataclass(frozen=True, slots=True)
class _Letter:
    devices: dict[str, str]
    event_type: str
    content: dict[str, Any]


class Porter:
    def __init__(self, account: Account, watch: RoomWatch) -> None:
        session = account.session
        visit = new_visit(session.user_id, secrets.token_hex(4))
        self._me = Address(session.user_id, session.device_id, visit)
        self._mail = account.mail
        self._watch = watch
        self._unsent: dict[str, _Letter] = {}
        """One for each account that asked, so that none can crowd the others out."""
        self._has_unsent = asyncio.Event()

    async def run(self) -> None:
        while True:
            await self._has_unsent.wait()
            letter = self._unsent.pop(next(iter(self._unsent)))
            if not self._unsent:
                self._has_unsent.clear()
            with contextlib.suppress(WorldroomError):  # any signal may be lost
                state = self._watch.state
                await self._mail.signal(state, letter.devices, letter.event_type, letter.content)

    def ask_around(self) -> None:
        """People may have come in under another host while this bot was away."""
        if others := set(self._watch.room().candidates()) - {self._me.user_id}:
            self._send(dict.fromkeys(others, ALL_DEVICES), None, Probe(idle=True, quiet=True))

    def call_standbys(self, present: Iterable[Address]) -> None:
        """Wakes the other listed bots, since a chat command or a guest brings no probe to them."""
        room, awake = self._watch.room(), {self._me.user_id, *(each.user_id for each in present)}
        if others := (room.members.keys() & room.rules.hosts) - awake:
            self._send(dict.fromkeys(others, ALL_DEVICES), None, Probe())

    def answer(self, update: Update, *, is_waking: bool) -> None:
        """Tells those who only look that nobody is inside, and those who knock again to wait."""
        for each in self._of_members(update):
            envelope, signal = each.envelope, each.signal
            is_question = isinstance(signal, Probe) and not (signal.hosting or signal.quiet)
            if is_question and not envelope.guest and (is_waking or _only_looks(each)):
                status = Status(waking=not _only_looks(each))
                self._send({each.raw.sender: envelope.device_id}, envelope.visit, status)

    def turn_calls_away(self, update: Update, past_visits: Container[str]) -> None:
        """Whoever calls a visit that has just ended would wait 20 s before probing again."""
        for each in update.signals:
            envelope, signal, caller = each.envelope, each.signal, each.raw.sender
            if not (isinstance(signal, Invite) and self._watch.state.is_joined(caller)):
                continue
            if (visit := envelope.for_visit) and visit in past_visits and not envelope.guest:
                why = NOT_HOSTING
                hangup = Hangup(code=why.code, message=why.message, call_id=signal.call_id, seq=1)
                self._send({caller: envelope.device_id}, envelope.visit, hangup, as_visit=visit)

    def looks(self, update: Update) -> bool:
        return any(map(_only_looks, self._of_members(update)))

    def knocks(self, update: Update) -> list[Incoming]:
        """The signals of those who need the world awake, and need this bot for it."""
        return [
            each
            for each in self._of_members(update)
            if isinstance(signal := each.signal, Probe | Status)
            and (bool(signal.people) if isinstance(signal, Status) else not signal.idle)
            and signal.waited_ms >= self._patience_ms(each.envelope.protocol)
        ]

    def _patience_ms(self, protocol: int) -> int:
        """A world costs a fleet two bots, however large the fleet is."""
        room = self._watch.room()
        place = room.place_in_fleet(self._me.user_id)
        if protocol != PROTOCOL_VERSION and len(room.fleet()) > 1:  # another may speak theirs
            place = max(place, 3)
        return min(RESERVE_MS * (place - 1), MAX_RESERVE_MS)

    def _of_members(self, update: Update) -> list[Incoming]:
        is_joined = self._watch.state.is_joined
        return [each for each in update.signals_for(self._me.visit) if is_joined(each.raw.sender)]

    def _send(
        self, devices: dict[str, str], for_visit: str | None, signal: Signal, as_visit: str = ""
    ) -> None:
        if len(self._unsent) < _MAX_UNSENT:
            me = Address(self._me.user_id, self._me.device_id, as_visit or self._me.visit)
            content = push_signal(self._watch.state.room_id, me, for_visit, signal)
            account = next(iter(devices)) if for_visit else ""
            self._unsent[account] = _Letter(devices, signal.event_type, content)
            self._has_unsent.set()


def _only_looks(incoming: Incoming) -> bool:
    signal = incoming.signal
    return isinstance(signal, Probe) and signal.idle and not signal.hosting
