"""An author's bot on a simulated peer, with the `World` that a real one is given."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeAlias

from worldroom.client.background import in_background
from worldroom.client.base_stay import BaseStay
from worldroom.client.base_visit import BaseVisit
from worldroom.client.streams import Broadcast
from worldroom.client.visit import HOST_WAIT_S
from worldroom.client.world import World
from worldroom.webrtc.status import Connection
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.space import TICK_S

if TYPE_CHECKING:
    from worldroom.testing.simulated_peer import SimulatedPeer
    from worldroom.testing.simulator import Simulator

Bot: TypeAlias = Callable[[World], Awaitable[object]]


class Program:
    """Runs a bot as `Client.join` would: from its first view, and leaving when it returns."""

    def __init__(self, sim: "Simulator", peer: "SimulatedPeer", bot: Bot) -> None:
        self.bot = bot
        self._stay = BaseStay()
        self._stay.visit = self.visit = _SimulatedVisit(sim, peer, self._stay.events)
        self._sim = sim
        self._peer = peer
        self._task = sim._event_loop().create_task(self._run(), name=peer.user_id)

    def end(self) -> None:
        self._task.cancel()
        self.visit.end()
        self._stay.end(None)

    async def _run(self) -> None:
        try:
            await self._wait_until_inside()
            self._stay.settle()
            async with in_background(self._stay.voice.run()):
                await self.bot(World(self._stay))
        except (asyncio.CancelledError, GeneratorExit):
            raise
        except BaseException as error:  # pytest's own failures are no Exception
            if self._peer._running:  # else it only found that it had been made to leave
                error.add_note(f"In the bot {self._peer.user_id}, at {self._sim.now:.2f} s.")
                self._sim._event_loop().fail(error)
        if self._peer._running:
            self._sim.leave(self._peer)

    async def _wait_until_inside(self) -> None:
        give_up_at = self._sim.now + HOST_WAIT_S
        while not self.visit.is_inside:
            if self._sim.now > give_up_at:
                raise WorldroomError("Nobody is hosting this world. Join a peer that can host.")
            await asyncio.sleep(TICK_S)


class _SimulatedVisit(BaseVisit):
    def __init__(self, sim: "Simulator", peer: "SimulatedPeer", events: Broadcast) -> None:
        super().__init__(peer._core, events)
        self._sim = sim
        self._simulated = peer

    @property
    def room_id(self) -> str:
        return self.peer.room.room_id

    def now(self) -> float:
        return self._sim.now

    def new_card_id(self) -> str:
        return self._simulated._new_card_id()

    def display_name(self, user_id: str) -> str:
        return self.peer.room.names.get(user_id, user_id)

    async def say(self, text: str) -> None:
        self._simulated.say(text)
        await asyncio.sleep(self._sim._state_delay_s[0])

    def connection(self) -> Connection:
        if self.peer.follower.host is None:
            return Connection(problem="There is no host just now.")
        return Connection("local" if self.peer.host else "direct")

    def connections(self) -> dict[str, Connection]:
        links = self.peer.links.incoming() if self.peer.host else []
        return {link.far_end.visit: Connection("direct") for link in links if link.is_open}

    def end(self) -> None:
        self._is_over = True
        self._fail_waiters()

    def _flush(self) -> None:
        self._sim._flush(self._simulated)
