"""Keeps a visit's store in step with the room: it loads, follows others' checkpoints, and writes
its own while it hosts."""

import asyncio
import contextlib
import logging
import math
import time

import msgspec

from worldroom.client.account import Account
from worldroom.client.checkpoints import upload_checkpoint
from worldroom.client.recovery import Findings, Recovery, merge_gently
from worldroom.client.watch import RoomWatch
from worldroom.matrix import rooms, upgrades
from worldroom.matrix.state import CHECKPOINT
from worldroom.replication.peer import Peer
from worldroom.storage.journal import Journal
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.ledger import BUCKETS, Ledger, Version

FIRST_CHECKPOINT_S = 10.0
CHECKPOINT_INTERVAL_S = 60.0
DAILY_BYTES = 256 * 2**20
"""Per world. Clients cannot delete media, so a large world is checkpointed less often."""
EXIT_WAIT_S = 10.0
JOURNAL_ALONE_AFTER_S = 5.0
"""With cards from its journal, a peer does not wait longer than this for a slow homeserver."""
SYNC_LAG_S = 15.0
"""How long our own checkpoint counts before sync has shown it in the room."""
_FIRST_RETRY_S = 2.0
_MAX_RETRY_S = 300.0
_LOOK_EVERY_S = 1.0

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, account: Account, watch: RoomWatch, peer: Peer, journal: Journal) -> None:
        self.pointers_changed = asyncio.Event()
        self.is_hopeful = False
        """Whether what could not be loaded may only be waiting for the homeserver."""
        self._account = account
        self._watch = watch
        self._readings = account.readings
        self._peer = peer
        self._store = peer.store
        self._journal = journal
        self._recovery = Recovery(account.session, peer.store)
        self._unsaved_since = math.inf
        self._written: tuple[float, int] = (-math.inf, 0)
        """When we last wrote and what, which sync may not have shown us yet."""
        self._not_before = 0.0

    async def load_and_follow(self) -> None:
        retry_s = _FIRST_RETRY_S
        while not await self._read_journal():
            await asyncio.sleep(retry_s := min(2 * retry_s, _MAX_RETRY_S))
        impatience = asyncio.get_running_loop().call_later(JOURNAL_ALONE_AFTER_S, self._make_do)
        carried = False
        try:
            while True:
                self.pointers_changed.clear()
                findings = Findings()
                await self._recovery.merge_all(self._watch.state, findings)
                carried = carried or await self._carry_over(findings)
                impatience.cancel()
                self._conclude(findings)
                again = findings.worth_retrying or not carried
                retry_s = min(2 * retry_s, _MAX_RETRY_S) if again else _FIRST_RETRY_S / 2
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(retry_s if again else None):
                        await self.pointers_changed.wait()
        finally:
            impatience.cancel()

    async def checkpoint_while_hosting(self) -> None:
        retry_s = _FIRST_RETRY_S
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            now = time.monotonic()
            if not (self._peer.host and self._peer.host.saving and self._has_unsaved()):
                self._unsaved_since = math.inf
                if self._peer.follower.host:  # until then it may still owe what it slept on
                    self._readings.unsaved_since.pop(self._watch.state.room_id, None)
                continue
            self._unsaved_since = min(self._unsaved_since, now)
            self._readings.unsaved_since.setdefault(self._watch.state.room_id, now)
            if now < max(self._unsaved_since + FIRST_CHECKPOINT_S, self._not_before):
                continue
            try:
                await self._checkpoint(leaving=False)
            except WorldroomError as error:
                self._readings.checkpoints["failed"] += 1
                if retry_s == _FIRST_RETRY_S:
                    log.warning("No checkpoint yet; it will be tried again. %s", error)
                retry_s = min(2 * retry_s, CHECKPOINT_INTERVAL_S)
                self._not_before = max(self._not_before, time.monotonic() + retry_s)
            else:
                retry_s = _FIRST_RETRY_S

    async def checkpoint_on_exit(self, journal_problem: str | None) -> bool:
        """Returns whether the room has everything."""
        if not self._has_unsaved():
            self._readings.unsaved_since.pop(self._watch.state.room_id, None)
            return True
        self._readings.unsaved_since.setdefault(self._watch.state.room_id, time.monotonic())
        try:
            async with asyncio.timeout(EXIT_WAIT_S):
                await self._checkpoint(leaving=True)
        except (WorldroomError, TimeoutError) as error:
            self._readings.checkpoints["failed"] += 1
            cause = str(error) or f"The homeserver took over {EXIT_WAIT_S:.0f} s."
            kept = "Acknowledged edits" if journal_problem else "They"
            log.warning(
                "The latest changes to %s are not in the room yet. %s %s are in this data folder's "
                "journal, and go to the room when it next hosts or meets the host.",
                *(self._watch.state.room_id, cause, kept),
            )
            return False
        return True

    async def _read_journal(self) -> bool:
        try:
            versions = await asyncio.to_thread(self._journal.read)
        except WorldroomError as error:
            if self._store.problem is None:
                log.warning("This peer cannot host. %s", error)
            self._store.problem = str(error)
            return False
        self._store.problem = None
        await merge_gently(self._store, versions, from_journal=True)
        return True

    async def _carry_over(self, findings: Findings) -> bool:
        """Merges what was saved for the rooms that this one replaces. False means try again."""
        try:
            for old in await upgrades.predecessors(self._account.session, self._watch.state):
                journal = Journal(self._account.data_dir, old.room_id)
                await merge_gently(self._store, await asyncio.to_thread(journal.read))
                await self._recovery.merge_all(old, findings)
        except WorldroomError as error:
            findings.lost = f"The room that this one replaces cannot be read. {error}"
            return False
        return not findings.worth_retrying

    def _make_do(self) -> None:
        self._store.loaded = bool(self._store.ledger.digest)

    def _conclude(self, findings: Findings) -> None:
        self.is_hopeful = findings.unreachable
        self._store.loaded = findings.newer is None
        self._store.problem = findings.newer or (
            findings.lost
            and f"{findings.lost} Hosting would show an empty world. Host it once from a data "
            "folder that has its journal, or import an archive as a new world."
        )

    def _has_unsaved(self) -> bool:
        digest, (written_at, written) = self._store.ledger.digest, self._written
        if digest == 0 or (digest == written and time.monotonic() - written_at < SYNC_LAG_S):
            return False
        pointers = self._watch.state.checkpoints()
        return not any(self._recovery.holds(event.content, digest) for event in pointers)

    async def _checkpoint(self, *, leaving: bool) -> None:
        session, room_id = self._account.session, self._watch.state.room_id
        async with self._account.checkpoints.turn(self._unsaved_since, leaving=leaving):
            # From the homeserver, not from sync: another device may just have written it.
            own = await rooms.read_event(session, room_id, CHECKPOINT, session.user_id)
            set_aside = await self._recovery.unmerged(own)
            started = time.monotonic()
            versions, digest = await _copy_gently(self._store.ledger)
            content = await upload_checkpoint(session, versions)
            self._not_before = started + max(
                CHECKPOINT_INTERVAL_S, 86_400 * content["size"] / DAILY_BYTES
            )
            content["digest"] = f"{digest:016x}"
            if set_aside:
                content["set_aside"] = msgspec.to_builtins(set_aside)
            self._recovery.note_own(content["sha256"], digest)
            await rooms.write_event(session, room_id, CHECKPOINT, session.user_id, content)
            self._written, self._unsaved_since = (time.monotonic(), digest), math.inf
            self._readings.checkpoints["written"] += 1
            self._readings.unsaved_since.pop(room_id, None)


async def _copy_gently(ledger: Ledger) -> tuple[list[Version], int]:
    """Between ticks. Cards merge one by one, so the copy need not be of a single moment."""
    versions, digest = ledger.recent(), 0
    for bucket in range(BUCKETS):
        versions += ledger.in_bucket(bucket)
        digest ^= ledger.digests[bucket]
        if bucket % 64 == 63:
            await asyncio.sleep(0)
    return versions, digest
