"""Elected jobs: a task for each, for as long as the core lists it."""

import asyncio
import logging
from collections.abc import Mapping

from worldroom.replication.peer import Peer
from worldroom.worlds.behaviors.authoring import Job
from worldroom.worlds.behaviors.calls import Role
from worldroom.worlds.behaviors.native import NativeRunner

RETRY_S = (1.0, 60.0)
"""The first wait after a failure, and the longest."""
_ENDING_S = 2.0
_NONE: Mapping[Role, tuple[NativeRunner, Job]] = {}

log = logging.getLogger(__name__)


class Jobs:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._listed = _NONE
        self._running: dict[Job, asyncio.Task[None]] = {}
        self._ending: dict[asyncio.Task[None], Role] = {}

    def step(self) -> None:
        listed = self._peer.host.life.director.jobs if self._peer.host else _NONE
        if listed is self._listed:
            return
        before, self._listed = self._listed, listed
        wanted = {job for _, job in listed.values()}
        for role, (_, job) in before.items():
            if job not in wanted and (task := self._running.pop(job)).cancel():
                self._ending[task] = role
                task.add_done_callback(self._ending.pop)
        for role, (runner, job) in listed.items():
            if job not in self._running:
                self._running[job] = asyncio.create_task(self._run(role, runner, job))

    async def close(self) -> None:
        """After the peer has left."""
        self.step()
        if self._ending:
            await asyncio.wait(self._ending, timeout=_ENDING_S)

    async def _run(self, role: Role, runner: NativeRunner, job: Job) -> None:
        if earlier := [task for task, its in self._ending.items() if its is role]:
            await asyncio.wait(earlier, timeout=_ENDING_S)
        loop, wait_s = asyncio.get_running_loop(), RETRY_S[0]
        while job in self._running:
            started = loop.time()
            try:
                await runner.instance().job(job)
            except (Exception, SystemExit) as error:
                wait_s = RETRY_S[0] if loop.time() - started > RETRY_S[1] else wait_s
                message = "The job of %s on card %s failed, and starts again in %.0f s."
                log.warning(message, role.name, job.card_id, wait_s, exc_info=error)
            else:
                return
            await asyncio.sleep(wait_s if job in self._running else 0)
            wait_s = min(2 * wait_s, RETRY_S[1])
