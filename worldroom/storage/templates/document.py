"""A JSON or TOML file as people save it, and messages that point into it."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any, TypeAlias

from worldroom.storage.templates.lines import Lines, OutOfBounds, Step
from worldroom.worlds.errors import Refused

Field: TypeAlias = tuple[Step, ...]

MAX_FILE_BYTES = 4 * 2**20
_LOOKS_LIKE_JSON = re.compile(r"\s*(?:[{/]|\[[ \t]*[\]{/\n])")
_TOML_ERROR = re.compile(r"(.*) \(at (?:line (\d+), column \d+|end of document)\)", re.DOTALL)
_CURLY_QUOTES = frozenset("\u2018\u2019\u201c\u201d\u201e")


class BadTemplate(Refused):
    """Its message starts with the file, and with the line and the field where there is one."""


def read_text(path: Path) -> str:
    """Every line ends in \\n."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadTemplate(f"{path}: It cannot be read ({cause}). Check the path.") from None
    if len(data) > MAX_FILE_BYTES:
        raise BadTemplate(f"{path}: It is over {MAX_FILE_BYTES // 2**20} MiB. Make it smaller.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = len((error.object[: error.start] + b".").splitlines())
        raise BadTemplate(f"{path}, line {line}: It is not UTF-8 text. Save it as that.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Document:
    def __init__(self, path: Path) -> None:
        """Raises BadTemplate. The text decides the format, and the extension only if in doubt."""
        self.path = path
        self._text = text = read_text(path)
        self.is_json = bool(_LOOKS_LIKE_JSON.match(text)) or (
            path.suffix.lower() == ".json" and "=" not in text
        )
        if not text.strip():
            raise BadTemplate(f"{path}: It is empty. Put cards in it, as JSON or TOML.")
        try:
            lines = Lines(text, self.is_json)
        except OutOfBounds as error:
            raise self._error_at(error.line, error.reason) from None
        self.value = self._parse_json() if self.is_json else self._parse_toml()
        self.top = lines.top
        if lines.repeated:
            key, first, line = lines.repeated
            reason = f"The key {quoted(key)} is already on line {first}. Remove one."
            raise self._error_at(line, reason)

    def line_of(self, field: Field) -> int:
        return self.top.find(field).line

    def where(self, field: Field) -> str:
        name = "".join(map(_spelt, field)).removeprefix(".")
        return f"{self.path}, line {self.line_of(field)}" + (f", {name}" if name else "")

    def error(self, field: Field, reason: str) -> BadTemplate:
        return BadTemplate(f"{self.where(field)}: {reason}")

    def _error_at(self, line: int, reason: str) -> BadTemplate:
        return BadTemplate(f"{self.path}, line {line}: {reason}")

    def _parse_json(self) -> Any:
        try:
            return json.loads(self._text)
        except json.JSONDecodeError as error:
            before, rest = self._text[: error.pos].rstrip(), self._text[error.pos :]
            line, cause = error.lineno, re.sub(r"( starting)? at$", "", error.msg)
        advice = "Correct that line, or the end of the one before."
        if before.endswith(",") and rest.startswith(("]", "}")):
            line, cause = before.count("\n") + 1, "Nothing follows the last comma"
            advice = "Remove the comma."
        elif rest.startswith(("//", "/*", "#")):
            advice = "Remove the comment, or write the template in TOML."
        elif not rest:
            line, cause = before.count("\n") + 1, "It ends too soon"
            advice = "Close each bracket."
        raise self._syntax_error("JSON", line, cause, advice)

    def _parse_toml(self) -> Any:
        try:
            return tomllib.loads(self._text)
        except tomllib.TOMLDecodeError as error:
            found = _TOML_ERROR.fullmatch(str(error))
            cause = found[1] if found else str(error)
        line = int(found[2]) if found and found[2] else self._text.rstrip().count("\n") + 1
        advice = "Correct that line, or the end of the one before."
        if cause.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
            cause, advice = "This key was given before", "Remove or rename one."
        elif cause.startswith("Invalid value"):
            advice = "Put text in quotes, and write true and false in lower case."
        elif "\\" in cause or "hex value" in cause:
            advice = "Write / in a file's name, and \\\\ for any other backslash."
        elif self.path.suffix.lower() != ".toml":
            advice = "A template is JSON or TOML. Correct that line."
        raise self._syntax_error("TOML", line, cause, advice)

    def _syntax_error(self, language: str, line: int, cause: str, advice: str) -> BadTemplate:
        shown = self._text.split("\n", line)[line - 1].strip(" \t")
        if not _CURLY_QUOTES.isdisjoint(shown):
            advice = 'Type straight quotes ("), and not curly ones.'
        elif "\xa0" in shown:
            advice = "Type an ordinary space in place of each no-break space."
        elif shown.startswith("```"):
            advice = "Remove the lines of backticks, which are Markdown."
        reason = f"{quoted(shown)} is not valid {language}. {cause[:200]}. {advice}"
        return self._error_at(line, reason)


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:59] + "…")


def _spelt(step: Step) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return "." + (step if re.fullmatch(r"[\w-]{1,64}", step) else quoted(step))
