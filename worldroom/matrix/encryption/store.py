"""A device's secret keys, in one SQLite file that only its owner can read.

    keys(shelf, owner, name, value)    value is JSON; a higher rowid means a later use

Every call blocks, and belongs on the keyring's thread.
"""

import contextlib
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import vodozemac

from worldroom.worlds.errors import WorldroomError

FORMAT_VERSION = 1
PICKLE_KEY = bytes(32)
"""vodozemac wants one. A key stored beside the file would protect nothing."""
MAX_ROWS = 50_000
"""On each shelf. Past this, or an owner's share, what was used longest ago goes."""
NEW_DEVICE = "Log in again with a password, which makes a new device: worldroom login USER"
_WRITES_PER_TRIM = 1000

_Value = TypeVar("_Value")


class KeysLost(WorldroomError):
    """This device can never take part in an encrypted room from this data folder."""


@dataclass(frozen=True, slots=True)
class Shelf(Generic[_Value]):
    name: str
    kind: type[_Value]
    per_owner: int


class KeyStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._writes = 0
        with self._explained():
            path.touch(mode=0o600)
            self._db = sqlite3.connect(path)
        try:
            with self._explained():
                self._set_up()
        except WorldroomError:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """On disk when it ends, or undone."""
        with self._explained(), self._db:
            yield

    def get(self, shelf: Shelf[_Value], owner: str = "", name: str = "") -> _Value | None:
        query = "SELECT value FROM keys WHERE shelf = ? AND owner = ? AND name = ?"
        row = self._db.execute(query, (shelf.name, owner, name)).fetchone()
        return msgspec.json.decode(row[0], type=shelf.kind) if row else None

    def newest_first(self, shelf: Shelf[_Value], owner: str) -> list[_Value]:
        query = "SELECT value FROM keys WHERE shelf = ? AND owner = ? ORDER BY rowid DESC"
        rows = self._db.execute(query, (shelf.name, owner))
        return [msgspec.json.decode(value, type=shelf.kind) for (value,) in rows]

    def put(self, shelf: Shelf[_Value], value: _Value, owner: str = "", name: str = "") -> None:
        row = shelf.name, owner, name, msgspec.json.encode(value)
        self._db.execute("INSERT OR REPLACE INTO keys VALUES (?, ?, ?, ?)", row)
        self._trim("shelf = ? AND owner = ?", (shelf.name, owner), shelf.per_owner)
        self._writes += 1
        if self._writes % _WRITES_PER_TRIM == 0:
            for (each,) in self._db.execute("SELECT DISTINCT shelf FROM keys").fetchall():
                self._trim("shelf = ?", (each,), MAX_ROWS)

    def _trim(self, which: str, values: tuple[str, ...], keep: int) -> None:
        old = f"SELECT rowid FROM keys WHERE {which} ORDER BY rowid DESC LIMIT -1 OFFSET ?"
        self._db.execute(f"DELETE FROM keys WHERE rowid IN ({old})", (*values, keep))

    def _set_up(self) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise WorldroomError(
                f"{self._path} has format {version}, from a newer worldroom. Update worldroom."
            )
        self._db.execute("PRAGMA secure_delete = ON")  # a spent ratchet would open old messages
        if version == 0:
            self._db.executescript(
                "BEGIN; CREATE TABLE keys (shelf TEXT, owner TEXT, name TEXT, value BLOB, "
                f"UNIQUE (shelf, owner, name)); PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            cause = getattr(error, "strerror", None) or error
            raise WorldroomError(
                f"Cannot keep encryption keys in {self._path}: {cause}. Fix that, and try again."
            ) from None
        except (sqlite3.DatabaseError, msgspec.DecodeError, vodozemac.PickleException):
            raise KeysLost(f"The keys in {self._path} are damaged. {NEW_DEVICE}") from None
