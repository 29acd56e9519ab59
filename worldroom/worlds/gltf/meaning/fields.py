"""Reads optional extensions, in which a mistake costs one feature and not the file."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from worldroom.worlds.gltf.refusals import quoted
from worldroom.worlds.gltf.tree import Placed
from worldroom.worlds.space import Vec3, is_number

MAX_NAME_CHARS = 100
MAX_NUMBER = 1e9

Table = dict[str, Any]


class Malformed(Exception):
    """The message reads on from "is ignored, as"."""


class Notes:
    """One line for each kind of mistake, however many nodes make it."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, Placed | None] = {}

    def add(self, text: str, placed: Placed | None = None) -> None:
        self._counts[text] += 1
        self._first.setdefault(text, placed)

    @contextmanager
    def forgiving(self, what: str, placed: Placed | None) -> Iterator[None]:
        try:
            yield
        except Malformed as error:
            self.add(f"{what} is ignored, as {error}", placed)

    def lines(self) -> tuple[str, ...]:
        return tuple(f"{text}{self._where(text)}." for text in self._counts)

    def _where(self, text: str) -> str:
        placed, others = self._first[text], self._counts[text] - 1
        if placed is None:
            return ""
        name = quoted(placed.node.name) if placed.node.name else placed.index
        return f" (node {name} and {others:,} more)" if others else f" (node {name})"


def name_of(placed: Placed) -> str:
    return placed.node.name[:MAX_NAME_CHARS]


def table(value: object) -> Table:
    return value if isinstance(value, dict) else {}


def extensions_of(placed: Placed) -> Table:
    return placed.node.extensions or {}


def hubs_components(placed: Placed) -> Table:
    extensions = extensions_of(placed)
    return table(extensions.get("HUBS_components")) | table(extensions.get("MOZ_hubs_components"))


def number(fields: Table, key: str, default: float) -> float:
    """Not negative."""
    value = fields.get(key)
    if value is None:
        return default
    if not (is_number(value) and 0 <= value <= MAX_NUMBER):
        raise Malformed(f"its {key} is not a positive number")
    return float(value)


def vector(fields: Table, key: str, default: Vec3 | None = None) -> Vec3:
    """From glTF's [x, y, z] or Hubs' {x, y, z}."""
    value = fields.get(key)
    if value is None and default is not None:
        return default
    if isinstance(value, dict):
        value = [value.get(axis) for axis in "xyz"]
    if not (
        isinstance(value, list)
        and len(value) == 3
        and all(is_number(part) and abs(part) <= MAX_NUMBER for part in value)
    ):
        raise Malformed(f"its {key} is not three numbers")
    return (float(value[0]), float(value[1]), float(value[2]))


def position_in(entries: object, value: object, kind: str) -> int:
    """`value` as an index into `entries`."""
    count = len(entries) if isinstance(entries, list | tuple) else 0
    if not (is_number(value) and value == int(value) and 0 <= value < count):
        raise Malformed(f"its {kind} does not exist")
    return int(value)
