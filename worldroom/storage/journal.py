"""A world's journal: every saved card and its history, in SQLite. Every method blocks.

A world's folder holds numbered files. A process writes to the first that it can lock, and reads
them all, so each has one writer and processes can share a data folder.
"""

import contextlib
import functools
import hashlib
import logging
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock
import msgspec

from worldroom.storage.folders import private_folder
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.ledger import MAX_RECENT, Version

FORMAT_VERSION = 1
MAX_HISTORY_BYTES = 256 * 2**20
"""Past this, the oldest quarter of the history goes. Current cards never do."""
MAX_WRITERS = 64
_SCHEMA = f"""
BEGIN;
CREATE TABLE cards (card TEXT PRIMARY KEY, stamp TEXT, body BLOB, crc INTEGER);
CREATE TABLE history (
    card TEXT, edit TEXT, stamp TEXT, user_id TEXT, at INTEGER, body BLOB, crc INTEGER,
    UNIQUE (card, edit)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_SCHEMA_QUERY = "SELECT type, name, tbl_name, sql FROM sqlite_master ORDER BY name"
_IF_HIGHER = (
    "DO UPDATE SET stamp = excluded.stamp, body = excluded.body, crc = excluded.crc "
    "WHERE excluded.stamp > stamp"
)
_VERSION = msgspec.json.Decoder(Version)

log = logging.getLogger(__name__)


class _Damaged(Exception):
    pass


class Journal:
    def __init__(self, data_dir: Path, room_id: str) -> None:
        self.folder = data_dir / "journals" / hashlib.sha256(room_id.encode()).hexdigest()[:32]
        self._writer: sqlite3.Connection | None = None
        self._lock: filelock.BaseFileLock | None = None
        self._history_bytes = 0

    def read(self) -> list[Version]:
        """Recent history and current cards. A damaged file is reported and set aside."""
        versions: list[Version] = []
        recent = f"SELECT body, crc FROM history ORDER BY rowid DESC LIMIT {MAX_RECENT}"
        for path in self._files():
            try:
                with self._reading(path) as database:
                    if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                        raise _Damaged
                    history = _decode(database.execute(recent))[::-1]
                    versions += history + _decode(database.execute("SELECT body, crc FROM cards"))
            except _Damaged:
                self._set_aside(path)
        return versions

    def history(self, user_id: str, since_ms: int) -> list[Version]:
        """Every version of every card that this person has changed since then."""
        cards: set[str] = set()
        versions: list[Version] = []
        try:
            with contextlib.ExitStack() as stack:
                opened = [stack.enter_context(self._reading(path)) for path in self._files()]
                for database in opened:
                    query = "SELECT card FROM history WHERE user_id = ? AND at >= ?"
                    cards.update(card for (card,) in database.execute(query, (user_id, since_ms)))
                for database in opened:
                    for card in sorted(cards):
                        query = "SELECT body, crc FROM history WHERE card = ?"
                        versions += _decode(database.execute(query, (card,)))
        except _Damaged:
            raise WorldroomError("The host's history is damaged. Restart the host.") from None
        return versions

    def write(self, versions: Iterable[Version]) -> None:
        """All or nothing, and on the disk when it returns."""
        rows = []
        for version in versions:
            body = msgspec.json.encode(version)
            stamp = "".join(version.stamp)
            rows.append(
                (version.card, version.edit, stamp, version.by, version.at, body, zlib.crc32(body))
            )
        try:
            database = self._writer or self._open_for_writing()
            with database:
                database.executemany(
                    f"INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT {_IF_HIGHER}",
                    rows,
                )
                database.executemany(
                    f"INSERT INTO cards VALUES (?, ?, ?, ?) ON CONFLICT {_IF_HIGHER}",
                    [(row[0], row[2], row[5], row[6]) for row in rows],
                )
                self._history_bytes += sum(len(row[5]) for row in rows)
                self._prune(database)
        except (sqlite3.Error, OSError) as error:
            raise WorldroomError(
                f"Cannot write the journal in {self.folder}: {error}. Free some disk space."
            ) from None

    def close(self) -> None:
        if self._writer is not None:
            with contextlib.suppress(sqlite3.Error):
                self._writer.close()
        if self._lock is not None:
            self._lock.release()
        self._writer = self._lock = None

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("*.sqlite"))

    @contextlib.contextmanager
    def _reading(self, path: Path) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(_connect(path)) as database:
                _refuse_newer(database, path)
                database.execute("BEGIN")
                if database.execute(_SCHEMA_QUERY).fetchall() != _expected_schema():
                    raise _Damaged
                yield database
        except UnicodeError:
            raise _Damaged from None
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise _Damaged from None
            raise WorldroomError(f"Cannot read the journal {path}: {error}. Fix that.") from None

    def _set_aside(self, path: Path) -> None:
        aside = path.with_suffix(f".damaged-{time.time_ns()}")
        try:
            with filelock.FileLock(path.with_suffix(".lock"), timeout=0):
                for part in ("-wal", "-shm", ""):
                    with contextlib.suppress(FileNotFoundError):
                        Path(f"{path}{part}").rename(f"{aside}{part}")
        except filelock.Timeout:
            aside = path
        except OSError as error:
            raise WorldroomError(
                f"The journal {path} is damaged, and cannot be moved: {error.strerror}. Move it."
            ) from None
        log.warning(
            "The journal %s is damaged, and is not used. It is kept as %s", path, aside.name
        )

    def _open_for_writing(self) -> sqlite3.Connection:
        private_folder(self.folder.parent)
        private_folder(self.folder)
        for number in range(MAX_WRITERS):
            self._lock = filelock.FileLock(self.folder / f"{number}.lock", thread_local=False)
            with contextlib.suppress(filelock.Timeout):
                self._lock.acquire(blocking=False)
                break
        else:
            raise WorldroomError(f"{MAX_WRITERS} visits are writing in {self.folder}. End some.")
        path = self.folder / f"{number}.sqlite"
        try:
            if not path.exists():
                _create(path)
            self._writer = database = _connect(path)
            _refuse_newer(database, path)
            database.execute("PRAGMA synchronous = FULL")
            # SQLite drops a damaged write-ahead log in silence, so nothing stays only there.
            database.execute("PRAGMA wal_autocheckpoint = 1")
            self._history_bytes = _history_bytes(database)
        except BaseException:
            self.close()
            raise
        return database

    def _prune(self, database: sqlite3.Connection) -> None:
        # The running total also counts rows that were replaced, so it is checked first.
        if self._history_bytes > MAX_HISTORY_BYTES:
            if _history_bytes(database) > 0.9 * MAX_HISTORY_BYTES:
                database.execute(
                    "DELETE FROM history WHERE rowid IN (SELECT rowid FROM history ORDER BY rowid "
                    "LIMIT (SELECT count(*) / 4 FROM history))"
                )
            self._history_bytes = _history_bytes(database)


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, check_same_thread=False)


def _create(path: Path) -> None:
    """Under another name first, so that an empty journal is always a damaged one."""
    draft = path.with_suffix(".new")
    for leftover in (
        draft,
        *path.parent.glob(f"{draft.name}-*"),
        *path.parent.glob(f"{path.name}-*"),
    ):
        leftover.unlink(missing_ok=True)
    with contextlib.closing(_connect(draft)) as database:
        database.executescript(_SCHEMA)
        database.execute("PRAGMA journal_mode = WAL")
    draft.rename(path)


@functools.cache
def _expected_schema() -> list[tuple[str, ...]]:
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript(_SCHEMA)
        return database.execute(_SCHEMA_QUERY).fetchall()


def _refuse_newer(database: sqlite3.Connection, path: Path) -> None:
    found: int = database.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT_VERSION:
        raise WorldroomError(
            f"{path} has format {found}, from a newer worldroom. Update worldroom."
        )


def _history_bytes(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT total(length(body)) FROM history").fetchone()[0])


def _decode(rows: Iterable[tuple[bytes, int]]) -> list[Version]:
    """SQLite does not notice a changed byte inside a value, hence the checksum."""
    versions = []
    for body, crc in rows:
        if not isinstance(body, bytes) or zlib.crc32(body) != crc:
            raise _Damaged
        versions.append(_VERSION.decode(body))
    return versions
