"""Going through portals. A card can offer a room at any time, so only one's own walk takes it."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from worldroom.cli.text import wording
from worldroom.cli.text.moving import Moving
from worldroom.cli.text.surroundings import Surroundings, Tell
from worldroom.client.world import World
from worldroom.replication import events
from worldroom.worlds.errors import Refused, WorldroomError

Cross: TypeAlias = Callable[[str], Awaitable[None]]
"""Enters that room's world and ends this session, or raises and leaves it as it was."""

_SOON_S = 2.0
"""Between a walk, the trigger that it enters, and the offer."""
_OFFERS_EVERY_S = 10.0


class Portals:
    def __init__(
        self, world: World, around: Surroundings, moving: Moving, tell: Tell, cross: Cross
    ) -> None:
        self._world = world
        self._around = around
        self._moving = moving
        self._tell = tell
        self._cross = cross
        self._walked_into: dict[str, float] = {}
        """When, by the IDs of the last trigger and of the cards above it."""
        self._offer: events.PortalEntered | None = None
        self._told_at = -_OFFERS_EVERY_S
        self._awaited: str | None = None
        self._offered = asyncio.Event()
        self._taken = asyncio.Event()
        self._crossing = asyncio.Lock()

    def hear(self, event: events.Event, now: float) -> None:
        if isinstance(event, events.TriggerEntered) and event.visit == self._world.me.visit:
            if now - self._moving.walked_at < _SOON_S:
                self._walked_into = dict.fromkeys(self._around.line_of(event.trigger), now)
        elif not isinstance(event, events.PortalEntered) or self._crossing.locked():
            return
        elif self._awaited is not None:
            if event.card_id == self._awaited:
                self._offer = event
                self._offered.set()
        elif now - self._walked_into.pop(event.card_id, -_SOON_S) < _SOON_S:
            self._offer = event
            self._taken.set()
        # An offer that is not read out is not kept, so `enter` takes the one that was heard.
        elif now - self._told_at >= _OFFERS_EVERY_S and not self._taken.is_set():
            self._offer, self._told_at = event, now
            name, room = self._around.name_of(event.card_id), wording.brief(event.room, 300)
            self._tell(f"A way to {room} is offered by {name}. Type enter to take it.")

    async def run(self) -> None:
        while True:
            await self._taken.wait()
            try:
                await self._take_offer()
            except WorldroomError as error:
                self._tell(str(error))
            self._taken.clear()

    async def enter(self, words: str) -> None:
        if words:
            await self._ask_for_offer(words)
        await self._take_offer()

    async def settle(self) -> None:
        """Returns unless a crossing is under way that succeeds."""
        async with self._crossing:
            pass

    async def _ask_for_offer(self, words: str) -> None:
        sight = self._around.find(words, self._around.things(), "things")
        await self._moving.halt()
        self._awaited = sight.id
        self._offered.clear()
        try:
            await self._moving.walk_up_to(sight)
            await self._world.use(sight.id)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._offered.wait(), _SOON_S)
        finally:
            self._awaited = None
        if not self._offered.is_set():
            raise Refused(f"You used {sight.name}, and it leads to no other world.")

    async def _take_offer(self) -> None:
        if self._offer is None:
            raise Refused("No way is on offer. Type enter and a portal's name.")
        async with self._crossing:
            await self._moving.halt()
            self._tell(f"Entering {wording.brief(self._offer.room, 300)}.")
            try:
                await self._cross(self._offer.room)
            except WorldroomError as error:
                raise WorldroomError(f"You are still here. {error}") from None
