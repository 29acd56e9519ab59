"""The room state by which people find a bot that sleeps: its claim, and its address for guests."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Callable
from typing import Any

from worldroom.client.guest_links import has_public_bot, is_local
from worldroom.hosting.budget import Budget
from worldroom.hosting.resident import Resident
from worldroom.matrix import rooms
from worldroom.matrix.guest_state import BOT_ADDRESS
from worldroom.matrix.session import Session
from worldroom.matrix.state import CLAIM, RoomState
from worldroom.replication.messages import new_visit

CLAIM_AGAIN_S = 60.0
"""Only the newest few claims count, so more bots than that in one room would take turns."""
_START_WAIT_S = 20.0
_LOOK_EVERY_S = 2.0


class Signposts:
    def __init__(self, session: Session, public_url: str) -> None:
        self._session = session
        self._me = session.user_id
        self._url = public_url
        self._address = {"version": 1, "url": public_url}
        self._claims, self._addresses = _Turns(), _Turns()

    async def keep_claimed(self, resident: Resident) -> None:
        """People probe only listed bots and those with a claim. A widget in an encrypted room can
        probe only a device that a claim names."""
        named_device, pause_s = False, CLAIM_AGAIN_S

        def is_due(state: RoomState) -> bool:
            if not state.is_world or state.power(self._me) < state.power_to_claim:
                return False
            device_id = state.own_content(CLAIM, self._me).get("device_id")
            is_unnamed = state.is_encrypted and device_id != self._session.device_id
            return (is_unnamed and not named_device) or self._me not in state.to_room().candidates()

        while True:
            visit = new_visit(self._me, secrets.token_hex(4))
            claim = {"visit": visit, "device_id": self._session.device_id}
            await self._write(resident, is_due, self._claims, CLAIM, claim)
            named_device = True
            await asyncio.sleep(pause_s)
            pause_s *= 2

    async def tell_address(self, resident: Resident) -> None:
        """Once for each room, or two processes on one account would take turns for ever."""
        await resident.watch.until(self._may_tell)
        if not self._is_told(resident.watch.state):
            await self._write(resident, self._may_tell, self._addresses, BOT_ADDRESS, self._address)

    async def wait_until_told(self) -> None:
        """So that a guest link can be made as soon as the bot is ready. Addresses past the budget
        are not waited for."""
        await asyncio.sleep(0)  # a `tell_address` task that was only just made has yet to queue up
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_START_WAIT_S):
                await self._addresses.at_rest.wait()

    async def _write(
        self,
        resident: Resident,
        is_due: Callable[[RoomState], bool],
        turns: "_Turns",
        kind: str,
        content: dict[str, Any],
    ) -> None:
        watch = resident.watch
        while True:
            await watch.until(is_due)
            async with turns.taking():
                while is_due(watch.state):
                    if turns.spend():
                        event = kind, self._me, content
                        if kind == CLAIM:
                            event = watch.state.as_written(*event)
                        return await rooms.write_event(self._session, watch.state.room_id, *event)
                    await asyncio.sleep(_LOOK_EVERY_S)

    def _is_told(self, state: RoomState) -> bool:
        told = state.content(BOT_ADDRESS, self._me)
        is_outdone = not told and is_local(self._url) and has_public_bot(state)
        return told == self._address or is_outdone

    def _may_tell(self, state: RoomState) -> bool:
        has_power = state.power(self._me) >= state.power_to_write(BOT_ADDRESS)
        return state.is_world and has_power and state.to_room().trusts(self._me)


class _Turns:
    """A bot with many worlds must leave most of its events to checkpoints."""

    def __init__(self) -> None:
        self.at_rest = asyncio.Event()
        """Nothing is due, or the budget has run out."""
        self.at_rest.set()
        self._lock = asyncio.Lock()
        self._budget = Budget(1 / 30, 4)
        self._due = 0

    @contextlib.asynccontextmanager
    async def taking(self) -> AsyncIterator[None]:
        if not self._due:
            self.at_rest.clear()
        self._due += 1
        try:
            async with self._lock:
                yield
        finally:
            self._due -= 1
            if not self._due:
                self.at_rest.set()

    def spend(self) -> bool:
        if not (allowed := self._budget.spend()):
            self.at_rest.set()
        return allowed
