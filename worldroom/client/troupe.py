"""What the core's behaviours need of a shell: code, a sandbox, a watchdog, tasks and a log."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from pathlib import Path

from worldroom.client.installed import Installed
from worldroom.client.jobs import Jobs
from worldroom.client.watchdog import watching
from worldroom.replication.allowance import Allowance
from worldroom.replication.effects import BehaviorStopped
from worldroom.replication.peer import Peer
from worldroom.storage.quickjs import open_sandbox
from worldroom.worlds.errors import WorldroomError

_LOGS_PER_S = 1
_LOGS_AT_ONCE = 20

log = logging.getLogger(__name__)


class Troupe:
    def __init__(self, peer: Peer, installed: Installed | None, data_dir: Path) -> None:
        self._repertoire = peer.repertoire
        self._installed = installed
        self._data_dir = data_dir
        self._jobs = Jobs(peer)
        self._loading: asyncio.Task[None] | None = None
        self._exits = contextlib.ExitStack()
        self._watched = False
        self._logs = Allowance(_LOGS_PER_S, _LOGS_AT_ONCE, asyncio.get_running_loop().time())

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            with self._exits:
                yield
        finally:
            if self._loading is not None:
                self._loading.cancel()
            await self._jobs.close()

    def step(self) -> None:
        """Before each tick."""
        repertoire = self._repertoire
        if self._installed is not None:
            repertoire.installed = self._installed.kinds
        if repertoire.installed and not self._watched:
            self._watched = True
            self._exits.enter_context(watching(repertoire.guard))
        if repertoire.wants_sandbox and self._loading is None:
            self._loading = asyncio.create_task(self._load_sandbox())
        self._jobs.step()

    def report(self, stopped: BehaviorStopped) -> None:
        fault = stopped.fault
        if self._logs.spend(1, asyncio.get_running_loop().time()):
            log.warning(
                "The behaviour %s was stopped on card %s%s: %r",
                stopped.name,
                stopped.card_id,
                f", at line {fault.line}" if fault.line else "",
                fault.message,
                exc_info=fault.error,
            )

    async def _load_sandbox(self) -> None:
        try:
            self._repertoire.sandbox = await asyncio.to_thread(open_sandbox, self._data_dir)
        except WorldroomError as error:
            log.warning("%s", error)
            self._repertoire.sandbox = str(error)
