"""The host's part in the group call: its entry, and a line to each device that is there."""

import asyncio
import logging
import time
from collections import deque
from typing import Any

from worldroom.client.visit import Visit
from worldroom.client.watch import SIGNAL_BURST, Update
from worldroom.matrix.sync import Batch
from worldroom.thirdroom.line import Connect, Line
from worldroom.thirdroom.membership import Device, Entry, devices_in
from worldroom.thirdroom.signals import Signal, pull_signal
from worldroom.worlds.errors import WorldroomError

MAX_LINES = 64
MAX_CONFERENCES = 4
"""Clients that start a call at the same moment make one each."""
EXPECTED_S = 30.0
"""A new entry keeps an empty world awake this long. One left by a closed tab never connects."""
_LOOK_EVERY_S = 0.25
_WITHDRAW_S = 5.0

log = logging.getLogger(__name__)


class Exchange:
    def __init__(self, visit: Visit, connect: Connect, connected: set[Device]) -> None:
        """`connected` is kept by the owner. Those devices outlast their entries' expiry."""
        self._visit = visit
        self._account = visit.account
        self._connect = connect
        self._connected = connected
        self._entry = Entry(visit.account.session, visit.watch)
        self._listed = devices_in(visit.watch.state)
        self._is_stale = False
        self._lines: dict[Device, tuple[Line, asyncio.Task[None]]] = {}
        self._strays: deque[tuple[Device, Signal]] = deque(maxlen=SIGNAL_BURST)
        """They may have overtaken their sender's member event."""
        self._conferences: frozenset[str] = frozenset()
        self._known: set[Device] = set()
        self._expected_until = 0.0

    async def run(self) -> None:
        """Until it is cancelled. Then it hangs up, and leaves the call."""
        try:
            with self._account.listening(self._hear), self._visit.watch.listening(self._notice):
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._stay_listed())
                    while True:
                        self._match_lines(tasks)
                        await asyncio.sleep(_LOOK_EVERY_S)
        finally:
            self._visit.expects_callers = False
            try:
                async with asyncio.timeout(_WITHDRAW_S):
                    await self._entry.withdraw()
            except (WorldroomError, TimeoutError) as error:
                room_id = self._visit.room_id
                log.warning(
                    "The host stays listed in the call in %s for a while. %r", room_id, error
                )

    async def _stay_listed(self) -> None:
        while not self._conferences:
            await asyncio.sleep(_LOOK_EVERY_S)
        await self._account.mail.publish_keys()
        while True:
            await self._entry.keep(self._conferences)
            await asyncio.sleep(_LOOK_EVERY_S)

    def _notice(self, update: Update) -> None:
        self._is_stale |= bool(update.state)

    def _match_lines(self, tasks: asyncio.TaskGroup) -> None:
        if self._is_stale:
            self._listed, self._is_stale = devices_in(self._visit.watch.state), False
        present = self._present()
        self._conferences = frozenset(each.conference for each in present)
        if not self._known.issuperset(present):
            self._expected_until = time.monotonic() + EXPECTED_S
        self._known = set(present)
        if self._connected >= self._known:
            self._expected_until = 0.0
        self._visit.expects_callers = time.monotonic() < self._expected_until
        for device in self._lines.keys() - self._known:
            self._lines.pop(device)[1].cancel()
        listed_in, session = self._entry.listed_in, self._account.session
        for device in present:
            if device in self._lines:
                self._lines[device][0].them = device
            elif device.conference in listed_in:
                us = Device("", session.user_id, session.device_id, self._entry.session_id)
                line = Line(us, device, self._post, self._connect)
                self._lines[device] = line, tasks.create_task(line.run())
        for _ in range(len(self._strays)):
            self._pass_on(*self._strays.popleft())

    def _present(self) -> list[Device]:
        """Those who are connected come first, and then the newest."""
        now_ms, connected = 1000 * time.time(), self._connected
        live = [each for each in self._listed if each.expires_ms > now_ms or each in connected]
        live.sort(key=lambda each: each not in connected)
        conferences = list(dict.fromkeys(each.conference for each in live))[:MAX_CONFERENCES]
        return [each for each in live if each.conference in conferences][:MAX_LINES]

    def _hear(self, batch: Batch) -> None:
        state = self._visit.watch.state
        for conference in self._entry.listed_in | self._conferences if batch.signals else ():
            for message in batch.signals_of(conference):
                if state.is_joined(message.sender) and (
                    message.encrypted or not state.is_encrypted
                ):
                    found = pull_signal(conference, message)
                    if found and found[1].dest_session_id == self._entry.session_id:
                        self._pass_on(*found)

    def _pass_on(self, sender: Device, signal: Signal) -> None:
        if sender in self._lines:
            self._lines[sender][0].hear(signal)
        else:
            self._strays.append((sender, signal))

    async def _post(
        self, to: Device, event_type: str, content: dict[str, Any], uses_olm: bool | None
    ) -> None:
        state, mail = self._visit.watch.state, self._account.mail
        devices = {to.user_id: to.device_id}
        if state.is_encrypted or uses_olm is False:
            await mail.signal(state, devices, event_type, content)
        else:
            await mail.seal_signal(devices, event_type, content, or_plain=uses_olm is None)
