"""Checkpoints in the media repository, and the pointers to them in room state."""

import asyncio
import contextlib
import hashlib
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from worldroom.matrix import media
from worldroom.matrix.session import Session
from worldroom.replication.allowance import Allowance
from worldroom.storage import checkpoint
from worldroom.storage.checkpoint import AbsurdCheckpoint, DamagedCheckpoint, NewerCheckpoint
from worldroom.worlds.errors import BadModel
from worldroom.worlds.ledger import Version

EVENTS_PER_S = 0.1
"""Half of what Synapse allows an account."""
_EVENT_BURST = 5
MAX_SET_ASIDE = 8


class Pointer(msgspec.Struct, frozen=True, omit_defaults=True):
    version: int
    url: Annotated[str, Meta(pattern="^mxc://", max_length=600)]
    sha256: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
    size: Annotated[int, Meta(gt=0, le=checkpoint.MAX_BYTES)]
    digest: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")] | None = None
    """Of the ledger that it holds."""
    set_aside: Annotated[tuple["Pointer", ...], Meta(max_length=MAX_SET_ASIDE)] = ()
    """Earlier checkpoints that the writer could not read, and so has not merged."""


def read_pointer(content: dict[str, Any]) -> Pointer:
    if not content:
        raise DamagedCheckpoint("its pointer was redacted")
    if type(version := content.get("version")) is int and version > checkpoint.FORMAT_VERSION:
        raise NewerCheckpoint(version)
    try:
        return msgspec.convert(content, Pointer)
    except (msgspec.ValidationError, RecursionError) as error:
        raise AbsurdCheckpoint(f"its pointer is not valid ({str(error)[:200]})") from None


async def upload_checkpoint(session: Session, versions: list[Version]) -> dict[str, Any]:
    """Returns the content of the state event that points to it."""
    data, sha256 = await asyncio.to_thread(_packed, versions)
    url = await media.upload(session, data, "checkpoint.jsonl.gz", _ignore, "application/gzip")
    return {"version": checkpoint.FORMAT_VERSION, "url": url, "sha256": sha256, "size": len(data)}


async def download_checkpoint(session: Session, pointer: Pointer) -> bytes:
    try:
        data = await media.download(session, pointer.url, pointer.size, _ignore)
    except BadModel:
        data = b""
    if await asyncio.to_thread(_sha256, data) != pointer.sha256:
        raise DamagedCheckpoint("its file is damaged")
    return data


class CheckpointQueue:
    """One per account. The world whose changes have waited longest goes first."""

    def __init__(self) -> None:
        self._events = Allowance(EVENTS_PER_S, _EVENT_BURST, time.monotonic())
        self._waiting: dict[object, float] = {}
        self._busy = False

    @contextlib.asynccontextmanager
    async def turn(self, unsaved_since: float, *, leaving: bool) -> AsyncIterator[None]:
        """A world that is being left does not wait for the rate: it has no later chance."""
        ticket = object()
        self._waiting[ticket] = unsaved_since - (1e9 if leaving else 0)
        try:
            while (
                self._busy
                or min(self._waiting, key=self._waiting.__getitem__) is not ticket
                or not (self._events.spend(1, time.monotonic()) or leaving)
            ):
                await asyncio.sleep(0.02 if leaving else 0.5)
        finally:
            del self._waiting[ticket]
        self._busy = True
        try:
            yield
        finally:
            self._busy = False


def _packed(versions: list[Version]) -> tuple[bytes, str]:
    data = checkpoint.push_checkpoint(versions)
    return data, _sha256(data)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _ignore(_done: int, _total: int | None) -> None:
    """Checkpoints move in the background, with no progress bar."""
