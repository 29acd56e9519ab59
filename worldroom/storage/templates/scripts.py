"""JavaScript that is to be a behaviour, and where its lines are in the user's files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from worldroom.storage.templates.document import BadTemplate, Document, quoted, read_text
from worldroom.storage.templates.files import Files
from worldroom.storage.templates.sections import what_is
from worldroom.worlds import definitions
from worldroom.worlds.errors import Refused

ENDINGS = (".js", ".mjs")


@dataclass(frozen=True, slots=True)
class Script:
    source: str
    path: Path
    first_line: int | None
    """Of the source, in that file. None if its lines are not the file's."""
    whole: str
    """Where all of it is."""

    def where(self, line: int | None) -> str:
        """`line` is the source's own."""
        if not line:
            return self.whole
        if self.first_line is None:
            return f"{self.whole}, in its line {line}"
        return f"{self.path}, line {self.first_line + line - 1}"


def read_script(path: Path) -> Script:
    """Raises BadTemplate."""
    return _checked(Script(read_text(path), path, 1, str(path)))


def script_in(document: Document, files: Files, name: str, value: Any) -> Script:
    """Raises BadTemplate."""
    field = ("behaviors", name)
    advice = "Give its JavaScript as text, or the name of a .js file."
    if not isinstance(value, str):
        raise document.error(field, f"{what_is(value)} {advice}")
    if not set(value) & set("\n{="):
        if not value.lower().endswith(ENDINGS):
            raise document.error(field, f"{quoted(value)} is no behaviour. {advice}")
        return read_script(files.locate(value, field))
    lines = document.top.find(field).text_lines
    first = lines[0] if lines and len(lines) == value.count("\n") + 1 else None
    return _checked(Script(value, document.path, first, document.where(field)))


def _checked(script: Script) -> Script:
    try:
        definitions.spec_of("behavior", script.source)
    except Refused as refusal:
        raise BadTemplate(f"{script.whole}: {refusal.reason}") from None
    return script
