"""Which of a room's bots sees to a person's commands.

A bot that wants to tells the others, by to-device message, and keeps telling them until it has
answered. The best-ranked wants to at once, and the others only after a silence. Bots that cannot
reach each other may both act, so every effect is also idempotent.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from worldroom.client.background import in_background
from worldroom.client.watch import RoomWatch
from worldroom.matrix.guest_state import BOT_ADDRESS
from worldroom.matrix.posts import text_at
from worldroom.matrix.rooms import BOT_MARK
from worldroom.matrix.session import Session
from worldroom.matrix.signalling import send_signal
from worldroom.matrix.state import MAX_LISTED_HOSTS
from worldroom.matrix.sync import TURN, ToDevice
from worldroom.replication.room import Room
from worldroom.replication.signals import ALL_DEVICES
from worldroom.worlds.errors import WorldroomError

BEAT_S = 2.0
SILENCE_S = 7.0
"""Outlasts three beats."""
SETTLE_S = 1.0
"""For two wishes that cross."""
DEFER_S = 4.0
_MAX_HEARD = 2000


@dataclass(frozen=True, slots=True)
class _Heard:
    at: float
    begun: bool


class Turns:
    def __init__(self, session: Session, watch: RoomWatch) -> None:
        self._session = session
        self._me = session.user_id
        self._watch = watch
        self._heard: dict[tuple[str, str], _Heard] = {}
        """By bot, and the person whom it serves."""
        self._deaf_until = time.monotonic() + BEAT_S
        """Another bot may be at work, whose next beat has yet to come."""

    def is_heeded(self, user_id: str) -> bool:
        """Any member can pose as a bot, so one that is trusted heeds only those who are too."""
        room = self._watch.room()
        if user_id == self._me or room.trusts(user_id):
            return True
        return not room.trusts(self._me) and user_id in self._bots(room)

    def hear(self, message: ToDevice) -> None:
        content = message.content
        if message.type != TURN or content.get("room_id") != self._watch.state.room_id:
            return
        if self._watch.state.is_joined(message.sender) and self.is_heeded(message.sender):
            key = message.sender, text_at(content, "for")
            self._heard.pop(key, None)
            self._heard[key] = _Heard(time.monotonic(), content.get("begun") is True)
            if len(self._heard) > _MAX_HEARD:
                del self._heard[next(iter(self._heard))]

    async def wait_for_others(self, person: str) -> None:
        """Until no other bot is seeing to them, and a better one has had its chance."""
        room = self._watch.room()
        if rivals := list(filter(self.is_heeded, self._bots(room))):
            if _rank(room, rivals[0]) > _rank(room, self._me):
                await asyncio.sleep(DEFER_S)
            await asyncio.sleep(max(0, self._deaf_until - time.monotonic()))
        while self._serving(person):
            await asyncio.sleep(BEAT_S / 4)

    @contextlib.asynccontextmanager
    async def taking(self, person: str) -> AsyncIterator[bool]:
        """Gives whether the turn is ours, for as long as the block lasts."""
        room = self._watch.room()
        bots = self._bots(room)
        if any(map(self.is_heeded, bots)):
            await self._tell(bots, person, begun=False)
            await asyncio.sleep(SETTLE_S)
        mine = _rank(room, self._me)
        if any(each.begun or _rank(room, bot) > mine for bot, each in self._serving(person)):
            yield False
            return
        async with in_background(self._keep_telling(bots, person)):
            yield True

    def _serving(self, person: str) -> list[tuple[str, _Heard]]:
        since = time.monotonic() - SILENCE_S
        heard = self._heard.items()
        return [(bot, each) for (bot, whom), each in heard if whom == person and each.at > since]

    def _bots(self, room: Room) -> list[str]:
        """The others, best first."""
        state = self._watch.state
        bots = [
            user
            for user in room.members.keys() - {self._me}
            if user in room.rules.hosts
            or state.content(BOT_ADDRESS, user)
            or state.content("m.room.member", user).get(BOT_MARK)
        ]
        return sorted(bots, key=lambda bot: _rank(room, bot), reverse=True)[:MAX_LISTED_HOSTS]

    async def _keep_telling(self, bots: list[str], person: str) -> None:
        while bots:
            await self._tell(bots, person, begun=True)
            await asyncio.sleep(BEAT_S)

    async def _tell(self, bots: list[str], person: str, *, begun: bool) -> None:
        content = {"room_id": self._watch.state.room_id, "for": person, "begun": begun}
        with contextlib.suppress(WorldroomError):  # any signal may be lost
            await send_signal(self._session, dict.fromkeys(bots, ALL_DEVICES), TURN, content)


def _rank(room: Room, bot: str) -> tuple[tuple[bool, bool, float], float]:
    """As in an election, so that it is the host which acts."""
    return room.standing(bot), room.lot(bot)
