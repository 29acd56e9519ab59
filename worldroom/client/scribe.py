"""Writes a visit's journal in order, off the event loop."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from worldroom.replication.effects import ReadHistory, WriteJournal
from worldroom.replication.peer import Peer
from worldroom.storage.journal import Journal
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.ledger import Version

RETRY_S = 1.0
DISK_PROBLEM = "The host cannot write to its disk, so nothing was changed. Tell its operator."

log = logging.getLogger(__name__)


class Scribe:
    def __init__(self, journal: Journal, peer: Peer, flush: Callable[[], None]) -> None:
        self.problem: str | None = None
        self._journal = journal
        self._peer = peer
        self._flush = flush
        self._unwritten: dict[tuple[str, str], Version] = {}
        """One per edit, so that physics cannot make it grow while the disk is full."""
        self._serial = 0
        self._questions: list[ReadHistory] = []
        self._work = asyncio.Event()
        self._stopping = False

    def add(self, effect: WriteJournal | ReadHistory) -> None:
        if isinstance(effect, ReadHistory):
            self._questions.append(effect)
        else:
            self._unwritten.update(((each.card, each.edit), each) for each in effect.versions)
            self._serial = effect.serial
        if self.problem is None:
            self._work.set()

    def stop(self) -> None:
        """`run` writes what is left, and returns. It is never cancelled in mid-write."""
        self._stopping = True
        self._work.set()

    async def run(self) -> None:
        try:
            last_round = False
            while not last_round:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(RETRY_S if self.problem else None):
                        await self._work.wait()
                self._work.clear()
                last_round = self._stopping
                questions, self._questions = self._questions, []
                await self._write()
                for question in questions:
                    await self._answer(question)
                self._flush()
        finally:
            await asyncio.to_thread(self._journal.close)

    async def _write(self) -> None:
        batch, serial, self._unwritten = self._unwritten, self._serial, {}
        if not batch:
            return
        try:
            await asyncio.to_thread(self._journal.write, batch.values())
        except WorldroomError as error:
            self._unwritten = batch | self._unwritten
            if self.problem is None:
                log.warning("%s Edits are refused until then.", error)
            self.problem = str(error)
            self._peer.journal_failed(DISK_PROBLEM)
        else:
            self.problem = None
            self._peer.journal_written(serial)
            if self._unwritten:
                self._work.set()

    async def _answer(self, question: ReadHistory) -> None:
        found: list[Version] | str
        try:
            found = await asyncio.to_thread(
                self._journal.history, question.user_id, question.since_ms
            )
        except WorldroomError as error:
            log.warning("%s", error)
            found = "The host cannot read its history. Tell its operator."
        self._peer.history_read(question, found, time.monotonic())
