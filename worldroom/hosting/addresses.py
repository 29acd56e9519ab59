"""Telling each world's room where guests reach this bot."""

import asyncio
import contextlib

from worldroom.client.guest_links import has_public_bot, is_local
from worldroom.hosting.budget import Budget
from worldroom.hosting.resident import Resident
from worldroom.matrix import rooms
from worldroom.matrix.guest_state import BOT_ADDRESS
from worldroom.matrix.session import Session
from worldroom.matrix.state import RoomState

_START_WAIT_S = 3.0
_LOOK_EVERY_S = 2.0


class Addresses:
    def __init__(self, session: Session, public_url: str) -> None:
        self._session = session
        self._url = public_url
        self._content = {"version": 1, "url": public_url}
        self._in_turn = asyncio.Lock()
        self._writes = Budget(1 / 30, 4)
        """A bot with many worlds must leave its events to checkpoints."""

    async def attend(self, resident: Resident) -> None:
        """Once for each room, or two processes on one account would take turns for ever."""
        watch, me = resident.watch, self._session.user_id
        await watch.until(lambda state: self._is_told(state) or self._may_tell(state))
        if self._is_told(watch.state):
            return
        async with self._in_turn:
            while not self._writes.spend():
                await asyncio.sleep(_LOOK_EVERY_S)
            await rooms.write_event(self._session, resident.room_id, BOT_ADDRESS, me, self._content)

    async def wait_a_moment(self) -> None:
        """So that a guest link can be made as soon as the bot is ready."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_START_WAIT_S), self._in_turn:
                pass

    def _is_told(self, state: RoomState) -> bool:
        told = state.content(BOT_ADDRESS, self._session.user_id)
        is_outdone = not told and is_local(self._url) and has_public_bot(state)
        return told == self._content or is_outdone

    def _may_tell(self, state: RoomState) -> bool:
        me = self._session.user_id
        has_power = state.power(me) >= state.power_to_write(BOT_ADDRESS)
        return state.is_world and has_power and state.to_room().trusts(me)
