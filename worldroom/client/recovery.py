"""Merging a room's checkpoints into a store, and knowing which could not be read."""

import asyncio
import contextlib
import logging
import time
from dataclasses import dataclass

import msgspec

from worldroom.client.checkpoints import MAX_SET_ASIDE, Pointer, download_checkpoint, read_pointer
from worldroom.matrix import rooms
from worldroom.matrix.errors import RateLimited, Unreachable
from worldroom.matrix.session import Session
from worldroom.matrix.state import RoomState, StateEvent
from worldroom.replication.store import Store
from worldroom.storage.checkpoint import AbsurdCheckpoint, NewerCheckpoint, pull_checkpoint
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.ledger import Version, fingerprint

MAX_STEPS_BACK = 5
_MERGED_AT_ONCE = 500
_REMEMBERED = 1000

log = logging.getLogger(__name__)


async def merge_gently(
    store: Store, versions: list[Version], *, from_journal: bool = False
) -> None:
    """A few milliseconds at a time, so that ticks go on."""
    for start in range(0, len(versions), _MERGED_AT_ONCE):
        store.merge(versions[start : start + _MERGED_AT_ONCE], from_journal=from_journal)
        await asyncio.sleep(0.001)


@dataclass(slots=True)
class Findings:
    newer: str | None = None
    """A checkpoint is of a format that we do not know."""
    lost: str | None = None
    """A checkpoint that was once good cannot be read now."""
    worth_retrying: bool = False
    unreachable: bool = False


class Recovery:
    def __init__(self, session: Session, store: Store) -> None:
        self._session = session
        self._store = store
        self._digests: dict[str, int] = {}
        """By SHA-256, for each checkpoint that the store has merged."""
        self._absurd: dict[str, AbsurdCheckpoint] = {}
        self._reported: dict[str, None] = {}

    def holds(self, content: dict[str, object], digest: int) -> bool:
        """Whether a pointer leads to a good checkpoint of exactly that ledger."""
        return self._digests.get(str(content.get("sha256"))) == digest

    def note_own(self, sha256: str, digest: int) -> None:
        self._digests[sha256] = digest
        _trim(self._digests)

    async def merge_all(self, state: RoomState, findings: Findings) -> None:
        await asyncio.gather(
            *(self._merge(state.room_id, e, findings) for e in state.checkpoints())
        )

    async def unmerged(self, content: dict[str, object]) -> list[Pointer]:
        """Merges a pointer that is about to be replaced. Returns what the new one must keep."""
        try:
            pointer = read_pointer(content)
        except NewerCheckpoint:
            raise
        except WorldroomError:
            return []
        kept = []
        for each in (msgspec.structs.replace(pointer, set_aside=()), *pointer.set_aside):
            try:
                await self._take(each)
            except AbsurdCheckpoint:
                continue
            except WorldroomError:
                kept.append(each)
        return kept[:MAX_SET_ASIDE]

    async def _merge(self, room_id: str, event: StateEvent, findings: Findings) -> None:
        """One account's newest checkpoint, or failing that the one before."""
        for steps_back in range(MAX_STEPS_BACK + 1):
            try:
                pointer = read_pointer(event.content)
                for aside in pointer.set_aside:
                    with contextlib.suppress(WorldroomError):
                        await self._take(aside)
                await self._take(pointer)
                return
            except WorldroomError as error:
                if steps_back == 0:
                    self._report(event, error, findings)
                if isinstance(error, NewerCheckpoint) or event.unsigned.replaces_state is None:
                    return
            try:
                event = await rooms.read_past_event(
                    self._session, room_id, event.unsigned.replaces_state
                )
            except WorldroomError:
                return

    def _report(self, event: StateEvent, error: WorldroomError, findings: Findings) -> None:
        problem = f"The checkpoint of {event.sender} cannot be used: {str(error).rstrip('.')}."
        if isinstance(error, NewerCheckpoint):
            findings.newer = problem
        elif not isinstance(error, AbsurdCheckpoint):
            findings.lost = problem
            findings.worth_retrying |= bool(event.content)
            findings.unreachable |= isinstance(error, Unreachable | RateLimited)
        if event.event_id not in self._reported:
            self._reported[event.event_id] = None
            _trim(self._reported)
            log.warning("%s It is left as it is.", problem)

    async def _take(self, pointer: Pointer) -> None:
        if pointer.sha256 in self._digests:
            return
        if pointer.sha256 in self._absurd:
            raise self._absurd[pointer.sha256]
        # Downloaded even if we have its cards, so that our homeserver keeps a copy.
        data = await download_checkpoint(self._session, pointer)
        digest = self._store.ledger.digest
        if pointer.digest != f"{digest:016x}":
            try:
                versions, digest = await asyncio.to_thread(_unpack, data)
            except AbsurdCheckpoint as error:
                self._absurd = {pointer.sha256: error}
                raise
            await merge_gently(self._store, versions)
        self.note_own(pointer.sha256, digest)


def _unpack(data: bytes) -> tuple[list[Version], int]:
    versions = pull_checkpoint(data, time.time())
    current: dict[str, Version] = {}
    for version in versions:
        if version.card not in current or version.stamp > current[version.card].stamp:
            current[version.card] = version
    digest = 0
    for version in current.values():
        digest ^= fingerprint(version)
    return versions, digest


def _trim(memory: dict[str, int] | dict[str, None]) -> None:
    if len(memory) > _REMEMBERED:
        del memory[next(iter(memory))]
