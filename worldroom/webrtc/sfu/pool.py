"""A host's SFUs: which of them work, and which one a world gets."""

import asyncio
import hashlib
import logging
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass

from worldroom.webrtc.sfu.seam import Sfu, SfuError

FIRST_RETRY_S = 0.5
MAX_RETRY_S = 10.0
STEADY_S = 30.0
"""A server that fails sooner than this after it came back is waited for ever longer."""
WARN_EVERY_S = 300.0
DOUBT_S = 600.0
"""Longer than a follower waits for its next call."""

log = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class Server:
    sfu: Sfu
    is_up: bool = False
    problem: str | None = None
    calls: int = 0
    outages: int = 0
    failed_calls: int = 0
    _warned_at: float = -math.inf
    _doubted_until: float = -math.inf

    @property
    def is_doubted(self) -> bool:
        """Its latest call failed. It may answer requests and yet pass no voice."""
        return time.monotonic() < self._doubted_until

    def note_good_call(self) -> None:
        self._doubted_until = -math.inf

    def note_failed_call(self, why: str) -> None:
        self._doubted_until = time.monotonic() + DOUBT_S
        self.failed_calls += self.is_up
        if self.is_up and time.monotonic() - self._warned_at > WARN_EVERY_S:
            self._warned_at = time.monotonic()
            log.warning("%s That person's voice goes through this host.", why)


class Pool:
    def __init__(self) -> None:
        self.servers: list[Server] = []

    @property
    def is_up(self) -> bool:
        return any(server.is_up for server in self.servers)

    def choose(self, room_id: str) -> Server | None:
        """The least busy. The hash breaks a tie, so that a fleet does not crowd onto one."""

        def load(server: Server) -> tuple[bool, int, bytes]:
            lot = hashlib.sha256(f"{room_id} {server.sfu.name}".encode()).digest()
            return server.is_doubted, server.calls, lot

        return min((server for server in self.servers if server.is_up), key=load, default=None)

    async def run(self, sfus: Iterable[Sfu]) -> None:
        self.servers = [Server(sfu) for sfu in sfus]
        async with asyncio.TaskGroup() as tasks:
            for server in self.servers:
                tasks.create_task(_keep(server))


async def _keep(server: Server) -> None:
    def note_ready() -> None:
        if server.problem:
            log.warning("%s works again.", server.sfu.name)
        server.is_up, server.problem = True, None

    retry_s = FIRST_RETRY_S
    while True:
        started_at, problem = time.monotonic(), f"{server.sfu.name} failed."
        try:
            await server.sfu.serve(note_ready)
        except SfuError as error:
            problem = str(error)
        except Exception:
            log.warning("%s sent what cannot be read.", server.sfu.name, exc_info=True)
        finally:
            was_up, server.is_up = server.is_up, False
        if problem != server.problem:
            log.warning("%s Voice goes another way meanwhile.", problem)
        server.problem, server.outages = problem, server.outages + was_up
        if was_up and time.monotonic() - started_at > STEADY_S:
            retry_s = FIRST_RETRY_S
        await asyncio.sleep(retry_s)
        retry_s = min(2 * retry_s, MAX_RETRY_S)
