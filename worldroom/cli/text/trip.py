"""Text mode from start to end: one world after another, as portals are taken."""

import asyncio
import contextlib
from collections.abc import Callable

from worldroom.cli.text import terminal
from worldroom.cli.text.session import Session
from worldroom.cli.text.surroundings import Tell
from worldroom.client.account import Account
from worldroom.client.stay import Stay, stay_in
from worldroom.replication.roles import Wishes
from worldroom.worlds.errors import WorldroomError


async def converse(
    account: Account, room: str, tell: Tell, on_ready: Callable[[str], None]
) -> None:
    """Returns on `quit`. Raises the reason if a stay ends first. `on_ready` gets a room ID."""
    async with asyncio.TaskGroup() as tasks:
        problem = await _Trip(account, tell, tasks).run(room, on_ready)
    if problem is not None:
        raise problem


class _Trip:
    """A world is left only once the next has been entered, so each has a task of its own."""

    def __init__(self, account: Account, tell: Tell, tasks: asyncio.TaskGroup) -> None:
        self._account = account
        self._tell = tell
        self._tasks = tasks
        self._stays: list[tuple[Stay, asyncio.Task[None]]] = []

    async def run(self, room: str, on_ready: Callable[[str], None]) -> WorldroomError | None:
        try:
            await self._enter(room)
        except WorldroomError as error:
            return error
        on_ready(self._stays[0][0].visit.room_id)
        keyboard = terminal.Keyboard()
        while True:
            stay, holding = self._stays.pop()
            async with asyncio.TaskGroup() as jobs:
                await Session(stay, self._tell, jobs, keyboard, self._enter).run()
            problem = stay.events.error
            holding.cancel()
            if not self._stays:
                return problem

    async def _enter(self, room: str) -> None:
        entered: asyncio.Future[Stay] = asyncio.get_running_loop().create_future()

        async def hold() -> None:
            try:
                async with stay_in(self._account, room, Wishes(avatar=True)) as stay:
                    with contextlib.suppress(asyncio.InvalidStateError):
                        entered.set_result(stay)
                    await asyncio.Event().wait()
            except WorldroomError as error:
                if not entered.done():
                    entered.set_exception(error)

        holding = self._tasks.create_task(hold())
        try:
            self._stays.append((await entered, holding))
        except asyncio.CancelledError:
            holding.cancel()
            raise
