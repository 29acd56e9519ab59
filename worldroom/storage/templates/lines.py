"""The line of each value in a JSON or TOML text, which Python's parsers do not tell.

It takes one pass and judges no syntax, so it can also bound a text before a parser sees it.
"""

import contextlib
import json
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

Step: TypeAlias = str | int
"""A key, or a place in a list."""

MAX_DEPTH = 100
MAX_KEY_STEPS = 2_000_000
"""For each name in a dotted key or a header, Python's TOML parser walks down from the top."""
MAX_WORD = 400
"""Of a number, or a key with no quotes."""
_TOKEN = re.compile(
    r'''"""(?:[^"\\]+|\\.|"(?!""))*"{0,5}'''
    r"""|'''(?:[^']+|'(?!''))*'{0,5}"""
    r"""|"(?:[^"\\\n]+|\\[^\n])*"?"""
    r"""|'[^'\n]*'?"""
    r"|#[^\n]*"
    r"|[\n,:=\[\]{}]"
    r"""|[^\s,:=\[\]{}"'#]+""",
    re.DOTALL,
)


class OutOfBounds(Exception):
    def __init__(self, line: int, reason: str) -> None:
        self.line, self.reason = line, reason


@dataclass(slots=True)
class Place:
    line: int
    inner: "dict[Step, Place]" = field(default_factory=dict)
    text_lines: range | None = None
    """The lines that the text of a string in triple quotes lies on."""

    def find(self, path: Iterable[Step]) -> "Place":
        """As far along the path as there is one."""
        place = self
        for step in path:
            if step not in place.inner:
                break
            place = place.inner[step]
        return place


@dataclass(slots=True)
class _Open:
    """A list or a table that is being read."""

    place: Place
    depth: int
    is_list: bool
    key: list[str] = field(default_factory=list)
    value: Place | None = None
    value_depth: int = 0


class Lines:
    """Raises OutOfBounds. For a text that is not valid, the places mean nothing."""

    def __init__(self, text: str, is_json: bool) -> None:
        self.repeated: tuple[str, int, int] | None = None
        """The first key that a JSON object has twice, and both its lines."""
        self._is_json = is_json
        self._line = 1
        self._key_steps = 0
        self._root = Place(1)
        self._open = [_Open(self._root, 0, is_json)]
        self._header: list[str] | None = None
        for match in _TOKEN.finditer(text + "\n"):
            if (token := match[0])[0] != "#":
                self._take(token)
                self._line += token.count("\n")
        self.top = self._root.find([0]) if is_json else self._root

    def _take(self, token: str) -> None:
        current, outermost = self._open[-1], len(self._open) == 1
        if len(token) > MAX_WORD and token[0] not in "\"'":
            raise OutOfBounds(self._line, f"{token[:20]}… is too long for a key or a number.")
        if self._header is not None:
            self._header.append(token)
            if token == "\n":
                self._enter_table(self._header)
        elif token == "," or (token == "\n" and outermost):
            current.key, current.value = [], None
        elif token in ("]", "}") and not outermost:
            self._open.pop()
        elif current.value is not None or current.is_list:
            if token != "\n":
                self._take_value(current, token)
        elif token in (":", "="):
            self._end_key(current)
        elif token == "[" and outermost:
            self._header = []
        elif token != "\n":
            current.key += self._names(token)

    def _take_value(self, current: _Open, token: str) -> None:
        if current.value is None:
            current.value, current.value_depth = self._append(current.place), current.depth + 1
        if token in ("[", "{"):
            self._check_depth(max(current.value_depth, len(self._open)))
            self._open.append(_Open(current.value, current.value_depth, token == "["))
        elif token.startswith(('"""', "'''")):
            first = self._line + (token[3:4] == "\n")  # TOML drops that line break
            current.value.text_lines = range(first, self._line + token.count("\n") + 1)

    def _end_key(self, current: _Open) -> None:
        place, current.value_depth = current.place, current.depth + len(current.key)
        self._check_depth(current.value_depth)
        self._count_steps(len(current.key) * current.value_depth)
        for name in current.key:
            if self._is_json and name in place.inner and not self.repeated:
                self.repeated = (name, place.inner[name].line, self._line)
            place = place.inner.setdefault(name, Place(self._line))
        current.value = place

    def _enter_table(self, header: list[str]) -> None:
        names = [name for token in header if token not in "[]\n" for name in self._names(token)]
        self._check_depth(len(names))
        self._count_steps(len(names) ** 2)
        place = self._root
        for name in names:
            place = place.inner.get(len(place.inner) - 1, place)  # the last of a list of tables
            place = place.inner.setdefault(name, Place(self._line))
        if header[0] == "[":
            place = self._append(place)
        self._open, self._header = [_Open(place, len(names), False)], None

    def _append(self, place: Place) -> Place:
        return place.inner.setdefault(len(place.inner), Place(self._line))

    def _names(self, token: str) -> list[str]:
        if token[0] not in "\"'":
            names = list(filter(None, token.split(".")))
        else:
            names = [token[1:-1]]
            if "\\" in token:
                with contextlib.suppress(ValueError):
                    names = [
                        json.loads(token) if self._is_json else tomllib.loads(f"a={token}")["a"]
                    ]
        self._check_depth(len(self._open[-1].key) + len(names))
        return names

    def _count_steps(self, steps: int) -> None:
        self._key_steps += steps
        if self._key_steps > MAX_KEY_STEPS and not self._is_json:
            raise OutOfBounds(self._line, "It has too many deeply nested keys. Flatten them.")

    def _check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise OutOfBounds(self._line, f"It is nested over {MAX_DEPTH} deep. Flatten it.")
