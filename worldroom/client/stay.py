"""Being in a world: one visit after another, as its room is upgraded."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator

from worldroom.client import visit
from worldroom.client.account import Account
from worldroom.client.background import in_background
from worldroom.client.base_stay import BaseStay
from worldroom.client.faults import as_error
from worldroom.client.installed import Installed
from worldroom.client.soundscape import Soundscape
from worldroom.client.visit import Visit
from worldroom.client.watch import RoomWatch
from worldroom.matrix import upgrades
from worldroom.replication.roles import Wishes
from worldroom.worlds.errors import WorldroomError

_LOOK_EVERY_S = 0.1
_FIRST_RETRY_S = 1.0
_MAX_RETRY_S = 30.0

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def stay_in(
    account: Account,
    room: str,
    wishes: Wishes,
    *,
    in_person: bool = False,
    installed: Installed | None = None,
) -> AsyncIterator["Stay"]:
    """Gives the stay once it has its first view."""
    stay = Stay(account, wishes, in_person or wishes.avatar, installed)
    try:
        async with in_background(stay.run(room)), in_background(stay.run_voice(room)):
            await stay.present()
            yield stay
    finally:
        stay.end(None)


class Stay(BaseStay):
    visit: Visit
    watch: RoomWatch

    def __init__(
        self, account: Account, wishes: Wishes, in_person: bool, installed: Installed | None
    ) -> None:
        super().__init__()
        self.account = account
        self._soundscape = Soundscape(account.assets)
        self.voice.sources.append(
            lambda head, now: self._soundscape.sounds(self.visit.peer, head[0], now)
        )
        self._wishes = wishes
        self._installed = installed
        self._in_person = in_person

    async def present(self) -> Visit:
        await super().present()
        return self.visit

    def end(self, error: WorldroomError | None) -> None:
        if not self._over.is_set():
            super().end(error)
            self._soundscape.close()

    async def run(self, room: str) -> None:
        try:
            while True:
                async with self.account.watch(room, in_person=self._in_person) as self.watch:
                    room = await self._successor_now() or await self._visit_until_moved()
        except Exception as error:
            self.end(as_error(error, room))
        finally:
            self.end(None)

    async def run_voice(self, room: str) -> None:
        try:
            await self.voice.run()
        except Exception as error:
            self.end(as_error(error, room))

    async def _successor_now(self) -> str | None:
        with contextlib.suppress(WorldroomError):
            return await self._successor()
        return None

    async def _visit_until_moved(self) -> str:
        entering = visit.enter(self.account, self.watch, self._wishes, self.events, self._installed)
        async with entering as self.visit:
            self.settle()
            retry_s = _FIRST_RETRY_S
            while True:
                self.visit.check_present()
                if self._over.is_set():
                    raise self._why_over()
                try:
                    if room_id := await self._successor():
                        self._settled.clear()
                        return room_id
                    await asyncio.sleep(_LOOK_EVERY_S)
                except WorldroomError as error:
                    if retry_s == 2 * _FIRST_RETRY_S:
                        log.warning("This world cannot move to its upgraded room yet. %s", error)
                    await asyncio.sleep(retry_s)
                    retry_s = min(2 * retry_s, _MAX_RETRY_S)

    async def _successor(self) -> str | None:
        if not self.watch.is_replaced:
            return None
        try:
            return (await upgrades.successor(self.account.session, self.watch.state)).room_id
        except upgrades.NoSuccessor as error:
            log.warning("This room's tombstone is ignored, and the world stays here. %s", error)
            self.watch.ignore_tombstone()
            return None
