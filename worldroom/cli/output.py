"""What commands print. Results go to stdout and all else to stderr; others' text stays text."""

import contextlib
import io
import json
import logging
import sys
import unicodedata
from collections.abc import Callable, Iterator, Mapping

from rich import progress
from rich.console import Console

_REORDERING = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_LOGGED_TRANSFER_BYTES = 5 * 2**20


def printable(text: str) -> str:
    """Escapes whatever could move a terminal's cursor, start a line or reorder one."""
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") or char in _REORDERING
        else char
        for char in text
    )


def report(as_json: bool, fields: Mapping[str, object], *lines: str) -> None:
    with contextlib.suppress(BrokenPipeError):
        print(json.dumps(fields) if as_json else "\n".join(map(printable, lines)), flush=True)


def complain(message: str) -> None:
    print(f"worldroom: {printable(message)}", file=sys.stderr, flush=True)


def set_up() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("worldroom: %(message)s"))
    logging.getLogger("worldroom").addHandler(handler)


@contextlib.contextmanager
def transfers(*, bars: bool = True) -> Iterator[Callable[[str, int, int | None], None]]:
    """A bar per transfer on a terminal. Elsewhere, a line per quarter of a large transfer."""
    console = Console(stderr=True)
    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(binary_units=True),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    tasks: dict[str, progress.TaskID] = {}
    quarters: dict[str, int] = {}

    def draw(name: str, done: int, total: int | None) -> None:
        if name not in tasks:
            tasks[name] = display.add_task(printable(name), total=total)
            display.start()
        display.update(tasks[name], completed=done, refresh=done == total)
        if done == total:
            if len(tasks) == 1:
                display.stop()
            display.remove_task(tasks.pop(name))

    def write(name: str, done: int, total: int | None) -> None:
        if total and total >= _LOGGED_TRANSFER_BYTES:
            quarter = 4 * done // total
            if quarter != quarters.get(name, 0):
                quarters[name] = quarter
                complain(f"{name}: {25 * quarter}% of {total / 2**20:.0f} MiB")

    try:
        yield draw if bars and console.is_terminal else write
    finally:
        if tasks:
            display.stop()


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))
