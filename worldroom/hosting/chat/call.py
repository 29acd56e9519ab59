"""One command, with all that running it needs."""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import Any

from worldroom.client.account import Account
from worldroom.hosting.budget import Budget
from worldroom.hosting.chat.history import History
from worldroom.hosting.chat.language import Request
from worldroom.hosting.resident import House, Resident
from worldroom.matrix import rooms
from worldroom.matrix.state import RoomState
from worldroom.replication.room import TRUSTED_POWER
from worldroom.worlds.errors import Refused

_ECHO_WAIT_S = 10.0


@dataclass(frozen=True, slots=True)
class Call:
    request: Request
    house: House
    resident: Resident
    history: History
    public_url: str
    transfers: asyncio.Semaphore
    """Of the whole bot. Held while a file is in memory."""
    uploads: Budget
    """The sender's, in bytes."""

    @property
    def account(self) -> Account:
        return self.house.account

    @property
    def bot(self) -> str:
        return self.account.session.user_id

    @property
    def state(self) -> RoomState:
        return self.resident.watch.state

    def require(self, power: float, action: str, advice: str = "Ask a room admin.") -> None:
        """Of the sender."""
        if (has := self.state.power(self.request.sender)) < power:
            raise Refused(
                f"{action} takes power {power:.0f} in this room, and you have {has:.0f}. {advice}"
            )

    def require_of_bot(self, power: float) -> None:
        if self.state.power(self.bot) < power:
            raise Refused(
                f"I need power {power:.0f} in this room for that. Ask a room admin to give it to "
                f"{self.bot}, and send the command again."
            )

    def require_world(self) -> None:
        if not self.state.is_world:
            raise Refused("This room is no world yet. Post a .glb file, and then say: !world scene")

    def both_have(self, power: float) -> bool:
        return min(map(self.state.power, (self.request.sender, self.bot))) >= power

    async def write(self, kind: str, key: str, content: dict[str, Any]) -> None:
        """Returns once the watch has it, so that the next command finds it there."""

        def held(state: RoomState) -> str:
            event = state.events.get((kind, key))
            return event.event_id if event else ""

        before = held(self.state)
        await rooms.write_event(self.account.session, self.state.room_id, kind, key, content)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_ECHO_WAIT_S):
                await self.resident.watch.until(lambda state: held(state) != before)


def power_to_be_trusted(state: RoomState) -> int:
    return max(TRUSTED_POWER, state.to_room().checkpoint_power)
