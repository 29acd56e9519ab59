"""The commented config file, which sets nothing until a line's # is removed."""

import json
import os
import textwrap
from collections.abc import Iterator
from pathlib import Path

from worldroom.hosting.config.loading import KEYS, SECTIONS
from worldroom.hosting.config.schema import Key
from worldroom.worlds.errors import WorldroomError

_WIDTH = 88
_OPENING = """\
## Settings for: worldroom host --config FILE
## To check them: worldroom config --check FILE
##
## To set one, remove the # before it. Each shows its default, or else an example.
## Flags outrank variables, and variables this file. Paths start from its folder."""


def sample_text() -> str:
    blocks = [_OPENING]
    for section in ("", *SECTIONS):
        if section:
            blocks.append("\n".join(["", *_comment(SECTIONS[section][1]), f"[{section}]"]))
        blocks += ["\n".join(_lines(key)) for key in KEYS if key.section == section]
    return "\n\n".join(blocks) + "\n"


def write_sample(path: Path) -> None:
    """Only its owner can read it, since a secret may be typed into it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handle = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(handle, "w", encoding="utf-8") as file:
            file.write(sample_text())
    except OSError as error:
        if path.exists():
            advice = "Name a new file, or check this one with --check."
            raise WorldroomError(f"{path} exists, and is left as it is. {advice}") from None
        raise WorldroomError(f"Cannot write {path}: {error.strerror}. Name another.") from None


def plain(value: object) -> object:
    """A setting's value, as TOML and JSON can hold it."""
    if isinstance(value, tuple):
        return [plain(each) for each in value]
    if isinstance(value, range):
        return f"{value[0]}-{value[-1]}"
    return str(value) if isinstance(value, Path) else value


def _lines(key: Key) -> Iterator[str]:
    notes = [key.description]
    if key.bounds:
        notes.append(f"{key.bounds.capitalize()}.")
    if key.choices:
        notes.append(f"One of: {', '.join(key.choices)}.")
    if key.secret:
        notes.append(f"Name a file that holds it, or give it here as {key.name}.")
    yield from _comment(" ".join(notes))
    if key.secret:
        yield f"## Variables: {key.variable_name}_FILE, {key.variable_name}"
        yield f'#{key.name}_file = "{key.name}.txt"'
    else:
        yield f"## Variable: {key.variable_name}"
        yield f"#{key.name} = {json.dumps(key.example or plain(key.default))}"


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent="## ", subsequent_indent="## ")
