"""The keys of a config file, as the annotations of hosting/settings.py declare them."""

import dataclasses
import os
import re
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from msgspec import Meta

from worldroom.storage.config_file import read_path
from worldroom.webrtc.ice import read_switch


def about(
    description: str,
    low: int | None = None,
    high: int | None = None,
    *,
    example: object = None,
    form: Callable[[str], Any] | None = None,
    secret: bool = False,
    variable: str = "",
) -> Meta:
    """`form` reads the text, or each text of a list. `variable` replaces the usual name."""
    extra = {"example": example, "form": form, "secret": secret, "variable": variable}
    return Meta(description=description, ge=low, le=high, extra=extra)


class BadValue(ValueError):
    """It says what to give, and never what was given."""

    def __init__(self, advice: str, index: int | None = None) -> None:
        super().__init__(advice)
        self.index = index


@dataclasses.dataclass(frozen=True, slots=True)
class Key:
    section: str
    """Empty above the first section."""
    name: str
    kind: Any
    default: Any
    description: str
    low: float | None
    high: float | None
    example: object = None
    form: Callable[[str], Any] | None = None
    secret: bool = False
    variable: str = ""

    def __str__(self) -> str:
        return f"{self.section}.{self.name}".removeprefix(".")

    @property
    def variable_name(self) -> str:
        return self.variable or f"WORLDROOM_{str(self).replace('.', '_').upper()}"

    @property
    def choices(self) -> tuple[str, ...]:
        return typing.get_args(self.kind) if typing.get_origin(self.kind) is Literal else ()

    @property
    def bounds(self) -> str:
        """Such as `from 1 to 1000`, or empty."""
        if self.low is None:
            return ""
        return f"from {self.low}" + ("" if self.high is None else f" to {self.high}")

    def read(self, value: object, start: Path) -> Any:
        """A TOML value, or text as a variable holds it. Relative paths begin at `start`."""
        if typing.get_origin(self.kind) is not tuple:
            return self.default if value == "" else self._read_one(value, self.kind, start, None)
        kind = typing.get_args(self.kind)[0]
        is_text = isinstance(value, str)
        if isinstance(value, str):
            parts = value.split(os.pathsep) if kind is Path else value.replace(",", " ").split()
            value = list(filter(None, parts))
        if not isinstance(value, list):
            raise BadValue('Give a list, such as ["one", "two"].')
        places = [None] if is_text and len(value) == 1 else range(len(value))
        each = (self._read_one(value[index or 0], kind, start, index) for index in places)
        return tuple(dict.fromkeys(each))

    def _read_one(self, value: object, kind: Any, start: Path, index: int | None) -> Any:
        try:
            if kind is Path:
                return read_path(value, start)
            if kind is bool:
                return read_switch(str(value).strip())
            if kind in (int, float):
                return self._read_number(value)
            return self._read_text(value)
        except ValueError as error:
            raise BadValue(str(error), index) from None

    def _read_number(self, value: object) -> float:
        text = str(value).strip()
        if re.fullmatch(r"[0-9]{1,18}(\.[0-9]+)?" if self.kind is float else r"[0-9]{1,18}", text):
            number: float = self.kind(text)
            if (self.low or 0) <= number <= (number if self.high is None else self.high):
                return number
        raise ValueError(
            f"Give a {'whole ' * (self.kind is int)}number {self.bounds}".strip() + "."
        )

    def _read_text(self, value: object) -> Any:
        if self.choices:
            if (choice := str(value).strip().lower()) not in self.choices:
                raise ValueError(f"Give one of: {', '.join(self.choices)}.")
            return choice
        if not isinstance(value, str):
            example = self.example[0] if isinstance(self.example, list) else self.example
            raise ValueError(
                "Give text in quotes" + (f', such as "{example}".' if example else ".")
            )
        if self.form:
            return self.form(value.strip())
        return value if self.secret else value.strip()


def sections_of(settings: type) -> dict[str, tuple[type, str]]:
    """By name, each one's class and description."""
    return {
        name: (kind, meta.description or "")
        for name, kind, meta, _ in _fields(settings)
        if isinstance(kind, type) and dataclasses.is_dataclass(kind)
    }


def keys_of(settings: type) -> list[Key]:
    sections = sections_of(settings)
    classes = {"": settings} | {name: kind for name, (kind, _) in sections.items()}
    return [
        Key(
            section,
            name,
            kind,
            default,
            meta.description or "",
            meta.ge,
            meta.le,
            **meta.extra or {},
        )
        for section, each in classes.items()
        for name, kind, meta, default in _fields(each)
        if section or name not in sections
    ]


def _fields(cls: type) -> Iterator[tuple[str, Any, Meta, Any]]:
    hints = typing.get_type_hints(cls, include_extras=True)
    for field in dataclasses.fields(cls):
        hint = hints[field.name]
        is_annotated = typing.get_origin(hint) is typing.Annotated
        kind, meta = typing.get_args(hint) if is_annotated else (hint, Meta())
        yield (
            field.name,
            kind,
            meta,
            None if field.default is dataclasses.MISSING else field.default,
        )
