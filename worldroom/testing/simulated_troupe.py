"""What a simulated peer's behaviours need of a shell: a sandbox, tasks, and words for a fault."""

import traceback

from worldroom.client.jobs import Jobs
from worldroom.replication.effects import BehaviorStopped
from worldroom.replication.peer import Peer
from worldroom.storage.quickjs import open_sandbox
from worldroom.worlds.errors import WorldroomError


class SimulatedTroupe:
    """It has no watchdog, which would stop a behaviour that waits at a breakpoint."""

    def __init__(self, core: Peer) -> None:
        self._core = core
        self._jobs = Jobs(core)

    @property
    def has_jobs(self) -> bool:
        return bool(self._core.host and self._core.host.life.director.jobs)

    def step(self, in_loop: bool) -> None:
        """Before each tick."""
        repertoire = self._core.repertoire
        if repertoire.wants_sandbox and repertoire.sandbox is None:
            try:
                repertoire.sandbox = open_sandbox(None)
            except WorldroomError as error:
                repertoire.sandbox = str(error)
        if in_loop:
            self._jobs.step()

    def end(self, now: float) -> None:
        """Once the peer is cut off, so that nobody hears the farewell that ends its jobs."""
        if self.has_jobs:
            wishes = self._core.wishes
            self._core.leave(now)
            self._core.wishes = wishes
        self._jobs.step()


def describe(stopped: BehaviorStopped) -> str:
    fault = stopped.fault
    line = f", at line {fault.line}" if fault.line else ""
    trace = traceback.format_exception(fault.error) if fault.error else []
    head = f"{stopped.name} was stopped on card {stopped.card_id}{line}: {fault.message}\n"
    return "".join([head, *trace]).rstrip()
