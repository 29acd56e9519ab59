"""Merging two ledgers over a link. The host sends digests, and both send what differs."""

import struct
from collections import deque

import msgspec

from worldroom.replication.errors import ProtocolError
from worldroom.replication.messages import Compare, Differs, Message, Stored, Versions
from worldroom.replication.store import Store
from worldroom.worlds.errors import Refused
from worldroom.worlds.ledger import BUCKETS, Ledger, Version, bucket_of, check_version

BATCH_BYTES = 24 * 1024
_DIGESTS = struct.Struct(f"<{BUCKETS}Q")


def compare(ledger: Ledger) -> Compare:
    return Compare(_DIGESTS.pack(*ledger.digests))


def take_in(store: Store, message: Versions) -> None:
    try:
        for version in message.versions:
            check_version(version, store.wall_s)
    except Refused as refusal:
        raise ProtocolError(f"a saved card is not valid: {refusal.reason}") from None
    store.merge(message.versions)


class Stream:
    """Versions that wait to be sent."""

    def __init__(self, ledger: Ledger) -> None:
        self.versions: deque[Version] = deque()
        self._ledger = ledger

    def __bool__(self) -> bool:
        return bool(self.versions)

    def add_buckets(self, buckets: list[int]) -> None:
        """Reads them at once: a version that loses to the other side's must still reach it."""
        wanted = set(buckets)
        recent = self._ledger.recent() if wanted else []
        self.versions.extend(version for version in recent if bucket_of(version.card) in wanted)
        for bucket in sorted(wanted):
            self.versions.extend(self._ledger.in_bucket(bucket))

    def next_batch(self) -> list[Version]:
        batch: list[Version] = []
        size = 0
        while self.versions and size < BATCH_BYTES:
            batch.append(self.versions.popleft())
            size += len(msgspec.json.encode(batch[-1]))
        return batch


class FollowersMerge:
    """A follower's side, for one link. It acts only while it trusts the host."""

    def __init__(self, store: Store) -> None:
        self.done = False
        """This peer has had all that the host had."""
        self._store = store
        self.has_versions = False
        """To send, if only the empty last message."""
        self._asked: Compare | None = None
        self._stream = Stream(store.ledger)
        self._owed: deque[tuple[int, int]] = deque()
        """Our serial that must be journalled, and the host's that we may then confirm."""

    def receive(self, message: Compare | Versions) -> None:
        if isinstance(message, Compare):
            if len(message.digests) != _DIGESTS.size:
                raise ProtocolError("the digests are of the wrong length")
            self._asked = message
            self._owed.clear()
            return
        take_in(self._store, message)
        if message.serial:
            self.done = True
            if self._owed and self._owed[-1][0] == self._store.serial:
                self._owed.pop()
            self._owed.append((self._store.serial, message.serial))

    def reply(self) -> Message | None:
        if self._asked is not None and self._store.loaded:
            pairs = zip(
                _DIGESTS.unpack(self._asked.digests), self._store.ledger.digests, strict=True
            )
            buckets = [bucket for bucket, (theirs, ours) in enumerate(pairs) if theirs != ours]
            self._asked, self.has_versions = None, True
            self._stream.add_buckets(buckets)
            return Differs(buckets)
        confirmed = 0
        while self._owed and self._owed[0][0] <= self._store.journalled:
            confirmed = self._owed.popleft()[1]
        return Stored(confirmed) if confirmed else None

    def next_versions(self) -> Versions:
        batch = self._stream.next_batch()
        self.has_versions = bool(self._stream)
        return Versions(batch, serial=0 if self.has_versions else 1)
