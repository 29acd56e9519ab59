"""Saved cards, and the one rule by which any two copies merge: the highest stamp per card wins.

Merging is free of order, so it serves for loading, recovery, handover and healing alike.
"""

import hashlib
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from typing import Annotated, TypeAlias

import msgspec
from msgspec import Meta

from worldroom.worlds.cards import CardId, Spec, read_form
from worldroom.worlds.errors import Refused

BUCKETS = 1024
TAKEN_BACK = "-"
"""Starts the `command` of a version that reverses that command, which may then be sent again."""
MAX_RECENT = 5000
MAX_RECENT_BYTES = 2 * 2**20
_REMEMBERED_COMMANDS = 20_000
_MAX_VERSION_BYTES = 100 * 1024
_MIN_PLAUSIBLE_TERM = 2**24

Mark: TypeAlias = Annotated[str, Meta(pattern=r"^[0-9a-f]{36}\Z")]
"""Term (10 hex digits), visit (16) and sequence (10), so that marks compare as text."""
_Name: TypeAlias = Annotated[str, Meta(max_length=255)]


class Version(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One state of one card. Its stamp is `edit`, then `save`."""

    card: CardId
    edit: Mark
    """Of the last command."""
    owner: _Name
    spec: Spec | None = None
    """None is a tombstone."""
    save: Mark | None = None
    """Of the last automatic save since. So a stale host's physics cannot undo a person's edit."""
    by: _Name = ""
    at: Annotated[int, Meta(ge=0, lt=2**53)] = 0
    """The host's wall clock in milliseconds. Only undo reads it."""
    command: _Name = ""
    """The sender's visit and command ID, by which a command sent again is known."""
    keys: list[str] | None = None
    """What an edit set. None if the command made or deleted the card."""

    @property
    def stamp(self) -> tuple[str, str]:
        return self.edit, self.save or ""

    @property
    def term(self) -> int:
        return int(max(self.stamp)[:10], 16)


def mark(term: int, visit: str, sequence: int) -> str:
    return f"{term:010x}{visit}{sequence:010x}"


def is_plausible(term: int, wall_s: float) -> bool:
    """A fixed ceiling could be reached by one forged stamp, and nothing could then outrank it.
    This one rises every second, and is far above any honest term."""
    return term <= max(_MIN_PLAUSIBLE_TERM, wall_s)


def check_version(version: Version, wall_s: float) -> None:
    """Raises Refused. For every version that comes from outside this process."""
    if not is_plausible(version.term, wall_s):
        raise Refused(f"card {version.card} has an absurd term")
    if version.spec is not None:
        read_form(version.spec)
    if version.keys and len(msgspec.json.encode(version)) > _MAX_VERSION_BYTES:
        raise Refused(f"card {version.card} is too large")


def fingerprint(version: Version) -> int:
    text = f"{version.card} {version.edit} {version.save}"
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def bucket_of(card_id: str) -> int:
    return zlib.crc32(card_id.encode()) % BUCKETS


class Ledger:
    def __init__(self) -> None:
        self.term = 0
        """The highest in any stamp."""
        self.digests = [0] * BUCKETS
        """Per bucket, so that two ledgers can find where they differ without sending all."""
        self.digest = 0
        """Equal for two ledgers with the same current versions, and 0 for an empty one."""
        self._buckets: list[dict[str, Version]] = [{} for _ in range(BUCKETS)]
        self._recent: OrderedDict[tuple[str, str], tuple[Version, int]] = OrderedDict()
        """Versions that were replaced or lost, with their sizes. The journal keeps older ones."""
        self._recent_bytes = 0
        self._commands: OrderedDict[tuple[str, str], tuple[str, bool]] = OrderedDict()
        """By sender and command: the latest mark that names it, and whether it then stood."""

    def get(self, card_id: str) -> Version | None:
        return self._buckets[bucket_of(card_id)].get(card_id)

    def current(self) -> Iterator[Version]:
        for bucket in self._buckets:
            yield from bucket.values()

    def in_bucket(self, bucket: int) -> list[Version]:
        return list(self._buckets[bucket].values())

    def recent(self) -> list[Version]:
        return [version for version, _ in self._recent.values()]

    def snapshot(self) -> list[Version]:
        """History first, then what is current."""
        versions = self.recent()
        for bucket in self._buckets:
            versions += bucket.values()
        return versions

    def has_applied(self, user_id: str, command: str) -> bool:
        return self._commands.get((user_id, command), ("", False))[1]

    def merge(self, version: Version) -> bool:
        """Returns whether it was news, if only for the history."""
        bucket = bucket_of(version.card)
        held = self._buckets[bucket].get(version.card)
        if held is None or version.stamp > held.stamp:
            self._buckets[bucket][version.card] = version
            change = fingerprint(version) ^ (fingerprint(held) if held else 0)
            self.digests[bucket] ^= change
            self.digest ^= change
            if held is not None and held.edit != version.edit:
                self._remember(held)
        elif version.edit == held.edit or not self._remember(version):
            return False
        self.term = max(self.term, version.term)
        if version.command:
            key = (version.by, version.command.removeprefix(TAKEN_BACK))
            outcome = (version.edit, not version.command.startswith(TAKEN_BACK))
            self._commands[key] = max(outcome, self._commands.get(key, outcome))
            if len(self._commands) > _REMEMBERED_COMMANDS:
                self._commands.popitem(last=False)
        return True

    def _remember(self, version: Version) -> bool:
        key = (version.card, version.edit)
        known, known_size = self._recent.get(key, (None, 0))
        if known is not None and known.stamp >= version.stamp:
            return False
        size = len(msgspec.json.encode(version))
        self._recent[key] = (version, size)
        self._recent_bytes += size - known_size
        while len(self._recent) > MAX_RECENT or self._recent_bytes > MAX_RECENT_BYTES:
            self._recent_bytes -= self._recent.popitem(last=False)[1][1]
        return True
