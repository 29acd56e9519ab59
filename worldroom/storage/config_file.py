"""A host's config file, as people save it. It may hold secrets, so no message shows its text."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from worldroom.storage.templates.document import BadTemplate, Document, Field, read_text
from worldroom.storage.templates.lines import Lines, OutOfBounds

CONFIG_VARIABLE = "WORLDROOM_CONFIG"
_HINTS = {
    r"[\u2018\u2019\u201c\u201d\u201e]": 'Type straight quotes ("), and not curly ones.',
    r"[\xa0\u2007\u202f\u3000]": "Type an ordinary space in place of each no-break space.",
    r"[\u200b-\u200f\u2060\ufeff]": "It has an invisible character. Type the line again.",
    r"^```": "Remove the lines of backticks, which are Markdown.",
    r"^(;|//)": "Start a comment with #.",
    r"""^(\{|---|"?[\w.-]+"?\s*:)""": 'Write key = "value". This file is TOML, not YAML or JSON.',
    r"=\s*(#|$)": 'Give a value after the =. Text goes in quotes, as in "#plaza:example.org".',
    r"=\s*[0-9][^\"'#]*[^0-9\s\"'#]": "Put it in quotes, unless it is a plain number such as 1000.",
}


def config_path(given: Path | None) -> Path | None:
    chosen = given or os.environ.get(CONFIG_VARIABLE)
    return Path(chosen).expanduser() if chosen else None


def folded(key: str) -> str:
    return key.strip().lower().replace("-", "_")


class ConfigFile(Document):
    def __init__(self, path: Path) -> None:
        """Raises WorldroomError, with the line. Unlike a template, it may be empty."""
        self.path, self.is_json = path, False
        self._text = read_text(path)
        try:
            self.top = Lines(self._text, is_json=False).top
        except OutOfBounds as error:
            reason = "It is nested too deep, or has a very long word that needs quotes."
            raise self._error_at(error.line, reason) from None
        self.value = self._parse_toml()

    @property
    def folder(self) -> Path:
        """Where its relative paths start."""
        return self.path.absolute().parent

    def entries(self) -> Iterator[tuple[Field, Any]]:
        """Each key with its section, if it has one. An empty section is its own entry."""
        for key, value in self.value.items():
            if isinstance(value, dict) and value:
                yield from (((key, inner), each) for inner, each in value.items())
            else:
                yield (key,), value

    def data_dir(self) -> Path | None:
        """For commands that have no use for the other settings."""
        for key, value in self.value.items():
            if folded(key) == "data_dir" and value != "":
                try:
                    return read_path(value, self.folder)
                except ValueError as error:
                    raise self.error((key,), str(error)) from None
        return None

    def _syntax_error(self, language: str, line: int, cause: str, advice: str) -> BadTemplate:
        text = self._text.split("\n", line)[line - 1].strip(" \t")
        if cause == "This key was given before":
            cause, advice = "It was given before", "Keep one, and each section once."
        else:
            hints = (hint for pattern, hint in _HINTS.items() if re.search(pattern, text[:2000]))
            advice = next(hints, advice.removeprefix("A template is JSON or TOML. "))
        key = re.match(r"[A-Za-z_.-]{1,64}(?=\s*=\s*[^=\s])|\[[A-Za-z_]{1,64}\]", text)
        where = f"{self.path}, line {line}" + (f", {key[0]}" if key else "")
        return BadTemplate(f"{where}: It is not valid TOML. {cause[:200]}. {advice}")


def read_path(value: object, start: Path) -> Path:
    """Raises ValueError."""
    if not isinstance(value, str) or not value.strip():
        raise ValueError("Give a path, in quotes.")
    if re.search(r"[\x00-\x1f]", value := value.strip()):
        raise ValueError("It has a control character. Write / in a path, and no backslash.")
    try:
        return start / Path(value).expanduser()
    except RuntimeError:
        raise ValueError("Its ~ is nobody's home folder. Give the whole path.") from None
