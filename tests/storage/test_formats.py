"""The journal and the checkpoint: their fixtures, their limits and their damage."""

import contextlib
import gzip
import shutil
import sqlite3
import stat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from worldroom import WorldroomError
from worldroom.storage import checkpoint, journal
from worldroom.storage.checkpoint import AbsurdCheckpoint, pull_checkpoint, push_checkpoint
from worldroom.storage.journal import Journal
from worldroom.worlds.ledger import Version, mark

FIXTURES = Path(__file__).parents[1] / "fixtures"
VISIT, NOW = "0123456789abcdef", 1_800_000_000
MADE = Version(
    "crate", mark(16, VISIT, 1), "@a:x", {"name": "é", "n": None}, None, "@a:x", 1000, "v:1"
)
EDITED = Version(
    "crate",
    mark(16, VISIT, 2),
    "@a:x",
    {"name": "b"},
    mark(17, VISIT, 4),
    "@b:x",
    2000,
    "v:2",
    ["name"],
)
GONE = Version("old", mark(16, VISIT, 3), "@a:x", None, None, "@a:x", 3000, "v:3")
SAMPLE = [MADE, EDITED, GONE]


@pytest.fixture
def opened(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(contextlib.closing(Journal(tmp_path, "!room")))


def distinct(versions):
    return sorted({repr(each) for each in versions})


def many(count):
    return [Version(f"c{n}", mark(1, VISIT, n), "@a:x", {"pad": "x" * 200}) for n in range(count)]


def test_journal_format_1_opens(opened):
    book = opened()
    book.folder.mkdir(parents=True)
    shutil.copy(FIXTURES / "journal-1.sqlite", book.folder / "0.sqlite")
    assert book.folder.name == "7b2d44fc3ffa0217d72d3534630bd423"
    assert distinct(book.read()) == distinct(SAMPLE)
    assert distinct(book.history("@b:x", 2000)) == distinct([MADE, EDITED])
    assert book.history("@b:x", 2001) == []


def test_checkpoint_format_1_opens():
    assert pull_checkpoint((FIXTURES / "checkpoint-1.jsonl.gz").read_bytes(), NOW) == SAMPLE


def test_two_writers_get_a_file_each_and_a_reader_gets_both(opened):
    first, second = opened(), opened()
    first.write([EDITED, MADE])
    second.write([GONE])
    assert [path.name for path in sorted(first.folder.glob("*.sqlite"))] == ["0.sqlite", "1.sqlite"]
    assert distinct(opened().read()) == distinct(SAMPLE)
    assert stat.S_IMODE(first.folder.stat().st_mode) == 0o700


def test_a_newer_journal_is_refused_and_untouched(opened):
    book = opened()
    book.write(SAMPLE)
    book.close()
    path = book.folder / "0.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    for attempt in (book.read, lambda: book.write(SAMPLE)):
        with pytest.raises(WorldroomError, match="newer worldroom"):
            attempt()
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:8192] + bytes(8192) + data[16384:],
        lambda data: data.replace(b"xxxx", b"xxyx", 1),
        lambda data: b"",
        lambda data: data.replace(b"CREATE TABLE cards", b"CREATE T\xffBLE cards"),
        lambda data: data.replace(b"user_id TEXT", b"usex_id TEXT"),
    ],
    ids=[
        "overwritten",
        "truncated",
        "pages zeroed",
        "one byte changed",
        "emptied",
        "schema not text",
        "column renamed",
    ],
)
def test_a_damaged_journal_is_reported_and_set_aside_and_the_good_one_used(opened, damage, caplog):
    bad, good = opened(), opened()
    bad.write(many(200)), good.write(SAMPLE)
    bad.close()
    path = bad.folder / "0.sqlite"
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert distinct(bad.read()) == distinct(SAMPLE) and "is damaged" in caplog.text
    bad.write(SAMPLE)
    [aside] = bad.folder.glob("0.damaged-*[0-9]")
    assert aside.read_bytes() == damaged


def test_a_killed_writers_damaged_log_loses_nothing(opened, tmp_path):
    book, copy = opened(), Journal(tmp_path / "copy", "!room")
    for each in many(20):
        book.write([each])
    shutil.copytree(book.folder, copy.folder, ignore=shutil.ignore_patterns("*-shm"))
    log = bytearray((copy.folder / "0.sqlite-wal").read_bytes())
    log[100] ^= 0xFF
    (copy.folder / "0.sqlite-wal").write_bytes(log)
    assert distinct(copy.read()) == distinct(many(20))


def test_old_history_is_pruned_and_current_cards_never(opened, monkeypatch):
    monkeypatch.setattr(journal, "MAX_HISTORY_BYTES", 20_000)
    book = opened()
    for each in many(300):
        book.write([each])
    assert distinct(book.read()) == distinct(many(300))
    assert 40 < len(book.history("", 0)) < 70


def test_a_large_checkpoint_comes_back_equal():
    assert pull_checkpoint(push_checkpoint(many(3000)), NOW) == many(3000)


def test_a_newer_checkpoint_is_refused():
    with pytest.raises(checkpoint.NewerCheckpoint, match="Update worldroom"):
        pull_checkpoint(gzip.compress(b'{"version": 2}\nanything\n'), NOW)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        push_checkpoint(SAMPLE)[:-5],
        gzip.compress(b'{"version": 1}\n' + b" " * 50_000_000),
        push_checkpoint([Version("a", mark(2**39, VISIT, 1), "@a:x", {})]),
        push_checkpoint([Version("a", mark(1, VISIT, 1), "@a:x", {"scale": 0})]),
    ],
    ids=["empty", "cut short", "a bomb", "an absurd term", "a bad spec"],
)
def test_an_absurd_checkpoint_is_refused_whole(data):
    with pytest.raises(AbsurdCheckpoint):
        pull_checkpoint(data, NOW)


@given(st.integers(0, 600), st.binary(max_size=3))
def test_any_changed_checkpoint_is_valid_or_refused(place, junk):
    text = gzip.decompress(push_checkpoint(SAMPLE))
    with contextlib.suppress(AbsurdCheckpoint, checkpoint.NewerCheckpoint):
        found = pull_checkpoint(gzip.compress(text[:place] + junk + text[place + 1 :]), NOW)
        assert pull_checkpoint(push_checkpoint(found), NOW) == found
