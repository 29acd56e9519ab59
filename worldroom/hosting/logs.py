"""A host's log: one line for each record, as text or JSON, with no token and no chat.

Our own messages are written to hold neither. What we did not write is cut down: libraries quote
whole events and headers, and an unforeseen exception quotes whatever it choked on.
"""

import json
import logging
import re
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TextIO

from worldroom.hosting.budget import Budget
from worldroom.hosting.settings import Log
from worldroom.worlds.errors import WorldroomError

MAX_MESSAGE_LENGTH = 4000
_HIDDEN = "[hidden]"
_FIELDS = ("room_id", "user_id")
"""What a record's `extra` may add."""
_QUOTING_LIBRARIES = ("aiohttp", "aioice", "aiortc", "asyncio", "nio", "peewee", "pyee")
_SAFE_ERRORS = (WorldroomError, AttributeError, ImportError, NameError, RecursionError, TypeError)
"""Their messages are ours, or tell of code and not of data."""
_TOKENS = re.compile(
    r"\b(?:sy[trl]|m[acp][rt])_[\w-]{16,}"  # Synapse's and matrix-authentication-service's
    r"|\beyJ[\w-]{8,}\.[\w.-]+"  # a JWT
    r"|(?i:(?<=bearer )|(?<=token=))[^\s&'\"]+"
)
_LEADING_WORDS = re.compile(r"(?:[A-Za-z]+(?: |$|(?=[:,.]))){0,8}")

_secrets: list[str] = []


def hide_from_log(*secrets: str) -> None:
    """A very short one is left, or the gaps in ordinary words would give it away."""
    _secrets.extend(each for each in secrets if len(each) >= 6)


def set_up_log(options: Log, stream: TextIO | None = None) -> None:
    """Takes over every logger, Python's warnings, and exceptions that nothing caught."""
    level = logging.getLevelNamesMapping()[options.level.upper()]
    handler = logging.StreamHandler(stream)
    handler.setFormatter(_Formatter(options.format == "json"))
    handler.addFilter(_Repeats())
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # or a record that cannot be formatted is printed raw
    own = logging.getLogger("worldroom")
    own.handlers.clear()
    own.setLevel(level)
    sys.excepthook = lambda _, error, __: own.critical("The host failed.", exc_info=error)
    threading.excepthook = lambda it: own.error("A thread failed.", exc_info=it.exc_value)


class _Repeats:
    """Anyone can make a library complain, with each malformed request or event."""

    def __init__(self) -> None:
        self._budgets: defaultdict[tuple[str, int], Budget] = defaultdict(
            lambda: Budget(1 / 60, 10)
        )

    def filter(self, record: logging.LogRecord) -> bool:
        return not _is_quoting(record) or self._budgets[record.pathname, record.lineno].spend()


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = _scrubbed(_message(record))[:MAX_MESSAGE_LENGTH]
        extra = {name: str(getattr(record, name)) for name in _FIELDS if hasattr(record, name)}
        error = record.exc_info[1] if record.exc_info else None
        trace = [_scrubbed(line) for line in _trace(error)] if error else []
        head = {"time": time.replace("+00:00", "Z"), "level": record.levelname.lower()}
        if self._as_json:
            fields = head | {"logger": record.name, "message": message} | extra
            return json.dumps(fields | ({"traceback": "\n".join(trace)} if trace else {}))
        named = [f"{name}={value}" for name, value in extra.items() if value not in message]
        lines = [" ".join([*head.values(), message, *named]), *(f"  {line}" for line in trace)]
        return "\n".join(map(_on_one_line, lines))


def _scrubbed(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, _HIDDEN)
    return _TOKENS.sub(_HIDDEN, text)


def _is_quoting(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] in _QUOTING_LIBRARIES


def _message(record: logging.LogRecord) -> str:
    if _is_quoting(record):
        words = _LEADING_WORDS.match(record.msg if isinstance(record.msg, str) else "")
        opening = words[0].strip() if words else ""
        return f"{opening or 'A problem'} ({record.name}, {record.filename}:{record.lineno})"
    if not (record.args and isinstance(record.args, tuple)):
        return str(_tamed(record.msg)) if not record.args else record.getMessage()
    try:
        return str(record.msg) % tuple(map(_tamed, record.args))
    except (TypeError, ValueError):
        return str(record.msg)


def _tamed(value: object) -> object:
    if isinstance(value, BaseException) and not isinstance(value, WorldroomError):
        return _summary(value)
    return value


def _summary(error: BaseException) -> str:
    detail = error.strerror if isinstance(error, OSError) else None
    if isinstance(error, _SAFE_ERRORS):
        detail = str(error)[:MAX_MESSAGE_LENGTH]
    return type(error).__name__ + (f": {detail}" if detail else "")


def _trace(error: BaseException, depth: int = 0) -> Iterator[str]:
    """The places in the code, innermost last, and then what led to the error."""
    for frame, line in list(traceback.walk_tb(error.__traceback__))[-30:]:
        yield f"at {frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
    yield _summary(error)
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    causes = error.exceptions[:3] if isinstance(error, BaseExceptionGroup) else [cause]
    for each in causes:
        if each is not None and depth < 4:
            yield "which came from:"
            yield from _trace(each, depth + 1)


def _on_one_line(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
